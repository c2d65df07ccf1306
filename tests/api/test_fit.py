import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import curve_fit

import snugfit as sf

DECAY = "a*exp(-x/tau) + c"
START = {"a": 4, "tau": 1, "c": 0}
X = np.linspace(0, 10, 41)
Y = 5 * np.exp(-X / 2) + 1 + np.random.default_rng(0).normal(0, 0.05, 41)
SIGMA = np.linspace(0.02, 0.04, 41)
TIGHT = {"xtol": 1e-14, "ftol": 1e-14}


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def values(named):
    return np.array(list(named.values()))


@pytest.mark.parametrize(("sigma", "kind"), [(None, "auto"), (SIGMA, "absolute"), (SIGMA, "relative")])
def test_figures_match_scipy(sigma, kind):
    fit = sf.fit(DECAY, X, Y, start=START, sigma=sigma, sigma_kind=kind)
    best, cov = curve_fit(decay, X, Y, [4, 1, 1], sigma, absolute_sigma=kind == "absolute", **TIGHT)
    errors = np.sqrt(np.diag(cov))
    assert (list(fit.params), fit.status, fit.dof, fit.n_points) == (["a", "tau", "c"], "converged", 38, 41)
    np.testing.assert_allclose(values(fit.params), best, rtol=1e-7)
    np.testing.assert_allclose(values(fit.stderr), errors, rtol=1e-6)
    np.testing.assert_allclose(fit.cov, cov, rtol=1e-5)
    np.testing.assert_allclose(fit.corr, cov / np.outer(errors, errors), rtol=1e-5)
    np.testing.assert_allclose(fit.residuals, Y - decay(X, *best), atol=1e-7)
    np.testing.assert_allclose(fit.predict([[1, 2], [3, 20]]), decay(np.array([[1, 2], [3, 20]]), *best), rtol=1e-7)
    assert fit.ssr == pytest.approx(np.sum((fit.residuals / (1 if sigma is None else sigma)) ** 2), rel=1e-12)


@pytest.mark.parametrize(("size", "same_as"), [(0.01, "relative"), (1.0, "absolute")])
def test_auto_enlarges_errors_but_never_shrinks_them(size, same_as):
    auto, other = (sf.fit(DECAY, X, Y, start=START, sigma=size, sigma_kind=kind) for kind in ("auto", same_as))
    assert auto.stderr == other.stderr


def test_several_predictors_match_statsmodels():
    rng = np.random.default_rng(1)
    u, v, sigma = rng.uniform(1, 3, (3, 30))
    y = 1 + 2 * u - np.sin(v) * u + sigma * rng.normal(size=30)
    data = {"u": u, "v": v, "z": y, "s": sigma}
    fit = sf.fit("z = a + b*u + c*u*sin(v)", data=data, sigma="s", sigma_kind="relative")
    peer = sm.WLS(y, np.column_stack([np.ones(30), u, u * np.sin(v)]), sigma**-2).fit()
    np.testing.assert_allclose(values(fit.params), peer.params, rtol=1e-11)
    np.testing.assert_allclose(fit.cov, peer.cov_params(), rtol=1e-10)
    np.testing.assert_allclose(fit.predict({"v": v, "u": u}), peer.fittedvalues, rtol=1e-11)
    assert fit.r_squared == pytest.approx(peer.rsquared, rel=1e-12)


def test_left_side_transforms_y_and_its_sigma():
    fit = sf.fit("log(y) = b + m*x", X, Y, sigma=SIGMA, sigma_kind="absolute")
    best, cov = np.polyfit(X, np.log(Y), 1, w=Y / SIGMA, cov="unscaled")
    np.testing.assert_allclose(values(fit.params), best[::-1])
    np.testing.assert_allclose(fit.cov, cov[::-1, ::-1])


