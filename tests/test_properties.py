"""What must not change an answer: units, the order of points, batching, spelling, a start and memory layout."""

import numpy as np
import pytest

import snugfit as sf

# Each model's spellings, and for each parameter its true value and its powers of the units of x and y.
MODELS = {
    "decay": (
        ["a*exp(-x/tau) + c", "c + a/exp(x/tau)", "c - -a*exp(-1/tau)^x", "(a + c*exp(x/tau))*exp(-x/tau)"],
        {"a": (5, 0, 1), "tau": (2.5, 1, 0), "c": (1, 0, 1)},
    ),
    "peak": (
        ["h*exp(-(x - m)^2/v) + c", "c + h*exp((m - x)*(x - m)/v)", "h/exp((x² - 2*m*x + m**2)/v) + c"],
        {"h": (4, 0, 1), "m": (4.5, 1, 0), "v": (2, 2, 0), "c": (1, 0, 1)},
    ),
    "saturation": (
        ["v*x/(k + x)", "v/(1 + k/x)", "v - v*k/(x + k)", "1/(1/v + k/(v*x))"],
        {"v": (6, 0, 1), "k": (2, 1, 0)},
    ),
    "parabola": (
        ["a*x^2 + b*x + c", "c + x*(b + x*a)", "y = (a*x**3 + b*x*x)/x + c"],
        {"a": (0.2, -2, 1), "b": (-1, -1, 1), "c": (3, 0, 1)},
    ),
}


class Case:
    """Seeded noisy data from a model, and their plain fit."""

    def __init__(self, name, seed):
        self.spellings, self.table = MODELS[name]
        self.formula, self.rng = self.spellings[0], np.random.default_rng(seed)
        self.truth = {key: value for key, (value, _, _) in self.table.items()}
        self.x = np.sort(self.rng.uniform(0.2, 10, 45))
        self.curve = eval(self.formula.replace("^", "**"), {"exp": np.exp, "x": self.x, **self.truth})
        self.sigma = self.rng.uniform(0.03, 0.1, 45)
        self.y = self.curve + self.sigma * self.rng.normal(size=45)
        self.fit = sf.fit(self.formula, self.x, self.y, sigma=self.sigma)

    def check(self, other, x_unit=1.0, y_unit=1.0):
        assert other.status == "converged"
        for name, (_, x_power, y_power) in self.table.items():
            unit, error = x_unit**x_power * y_unit**y_power, self.fit.stderr[name]
            assert other.params[name] / unit == pytest.approx(self.fit.params[name], abs=1e-5 * error)
            assert other.stderr[name] / unit == pytest.approx(error, rel=1e-5)


@pytest.fixture(scope="module", params=[(name, seed) for name in MODELS for seed in range(3)], ids=str)
def case(request):
    return Case(*request.param)


@pytest.mark.parametrize("is_started", [False, True])
def test_units(case, is_started):
    for x_unit, y_unit in 10 ** case.rng.uniform(-20, 20, (4, 2)):
        start = {name: value * x_unit**i * y_unit**j for name, (value, i, j) in case.table.items()}
        options = {"sigma": case.sigma * y_unit, "start": start if is_started else None}
        case.check(sf.fit(case.formula, case.x * x_unit, case.y * y_unit, **options), x_unit, y_unit)


def test_order_of_points(case):
    for order in (slice(None, None, -1), case.rng.permutation(len(case.x))):
        case.check(sf.fit(case.formula, case.x[order], case.y[order], sigma=case.sigma[order]))


@pytest.mark.parametrize("is_started", [False, True])
def test_spelling(case, is_started):
    for formula in case.spellings:
        case.check(sf.fit(formula, case.x, case.y, sigma=case.sigma, start=case.truth if is_started else None))


def test_a_rough_or_partial_start(case):
    rough = {name: value * case.rng.uniform(0.8, 1.25) for name, value in case.truth.items()}
    for start in (rough, *({name: value} for name, value in rough.items())):
        case.check(sf.fit(case.formula, case.x, case.y, sigma=case.sigma, start=start))


@pytest.mark.parametrize("is_started", [False, True])
def test_splitting_a_batch(case, is_started):
    curves = np.vstack([case.y, case.curve + case.sigma * case.rng.normal(size=(40, len(case.x)))])
    options = {"sigma": case.sigma, "start": case.truth if is_started else None}
    whole = sf.fit_many(case.formula, case.x, curves, **options)
    parts = [sf.fit_many(case.formula, case.x, part, threads=1, **options) for part in np.split(curves, [1, 18])]
    for name in case.truth:
        joined = np.concatenate([part.params[name] for part in parts])
        # A batch may stop 0.001 standard errors from each minimum.
        assert (np.abs(joined - whole.params[name]) <= (0 if is_started else 0.002) * whole.stderr[name]).all()
        assert whole.params[name][0] == pytest.approx(case.fit.params[name], abs=0.001 * case.fit.stderr[name])


def unaligned(values):
    moved = np.zeros(values.nbytes + 1, np.uint8)[1:].view(float)
    moved[:] = values
    return moved


def test_memory_layout(case):
    for laid in (unaligned, lambda values: values.astype(">f8"), lambda values: np.repeat(values, 3)[::3]):
        case.check(sf.fit(case.formula, laid(case.x), laid(case.y), sigma=laid(case.sigma)))
