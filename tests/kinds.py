"""One fit of each kind, sound or not, for tests that every output must pass."""

import warnings
from functools import cache

import numpy as np
from reference import ROOT

import snugfit as sf

EXAMPLES = ROOT / "examples"
X = np.arange(1.0, 13)
NOISE = np.array([0.3, -0.2, -0.4, 0.5, 0.1, -0.3, 0.4, 0.2, -0.5, -0.1, 0.3, -0.2]) / 4
LINE, DECAY = 2 * X + 1 + NOISE, 9 * np.exp(-X / 4) + 1 + NOISE
AWKWARD = ["<b>x</b>", r"$\bad_$", "[red]", "=1+1"]


def decay(t, tau, a, c):
    return a * np.exp(-t / tau) + c


def looped(t, a, tau):
    return np.array([a * float(np.exp(-float(each) / float(tau))) for each in t])


def awkward(names):
    return {names[0]: X, names[1]: LINE, names[2]: np.full(12, 0.1), names[3]: [names[0], names[3]] * 6}


DAYS = np.datetime64("2024-03-01T06:00") + (X * 36).astype("m8[h]")
KINDS = {
    "line": lambda: sf.fit("m*x + c", X, LINE),
    "weighted": lambda: sf.fit("line", X, LINE, sigma=0.05 + X / 100),
    "decay": lambda: sf.fit("decay", X, DECAY, sigma=0.1, sigma_kind="absolute"),
    "started": lambda: sf.fit("a*exp(-x/tau) + c", X, DECAY, start={"a": 5, "tau": 2, "c": 0}),
    "fixed": lambda: sf.fit("a*exp(-x/tau) + c", X, DECAY, fixed={"c": 1}),
    "all_fixed": lambda: sf.fit("m*x + c", X, LINE, fixed={"m": 2, "c": 1}),
    "bound": lambda: sf.fit("m*x + c", X, LINE, bounds={"c": (2, None)}),
    "undetermined": lambda: sf.fit("a*exp(b*x + c)", X, DECAY),
    "redundant": lambda: sf.fit("a*x + b*x + c", X, LINE),
    "no_dof": lambda: sf.fit("line", [1, 2], [3, 5]),
    "exact": lambda: sf.fit("line", X, 2 * X + 1),
    "flat": lambda: sf.fit("line", X, 0 * X),
    "far": lambda: sf.fit("poly2", 1.7e9 + 60 * X, LINE + X**2),
    "tiny": lambda: sf.fit("m*x + c", X * 1e12, LINE * 1e-30),
    "left": lambda: sf.fit("log(y) = a + b*x", X, DECAY),
    "plane": lambda: sf.fit("z = a*u + b*v + c", data={"u": X, "v": X**2 % 5, "z": LINE}),
    "dates": lambda: sf.fit("line", DAYS, LINE),
    "dropped": lambda: sf.fit("line", X, np.where(X == 3, np.nan, LINE), x_range=(2, None)),
    "covariance": lambda: sf.fit("line", X, LINE, sigma=0.01 * 0.5 ** np.abs(X - X[:, None])),
    "x_sigma": lambda: sf.fit("decay", X, DECAY, sigma=0.1, x_sigma=0.05),
    "poisson": lambda: sf.fit("decay", data=EXAMPLES / "counts.csv", loss="poisson"),
    "robust": lambda: sf.fit("line", X, LINE + 9 * (X == 5), loss="huber"),
    "shared": lambda: sf.fit("decay", "time", "temperature", data=EXAMPLES / "runs.csv", by="run", shared="tau"),
    "awkward": lambda: sf.fit("line", *AWKWARD[:2], data=awkward(AWKWARD), sigma=AWKWARD[2], by=AWKWARD[3], shared="m"),
    "traced": lambda: sf.fit(decay, X, DECAY),
    "untraced": lambda: sf.fit(looped, X, DECAY, start={"a": 9, "tau": 4}),
}


@cache
def fit_of(kind):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.FitWarning)
        return KINDS[kind]()
