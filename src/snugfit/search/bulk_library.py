"""A library of starts, screened against many curves at once.

Each entry's model is tabulated once, on a grid of x, as one column for each linear parameter. Curves are binned
onto that grid, so a few matrix products give the least-squares cost of every entry for every curve.
"""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from snugfit.arrays import Bools, Floats, Ints
from snugfit.engine.problem import Problem
from snugfit.lazy import cached_property

_LEAST_GRID, _MOST_GRID = 128, 1024
_MOST_FLOATS = 6_000_000  # In a library's tables: 48 MB.
_PIECE = 65_536  # Curves times entries screened at once, so that the costs stay in the cache.
_ALIKE = 0.8  # Entries whose shapes correlate above this lead to the same minimum.
_DEPENDENT = 1e-7  # A unit column with less than this left of it, after the others, adds nothing.


def grid_for(problems: list[Problem]) -> Floats:
    """Points, (n_variables, n), among which these curves' own points all have a near neighbour."""
    if problems[0].model.expression is None:
        return np.asarray(problems[0].x[0])  # A Python function may depend on all of x at once.
    used = [
        np.broadcast_to(p.x, (p.n_fits, *p.x.shape[1:])).transpose(1, 0, 2)[:, np.isfinite(p.y)]
        if len(p.x) > 1
        else p.x[0][:, np.isfinite(p.y).any(axis=0)]
        for p in problems
    ]
    pooled = np.concatenate(used, axis=1)
    points = np.unique(pooled)[None] if len(pooled) == 1 else np.unique(pooled, axis=1)
    size = np.clip(2 * max(problem.y.shape[1] for problem in problems), _LEAST_GRID, _MOST_GRID)
    return points.take(np.unique(np.linspace(0, points.shape[1] - 1, size).astype(np.int64)), axis=1)


