"""The default interval covers, stays near the textbook's on sound data, and obeys the kind of sigma."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from snugfit.uncertainty.noise import assess_noise


def assess(x, y, *, kind="relative", degree=1, **options):
    """The noise of a polynomial fit in each variable, the coefficients' directions, and the coefficients."""
    x = np.atleast_2d(x)
    design = np.vstack([np.ones(y.size), *(x**power for power in range(1, degree + 1))]).T
    q, r = np.linalg.qr(design)
    fitted = q @ (q.T @ y)
    dof = y.size - len(r)
    spread = np.linalg.norm(y - fitted) / np.sqrt(dof) if dof else np.nan
    scale = {"relative": spread, "absolute": 1.0, "auto": np.fmax(spread, 1)}[kind]
    options.setdefault("names", ["x"] if len(x) == 1 else [f"x[{index}]" for index in range(len(x))])
    noise = assess_noise(q.T, y - fitted, x=x, fitted=fitted, scale=scale, dof=dof, sigma_kind=kind, **options)
    return noise, np.linalg.inv(r), np.linalg.solve(r, q.T @ y)


def ar(rng, n_points, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal(n_points + 500))[500:]


def prediction(noise, directions, x, fitted):
    error, dof = noise.point_error(x, fitted)
    return np.hypot(noise.half_width(directions), error * stats.t.ppf(0.975, dof))


def lengths(directions):
    return np.linalg.norm(directions, axis=1)


X = np.linspace(1, 10, 100)
MIXED = np.random.default_rng(0).permutation(100)
LEVER = np.geomspace(1, 100, 20)
CELLS = {
    "growing": (LEVER, lambda rng: 0.2 * LEVER * rng.standard_normal(20)),
    "shrinking": (X, lambda rng: 3 / X * rng.standard_normal(100)),
    "correlated": (X, lambda rng: ar(rng, 100, 0.6)),
    "drifting": (X, lambda rng: ar(rng, 100, 0.9) + 0.7 * rng.standard_normal(100)),
    "both": (X, lambda rng: 0.3 * X * ar(rng, 100, 0.6)),
    "unsorted": (X[MIXED], lambda rng: ar(rng, 100, 0.6)[MIXED]),
    "by row": (X[MIXED], lambda rng: ar(rng, 100, 0.8)),
}


@pytest.mark.parametrize("cell", CELLS)
def test_intervals_cover_where_the_textbook_does_not(cell):
    x, draw = CELLS[cell]
    rng = np.random.default_rng(1)
    ours, textbook = [], []
    for _ in range(400):
        noise, directions, values = assess(x, 1 + 2 * x + draw(rng))
        miss = abs(values - [1, 2])
        ours.append(miss < noise.half_width(directions))
        textbook.append(miss < stats.t.ppf(0.975, noise.dof) * noise.scale * lengths(directions))
    assert np.mean(textbook, axis=0).min() < 0.88
    assert np.mean(ours, axis=0).min() > 0.92


@pytest.mark.parametrize(("n_points", "most"), [(8, 1.2), (100, 1.05), (1000, 1.05)])
def test_sound_data_keep_the_textbook_width_and_raise_no_alarm(n_points, most):
    x = np.linspace(1, 10, n_points)
    rng = np.random.default_rng(2)
    fits = [assess(x, 1 + 2 * x + rng.standard_normal(n_points)) for _ in range(300)]
    widening = np.array([noise.widening(directions) for noise, directions, _ in fits])
    assert widening.min() >= 1
    assert np.median(widening, axis=0).max() <= most
    assert np.mean([min(noise.uneven.p_value, noise.correlated.p_value) < 0.01 for noise, *_ in fits]) < 0.03
    assert np.mean([noise.contradiction is not None for noise, *_ in fits]) < 0.02


@pytest.mark.parametrize("shuffle", [False, True])
def test_many_points_give_the_closed_form_inflation(shuffle):
    rng = np.random.default_rng(3)
    x = np.linspace(0, 1, 50_021)
    order = rng.permutation(x.size) if shuffle else slice(None)
    noise, directions, _ = assess(x[order], (x + ar(rng, x.size, 0.8))[order])
    ratio = noise.errors(directions) / (noise.scale * lengths(directions))
    assert ratio == pytest.approx(np.sqrt(1.8 / 0.2), rel=0.1)
    assert noise.rho == pytest.approx(0.8, abs=0.02)


def test_many_uneven_points_give_the_true_errors_and_size():
    x = np.linspace(1, 10, 30_000)
    noise, directions, _ = assess(x, x**2 + 0.1 * x**2 * np.random.default_rng(4).normal(size=x.size), degree=2)
    influence = np.linalg.pinv(np.vander(x, 3, increasing=True))
    assert noise.errors(directions)[1:] == pytest.approx(lengths(influence * 0.1 * x**2)[1:], rel=0.05)
    at = np.array([2.0, 9.0])
    assert noise.point_error(at[None], at**2)[0] == pytest.approx(0.1 * at**2, rel=0.1)


def test_prediction_holds_at_the_quiet_end_and_the_noisy_one():
    rng = np.random.default_rng(5)
    x, at = X[::3], np.array([1.5, 9.5])
    inside, widths = [], []
    for _ in range(400):
        noise, directions, values = assess(x, 1 + 2 * x + 0.3 * x * rng.standard_normal(x.size))
        design = np.vander(at, 2, increasing=True)
        widths.append(prediction(noise, design @ directions, at[None], design @ values))
        inside.append(abs(1 + 2 * at + 0.3 * at * rng.standard_normal(2) - design @ values) < widths[-1])
    assert np.mean(inside, axis=0).min() > 0.92
    assert np.median(widths, axis=0)[0] < np.median(widths, axis=0)[1] / 2


