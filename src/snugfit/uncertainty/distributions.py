"""Quantiles and tail probabilities, from `scipy.special`, loaded on first use since it is slow to import."""

from numbers import Real

import numpy as np

from snugfit.arrays import Floats, Ints
from snugfit.errors import InputError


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
    from scipy.special import betaincc

    tails = np.array([[1 - level], [1 + level]]) / 2
    mean = np.maximum(mean, np.finfo(float).eps)
    excess = np.maximum(variance / mean - 1, 1e-9)
    # Chebyshev's inequality brackets each quantile, and halving finds it.
    most = np.sqrt(np.maximum(variance, mean) / tails[0])
    low, high = np.tile(np.floor(np.maximum(mean - most, 0)) - 1, (2, 1)), np.tile(np.ceil(mean + most), (2, 1))
    for _ in range(int(np.log2(np.max(high - low, where=np.isfinite(high), initial=1.0))) + 1):
        middle = np.ceil((low + high) / 2)
        reached = betaincc(middle + 1, mean / excess, excess / (1 + excess)) >= tails
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return np.abs(high[0]), np.abs(high[1])


def t_tails(t: Floats | float, dof: float) -> Floats:
    """The probability that Student's t lies further from zero than `t`, on either side."""
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(dof, -np.abs(t)), dtype=np.float64)


def chi2_tails(chi2: float, dof: float) -> tuple[float, float]:
    """The probabilities of a chi-square below and above `chi2`, each accurate when tiny."""
    from scipy.special import chdtr, chdtrc

    return float(chdtr(dof, chi2)), float(chdtrc(dof, chi2))


def f_tail(f: Floats | float, n_extra: Ints | int, dof: Floats | float) -> Floats:
    """The probability of an F ratio above `f`. `dof`, the denominator's, is infinite for noise that is known."""
    from scipy.special import chdtrc, fdtrc

    return np.where(dof == np.inf, chdtrc(n_extra, f * n_extra), fdtrc(n_extra, dof, f))
