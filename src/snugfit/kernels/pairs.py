"""Arithmetic with twice the digits of a float, on floats or on lanes.

A number is an unevaluated sum (high, low), as in Dekker, Numer. Math. 18 (1971).
"""

from typing import Any

from snugfit.kernels.compile import inlined
from snugfit.kernels.lanes import fma, load, store
from snugfit.kernels.opcodes import WIDTH
from snugfit.kernels.signatures import Vector

Pair = tuple[Any, Any]


@inlined
def accumulate(a: Pair, b: Pair) -> Pair:
    """a + b for a running sum, whose low part may outgrow its high one."""
    high = a[0] + b[0]
    from_b = high - a[0]
    return high, ((a[0] - (high - from_b)) + (b[0] - from_b) + b[1]) + a[1]


@inlined
def add(a: Pair, b: Pair) -> Pair:
    """a + b, whose high part is the rounded sum."""
    high, low = accumulate(a, b)
    return high + low, (high - (high + low)) + low


@inlined
def times(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    return high, fma(a[0], b[0], -high) + (a[0] * b[1] + a[1] * b[0])


@inlined
def product(a: Any, b: Any) -> Pair:
    """The exact product of two plain values."""
    return a * b, fma(a, b, -(a * b))


@inlined
def load_pair(s: Vector, at: int) -> Pair:
    """A pair of lanes takes 2 * WIDTH floats."""
    return load(s, at), load(s, at + WIDTH)


@inlined
def store_pair(s: Vector, at: int, value: Pair) -> None:
    store(s, at, value[0])
    store(s, at + WIDTH, value[1])


@inlined
def total_of(s: Vector, at: int) -> Pair:
    """The sum over a stored pair of lanes."""
    total = (0.0, 0.0)
    for i in range(at, at + WIDTH):
        total = add(total, (s.flat[i], s.flat[i + WIDTH]))
    return total
