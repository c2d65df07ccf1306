"""Noise whose size changes from point to point.

Each candidate makes the log of the noise a straight line in one *trend*: the log of the fitted value's size
(noise as a power of the signal), the log of a variable's size, its rank, or the distance from its median.
The HC2 sandwich of MacKinnon and White, which assumes no shape at all, is a floor under their average.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from snugfit.arrays import Floats, Ints
from snugfit.uncertainty.distributions import t_tails
from snugfit.uncertainty.influence import LEAST_UNEXPLAINED
from snugfit.uncertainty.noise.mixture import Posterior, quadratic_forms, weigh

# Past this many points a sample of them shows the shape, and the sandwich alone gives the errors.
SAMPLE = 2000
# The log of the ratio of the noise at a trend's two ends: its largest, and the width of its Cauchy prior.
STEEPEST, TYPICAL = 8.0, 3.0
# Noise that follows a size levels off somewhere: at these shares of the largest size.
SOFT_FLOOR, LOW_FLOOR = 0.03, 1e-4
# Counting noise and proportional noise are so common that they get these shares of the prior outright.
POWERS, POWER_PRIORS = np.array([0.5, 1.0]), np.array([0.1, 0.2])
# The candidates are used when the log of their Bayes factor exceeds this.
LOG_EVIDENCE = -0.35
# With many variables, only this many trends, those most like the squared residuals, become candidates.
MOST_TRENDS = 8
# Numbers in a temporary array that stays in cache.
BLOCK = 1 << 16


@dataclass(frozen=True)
class Trend:
    """A function of one source (0 is the fitted value, then each variable) that the noise may follow."""

    source: int
    transform: Callable[[Floats], Floats]
    low: float
    high: float

    def __call__(self, x: Floats, fitted: Floats) -> Floats:
        """The trend at these points, from -1/2 to 1/2 over the data and level beyond them."""
        values = self.transform(x[self.source - 1] if self.source else fitted)
        return (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low) - 0.5


@dataclass(frozen=True)
class Unevenness:
    """The plausible shapes of the noise. Variances are relative to the mean square of the residuals."""

    trends: list[Trend]
    slopes: Floats
    """The slope of each kept candidate's log variance on each trend, (n_kept, n_trends)."""
    posterior: Posterior
    covariances: Floats | None

    def point_variance(self, x: Floats, fitted: Floats) -> tuple[Floats, Floats]:
        """The variance of the noise at these points, and the doubt about it."""
        shapes = np.exp(self.slopes @ np.array([trend(x, fitted) for trend in self.trends]))
        return self.posterior.average(self.posterior.factors[:, None] * shapes)

    def sizes(self, x: Floats, fitted: Floats) -> Floats:
        """The standard deviation at these points, up to a common factor; cheap enough for all the data."""
        slopes = self.posterior.weights @ self.slopes
        logs = np.zeros(fitted.size)
        for index in np.flatnonzero(slopes):
            logs += slopes[index] / 2 * self.trends[index](x, fitted)
        return np.exp(logs)

    def inflation(self, directions: Floats) -> tuple[Floats, Floats]:
        """Each unit direction's variance over the textbook's, and the doubt about it."""
        if self.covariances is None:
            return np.ones(len(directions)), np.zeros(len(directions))
        return self.posterior.average(quadratic_forms(self.covariances, directions))


def sample_points(n_points: int, most: int = SAMPLE) -> Ints | slice:
    """Every point, or `most` of many, spread by the golden ratio so that no periodic design is aliased."""
    if n_points <= most:
        return slice(None)
    return np.unique((np.arange(most) * (np.sqrt(5) - 1) / 2 % 1 * n_points).astype(np.int64))


def find_unevenness(basis: Floats, residuals: Floats, x: Floats, fitted: Floats, dof: float) -> Unevenness | None:
    """The shapes that the residuals (of unit mean square) support, or None if even noise does as well."""
    sampled = residuals.size > SAMPLE
    if sampled:
        points = sample_points(residuals.size)
        residuals, x, fitted = residuals[points], x[:, points], fitted[points]
        basis, dof = np.empty((0, residuals.size)), residuals.size
    trends, values = _trends(x, fitted)
    if not trends or not residuals.any():
        return None
    n_trends = len(trends)
    if n_trends > MOST_TRENDS:
        likeness = np.abs(values[1:] @ (residuals**2 - np.mean(residuals**2))) / values[1:].std(axis=1)
        chosen = np.append(0, 1 + np.argsort(-likeness)[: MOST_TRENDS - 1])
        trends, values = [trends[index] for index in chosen], values[chosen]
    slopes, prior = _candidates(trends, n_trends, residuals.size)
    log_variances = np.vstack([np.zeros(residuals.size), slopes @ values])
    precisions = np.exp(-log_variances)
    grams = _weighted_grams(np.vstack([basis, residuals]), precisions)
    posterior = weigh(grams, log_variances.sum(axis=1), dof, prior)
    if posterior.log_bayes_factor < LOG_EVIDENCE:
        return None
    variances = posterior.factors[:, None] / precisions[posterior.kept + 1]
    covariances = None if sampled else _weighted_grams(basis, variances)
    return Unevenness(trends, slopes[posterior.kept], posterior, covariances)


