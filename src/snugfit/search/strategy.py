"""From whatever start was given to the best fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from snugfit.engine.plan import plan_for
from snugfit.engine.problem import Problem
from snugfit.engine.solutions import Solutions
from snugfit.engine.solve import solve
from snugfit.errors import Finding


class Found(NamedTuple):
    """The best fit, a batch of one, and the Problem whose start led to it."""

    problem: Problem
    solutions: Solutions
    notes: tuple[Finding, ...] = ()
    searched: bool = False


def best_fit(problem: Problem, *, is_started: bool, search: bool | None, seed: int) -> Found:
    """Solve one fit. Unless `is_started`, its start holds NaN for each parameter that was given none."""
    if not is_started:
        guess = 0.0 if plan_for(problem).is_linear else 1.0
        problem = replace(problem, start=np.where(np.isnan(problem.start), guess, problem.start))
    return Found(problem, solve(problem))
