"""Noise that neighbouring points share.

Each candidate is first-order autoregressive noise with memory tau (in points) plus a share of white noise.
The cosine transform makes all of them diagonal, apart from end effects, so the data enter only through a small
Gram matrix for each band of frequencies. A long record is first halved, again and again, by adding neighbours;
what each halving loses is one band, an octave wide, as in Haar's transform.
Neighbours are sought in the order of the rows and in the order of each variable.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from snugfit.arrays import Floats, Ints
from snugfit.uncertainty.noise.mixture import Posterior, cholesky, quadratic_forms, weigh

# Up to this many points each frequency is a band; past it, a band's edges are in this ratio.
UNBINNED, BAND_RATIO = 128, 1.1
# A band counts as at most this many observations, or the many high frequencies, which hardly affect an
# estimate, would dictate the spectrum at the few low ones, which do.
BAND_WEIGHT = 512
# A record is halved until it is this short, and then transformed by one product of matrices.
TRANSFORMED = 256
# Past this many points an order is sorted and transformed only if its clumping exceeds this many deviations.
SCREENED, CLUMPING = 5000, 3.0
# The range of tau: from a correlation near 0.1 to this share of the record.
SHORTEST, LONGEST = 0.35, 0.3
# The prior on log(tau) falls as tau to this power; flatter covers slow drift better but widens all else.
MEMORY_PRIOR = -0.25
# Past this many points the likelihood is sharp enough for a fine grid, too costly past this rank.
COARSE_POINTS, FINE_RANK = 300, 32

# The variable that orders the points, or None for the rows, and the index that puts them in that order.
Order = tuple[int | None, Ints | slice]


@dataclass(frozen=True)
class Correlation:
    """The plausible spectra of the noise, in the order of points that shows it best."""

    variable: int | None
    """The variable whose order was used, or None for the order of the rows."""
    rho: float
    """The correlation of each residual with the next."""
    p_value: float
    posterior: Posterior
    covariances: Floats
    """Of the basis's coefficients under each kept candidate, for noise of unit variance."""
    independent: Floats
    """The same for independent noise."""
    variances: Floats
    """Each kept candidate's estimate of the noise's variance, over the estimate for independent noise."""

    def inflation(self, directions: Floats, *, known_size: bool) -> tuple[Floats, Floats]:
        """Each direction's variance over that for independent noise, and the doubt about it."""
        ratios = quadratic_forms(self.covariances, directions) / quadratic_forms(self.independent, directions)
        return self.posterior.average(ratios if known_size else ratios * self.variances[:, None])


def promising_orders(residuals: Floats, x: Floats, y: Floats) -> list[Order]:
    """Each distinct order of the points that is worth a closer look."""
    monotonic = [_is_monotonic(row) for row in x]
    as_given = next((index for index, row in enumerate(x) if monotonic[index] and row[0] != row[-1]), None)
    # In a table sorted by y the rows' order is made by the noise, and would pass for correlation.
    by_y = as_given is None and _is_monotonic(y, slack=1e-12 * np.abs(y).max())
    few = residuals.size <= SCREENED
    orders: list[Order] = []
    if not by_y and (few or _clumping(*_sums_by_row(residuals)) > CLUMPING):
        orders.append((as_given, slice(None)))
    for index, row in enumerate(x):
        if not monotonic[index] and (few or _clumping(*_sums_by_value(residuals, row)) > CLUMPING):
            ties = [np.random.default_rng(0).random(row.size)] if by_y else []
            orders.append((index, np.lexsort([*ties, row]) if few or by_y else _nearly_sorted(row)))
    return orders


def find_correlation(
    basis: Floats,
    residuals: Floats,
    orders: list[Order],
    sizes: Floats | None,
    dof: float,
) -> Correlation:
    """The correlation in whichever of `orders` shows most, once the noise's `sizes` are divided out."""
    length = residuals.size
    grid = _grid(length, fine=length > COARSE_POINTS and len(basis) <= FINE_RANK)
    counted_dof = max(grid.n_counted - (length - dof), grid.n_counted * dof / length / 2)

    def assess(order: Ints | slice) -> tuple[Posterior, Floats, float]:
        rows = np.vstack([basis, residuals])
        rows = rows if isinstance(order, slice) else rows.take(order, axis=1)
        if sizes is not None:
            rows /= sizes[order]
        rho = float(rows[-1, 1:] @ rows[-1, :-1] / (rows[-1] @ rows[-1]))
        bands = _band_grams(rows, grid.edges)
        grams = np.tensordot(grid.precisions, bands, 1)
        return weigh(grams, grid.log_determinants, counted_dof, grid.prior), bands, rho

    (posterior, bands, rho), variable, order = max(
        ((assess(order), variable, order) for variable, order in orders),
        key=lambda found: found[0][0].log_likelihood_ratio,
    )
    white_variance = cholesky(bands.sum(axis=0))[-1, -1] ** 2 / dof
    influence = bands[:, :-1, :-1] if sizes is None else _band_grams((basis * sizes)[:, order], grid.edges)
    return Correlation(
        variable,
        rho=rho,
        # Half the chi-square tail for two parameters, since only positive correlation is a candidate.
        p_value=min(1.0, len(orders) * 0.5 * float(np.exp(-posterior.log_likelihood_ratio))),
        posterior=posterior,
        covariances=np.tensordot(grid.spectra[posterior.kept + 1], influence, 1),
        independent=influence.sum(axis=0),
        variances=posterior.factors / white_variance,
    )


