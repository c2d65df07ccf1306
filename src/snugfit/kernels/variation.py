"""How much each curve of a batch varies, which is the cost of fitting it with a constant."""

import math

from snugfit.kernels.compile import kernel
from snugfit.kernels.lanes import load, muladd, select, spread, total
from snugfit.kernels.opcodes import BLOCK, WIDTH
from snugfit.kernels.signatures import MatrixIn, Vector
from snugfit.kernels.tape import stage

VARIATION_SCRATCH = 2 * BLOCK


@kernel
def variation(y: MatrixIn, sigma: MatrixIn, s: Vector, out: Vector) -> None:
    """Write each curve's weighted sum of squares about its mean. sigma has no rows, one, or one for each curve."""
    n_points = y.shape[1]
    for curve in range(y.shape[0]):
        first = 0
        while first < n_points and math.isnan(y[curve, first]):
            first += 1
        # Measured from one of the points, the sums do not cancel however far the curve lies from zero.
        origin = y[curve, first] if first < n_points else 0.0
        weights = sums = squares = spread(0.0)
        for at in range(first, n_points, BLOCK):
            count = min(BLOCK, n_points - at)
            stage(y, curve * n_points + at, count, s, 0, math.nan)
            if sigma.shape[0]:
                stage(sigma, (curve if sigma.shape[0] > 1 else 0) * n_points + at, count, s, BLOCK, 1.0)
            for i in range(0, count, WIDTH):
                value = load(s, i)
                weight = 1.0 / load(s, BLOCK + i) if sigma.shape[0] else spread(1.0)
                weight = select(value == value, weight, 0.0)
                offset = select(value == value, (value - origin) * weight, 0.0)
                weights, sums = muladd(weight, weight, weights), muladd(offset, weight, sums)
                squares = muladd(offset, offset, squares)
        out[curve] = total(squares) - total(sums) * (total(sums) / total(weights))
