"""exp, log, powers, sin and cos on lanes, to a few ulp, and right at zero, infinity and NaN.

Each reduces its argument to a short interval, sums a Taylor series there, and undoes the reduction.
See Muller, "Elementary Functions: Algorithms and Implementation", on range reduction.
"""

import math

from snugfit.kernels.compile import inlined
from snugfit.kernels.lanes import (
    Lanes,
    any_lane,
    exponent_to_fraction,
    floor,
    fma,
    fraction_to_exponent,
    muladd,
    only_fraction,
    rint,
    select,
    series,
    with_exponent_0,
    with_exponent_52,
)

# log(2) in two parts; the first ends in zeros, so its product with any exponent is exact.
_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
# Adding this rounds a number to a whole one, and leaves it in the last bits as a float's exponent would be.
_BIASED = 1.5 * 2.0**52 + 1023.0
# pi/2 to 159 bits.
_HALF_PI = (math.pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33)
# Past this, those bits no longer give the remainder of an angle to the last place.
LARGEST_ANGLE = 2.0**40

# Each series stops where its next term falls below half an ulp on the reduced interval.
_EXP = tuple(1 / math.factorial(k) for k in range(2, 14))
_LOG = tuple(2 / (2 * k + 1) for k in range(1, 12))
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 9))
_COS = tuple((-1) ** k / math.factorial(2 * k) for k in range(1, 9))


@inlined
def _power_of_two(k: Lanes) -> Lanes:
    return fraction_to_exponent(k + _BIASED)


@inlined
def _reduce_exp(x: Lanes, x_low: Lanes) -> tuple[Lanes, Lanes]:
    """k + _BIASED and u, such that exp(x + x_low) is 2**k * (1 + u)."""
    biased = muladd(x, 1.0 / (_LN2_HIGH + _LN2_LOW), _BIASED)
    k = biased - _BIASED
    r = muladd(k, -_LN2_LOW, muladd(k, -_LN2_HIGH, x) + x_low)
    return biased, muladd(r * r, series(r, _EXP), r)


@inlined
def _clipped(x: Lanes, low: float) -> Lanes:
    return select(x > 710.0, 710.0, select(x < low, low, x))


@inlined
def exp_of_sum(x: Lanes, x_low: Lanes) -> Lanes:
    """exp(x + x_low), where x_low holds the digits that x could not."""
    if not any_lane(abs(x) > 707.0):
        biased, u = _reduce_exp(x, x_low)
        scale = fraction_to_exponent(biased)
        return muladd(u, scale, scale)
    # Two factors, since 2**k alone may overflow or be subnormal when the result is not.
    biased, u = _reduce_exp(_clipped(x, -746.0), x_low)
    half = floor((biased - _BIASED) * 0.5)
    first = _power_of_two(half)
    return muladd(u, first, first) * fraction_to_exponent(biased - half)


@inlined
def exp(x: Lanes) -> Lanes:
    return exp_of_sum(x, -0.0)


@inlined
def expm1(x: Lanes) -> Lanes:
    biased, u = _reduce_exp(_clipped(x, -40.0), -0.0)
    half = fraction_to_exponent(biased - 1.0)
    return select(biased == _BIASED, u, 2.0 * muladd(u, half, half - 0.5))


@inlined
def _log_in_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """log(x) and its rounding error, from x = 2**k * m and log(m) = 2 atanh((m - 1)/(m + 1))."""
    subnormal = x < 2.0**-1022
    normal = select(subnormal, x * 2.0**54, x)
    m = with_exponent_0(only_fraction(normal))
    k = with_exponent_52(exponent_to_fraction(normal)) - select(subnormal, 2.0**52 + 1077.0, 2.0**52 + 1023.0)
    large = m > 2.0**0.5
    f = select(large, m * 0.5, m) - 1.0
    k = select(large, k + 1.0, k)
    inverse = 1.0 / (f + 2.0)
    s = f * inverse
    s_low = fma(-s, f, f - 2.0 * s) * inverse
    z = s * s
    whole = k * _LN2_HIGH
    high = whole + 2.0 * s
    rest = muladd(s * z, series(z, _LOG), muladd(k, _LN2_LOW, s_low * muladd(z, 2.0, 2.0)))
    low = ((whole - high) + 2.0 * s) + rest
    value = high + low
    edge = select(x == 0.0, -math.inf, select(x > 0.0, x, math.nan))
    return select((x > 0.0) & (x < math.inf), value, edge), (high - value) + low


@inlined
def log(x: Lanes) -> Lanes:
    return _log_in_parts(x)[0]


@inlined
def log1p(x: Lanes) -> Lanes:
    u = 1.0 + x
    lost = (x - (u - 1.0)) / u
    return log(u) + select(lost == lost, lost, 0.0)


@inlined
def power_and_log(x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """x**y and log(x)."""
    high, low = _log_in_parts(abs(x))
    product = y * high
    product_low = select(abs(product) < 1e3, muladd(y, low, fma(y, high, -product)), 0.0)
    size = exp_of_sum(product, product_low)
    if not any_lane((x < 0.0) | (product != product)):
        return size, high
    size = select((high == 0.0) & (y == y), 1.0, size)
    signed = select(floor(y * 0.5) == y * 0.5, size, -size)
    signed = select(floor(y) == y, signed, select(x == -math.inf, size, math.nan))
    return select((y == 0.0) | (x == 1.0), 1.0, select(x < 0.0, signed, size)), select(x < 0.0, math.nan, high)


@inlined
def sin_and_cos(x: Lanes) -> tuple[Lanes, Lanes]:
    """For |x| up to LARGEST_ANGLE."""
    k = rint(x * (2.0 / math.pi))
    r = fma(k, -_HALF_PI[2], fma(k, -_HALF_PI[1], fma(k, -_HALF_PI[0], x)))
    z = r * r
    sin, cos = muladd(r * z, series(z, _SIN), r), muladd(z, series(z, _COS), 1.0)
    # The quarter turns, as -2 to 2.
    turn = muladd(rint(k * 0.25), -4.0, k)
    odd, sign = abs(turn) == 1.0, 1.0 - abs(turn)
    return select(odd, turn * cos, sign * sin), select(odd, -turn * sin, sign * cos)
