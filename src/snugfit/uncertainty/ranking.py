"""Fits of the same points, ranked by information criteria and tested where one model contains another.

With L the likelihood, n the points and K the free parameters, counting a noise level that is estimated,
AICc = -2 log L + 2Kn/(n - K - 1) and BIC = -2 log L + K log n. See Burnham and Anderson, "Model Selection
and Multimodel Inference". Terms that are the same for every model are left out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from snugfit.engine.evaluator import whiten
from snugfit.engine.plan import plan_for
from snugfit.engine.problem import Loss
from snugfit.engine.solutions import Status
from snugfit.engine.solve import solve
from snugfit.uncertainty.distributions import chi2_tails
from snugfit.uncertainty.fitted import Fitted
from snugfit.uncertainty.scaling import SigmaKind

F = TypeVar("F", bound=Fitted, covariant=True)

_ROUNDING = 1e-13  # Residuals below this share of y are rounding, so exact fits tie and the simplest wins.
_REPRODUCED = 1e-11  # A model contains another if it gives the other's curve to this share.
_MOST_POINTS, _MOST_EVALUATIONS = 200, 100  # Spent on finding that out.
_VANISHED = 1e5  # An error that grows this much on the simpler curve belongs to a parameter with no effect there.


@dataclass(frozen=True)
class FTest:
    """Whether a model fits better than the `simpler` one that it contains; `dof` is infinite for known noise.

    The test `is_optimistic` if some extra parameters mean nothing in the simpler model, as an absent peak's place.
    """

    simpler: str
    f: float
    n_extra: int
    dof: float
    is_optimistic: bool

    @property
    def p_value(self) -> float:
        """The chance of so large a gain if the simpler model were true."""
        from scipy.special import fdtrc

        if math.isinf(self.dof):
            return chi2_tails(self.f * self.n_extra, self.n_extra)[1]
        return float(fdtrc(self.n_extra, self.dof, self.f))


@dataclass(frozen=True)
class Row(Generic[F]):
    """One model's place in a ranking. A row with a `note` saying why is not ranked, and has no weight.

    `fit` is None for a model that could not be fitted. `delta` is `aicc` less that of the best ranked row.
    """

    model: str
    fit: F | None
    note: str = ""
    aicc: float = math.inf
    bic: float = math.inf
    delta: float = math.nan
    weight: float = 0.0
    f_test: FTest | None = None


def n_free(fit: Fitted) -> int:
    """The parameters that were not fixed."""
    return len(fit.model.params) - len(fit.problem.fixed)


def ranked(rows: Sequence[Row[F]]) -> list[Row[F]]:
    """The rows with their scores, the best first and those that cannot be ranked last."""
    fits = [row.fit for row in rows if row.fit is not None]
    # Counts that scatter too much are judged on one scale, that of the model which leaves the least.
    dispersion = min((fit.noise_scale**2 for fit in fits if fit.noise_scale > 0), default=1.0)
    scored = sorted((_scored(row, dispersion) for row in rows), key=lambda row: (bool(row.note), row.aicc))
    sound = [row for row in scored if not row.note]
    if not sound:
        return scored
    least = sound[0].aicc
    total = sum(math.exp((least - row.aicc) / 2) for row in sound)
    return [
        replace(row, delta=row.aicc - least, weight=math.exp((least - row.aicc) / 2) / total, f_test=_test(row, sound))
        for row in sound
    ] + [replace(row, delta=row.aicc - least) for row in scored[len(sound) :]]


def _least_cost(fit: Fitted) -> float:
    y, problem = fit.problem.y, fit.problem
    if problem.loss is Loss.POISSON:
        return 0.0
    if problem.cov_root is not None:
        y = whiten(problem.cov_root, y)
    return max(float(np.sum((_ROUNDING * y / (1.0 if problem.sigma is None else problem.sigma)) ** 2)), 1e-300)


def _scored(row: Row[F], dispersion: float) -> Row[F]:
    fit = row.fit
    if fit is None:
        return row
    n, cost = fit.n_points, max(fit.cost, _least_cost(fit))
    if fit.problem.loss is Loss.POISSON:
        misfit, k = cost / dispersion, n_free(fit) + (dispersion != 1)
    elif fit.sigma_kind is SigmaKind.ABSOLUTE:
        misfit, k = cost, n_free(fit)
    elif fit.sigma_kind is SigmaKind.AUTO:
        # The most likely factor on the sigmas, given that it is at least 1.
        misfit, k = cost if cost <= n else n + n * math.log(cost / n), n_free(fit) + 1
    else:
        misfit, k = n * math.log(cost / n), n_free(fit) + 1
    if not math.isfinite(misfit):
        return replace(row, note=str(fit.status))
    bic = misfit + k * math.log(n)
    if n <= k + 1:
        return replace(row, bic=bic, note=f"needs at least {k + 2} points")
    note = "" if fit.status is Status.CONVERGED else str(fit.status)
    return replace(row, aicc=misfit + 2 * k * n / (n - k - 1), bic=bic, note=note)


def _test(row: Row[F], rows: Sequence[Row[F]]) -> FTest | None:
    """The test against the largest model that this one contains, and the best of that size."""
    fit = row.fit
    assert fit is not None
    others = [(other.model, other.fit) for other in rows if other.fit is not None and n_free(other.fit) < n_free(fit)]
    for name, simpler in sorted(others, key=lambda other: -n_free(other[1])):
        floor = _least_cost(fit)
        gain = max(simpler.cost, floor) - max(fit.cost, floor)
        if gain >= -1e-9 * fit.cost and (is_optimistic := _contains(fit, simpler)) is not None:
            n_extra, scale = n_free(fit) - n_free(simpler), fit.noise_scale
            is_known = scale == 1 and fit.sigma_kind is not SigmaKind.RELATIVE
            f = max(gain, 0.0) / n_extra / max(scale**2, floor / fit.dof, 1e-300)
            return FTest(name, f, n_extra, math.inf if is_known else fit.dof, is_optimistic)
    return None


def _contains(fit: Fitted, simpler: Fitted) -> bool | None:
    """None unless the model can give the simpler fit's curve; else whether some parameter then has no effect."""
    problem = fit.problem
    points = np.linspace(0, fit.n_points - 1, min(fit.n_points, _MOST_POINTS + 2 * n_free(fit))).astype(int)
    if fit.model.expression is None:
        points = np.arange(fit.n_points)  # A Python function may count on getting all of its x.
    curve = simpler.linearisation.fitted[points]
    starts = np.repeat(fit.solutions.params, 2, axis=0)
    for index, name in enumerate(fit.model.params):
        if index not in problem.fixed:
            starts[1, index] = simpler.params.get(name, starts[0, index])
    is_linear = plan_for(problem).is_linear
    trial = replace(
        problem,
        x=np.ascontiguousarray(problem.x[:, :, points]),
        y=np.stack([curve, curve, fit.linearisation.fitted[points]]),
        start=np.clip(starts[[0, 1, 0]], *problem.bounds),
        sigma=None,
        x_sigma=None,
        cov_root=None,
        loss=Loss.SQUARES,
        max_evaluations=None if is_linear else _MOST_EVALUATIONS,
    )
    found = solve(trial)
    matches = np.flatnonzero(found.cost[:2] <= _REPRODUCED**2 * (curve @ curve))
    if not matches.size:
        return None
    return bool((found.errors[matches[0]] > _VANISHED * found.errors[2]).any())
