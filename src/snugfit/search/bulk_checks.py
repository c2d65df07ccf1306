"""How good each fit of a batch looks, judged without trying another start."""

from dataclasses import replace
from enum import IntEnum
from functools import lru_cache

import numpy as np

from snugfit.arrays import Bools, Floats, Ints
from snugfit.engine.plan import NO_MATRIX
from snugfit.engine.problem import Loss, Problem
from snugfit.engine.solutions import Solutions
from snugfit.engine.solve import solve
from snugfit.expr.derivative import derivatives
from snugfit.expr.graph import symbol
from snugfit.kernels import state
from snugfit.kernels.survey import VARIATION_SCRATCH, variation
from snugfit.model.model import Model

# Residuals' correlation with their neighbours, in its standard errors, that is a hint or a sign of a wrong minimum.
# Sound fits pass these about 3 times in 1,000 and once in 10,000.
_HINT, _SIGN = 2.3, 3.4
# Noise alone gives a term an amplitude of up to five standard errors, wherever it fits best.
_FIRM_AMPLITUDE = 7.0
# Below this gain in variances, a wrong shape can leave no pattern: a dip at one end passes for a peak at the other.
_PLAIN_SIGNAL = 600.0
_ROUNDING = 1e-20  # A cost below this share of a constant's is as good as zero.


class Look(IntEnum):
    """What a fit looks like, from the least suspect to the most."""

    HOPELESS = 0  # The data allow no fit at all.
    CLEAN = 1
    UNSURE = 2  # A hint of a pattern in the residuals, or too much noise to see one.
    NOISE = 3  # Little better than a constant, with no pattern left.
    WEAK = 4  # Not converged, or with a term so faint that it may have settled on noise.
    POOR = 5  # A pattern in the residuals, or far more scatter than other curves have.


def constant_costs(problem: Problem, solutions: Solutions) -> Floats:
    """The cost of the best constant for each curve, under the loss and robust scale of its fit."""
    if problem.loss is Loss.SQUARES and problem.cov_root is None:
        costs = np.empty(problem.n_fits)
        variation(problem.y, NO_MATRIX if problem.sigma is None else problem.sigma, np.empty(VARIATION_SCRATCH), costs)
        return costs
    present = np.isfinite(problem.y)
    means = problem.y.sum(axis=1, where=present, keepdims=True) / np.maximum(present.sum(axis=1, keepdims=True), 1)
    level = _level(problem.model.variables)
    constant = Problem(level, problem.x, problem.y, means, problem.sigma, cov_root=problem.cov_root, loss=problem.loss)
    if not problem.loss.is_robust:
        return solve(replace(constant, tolerance=problem.tolerance)).cost
    return _at_own_scales(replace(constant, tolerance=problem.tolerance), solutions)


def _at_own_scales(problem: Problem, solutions: Solutions) -> Floats:
    """The least costs of a robust Problem, with each curve's scale held at that of its solution."""
    scales = np.where(solutions.outcomes["scale"] < np.inf, solutions.outcomes["scale"], 1.0)
    sigma = scales[:, None] * (np.ones_like(problem.y[:1]) if problem.sigma is None else problem.sigma)
    x_sigma = None if problem.x_sigma is None else scales[:, None, None] * problem.x_sigma
    return np.asarray(solve(replace(problem, sigma=sigma, x_sigma=x_sigma, scale=1.0)).cost * scales**2)


@lru_cache(maxsize=16)
def _level(variables: tuple[str, ...]) -> Model:
    return Model("a constant", ("a constant",), variables, symbol("a constant"))


def scores(problem: Problem, solutions: Solutions, constants: Floats | float = 0.0) -> Floats:
    """Minus twice the log likelihood, by which fits of one curve compare; a little more for one that is not sound.

    Robust fits all compare under Cauchy's loss. Under a milder one wild points are most of the cost, so a fit
    would gain by missing the curve, which widens its scale, or by putting a narrow peak on one of them.
    """
    outcomes = solutions.outcomes
    if problem.loss is Loss.POISSON:
        score = outcomes["cost"]
    elif problem.loss.is_robust:
        cost = solutions.cost
        if problem.loss is not Loss.CAUCHY:
            held = frozenset(range(len(problem.model.params)))
            cost = _at_own_scales(replace(problem, start=solutions.params, fixed=held, loss=Loss.CAUCHY), solutions)
        score = cost / outcomes["scale"] ** 2 + 2 * outcomes["n_points"] * np.log(outcomes["scale"])
    else:
        score = outcomes["n_points"] * np.log(outcomes["cost"] + _ROUNDING * constants + np.finfo(float).tiny)
    return np.asarray(np.fmin(score + 0.01 * outcomes["status"], np.inf))


