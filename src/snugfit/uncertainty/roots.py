"""Where the fitted curve of one variable takes given values."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugfit.arrays import Floats, Ints
from snugfit.engine.linearisation import Linearisation

# Even steps across a range. The data's own x are added, so a curve is seen as finely as it was measured.
_STEPS, _MOST_DATA = 1024, 20_000
# Beyond the data, steps grow from and to these multiples of their range.
_BEYOND = np.geomspace(1e-9, 1e9, 1000)
_MOST_ROUNDS = 200


def crossings(function: Callable[[Floats], Floats], first: Floats, second: Floats, precision: float = 0.0) -> Floats:
    """For each pair, a point at which the function passes from at most zero, at `first`, to more or to NaN.

    It is the Illinois method with a halving every fourth round, to this share of the first gap or to rounding.
    """
    a, b, at_a, at_b = first, second, function(first), function(second)
    enough, was_low = precision * np.abs(b - a), np.zeros(a.size, dtype=bool)
    for n_rounds in range(_MOST_ROUNDS):
        least = np.maximum(enough, 4 * np.spacing(np.maximum(np.abs(a), np.abs(b)))) / np.abs(b - a)
        active = (least < 1) & (at_a < 0)
        if not active.any():
            break
        share = at_a / (at_a - at_b)
        share = np.where((share > 0) & (n_rounds % 4 != 3), np.clip(share, least / 2, 1 - least / 2), 0.5)
        middle = np.where(active, a + share * (b - a), a)
        value = function(middle)
        is_low = value <= 0
        damping = np.where((is_low == was_low) & (n_rounds > 0), 0.5, 1.0)
        a, at_a = np.where(is_low, middle, a), np.where(is_low, value, at_a * damping)
        b, at_b = np.where(is_low, b, middle), np.where(is_low, at_b * damping, value)
        was_low = is_low
    return a


def where_defined(function: Callable[..., Floats], *arrays: NDArray[Any]) -> Floats:
    """A function of arrays, with NaN at the entries for which a model in Python raises, as math.exp does far out."""
    try:
        return function(*arrays)
    except (ArithmeticError, ValueError):
        if (middle := len(arrays[0]) // 2) == 0:
            return np.full(len(arrays[0]), np.nan)
        halves = [array[:middle] for array in arrays], [array[middle:] for array in arrays]
        return np.concatenate([where_defined(function, *half) for half in halves])


class Curve:
    """The fitted curve, cut into runs on which it only rises or only falls.

    In a fit over groups it is that of the group with this index. `data` are the x at which it was measured.
    """

    def __init__(self, linear: Linearisation, group: float | None) -> None:
        self.linear, self.group = linear, group
        x = linear.problem.x[0]
        self.data: Floats = x[0] if group is None else x[0, x[1] == group]
        self.low, self.high = float(self.data.min()), float(self.data.max())

    def points(self, x: Floats) -> Floats:
        """x as the model takes it."""
        return x[None] if self.group is None else np.array([x, np.full(x.size, self.group)])

    def __call__(self, x: Floats) -> Floats:
        return where_defined(lambda x: self.linear.values(self.points(x)), x)

    def slopes(self, x: Floats) -> Floats:
        return where_defined(lambda x: self.linear.slopes(self.points(x))[0], x)

    def across(self, low: float, high: float) -> list[Floats]:
        """The runs from low to high, either of which may be infinite."""
        data, near = self.data, np.clip([self.low, self.high], low, high)
        first, last = np.where(np.isfinite([low, high]), [low, high], near)
        even = np.linspace(first, last, _STEPS)
        far = (self.high - self.low or 1.0) * _BEYOND
        grid = np.concatenate([even, data[:: data.size // _MOST_DATA + 1], near[0] - far, near[1] + far])
        return self._runs(np.unique(grid[(low <= grid) & (grid <= high)]))

    def onward(self, edge: float, side: int) -> list[Floats]:
        """The one run that leads away from an edge of the data: up to the first turn, pole or gap."""
        runs = self.across(*sorted((edge, side * np.inf)))
        return [run for run in runs if edge in (run[0], run[-1])]

    def _runs(self, grid: Floats) -> list[Floats]:
        values = self(grid)
        finite = np.isfinite(values)
        # The edge of the model's domain, as of sqrt(x) at 0, lies between two points of the grid.
        if (breaks := np.flatnonzero(finite[1:] != finite[:-1])).size:
            inner, outer = grid[breaks + ~finite[breaks]], grid[breaks + finite[breaks]]
            grid = np.union1d(grid, crossings(lambda x: np.where(np.isfinite(self(x)), -1.0, 1.0), inner, outer))
            values = self(grid)
            finite = np.isfinite(values)
        pieces = np.split(np.arange(grid.size), np.flatnonzero(finite[1:] != finite[:-1]) + 1)
        return [run for piece in pieces if finite[piece[0]] for run in self._monotonic(grid[piece], values[piece])]

    def _monotonic(self, grid: Floats, values: Floats) -> list[Floats]:
        steps = np.diff(values)
        moving = np.flatnonzero(np.abs(steps) > 8 * np.spacing(np.abs(values[1:])))
        signs = np.sign(steps[moving])
        flips = np.flatnonzero(signs[1:] != signs[:-1])
        before, after = grid[moving[flips]], grid[moving[flips + 1] + 1]
        turns = crossings(lambda x: -signs[flips] * self.slopes(x), before, after) if flips.size else before
        ends = np.unique([grid[0], *turns, grid[-1]])
        inner = zip(grid.searchsorted(ends[:-1], "right"), grid.searchsorted(ends[1:]), strict=True)
        return [np.r_[low, grid[i:k], high] for (low, high), (i, k) in zip(pairwise(ends), inner, strict=True)]

    def roots(self, runs: list[Floats], y: Floats) -> tuple[Ints, Floats]:
        """Every root on these runs, as the index of its y and its x, in order of both."""
        brackets = [np.empty((4, 0))]
        for run in runs:
            values = self(run)
            if values[-1] < values[0]:
                run, values = run[::-1], values[::-1]
            which = np.flatnonzero((values[0] <= y) & (y <= values[-1]))
            above = np.maximum.accumulate(values).searchsorted(y[which]).clip(1)
            is_exact = values[above] == y[which]
            brackets.append(np.array([which, run[above - 1 + is_exact], run[above], values[above] - values[above - 1]]))
        places, low, high, rises = np.concatenate(brackets, axis=1)
        targets = y[places.astype(np.int64)]
        x = crossings(lambda x: self(x) - targets, low, high)
        # A pole or a jump passes a value without taking it.
        taken = np.abs(self(x) - targets) <= 1e-3 * np.abs(rises) + 1e-12 * np.abs(targets)
        places, x = np.unique([places[taken], x[taken]], axis=1)
        return places.astype(np.int64), x
