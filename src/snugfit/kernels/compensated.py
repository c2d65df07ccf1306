"""The two steps of an ill-conditioned linear fit that need twice the precision of a float.

A polynomial is fitted as a sum of Chebyshev polynomials T_k(t) of t = (x - centre) * scale. One step turns
their coefficients into the user's, which cancels many digits; the other finds the gradient for a round of
iterative refinement. A number is an unevaluated sum (high, low), as in Dekker, Numer. Math. 18 (1971).
`powers[k, v]` is the degree of term k in variable v, and `members[k]` its place among the coefficients.
"""

from snugfit.kernels.compile import inlined, kernel
from snugfit.kernels.lanes import scalar_fma
from snugfit.kernels.signatures import Cube, CubeIn, IntMatrixIn, IntVectorIn, Matrix, MatrixIn, VectorIn

Pair = tuple[float, float]


@inlined
def _add(a: Pair, b: Pair) -> Pair:
    high = a[0] + b[0]
    from_b = high - a[0]
    low = (a[0] - (high - from_b)) + (b[0] - from_b) + (a[1] + b[1])
    return high + low, (high - (high + low)) + low


@inlined
def _times(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    return high, scalar_fma(a[0], b[0], -high) + (a[0] * b[1] + a[1] * b[0])


@inlined
def _get(pairs: Cube, i: int, j: int) -> Pair:
    return pairs[i, j, 0], pairs[i, j, 1]


@inlined
def _put(pairs: Cube, i: int, j: int, value: Pair) -> None:
    pairs[i, j, 0], pairs[i, j, 1] = value


@kernel
def find_conversions(
    powers: IntMatrixIn, members: IntVectorIn, mix: CubeIn, frames: MatrixIn, table: Cube, out: Cube
) -> None:
    """For each frame, the matrix that takes Chebyshev coefficients to the user's parameters.

    A frame is each variable's centre and scale in turn. `mix` takes the coefficients of plain powers to the
    parameters. out is (n_frames, q*q, 2) and zero at the members; table is (n_variables*d, d, 2) for degrees below d.
    """
    d, q = table.shape[1], round(out.shape[1] ** 0.5)
    for frame in range(frames.shape[0]):
        for v in range(powers.shape[1]):
            slope = (frames[frame, 2 * v + 1], 0.0)
            offset = _times((-frames[frame, 2 * v], 0.0), slope)
            for k in range(d):
                row = v * d + k
                for j in range(d):
                    entry = (1.0 if j == 0 else 0.0, 0.0)
                    if k > 0:
                        lower = _times(slope, _get(table, row - 1, j - 1)) if j else (0.0, 0.0)
                        entry = _add(_times(offset, _get(table, row - 1, j)), lower)
                    if k > 1:
                        entry = _add(_add(entry, entry), _times((-1.0, 0.0), _get(table, row - 2, j)))
                    _put(table, row, j, entry)
        for k in range(members.size):
            for j in range(members.size):
                share = (1.0, 0.0)
                for v in range(powers.shape[1]):
                    share = _times(share, _get(table, v * d + powers[k, v], powers[j, v]))
                for i in range(members.size if share[0] else 0):
                    at = members[i] * q + members[k]
                    _put(
                        out,
                        frame,
                        at,
                        _add(_get(out, frame, at), _times((mix[i, j, 0], mix[i, j, 1]), share)),
                    )


@kernel
def convert(conversions: Cube, high: MatrixIn, low: MatrixIn, out: Matrix) -> None:
    """Multiply each fit's coefficients, high + low, by its conversion or the common one."""
    n_fits, q = out.shape
    for fit in range(n_fits):
        for i in range(q):
            value = (0.0, 0.0)
            for k in range(q):
                entry = _get(conversions, fit if conversions.shape[0] > 1 else 0, i * q + k)
                value = _add(value, _times(entry, (high[fit, k], low[fit, k])))
            out[fit, i] = value[0]


@kernel
def add_gradient(
    powers: IntMatrixIn,
    members: IntVectorIn,
    frame: VectorIn,
    coefficients: VectorIn,
    x: MatrixIn,
    y: VectorIn,
    weights: VectorIn,
    columns: MatrixIn,
    table: Cube,
    sums: Cube,
) -> None:
    """Add these points' J'Wr, then r'Wr, to the first row of sums, (2, q + 1, 2). The second is scratch.

    columns holds the model at zero coefficients, then J; the members' columns are computed afresh.
    """
    q = coefficients.size
    for i in range(y.size):
        if y[i] != y[i]:
            continue
        for j in range(q):
            _put(sums, 1, j, (columns[1 + j, i], 0.0))
        for v in range(powers.shape[1]):
            t = _times(_add((x[v, i], 0.0), (-frame[2 * v], 0.0)), (frame[2 * v + 1], 0.0))
            before, current = t, (1.0, 0.0)
            for k in range(table.shape[1]):
                _put(table, v, k, current)
                before, current = current, _add(_times(_add(t, t), current), (-before[0], -before[1]))
        for k in range(members.size):
            column = (1.0, 0.0)
            for v in range(powers.shape[1]):
                column = _times(column, _get(table, v, powers[k, v]))
            _put(sums, 1, members[k], column)
        residual = _add((y[i], 0.0), (-columns[0, i], 0.0))
        for j in range(q):
            residual = _add(residual, _times((-coefficients[j], 0.0), _get(sums, 1, j)))
        _put(sums, 1, q, residual)
        weighted = _times(residual, (weights[i], 0.0))
        for j in range(q + 1):
            _put(sums, 0, j, _add(_get(sums, 0, j), _times(weighted, _get(sums, 1, j))))
