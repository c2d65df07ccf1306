"""Errors in x, correlated points, counts and robust losses, against published answers and peers."""

import numpy as np
import pytest
import statsmodels.api as sm
from odrpack import odr_fit
from reference import reference_path
from scipy.optimize import least_squares, minimize

import snugfit as sf

DECAY = "a*exp(-x/tau) + c"


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def values(named):
    return np.array(list(named.values()))


def test_pearson_york():
    data = reference_path("pearson_york.csv")
    fit = sf.fit("m*x + c", "x", "y", data=data, sigma="sigma_y", x_sigma="sigma_x", sigma_kind="absolute")
    assert values(fit.params) == pytest.approx([-0.480533407446, 5.47991022403], rel=1e-10)
    assert values(fit.stderr) == pytest.approx([0.057985009, 0.294970735], rel=1e-8)
    assert fit.ssr == pytest.approx(11.8663531941, rel=1e-11)


def odrpack_fit(function, x, y, start, sigma, x_sigma, **options):
    weights = {
        "weight_x": np.broadcast_to(x_sigma, x.shape) ** -2.0,
        "weight_y": np.broadcast_to(sigma, y.shape) ** -2.0,
    }
    exact = {"sstol": 1e-15, "partol": 1e-15, "diff_scheme": "central", "maxit": 500}
    return odr_fit(lambda x, p: function(x, *p), x, y, np.array(start, float), **weights, **exact, **options)


def assert_matches_odrpack(fit, peer):
    assert fit.status == "converged"
    assert (abs(values(fit.params) - peer.beta) < 1e-4 * peer.sd_beta).all()
    np.testing.assert_allclose(values(fit.stderr), peer.sd_beta, rtol=1e-4)
    assert fit.ssr == pytest.approx(peer.sum_square, rel=1e-9)


def test_bolt_with_both_error_columns():
    path = reference_path("BoltData.csv")
    x, x_sigma, y, sigma = np.loadtxt(path, delimiter=",", skiprows=1).T.copy()
    fit = sf.fit("m*x + c", 1, 3, data=path, x_sigma=2, sigma=4, sigma_kind="relative")
    assert_matches_odrpack(fit, odrpack_fit(lambda x, m, c: m * x + c, x, y, [0.1, 0.1], sigma, x_sigma))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("formula", "function", "truth"),
    [
        (DECAY, decay, [5, 2, 1]),
        ("a*x^2 + b*x + c", lambda x, a, b, c: a * x**2 + b * x + c, [0.5, -4, 3]),
        ("a*exp(-(x-m)^2/w)", lambda x, a, m, w: a * np.exp(-((x - m) ** 2) / w), [5, 5, 4]),
    ],
)
def test_curves_with_errors_in_x_match_odrpack(formula, function, truth, seed):
    rng = np.random.default_rng(seed)
    true_x, x_sigma = np.linspace(0, 10, 150), rng.uniform(0.03, 0.12, 150)
    x, y = true_x + x_sigma * rng.normal(size=150), function(true_x, *truth) + 0.15 * rng.normal(size=150)
    fit = sf.fit(formula, x, y, sigma=0.15, x_sigma=x_sigma, sigma_kind="relative", start=truth)
    peer = odrpack_fit(function, x, y, truth, 0.15, x_sigma)
    assert_matches_odrpack(fit, peer)
    np.testing.assert_allclose(fit.linearisation.nearest_x[0], peer.xplusd, atol=1e-4)


def test_errors_in_two_variables_match_odrpack():
    rng = np.random.default_rng(5)
    true_x = rng.uniform(1, 3, (2, 60))
    x, y = true_x + rng.normal(0, 0.05, (2, 60)), 2 * true_x[0] * true_x[1] ** 1.5 + rng.normal(0, 0.2, 60)
    data = {"u": x[0], "v": x[1], "y": y}
    fit = sf.fit(
        "y = a*u*v^b", data=data, sigma=0.2, x_sigma={"u": 0.05, "v": 0.05}, sigma_kind="relative", start=[2, 1]
    )
    assert_matches_odrpack(fit, odrpack_fit(lambda x, a, b: a * x[0] * x[1] ** b, x, y, [2, 1], 0.2, 0.05))


def test_an_x_sigma_of_zero_is_exact():
    x = np.linspace(0, 4, 20)
    y = np.sqrt(x) + np.random.default_rng(6).normal(0, 0.1, 20)
    plain, exact = (sf.fit("a*x^b", x, y, sigma=0.1, x_sigma=size, start=[1, 0.6]) for size in (None, 0))
    assert exact.params == pytest.approx(plain.params, rel=1e-9)


def test_a_covariance_matrix_matches_generalised_least_squares():
    x = np.linspace(0, 5, 30)
    cov = 0.04 * 0.7 ** abs(np.subtract.outer(np.arange(30), np.arange(30)))
    y = 1 + 2 * x - x**2 + np.random.default_rng(7).multivariate_normal(np.zeros(30), cov)
    fit = sf.fit("a*x^2 + b*x + c", x, y, sigma=cov, sigma_kind="relative")
    peer = sm.GLS(y, np.vander(x, 3), cov).fit()
    np.testing.assert_allclose(values(fit.params), peer.params, rtol=1e-10)
    np.testing.assert_allclose(fit.cov, peer.cov_params(), rtol=1e-9)
    assert (fit.ssr, fit.r_squared) == pytest.approx((peer.ssr, peer.rsquared))


