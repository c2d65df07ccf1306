"""Forward differences of a function that is only known by its values.

A step h in a parameter changes the model by c = h |slope|. Rounding errors of size `noise` spoil the slope by
noise/c. Curvature spoils it by about c/V, where V is the model's own variation over the points. The best step
therefore makes c = sqrt(noise V), whatever the parameter's value or units. See Gill, Murray and Wright,
"Practical Optimization", section 8.6.

Many models are a*g + c, whatever g is. The slopes by that amplitude and offset follow from the values alone.
"""

import math

from snugfit.kernels.compile import inlined, kernel
from snugfit.kernels.lanes import load, select, spread, store, total
from snugfit.kernels.opcodes import WIDTH
from snugfit.kernels.signatures import IntVectorIn, Matrix, MatrixIn, Vector, VectorIn

# A step within this factor of the best one costs at most two of the eight digits.
LEEWAY = 100.0
NONE = -1  # In place of the index of an amplitude or an offset.
_LEAST_VARIATION = 1e-8  # Of the model's size; keeps four digits in the slopes of a model that is almost flat.


@inlined
def _distance(row: VectorIn, values: VectorIn, gain: float, level: float) -> float:
    """The mean distance of a row from gain * values + level, over the points where the values are finite."""
    whole, sums, counts = row.size & -WIDTH, spread(0.0), spread(0.0)
    for i in range(0, whole, WIDTH):
        value = load(values, i)
        is_finite = abs(value) < math.inf
        sums += select(is_finite, abs(load(row, i) - level - gain * value), 0.0)
        counts += select(is_finite, 1.0, 0.0)
    distance, count = float(total(sums)), float(total(counts))
    for i in range(whole, row.size):
        if abs(values[i]) < math.inf:
            distance, count = distance + abs(row[i] - level - gain * values[i]), count + 1.0
    return distance / max(count, 1.0)


@inlined
def _subtract(first: VectorIn, second: VectorIn, factor: float, out: Vector) -> None:
    """Write (first - second) * factor."""
    whole = out.size & -WIDTH
    for i in range(0, whole, WIDTH):
        store(out, i, (load(first, i) - load(second, i)) * factor)
    for i in range(whole, out.size):
        out[i] = (first[i] - second[i]) * factor


@inlined
def _fill(level: float, out: Vector) -> None:
    whole = out.size & -WIDTH
    for i in range(0, whole, WIDTH):
        store(out, i, level)
    for i in range(whole, out.size):
        out[i] = level


@kernel
def take_differences(
    rows: Matrix, free: IntVectorIn, params: VectorIn, amplitude: int, offset: int, precision: float, steps: Vector
) -> tuple[bool, float, float]:
    """Turn the values in row 1 + free[k], taken at steps[k], into slopes, and write the best steps over `steps`.

    The rows of the `amplitude` and the `offset` need no values. A best step is infinite where nothing changed, and
    NaN where the slope is not finite. Returns whether every step was near its best, the change that a step should
    make, and the noise.
    """
    values = rows[0]
    size = effect = _distance(values, values, 0.0, 0.0)
    for k in range(free.size):
        row = rows[1 + free[k]]
        if free[k] == offset:
            _fill(1.0, row)
        elif free[k] == amplitude:
            _fill(0.0 if offset == NONE else params[offset], row)
            _subtract(values, row, 1.0 / params[amplitude], row)
        else:
            _subtract(row, values, 1.0 / steps[k], row)
        term = abs(params[free[k]]) * _distance(row, values, 0.0, 0.0)
        effect += term if term < math.inf else 0.0
    middle = values[values.size // 2] if values.size else 0.0
    variation = _distance(values, values, 0.0, middle if abs(middle) < math.inf else 0.0)
    variation = max(variation, _LEAST_VARIATION * size) if variation else size
    target, sound = math.sqrt(precision * effect) * math.sqrt(variation), True
    for k in range(free.size):
        slope, step = _distance(rows[1 + free[k]], values, 0.0, 0.0), abs(steps[k])
        # A model that is zero everywhere has no rounding errors, so any step that changes it will do.
        best = math.inf if slope == 0.0 else math.nan if not slope < math.inf else target / slope if target else step
        sound &= step / LEEWAY <= best <= step * LEEWAY
        steps[k] = best
    return sound, max(target, 1e-300), precision * effect


@kernel
def find_amplitude_and_offset(rows: MatrixIn, free: IntVectorIn, params: VectorIn, within: float) -> tuple[int, int]:
    """The parameters whose slopes are those of a and c in a*g + c, to `within` this share."""
    amplitude = offset = NONE
    for j in free:
        if offset == NONE and _distance(rows[1 + j], rows[0], 0.0, 1.0) < within:
            offset = j
    level = 0.0 if offset == NONE else params[offset]
    size = _distance(rows[0], rows[0], 0.0, level)
    for j in free:
        gain = 1.0 / params[j]
        if amplitude == NONE and _distance(rows[1 + j], rows[0], gain, -gain * level) < within * abs(gain) * size:
            amplitude = j
    return amplitude, offset


@kernel
def follows(moved: VectorIn, values: VectorIn, level: float, growth: float, shift: float, within: float) -> bool:
    """Whether the values `moved` as a*g + c does from c = level, when a grows by this share and c by `shift`."""
    change = abs(growth) * _distance(values, values, 0.0, level) + abs(shift)
    return _distance(moved, values, 1.0 + growth, shift - growth * level) < within * change
