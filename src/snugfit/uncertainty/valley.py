"""Follow the least cost away from the best fit, as one parameter is held further and further from it.

The *height* of a point is the square root of the rise in cost, which for a linear model grows in proportion to
the distance. An interval ends where the height meets the *reach*: the quantile times the noise. Every solve
starts from its neighbours on the way out, so that the walk stays in the valley where it began.
See Bates and Watts, "Nonlinear Regression Analysis and Its Applications", chapter 6.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from snugfit.arrays import Bools, Floats
from snugfit.engine.problem import Problem
from snugfit.engine.solve import solve

# An end is found to this share of the reach, and a height below it is level ground.
_PRECISION = 1e-4
_MOST_STEPS = 100
# A valley that has levelled off this many times the parameter's size or half-width away never rises again.
_FAR = 30.0
# Models change their nature at zero, so a walk stops at this share of the best value before it crosses.
# A parameter that ran off to infinity needs the second to come back among the data.
_NEAR_ZERO, _NEAR_ZERO_IF_LOOSE = 1e-6, 1e-15


class Point(NamedTuple):
    """The held value, the best parameters there, and the height, which is infinite where there is no fit."""

    value: float
    params: Floats
    height: float


@dataclass(frozen=True, eq=False)
class Valley:
    """`problem` starts at the best fit, whose cost is `floor`, and holds the parameter at `index`.

    `step` is the expected distance to an end, and `tangent` each parameter's slope by the held one.
    `strayed` marks fits that are a mirror image or a relabelling of another. A `loose` parameter is undetermined.
    """

    problem: Problem
    index: int
    floor: float
    reach: float
    step: float
    tangent: Floats
    strayed: Callable[[Floats], Bools] | None = None
    loose: bool = False
    trail: list[Point] = field(default_factory=list)
    """Every point found so far that is within reach."""

    @property
    def best(self) -> Point:
        return Point(float(self.problem.start[0, self.index]), self.problem.start[0], 0.0)

    def heights(self, values: Floats | float, starts: Floats) -> tuple[Floats, Floats]:
        """The height and the parameters at each value, from one batch."""
        starts = np.clip(starts, *self.problem.bounds)
        starts[:, self.index] = values
        found = solve(replace(self.problem, start=starts))
        heights = np.sqrt(np.maximum(found.cost - self.floor, 0.0))
        is_lost = np.isnan(heights) | (self.strayed is not None and self.strayed(found.params))
        return np.where(is_lost, np.inf, heights), found.params

    def is_symmetric(self, within: float) -> bool:
        """Whether the height one `step` to each side is within this share of the reach. Bounds excuse a side."""
        with np.errstate(all="ignore"):
            starts = self.best.params + np.outer([-self.step, self.step], self.tangent)
        lower, upper = (bound[self.index] for bound in self.problem.bounds)
        values = np.clip(starts[:, self.index], lower, upper)
        expected = self.reach * (np.abs(values - self.best.value) / self.step)
        return bool((np.abs(self.heights(values, starts)[0] - expected) < within * self.reach).all())

    def end(self, side: int) -> Point:
        """Where the valley leaves the reach, below (-1) or above (1); the bound, or infinity, if it never does."""
        best, bound = self.best, float(self.problem.bounds[side > 0][self.index])
        inside = previous = last = best
        outside: Point | None = None
        for n_steps in range(_MOST_STEPS):
            if inside.value == bound:
                return inside
            if outside is None:
                value = self._onward(previous, inside, side, growth=2.0 ** min(n_steps + 1, 6))
                value = min(value, bound) if side > 0 else max(value, bound)
            else:
                value = _between(inside, outside, previous, last, self.reach)
            previous, last = last, self._visit(value, inside, outside or previous)
            if abs(last.height - self.reach) < _PRECISION * self.reach:
                return last
            inside, outside = (last, outside) if last.height < self.reach else (inside, last)
            if outside is None and self._has_levelled(previous, inside):
                break
            if outside is not None and self._touch(inside, outside):
                # Either a cliff, or a solve that failed from a distant start and will succeed from this one.
                previous, last = inside, self._visit(outside.value, inside, inside)
                if last.height >= self.reach:
                    return self._cliff(inside, bound)
                inside, outside = last, None
        return inside._replace(value=bound if outside is None else outside.value)

    def _visit(self, value: float, near: Point, other: Point) -> Point:
        """The better of the fits that start from `near` and from the line through it and `other`."""
        slope = self.tangent
        with np.errstate(all="ignore"):
            if other.value != near.value and other.height < np.inf:
                slope = (other.params - near.params) / (other.value - near.value)
            heights, params = self.heights(value, np.array([near.params + slope * (value - near.value), near.params]))
        lower = int(heights.argmin())
        point = Point(value, params[lower], float(heights[lower]))
        if point.height < self.reach * (1 + _PRECISION):
            self.trail.append(point)
        return point

    def _onward(self, previous: Point, inside: Point, side: int, growth: float) -> float:
        """The next value while no point has been out of reach."""
        best = self.best.value
        gone = abs(inside.value - best)
        distance = gone * growth if gone else self.step
        if inside.height > previous.height:
            distance = min(distance, abs(_secant(previous, inside, self.reach) - best))
        value = best + side * distance
        return self._zero if value * best <= 0 < inside.value * best and inside.value != self._zero else value

    @property
    def _zero(self) -> float:
        return self.best.value * (_NEAR_ZERO_IF_LOOSE if self.loose else _NEAR_ZERO)

    def _has_levelled(self, previous: Point, inside: Point) -> bool:
        best = self.best.value
        gone, gain = abs(inside.value - best), inside.height - previous.height
        is_far = gone > max(_FAR * self.step, _FAR * abs(best), 2 * abs(previous.value - best))
        slight = min(0.01 * (self.reach - inside.height), 0.05 * inside.height) + _PRECISION * self.reach
        return is_far and gain < slight

    def _touch(self, inside: Point, outside: Point) -> bool:
        gone = abs(outside.value - self.best.value)
        size = gone if inside.value == self._zero else min(gone, abs(inside.value) or gone)
        gap = abs(outside.value - inside.value)
        return gap <= max(_PRECISION * min(size, max(self.step, 1e-3 * gone)), 4 * math.ulp(inside.value)) or (
            gap <= _PRECISION**2 * self.step and not self.loose
        )

    def _cliff(self, inside: Point, bound: float) -> Point:
        """The end at a sudden rise. An undetermined parameter that never rose before it is open."""
        if self.loose and inside.height < 10 * _PRECISION * self.reach:
            return inside._replace(value=bound)
        return inside._replace(value=0.0) if inside.value == self._zero else inside


def _secant(first: Point, second: Point, reach: float) -> float:
    return second.value + (reach - second.height) / (second.height - first.height) * (second.value - first.value)


def _between(inside: Point, outside: Point, previous: Point, last: Point, reach: float) -> float:
    """The next value in a bracket: by the secant while that halves the miss, and otherwise the middle."""
    low, high = sorted((inside.value, outside.value))
    if abs(last.height - reach) < abs(previous.height - reach) / 2 < np.inf:
        value = _secant(previous, last, reach)
        if low < value < high:
            return value
    ratio = outside.value / inside.value if inside.value else -1.0
    if 0 < ratio < 0.01 and outside.height > 3 * reach:
        return inside.value * max(math.sqrt(ratio), 1 / _FAR)
    return low / 2 + high / 2
