"""Other people's reference data, read from outside the repository."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDER = Path(os.environ.get("SNUGFIT_REFERENCE_DATA", ROOT.parent / "shared" / "reference"))


def reference_path(name):
    """The path of a reference file. Without it the test skips, or fails in CI."""
    path = FOLDER / name
    if not path.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no reference data at {path}; set SNUGFIT_REFERENCE_DATA")
    return path


def nist_names(kind):
    """The names of NIST's "linear" or "nonlinear" problems; one placeholder that skips if they are absent."""
    index = FOLDER / "nist" / "index.json"
    if not index.exists():
        return ["absent"]
    return [entry["name"] for entry in json.loads(index.read_text()) if entry["kind"] == kind]


def nist_problem(name):
    """A problem's index entry, with its whole "formula" and its "data" by column."""
    entries = json.loads(reference_path("nist/index.json").read_text())
    entry = next(entry for entry in entries if entry["name"] == name)
    table = np.loadtxt(reference_path(f"nist/{entry['file']}"), skiprows=entry["skip_lines"])
    data = dict(zip(entry["columns"], table.T, strict=True))
    return {**entry, "data": data, "formula": f"{entry['response']} = {entry['model']}"}


def digits(value, certified):
    """How many leading digits agree; against a certified zero, how many decimals."""
    certified = float(certified)
    return -np.log10(max(abs(value - certified) / (abs(certified) or 1.0), 1e-17))
