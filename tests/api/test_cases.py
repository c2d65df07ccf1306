"""Each input on which common tools go wrong behaves as tests/cases/cases.json states, with no start."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import snugfit as sf

FOLDER = Path(__file__).parents[1] / "cases"
CASES = {case["name"]: case for case in json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))}
# The cases that have any finding, with the codes that they have.
CODES = {
    "redundant_exp_shift": ["undetermined"],
    "nan_rows": ["rows_dropped"],
    "offset_at_bound": ["at_bound", "residual_pattern"],
    "two_points_line": ["no_degrees_of_freedom"],
    "absolute_sigma": ["chi2_low"],
    "no_plateau": ["runs_to_infinity"],
}


def fit_case(case):
    """The fit, and the warnings that it emitted."""
    path, options = FOLDER / case["file"], {}
    if "sigma" in path.read_text(encoding="utf-8").splitlines()[0]:
        options = {"sigma": "sigma", "sigma_kind": "absolute"}
    with warnings.catch_warnings(record=True) as emitted:
        warnings.simplefilter("always", sf.FitWarning)
        return sf.fit(case["model"], data=path, bounds=case.get("bounds"), **options), emitted


def mentions(text, case):
    return all(re.search(rf"\b{re.escape(word)}\b", text) for word in case.get("must_mention", []))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case["expect"] != "error"])
def test_case_gives_its_answer(name):
    case = CASES[name]
    fit, emitted = fit_case(case)
    assert fit.status == {"fit": "converged", "unidentifiable": "undetermined"}[case["expect"]]
    assert [finding.code for finding in fit.findings] == CODES.get(name, [])
    assert mentions(" ".join(map(str, fit.findings)), case)
    assert len(emitted) == (case["expect"] == "unidentifiable" or name == "nan_rows")

    is_exact = case["ssr"] < 1e-28
    assert fit.ssr == (pytest.approx(0, abs=1e-24) if is_exact else pytest.approx(case["ssr"], rel=1e-6, abs=0))
    params, errors = fit.params, fit.stderr
    if name == "two_exponentials" and params["t1"] > params["t2"]:
        swapped = ["a2", "t2", "a1", "t1", "c"]
        params, errors = (dict(zip(swapped, found.values(), strict=True)) for found in (params, errors))
    for key, value in params.items():
        expected, error = case["params"].get(key), case["stderr"].get(key)
        if expected is None:
            assert errors[key] == np.inf
        elif error is None:
            assert value == pytest.approx(expected, rel=1e-9, abs=0)
            assert np.isnan(errors[key])
        elif is_exact:
            assert value == pytest.approx(expected, rel=1e-9)
            assert errors[key] < 1e-9
        else:
            assert value == pytest.approx(expected, rel=0, abs=1e-4 * error)
            assert errors[key] == pytest.approx(error, rel=1e-4, abs=0)


def test_zero_sigmas_are_refused_by_line():
    # The case counts data rows; the file has a header above them.
    with pytest.raises(sf.InputError, match=r"sigma .* lines 13, 17, 18, 19, 20 and 21"):
        fit_case(CASES["sigma_zero"])


@pytest.mark.parametrize(
    ("name", "words"),
    [("redundant_exp_shift", "a*exp(c) = 4.477 ± 0.025"), ("no_plateau", "emax/ec50 = 3.138 ± 0.017")],
)
def test_the_measurable_form_is_named(name, words):
    assert words in fit_case(CASES[name])[0].findings[0].message
