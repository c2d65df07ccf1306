"""The whole process of the command, against the scripts that it replaces."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import Job, same_fit

DATA = str(Path(__file__).parents[1] / "examples" / "decay.csv")
FIT = ["-m", "snugfit", "fit", DATA, "a*exp(-x/tau) + c", "--x", "1", "--y", "2", "--json"]
READ = """
import json, sys, numpy as np, pandas as pd
x, y = pd.read_csv(sys.argv[1]).to_numpy().T[:2]
def decay(x, a, tau, c): return a * np.exp(-x / tau) + c
"""
SCIPY = f"""{READ}
from scipy.optimize import curve_fit
best, cov = curve_fit(decay, x, y, (5, 3, 0.5))
print(json.dumps([best.tolist(), np.sqrt(np.diag(cov)).tolist()]))
"""
LMFIT = f"""{READ}
import lmfit, matplotlib.pyplot as plt
result = lmfit.Model(decay).fit(y, x=x, a=5, tau=3, c=0.5)
result.plot().savefig(sys.argv[2], dpi=150)
print(json.dumps([[p.value for p in result.params.values()], [p.stderr for p in result.params.values()]]))
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stdout


def same_answer(ours, theirs):
    params = json.loads(ours)["params"].values()
    same_fit([[param[key] for param in params] for key in ("value", "stderr")], json.loads(theirs))


def shows_help(ours, theirs):
    assert "Usage" in ours


def jobs():
    scipy, peer = partial(python, "-c", SCIPY, DATA), "a pandas and SciPy script"
    yield Job("snugfit fit, whole process", peer, partial(python, *FIT), scipy, same_answer, target=1)
    yield Job("snugfit --help", peer, partial(python, "-m", "snugfit", "--help"), scipy, shows_help, target=4)
    imports = (partial(python, "-c", f"import {name}") for name in ("snugfit", "numpy"))
    yield Job("import snugfit, whole process", "import numpy", *imports, np.testing.assert_equal, target=1 / 1.3)
    with tempfile.TemporaryDirectory() as folder:
        picture = str(Path(folder) / "fit.png")
        ours, theirs = partial(python, *FIT, "--plot", picture), partial(python, "-c", LMFIT, DATA, picture)
        yield Job("snugfit fit --plot", "a pandas, lmfit and Matplotlib script", ours, theirs, same_answer, 1 / 0.7)
