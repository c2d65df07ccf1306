"""The orders in which points may be neighbours: that of the rows, and that of each variable."""

import numpy as np

from snugfit.arrays import Floats, Ints
from snugfit.uncertainty.noise.groups import group_sums

# Past this many points an order is sorted and transformed only if its clumping exceeds this many deviations.
SCREENED, CLUMPING = 5000, 3.0

# The variable that orders the points, or None for the rows, and the index that puts them in that order.
Order = tuple[int | None, Ints | slice]


def promising_orders(residuals: Floats, x: Floats, y: Floats, known: dict[int, Ints] | None = None) -> list[Order]:
    """Each distinct order of the points that is worth a closer look. `known` is as for `order_by`."""
    monotonic = [is_monotonic(row) for row in x]
    as_given = next((index for index, row in enumerate(x) if monotonic[index] and row[0] != row[-1]), None)
    # In a table sorted by y the rows' order is made by the noise, and would pass for correlation.
    by_y = as_given is None and is_monotonic(y, slack=1e-12 * max(y.max(), -y.min()))
    few = residuals.size <= SCREENED
    orders: list[Order] = []
    if not by_y and (few or _clumping(*_sums_by_row(residuals)) > CLUMPING):
        orders.append((as_given, slice(None)))
    for index, row in enumerate(x):
        if not monotonic[index] and (few or _clumping(*_sums_by_value(residuals, row)) > CLUMPING):
            ties = [np.random.default_rng(0).random(row.size)] if by_y else []
            orders.append(
                (index, np.lexsort([*ties, row]) if few or by_y else order_by(x, index, {} if known is None else known))
            )
    return orders


def order_by(x: Floats, index: int, known: dict[int, Ints]) -> Ints:
    """The order of many points by one variable, which is looked up in `known` or added to it."""
    if index not in known:
        known[index] = nearly_sorted(x[index])
    return known[index]


def nearly_sorted(values: Floats) -> Ints:
    """The order of many values, with ties by row, from a plain sort of keys that carry the row in their last bits."""
    n_bits = values.size.bit_length()
    keys = _bins(values, 2.0 ** (62 - n_bits))
    keys <<= n_bits
    keys |= np.arange(values.size)
    keys.sort()
    keys &= (1 << n_bits) - 1
    return keys


def is_monotonic(values: Floats, slack: float = 0.0) -> bool:
    # The first few steps tell on most values that are not.
    if values.size > SCREENED and not is_monotonic(values[:SCREENED], slack):
        return False
    steps = values[1:] - values[:-1]
    return bool(steps.min() >= -slack or steps.max() <= slack)


def _bins(values: Floats, n_bins: float) -> Ints:
    """Which of these equal bins each value is in; the largest has one more to itself."""
    shares = values - values.min()
    shares /= shares.max()
    bins: Ints = np.multiply(shares, n_bins, out=np.empty(values.size, dtype=np.int64), casting="unsafe")
    return bins


def _sums_by_row(residuals: Floats) -> tuple[Floats, Floats]:
    """The sums and sums of squares of runs of eight rows."""
    runs = residuals[: residuals.size // 8 * 8].reshape(-1, 8)
    return runs @ np.ones(8), np.einsum("ij,ij->i", runs, runs)


def _sums_by_value(residuals: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The sums and sums of squares in equal bins of `values`, with eight points to a bin on average."""
    bins = _bins(values, residuals.size // 8)
    return group_sums(bins, residuals), group_sums(bins, residuals**2)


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
