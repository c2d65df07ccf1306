"""The orders in which points may be neighbours: that of the rows, and that of each variable."""

import numpy as np

from snugfit.arrays import Floats, Ints

# Past this many points an order is sorted and transformed only if its clumping exceeds this many deviations.
SCREENED, CLUMPING = 5000, 3.0

# The variable that orders the points, or None for the rows, and the index that puts them in that order.
Order = tuple[int | None, Ints | slice]


def promising_orders(residuals: Floats, x: Floats, y: Floats) -> list[Order]:
    """Each distinct order of the points that is worth a closer look."""
    monotonic = [is_monotonic(row) for row in x]
    as_given = next((index for index, row in enumerate(x) if monotonic[index] and row[0] != row[-1]), None)
    # In a table sorted by y the rows' order is made by the noise, and would pass for correlation.
    by_y = as_given is None and is_monotonic(y, slack=1e-12 * np.abs(y).max())
    few = residuals.size <= SCREENED
    orders: list[Order] = []
    if not by_y and (few or _clumping(*_sums_by_row(residuals)) > CLUMPING):
        orders.append((as_given, slice(None)))
    for index, row in enumerate(x):
        if not monotonic[index] and (few or _clumping(*_sums_by_value(residuals, row)) > CLUMPING):
            ties = [np.random.default_rng(0).random(row.size)] if by_y else []
            orders.append((index, np.lexsort([*ties, row]) if few or by_y else nearly_sorted(row)))
    return orders


def nearly_sorted(values: Floats) -> Ints:
    """The order of many values, with ties by row, from a plain sort of keys that carry the row in their last bits."""
    n_bits = values.size.bit_length()
    low = values.min()
    keys = ((values - low) / (values.max() - low) * 2.0 ** (62 - n_bits)).astype(np.int64)
    order: Ints = np.sort(keys << n_bits | np.arange(values.size)) & ((1 << n_bits) - 1)
    return order


def is_monotonic(values: Floats, slack: float = 0.0) -> bool:
    steps = np.diff(values)
    return bool(steps.min() >= -slack or steps.max() <= slack)


def _sums_by_row(residuals: Floats) -> tuple[Floats, Floats]:
    """The sums and sums of squares of runs of eight rows."""
    runs = residuals[: residuals.size // 8 * 8].reshape(-1, 8)
    return runs @ np.ones(8), np.einsum("ij,ij->i", runs, runs)


def _sums_by_value(residuals: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The sums and sums of squares in equal bins of `values`, with eight points to a bin on average."""
    low = values.min()
    bins = ((values - low) / (values.max() - low) * (residuals.size // 8)).astype(np.intp)
    return np.bincount(bins, residuals).astype(float), np.bincount(bins, residuals**2).astype(float)


def _clumping(sums: Floats, squares: Floats) -> float:
    """How far, in standard deviations, residuals in one bin agree beyond chance, at the worst bin width."""
    scores = []
    while sums.size >= 8:
        filled = squares > 0
        excess = sums[filled] ** 2 / squares[filled] - 1
        scores.append(float(excess.sum() / np.sqrt(2 * excess.size + 1)))
        starts = np.arange(0, sums.size, 4)
        sums, squares = np.add.reduceat(sums, starts), np.add.reduceat(squares, starts)
    return max(scores)
