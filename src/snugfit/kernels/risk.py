"""Whether rounding, which acts as a little more noise in y, may show in the parameters of a linear fit."""

import math

from snugfit.kernels.compile import kernel
from snugfit.kernels.factor import norm
from snugfit.kernels.signatures import CubeIn, IntVectorIn, MatrixIn
from snugfit.kernels.state import EPSILON, OutcomesIn

_MOST_ERROR = 1e-11  # The estimated relative error in a parameter that is too much.
_MANY_POINTS = 16_384  # With more, a parameter that is merely consistent with zero would always be at risk.


@kernel
def next_at_risk(
    first: int,
    free: IntVectorIn,
    coefficients: MatrixIn,
    factors: CubeIn,
    outcomes: OutcomesIn,
    params: MatrixIn,
    errors: MatrixIn,
) -> int:
    """The next such fit from `first` on, or -1. The factors are those of the coefficients that were solved for."""
    width = free.size + 1
    for fit in range(first, params.shape[0]):
        if math.isnan(params[fit, free[0]]):
            continue
        outcome = outcomes[fit]
        size = outcome.inflation * math.sqrt(outcome.ssr)
        for j in range(free.size):
            size += abs(coefficients[fit, free[j]]) * norm(factors, fit * width**2 + j, width, j + 1)
        rounding = EPSILON * size / math.sqrt(outcome.n_points)
        noise = math.sqrt(outcome.ssr / outcome.n_points) if outcome.n_points > _MANY_POINTS else 0.0
        for j in free:
            if errors[fit, j] * rounding > _MOST_ERROR * max(abs(params[fit, j]), errors[fit, j] * noise):
                return fit
    return -1
