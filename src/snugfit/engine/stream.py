"""One fit to points that come in pieces. The factors of the pieces merge into the factor of all of them.

If R1 and R2 are the factors of two sets of rows, the triangle of the QR decomposition of R1 stacked on R2 is the
factor of both. See Demmel, Grigori, Hoemmen and Langou, "Communication-optimal parallel and sequential QR and LU
factorizations".
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from snugfit.arrays import Floats
from snugfit.engine.drive import Results, drive
from snugfit.engine.evaluator import Totals, evaluator_for
from snugfit.engine.plan import bounds_of, check_shapes, plan_for
from snugfit.engine.problem import Problem
from snugfit.engine.rank import lengths_of
from snugfit.engine.solutions import Solutions

# One pass keeps ten digits up to this inflation, and while the data are at most this many times their residuals.
_MOST_INFLATION, _MOST_SIGNAL = 1e3, 1e6


class Measured(NamedTuple):
    """One evaluation of some points."""

    factor: Floats
    totals: Totals


# Evaluates all the points, given a Problem whose start is the trial and whose data are to be replaced, and a scale.
Measure = Callable[[Problem, float], Measured]


def measured(problem: Problem, scale: float = 0.0, *, careful: bool = False) -> Measured:
    """The evaluation of one curve at its start."""
    check_shapes(problem)
    plan = plan_for(problem)
    evaluate, factor = evaluator_for(problem, plan, 0), np.empty((plan.free.size + 1,) * 2)
    evaluate.careful = careful
    return Measured(factor, evaluate(problem.start[0], scale, factor))


def merged(parts: Iterable[Measured]) -> Measured:
    """The evaluation of all the points of these parts."""
    factors, totals = zip(*parts, strict=True)
    stack = np.triu(factors).reshape(-1, len(factors[0]))
    with np.errstate(all="ignore"):
        cost, ssr, n_used, size = np.array(totals).T.copy().sum(axis=1).tolist()
    if not np.isfinite(stack).all():
        return Measured(np.full_like(factors[0], np.nan), (cost, ssr, int(n_used), size))
    factor = np.asarray(np.linalg.qr(stack, mode="r"))
    return Measured(factor * np.where(factor.diagonal() < 0, -1.0, 1.0)[:, None], (cost, ssr, int(n_used), size))


def solve_from_factor(problem: Problem, whole: Measured) -> Solutions | None:
    """A linear fit from the evaluation at its start alone; None if that cannot give all the digits."""
    free, (_, _, n_used, size) = plan_for(problem).free, whole.totals

    def shifted(trial: Problem, scale: float) -> Measured:
        factor = whole.factor.copy()
        factor[:, -1] -= factor[:, :-1] @ (trial.start - problem.start)[0, free]
        ssr = float(factor[:, -1] @ factor[:, -1])
        return Measured(factor, (ssr, ssr, n_used, size))

    with np.errstate(all="ignore"):
        found = _driven(problem, shifted)
    is_sound = found.converged[0] and found.outcomes["inflation"][0] <= _MOST_INFLATION
    return found if is_sound and math.sqrt(size) <= _MOST_SIGNAL * math.sqrt(found.ssr[0]) else None


def solve_streamed(sample: Problem, near: Solutions, measure: Measure) -> Solutions:
    """The fit to all points, starting from a fit to some of them, in the spelling that this one was solved in.

    A robust loss keeps that fit's scale, and takes the scatter for each degree of freedom from the sample.
    """
    if sample.loss.is_robust:
        sample = replace(sample, scale=float(near.outcomes["scale"][0]))
    return _respelled(sample, near, measure) or _driven(replace(sample, start=near.params), measure)


def _respelled(sample: Problem, near: Solutions, measure: Measure) -> Solutions | None:
    """The fit in the better-conditioned model, if there is one and its answer is sound and inside the bounds."""
    working, free = near.working, near.free
    if working is None:
        return None
    fixed = sample.fixed.union(range(len(sample.model.params), len(working.params)))
    found = _driven(
        replace(sample, model=working.model, start=working.params[None], fixed=fixed, lower=None, upper=None), measure
    )
    params, errors, (lower, upper) = near.params.copy(), np.zeros(near.params.shape), sample.bounds
    params[0, free] += working.conversion @ (found.params[0] - working.params)[free]
    if not (found.converged[0] and ((lower < params[0]) & (params[0] < upper))[free].all()):
        return None
    assert found.factor is not None
    errors[0, free] = lengths_of(working.conversion @ np.linalg.inv(found.factor[:-1, :-1]))
    return Solutions(params, errors, found.outcomes, free, found.factor, replace(working, params=found.params[0]))


def _driven(sample: Problem, measure: Measure) -> Solutions:
    plan = plan_for(sample)
    results = Results.starting_at(sample.start, plan)
    on_sample = evaluator_for(sample, plan, 1) if sample.loss.is_robust else None

    def evaluate(params: Floats, scale: float, factor: Floats) -> Totals:
        if on_sample:
            on_sample(params, scale, factor)
        factor[:], totals = measure(replace(sample, start=params[None].copy()), scale)
        return totals

    drive(plan, bounds_of(sample, plan), evaluate, results, 0, on_sample.kept[0] if on_sample else None)
    found = results.solutions(plan)
    if on_sample:
        found.outcomes["scatter"] *= found.dof / max(sample.y.shape[1] - found.outcomes["rank"][0], 1)
    return found
