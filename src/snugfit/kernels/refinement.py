"""One round of iterative refinement for a linear fit, whose gradient is worked in pairs."""

import math

from snugfit.kernels.chebyshev import Terms
from snugfit.kernels.compile import inlined, kernel
from snugfit.kernels.factor import invert
from snugfit.kernels.lanes import Lanes, load, select, spread, store
from snugfit.kernels.opcodes import BLOCK, PITCH, WIDTH, Tape
from snugfit.kernels.pairs import accumulate, add, load_pair, store_pair, times, total_of
from snugfit.kernels.signatures import IntVectorIn, Matrix, MatrixIn, Vector, VectorIn
from snugfit.kernels.tape import line_start, run, set_uniform, stage

_PAIR = 2 * WIDTH


def refinement_size(tape: Tape, terms: Terms) -> int:
    """The floats of scratch that `add_gradient` needs."""
    return WIDTH + tape.size + 2 * PITCH + _PAIR * (terms.changed.size + 1 + tape.n_variables * terms.n_degrees)


@inlined
def _output(tape: Tape, k: int, i: int, s: Vector) -> Lanes:
    return load(s, tape.outputs[k] + (i if tape.outputs[k] >= tape.first_varying else 0))


@inlined
def _find_columns(tape: Tape, terms: Terms, params: VectorIn, i: int, columns: int, s: Vector) -> None:
    """Store each coefficient's column at one set of lanes: from the tape, or afresh for a member."""
    table, frame = columns + _PAIR * (terms.changed.size + 1), params.size - 2 * tape.n_variables
    for j in range(terms.changed.size if terms.members.size < terms.changed.size else 0):
        store_pair(s, columns + _PAIR * j, (_output(tape, 1 + terms.changed[j], i, s), 0.0))
    for v in range(tape.n_variables):
        x = load(s, tape.first_varying + v * PITCH + i)
        t = times(add((x, 0.0), (-params[frame + 2 * v], 0.0)), (params[frame + 2 * v + 1], 0.0))
        twice, before, current = (2.0 * t[0], 2.0 * t[1]), t, (spread(1.0), spread(0.0))
        for k in range(terms.n_degrees):
            store_pair(s, table + _PAIR * (v * terms.n_degrees + k), current)
            before, current = current, accumulate(times(twice, current), (-before[0], -before[1]))
    for k in range(terms.members.size):
        column = load_pair(s, table + _PAIR * terms.powers[k, 0])
        for v in range(1, tape.n_variables):
            column = times(column, load_pair(s, table + _PAIR * (v * terms.n_degrees + terms.powers[k, v])))
        store_pair(s, columns + _PAIR * terms.members[k], column)


@kernel
def add_gradient(
    tape: Tape,
    terms: Terms,
    params: VectorIn,
    x: MatrixIn,
    y: VectorIn,
    sigma: MatrixIn,
    begin: int,
    end: int,
    scratch: Vector,
    sums: Matrix,
) -> None:
    """Add J'Wr over points begin..end, then r'Wr, to the rows of sums, each a pair of lanes. sigma may have no row."""
    s, m = scratch[line_start(scratch) :], terms.changed.size
    ys, sigmas, columns = tape.size, tape.size + PITCH, tape.size + 2 * PITCH
    set_uniform(tape, params, s)
    for j in range(m):
        store(s, terms.changed[j] * WIDTH, 0.0)
    run(tape.code, 0, tape.n_uniform, 1, s)
    for at in range(begin, end, BLOCK):
        count = min(BLOCK, end - at)
        for v in range(tape.n_variables):
            stage(x, v * y.size + at, count, s, tape.first_varying + v * PITCH, x[v, at])
        stage(y, at, count, s, ys, math.nan)
        if sigma.shape[0]:
            stage(sigma, at, count, s, sigmas, 1.0)
        run(tape.code, tape.n_uniform, tape.code.shape[0] if terms.members.size < m else tape.n_leading, count, s)
        for i in range(0, count, WIDTH):
            _find_columns(tape, terms, params, i, columns, s)
            measured = load(s, ys + i)
            residual = accumulate((measured, 0.0), (-_output(tape, 0, i, s), 0.0))
            for j in range(m):
                term = times((-params[terms.changed[j]], 0.0), load_pair(s, columns + _PAIR * j))
                residual = accumulate(residual, term)
            weighted = residual = add(residual, (0.0, 0.0))
            store_pair(s, columns + _PAIR * m, residual)
            if sigma.shape[0]:
                weight = 1.0 / load(s, sigmas + i), 0.0
                weighted = times(times(residual, weight), weight)
            for j in range(m + 1):
                high, low = times(weighted, load_pair(s, columns + _PAIR * j))
                present = select(measured == measured, high, 0.0), select(measured == measured, low, 0.0)
                store_pair(sums, _PAIR * j, accumulate(load_pair(sums, _PAIR * j), present))


@kernel
def correct(free: IntVectorIn, factor: MatrixIn, sums: MatrixIn, root: Matrix, out: Vector) -> float:
    """Add the step that these sums call for to the free parameters in out; return the ssr after it."""
    invert(factor, root)
    ssr = total_of(sums, sums.size - _PAIR)[0]
    for j in range(free.size):
        root[free.size, j] = total_of(sums, _PAIR * j)[0]
        along = 0.0
        for i in range(j + 1):
            along += root[free.size, i] * root[i, j]
        for i in range(j + 1):
            out[free[i]] += root[i, j] * along
        ssr -= along * along
    return float(max(ssr, 0.0))
