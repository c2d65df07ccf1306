"""How often a fit with no start reaches the ssr of one started at the truth, and at what cost.

Usage: python benchmarks/search_success.py [--cases N] [--first SEED] [tuned | held-out | fresh | FAMILY ...]
"""

import argparse
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from search_families import FAMILIES, FRESH, HELD_OUT, TUNED, Case, simulate

import snugfit as sf
from snugfit.engine.drive import run

SLACK = 1e-6  # The share by which an ssr may exceed the other.


@contextmanager
def counting() -> Iterator[list[int]]:
    """A list that gains the evaluations times points of each call that the search makes to the solver."""
    work: list[int] = []

    def counted(problem, plan):
        results = run(problem, plan)
        work.append(int(results.outcomes["n_evaluations"].sum()) * problem.y.shape[1])
        return results

    with patch("snugfit.search.steps.run", counted):
        yield work


def excess(case: Case) -> float:
    """The ssr with no start over that from the truth, less 1."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.FitWarning)
        started = sf.fit(case.formula, data=case.data, start=case.truth, search=False)
        try:
            return sf.fit(case.formula, data=case.data).ssr / started.ssr - 1
        except sf.InputError:
            return np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    groups = {"tuned": TUNED, "held-out": HELD_OUT, "fresh": FRESH}
    names = [name for given in options.families for name in groups.get(given, [given])]
    n_missed = 0
    print(f"{'family':30} {'calls':>6} {'work':>10}  missed: seed (points, excess)")
    for name in names:
        costs, misses = [], []
        for seed in range(options.first, options.first + options.cases):
            case = simulate(name, seed)
            with counting() as work:
                over = excess(case)
            costs.append((len(work), sum(work)))
            if not over <= SLACK:
                misses.append(f"{seed} ({len(case.data['y'])}, {over:.1g})")
        n_missed += len(misses)
        calls, total = np.median(costs, axis=0)
        print(f"{name:30} {calls:6.0f} {total:10,.0f}  {', '.join(misses)}", flush=True)
    n_cases = len(names) * options.cases
    print(f"{n_cases - n_missed} of {n_cases} reached: {1 - n_missed / n_cases:.2%}")


if __name__ == "__main__":
    main()
