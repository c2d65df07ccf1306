"""The size of the noise, by which errors for unit noise become the textbook standard errors."""

from enum import StrEnum

import numpy as np

from snugfit.arrays import Floats
from snugfit.engine.problem import Loss, Problem
from snugfit.engine.solutions import Solutions

# Counts are taken as Poisson unless they scatter by this many standard deviations more than that allows.
_OVERDISPERSED = 4.0


class SigmaKind(StrEnum):
    """How far stated sigmas are trusted."""

    AUTO = "auto"  # Scaled up, never down, to match the scatter.
    ABSOLUTE = "absolute"  # As stated.
    RELATIVE = "relative"  # Only their ratios count, as when there are none.


def noise_scale(problem: Problem, solutions: Solutions, kind: SigmaKind) -> Floats:
    """The factor on each fit's errors: sqrt(chi2/dof) or 1, and NaN if nothing tells it."""
    outcomes = solutions.outcomes
    if kind is SigmaKind.ABSOLUTE:
        return np.ones(len(outcomes))
    dof = solutions.dof
    spare = np.where(dof > 0, dof, np.nan)
    scale: Floats = np.sqrt(outcomes["scatter"] / spare)
    if kind is SigmaKind.RELATIVE:
        return scale
    if problem.loss is Loss.POISSON:
        # Few counts inflate the deviance, and a stray count Pearson's sum, so both must be too large.
        excess = (np.minimum(outcomes["cost"], outcomes["ssr"]) - spare) / np.sqrt(2 * spare)
        return np.where(excess > _OVERDISPERSED, scale, 1.0)
    return np.fmax(scale, 1.0)


def scaled(errors: Floats, scale: Floats) -> Floats:
    """Errors, (n_fits, n_params), times each fit's scale. Those that are zero or infinite stay so."""
    return np.multiply(errors, scale[:, None], out=errors.copy(), where=np.isfinite(errors) & (errors != 0))
