"""Linear models to full accuracy: respelled where ill-conditioned, and refined where digits remain at risk."""

from dataclasses import replace

import numpy as np

from snugfit.arrays import Bools, Floats
from snugfit.engine.drive import Results, run
from snugfit.engine.plan import Plan, bounds_of, plan_for
from snugfit.engine.problem import FULL_TOLERANCE, Problem
from snugfit.engine.rank import lengths_of
from snugfit.engine.solutions import Solutions, Working
from snugfit.kernels.compensated import add_gradient, convert, find_conversions
from snugfit.kernels.state import CONVERGED, RANK_IN_DOUBT
from snugfit.model.chebyshev import Respelling, respell

# A model as spelled keeps twelve digits up to the first inflation. Up to the second its errors keep ten.
_SAFE_INFLATION, _MOST_INFLATION = 100.0, 2e5
_SHORT_CURVE = 5_000  # Up to this many points, trying the model as spelled costs less than respelling it.
_REFINE_ABOVE = 1e-11  # The estimated relative error in a parameter that calls for refinement.
_SAMPLE = 2_048  # Points of a long curve that give a start good enough for a single pass over the rest.
_PIECE = 16_384


def solve_linear(problem: Problem, plan: Plan) -> Solutions:
    """Solve a Problem that is linear in every free parameter."""
    as_spelled = None
    if problem.y.shape[1] <= _SHORT_CURVE or problem.edges is not None:
        as_spelled = run(problem, plan)
        if _is_accurate(as_spelled, plan, problem.tolerance <= FULL_TOLERANCE):
            return as_spelled.solutions(plan)
    with np.errstate(all="ignore"):
        found, sound = _solve_respelled(problem, plan)
    if sound.all():
        return found
    # Bounds that bind and directions that are flat only have a meaning in the user's own parameters.
    fallback = (as_spelled or run(problem, plan)).solutions(plan)
    fallback.put(np.flatnonzero(sound), found.take(np.flatnonzero(sound)))
    return fallback


def _is_accurate(results: Results, plan: Plan, is_full: bool) -> bool:
    """Whether fits of the model as it is spelled have all the digits that are wanted."""
    inflations = results.outcomes["inflation"]
    worst = inflations[0] if len(inflations) == 1 else np.fmax.reduce(inflations, initial=0.0)
    if not worst > _SAFE_INFLATION or worst > _MOST_INFLATION or not is_full:
        return not worst > _MOST_INFLATION
    values = results.params[:, plan.free]
    with np.errstate(all="ignore"):
        return not _at_risk(results, values, values, results.errors[:, plan.free]).any()


def _solve_respelled(problem: Problem, plan: Plan) -> tuple[Solutions, Bools]:
    """The fits without their bounds, and which of them are of full rank and inside the bounds even so."""
    spelling, free, q = respell(problem.model, problem.fixed), plan.free, plan.free.size
    frames, is_direct = _frames(problem), plan.method.n_linear == q
    conversions = _conversions(spelling, frames)
    matrices = conversions[..., 0].reshape(-1, spelling.changed.size, spelling.changed.size)
    working = _working_problem(problem, spelling, frames, matrices, q if is_direct else 0)
    results = run(_warmed(working) if is_direct else working, plan_for(working))

    outcomes = results.outcomes
    sound = (outcomes["status"] == CONVERGED) & (outcomes["rank"] != RANK_IN_DOUBT)
    roots = np.linalg.inv(np.where(sound[:, None, None], results.factors[:, :-1, :-1], np.eye(q)))
    high, errors = results.params.take(spelling.changed, axis=1), np.zeros(problem.start.shape)
    low, values = np.zeros_like(high), np.empty_like(high)
    errors[:, free] = lengths_of(matrices[:, :q, :q] @ roots)
    convert(conversions, high, low, values)
    if is_direct and problem.tolerance <= FULL_TOLERANCE and problem.cov_root is None:
        for fit in np.flatnonzero(sound & _at_risk(results, high[:, :q], values[:, :q], errors[:, free])):
            one = replace(working, start=results.params).take(slice(fit, fit + 1))
            low[fit, :q], ssr = _refine(one, spelling, roots[fit])
            outcomes["cost"][fit] = outcomes["ssr"][fit] = outcomes["scatter"][fit] = ssr
        convert(conversions, high, low, values)

    params = problem.start.copy()
    params[:, free] = values[:, :q]
    lower, upper = bounds_of(problem, plan)
    sound &= ((lower < params) & (params < upper))[:, free].all(axis=1)
    if problem.n_fits > 1:
        return Solutions(params, errors, outcomes, free), sound
    solved = Working(spelling.model, results.params[0], matrices[0, :q, :q])
    return Solutions(params, errors, outcomes, free, results.factors[0], solved), sound


