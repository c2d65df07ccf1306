"""To and from the Chebyshev polynomials T_k(t) of t = (x - centre) * scale, in which a polynomial is fitted.

The way back cancels many digits, so it is worked in pairs. A frame is each variable's centre and scale in turn.
"""

import math
from typing import NamedTuple

from snugfit.kernels.compile import inlined, kernel
from snugfit.kernels.factor import invert, norm
from snugfit.kernels.lanes import load, select, spread, store
from snugfit.kernels.opcodes import WIDTH
from snugfit.kernels.pairs import Pair, add, product, times
from snugfit.kernels.signatures import Cube, CubeIn, IntMatrix, IntVector, IntVectorIn, Matrix, MatrixIn, VectorIn
from snugfit.kernels.state import CONVERGED, RANK_IN_DOUBT, OutcomesIn


class Terms(NamedTuple):
    """The polynomial part of a linear model; there are no members if it holds no complete polynomial."""

    changed: IntVector  # The free parameters, then any fixed ones that top the polynomial off.
    members: IntVector  # Term k is multiplied by the parameter at `changed[members[k]]`.
    powers: IntMatrix  # The degree of each term in each variable.
    mix: Cube  # Takes the coefficients of those plain powers to the parameters; high and low parts.
    n_degrees: int  # One more than the highest of `powers`.


def table_size(terms: Terms) -> tuple[int, int, int]:
    """The shape of the scratch that `find_conversions` needs."""
    return terms.powers.shape[1] * terms.n_degrees, terms.n_degrees, 2


@inlined
def _get(pairs: Cube, i: int, j: int) -> Pair:
    return pairs[i, j, 0], pairs[i, j, 1]


@inlined
def _put(pairs: Cube, i: int, j: int, value: Pair) -> None:
    pairs[i, j, 0], pairs[i, j, 1] = value


@kernel
def find_frames(x: CubeIn, curves: IntVectorIn, edges: IntVectorIn, extremes: Matrix, frames: Matrix) -> None:
    """Write the frames that take each fit's x to -1..1. `extremes` is scratch, (2, WIDTH)."""
    n_curves, n_variables, n_points = x.shape
    for fit in range(frames.shape[0]):
        curve = curves[fit] if curves.size else fit
        for v in range(n_variables):
            row = ((curve if n_curves > 1 else 0) * n_variables + v) * n_points
            first, last = (row + edges[curve], row + edges[curve + 1]) if edges.size else (row, row + n_points)
            lows, highs = spread(math.inf), spread(-math.inf)
            for i in range(first, last - WIDTH + 1, WIDTH):
                values = load(x, i)
                lows, highs = select(values < lows, values, lows), select(values > highs, values, highs)
            store(extremes, 0, lows)
            store(extremes, WIDTH, highs)
            low, high = math.inf, -math.inf
            for i in range(WIDTH):
                low, high = min(low, extremes[0, i]), max(high, extremes[1, i])
            for i in range(max(first, last - WIDTH), last):
                low, high = x.flat[i] if x.flat[i] < low else low, x.flat[i] if x.flat[i] > high else high
            frames[fit, 2 * v], frames[fit, 2 * v + 1] = low / 2 + high / 2, 2 / (high - low) if high > low else 1.0


@inlined
def _expand(centre: float, scale: float, first_row: int, table: Cube) -> None:
    """Fill a row of the table for each T_k with its coefficients as plain powers of x."""
    offset = product(-centre, scale)
    for k in range(table.shape[1]):
        row = first_row + k
        for j in range(table.shape[1]):
            entry = (1.0 if j == 0 else 0.0, 0.0)
            if k > 0:
                lower = times((scale, 0.0), _get(table, row - 1, j - 1)) if j else (0.0, 0.0)
                entry = add(times(offset, _get(table, row - 1, j)), lower)
            if k > 1:
                entry = add((2.0 * entry[0], 2.0 * entry[1]), (-table[row - 2, j, 0], -table[row - 2, j, 1]))
            _put(table, row, j, entry)


@kernel
def find_conversions(terms: Terms, frames: MatrixIn, table: Cube, out: Cube) -> None:
    """For each frame, the matrix that takes the m changed coefficients to the user's. out is (n_frames, m*m, 2)."""
    members, powers, m = terms.members, terms.powers, terms.changed.size
    for frame in range(frames.shape[0]):
        for at in range(m * m):
            _put(out, frame, at, (1.0 if at % (m + 1) == 0 else 0.0, 0.0))
        for v in range(powers.shape[1]):
            _expand(frames[frame, 2 * v], frames[frame, 2 * v + 1], v * terms.n_degrees, table)
        for k in range(members.size):
            out[frame, members[k] * (m + 1), 0] = 0.0
            for j in range(members.size):
                share = (1.0, 0.0)
                for v in range(powers.shape[1]):
                    share = times(share, _get(table, v * terms.n_degrees + powers[k, v], powers[j, v]))
                for i in range(members.size if share[0] else 0):
                    if terms.mix[i, j, 0]:
                        at = members[i] * m + members[k]
                        _put(out, frame, at, add(_get(out, frame, at), times(_get(terms.mix, i, j), share)))


@kernel
def convert_back(
    changed: IntVectorIn,
    conversions: Cube,
    high: MatrixIn,
    low: MatrixIn,
    factors: CubeIn,
    outcomes: OutcomesIn,
    lower: VectorIn,
    upper: VectorIn,
    root: Matrix,
    params: Matrix,
    errors: Matrix,
) -> bool:
    """Write the free parameters for the coefficients high + low, and their errors. True if all fits are sound.

    A sound fit converged, is of full rank and lies inside the bounds; any other gets NaN for its first free
    parameter. `root` is scratch, (q + 1, q).
    """
    q, m, all_sound = root.shape[1], changed.size, True
    for fit in range(params.shape[0]):
        frame = fit if conversions.shape[0] > 1 else 0
        sound = outcomes[fit].status == CONVERGED and outcomes[fit].rank != RANK_IN_DOUBT
        invert(factors[fit], root)
        for i in range(q):
            value = (0.0, 0.0)
            for k in range(m):
                coefficient = high[fit, changed[k]], low[fit, changed[k]]
                value = add(value, times(_get(conversions, frame, i * m + k), coefficient))
            for j in range(q):
                root[q, j] = 0.0
                for k in range(j + 1):
                    root[q, j] += conversions[frame, i * m + k, 0] * root[k, j]
            params[fit, changed[i]], errors[fit, changed[i]] = value[0], norm(root, q * q, 1, q)
            sound &= lower[changed[i]] < value[0] < upper[changed[i]]
        if not sound:
            params[fit, changed[0]], all_sound = math.nan, False
    return all_sound
