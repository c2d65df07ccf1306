"""How often a fit with no start reaches the ssr of one started at the truth, and at what cost.

Usage: python benchmarks/search_success.py [--cases N] [--first SEED] [--points N] [--counts] [--opaque]
       [tuned | held-out | fresh | last | FAMILY ...]
"""

import argparse
import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from search_families import FAMILIES, FRESH, HELD_OUT, LAST, TUNED, Case, simulate

import snugfit as sf
from snugfit.engine.drive import run
from snugfit.model.formula import formula_model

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


def untraceable(case: Case) -> Callable[..., np.ndarray]:
    """The formula of one variable as a Python function that shows nothing of its inside."""
    model = formula_model(case.formula.removeprefix("y = "), ("x",))

    def function(x, *params):
        return model.values(np.array([params], dtype=float), np.array([x], dtype=float))[0]

    names = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in ("x", *model.params)]
    function.__signature__ = inspect.Signature(names)
    return function


def excess(case: Case, loss: str = "squares", *, opaque: bool = False) -> float:
    """The cost with no start over that from the truth, less 1."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.FitWarning)
        started = sf.fit(case.formula, data=case.data, start=case.truth, search=False, loss=loss)
        try:
            given = (untraceable(case), case.data["x"], case.data["y"]) if opaque else (case.formula,)
            return sf.fit(*given, data=None if opaque else case.data, loss=loss).cost / started.cost - 1
        except sf.InputError:
            return np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--counts", action="store_true", help="Poisson data and loss")
    parser.add_argument("--opaque", action="store_true", help="as Python functions that cannot be traced")
    parser.add_argument("--points", type=int, default=100_000, help="the most in a curve")
    options = parser.parse_args()
    groups = {"tuned": TUNED, "held-out": HELD_OUT, "fresh": FRESH, "last": LAST}
    names = [name for given in options.families for name in groups.get(given, [given])]
    n_missed = n_cases = 0
    print(f"{'family':30} {'calls':>6} {'work':>10}  missed: seed (points, excess)")
    for name in names:
        costs, misses = [], []
        for seed in range(options.first, options.first + options.cases):
            case = simulate(name, seed, options.points, counts=options.counts)
            if np.isnan(case.data["y"]).any() or (options.opaque and "z" in case.data):
                continue
            with counting() as work:
                over = excess(case, "poisson" if options.counts else "squares", opaque=options.opaque)
            costs.append((len(work), sum(work)))
            if not over <= SLACK:
                misses.append(f"{seed} ({len(case.data['y'])}, {over:.1g})")
        n_missed, n_cases = n_missed + len(misses), n_cases + len(costs)
        calls, total = np.median(costs or [(0, 0)], axis=0)
        print(f"{name:30} {calls:6.0f} {total:10,.0f}  {', '.join(misses)}", flush=True)
    print(f"{n_cases - n_missed} of {n_cases} reached: {1 - n_missed / n_cases:.2%}")


if __name__ == "__main__":
    main()
