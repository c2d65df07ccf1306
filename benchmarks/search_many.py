"""How often fit_many with no guess matches a full search of each curve, and for how many evaluations of the model.

Usage: python benchmarks/search_many.py [--curves N] [--seed N] [SET | NAME ...]

The sets are tuned, untried, unseen, formulas and unseen-formulas. In the last two, each curve has its own x, length,
units and noise.
"""

import argparse
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, islice
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import search_families
from curves import FAMILIES, Family, peaks, simulate

import snugfit as sf
from snugfit.engine import drive
from snugfit.model.formula import formula_model
from snugfit.search.bulk import passes

SLACK = 1e-5  # The share by which an ssr may exceed the other.
MOST_POINTS = 200  # In a curve of the formulas.
APART = 0.5  # Standard errors by which a parameter of a robust fit may differ.


class Case(NamedTuple):
    """Curves of a family, with a share of their points made `wild` by thirty times the noise."""

    family: Family
    loss: str = "squares"
    wild: float = 0.0
    n_points: int = 64


def varied(family: Family, **ranges: tuple[float, float]) -> Family:
    return family._replace(ranges=family.ranges | ranges)


PEAK = varied(FAMILIES["reference"], a=(15, 200), m=(3, 60), s=(0.8, 15), c=(-50, 50))
CLEAR_PEAK = varied(PEAK, a=(60, 200), m=(8, 55), s=(2, 8))
TWO = {f"{name}{k}": ends for k in (1, 2) for name, ends in {"a": (30, 100), "m": (5, 58), "s": (1.5, 6)}.items()}
DECAYS = Family(
    "a*exp(-x/t1) + b*exp(-x/t2)",
    lambda x, a, t1, b, t2: a * np.exp(-x / t1) + b * np.exp(-x / t2),
    {"a": (20, 100), "t1": (1, 5), "b": (20, 100), "t2": (10, 60)},
    1.0,
)
TUNED = {name: Case(family) for name, family in FAMILIES.items()} | {
    "two peaks": Case(peaks(2)),
    "any peak": Case(PEAK),
    "faint peak": Case(varied(PEAK, a=(5, 15))),
    "noise": Case(varied(PEAK, a=(0, 0))),
    "any two peaks": Case(varied(peaks(2), **TWO)),
    "any damped sine": Case(varied(FAMILIES["damped sine"], a=(20, 100), k=(0, 0.08), w=(0.1, 3), p=(-3, 3))),
    "two decays": Case(DECAYS),
    "wrong shape": Case(FAMILIES["Lorentzian"]._replace(formula=PEAK.formula, noise=0.2)),
    "counted peak": Case(varied(PEAK, a=(5, 100), c=(0.5, 10)), "poisson"),
    **{f"wild peak, {loss}": Case(CLEAR_PEAK, loss, 0.12) for loss in ("huber", "soft_l1", "cauchy")},
}


def written(formula: str, noise: float, **ranges: tuple[float, float]) -> Family:
    """The family of a formula; the ranges are in its parameters' order of appearance."""
    model = formula_model(formula, ("x",))
    return Family(formula, lambda x, *params: model.values(np.hstack(params), x[None]), ranges, noise)


STEP = written("a/(1 + exp(-(x - m)/w)) + c", 2, a=(20, 100), m=(8, 55), w=(0.5, 8), c=(1, 20))
LINE = written("a/(1 + ((x - m)/w)**2) + b*x + c", 2, a=(-100, 100), m=(3, 60), w=(1, 12), b=(-1, 1), c=(0, 20))
WAVE = written("a*cos(2*pi*x/T + p) + c", 2, a=(2, 20), T=(2.5, 80), p=(-3, 3), c=(-9, 9))
RISE = written("a*(exp(-x/t) - exp(-x/r)) + c", 1, a=(20, 200), t=(12, 50), r=(1, 6), c=(0.5, 5))
UNTRIED = {
    "step, 12 points": Case(STEP, n_points=12),
    "wild step, 40 points": Case(STEP, "huber", 0.15, 40),
    "line on a slope, 200 points": Case(LINE, n_points=200),
    "wild line on a slope, 100 points": Case(LINE, "cauchy", 0.1, 100),
    "faint wave, 100 points": Case(varied(WAVE, a=(1, 4)), n_points=100),
    "wild wave": Case(varied(WAVE, a=(10, 40)), "soft_l1", 0.1),
    "counted rise and fall, 128 points": Case(RISE, "poisson", n_points=128),
    "faint decay, 32 points": Case(varied(FAMILIES["decay"], a=(3, 15), tau=(2, 60)), n_points=32),
    "faint peak, 1000 points": Case(varied(PEAK, a=(1.5, 5), s=(0.2, 10)), n_points=1000),
}
PAIR = written(
    "a*exp(-((x - m)/s)**2) + b*exp(-((x - n)/t)**2)",
    1,
    a=(10, 90),
    m=(8, 30),
    s=(2, 7),
    b=(-60, 60),
    n=(30, 56),
    t=(2, 7),
)
# These were written after the search had been tuned on all the others.
UNSEEN = {
    "noise under a Lorentzian, 40 points": Case(varied(FAMILIES["Lorentzian"], a=(0, 0)), n_points=40),
    "noise under a decay": Case(varied(FAMILIES["decay"], a=(0, 0))),
    "edge of any height, even none": Case(varied(FAMILIES["edge"], a=(-12, 12), m=(3, 60), w=(1, 20))),
    "any Hill curve, 10 points": Case(varied(FAMILIES["Hill"], h=(0.6, 6), k=(4, 70)), n_points=10),
    "faint damped sine, 128 points": Case(varied(FAMILIES["damped sine"], a=(2, 20), w=(0.1, 4)), n_points=128),
    "a peak and a peak or dip, 100 points": Case(PAIR, n_points=100),
    "counted decay, 256 points": Case(
        varied(FAMILIES["decay"], a=(2, 200), tau=(1, 40), c=(0.1, 3)), "poisson", 0, 256
    ),
    "two wild decays": Case(DECAYS, "soft_l1", 0.08),
}
CASES = TUNED | UNTRIED | UNSEEN
SETS = {
    "tuned": TUNED,
    "untried": UNTRIED,
    "unseen": UNSEEN,
    "formulas": search_families.FRESH | search_families.LAST,
    "unseen-formulas": search_families.UNSEEN,
}