def variances(solutions: Solutions) -> Floats:
    """The square of each fit's scatter."""
    return np.asarray(solutions.outcomes["scatter"] / np.maximum(solutions.dof, 1))


def stand_out(solutions: Solutions, constants: Floats) -> Bools:
    """Which fits beat a constant by more than the best of many tries on noise would."""
    dof, n_points = np.maximum(solutions.dof, 1), solutions.outcomes["n_points"]
    evidence = dof * np.log1p((constants - solutions.cost) / solutions.outcomes["scatter"])
    return np.asarray(evidence > 2.5 * (np.log(n_points) + solutions.free.size + 1))


def first_looks(solutions: Solutions, constants: Floats) -> Ints:
    """Each fit's `Look`, as far as it can be told without the residuals."""
    looks = np.where(stand_out(solutions, constants), np.where(solutions.converged, Look.CLEAN, Look.WEAK), Look.NOISE)
    status = solutions.outcomes["status"]
    looks[status == state.NOT_FINITE] = Look.POOR
    looks[(status == state.TOO_FEW_POINTS) | ~np.isfinite(constants)] = Look.HOPELESS
    return looks


def close_looks(problem: Problem, solutions: Solutions, constants: Floats, usual_variance: float) -> Ints:
    """Each fit's `Look`. A variance above `usual_variance` is suspect."""
    looks, variance = first_looks(solutions, constants), variances(solutions)
    amplitudes = _amplitudes(problem.model.outline, problem.fixed)
    sizes = np.abs(solutions.params[:, amplitudes]) / solutions.errors[:, amplitudes]
    is_faint = ~(sizes.min(axis=1, initial=np.inf) > _FIRM_AMPLITUDE * np.sqrt(variance))
    is_faint |= constants - solutions.cost < 2 * _FIRM_AMPLITUDE**2 * variance
    pattern = np.where(solutions.cost > _ROUNDING * constants, _pattern(problem, solutions), 0.0)
    is_poor = (pattern > _SIGN) | (pattern < -_SIGN - 1) | ((variance > usual_variance) & (looks != Look.NOISE))
    is_unsure = (pattern > _HINT) | (constants - solutions.cost < _PLAIN_SIGNAL * variance)
    found = np.where(is_poor, Look.POOR, np.where(is_unsure, Look.UNSURE, Look.CLEAN))
    looks[(looks == Look.CLEAN) & is_faint] = Look.WEAK
    return np.where(looks == Look.HOPELESS, looks, np.maximum(looks, found))


@lru_cache(maxsize=256)
def _amplitudes(model: Model, fixed: frozenset[int]) -> list[int]:
    """The linear parameters whose terms have other free parameters in them."""
    if model.expression is None:
        return []
    linear = model.linear(fixed)
    free = {name for index, name in enumerate(model.params) if index not in fixed}
    terms = derivatives(model.expression, [model.params[index] for index in linear])
    return [index for index, term in zip(linear, terms, strict=True) if term.names & free]


def _pattern(problem: Problem, solutions: Solutions) -> Floats:
    """The correlation of neighbouring residuals, in standard errors. Neighbours are in x, or else as stored."""
    fitted, x = problem.model.values(solutions.params, problem.x), problem.x
    residuals = problem.y - fitted
    if problem.sigma is not None:
        residuals /= problem.sigma
    if problem.loss is Loss.POISSON:
        residuals /= np.sqrt(np.maximum(fitted, 1.0))
    if problem.loss.is_robust:
        reach = 2 * solutions.outcomes["scale"][:, None]
        residuals = residuals.clip(-reach, reach)
    if x.shape[1] == 1 and (x[:, 0, 1:] < x[:, 0, :-1]).any():
        residuals = np.take_along_axis(residuals, x[:, 0].argsort(axis=1, kind="stable"), axis=1)
    np.putmask(residuals, np.isnan(residuals), 0.0)
    correlation = np.vecdot(residuals[:, 1:], residuals[:, :-1]) / np.vecdot(residuals, residuals)
    return np.asarray(correlation * np.sqrt(solutions.outcomes["n_points"]))
