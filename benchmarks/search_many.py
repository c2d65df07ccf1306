"""How often fit_many with no guess matches a full search of each curve, and for how many evaluations of the model.

Usage: python benchmarks/search_many.py [--curves N] [--seed N] [CASE ...]
"""

import argparse
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from curves import FAMILIES, Family, peaks, simulate

import snugfit as sf
from snugfit.engine import drive
from snugfit.search.bulk import passes

SLACK = 1e-5  # The share by which an ssr may exceed the other.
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
CASES = {name: Case(family) for name, family in FAMILIES.items()} | {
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


def is_worse(case: Case, fits: sf.Fits, index: int, full: sf.Fit) -> bool:
    """Whether the full search converged to a better minimum. A robust one has its own scale, so the lesser serves."""
    if full.status != "converged":
        return False
    if case.loss == "squares":
        return not fits.ssr[index] <= full.ssr * (1 + SLACK)
    if all(abs(fits.params[name][index] - value) <= APART * full.stderr[name] for name, value in full.params.items()):
        return False
    return case.loss != "poisson" or not fits[index].cost <= full.cost * (1 + SLACK)


def measure(case: Case, n_fits: int, seed: int) -> tuple[Any, ...]:
    formula, (x, y) = case.family.formula, curves_of(case, n_fits, seed)
    with patch.object(passes, "best_fit", wraps=passes.best_fit) as searches, counting() as counts:
        fits = sf.fit_many(formula, x, y, loss=case.loss, threads=1)
    worse = np.array([is_worse(case, fits, k, sf.fit(formula, x, curve, loss=case.loss)) for k, curve in enumerate(y)])
    return round(sum(counts) / n_fits), searches.call_count, worse.sum(), (worse & fits.sound).sum()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curves", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    options = parser.parse_args()
    warnings.simplefilter("ignore", sf.FitWarning)
    print(f"| {options.curves:,} curves | Evaluations for each | Full searches | Missed | Missed and marked sound |")
    for name in options.cases:
        print(
            f"| {name} | " + " | ".join(map(str, measure(CASES[name], options.curves, options.seed))) + " |", flush=True
        )
