"""Hyperbolic functions, the arctangent and the error functions, on lanes.

The error functions come from the Faddeeva function w(z) = exp(-z**2) erfc(-iz), by the rational series in
Weideman, "Computation of the complex error function", SIAM J. Numer. Anal. 31 (1994).
"""

import math

import numpy as np

from snugfit.kernels.compile import inlined
from snugfit.kernels.elementary import exp, exp_of_sum, expm1
from snugfit.kernels.lanes import Lanes, any_lane, copysign, fma, muladd, select, series, spread

_N_TERMS = 42  # Enough for double precision everywhere in the upper half-plane.
_L = math.sqrt(_N_TERMS / math.sqrt(2.0))
_ROOT_PI = math.sqrt(math.pi)


def _weideman_terms() -> tuple[float, ...]:
    """Cosine coefficients of (L**2 + t**2) exp(-t**2), where t = L tan(angle/2)."""
    n_angles = 4 * _N_TERMS
    steps = np.arange(n_angles)
    t = _L * np.tan(np.pi * (steps - n_angles // 2) / n_angles)
    samples = np.roll((_L**2 + t**2) * np.exp(-(t**2)), n_angles // 2)
    return tuple((np.fft.rfft(samples).real[1 : _N_TERMS + 1] / n_angles).tolist())


_FADDEEVA = _weideman_terms()
_NEAR_AXIS, _FAR = 1e-5, 8.0
_WINGS = tuple(2 / _ROOT_PI * math.prod(range(1, 2 * k, 2)) / 2**k for k in range(1, 19))
_ATAN = tuple((-1) ** k / (2 * k + 1) for k in range(1, 21))
_ERF = tuple(2 / _ROOT_PI * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(18))


@inlined
def sinh(x: Lanes) -> Lanes:
    # By half the argument, so that nothing overflows before the result does.
    u = expm1(0.5 * abs(x))
    e = u + 1.0
    return copysign(select(u < math.inf, (0.5 * (u + u / e)) * (e + 1.0 / e), u), x)


@inlined
def cosh(x: Lanes) -> Lanes:
    e = exp(0.5 * abs(x))
    return muladd(0.5 * e, e, 0.5 / (e * e))


@inlined
def tanh(x: Lanes) -> Lanes:
    u = expm1(-2.0 * abs(x))
    return copysign(u / (u + 2.0), x)


@inlined
def atan(x: Lanes) -> Lanes:
    size = abs(x)
    far, near = size > 2.0**0.5 + 1.0, size < 2.0**0.5 - 1.0
    t = select(far, -1.0, select(near, size, size - 1.0)) / select(far, size, select(near, 1.0, size + 1.0))
    base = select(far, math.pi / 2, select(near, 0.0, math.pi / 4))
    return copysign(base + muladd(t * t * t, series(t * t, _ATAN), t), x)


@inlined
def _erfcx_of_size(size: Lanes) -> Lanes:
    inverse = 1.0 / (_L + size)
    return inverse * muladd(2.0 * inverse, series(muladd(inverse, 2.0 * _L, -1.0), _FADDEEVA), 1.0 / _ROOT_PI)


@inlined
def _exp_of_square(x: Lanes, sign: float) -> Lanes:
    square = x * x
    return exp_of_sum(sign * square, select(square < 1e3, sign * fma(x, x, -square), 0.0))


@inlined
def erfcx(x: Lanes) -> Lanes:
    value, growth = _erfcx_of_size(abs(x)), _exp_of_square(x, 1.0)
    far = select(x < 0.0, 2.0 * growth - value, value)
    return select(abs(x) < 0.75, growth * (1.0 - x * series(x * x, _ERF)), far)


@inlined
def erf_and_erfc(x: Lanes) -> tuple[Lanes, Lanes]:
    # Neighbouring points mostly need the same one of the two ways, or neither.
    near = tail = select(x == x, 0.0, x)
    if any_lane(abs(x) < 1.0):
        near = x * series(x * x, _ERF)
    if any_lane((abs(x) >= 0.75) & (abs(x) < 28.0)):
        tail = _erfcx_of_size(abs(x)) * _exp_of_square(x, -1.0)
    return (
        select(abs(x) < 1.0, near, copysign(1.0 - tail, x)),
        select(abs(x) < 0.75, 1.0 - near, select(x < 0.0, 2.0 - tail, tail)),
    )


@inlined
def faddeeva(x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """The real and imaginary parts of w(x + iy), for y >= 0."""
    size = muladd(_L + y, _L + y, x * x)
    inverse_real, inverse_imag = (_L + y) / size, x / size
    z_real, z_imag = muladd(inverse_real, 2.0 * _L, -1.0), inverse_imag * (2.0 * _L)
    real, imag = spread(0.0), spread(0.0)
    for k in range(_N_TERMS - 1, -1, -1):
        real, imag = muladd(real, z_real, _FADDEEVA[k] - imag * z_imag), muladd(real, z_imag, imag * z_real)
    real, imag = (
        2.0 * (real * inverse_real - imag * inverse_imag) + 1.0 / _ROOT_PI,
        2.0 * (real * inverse_imag + imag * inverse_real),
    )
    real, imag = real * inverse_real - imag * inverse_imag, real * inverse_imag + imag * inverse_real
    if any_lane(y < _NEAR_AXIS):
        # There the real part is lost in the rounding of the whole, so it comes from its Taylor series in y.
        peak, u = _exp_of_square(x, -1.0), 1.0 / (x * x)
        wings = select(abs(x) < _FAR, 2.0 * x * (imag + 2.0 * x * y * peak) - 2.0 / _ROOT_PI, u * series(u, _WINGS))
        real = select(y < _NEAR_AXIS, peak * (1.0 + y * y * (1.0 - 2.0 * x * x)) + y * wings, real)
    return select(size == math.inf, 0.0, real), select(size == math.inf, 0.0, imag)
