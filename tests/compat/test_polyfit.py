"""polyfit against NumPy's and against certified values."""

import numpy as np
import pytest
from reference import digits, nist_problem

import snugfit as sf

RNG = np.random.default_rng(0)
X, W = RNG.uniform(-1, 4, 30), np.append(RNG.uniform(0.5, 2, 28), [0, -1])
CURVES = np.sin(X)[:, None] + RNG.normal(0, 0.1, (30, 4))


def assert_as_numpy(*arguments, rtol=1e-7, **options):
    ours, theirs = sf.polyfit(*arguments, **options), np.polyfit(*arguments, **options)
    for our, their in zip(*((ours, theirs) if isinstance(theirs, tuple) else ([ours], [theirs])), strict=True):
        assert np.shape(our) == np.shape(their)
        np.testing.assert_allclose(our, their, rtol=rtol, atol=1e-14)


@pytest.mark.parametrize("options", [{}, {"cov": True}, {"cov": "unscaled"}, {"full": True}], ids=str)
@pytest.mark.parametrize("y", [CURVES[:, 0], CURVES, CURVES[:, :1], CURVES[:, 0] + 1j * CURVES[:, 1]])
@pytest.mark.parametrize("w", [None, W])
def test_each_output_is_numpys(y, w, options):
    for degree in (0, 1, 3, 7):
        assert_as_numpy(X, y, degree, w=w, **options)


def test_lists_integers_and_a_long_curve():
    assert_as_numpy([1, 2, 3], [2, 4, 7], 2.0, full=True)
    assert_as_numpy(np.arange(2000, 2030, dtype=np.int32), CURVES[:, 0], 2)
    x = np.linspace(0, 10, 60_000)
    assert_as_numpy(x, np.sin(x), 3, cov=True)


@pytest.mark.parametrize(
    ("x", "degree", "rcond"), [(X, 5, 1e-2), (X[:3], 4, None), (np.ones(30), 1, None), (X + 1e9, 2, None)]
)
def test_a_low_rank_warns_and_is_truncated_as_in_numpy(x, degree, rcond):
    y = CURVES[: len(x), 0]
    with pytest.warns(np.exceptions.RankWarning):
        ours = sf.polyfit(x, y, degree, rcond)
    theirs, _, rank, _, _ = np.polyfit(x, y, degree, rcond, full=True)
    np.testing.assert_allclose(np.polyval(ours, x), np.polyval(theirs, x), rtol=1e-5)
    assert sf.polyfit(x, y, degree, rcond, full=True)[2] == rank
    assert sf.polyfit(x, y, degree, rcond, full=True)[1].size == 0


def test_a_nan_spoils_its_own_curve_and_is_not_left_out():
    y = CURVES.copy()
    y[3, 0] = np.nan
    assert np.isnan(sf.polyfit(X, y[:, 0], 2)).all()
    np.testing.assert_allclose(sf.polyfit(X, y, 2)[:, 1:], np.polyfit(X, y[:, 1:], 2))
    with pytest.raises(np.linalg.LinAlgError, match="finite"):
        sf.polyfit(y[:, 0], X, 2)


@pytest.mark.parametrize(
    "arguments", [(X, X, -1), ([X], X, 1), ([], [], 1), (X, 1.0, 1), (X, X[1:], 1), (X, X, 1, None, False, X[1:])]
)
def test_bad_arguments_raise_as_in_numpy(arguments):
    with pytest.raises((TypeError, ValueError)) as theirs:
        np.polyfit(*arguments)
    with pytest.raises(theirs.type, match=str(theirs.value)):
        sf.polyfit(*arguments)


@pytest.mark.parametrize("name", ["Norris", "Pontius", "Filip", "Wampler1", "Wampler2", "Wampler3", "Wampler4"])
def test_certified_polynomials(name):
    problem = nist_problem(name)
    certified = list(problem["params"].values())[::-1]
    fitted = (
        fitter(problem["data"]["x"], problem["data"]["y"], len(certified) - 1) for fitter in (sf.polyfit, np.polyfit)
    )
    ours, theirs = (min(map(digits, values, certified)) for values in fitted)
    assert ours >= min(theirs - 1, 11)
