"""The working shows the figures that a person would get by hand."""

import re

import numpy as np
import pytest
from kinds import LINE, X, fit_of

import snugfit as sf
from snugfit.show.document import Equation, Facts, Grid


def table(fit, title):
    grid = next(b for b in fit.explain().blocks if isinstance(b, Grid) and title in (b.header[0], b.header[1]))
    return np.array([row[1:] for row in grid.rows if row[0] != "⋮"], dtype=float)


@pytest.mark.parametrize(("kind", "w"), [("line", X * 0 + 1), ("weighted", (0.05 + X / 100) ** -2)])
def test_a_line_follows_from_its_sums(kind, w):
    blocks = fit_of(kind).explain().blocks
    sums = next(block for block in blocks if isinstance(block, Facts))
    assert [float(text) for _, text in sums.pairs] == pytest.approx(
        [w.sum(), w @ X, w @ LINE, w @ (X * LINE), w @ X**2]
    )
    worked = [b.text.split(" = ") for b in blocks if isinstance(b, Equation) and b.text.count(" = ") == 3]
    assert [float(sides[3]) for sides in worked[:2]] == pytest.approx(np.polyfit(X, LINE, 1, w=w**0.5))
    for _, _, filled, answer in worked:
        assert eval(filled) == pytest.approx(float(answer))


def test_a_linear_model_shows_its_matrices():
    fit, design = sf.fit("a*sin(x) + b*x + c + 2*x**2", X, LINE), np.c_[np.sin(X), X, X * 0 + 1]
    best, ssr = np.linalg.lstsq(design, LINE - 2 * X**2)[:2]
    np.testing.assert_allclose(table(fit, "X'X"), design.T @ design, 1e-9)
    np.testing.assert_allclose(table(fit, "X'y")[:, 0], design.T @ (LINE - 2 * X**2), 1e-9)
    np.testing.assert_allclose(table(fit, "Solution")[:, 0], best, 1e-9)
    np.testing.assert_allclose(table(fit, "Covariance"), np.linalg.inv(design.T @ design) * ssr / 9, 1e-5)


def test_lost_digits_are_counted():
    design = np.vander(X + 2000, 3)
    expected = np.log10(np.linalg.cond(design / np.linalg.norm(design, axis=0)) ** 2)
    text = " ".join(sf.fit("poly2", X + 2000, LINE).explain().split())
    assert int(re.search(r"can lose (\d+) of", text)[1]) == round(expected)
    assert "Chebyshev" in text
    assert "can lose" not in " ".join(fit_of("line").explain().split())


def test_a_nonlinear_fit_shows_its_start_steps_and_jacobian():
    fit = fit_of("started")
    trials, (a, tau, _) = table(fit, "Trial"), fit.params.values()
    assert trials[0] == pytest.approx([((fit.data.y - 5 * np.exp(-X / 2)) ** 2).sum(), 5, 2, 0], 1e-5)
    assert trials[-2] == pytest.approx([fit.ssr, *fit.params.values()], 1e-5)
    fall = np.exp(-X / tau)
    np.testing.assert_allclose(table(fit, "a"), np.c_[fall, a * X * fall / tau**2, X * 0 + 1], 1e-5)


def test_a_searched_fit_still_has_steps_to_show():
    assert len(table(fit_of("decay"), "Trial")) > 3


def test_it_is_text_that_a_notebook_typesets():
    explanation = fit_of("line").explain()
    assert isinstance(explanation, str)
    assert "<mfrac>" in explanation._repr_html_()
    assert r"\frac" in explanation._repr_markdown_()


def test_the_working_of_many_groups_forms_only_the_covariance_that_it_shows():
    x, group = np.tile(np.arange(4.0), 250), np.repeat(np.arange(250), 4)
    data = {"x": x, "y": np.random.default_rng(0).normal(2 * x + group), "group": group}
    fit = sf.fit("m*x + c", "x", "y", data=data, by="group", shared="m")
    grid = next(block for block in fit.explain().blocks if isinstance(block, Grid) and block.header[0] == "Covariance")
    assert "root" not in vars(fit.linearisation)
    assert np.array(grid.rows)[:, 1:].astype(float) == pytest.approx(fit.cov[:12, :12], rel=1e-5)
