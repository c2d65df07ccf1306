"""Forward differences of a function that is only known by its values.

A step h in a parameter changes the model by c = h |slope|. Rounding errors of size `noise` spoil the slope by
noise/c. Curvature spoils it by about c/V, where V is the model's own variation over the points. The best step
therefore makes c = sqrt(noise V), whatever the parameter's value or units. See Gill, Murray and Wright,
"Practical Optimization", section 8.6.
"""

import math

from snugfit.kernels.compile import inlined, kernel
from snugfit.kernels.signatures import IntVectorIn, Matrix, Vector, VectorIn

# A step within this factor of the best one costs at most two of the eight digits.
LEEWAY = 100.0
_LEAST_VARIATION = 1e-8  # Of the model's size; keeps four digits in the slopes of a model that is almost flat.


@inlined
def _spread(rows: Matrix, row: int, centre: float) -> float:
    """The mean distance of a row from a centre, over the points where the model is finite."""
    total, count = 0.0, 0
    for i in range(rows.shape[1]):
        if abs(rows[0, i]) < math.inf:
            total, count = total + abs(rows[row, i] - centre), count + 1
    return total / max(count, 1)


@kernel
def take_differences(
    rows: Matrix, free: IntVectorIn, params: VectorIn, precision: float, steps: Vector
) -> tuple[bool, float, float]:
    """Turn the values in row 1 + free[k], taken at steps[k], into slopes, and write the best steps over `steps`.

    A best step is infinite where nothing changed, and NaN where the slope is not finite. Returns whether every
    step was near its best, the change that a step should make, and the noise.
    """
    size = effect = _spread(rows, 0, 0.0)
    for k in range(free.size):
        for i in range(rows.shape[1]):
            rows[1 + free[k], i] = (rows[1 + free[k], i] - rows[0, i]) / steps[k]
        term = abs(params[free[k]]) * _spread(rows, 1 + free[k], 0.0)
        effect += term if term < math.inf else 0.0
    middle = rows[0, rows.shape[1] // 2]
    variation = _spread(rows, 0, middle if abs(middle) < math.inf else 0.0)
    variation = max(variation, _LEAST_VARIATION * size) if variation else size
    target, sound = math.sqrt(precision * effect) * math.sqrt(variation), True
    for k in range(free.size):
        slope, step = _spread(rows, 1 + free[k], 0.0), abs(steps[k])
        # A model that is zero everywhere has no rounding errors, so any step that changes it will do.
        best = math.inf if slope == 0.0 else math.nan if not slope < math.inf else target / slope if target else step
        sound &= step / LEEWAY <= best <= step * LEEWAY
        steps[k] = best
    return sound, max(target, 1e-300), precision * effect
