"""The restricted likelihood and the sandwich agree with their plain definitions."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import linalg, stats

from snugfit.uncertainty.noise.correlated import _band_grams, _band_variances, _grid
from snugfit.uncertainty.noise.mixture import pivots_of, weigh
from snugfit.uncertainty.noise.orders import nearly_sorted
from snugfit.uncertainty.noise.uneven import _weighted_grams, sandwich


def test_sandwich_is_statsmodels_hc2():
    rng = np.random.default_rng(0)
    q = np.linalg.qr(rng.standard_normal((30_000, 3)))[0]
    fit = sm.OLS(q[:, 0] * rng.standard_normal(30_000), q).fit()
    assert sandwich(q.T, fit.resid) == pytest.approx(fit.cov_HC2, rel=1e-9, abs=0)


def test_likelihood_ratio_is_that_of_the_error_contrasts():
    rng = np.random.default_rng(1)
    rows = rng.standard_normal((3, 12))
    contrasts = linalg.null_space(rows[:2]).T
    variances = np.array([np.ones(12), np.geomspace(1, 50, 12)])

    def log_likelihood(variance):
        shape, data = contrasts * variance @ contrasts.T, contrasts @ rows[2]
        return stats.multivariate_normal(cov=shape * (data @ np.linalg.solve(shape, data)) / 10).logpdf(data)

    grams = np.array([rows / variance @ rows.T for variance in variances])
    posterior = weigh(grams, np.log(variances).sum(axis=1), 10, np.ones(1))
    expected = log_likelihood(variances[1]) - log_likelihood(variances[0])
    assert posterior.log_likelihood_ratio == pytest.approx(expected)


def test_many_values_are_ordered_as_by_a_stable_sort():
    values = np.random.default_rng(3).integers(-500, 500, 8192) / 7
    assert np.array_equal(nearly_sorted(values), np.argsort(values, kind="stable"))


def test_halved_bands_hold_all_of_a_record_and_the_variances_of_autoregression():
    rows = np.random.default_rng(2).standard_normal((3, 1000))
    assert _band_grams(rows.copy(), _grid(1000, fine=False).edges).sum(axis=0) == pytest.approx(rows @ rows.T)

    rho, frequency = 0.9, 0.3
    tau = np.sqrt(rho) / (1 - rho)
    steps = np.arange(2000)
    waves = [np.array([1, -1]), np.array([1, 1, -1, -1]), np.repeat(np.cos(frequency * steps[:500]), 4)]
    expected = [wave @ linalg.toeplitz(rho ** steps[: wave.size]) @ wave / (wave @ wave) for wave in waves]
    assert _band_variances(np.array([tau]), 2, np.array([frequency])) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("n_rows", "n_points"), [(1, 3), (4, 30), (11, 777)])
def test_tilted_grams_are_those_of_the_weights_themselves(n_rows, n_points):
    rng = np.random.default_rng(n_rows)
    rows, values = rng.normal(size=(n_rows, n_points)), rng.uniform(-0.5, 0.5, (3, n_points))
    values[:, :2] = -0.5, 0.5
    slopes = np.kron(np.eye(3), np.array([[-18.5], [-1.0], [0.0], [7.0], [18.5]]))
    for gram, weights in zip(_weighted_grams(rows, slopes, values), np.exp(slopes @ values), strict=True):
        expected = (rows * weights) @ rows.T
        np.testing.assert_allclose(gram, expected, rtol=0, atol=1e-13 * expected.max())


@pytest.mark.parametrize(("count", "size"), [(1, 1), (8, 3), (21, 12)])
def test_pivots_are_those_of_lapack(count, size):
    rows = np.random.default_rng(count).normal(size=(count, size, 40))
    grams = rows @ rows.transpose(0, 2, 1)
    expected = np.linalg.cholesky(grams).diagonal(axis1=1, axis2=2) ** 2
    np.testing.assert_allclose(pivots_of(grams).T, expected, rtol=1e-9)
