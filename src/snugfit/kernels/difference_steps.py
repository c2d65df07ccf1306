"""The steps at which a function that is only known by its values is called, for `differences`."""

import math

from snugfit.kernels.compile import kernel
from snugfit.kernels.signatures import IntVectorIn, Vector, VectorIn

_LEAST_SHARE, _LARGEST_SHARE = 2.0**-50, 1e-3  # Of a parameter, for any step and for one that is tried first.


@kernel
def step_within(value: float, low: float, high: float, step: float) -> float:
    """A step of about this size and direction, which stays in bounds and adds to the value without rounding."""
    size = max(abs(step), _LEAST_SHARE * abs(value), 1e-300)
    above, below = high - value, value - low
    rises = above >= min(size, below) if step > 0 else below < min(size, above)
    taken = (value + min(size, above) if rises else value - min(size, below)) - value
    return taken if taken != 0.0 else size


@kernel
def choose_steps(
    params: VectorIn,
    free: IntVectorIn,
    lower: VectorIn,
    upper: VectorIn,
    precision: float,
    best: Vector,
    steps: Vector,
    moved: Vector,
) -> None:
    """Write a step for each free parameter and the value that it leads to, from the `best` step if that is known.

    The steps are also written over `best`, as `take_differences` expects them.
    """
    for k in range(free.size):
        value = params[free[k]]
        step = best[k] if 0.0 < best[k] < math.inf else math.sqrt(precision) * (abs(value) if value else 1.0)
        step = min(step, _LARGEST_SHARE * abs(value)) if value else step
        steps[k] = best[k] = step_within(value, lower[free[k]], upper[free[k]], step)
        moved[k] = value + steps[k]
