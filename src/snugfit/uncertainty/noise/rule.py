"""The default interval: the textbook one, widened where the residuals show uneven or correlated noise.

The estimate stays the least-squares one. The basis B is orthonormal rows that span the weighted Jacobian's
columns. An estimate is a *direction* d: it moves by (d @ B) @ e under weighted noise e, so its variance is
d' (B S B') d for noise of covariance S, and the textbook takes S to be a multiple of the identity.

1. `uneven` weighs shapes for the size of the noise. If they beat even noise, their average, or the HC2
   sandwich if that is larger, multiplies the variance.
2. `correlated` weighs spectra for the noise, with that size divided out. If they beat white noise, their
   average multiplies the variance again.
3. Disagreement among the plausible shapes and spectra lowers the degrees of freedom (`mixture`).
4. The half-width is the largest of this one, the textbook t interval's and, unless the sigmas are
   relative, the normal interval's from the stated sigmas.

In a fit over groups, `groups` comes first: each group's own size is divided out, and multiplies the variance.

Absolute sigmas settle the size of the noise at every point, so step 1 is skipped and the scatter never
enters. They say nothing of correlation: step 2 applies, at the stated size, if the evidence is clear.

The parts are known; their combination and its thresholds are this project's own, chosen by simulation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from snugfit.arrays import Floats, Ints
from snugfit.engine.rank import lengths_of
from snugfit.uncertainty.distributions import critical_value
from snugfit.uncertainty.noise.correlated import Correlation, find_correlation
from snugfit.uncertainty.noise.groups import GroupNoise
from snugfit.uncertainty.noise.mixture import effective_dof, quadratic_forms
from snugfit.uncertainty.noise.orders import promising_orders
from snugfit.uncertainty.noise.uneven import SAMPLE, Unevenness, find_unevenness, rank_test, sandwich

# Fewer degrees of freedom than this cannot show a shape in the noise.
LEAST_DOF = 3
# Residuals this small beside the fitted values are rounding, whose patterns mean nothing.
ROUNDING = 1e-13
# Residuals this small beside trusted sigmas are not the noise that those describe.
QUIET = 1e-3
# An interval allows for correlation on this weak evidence, since missing it costs more than a false alarm.
SUSPECT = 0.2
# Where sigmas describe the noise, false alarms on that evidence would lift coverage past 97%, so it takes this.
FIRM = 0.02
# A report says that the textbook is contradicted on this evidence, if some error grows by this factor.
CLEAR, MATERIAL = 0.005, 1.15
# A prediction band is narrower than the textbook's, where the data are quiet, only past this Bayes factor.
LOG_STRONG = np.log(20)
# The likelihood may make the evidence of uneven noise this many times stronger than the ranks alone find it.
RANKS_AGREE = 10

_SHAPES = {
    "grows": "grows with {}",
    "shrinks": "shrinks as {} grows",
    "ends": "is largest at the ends of the range of {}",
    "middle": "is largest in the middle of the range of {}",
}


@dataclass(frozen=True)
class Symptom:
    """The p-value of a departure from even, independent noise, and a clause that describes it."""

    p_value: float = 1.0
    description: str = ""


@dataclass(frozen=True)
class Noise:
    """What the residuals of one fit say about its noise; made by `assess_noise`.

    `directions` is always (m, rank), and results are (m,). Where the noise's size is unknown (no degrees of
    freedom and no trusted sigmas) errors are NaN; a direction that is not finite has an error that is not.
    """

    scale: float
    dof: float
    sigma_kind: str
    scatter: float
    """The noise's standard deviation as the residuals give it, in weighted units."""
    uneven: Symptom = Symptom()
    correlated: Symptom = Symptom()
    rho: float = 0.0
    """The correlation of each residual with the next, in the order that `correlated` names."""
    contradiction: str | None = None
    """Why a report should print the corrected error in place of the textbook's, if it should."""
    _unevenness: Unevenness | None = None
    _sandwich: Floats | None = None
    _correlation: Correlation | None = None
    _groups: GroupNoise | None = None

    def with_groups(self, groups: GroupNoise, description: str) -> "Noise":
        """The same noise, at each group's own size."""
        reason, sizes = self.contradiction, groups.sizes
        if sizes.p_value < CLEAR and np.sqrt(sizes.variances.max()) > MATERIAL:
            reason = " and ".join(filter(None, [description, reason]))
        return replace(self, contradiction=reason, _groups=groups)

    def within(self, groups: Ints) -> "Noise":
        """For local directions, one in each of these groups. Only the groups' sizes may have been assessed."""
        return replace(self, _groups=self._groups and self._groups.within(groups))

    def half_width(self, directions: Floats, level: float = 0.95) -> Floats:
        """The half-width of each estimate's interval."""
        error, dof = self._estimate_error(directions, level)
        return _scaled(directions, error * critical_value(level, dof))

    def widening(self, directions: Floats, level: float = 0.95) -> Floats:
        """Each half-width over that for even, independent noise; below 1 only in a quiet group, 1 if there is none."""
        error, dof = self._estimate_error(directions, level)
        plain_error, plain_dof = self._widest(np.ones(1), np.zeros(1), level)
        plain = plain_error * critical_value(level, plain_dof)
        return np.divide(error * critical_value(level, dof), plain, out=np.ones(error.size), where=plain > 0)

    def errors(self, directions: Floats) -> Floats:
        """Each corrected standard error, below the textbook's only in a quiet group."""
        error = self._estimate_error(directions, 0.95)[0]
        return _scaled(directions, error if self._groups else np.maximum(error, self.scale))

    def point_error(self, x: Floats, fitted: Floats, level: float = 0.95) -> tuple[Floats, Floats]:
        """The standard deviation of new points, in weighted units, and its effective degrees of freedom.

        `x` is (n_variables, m) and `fitted` the model's (m,) values there. It may be below `scale`.
        """
        ratio, doubt = np.ones(fitted.size), np.zeros(fitted.size)
        if self._unevenness:
            ratio, doubt = self._unevenness.point_variance(x, fitted)
        if self._correlation and self.sigma_kind != "absolute":
            # The fit absorbs the slowest noise, so the residuals understate how far a new point can stray.
            hidden, more_doubt = self._correlation.posterior.average(self._correlation.variances[:, None])
            ratio, doubt = ratio * np.maximum(hidden, 1), doubt + more_doubt
        strong = self._unevenness is not None and self._unevenness.posterior.log_bayes_factor > LOG_STRONG
        of_group = None
        if self._groups:
            codes = x[-1].astype(np.int64)
            of_group = self._groups.sizes.variances[codes], self._groups.sizes.doubts[codes]
        return self._widest(ratio, doubt, level, of_group, may_shrink=strong)

    def _estimate_error(self, directions: Floats, level: float) -> tuple[Floats, Floats]:
        of_group = None
        if self._groups:
            lengths = lengths_of(directions)[:, None]
            usable = np.isfinite(lengths) & (lengths > 0)
            of_group = self._groups.inflation(np.where(usable, directions, 0.0) / np.where(usable, lengths, 1.0))
        return self._widest(*self._inflation(directions), level, of_group)

    def _inflation(self, directions: Floats) -> tuple[Floats, Floats]:
        """Each estimate's variance over that for even, independent noise, and the doubt about it."""
        ratio, doubt = np.ones(len(directions)), np.zeros(len(directions))
        if self._sandwich is None and not self._correlation:
            return ratio, doubt
        lengths = lengths_of(directions)
        usable = np.isfinite(lengths) & (lengths > 0)
        units = directions[usable] / lengths[usable, None]
        if self._unevenness:
            ratio[usable], doubt[usable] = self._unevenness.inflation(units)
        if self._sandwich is not None:
            ratio[usable] = np.maximum(ratio[usable], quadratic_forms(self._sandwich, units))
        if self._correlation:
            more, more_doubt = self._correlation.inflation(units, known_size=self.sigma_kind == "absolute")
            ratio[usable] *= more
            doubt[usable] += more_doubt
        return ratio, doubt

    def _widest(
        self,
        ratio: Floats,
        doubt: Floats,
        level: float,
        of_group: tuple[Floats, Floats] | None = None,
        *,
        may_shrink: bool = False,
    ) -> tuple[Floats, Floats]:
        """The error per unit length and the degrees of freedom of the widest interval that applies.

        `of_group` is the further ratio and doubt from the groups' sizes.
        """
        trusted = self.sigma_kind == "absolute" or (self.sigma_kind == "auto" and not self.dof)
        plain = (1.0, np.inf) if trusted else (self.scatter, self.dof)
        floors: list[tuple[Floats | float, Floats | float]] = [plain]
        if self._groups and of_group:
            size, more = of_group[0], np.maximum(of_group[1] - 2 / self.dof, 0.0)
            own = plain[0] * np.sqrt(size), effective_dof(plain[1], more)
            floors, ratio, doubt = [own] if self._groups.is_firm else [own, plain], ratio * size, doubt + more
        floors = ([] if may_shrink else floors) + ([(1.0, np.inf)] if self.sigma_kind == "auto" else [])
        error, dof = plain[0] * np.sqrt(ratio), effective_dof(plain[1], doubt)
        for floor, floor_dof in floors:
            wider = error * critical_value(level, dof) > floor * critical_value(level, floor_dof)
            error, dof = np.where(wider, error, floor), np.where(wider, dof, floor_dof)
        return error, dof