def test_left_side_may_hold_other_columns():
    fit = sf.fit("V/I = r0 + k*T", data={"T": X, "V": (3 + 0.5 * X) * Y, "I": Y})
    assert fit.params == pytest.approx({"r0": 3, "k": 0.5})
    assert fit.predict(2.0) == pytest.approx(4)


def test_fixed_parameter_keeps_its_value():
    fit = sf.fit(DECAY, X, Y, start=START, fixed={"c": 1})
    best, cov = curve_fit(lambda x, a, tau: decay(x, a, tau, 1), X, Y, **TIGHT)
    assert (fit.params["c"], fit.stderr["c"], fit.dof) == (1, 0, 39)
    np.testing.assert_allclose(values(fit.params)[:2], best, rtol=1e-7)
    np.testing.assert_allclose(fit.cov, np.pad(cov, (0, 1)), rtol=1e-5)


def test_every_parameter_may_be_fixed():
    fit = sf.fit(DECAY, X, Y, fixed={"a": 5, "tau": 2, "c": 1})
    assert (fit.status, fit.dof) == ("converged", 41)
    assert fit.ssr == pytest.approx(np.sum((Y - decay(X, 5, 2, 1)) ** 2))
    assert not fit.cov.any()


@pytest.mark.parametrize(
    ("name", "bounds", "edge"), [("tau", (None, 1.5), 1.5), ("a", (0, 4.5), 4.5), ("c", (-1, 0), 0)]
)
def test_a_bound_that_binds_acts_as_a_fixed_value(name, bounds, edge):
    fit, held = (
        sf.fit(DECAY, X, Y, start=START, **option) for option in ({"bounds": {name: bounds}}, {"fixed": {name: edge}})
    )
    assert fit.params[name] == edge
    assert fit.params == pytest.approx(held.params, rel=1e-9)
    assert fit.stderr == pytest.approx(held.stderr | {name: np.nan}, rel=1e-8, nan_ok=True)


def test_redundant_parameters_are_undetermined_and_the_rest_are_measured():
    with pytest.warns(sf.FitWarning, match="a and c"):
        fit = sf.fit("a*exp(b*x + c)", X, Y, start={"a": 1, "b": -0.1, "c": 1})
    best, cov = curve_fit(lambda x, a, b: a * np.exp(b * x), X, Y, [5, -0.2], **TIGHT)
    assert (fit.status, fit.dof) == ("undetermined", 39)
    assert fit.params["b"] == pytest.approx(best[1], rel=1e-6)
    assert fit.stderr == pytest.approx({"a": np.inf, "b": np.sqrt(cov[1, 1]), "c": np.inf}, rel=1e-5)


def test_as_many_points_as_parameters_leave_the_errors_unknown():
    fit = sf.fit("m*x + c", [1, 3], [2, 8])
    assert fit.params == pytest.approx({"m": 3, "c": -1})
    assert np.isnan(values(fit.stderr)).all()


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-12, 1e12), (1e19, 1e-19), (1e100, 1e-100), (1e-100, 1e100)])
def test_units_and_order_do_not_matter(x_unit, y_unit):
    plain, units = sf.fit(DECAY, X, Y, start=START), np.array([y_unit, x_unit, y_unit])
    order = np.random.default_rng(2).permutation(len(X))
    fit = sf.fit(DECAY, X[order] * x_unit, Y[order] * y_unit, start=values(START) * units)
    np.testing.assert_allclose(values(fit.params) / units, values(plain.params), rtol=1e-9)
    np.testing.assert_allclose(values(fit.stderr) / units, values(plain.stderr), rtol=1e-8)


def test_a_prefactor_whose_square_underflows_is_measured():
    x, y = X + 2000, np.exp(X / 4) + Y
    near = sf.fit("a*exp(b*(x - 2000))", x, y, start={"a": 1, "b": 0.2})
    far = sf.fit("a*exp(b*x)", x, y, start={"a": 1e-170, "b": 0.2})
    assert far.params["b"] == pytest.approx(near.params["b"], rel=1e-9)
    assert far.stderr["b"] == pytest.approx(near.stderr["b"], rel=1e-8)