def test_contradiction_names_the_cause_and_the_variable():
    rng = np.random.default_rng(6)
    x = rng.uniform(1, 10, (6, 300))
    names = ["a", "b", "c", "dose", "e", "f"]
    noise, *_ = assess(x, 5 * x[0] + x[3] ** 2 * rng.standard_normal(300) / 20, names=names)
    assert noise.contradiction == "the scatter grows with dose"
    noise, *_ = assess(x, x[0] + ar(rng, 300, 0.8), names=names)
    assert noise.contradiction == f"the residuals are correlated (rho = {noise.rho:.2f}) in the order of the rows"


def test_rows_sorted_by_y_are_not_taken_for_correlation():
    rng = np.random.default_rng(7)
    x = np.repeat(np.arange(10.0), 10)
    y = 0.1 * x + rng.standard_normal(100)
    assert assess(x[np.argsort(y)], np.sort(y))[0].correlated.p_value > 0.01


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_and_reversal_change_nothing(unit):
    y = 1 + 2 * X + 0.3 * X * ar(np.random.default_rng(8), 100, 0.6)
    noise, directions, _ = assess(X, y)
    other, other_directions, _ = assess(X[::-1] / unit, y[::-1] * unit)
    assert other.widening(other_directions) == pytest.approx(noise.widening(directions))


@pytest.mark.parametrize("size", [0.1, 10])
def test_absolute_sigmas_ignore_the_scatter(size):
    rng = np.random.default_rng(9)
    noise, directions, _ = assess(X, size * X * rng.standard_normal(100), kind="absolute")
    assert noise.half_width(directions, 0.9) == pytest.approx(stats.norm.ppf(0.95) * lengths(directions))
    assert noise.contradiction is None
    y = ar(rng, 100, 0.7)
    widths = [assess(X, factor * y, kind="absolute")[0].half_width(directions) for factor in (1, size)]
    assert widths[0] == pytest.approx(widths[1])
    assert (widths[0] > 1.5 * 1.96 * lengths(directions)).all()


def test_auto_sigmas_are_a_floor_and_give_way_to_the_scatter():
    zigzag = (-1.0) ** np.arange(100)
    noise, directions, _ = assess(X, X + 0.01 * zigzag, kind="auto")
    assert noise.half_width(directions) == pytest.approx(stats.norm.ppf(0.975) * lengths(directions))
    noise, directions, _ = assess(X, X + 5 * zigzag, kind="auto")
    expected = stats.t.ppf(0.995, 98) * noise.scale * lengths(directions)
    assert noise.half_width(directions, 0.99) == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "factor"), [("relative", np.nan), ("auto", 1.959964), ("absolute", 1.959964)])
def test_without_degrees_of_freedom_only_sigmas_give_an_interval(kind, factor):
    noise, directions, _ = assess(X[:2], X[:2] ** 2, kind=kind)
    assert noise.half_width(directions) == pytest.approx(factor * lengths(directions), nan_ok=True)
    assert noise.widening(directions) == pytest.approx(1)


@pytest.mark.parametrize("y", [np.zeros(100), 1 + 2 * X])
def test_exact_data_show_no_symptom(y):
    noise, directions, _ = assess(X, y)
    assert (noise.uneven.p_value, noise.correlated.p_value, noise.contradiction) == (1, 1, None)
    assert noise.half_width(directions).max() < 1e-13


def test_zero_and_undetermined_directions_pass_through():
    noise, *_ = assess(X, X * ar(np.random.default_rng(10), 100, 0.7))
    widths = noise.half_width(np.array([[0, 0], [np.inf, 1], [np.nan, 1]]))
    assert widths == pytest.approx([0, np.inf, np.nan], nan_ok=True)


@pytest.mark.parametrize("n_points", [3, 5, 6, 9, 129, 301, 2001, 5001])
def test_awkward_designs_give_finite_widths_no_narrower_than_the_textbook(n_points):
    rng = np.random.default_rng(n_points)
    lone = np.append(np.zeros(n_points - 1), 1)
    for x in [lone, rng.permutation(lone), np.arange(n_points) % 2.0, rng.standard_cauchy(n_points)]:
        for y in [rng.standard_cauchy(n_points), rng.normal(size=n_points).cumsum(), lone[::-1] * 1e9]:
            noise, directions, _ = assess(x, y)
            textbook = stats.t.ppf(0.975, noise.dof) * noise.scale * lengths(directions)
            assert np.isfinite(prediction(noise, directions, x[None, :2], y[:2])).all()
            assert (noise.half_width(directions) >= textbook * (1 - 1e-9)).all()


def test_weak_evidence_does_not_narrow_a_prediction_band():
    rng = np.random.default_rng(11)
    x = np.linspace(1, 10, 6)
    fits = [assess(x, 1 + 2 * x + rng.standard_normal(6))[0] for _ in range(200)]
    widths = [prediction(noise, np.zeros((6, 2)), x[None], 1 + 2 * x) / noise.scale for noise in fits]
    assert np.mean(np.min(widths, axis=1) < 0.999 * stats.t.ppf(0.975, 4)) < 0.1
