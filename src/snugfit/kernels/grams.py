"""The many small Gram matrices by which the noise rule weighs its candidates, and their pivots."""

import math

from snugfit.kernels.compile import kernel
from snugfit.kernels.factor import add_products
from snugfit.kernels.lanes import load, muladd, select, spread, store, total
from snugfit.kernels.opcodes import BLOCK, PITCH, WIDTH
from snugfit.kernels.signatures import Cube, CubeIn, IntVectorIn, Matrix, MatrixIn, Vector, VectorIn

# Within one of these bins of a trend, this many terms of Taylor's series give exp to rounding, for slopes up to 19.
N_BINS, N_TERMS = 10, 2 * WIDTH
# For each power in a lane, whether it holds the first, the second and the fourth power as a factor.
_FACTORS = tuple(float(power >> bit & 1) for bit in range(3) for power in range(WIDTH))


@kernel
def tilted_grams(rows: MatrixIn, values: MatrixIn, trends: IntVectorIn, slopes: VectorIn, s: Vector, out: Cube) -> None:
    """Write rows @ diag(exp(slope * values[trend])) @ rows' for each trend and slope. Values lie within ±1/2.

    The points are passed over once for each trend, to sum the moments of each product of rows in each bin.
    The scratch holds N_TERMS numbers for each bin and pair of rows, and twice N_TERMS more.
    """
    k, moments = rows.shape[0], 2 * N_TERMS
    pitch = k * (k + 1) // 2 * N_TERMS
    for trend in range(values.shape[0]):
        for at in range(len(_FACTORS)):
            s[at] = _FACTORS[at]
        for at in range(moments, moments + N_BINS * pitch, WIDTH):
            store(s, at, 0.0)
        for point in range(rows.shape[1]):
            place = max(0, min(int((values[trend, point] + 0.5) * N_BINS), N_BINS - 1))
            step, at = values[trend, point] + 0.5 - (place + 0.5) / N_BINS, moments + place * pitch
            square = step * step
            fourth = square * square
            low = select(load(s, 0) > 0.0, step, 1.0) * select(load(s, WIDTH) > 0.0, square, 1.0)
            low *= select(load(s, 2 * WIDTH) > 0.0, fourth, 1.0)
            high = low * (fourth * fourth)
            for i in range(k):
                for j in range(i + 1):
                    product = rows[i, point] * rows[j, point]
                    store(s, at, muladd(low, product, load(s, at)))
                    store(s, at + WIDTH, muladd(high, product, load(s, at + WIDTH)))
                    at += N_TERMS
        for candidate in range(slopes.size):
            if trends[candidate] != trend:
                continue
            slope, term, pair = slopes[candidate], 1.0, moments
            for power in range(N_TERMS):
                s[power], term = term, term * (slope / (power + 1))
            first, ratio = math.exp(slope * (0.5 / N_BINS - 0.5)), math.exp(slope / N_BINS)
            for i in range(k):
                for j in range(i + 1):
                    low = high = spread(0.0)
                    for place in range(N_BINS - 1, -1, -1):
                        low = muladd(low, ratio, load(s, pair + place * pitch))
                        high = muladd(high, ratio, load(s, pair + place * pitch + WIDTH))
                    entry = first * total(low * load(s, 0) + high * load(s, WIDTH))
                    out[candidate, i, j] = out[candidate, j, i] = entry
                    pair += N_TERMS


@kernel
def halve(rows: Matrix, length: int, s: Vector, gram: Matrix) -> None:
    """Put the sums of pairs of the first `length` columns first, and add their differences' products to gram.

    Only its upper triangle is touched. The scratch holds PITCH + 1 numbers for each row.
    """
    k, n_pairs = rows.shape[0], length // 2
    for start in range(0, n_pairs, BLOCK):
        count = min(BLOCK, n_pairs - start)
        for row in range(k):
            s[k * PITCH + row] = row * PITCH
            store(s, row * PITCH + ((count - 1) & -WIDTH), 0.0)
            source, target = rows[row, 2 * start :], rows[row, start:]
            for i in range(count):
                even, odd = source.flat[2 * i], source.flat[2 * i + 1]
                target.flat[i], s.flat[row * PITCH + i] = even + odd, even - odd
        add_products(s, k * PITCH, count, gram)
    # A last point without a partner pairs with itself, which makes no false step.
    for row in range(k if length % 2 else 0):
        rows[row, n_pairs] = 2 * rows[row, length - 1]


@kernel
def find_pivots(grams: CubeIn, ridge: float, s: Vector, out: Matrix) -> None:
    """Write the squared diagonal of each one's Cholesky factor, once its own diagonal has grown by the share `ridge`.

    `grams` is (n, k, k), `out` is (k, n rounded up to whole lanes), and the scratch holds k * k lanes.
    """
    n, k = grams.shape[0], grams.shape[1]
    for first in range(0, n, WIDTH):
        for lane in range(WIDTH):
            source = min(first + lane, n - 1) * k * k
            for entry in range(k * k):
                s[entry * WIDTH + lane] = grams.flat[source + entry]
        # Row i becomes that of L in L D L' left of the diagonal, and column i that of L D above it.
        for i in range(k):
            row = i * k * WIDTH
            pivot = load(s, row + i * WIDTH) * (1.0 + ridge)
            for j in range(i):
                other, rest = j * k * WIDTH, load(s, row + j * WIDTH)
                for m in range(j):
                    rest -= load(s, (m * k + i) * WIDTH) * load(s, other + m * WIDTH)
                share = rest / load(s, other + j * WIDTH)
                store(s, other + i * WIDTH, rest)
                store(s, row + j * WIDTH, share)
                pivot -= share * rest
            store(s, row + i * WIDTH, pivot)
            store(out, i * out.shape[1] + first, pivot)
