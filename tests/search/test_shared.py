"""Fits with shared parameters need no start, under any loss."""

import numpy as np
import pytest

import snugfit as sf

pytestmark = pytest.mark.filterwarnings("ignore::snugfit.FitWarning")


@pytest.mark.parametrize("n_groups", [3, 150])
@pytest.mark.parametrize("loss", ["squares", "poisson", "huber"])
def test_each_group_finds_its_own_peak(loss, n_groups):
    rng = np.random.default_rng(0)
    group, m = np.repeat(np.arange(n_groups), rng.integers(40, 70, n_groups)), rng.uniform(2, 8, n_groups)
    x = rng.uniform(0, 10, len(group))
    y = rng.poisson(200 * np.exp(-((x - m[group]) ** 2)) + 5)
    if loss == "huber":
        y += 500 * (rng.random(len(y)) < 0.02)
    data = {"x": x, "y": y, "group": group}
    fit = sf.fit("y = a*exp(-((x - m)/s)**2) + c", data=data, by="group", shared=["s", "c"], loss=loss)
    assert fit.params["s"] == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose([fit.params[f"m[{k}]"] for k in range(n_groups)], m, atol=0.25)


@pytest.mark.parametrize("options", [{}, {"start": {"a": 1, "c": 1, "k": 1}, "search": False}])
def test_a_point_where_the_model_fails_is_named_as_the_data_count_it(options):
    x, group = np.repeat(np.arange(1.0, 11), 3), np.tile([0, 1, 2], 10)
    x[23] = -1
    with pytest.raises(sf.InputError, match=r"log of a number that is not positive at index 23\."):
        sf.fit("y = a*log(x) + c*exp(-k*x)", data={"x": x, "y": x + group, "g": group}, by="g", shared=["k"], **options)