def without_spikes(problem: Problem) -> Problem:
    """The Problem with each y replaced by the median of its neighbours in x, where there is one variable."""
    half = min(problem.y.shape[1] // 12, 2)
    if problem.x.shape[1] > 1 or not half:
        return problem
    order, calm = np.broadcast_to(problem.x[:, 0].argsort(axis=1), problem.y.shape), np.empty(problem.y.shape)
    padded = np.pad(np.take_along_axis(problem.y, order, axis=1), [(0, 0), (half, half)], mode="reflect")
    windows = np.sort(sliding_window_view(padded, 2 * half + 1, axis=1))
    middles = np.count_nonzero(~np.isnan(windows), axis=2, keepdims=True) // 2
    np.put_along_axis(calm, order, np.take_along_axis(windows, middles, axis=2)[..., 0], axis=1)
    return replace(problem, y=np.where(np.isfinite(problem.y), calm, problem.y))


class Library:
    """Sets of parameters for a Problem's model, the most promising first: the last may be left out for room.

    Of entries whose shapes correlate above `alike`, a curve is given only one.
    """

    def __init__(self, problem: Problem, entries: Floats, grid: Floats, alike: float = _ALIKE) -> None:
        model, linear = problem.model, list(problem.model.linear(problem.fixed))
        n_tables = (len(linear) + 1) * (len(linear) + 4) // 2
        entries = entries[: _MOST_FLOATS // (n_tables * grid.shape[1]) + 1].copy()
        entries[:, linear] = 0.0
        rest = model.values(entries, grid)
        columns = [model.values(entries + np.eye(entries.shape[1])[index], grid) - rest for index in linear]
        usable = np.isfinite(np.vecdot(rest, rest) + sum(np.abs(column).max(axis=1) for column in columns))
        self.entries, self.grid, self.n_linear, self.alike = entries[usable], grid, len(linear), alike
        # Terms that are the same for every entry come first, which leaves the last to tell entries apart.
        columns = sorted((column[usable] for column in columns), key=lambda column: bool((column != column[:1]).any()))
        self.columns = [*_orthonormal(columns), *([rest[usable]] if rest[usable].any() or not linear else [])]

    def best(self, problem: Problem, n_starts: int) -> Floats:
        """Each curve's best entries that are unlike each other, (n_fits, n_starts, n_params)."""
        weights, sums = self._binned(problem)
        picks = np.empty((len(sums), n_starts), dtype=np.int64)
        common = self._gram(weights) if len(weights) == 1 else None
        size = max(_PIECE // len(self.entries), 16)
        for at in range(0, len(sums), size):
            piece = slice(at, at + size)
            gains = self._gains(dict(common or self._gram(weights[piece])), sums[piece])
            for place in range(n_starts):
                picks[piece, place] = gains.argmax(axis=1)
                if place + 1 < n_starts:
                    np.putmask(gains, self._alike[picks[piece, place]], -np.inf)
        return np.asarray(self.entries[picks])

    @cached_property
    def _products(self) -> dict[tuple[int, int], Floats]:
        pairs = combinations_with_replacement(range(len(self.columns)), 2)
        return {(i, j): self.columns[i] * self.columns[j] for i, j in pairs}

    @cached_property
    def _alike(self) -> Bools:
        shapes = self.columns[-1]
        if len(self.columns) > self.n_linear:
            shapes = _unit(shapes - shapes.mean(axis=1, keepdims=True))
        shapes = shapes.astype(np.float32)
        return np.asarray((np.abs(shapes @ shapes.T) > self.alike) | np.eye(len(shapes), dtype=bool))

    def _gram(self, weights: Floats) -> dict[tuple[int, int], Floats]:
        """The weighted products of the columns, with a small ridge for columns that a curve has no points under."""
        ridge = 1e-10 * weights.mean(axis=1, keepdims=True)
        return {(i, j): weights @ product.T + ridge * (i == j) for (i, j), product in self._products.items()}

    def _gains(self, gram: dict[tuple[int, int], Floats], sums: Floats) -> Floats:
        """How far each entry lowers each curve's cost from that of zero, by elimination in the normal equations."""
        right, n = [sums @ column.T for column in self.columns], self.n_linear
        gains: Floats | float = 0.0
        if len(right) > n:
            gains = 2 * right.pop() - gram[n, n]
            right = [part - gram[i, n] for i, part in enumerate(right)]
        for i in range(n):
            solved = right[i] * (1 / gram[i, i])
            for j in range(i + 1, n):
                right[j] -= solved * gram[i, j]
                for k in range(j, n):
                    gram[j, k] = gram[j, k] - gram[i, j] * gram[i, k] / gram[i, i]
            solved *= right[i]
            solved += gains
            gains = solved
        return np.asarray(gains)

    def _binned(self, problem: Problem) -> tuple[Floats, Floats]:
        """The weights and weighted sums of y at each grid point. Curves that share their weights give one row."""
        x, y = problem.x[:1] if (problem.x == problem.x[:1]).all() else problem.x, problem.y
        weights = np.ones_like(y[:1]) if problem.sigma is None else problem.sigma**-2.0
        if not (present := np.isfinite(y)).all():
            weights, y = np.where(present, weights, 0.0), np.where(present, y, 0.0)
        if np.array_equal(x, self.grid[None]):
            return weights, y * weights
        bins, size = self._nearest(x), self.grid.shape[1]

        def totals(values: Floats) -> Floats:
            n_rows = max(len(values), len(bins))
            places, values = np.broadcast_arrays(bins + size * np.arange(n_rows)[:, None], values)
            return np.bincount(places.ravel(), values.ravel(), n_rows * size).astype(float).reshape(n_rows, size)

        return totals(weights), totals(y * weights)

    def _nearest(self, x: Floats) -> Ints:
        if len(self.grid) == 1 and (np.diff(self.grid) > 0).all():
            return np.searchsorted((self.grid[0, 1:] + self.grid[0, :-1]) / 2, x[:, 0])
        from scipy.spatial import KDTree

        spans = np.ptp(self.grid, axis=1) + np.finfo(float).tiny
        points = np.nan_to_num((x.transpose(0, 2, 1) - self.grid[:, 0]) / spans).clip(-1e9, 1e9)
        return np.asarray(KDTree(np.nan_to_num((self.grid.T - self.grid[:, 0]) / spans)).query(points)[1])


def _unit(rows: Floats) -> Floats:
    rows = rows / (np.abs(rows).max(axis=1, keepdims=True) + np.finfo(float).tiny)
    return np.asarray(rows / np.sqrt(np.maximum(np.vecdot(rows, rows), np.finfo(float).tiny))[:, None])


def _orthonormal(columns: list[Floats]) -> list[Floats]:
    """Gram-Schmidt for every entry at once; a column that depends on the earlier ones becomes zero."""
    done: list[Floats] = []
    for column in map(_unit, columns):
        for earlier in done:
            column = column - earlier * np.vecdot(column, earlier)[:, None]
        done.append(_unit(column * (np.vecdot(column, column) > _DEPENDENT**2)[:, None]))
    return done
