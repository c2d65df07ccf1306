"""Errors in x: each point slides to the place on the curve that is nearest, as its sigmas measure distance.

With shifts u in units of the x sigmas, m the miss in y and h the curve's slopes in the same units, a
point's cost is m**2 + |u|**2. At its minimum that is e**2/v, with e = m + h.u and v = 1 + |h|**2, so the
point enters the factor as an ordinary row of weight 1/sqrt(v). This is the elimination of Boggs, Byrd and
Schnabel, SIAM J. Sci. Stat. Comput. 8 (1987), carried to the end at each evaluation, so that no shift is
stored. The shifts take Gauss-Newton steps, lengthened by the secant rule and cut where the cost rises.
"""

import math

from snugfit.kernels.compile import inlined
from snugfit.kernels.lanes import Lanes, any_lane, load, select, spread, sqrt, store
from snugfit.kernels.opcodes import PITCH, WIDTH, Tape
from snugfit.kernels.signatures import Vector

# Each variable's registers, as offsets from its first. Two more, shared, come before them all.
MEASURED, X_SIGMA, _BEST, _DIRECTION, _SLOPE, _SHIFT, PER_VARIABLE = range(0, 7 * PITCH, PITCH)
_COST, _STRIDE, SHARED = range(0, 3 * PITCH, PITCH)
MOST_SLIDES = 50
_STEEPEST = 1e12  # Stands for a vertical tangent, as sqrt(x) has at 0.


@inlined
def _output(tape: Tape, k: int, i: int, s: Vector) -> Lanes:
    register = tape.outputs[k]
    return load(s, register + (i if register >= tape.first_varying else 0))


@inlined
def _terms(tape: Tape, y: Lanes, sigma: Lanes, area: int, i: int, s: Vector) -> tuple[Lanes, Lanes, Lanes]:
    """The cost, e and v of the points where they now are; their slopes and shifts go to registers."""
    e = (y - _output(tape, 0, i, s)) / sigma
    cost, v = e * e, spread(1.0)
    for k in range(tape.n_variables):
        own = area + SHARED + k * PER_VARIABLE + i
        x_sigma = load(s, own + X_SIGMA)
        moved = load(s, tape.first_varying + k * PITCH + i) - load(s, own + MEASURED)
        shift = select(x_sigma > 0.0, moved / x_sigma, 0.0)
        slope = select(x_sigma > 0.0, _output(tape, 1 + tape.n_params + k, i, s) * x_sigma / sigma, 0.0)
        slope = select(abs(slope) < _STEEPEST, slope, select(slope < 0.0, -_STEEPEST, _STEEPEST))
        store(s, own + _SHIFT, shift)
        store(s, own + _SLOPE, slope)
        cost, e, v = cost + shift * shift, e + slope * shift, v + slope * slope
    return cost, e, v


@inlined
def slide(tape: Tape, ys: int, sigmas: int, area: int, count: int, attempt: int, tolerance: float, s: Vector) -> bool:
    """Judge the points where the tape has just run, and move them on; False once none needs to move."""
    moving = False
    for i in range(0, count, WIDTH):
        cost, e, v = _terms(tape, load(s, ys + i), load(s, sigmas + i), area, i, s)
        if attempt == 0:
            store(s, area + _COST + i, math.inf)
        better = cost <= load(s, area + _COST + i) * (1.0 + 1e-13)
        before = change = spread(0.0)
        for k in range(tape.n_variables):
            own = area + SHARED + k * PER_VARIABLE + i
            old = load(s, own + _DIRECTION) if attempt else spread(0.0)
            new = load(s, own + _SLOPE) * e / v - load(s, own + _SHIFT)
            before, change = before + old * old, change + old * (old - new)
            here = load(s, tape.first_varying + k * PITCH + i)
            store(s, own + _BEST, select(better, here, load(s, own + _BEST)) if attempt else here)
            store(s, own + _DIRECTION, select(better, new, old))
        stride = spread(1.0)
        if attempt:
            growth = select(change * 4.0 > before, before / change, 4.0)
            stride = load(s, area + _STRIDE + i) * select(better, growth, 0.25)
        store(s, area + _STRIDE + i, stride)
        store(s, area + _COST + i, select(better, cost, load(s, area + _COST + i)))
        for k in range(tape.n_variables):
            own, register = area + SHARED + k * PER_VARIABLE + i, tape.first_varying + k * PITCH + i
            here, x_sigma = load(s, register), load(s, own + X_SIGMA)
            there = (
                load(s, own + _BEST)
                + (stride if attempt < MOST_SLIDES - 1 else spread(0.0)) * load(s, own + _DIRECTION) * x_sigma
            )
            far = abs(there - here) > tolerance * x_sigma + 1e-15 * abs(here)
            store(s, register, select(far, there, here))
            moving |= any_lane(far)
    return moving


@inlined
def as_ordinary_rows(tape: Tape, ys: int, sigmas: int, area: int, count: int, s: Vector) -> None:
    """Replace y and sigma so that (y - model)/sigma is each settled point's signed distance from the curve."""
    for i in range(0, count, WIDTH):
        y, sigma = load(s, ys + i), load(s, sigmas + i)
        _, e, v = _terms(tape, y, sigma, area, i, s)
        value = _output(tape, 0, i, s)
        store(s, ys + i, select(abs(value) < math.inf, value + e * sigma, y))
        store(s, sigmas + i, sigma * sqrt(v))