def assess_noise(
    basis: Floats,
    residuals: Floats,
    *,
    x: Floats,
    fitted: Floats,
    names: Sequence[str],
    scale: float,
    dof: float,
    sigma_kind: str = "relative",
    sigma: Floats | float = 1.0,
    is_described: bool = False,
    is_grouped: bool = False,
) -> Noise:
    """The noise of a fit, in time linear in its points.

    `basis` is (rank, n_points), `residuals` are weighted, `x` is (n_variables, n_points) in any order, and
    `fitted` is the model's values. A direction d has the textbook error `scale * |d|`. `sigma_kind` is
    "relative" for a fit without sigmas. `sigma` is what the residuals were divided by, and serves only to
    recognise rounding and rows sorted by y. `names` are the variables' names, for the descriptions.
    If the noise's shape `is_described` by the sigmas, a correction needs firmer evidence. In a fit that
    `is_grouped` the last variable is the group, whose number is no trend.
    """
    spread = float(np.sqrt(residuals @ residuals / dof)) if dof > 0 else np.nan
    scatter = scale if sigma_kind == "relative" and dof > 0 else spread
    noise = Noise(scale, max(dof, 0), sigma_kind, scatter)
    if not len(basis) or not can_assess(spread, dof, sigma_kind, fitted, sigma):
        return noise
    y, residuals = fitted + sigma * residuals, residuals / spread
    along = x
    if is_grouped:
        x, names = x[:-1], [*names[:-1], f"{names[0]} within each group"]
        along = np.vstack([x, np.lexsort([x[0], along[-1]]).argsort()])
    unevenness = find_unevenness(basis, residuals, x, fitted, dof)
    correlation = None
    if orders := promising_orders(residuals, along, y):
        sizes = unevenness.sizes(x, fitted) if unevenness else None
        correlation = find_correlation(basis, residuals, orders, sizes, dof)
    if correlation:
        noise = replace(noise, correlated=_describe_correlation(correlation, names), rho=correlation.rho)
        if correlation.p_value < (CLEAR if sigma_kind == "absolute" else FIRM if is_described else SUSPECT):
            noise = replace(noise, _correlation=correlation)
    if unevenness:
        ranks = rank_test(basis, residuals, x, fitted, rho=max(noise.rho, 0))
        noise = replace(noise, uneven=_describe_size(unevenness, ranks, names))
        if is_described and noise.uneven.p_value > FIRM:
            unevenness = None
    # A sample can miss a few noisy points that control an estimate; the sandwich sees them all.
    if sigma_kind != "absolute" and (unevenness or residuals.size > SAMPLE):
        noise = replace(noise, _unevenness=unevenness, _sandwich=sandwich(basis, residuals))
    return replace(noise, contradiction=_contradiction(noise, len(basis)))