def test_a_long_curve_matches_scipy():
    x = np.linspace(0, 10, 70_001)
    y = decay(x, 5, 2, 1) + np.random.default_rng(3).normal(0, 0.1, x.size)
    fit, (best, cov) = sf.fit(DECAY, x, y, start=START), curve_fit(decay, x, y, [4, 1, 1], **TIGHT)
    np.testing.assert_allclose(values(fit.params), best, rtol=1e-8)
    np.testing.assert_allclose(fit.cov, cov, rtol=1e-5)


def test_read_only_arrays_are_fitted():
    x, y = X.copy(), Y.copy()
    x.flags.writeable = y.flags.writeable = False
    assert sf.fit(DECAY, x, y, start=START).params == sf.fit(DECAY, X, Y, start=START).params


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": "a + b"}, "variable"),
        ({"model": "2*x"}, "no parameter"),
        ({"model": X}, "model comes first"),
        ({"model": "a*y = a*x"}, "both sides"),
        ({"model": "log(y - 2) = a*x"}, r"log\(y - 2\) is not finite at indices"),
        ({"start": {"tua": 1}}, "'tua'.*Did you mean 'tau'"),
        ({"start": {"x": 1}}, "a variable"),
        ({"start": {"a": np.nan}}, "finite"),
        ({"start": {"a": "one"}}, "finite"),
        ({"start": [1, 2]}, "a, tau and c"),
        ({"bounds": {"b": (0, 1)}}, "bounds names 'b'"),
        ({"bounds": {"a": 0}}, r"\(low, high\)"),
        ({"bounds": {"a": (2, 1)}}, "lower one first"),
        ({"bounds": {"a": (0, 1)}, "start": {"a": 3}}, "start of a, 3, is outside"),
        ({"fixed": ["a"]}, "its value"),
        ({"y": Y[1:]}, "41 .* 40"),
        ({"x": X[:2], "y": Y[:2]}, "only 2 points for 3 parameters"),
        ({"sigma": np.where(X == 1, 0, 1)}, "sigma.*4"),
        ({"y": np.where(X == 1, np.inf, Y)}, "infinite"),
        ({"y": Y + 1j}, "complex"),
        ({"sigma_kind": "absolute"}, "none were given"),
        ({"sigma_kind": "exact"}, "'auto', 'absolute' or 'relative'"),
        ({"weights": SIGMA}, "Use sigma"),
        ({"w": SIGMA}, "Use sigma"),
        ({"strat": {}}, "Did you mean 'start'"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_names_its_cause(changes, words):
    with pytest.raises(sf.InputError, match=words):
        sf.fit(**{"model": DECAY, "x": X, "y": Y, **changes})


def test_none_shares_nothing():
    assert sf.fit("m*x", [1, 2, 3], [2, 4, 6], shared=None).params["m"] == pytest.approx(2)


@pytest.mark.parametrize("options", [{"sigma": 1}, {"sigma": 2}, {"sigma": 1, "x_sigma": 2}, {"x_range": (1, 2)}])
def test_a_whole_number_that_is_no_position_hides_no_column(options):
    data = {"t": X, "u": Y, "z": 2 * X + 3 * Y}
    formula, expected = ("z = a*t + b*u", {"a": 2, "b": 3})
    if "x_range" in options:
        formula, expected, data = "z = a*t", {"a": 2}, data | {"z": 2 * X}
    assert sf.fit(formula, data=data, **options).params == pytest.approx(expected)
    if "x_range" not in options:
        fits = sf.fit_many(formula, data=data | {"run": np.arange(41) % 2}, by="run", **options)
        assert {name: values[0] for name, values in fits.params.items()} == pytest.approx(expected)


def test_shared_must_be_names():
    with pytest.raises(sf.InputError, match="shared is 5"):
        sf.fit("line", [1, 2, 3], [1, 2, 4], shared=5)
