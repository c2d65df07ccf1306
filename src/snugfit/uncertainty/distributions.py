"""Quantiles and tail probabilities, from `scipy.special`, loaded on first use since it is slow to import."""

from numbers import Real

import numpy as np

from snugfit.arrays import Floats
from snugfit.errors import InputError

# Past this mean a count is normal, to 1% of its standard deviation.
_MANY_COUNTS = 1e4


def check_level(level: float) -> None:
    """Raise `InputError` unless `level` is a probability strictly between 0 and 1."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level is {level!r}; it must lie between 0 and 1, such as 0.95 for a 95% interval")


def critical_value(level: float, dof: Floats | float = np.inf) -> Floats:
    """The q for which Student's t lies within ±q with probability `level`.

    Infinite `dof` gives the normal quantile, and zero gives NaN.
    """
    from scipy.special import stdtrit

    check_level(level)
    # A long band mostly has one dof throughout, and each quantile costs a microsecond or more.
    if isinstance(dof, np.ndarray) and dof.size > 16 and dof.min() == dof.max():
        return np.full(dof.shape, critical_value(level, float(dof.flat[0])))
    return np.asarray(-stdtrit(dof, (1 - level) / 2), dtype=np.float64)


def count_quantiles(level: float, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The whole numbers between which a count falls with at least this probability.

    It is negative binomial, which is Poisson if the variance is no more than the mean.
    """
    from scipy.special import nbdtrik

    tail = (1 - level) / 2
    mean = np.maximum(mean, np.finfo(float).eps)
    excess = np.maximum(variance / mean - 1, 1e-6)
    half = critical_value(level) * np.sqrt(variance)
    ends = np.array([mean - half, mean + half])
    few = mean < _MANY_COUNTS
    ends[:, few] = nbdtrik(np.array([[tail], [1 - tail]]), (mean / excess)[few], 1 / (1 + excess[few]))
    low, high = np.ceil(np.maximum(ends, 0.0).round(6))
    return low, high


def t_tails(t: Floats | float, dof: float) -> Floats:
    """The probability that Student's t lies further from zero than `t`, on either side."""
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(dof, -np.abs(t)), dtype=np.float64)


def chi2_tails(chi2: float, dof: float) -> tuple[float, float]:
    """The probabilities of a chi-square below and above `chi2`, each accurate when tiny."""
    from scipy.special import chdtr, chdtrc

    return float(chdtr(dof, chi2)), float(chdtrc(dof, chi2))