def test_counts_match_a_poisson_glm():
    x = np.linspace(0, 10, 60)
    y = np.random.default_rng(8).poisson(20 * np.exp(-x / 2))
    fit = sf.fit("exp(a + b*x)", x, y, loss="poisson", start=[1, 0])
    peer = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit(tol=1e-13)
    assert (y == 0).sum() > 10
    np.testing.assert_allclose(values(fit.params), peer.params, rtol=1e-7)
    np.testing.assert_allclose(fit.cov, peer.cov_params(), rtol=1e-6)
    assert (fit.cost, fit.ssr) == pytest.approx((peer.deviance, peer.pearson_chi2), rel=1e-7)


def test_overdispersed_counts_get_wider_errors():
    x, rng = np.linspace(0, 10, 60), np.random.default_rng(9)
    y = rng.poisson(200 * np.exp(-x / 5) * rng.gamma(10, 0.1, 60))
    peer = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit(scale="X2")
    np.testing.assert_allclose(
        values(sf.fit("exp(a + b*x)", x, y, loss="poisson", start=[5, 0]).stderr), peer.bse, 1e-5
    )


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("formula", "function", "truth", "start"),
    [
        (DECAY, decay, [10, 1.5, 0], [8, 1, -1]),
        ("m*x + c", lambda x, m, c: m * x + c, [-0.4, 4], [-1, 3]),
    ],
)
def test_a_model_of_counts_stays_positive_at_its_best(formula, function, truth, start, seed):
    x = np.linspace(0, 10, 40)
    y = np.random.default_rng(seed).poisson(function(x, *truth))

    def minus_log_likelihood(params):
        mean = np.maximum(function(x, *params), 1e-300)
        return np.sum(mean - y * np.log(mean))

    fit = sf.fit(formula, x, y, loss="poisson", start=start)
    positive = {"type": "ineq", "fun": lambda params: function(x, *params)}
    peer = minimize(minus_log_likelihood, np.add(truth, 0.01), constraints=positive, tol=1e-13)
    assert fit.status == "converged"
    assert fit.predict(x).min() > 0
    assert minus_log_likelihood(values(fit.params)) < peer.fun + 1e-6


def with_outliers(clean, seed=10):
    rng = np.random.default_rng(seed)
    return clean + rng.normal(0, 0.1, len(clean)) + 3.0 * (np.arange(len(clean)) % 17 == 5)


def test_huber_matches_statsmodels():
    x = np.linspace(0, 10, 80)
    y = with_outliers(1 + 2 * x)
    fit, peer = sf.fit("a + b*x", x, y, loss="huber"), sm.RLM(y, sm.add_constant(x)).fit(tol=1e-13, conv="coefs")
    assert (abs(values(fit.params) - peer.params) < 1e-4 * peer.bse).all()
    np.testing.assert_allclose(values(fit.stderr), peer.bse, rtol=0.03)
    np.testing.assert_allclose(fit.linearisation.shares, peer.weights, atol=1e-4)


@pytest.mark.parametrize("unit", [1, 1e-12])
@pytest.mark.parametrize(("loss", "bend"), [("huber", 1.345), ("soft_l1", 1.287), ("cauchy", 2.385)])
def test_robust_fits_match_scipy_at_the_median_scale_in_any_units(loss, bend, unit):
    x = np.linspace(0, 10, 80)
    y = with_outliers(decay(x, 5, 2, 1))
    fit = sf.fit(DECAY, x, y * unit, loss=loss, start=[4 * unit, 1, 0])
    scale = np.median(abs(fit.residuals)) / 0.67448975 / unit
    peer = least_squares(lambda p: decay(x, *p) - y, [5, 2, 1], loss=loss, f_scale=bend * scale, ftol=1e-15, xtol=1e-15)
    assert fit.status == "converged"
    np.testing.assert_allclose(values(fit.params) / [unit, 1, unit], peer.x, rtol=1e-6)
    assert fit.cost / unit**2 == pytest.approx(2 * peer.cost, rel=1e-4)


@pytest.mark.parametrize("loss", ["huber", "soft_l1", "cauchy"])
def test_a_robust_fit_of_exact_points_ignores_the_one_that_is_off(loss):
    x = np.arange(12.0)
    fit = sf.fit("m*x + c", x, np.where(x == 4, 100, 2 * x + 1), loss=loss)
    assert fit.status == "converged"
    assert fit.params == pytest.approx({"m": 2, "c": 1}, abs=1e-7)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"loss": "poisson", "y": [3, -1, 2, 1]}, "negative at index 1"),
        ({"loss": "poisson", "sigma": 1}, "cannot go with sigma"),
        ({"x_sigma": 1}, "needs sigma"),
        ({"sigma": np.eye(4), "loss": "huber"}, "covariance matrix"),
        ({"sigma": np.eye(4), "x_sigma": 1}, "covariance matrix"),
        ({"sigma": np.triu(np.ones((4, 4)))}, "symmetric"),
        ({"sigma": np.ones((4, 4))}, "positive definite"),
        ({"loss": "l1"}, "'soft_l1'"),
    ],
)
def test_options_without_a_sound_meaning_are_refused(options, words):
    with pytest.raises(sf.InputError, match=words):
        sf.fit(**{"model": "m*x + c", "x": [1, 2, 3, 4], "y": [3, 1, 2, 1], **options})
