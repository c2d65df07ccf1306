"""Errors in x: each point slides to the place on the curve that is nearest, as its sigmas measure distance.

With shifts u in units of the x sigmas, m the miss in y and h the curve's slopes in the same units, a
point's cost is m**2 + |u|**2. At its minimum that is e**2/v, with e = m + h.u and v = 1 + |h|**2, so the
point enters the factor as an ordinary row of weight 1/sqrt(v). This is the elimination of Boggs, Byrd and
Schnabel, SIAM J. Sci. Stat. Comput. 8 (1987), carried to the end at each evaluation, so that no shift is
stored. The shifts take Gauss-Newton steps, lengthened by the secant rule and cut where the cost rises.
"""

import math

from snugfit.kernels.compile import inlined
from snugfit.kernels.lanes import Lanes, any_lane, load, muladd, select, spread, sqrt, store
from snugfit.kernels.opcodes import PITCH, WIDTH, Tape
from snugfit.kernels.signatures import Vector

# Each variable's registers, as offsets from its first. Those that the variables share come before them all.
X_SIGMA, _PER_X, _MEASURED, _BEST, _DIRECTION, _SLOPE, _SHIFT, PER_VARIABLE = range(0, 8 * PITCH, PITCH)
_PER_Y, _COST, _STRIDE, _MOVING, SHARED = range(0, 5 * PITCH, PITCH)
MOST_SLIDES = 50
_STEEPEST = 1e12  # Stands for a vertical tangent, as sqrt(x) has at 0.
_ROUNDING = 1e-9  # A point's cost may rise by this share and still count as no worse.


@inlined
def _output(tape: Tape, k: int, i: int, s: Vector) -> Lanes:
    register = tape.outputs[k]
    return load(s, register + (i if register >= tape.first_varying else 0))


@inlined
def prepare(tape: Tape, sigmas: int, area: int, count: int, s: Vector) -> None:
    """Start each point where it was measured."""
    for i in range(0, count, WIDTH):
        store(s, area + _PER_Y + i, 1.0 / load(s, sigmas + i))
        store(s, area + _COST + i, math.inf)
        store(s, area + _MOVING + i, 1.0)
        for k in range(tape.n_variables):
            own, x = area + SHARED + k * PER_VARIABLE + i, load(s, tape.first_varying + k * PITCH + i)
            store(s, own + _PER_X, select(load(s, own + X_SIGMA) > 0.0, 1.0 / load(s, own + X_SIGMA), 0.0))
            store(s, own + _MEASURED, x)
            store(s, own + _BEST, x)
            store(s, own + _DIRECTION, 0.0)


@inlined
def _terms(tape: Tape, ys: int, area: int, i: int, s: Vector) -> tuple[Lanes, Lanes, Lanes]:
    """The cost, e and v of the points where they now are; their slopes and shifts go to registers."""
    per_y = load(s, area + _PER_Y + i)
    e = (load(s, ys + i) - _output(tape, 0, i, s)) * per_y
    cost, v = e * e, spread(1.0)
    for k in range(tape.n_variables):
        own = area + SHARED + k * PER_VARIABLE + i
        shift = (load(s, tape.first_varying + k * PITCH + i) - load(s, own + _MEASURED)) * load(s, own + _PER_X)
        slope = _output(tape, 1 + tape.n_params + k, i, s) * (load(s, own + X_SIGMA) * per_y)
        slope = select(slope > _STEEPEST, _STEEPEST, select(slope < -_STEEPEST, -_STEEPEST, slope))
        slope = select(slope == slope, slope, 0.0)
        store(s, own + _SHIFT, shift)
        store(s, own + _SLOPE, slope)
        cost, e, v = muladd(shift, shift, cost), muladd(slope, shift, e), muladd(slope, slope, v)
    return cost, e, v


@inlined
def slide(tape: Tape, ys: int, area: int, count: int, attempt: int, tolerance: float, s: Vector) -> bool:
    """Judge the points where the tape has just run, and move them on; False if that was the last move.

    The secant rule gains digits faster at each step, so one of tolerance**(2/3) leaves about the tolerance.
    """
    moving, small = False, max(tolerance, 1e-10) ** (2 / 3)
    for i in range(0, count, WIDTH):
        if not s.flat[area + _MOVING + i]:
            continue
        cost, e, v = _terms(tape, ys, area, i, s)
        better, pull = cost <= load(s, area + _COST + i) * (1.0 + _ROUNDING), e / v
        store(s, area + _COST + i, select(better, cost, load(s, area + _COST + i)))
        before = change = spread(0.0)
        for k in range(tape.n_variables):
            own = area + SHARED + k * PER_VARIABLE + i
            old, new = load(s, own + _DIRECTION), muladd(load(s, own + _SLOPE), pull, -load(s, own + _SHIFT))
            before, change = muladd(old, old, before), muladd(old, old - new, change)
            store(s, own + _BEST, select(better, load(s, tape.first_varying + k * PITCH + i), load(s, own + _BEST)))
            store(s, own + _DIRECTION, select(better, new, old))
        stride = spread(1.0 if attempt < MOST_SLIDES else 0.0)
        if 0 < attempt < MOST_SLIDES:
            growth = select(change * 4.0 > before, before / change, 4.0)
            stride = load(s, area + _STRIDE + i) * select(better, growth, 0.25)
        store(s, area + _STRIDE + i, stride)
        far = False
        for k in range(tape.n_variables):
            own, register = area + SHARED + k * PER_VARIABLE + i, tape.first_varying + k * PITCH + i
            here, x_sigma = load(s, register), load(s, own + X_SIGMA)
            there = muladd(stride, load(s, own + _DIRECTION) * x_sigma, load(s, own + _BEST))
            far |= any_lane(abs(there - here) > muladd(small, x_sigma, 1e-15 * abs(here)))
            store(s, register, there)
        s.flat[area + _MOVING + i] = far
        moving |= far
    return moving and attempt < MOST_SLIDES


@inlined
def as_ordinary_rows(tape: Tape, ys: int, sigmas: int, area: int, count: int, s: Vector) -> None:
    """Replace y and sigma so that (y - model)/sigma is each settled point's signed distance from the curve."""
    for i in range(0, count, WIDTH):
        _, e, v = _terms(tape, ys, area, i, s)
        value, sigma = _output(tape, 0, i, s), load(s, sigmas + i)
        store(s, ys + i, select(abs(value) < math.inf, value + e * sigma, load(s, ys + i)))
        store(s, sigmas + i, sigma * sqrt(v))
