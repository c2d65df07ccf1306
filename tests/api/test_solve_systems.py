"""Linear systems, against exact arithmetic."""

import json
import pickle

import mpmath
import numpy as np
import pytest

import snugfit as sf


def exact(matrix, right):
    with mpmath.workdps(150):
        a, b = mpmath.matrix(np.asarray(matrix).tolist()), mpmath.matrix(np.asarray(right).tolist())
        return np.array([float(value) for value in mpmath.lu_solve(a.T * a, a.T * b)])


@pytest.mark.parametrize(
    ("equations", "expected"),
    [
        (["2x + 3y = 5", "4x - y = 3"], {"x": 1, "y": 1}),
        (["x/2 - 3(y+1) = z", "z = 1", "-y = 2"], {"x": -4, "y": -2, "z": 1}),
        (["2e + 3f = 8", "e - f = -1"], {"e": 1, "f": 2}),
        (["1e-3x + y = 2", "x = 1e3"], {"x": 1000, "y": 1}),
        (["xy + 2 = 5; ab == xy\n"], {"xy": 3, "ab": 3}),
        (["I1 + I2 = 3, I1 − I2 = 1"], {"I1": 2, "I2": 1}),
        (["x + y = 2", "x + 1.000000000001y = 2.000000000001"], {"x": 1, "y": 1}),
        (["0.1x + 0.2y = 0.3", "x - y = 0", "3x = 3"], {"x": 1, "y": 1}),
        (["3x + y = 1", "6x - 7y = 2", "y + z = 0"], {"x": 1 / 3, "y": 0, "z": 0}),
        (["2^-1 x = sqrt(4)", "1e-200y = 1"], {"x": 4, "y": 1e200}),
    ],
)
def test_typed_equations(equations, expected):
    for found in (sf.solve(*equations), sf.solve(equations)):
        assert list(found.items()) == list(expected.items())
        assert not found.least_squares
        assert json.loads(json.dumps(found)) == pickle.loads(pickle.dumps(found))


@pytest.mark.parametrize(
    ("system", "message"),
    [
        (["x + y = 1", "2x + 2y = 3"], "no solution: equations 1 and 2 contradict"),
        (["x + y = 1", "z = 1", "x + y = 2", "3x + 3y = 0"], "no solution: equations 1, 3 and 4"),
        (["0.1x + 0.2x - 0.3x = 1"], "no solution: equation 1 never"),
        (["x + y = 1", "2x + 2y = 2", "z = 4"], "many solutions: it leaves x and y free, and fixes only z = 4"),
        (["x = x"], "many solutions"),
        (["xy = 6", "x + y = 5"], "'xy' is read as one unknown"),
        (["x*y = 6", "x + y = 5"], "not linear in x and y"),
        (["x^2 = 4"], "not linear in x"),
        (["1/x = 4"], "not linear in x"),
        (["x/(1-1) = 4"], "divides by zero"),
        (["x = log(0)"], "no finite value"),
        (["2e+3f = 8", "e - f = -1"], "two ways"),
        (["2e+3f = 8", "4e-1f = 2"], "two ways"),
        (["2x + 3"], "no equation"),
        (["1 = 1"], "0 unknowns"),
        ([], "equations"),
        ([[[1, 2], [2, 4]], [1, 3]], "no solution: rows 0 and 1"),
        ([np.arange(1, 10).reshape(3, 3) / 10, [0.6, 1.5, 2.4]], "many solutions"),
        ([[[1, 2, 3]], [1]], "2 more independent equations"),
        ([[[0.0]], [0.0]], "many solutions"),
        ([[[1, 2], [3, np.nan]], [1, 2]], r"A\[1, 1\]"),
        ([[[1, 2], [3, 4]], [1, 2, 3]], "b has shape"),
        ([[1, 2], [1, 2]], "A has shape"),
        ([[[1j]], [1]], "complex"),
        ([[[1e-300]], [1e300]], "too large"),
        ([np.eye(2)], "a matrix and a vector"),
    ],
)
def test_refusals(system, message):
    with pytest.raises(sf.InputError, match=message):
        sf.solve(*system)


def test_least_squares_answer_is_labelled():
    found = sf.solve("x = 1", "10x = 30")
    assert found == {"x": pytest.approx(301 / 101, rel=1e-15)}
    assert found.least_squares and "least-squares" in str(found)
    np.testing.assert_allclose(found.residuals, [1 - 301 / 101, 30 - 3010 / 101])
    x = sf.solve([[1, 0], [0, 1], [0, 1]], [1e20, 1, 2])
    assert x.least_squares and "least-squares" in str(x) and "least-squares" in repr(x)
    assert x.tolist() == [1e20, 1.5]
    assert type(2 * x) is np.ndarray and type(x.sum()) is np.float64


