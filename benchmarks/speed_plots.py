"""A fit with its plot, against lmfit and Matplotlib: as a whole process, and for a million points."""

import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import Job, same_fit

import snugfit as sf

FORMULA = "a*exp(-x/tau) + c"
SCRIPT = """
import json, sys
import lmfit, matplotlib.pyplot as plt, numpy as np, pandas as pd
table = pd.read_csv(sys.argv[1])
model = lmfit.Model(lambda x, a, tau, c: a * np.exp(-x / tau) + c)
result = model.fit(table["y"].to_numpy(), x=table["x"].to_numpy(), a=4, tau=2, c=0)
result.plot().savefig(sys.argv[2], dpi=150)
print(json.dumps({"params": {name: {"value": p.value, "stderr": p.stderr} for name, p in result.params.items()}}))
"""


def decay(n_points):
    x = np.linspace(0, 12, n_points)
    return x, np.random.default_rng(0).normal(5 * np.exp(-x / 3) + 0.4, 0.1)


def process(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True)
    params = json.loads(done.stdout)["params"].values()
    return [param["value"] for param in params], [param["stderr"] for param in params]


def ours(x, y):
    from snugfit.show.plot import figure_bytes, plot_fit

    fit = sf.fit(FORMULA, x, y)
    figure_bytes(plot_fit(fit), "png")
    return list(fit.params.values()), list(fit.stderr.values())


def theirs(x, y):
    import lmfit
    from matplotlib import pyplot

    result = lmfit.Model(lambda x, a, tau, c: a * np.exp(-x / tau) + c).fit(y, x=x, a=4, tau=2, c=0)
    figure = result.plot()
    figure.savefig(io.BytesIO(), dpi=150)
    pyplot.close(figure)
    return [param.value for param in result.params.values()], [param.stderr for param in result.params.values()]


def jobs():
    with tempfile.TemporaryDirectory() as folder:
        table, image = Path(folder, "decay.csv"), Path(folder, "decay.png")
        np.savetxt(table, np.column_stack(decay(50)), "%.6g", ",", header="x,y", comments="")
        yield Job(
            "command with --plot, whole process",
            "pandas, lmfit, pyplot",
            lambda: process("-m", "snugfit", "fit", table, FORMULA, "--json", "--plot", image),
            lambda: process("-c", SCRIPT, table, image),
            same_fit,
            target=1 / 0.7,
        )
    x, y = decay(1_000_000)
    yield Job("fit and plot, 1e6 points", "lmfit, pyplot", lambda: ours(x, y), lambda: theirs(x, y), same_fit)
