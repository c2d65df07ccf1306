"""The interpreter that runs any tape on a block of points.

An operand is read at `register + (i & mask)`. The mask is zero for a uniform register, so one loop serves
operands that vary from point to point and those that do not.
"""

import math

import numpy as np

from snugfit.kernels import elementary, special
from snugfit.kernels import opcodes as op
from snugfit.kernels.compile import inlined, kernel
from snugfit.kernels.lanes import Lanes, any_lane, floor, load, muladd, select, sqrt, store
from snugfit.kernels.opcodes import BLOCK, PITCH, WIDTH, Tape
from snugfit.kernels.signatures import Cube, CubeIn, IntMatrixIn, MatrixIn, Vector


@inlined
def _chain(a: Lanes, b: Lanes) -> Lanes:
    """a*b for the chain rule, in which a zero beats an infinity or a NaN."""
    return select((a != 0.0) & (b != 0.0), a * b, 0.0)


@inlined
def _simple(code: int, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    if code == op.NEG:
        return -a
    if code == op.ABS:
        return abs(a)
    if code == op.SIGN:
        return select(a > 0.0, 1.0, select(a < 0.0, -1.0, a))
    if code == op.FLOOR:
        return floor(a)
    if code == op.SQRT:
        return sqrt(a)
    if code == op.WHERE:
        return select(a != 0.0, b, c)
    if code == op.MIN:
        return select((a < b) | (a != a), a, b)
    if code == op.MAX:
        return select((a > b) | (a != a), a, b)
    return select(a < b if code == op.LESS else a <= b if code == op.LESS_EQUAL else a == b, 1.0, 0.0)


@inlined
def _special(code: int, a: Lanes, b: Lanes) -> Lanes:
    if code == op.EXPM1:
        return elementary.expm1(a)
    if code == op.LOG1P:
        return elementary.log1p(a)
    if code == op.SINH:
        return special.sinh(a)
    if code == op.COSH:
        return special.cosh(a)
    if code == op.TANH:
        return special.tanh(a)
    if code == op.ATAN:
        return special.atan(a)
    if code == op.ERF or code == op.ERFC:
        erf, erfc = special.erf_and_erfc(a)
        return erf if code == op.ERF else erfc
    if code == op.ERFCX:
        return special.erfcx(a)
    real, imag = special.faddeeva(a, b)
    return real if code == op.FADDEEVA_REAL else imag


@inlined
def _scalar(code: int, a: float, b: float) -> float:
    if code == op.SIN:
        return math.sin(a)
    if code == op.COS:
        return math.cos(a)
    if code == op.ASIN:
        return math.asin(a)
    if code == op.ACOS:
        return math.acos(a)
    if code == op.ASINH:
        return math.asinh(a)
    if code == op.ACOSH:
        return math.acosh(a)
    if code == op.ATANH:
        return math.atanh(a)
    return math.atan2(a, b)


@kernel
def run(code: IntMatrixIn, begin: int, end: int, first_varying: int, count: int, s: Vector) -> None:
    """Run rows begin..end of a tape's code on the first `count` points of the registers in scratch `s`."""
    for row in range(begin, end):
        what, out, a, b, c = code[row, 0], code[row, 1], code[row, 2], code[row, 3], code[row, 4]
        ma, mb, mc = -int(a >= first_varying), -int(b >= first_varying), -int(c >= first_varying)
        one_by_one = what >= op.ASIN
        if what == op.ADD:
            for i in range(0, count, WIDTH):
                store(s, out + i, load(s, a + (i & ma)) + load(s, b + (i & mb)))
        elif what == op.SUB:
            for i in range(0, count, WIDTH):
                store(s, out + i, load(s, a + (i & ma)) - load(s, b + (i & mb)))
        elif what == op.MUL:
            for i in range(0, count, WIDTH):
                store(s, out + i, load(s, a + (i & ma)) * load(s, b + (i & mb)))
        elif what == op.DIV:
            for i in range(0, count, WIDTH):
                store(s, out + i, load(s, a + (i & ma)) / load(s, b + (i & mb)))
        elif what == op.MULADD:
            for i in range(0, count, WIDTH):
                store(s, out + i, muladd(load(s, a + (i & ma)), load(s, b + (i & mb)), load(s, c + (i & mc))))
        elif what == op.CHAIN:
            for i in range(0, count, WIDTH):
                store(s, out + i, _chain(load(s, a + (i & ma)), load(s, b + (i & mb))))
        elif what == op.CHAIN3:
            for i in range(0, count, WIDTH):
                first = _chain(load(s, a + (i & ma)), load(s, b + (i & mb)))
                store(s, out + i, _chain(first, load(s, c + (i & mc))))
        elif what == op.EXP:
            for i in range(0, count, WIDTH):
                store(s, out + i, elementary.exp(load(s, a + i)))
        elif what == op.LOG:
            for i in range(0, count, WIDTH):
                store(s, out + i, elementary.log(load(s, a + i)))
        elif what == op.POW:
            for i in range(0, count, WIDTH):
                store(s, out + i, elementary.power(load(s, a + (i & ma)), load(s, b + (i & mb))))
        elif what == op.SIN or what == op.COS:
            for i in range(0, count, WIDTH):
                angle = load(s, a + i)
                one_by_one |= any_lane(abs(angle) > elementary.LARGEST_ANGLE)
                store(s, out + i, elementary.turned_sin(angle, float(what - op.SIN)))
        elif what < op.EXP:
            for i in range(0, count, WIDTH):
                store(
                    s,
                    out + i,
                    _simple(what, load(s, a + (i & ma)), load(s, b + (i & mb)), load(s, c + (i & mc))),
                )
        elif not one_by_one:
            for i in range(0, count, WIDTH):
                store(s, out + i, _special(what, load(s, a + (i & ma)), load(s, b + (i & mb))))
        if one_by_one:
            for i in range(max(count, WIDTH)):
                s[out + i] = _scalar(what, s[a + (i & ma)], s[b + (i & mb)])


@inlined
def line_start(scratch: Vector) -> int:
    """The first index of scratch that begins a cache line; it is below WIDTH."""
    return -(np.int64(scratch.ctypes.data) >> 3) & (WIDTH - 1)  # type: ignore[return-value]


@inlined
def set_constants(tape: Tape, s: Vector) -> None:
    for k in range(tape.constants.size):
        store(s, (tape.n_params + k) * WIDTH, tape.constants[k])


@inlined
def stage(source: Vector, at: int, count: int, s: Vector, register: int, padding: float) -> None:
    """Copy `count` values from a flat source into a register, and pad them to whole lanes."""
    whole = count & -WIDTH
    for i in range(0, whole, WIDTH):
        store(s, register + i, load(source, at + i))
    if whole < count:
        store(s, register + whole, padding)
        for i in range(whole, count):
            s[register + i] = source.flat[at + i]


@inlined
def unstage(s: Vector, register: int, mask: int, count: int, target: Vector, at: int) -> None:
    """Copy `count` values from a register to a flat target."""
    whole = count & -WIDTH
    for i in range(0, whole, WIDTH):
        store(target, at + i, load(s, register + (i & mask)))
    for i in range(whole, count):
        target.flat[at + i] = s[register + (i & mask)]


@kernel
def tabulate(tape: Tape, params: MatrixIn, x: CubeIn, scratch: Vector, out: Cube) -> None:
    """Write a tape's first outputs into out, (n_fits, n_outputs, n_points).

    params is (n_fits, n_params), and x is (1 or n_fits, n_variables, n_points).
    """
    s = scratch[line_start(scratch) :]
    set_constants(tape, s)
    n_fits, n_outputs, n_points = out.shape
    end = tape.n_leading if n_outputs == 1 else tape.code.shape[0]
    for fit in range(n_fits):
        for j in range(tape.n_params):
            store(s, j * WIDTH, params[fit, j])
        run(tape.code, 0, tape.n_uniform, tape.first_varying, 1, s)
        row = fit if x.shape[0] > 1 else 0
        for at in range(0, n_points, BLOCK):
            count = min(BLOCK, n_points - at)
            for k in range(x.shape[1]):
                stage(x, (row * x.shape[1] + k) * n_points + at, count, s, tape.first_varying + k * PITCH, 1.0)
            run(tape.code, tape.n_uniform, end, tape.first_varying, count, s)
            for k in range(n_outputs):
                register = tape.outputs[k]
                mask = -int(register >= tape.first_varying)
                unstage(s, register, mask, count, out, (fit * n_outputs + k) * n_points + at)