def sandwich(basis: Floats, residuals: Floats) -> Floats:
    """The HC2 covariance of the basis's coefficients, for residuals of unit mean square."""
    covariance = np.zeros((len(basis), len(basis)))
    step = max(BLOCK // len(basis), SAMPLE)
    for start in range(0, residuals.size, step):
        block = basis[:, start : start + step]
        freedom = 1 - np.einsum("ij,ij->j", block, block)
        variances = np.ones_like(freedom)
        np.divide(residuals[start : start + step] ** 2, freedom, out=variances, where=freedom > LEAST_UNEXPLAINED)
        covariance += (block * variances) @ block.T
    return covariance


def rank_test(basis: Floats, residuals: Floats, x: Floats, fitted: Floats, *, rho: float) -> tuple[float, int, str]:
    """The p-value of a trend in the residuals' size, its source as in `Trend`, and its shape.

    The shape is "grows", "shrinks", "ends" or "middle". Spearman's test is used because outliers and heavy
    tails, which fool a likelihood, do not fool ranks. `rho`, the lag-one correlation, lowers the sample size.
    """
    points = sample_points(residuals.size)
    freedom = 1 - (basis[:, points] ** 2).sum(axis=0)
    free = freedom > LEAST_UNEXPLAINED
    size = np.abs(residuals[points][free]) / np.sqrt(freedom[free])
    columns = np.vstack([size, np.abs(fitted[points][free]), x[:, points][:, free]])
    ranks = np.array([_rank(np.sort(column), column) for column in columns])
    ranks = np.vstack([ranks, np.abs(ranks[2:])])
    ranks -= ranks.mean(axis=1, keepdims=True)
    lengths = np.sqrt((ranks**2).sum(axis=1))
    correlations = ranks[1:] @ ranks[0] / np.maximum(lengths[1:] * lengths[0], LEAST_UNEXPLAINED)
    # Where the curve is monotonic the fitted value repeats a variable's test, and gives way to it.
    repeated = bool((np.abs(ranks[2:] @ ranks[1]) >= (1 - 1e-9) * lengths[2:] * lengths[1]).any())
    correlations[0] *= not repeated
    best = int(np.abs(correlations).argmax())
    correlation = float(correlations[best])
    dof = max((size.size - len(basis)) * (1 - rho**2) / (1 + rho**2) - 1, 1)
    t = correlation * np.sqrt(dof / max(1 - correlation**2, 1 / size.size))
    p_value = min(1.0, float(t_tails(t, dof)) * (correlations.size - repeated))
    if best > len(x):
        return p_value, best - len(x), "ends" if correlation > 0 else "middle"
    return p_value, best, "grows" if correlation > 0 else "shrinks"


def _trends(x: Floats, fitted: Floats) -> tuple[list[Trend], Floats]:
    """The trends that vary over these points, and their values there."""
    trends, rows = [], []
    for source, column in enumerate([fitted, *x]):
        ordered = np.sort(column)
        largest = max(-ordered[0], ordered[-1])
        if not ordered[-1] - ordered[0] > 1e-12 * largest:
            continue
        transforms: list[Callable[[Floats], Floats]] = [partial(_log_size, largest, SOFT_FLOOR)]
        if source:
            rank = partial(_between_ranks, ordered, _rank(ordered, ordered))
            transforms += [rank, partial(_bowl, rank)]
        else:
            transforms.insert(0, partial(_log_size, largest, LOW_FLOOR))
        for transform in transforms:
            values = transform(column)
            low, high = float(values.min()), float(values.max())
            if high - low > 1e-12:
                trends.append(Trend(source, transform, low, high))
                rows.append((values - low) / (high - low) - 0.5)
    return trends, np.array(rows)


def _log_size(largest: float, floor: float, values: Floats) -> Floats:
    """Twice the log of the values' size, levelling off below the share `floor` of the largest."""
    return 2 * np.log(np.hypot(values / largest, floor))


def _rank(ordered: Floats, values: Floats) -> Floats:
    """Where the values fall among `ordered`, from -1 to 1; ties share a rank."""
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / ordered.size - 1


def _between_ranks(ordered: Floats, ranks: Floats, values: Floats) -> Floats:
    """The ranks interpolated, so that a prediction band is continuous."""
    return np.asarray(np.interp(values, ordered, ranks))


def _bowl(rank: Callable[[Floats], Floats], values: Floats) -> Floats:
    return rank(values) ** 2


def _candidates(trends: list[Trend], n_considered: int, n_points: int) -> tuple[Floats, Floats]:
    """Each candidate's slope of log variance on each trend, and its prior probability."""
    # More points pin the slope down more finely.
    n_steps = 8 if n_points <= 200 else 24
    slopes = _slope_grid(len(trends), n_steps)
    prior = np.full(len(slopes), (1 - POWER_PRIORS.sum()) / (2 * n_steps * n_considered))
    if trends[0].source:  # The fitted value is constant.
        return slopes, prior
    powers = np.zeros((POWERS.size, len(trends)))
    powers[:, 0] = POWERS * (trends[0].high - trends[0].low)
    return np.vstack([slopes, powers]), np.append(prior, POWER_PRIORS)


@cache
def _slope_grid(n_trends: int, n_steps: int) -> Floats:
    """For each trend in turn, `n_steps` slopes of each sign, at equal steps of prior probability."""
    even = (np.arange(-n_steps, n_steps) + 0.5) / n_steps
    steps = 2 * TYPICAL * np.tan(even * np.arctan(STEEPEST / TYPICAL))
    return np.kron(np.eye(n_trends), steps[:, None]).astype(np.float64)


def _weighted_grams(rows: Floats, weights: Floats) -> Floats:
    """rows @ diag(w) @ rows' for each row w of `weights`."""
    n_rows, n_points = rows.shape
    if n_rows**2 * n_points > 16 * BLOCK:
        return np.array([(rows * w) @ rows.T for w in weights])
    products = (rows[:, None] * rows).reshape(-1, n_points)
    return (weights @ products.T).reshape(-1, n_rows, n_rows)
