"""Whole processes: the command, its help and the import."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Job

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
SCRIPT = """
import sys, numpy as np, pandas as pd
from scipy.optimize import curve_fit
table = pd.read_csv(sys.argv[1], comment="#")
values, cov = curve_fit(lambda x, {names}: {formula}, table.iloc[:, {x} - 1], table.iloc[:, {y} - 1])
print(values.tolist())
"""


def python(*arguments: str) -> str:
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stdout


def command(file: str, model: str, names: str, formula: str, x: int, y: int) -> Job:
    ours = ("-m", "snugfit", "fit", str(EXAMPLES / file), model, "--x", str(x), "--y", str(y))
    script = SCRIPT.format(names=names, formula=formula, x=x, y=y)

    def check(_: str, printed: str) -> None:
        values = [entry["value"] for entry in json.loads(python(*ours, "--json"))["params"].values()]
        np.testing.assert_allclose(values, json.loads(printed), rtol=1e-4)

    theirs = partial(python, "-c", script, str(EXAMPLES / file))
    return Job(f"`snugfit fit {file} {model}`", "pandas + SciPy script", partial(python, *ours), theirs, check, 1)


def has_usage(printed: str, _: str) -> None:
    assert "Usage" in printed


def jobs() -> Iterator[Job]:
    line = command("sprint.csv", "line", "m, c", "m*x + c", 1, 2)
    yield line
    yield command("decay.csv", "a*exp(-x/tau)+c", "a, tau, c", "a*np.exp(-x/tau) + c", 1, 2)
    yield Job("`snugfit --help`", line.peer, partial(python, "-m", "snugfit", "--help"), line.theirs, has_usage, 4)
    imports = (partial(python, "-c", f"import {name}") for name in ("snugfit", "numpy"))
    yield Job("`import snugfit`", "`import numpy`", *imports, np.testing.assert_equal, 1 / 1.3)