def _working_problem(problem: Problem, spelling: Respelling, frames: Floats, matrices: Floats, n_zero: int) -> Problem:
    """The respelled Problem, without bounds. Its first `n_zero` changed parameters need no start."""
    start = np.concatenate([problem.start, np.broadcast_to(frames, (problem.n_fits, frames.shape[1]))], axis=1)
    start[:, spelling.changed[:n_zero]] = 0.0
    if (kept := spelling.changed[n_zero:]).size:
        start[:, kept] = _solve_each(matrices[:, n_zero:, n_zero:], problem.start[:, kept])
    fixed = problem.fixed.union(range(len(problem.model.params), start.shape[1]))
    return replace(problem, model=spelling.model, start=start, fixed=fixed, lower=None, upper=None)


def _frames(problem: Problem) -> Floats:
    """The centre and scale that take each variable to -1..1: one row for each fit, or one for all."""
    x, curves = problem.x, problem.curves
    if problem.edges is None:
        low, high = np.fmin.reduce(x, axis=2), np.fmax.reduce(x, axis=2)
    else:
        padded = np.concatenate([x[0], x[0, :, -1:] * np.nan], axis=1)
        low, high = (extreme.reduceat(padded, problem.edges, axis=1).T[:-1] for extreme in (np.fmin, np.fmax))
    frames = np.stack([low / 2 + high / 2, np.where(high > low, 2 / (high - low), 1.0)], axis=2).reshape(len(low), -1)
    return frames if len(frames) == 1 else frames[: problem.n_fits] if curves is None else frames[curves]


def _table(spelling: Respelling) -> Floats:
    n_degrees = spelling.powers.max(initial=0) + 1
    return np.empty((spelling.powers.shape[1] * n_degrees, n_degrees, 2))


def _conversions(spelling: Respelling, frames: Floats) -> Floats:
    size = spelling.changed.size
    diagonal = np.ones(size)
    diagonal[spelling.members] = 0.0
    out = np.zeros((len(frames), size**2, 2))
    out[:, :: size + 1, 0] = diagonal
    find_conversions(spelling.powers, spelling.members, spelling.mix, frames, _table(spelling), out)
    return out


def _solve_each(matrices: Floats, right: Floats) -> Floats:
    usable = np.abs(np.linalg.slogdet(matrices).logabsdet) < np.inf
    safe = np.where(usable[:, None, None], matrices, np.eye(right.shape[1]))
    return np.asarray(np.linalg.solve(safe, right[..., None])[..., 0], dtype=np.float64)


def _warmed(problem: Problem) -> Problem:
    """The Problem started from its fit to a sample of the points, if there are many."""
    stride = problem.y.shape[1] // _SAMPLE
    if stride < 8 or problem.edges is not None or problem.cov_root is not None:
        return problem
    x, y = (np.ascontiguousarray(values[..., ::stride]) for values in (problem.x, problem.y))
    sigma = None if problem.sigma is None else np.ascontiguousarray(problem.sigma[:, ::stride])
    sample = run(replace(problem, x=x, y=y, sigma=sigma), plan_for(problem))
    trusted = sample.outcomes["inflation"] < _MOST_INFLATION
    return replace(problem, start=np.where(trusted[:, None], sample.params, problem.start))


def _at_risk(results: Results, coefficients: Floats, values: Floats, errors: Floats) -> Bools:
    """Fits in which rounding, which acts as a little more noise in y, may show in some parameter."""
    outcomes = results.outcomes
    terms = np.abs(coefficients) * lengths_of(results.factors[:, :-1, :-1].transpose(0, 2, 1))
    size = terms.sum(axis=1) + outcomes["inflation"] * np.sqrt(outcomes["ssr"])
    rounding = np.finfo(float).eps * size / np.sqrt(outcomes["n_points"])
    # With many points, a parameter that is merely consistent with zero would otherwise always be at risk.
    floor = np.where(outcomes["n_points"] > _PIECE, np.sqrt(outcomes["ssr"] / outcomes["n_points"]), 0.0)
    scale = np.maximum(np.abs(values), errors * floor[:, None])
    return np.asarray((errors * rounding[:, None] > _REFINE_ABOVE * scale).any(axis=1))


def _refine(problem: Problem, spelling: Respelling, root: Floats) -> tuple[Floats, float]:
    """The correction to one fit's coefficients, which are its start, and the ssr after it."""
    changed, params = spelling.changed, problem.start[0].copy()
    coefficients, frame = params[changed], params[len(params) - 2 * len(problem.model.variables) :]
    params[changed] = 0.0
    sums, table = np.zeros((2, changed.size + 1, 2)), _table(spelling)
    for at in range(0, problem.y.shape[1], _PIECE):
        piece = slice(at, at + _PIECE)
        x, y = np.ascontiguousarray(problem.x[0, :, piece]), problem.y[0, piece]
        weights = np.ones(len(y)) if problem.sigma is None else problem.sigma[0, piece] ** -2.0
        columns = problem.model.columns(params, x)[[0, *(1 + changed)]]
        add_gradient(spelling.powers, spelling.members, frame, coefficients, x, y, weights, columns, table, sums)
    gradient = sums[0, : len(root), 0] @ root
    return root @ gradient, max(sums[0, -1, 0] - gradient @ gradient, 0.0)
