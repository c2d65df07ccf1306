"""The size of the noise, by which errors for unit noise become the textbook standard errors."""

from enum import StrEnum

import numpy as np

from snugfit.arrays import Floats
from snugfit.engine.problem import Loss, Problem
from snugfit.engine.solutions import Solutions
from snugfit.kernels import scaling


class SigmaKind(StrEnum):
    """How far stated sigmas are trusted."""

    AUTO = "auto"  # Scaled up, never down, to match the scatter.
    ABSOLUTE = "absolute"  # As stated.
    RELATIVE = "relative"  # Only their ratios count, as when there are none.


_RULES = {SigmaKind.AUTO: scaling.LARGER, SigmaKind.ABSOLUTE: scaling.STATED, SigmaKind.RELATIVE: scaling.SCATTER}


def scale_and_errors(problem: Problem, solutions: Solutions, kind: SigmaKind) -> tuple[Floats, Floats]:
    """The factor on each fit's errors, sqrt(chi2/dof) or 1 and NaN if nothing tells it, and its standard errors."""
    rule = scaling.COUNTS if kind is SigmaKind.AUTO and problem.loss is Loss.POISSON else _RULES[kind]
    outcomes, unit = np.ascontiguousarray(solutions.outcomes), np.ascontiguousarray(solutions.errors)
    scales, errors = np.empty(min(len(outcomes), len(unit))), np.empty(unit.shape)
    scaling.scale_errors(rule, outcomes, unit, scales, errors)
    return scales, errors