@dataclass(frozen=True)
class _Grid:
    """The candidates for one length of record, white noise first; arrays are (n_candidates, n_bands)."""

    edges: Ints
    spectra: Floats
    precisions: Floats
    log_determinants: Floats
    prior: Floats
    n_counted: float


@lru_cache(maxsize=8)
def _grid(length: int, *, fine: bool) -> _Grid:
    lengths = [length]
    while lengths[-1] > TRANSFORMED:
        lengths.append((lengths[-1] + 1) // 2)
    short = lengths[-1]
    edges = np.arange(short + 1)
    if short > UNBINNED:
        n_bands = int(np.log(short) / np.log(BAND_RATIO))
        edges = np.unique(np.append(0, np.geomspace(1, short, n_bands).round().astype(np.int64)))
    counts = np.append(-np.diff(lengths), np.diff(edges))
    counted = np.minimum(counts, BAND_WEIGHT)
    frequencies = np.pi * (edges[:-1] + edges[1:] - 1) / (2 * short)
    n_memories, n_shares = (48, 24) if fine else (14, 5)
    tau = np.geomspace(SHORTEST / (2 if fine else 1), LONGEST * length, n_memories)[:, None, None]
    # The more points, the smaller the share of slow noise that can matter.
    odds = np.geomspace(0.2, np.sqrt(length) / 2 if length <= COARSE_POINTS else length / 30, n_shares)
    white = np.append(0, odds / (1 + odds))[:, None]
    shapes = white + (1 - white) * _band_variances(tau, len(lengths) - 1, frequencies)
    spectra = np.vstack([np.ones(counts.size), shapes.reshape(-1, counts.size)])
    # Pure autoregression gets a third of the prior.
    prior = (tau[:, 0] ** MEMORY_PRIOR * np.append(n_shares / 2, np.ones(n_shares))).ravel()
    precisions, log_determinants = counted / counts / spectra, np.log(spectra) @ counted
    return _Grid(edges, spectra, precisions, log_determinants, prior / prior.sum(), float(counted.sum()))


def _band_variances(tau: Floats, n_halvings: int, frequencies: Floats) -> Floats:
    """The variance in each octave, then at each frequency of what is left, for autoregression of variance 1."""
    gap = 2 / (1 + np.sqrt(1 + 4 * tau**2))
    rho, blocks = 1 - gap, 2.0 ** np.arange(n_halvings + 1)
    lost = -np.expm1(blocks * np.log1p(-gap))
    # Sums of a block of points, over the root of their number, have this variance, and this covariance with the
    # next. Further covariances fall by rho**block.
    sums = (1 + rho) / gap - 2 * rho * lost / (blocks * gap**2)
    lost, bend = lost[..., -1:], 2 * np.sin(frequencies / 2) ** 2
    neighbours = rho * lost**2 / (blocks[-1] * gap**2)
    spectrum = sums[..., -1:] + 2 * neighbours * (lost - bend) / (lost**2 + 2 * (1 - lost) * bend)
    # The floor is that of the shortest wave, which rounding could otherwise take below zero.
    variances: Floats = np.concatenate([2 * sums[..., :-1] - sums[..., 1:], spectrum], axis=-1).clip(gap / 2)
    return variances


def _band_grams(rows: Floats, edges: Ints) -> Floats:
    """Each band's Gram matrix of the rows, (n_bands, n_rows, n_rows): the octaves, then the cosines."""
    octaves, block = [], 1
    while rows.shape[1] > edges[-1]:
        even, odd = rows[:, ::2], rows[:, 1::2]
        differences = even[:, : odd.shape[1]] - odd
        block *= 2
        octaves.append(differences @ differences.T / block)
        rows = even.copy()
        rows[:, : odd.shape[1]] += odd
        # A last point without a partner pairs with itself, which makes no false step.
        rows[:, odd.shape[1] :] *= 2
    waves: Floats = _cosines(rows.shape[1]) @ rows.T / np.sqrt(block)
    if len(waves) <= UNBINNED:
        return waves[:, :, None] * waves[:, None, :]
    return np.array(octaves + [waves[low:high].T @ waves[low:high] for low, high in pairwise(edges.tolist())])


@lru_cache(maxsize=8)
def _cosines(length: int) -> Floats:
    """The orthonormal cosine transform, as a matrix."""
    steps = np.arange(length)
    waves: Floats = np.cos(np.outer(steps, steps + 0.5) * (np.pi / length)) * np.sqrt(2 / length)
    waves[0] /= np.sqrt(2)
    return waves


def _nearly_sorted(values: Floats) -> Ints:
    """The order of many values, with ties by row, from a plain sort of keys that carry the row in their last bits."""
    n_bits = values.size.bit_length()
    low = values.min()
    keys = ((values - low) / (values.max() - low) * 2.0 ** (62 - n_bits)).astype(np.int64)
    order: Ints = np.sort(keys << n_bits | np.arange(values.size)) & ((1 << n_bits) - 1)
    return order


def _is_monotonic(values: Floats, slack: float = 0.0) -> bool:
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