def can_assess(spread: float, dof: float, sigma_kind: str, fitted: Floats, sigma: Floats | float) -> bool:
    """Whether weighted residuals of this spread are enough, finite, and more than rounding."""
    if dof < LEAST_DOF or (sigma_kind != "relative" and spread < QUIET):
        return False
    weighted = fitted / sigma
    return bool(ROUNDING * max(weighted.max(), -weighted.min()) < spread < np.inf)


def _describe_correlation(correlation: Correlation, names: Sequence[str]) -> Symptom:
    order = "the rows" if correlation.variable is None else names[correlation.variable]
    # Slow drift under much white noise is plain in the spectrum while neighbours hardly correlate.
    how = f"are correlated (rho = {correlation.rho:.2f})" if correlation.rho >= 0.1 else "drift slowly"
    return Symptom(correlation.p_value, f"the residuals {how} in the order of {order}")


def _describe_size(unevenness: Unevenness, ranks: tuple[float, int, str], names: Sequence[str]) -> Symptom:
    rank_p, source, shape = ranks
    # The inverse of a Bayes factor is a p-value, and a sharper one, but heavy tails fool it.
    likelihood_p = float(np.exp(-unevenness.posterior.log_bayes_factor))
    clause = _SHAPES[shape].format(names[source - 1] if source else "the size of the fitted value")
    return Symptom(min(rank_p, max(likelihood_p, rank_p / RANKS_AGREE)), f"the scatter {clause}")


def _contradiction(noise: Noise, rank: int) -> str | None:
    """The clear symptoms in words, if they make some error materially larger than the textbook's."""
    symptoms = [noise.correlated] if noise.sigma_kind == "absolute" else [noise.uneven, noise.correlated]
    reasons = [symptom.description for symptom in symptoms if symptom.p_value < CLEAR]
    if not reasons:
        return None
    covariances = [] if noise._sandwich is None else [noise._sandwich]
    if noise._correlation:
        covariances.append(noise._correlation.covariances.mean(axis=0))
    worst = np.array([np.linalg.eigh(covariance)[1][:, -1] for covariance in covariances]).reshape(-1, rank)
    return " and ".join(reasons) if (noise.widening(worst) > MATERIAL).any() else None


def _scaled(directions: Floats, factors: Floats) -> Floats:
    """Each direction's length times its factor; an infinite length stays so, even for an exact fit."""
    lengths = lengths_of(directions)
    return np.multiply(lengths, factors, out=lengths, where=np.isfinite(lengths))
