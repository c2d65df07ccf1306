"""The plain, short least-squares Problem that is searched in place of the real one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from snugfit.arrays import Floats, Ints
from snugfit.engine.problem import Loss, Problem
from snugfit.search.landmarks import Landmarks

MOST_POINTS = 1000
_FIRST_BINS = 200
_SIGNIFICANT = 5.0  # Standard deviations that noise hardly reaches in a million tries.
_BUMPS_OF_A_LENGTH = 8
_BINS_IN_A_PERIOD = 12
_MAD_TO_SIGMA = 1.4826
_OUTLIER = 4.0  # Standard deviations at which a point's weight has halved.


def plain(problem: Problem) -> Problem:
    """One curve by weighted least squares, in order of x and without its missing points.

    A Python function may depend on all of x at once, so its points stay as they are, a missing one with no weight.
    """
    x, y, sigma = problem.x, problem.y, problem.sigma
    if problem.cov_root is not None:
        sigma = np.hypot.reduce(problem.cov_root, axis=1)[None]
    elif problem.loss is Loss.POISSON:
        sigma = np.sqrt(y + 1)
    if problem.model.expression is None:
        if (missing := np.isnan(y)).any():
            y, sigma = np.where(missing, np.nanmedian(y), y), np.where(missing, np.inf, 1.0 if sigma is None else sigma)
    elif not (x[0, 0, 1:] >= x[0, 0, :-1]).all() or np.isnan(y).any():
        order = x[0, 0].argsort(kind="stable")
        order = order[~np.isnan(y[0, order])]
        x, y, sigma = x.take(order, -1), y.take(order, -1), None if sigma is None else sigma.take(order, -1)
    return Problem(problem.model, x, y, problem.start, sigma, None, None, problem.lower, problem.upper, problem.fixed)


def discounted(problem: Problem, values: Floats | None = None) -> Problem:
    """A plain Problem in which points far from these values, or from their neighbours' median, hardly count."""
    y, order = problem.y[0], problem.x[0, 0].argsort(kind="stable")
    sigma = np.ones(len(y)) if problem.sigma is None else problem.sigma[0]
    if values is None:
        half = min(3, len(y) // 5) if problem.x.shape[1] == 1 else 0
        windows = sliding_window_view(np.pad(y[order], half, mode="reflect"), 2 * half + 1)
        values = np.empty(len(y))
        values[order] = np.median(windows if half else y[None], axis=1)
    misses = np.abs(y - values) / sigma
    # Along a slope most points are their own median, which says nothing of the noise.
    noise = _MAD_TO_SIGMA * np.median(misses[misses > 0]) if misses.any() else 1.0
    return replace(problem, sigma=(sigma * (1 + np.minimum(misses / (_OUTLIER * noise), 1e50) ** 2))[None])


def reduced(problem: Problem, marks: Landmarks, is_periodic: bool, rng: np.random.Generator) -> Problem:
    """A plain Problem on about MOST_POINTS means of neighbours, which are fewer where y changes fast."""
    n_points = len(marks.y)
    if len(marks.x) > 1:
        tallest = np.argpartition(np.abs(marks.signal), -MOST_POINTS // 10)[-MOST_POINTS // 10 :]
        edges, chosen = np.arange(n_points), np.union1d(rng.integers(n_points, size=MOST_POINTS), tallest)
    else:
        edges = _bins(marks, _longest_run(marks) if is_periodic else n_points)
        chosen = np.sort(rng.permutation(len(edges))[: 2 * MOST_POINTS])
    largest = marks.weights.max()
    weights = (marks.weights / largest) ** 2
    totals = np.add.reduceat(weights, edges)[chosen]
    x, y = (np.add.reduceat(rows * weights, edges, axis=-1).take(chosen, -1) / totals for rows in (marks.x, marks.y))
    return replace(problem, x=x[None], y=y[None], sigma=1 / (largest * np.sqrt(totals))[None])


def _longest_run(marks: Landmarks) -> int:
    """The most neighbours whose mean still follows the fastest strong oscillation."""
    frequencies, power = marks.peaks(0)
    n_periods = (
        frequencies[power > 2 * np.log(len(marks.y))].max(initial=frequencies[0]) * np.ptp(marks.x[0]) / (2 * np.pi)
    )
    return max(int(len(marks.y) / (_BINS_IN_A_PERIOD * n_periods + 1)), 1)


def _bins(marks: Landmarks, longest: int) -> Ints:
    """Where each bin begins. Even bins are cut at gaps and bumps, then halved while they hold more than noise."""
    n_points, gaps = len(marks.y), np.diff(marks.x[0])
    weights, y = (marks.weights / marks.weights.max()) ** 2, marks.signal / marks.weights
    y = y / (np.abs(y).max() or 1.0)
    variance = (_MAD_TO_SIGMA * np.median(np.abs(np.diff(y)) * np.sqrt(weights[1:]))) ** 2 / 2 + 1e-16
    sums = np.zeros((3, n_points + 1))
    np.cumsum([weights, weights * y, weights * y * y], axis=1, out=sums[:, 1:])
    length = min(n_points // _FIRST_BINS, longest)
    wide = np.flatnonzero(gaps > gaps.sum() / _FIRST_BINS) + 1
    edges = np.unique(np.concatenate([np.arange(0, n_points, length), wide, *_bumps(sums, variance, length)]))
    while len(edges) < MOST_POINTS:
        ends = np.append(edges[1:], n_points)
        lengths, (total, first, second) = ends - edges, sums[:, ends] - sums[:, edges]
        excess = (second - first**2 / total) / variance - (lengths - 1)
        crowded = np.flatnonzero((lengths > 1) & (excess > _SIGNIFICANT * np.sqrt(2 * lengths)))
        if not crowded.size:
            break
        worst = crowded[np.argsort(-excess[crowded])[: _FIRST_BINS // 2]]
        edges = np.union1d(edges, edges[worst] + lengths[worst] // 2)
    return edges


def _bumps(sums: Floats, variance: float, longest: int) -> Iterator[Ints]:
    """Edges around the runs, of each length, whose mean stands out most from the runs on either side."""
    n_points = sums.shape[1] - 1
    for power in range(longest.bit_length() - 1):
        step = 1 << power
        total, first = sums[:2, ::step][:, 2:] - sums[:2, ::step][:, :-2]
        means, spreads = first / total, variance / total
        rise = means[3:-3] - (means[:-6] + means[6:]) / 2
        scores = np.abs(rise) / np.sqrt(spreads[3:-3] + (spreads[:-6] + spreads[6:]) / 4)
        tops = np.argpartition(scores, -_BUMPS_OF_A_LENGTH)[-_BUMPS_OF_A_LENGTH:]
        around = tops[scores[tops] > _SIGNIFICANT, None] + np.arange(9)
        yield np.minimum(step * around.ravel(), n_points - 1)
