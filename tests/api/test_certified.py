"""Fits against certified and published answers, with default settings."""

import numpy as np
import pytest
from reference import digits, nist_names, nist_problem, reference_path

import snugfit as sf


def least_digits(found, certified):
    return min(digits(found[name], value) for name, value in certified.items())


@pytest.mark.parametrize("start", ["start1", "start2"])
@pytest.mark.parametrize("name", nist_names("nonlinear"))
def test_nist_nonlinear_from_each_start_without_a_search(name, start):
    problem = nist_problem(name)
    fit = sf.fit(problem["formula"], data=problem["data"], start=problem[start])
    assert fit.status == "converged"
    assert not fit.searched
    assert least_digits(fit.params, problem["params"]) >= 8
    # The residuals of Lanczos1 are rounding noise, and so are its errors.
    assert least_digits(fit.stderr, problem["stderr"]) >= (2 if name == "Lanczos1" else 6)


@pytest.mark.parametrize("name", nist_names("linear"))
def test_nist_linear(name):
    problem = nist_problem(name)
    fit = sf.fit(problem["formula"], data=problem["data"])
    assert fit.status == "converged"
    assert least_digits(fit.params, problem["params"]) >= 10
    assert least_digits(fit.stderr, problem["stderr"]) >= 10
    assert digits(fit.ssr, problem["ssr"]) >= 10


def test_bolt_line():
    fit = sf.fit("m*x + c", 1, 3, data=reference_path("BoltData.csv"))
    assert fit.params == pytest.approx({"m": 0.10015849, "c": -0.04800871}, abs=5e-9)


def test_seeded_line_and_quadratic():
    rng = np.random.default_rng(42)
    x = np.linspace(0, 10, 1000)
    line = sf.fit("m*x + c", x, 2.5 * x + 1 + rng.normal(size=1000))
    assert list(line.params.values()) == pytest.approx([2.49999916, 0.97111265], abs=5e-9)
    x = np.linspace(0, 10, 100)
    curve = sf.fit("a*x^2 + b*x + c", x, 0.5 * x**2 + x - 0.3 + rng.normal(size=100))
    assert list(curve.params.values()) == pytest.approx([0.50495275, 0.99434025, -0.3848451], abs=5e-9)
    assert list(curve.stderr.values()) == pytest.approx([0.01200015, 0.12401407, 0.26832689], abs=5e-9)