def curves_of(case: Case, n_fits: int, seed: int) -> tuple[Any, Any]:
    family, rng = case.family, np.random.default_rng([seed, 1])
    x, y, _ = simulate(family._replace(noise=0) if case.loss == "poisson" else family, n_fits, case.n_points, seed)
    if case.loss == "poisson":
        return x, rng.poisson(y).astype(float)
    return x, y + (rng.random(y.shape) < case.wild) * rng.normal(0, 30 * family.noise, y.shape)


@contextmanager
def counting() -> Iterator[list[int]]:
    """A list that gains the evaluations of each call to the solver."""
    counts, solve_batch = [], drive.solve_batch

    def counted(*args):
        solve_batch(*args)
        counts.append(int(args[-1]["n_evaluations"].sum()))

    with patch.object(drive, "solve_batch", counted):
        yield counts


def is_worse(loss: str, fits: sf.Fits, index: int, full: sf.Fit) -> bool:
    """Whether the full search converged to a better minimum, or with a robust loss to any other."""
    if full.status != "converged":
        return False
    if loss == "squares":
        return not fits.ssr[index] <= full.ssr * (1 + SLACK)
    if all(abs(fits.params[name][index] - value) <= APART * full.stderr[name] for name, value in full.params.items()):
        return False
    return loss != "poisson" or not (fits.status[index] == "converged" and fits[index].cost <= full.cost * (1 + SLACK))


def batch_of(name: str, n_fits: int, seed: int) -> tuple[str, dict[str, Any], Any, str]:
    """The formula, each variable, y and the loss."""
    if name in CASES:
        x, y = curves_of(CASES[name], n_fits, seed)
        return CASES[name].family.formula, {"x": x}, y, CASES[name].loss
    drawn = (search_families.simulate(name, k, 1001) for k in count(10_000 * seed))
    cases = list(islice((case for case in drawn if len(case.data["y"]) <= MOST_POINTS), n_fits))
    columns = {key: np.full((n_fits, MOST_POINTS), np.nan) for key in cases[0].data}
    for row, case in enumerate(cases):
        for key, values in case.data.items():
            columns[key][row, : len(values)] = values
    return cases[0].formula.removeprefix("y = "), columns, columns.pop("y"), "squares"


def measure(formula: str, x: dict[str, Any], y: Any, loss: str) -> list[int]:
    with patch.object(passes, "best_fit", wraps=passes.best_fit) as searches, counting() as counts:
        fits = sf.fit_many(formula, x, y, loss=loss, threads=1)
    worse = np.zeros(len(y), dtype=bool)
    for k, curve in enumerate(y):
        own = {name: np.broadcast_to(values, y.shape)[k] for name, values in x.items()}
        worse[k] = is_worse(loss, fits, k, sf.fit(formula, own, curve, loss=loss))
    return [round(sum(counts) / len(y)), searches.call_count, worse.sum(), (worse & fits.sound).sum()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curves", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("names", nargs="*", default=["tuned", "untried"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", sf.FitWarning)
    print(f"| {options.curves:,} curves | Evaluations for each | Full searches | Missed | Missed and marked sound |")
    for name in (name for given in options.names for name in SETS.get(given, [given])):
        figures = measure(*batch_of(name, options.curves, options.seed))
        print(f"| {name} | {' | '.join(map(str, figures))} |", flush=True)