@pytest.mark.parametrize("n", [4, 8, 11])
def test_hilbert_matrices_keep_every_digit(n):
    matrix = 1 / (1 + np.add.outer(np.arange(n), np.arange(n)))
    np.testing.assert_allclose(sf.solve(matrix, np.ones(n)), exact(matrix, np.ones(n)), rtol=1e-14)


def test_ill_conditioned_least_squares_keeps_every_digit():
    matrix, right = np.vander(np.linspace(3, 9, 30), 10), np.random.default_rng(0).normal(size=30)
    np.testing.assert_allclose(sf.solve(matrix, right), exact(matrix, right), rtol=1e-13)


@pytest.mark.parametrize("seed", [*range(40), 315, 1333])
def test_units_change_neither_answer_nor_verdict(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 8)
    matrix = rng.normal(size=(n + 2, n)) * (rng.random((n + 2, n)) < 0.6) + 5 * np.eye(n + 2, n)
    truth = rng.normal(size=n)
    rows, columns = 10 ** rng.uniform(-60, 60, (n + 2, 1)), 10 ** rng.uniform(-60, 60, n)
    scaled, right = matrix * rows * columns, matrix @ truth * rows[:, 0]
    for m in (n, n + 2):
        found = sf.solve(scaled[:m], right[:m])
        np.testing.assert_allclose(found * columns, truth, rtol=1e-10)
        assert not found.least_squares
    matrix[n - 1] = rng.normal(size=n - 1) @ matrix[: n - 1]
    scaled, right = (matrix * rows * columns)[:n], (matrix @ truth * rows[:, 0])[:n]
    with pytest.raises(sf.InputError, match="many solutions"):
        sf.solve(scaled, right)
    with pytest.raises(sf.InputError, match="no solution"):
        sf.solve(scaled, right + np.eye(n)[-1] * rows[n - 1] * 1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_stray_tiny_entries_do_no_harm(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 7)
    matrix, truth = rng.normal(size=(n, n)), rng.normal(size=n) * (rng.random(n) < 0.7)
    matrix[rng.random((n, n)) < 0.3] *= 10 ** rng.uniform(-300, -10)
    matrix += 5 * np.eye(n)[rng.permutation(n)]
    for rows in (matrix, np.vstack([matrix, matrix[0] + matrix[1]])):
        found = sf.solve(rows, rows @ truth)
        np.testing.assert_allclose(found, truth, atol=1e-13)
        assert not found.least_squares


def test_large_system_with_several_right_sides():
    rng = np.random.default_rng(0)
    matrix, truth = rng.integers(-9, 9, (600, 600)), rng.integers(-9, 9, (600, 2))
    np.testing.assert_array_equal(sf.solve(matrix, matrix @ truth), truth)


def test_a_fraction_sign_is_a_number():
    assert sf.solve("½x + y = 4", "x - y = 2") == {"x": 4, "y": 2}


@pytest.mark.parametrize(("m", "n"), [(1, 1), (3, 3), (9, 9), (35, 35), (5, 2), (60, 11), (50, 33)])
def test_an_easy_system_gives_the_exact_answer_rounded(m, n):
    rng = np.random.default_rng(m)
    matrix, right = rng.normal(size=(m, n)) * 10 ** rng.uniform(-5, 5, n), rng.normal(size=(m, 2))
    found = sf.solve(np.asfortranarray(matrix), right)
    assert found.least_squares == (m > n)
    for k in range(2):
        np.testing.assert_array_equal(found[:, k], exact(matrix, right[:, k]))
    np.testing.assert_allclose(found.residuals, right - matrix @ found, atol=1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_a_singular_system_is_refused_even_if_some_x_fits_exactly(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 40)
    matrix = rng.integers(-5, 6, (n + seed % 3, n - 1)) @ rng.integers(-5, 6, (n - 1, n))
    for right in (0 * matrix[:, 0], matrix[:, 0], matrix @ rng.integers(1, 5, n)):
        with pytest.raises(sf.InputError, match="many solutions"):
            sf.solve(matrix, right)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("shape", [(3, 3), (20, 20), (20, 3)])
def test_an_entry_that_is_not_finite_is_named(shape, bad):
    matrix, right = np.random.default_rng(0).normal(size=shape), np.zeros(shape[0])
    with pytest.raises(sf.InputError, match=r"b\[1\]"):
        sf.solve(matrix, np.where(np.arange(len(right)) == 1, bad, right))
    matrix[2, 1] = bad
    with pytest.raises(sf.InputError, match=r"A\[2, 1\]"):
        sf.solve(matrix, right)
