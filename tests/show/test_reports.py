"""Every format says the same, for every kind of fit, and users' text stays text."""

import io
import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from kinds import AWKWARD, KINDS, LINE, X, fit_of
from scipy import stats

import snugfit as sf
from snugfit.rounding import with_error
from snugfit.show.characters import width_of
from snugfit.show.document import Facts, Grid, Paragraph
from snugfit.show.text import as_text

STORED = Path(__file__).parent / "stored"


def words(fit):
    return " ".join(str(fit).split())


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("line.txt", str),
        ("decay.txt", str),
        ("line.md", lambda fit: fit.to_markdown(full=True)),
        ("line.tex", lambda fit: fit.to_latex(full=True)),
        ("line.explained.txt", sf.Fit.explain),
    ],
)
def test_reports_match_the_stored_text(name, draw):
    assert draw(fit_of(name.partition(".")[0])).strip() == (STORED / name).read_text(encoding="utf-8").strip()


@pytest.mark.parametrize("kind", KINDS)
def test_every_fit_is_drawn_in_every_format(kind):
    fit = fit_of(kind)
    for text in (str(fit), fit.explain()):
        assert max(map(width_of, text.splitlines())) <= 80
        assert not re.search(r"\bnan\b|± inf|np\.", text)
    for html in (fit._repr_html_(), fit.explain()._repr_html_()):
        assert ElementTree.fromstring(html).find(".//table") is not None
    latex = re.sub(r"\\[{}$]", "", fit.to_latex(full=True))
    assert (latex.count("{"), latex.count("$") % 2) == (latex.count("}"), 0)
    whole = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert {name: entry["value"] for name, entry in whole["params"].items()} == fit.params
    assert dict(fit.to_frame().select("name", "value").rows()) == fit.params
    assert all(finding.message.split()[0] in str(fit) for finding in fit.findings)
    points = fit.points()
    np.testing.assert_allclose(points["fitted"] + points["residual"], fit.data.y, atol=1e-12)
    assert fit.status in repr(fit)


def test_json_holds_the_textbook_figures():
    whole, peer = fit_of("line").to_dict(0.9), stats.linregress(X, LINE)
    half = stats.t.ppf(0.95, 10) * peer.stderr
    assert whole["params"]["m"]["stderr"] == pytest.approx(peer.stderr)
    assert whole["params"]["m"]["interval"] == pytest.approx([peer.slope - half, peer.slope + half])
    assert whole["r_squared"] == pytest.approx(peer.rvalue**2)
    assert (whole["model"], whole["status"], whole["n_points"], whole["dof"]) == ("m*x + c", "converged", 12, 10)


@pytest.mark.parametrize(
    ("kind", "name", "note"),
    [("undetermined", "a", "undetermined"), ("no_dof", "m", "error unknown"), ("bound", "c", "at bound")],
)
def test_an_unknown_error_is_never_a_number(kind, name, note):
    fit = fit_of(kind)
    assert re.search(rf"^{name} +\S+ \({note}\)", str(fit), re.MULTILINE)
    assert fit.to_dict()["params"][name]["stderr"] is None


@pytest.mark.parametrize(
    ("sigma", "kind", "phrase"),
    [
        (1.0, "auto", "not rescaled (sigma_kind auto, so absolute)"),
        (0.01, "auto", "to match the scatter (sigma_kind auto, so relative)"),
        (0.01, "absolute", "not rescaled (sigma_kind absolute)"),
        (1.0, "relative", "to match the scatter (sigma_kind relative)"),
    ],
)
def test_the_report_says_which_sigma_kind_applied(sigma, kind, phrase):
    assert phrase in words(sf.fit("line", X, LINE, sigma=sigma, sigma_kind=kind))


def test_the_report_says_what_was_read_and_done():
    assert words(fit_of("dropped")).startswith("Data 10 points used, 1 dropped, 1 outside the range of x")
    assert "days since 2024-03-02" in words(fit_of("dates"))
    assert "with finite differences" in words(fit_of("untraced"))
    assert "found by search" in words(fit_of("decay"))
    assert "Deviance" in words(fit_of("poisson"))
    assert "Correlated c0 with c1" in words(fit_of("far")) or "Correlated c1 with c2" in words(fit_of("far"))


def test_a_corrected_error_is_quoted_with_the_textbook_one_and_the_reason():
    x = np.arange(300.0)
    fit = sf.fit("m*x + c", x, x + np.convolve(np.random.default_rng(0).normal(size=319), np.ones(20), "valid"))
    m = fit.to_dict()["params"]["m"]
    assert m["error"] > 2 * m["stderr"]
    assert all(part in words(fit) for part in (with_error(m["value"], m["error"]), "Textbook error", "differ from"))


def test_hundreds_of_parameters_stay_readable_with_the_shared_ones_first():
    x, group = np.tile(X[:4], 200), np.repeat(np.arange(200), 4)
    fit = sf.fit("c + m*x", x, 2 * x + group + np.random.default_rng(0).normal(size=800), by=group, shared="m")
    assert len(str(fit).splitlines()) < 100
    assert re.search(r"interval.*\nm ", str(fit))
    assert "141 more" in str(fit)
    assert len(fit.to_frame()) == len(fit.to_dict()["params"]) == 201


def test_awkward_names_stay_text():
    fit = fit_of("awkward")
    shown = "".join(ElementTree.fromstring(fit._repr_html_()).itertext())
    assert all(name in shown and name in str(fit) for name in AWKWARD)
    markdown, latex = fit.to_markdown(full=True), fit.to_latex(full=True)
    assert all(text in markdown for text in ("&lt;b&gt;x&lt;/b&gt;", r"\$\\bad\_\$", r"\[red\]"))
    assert all(text in latex for text in (r"\textless{}b\textgreater{}", r"\$\textbackslash{}bad\_\$", "{[}red{]}"))


def test_a_fit_reaches_its_plots_and_down_weighted_points():
    fit = fit_of("line")
    assert [len(figure.axes) > 1 for figure in (fit.plot(), fit.plot_profiles(), fit.bootstrap(50).plot())] == [
        True
    ] * 3
    assert fit_of("robust").down_weighted.tolist() == [4]


def test_a_column_named_like_a_result_is_kept():
    points = sf.fit("line", "fitted", "residual", data={"fitted": X, "residual": LINE}).points()
    assert points["residual (data)"].to_list() == LINE.tolist()


def test_text_survives_control_characters_and_narrow_consoles(monkeypatch):
    assert as_text([Paragraph("a\x1b[31m\u202eb\r\nc")]) == r"a\x1b[31m\u202eb  c"
    assert max(map(width_of, as_text([Facts([("y", "温度" * 60)])], 40).splitlines())) <= 40
    assert as_text([Grid(["n", "first", "second"], [["a", "1", "2"]])], 12) == (
        "n   first\na       1\n\nn   second\na        2"
    )
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    fit = sf.fit("τ*x + c", X, LINE)
    assert (str(fit) + repr(fit) + fit.explain()).isascii()
    assert "+/-" in str(fit)


def test_the_short_forms_hold_the_results_and_findings():
    fit = sf.fit("m*x + c", data={"x": [1, 2, 3, 4], "y": [1, 2.1, 2.9, 4], "dy": [0.1] * 4})
    for text in (fit.to_markdown(), fit.to_latex()):
        assert "0.98" in text and "Findings" in text and "Status" not in text
