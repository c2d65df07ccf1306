"""Bounds on a linear model that is too ill-conditioned, as it is spelled, for the solver to tell which of them bind.

Each guess at that set is a fit without bounds in which they are fixed, and such a fit can be respelled. The
guesses follow Stark and Parker, "Bounded-variable least-squares", Computational Statistics 10 (1995).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from snugfit.arrays import Floats, Ints
from snugfit.engine.problem import Problem
from snugfit.engine.solutions import Solutions

_GUESSES_PER_PARAM = 4


def within_bounds(
    problem: Problem, free: Ints, lengths: Floats, solve: Callable[[Problem], Solutions]
) -> Solutions | None:
    """The best fit of a batch of one, or None if some guess cannot be solved. `lengths` are those of J's columns."""
    lower, upper = problem.bounds
    point, held = np.clip(problem.start[0], lower, upper), frozenset[int]()

    def holding(held: frozenset[int]) -> Solutions:
        return solve(replace(problem, start=point[None], fixed=problem.fixed | held, lower=None, upper=None))

    def pulls_away(j: int) -> bool:
        freed = holding(held - {j})
        value = freed.params[0, j]
        return bool(not freed.converged[0] or (value > lower[j] if point[j] == lower[j] else value < upper[j]))

    for _ in range(_GUESSES_PER_PARAM * free.size):
        found = holding(held)
        if not found.converged[0]:
            return None
        wanted = found.params[0]
        edge = np.clip(wanted, lower, upper)
        if (outside := np.flatnonzero(edge != wanted)).size:
            shares = (edge - point)[outside] / (wanted - point)[outside]
            first = int(outside[shares.argmin()])
            point, held = np.clip(point + shares.min() * (wanted - point), lower, upper), held | {first}
            point[first] = edge[first]
            continue
        point = wanted
        if (freed := next(filter(pulls_away, sorted(held)), None)) is None:
            return _widened(found, free, lengths)
        held -= {freed}
    return None


def _widened(found: Solutions, free: Ints, lengths: Floats) -> Solutions:
    """A fit in which some of `free` were fixed, as one in which they ended on their bounds."""
    assert found.factor is not None
    is_held, errors = ~np.isin(free, found.free), found.errors.copy()
    errors[:, free[is_held]] = np.nan
    kept, factor = np.flatnonzero(np.append(~is_held, True)), np.diag(np.append(lengths, 0.0))
    factor[np.ix_(kept, kept)] = found.factor
    working = found.working
    if working is not None:
        conversion = np.eye(free.size)
        conversion[np.ix_(kept[:-1], kept[:-1])] = working.conversion
        working = replace(working, conversion=conversion)
    return Solutions(found.params, errors, found.outcomes, free, factor, working)
