"""The Particle Data Group's rule."""

import math

import numpy as np
import pytest

from snugfit.rounding import figure, rounded, span


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (1.23456, 0.0100, "1.235 0.010"),
        (1.23456, 0.0354, "1.235 0.035"),
        (1.23456, 0.03549, "1.235 0.035"),
        (1.23456, 0.0355, "1.23 0.04"),
        (1.23456, 0.0949, "1.23 0.09"),
        (1.23456, 0.0950, "1.23 0.10"),
        (1.23456, 0.0999, "1.23 0.10"),
        (12345, 400, "12300 400"),
        (123.4, 9.7, "123 10"),
        (-0.001, 0.3, "0.00 0.30"),
        (0.9996, 0.02, "1.000 0.020"),
        (6.02214e23, 1.2e20, "6.0221e23 0.0012e23"),
        (-1.6e-19, 5e-21, "-1.60e-19 0.05e-19"),
        (1700000000.1234, 0.004, "1700000000.123 0.004"),
        (1.23456789012e20, 3e10, "1.23456789012e20 3.0e10"),
        (2.0, 3e-16, "2 3.0e-16"),
        (2.5, 0.0, "2.5 0"),
        (2.5, math.inf, "2.5 undetermined"),
        (2.5, math.nan, "2.5 unknown"),
    ],
)
def test_rounding(value, error, expected):
    assert " ".join(rounded(value, error)) == expected


def test_rounding_moves_neither_number_by_much():
    rng = np.random.default_rng(0)
    for size, share in zip(10 ** rng.uniform(-280, 280, 3000), 10 ** rng.uniform(-13, 9, 3000), strict=True):
        value, error = map(float, rounded(-size, size * share))
        assert abs(value + size) < 0.15 * size * share
        assert abs(error / (size * share) - 1) < 0.13


def test_an_end_near_zero_or_far_away_keeps_its_meaning():
    assert span(50, 40, 0.0021, 1.234e9) == "0.0021 to 1.2e9"
    assert span(1, math.inf, -math.inf, math.inf) == "unbounded"
    assert span(1, math.nan, math.nan, math.nan) == "unknown"


def test_figures_have_plain_exponents():
    assert [figure(v, 3) for v in (-0.0, 12345.6, 1.234e7, 1.234e-5)] == ["0", "12300", "1.23e7", "1.23e-5"]


def test_a_small_value_shares_its_exponent_with_its_error():
    assert rounded(1.008e-4, 8e-7) == ("1.008e-4", "0.008e-4")
