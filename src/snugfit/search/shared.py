"""A start for a fit with shared parameters, from searches of single groups."""

from dataclasses import replace
from typing import Any

import numpy as np

from snugfit.arrays import Floats, Ints
from snugfit.data.curves import Chosen
from snugfit.engine.blocks import Groups, as_groups
from snugfit.engine.plan import plan_for
from snugfit.engine.problem import Problem
from snugfit.engine.shared import alike_groups
from snugfit.engine.solutions import Solutions
from snugfit.engine.solve import solve
from snugfit.kernels.state import CONVERGED, NOT_FINITE, OUTCOME
from snugfit.search.bulk.passes import solve_all
from snugfit.search.domain import NotFiniteError, not_finite
from snugfit.search.landmarks import landmarks_of
from snugfit.search.reduce import plain
from snugfit.search.steps import candidates, screen
from snugfit.search.strategy import Found, rescued

_CHUNK_POINTS = 100_000
_MOST_SCOUTS = 6  # Groups fitted alone to propose the shared values.
_N_DRAWN = 16  # Proposals drawn on the scales of the data, where no group can be fitted alone.
_BETTER = 1 - 1e-6  # A cost counts as lower below this share of another.


class _Apart:
    """The groups of a Problem as a `passes.Batch`, with the best fit of each alone."""

    def __init__(self, groups: Problem) -> None:
        self.groups, self.n_fits, shape = groups, groups.n_fits, groups.start.shape
        self.solutions = Solutions(np.empty(shape), np.empty(shape), np.empty(shape[0], OUTCOME), plan_for(groups).free)
        self.sizes = np.full(shape[0], groups.y.shape[1]) if groups.edges is None else np.diff(groups.edges)

    def chunks(self, among: Ints | None = None, effort: int = 1) -> list[Chosen]:
        fits = np.arange(self.n_fits) if among is None else among
        # Groups are padded to a common length, which a Python function must not see.
        size = max(_CHUNK_POINTS // (effort * int(self.sizes.max())), 1) if self.groups.model.expression else 1
        return [fits[at : at + size] for at in range(0, len(fits), size)]

    def problem(self, fits: Chosen) -> Problem:
        ragged = self.groups.take(fits)
        if ragged.edges is None:
            return ragged
        points = ragged.edges[:-1, None] + np.arange(self.sizes[fits].max())
        last = ragged.edges[1:, None] - 1

        def padded(values: Any) -> Any:
            return None if values is None else np.moveaxis(values[0][..., np.minimum(points, last)], -2, 0).copy()

        x, y, sigma, x_sigma = map(padded, (ragged.x, ragged.y, ragged.sigma, ragged.x_sigma))
        return replace(ragged, x=x, y=np.where(points > last, np.nan, y), sigma=sigma, x_sigma=x_sigma, edges=None)

    def keep(self, fits: Chosen, problem: Problem, solutions: Solutions, constants: Floats) -> None:
        self.solutions.put(fits, solutions)


def _search_each(groups: Problem, seed: int) -> Solutions:
    batch = _Apart(groups)
    solve_all(batch, np.array([False]), search=None, seed=seed, threads=1)
    return batch.solutions


def best_shared_fit(problem: Problem, *, is_started: bool, search: bool | None, seed: int) -> Found:
    """As `best_fit`, for a SharedModel."""
    found = _best(problem, is_started, search, seed)
    if found.solutions.outcomes["status"].item(0) == NOT_FINITE:
        _refuse(found.problem, searched=search is not False)
    return found


def _refuse(problem: Problem, *, searched: bool) -> None:
    """Raise the error for the first group in which the model is not finite, with its points as the data count them."""
    model = as_groups(problem).model
    for group, points in model.by_group(problem.x[0]):
        x, y = problem.x[:, :-1].take(points, -1), problem.y.take(points, -1)
        start = problem.start.take(model.places[group], -1)
        with np.errstate(all="ignore"):
            error = not_finite(Problem(model.base, x, y, start), start, searched=searched)
        if error.points.size:
            raise NotFiniteError(error.fault, points[error.points], error.cure)


def _best(problem: Problem, is_started: bool, search: bool | None, seed: int) -> Found:
    given = None
    if is_started or search is False:
        started = problem if is_started else problem.with_start(np.nan_to_num(problem.start, nan=1.0))
        given = Found(started, solve(started))
        if search is False or (not search and given.solutions.outcomes["status"].item(0) == CONVERGED):
            return given
        is_fixed = np.isin(np.arange(problem.start.shape[1]), list(problem.fixed))
        problem = replace(problem, start=np.where(is_fixed, problem.start, np.nan))
    found = _search(problem, seed)
    if given is None:
        return found
    if not _is_better(found, given):
        return given
    return found if search else found._replace(notes=(rescued(int(given.solutions.outcomes["status"][0])),))


def _is_better(found: Found, other: Found) -> bool:
    return not np.isnan(found.solutions.cost[0]) and not found.solutions.cost[0] >= _BETTER * other.solutions.cost[0]


def _search(problem: Problem, seed: int) -> Found:
    """The best of the whole fits from each proposal for the shared values, and then from the winner's own."""
    groups = as_groups(problem)
    best, *others = (_fit_from(problem, groups, values, seed) for values in _proposals(problem, groups, seed))
    for found in others:
        best = found if _is_better(found, best) else best
    # Own parameters that are all linear have but one best value, which a fit that converged already holds.
    held = groups.batch.fixed.union(groups.model.common)
    is_settled = best.solutions.converged[0] and plan_for(replace(groups.batch, fixed=held)).is_direct
    if groups.common.size and groups.own.size and not is_settled:
        again = _fit_from(problem, groups, best.solutions.params[0, groups.model.places[0, groups.common]], seed)
        best = again if _is_better(again, best) else best
    return best


def _proposals(problem: Problem, groups: Groups, seed: int) -> list[Floats]:
    """Values for the shared parameters: the median over groups fitted alone, and those of all points as one."""
    batch, places = groups.batch, groups.model.places
    if not np.isnan(batch.start[0, groups.common]).any():
        return [batch.start[0, groups.common]]
    assert batch.edges is not None
    sizes = np.diff(batch.edges)
    lower, upper = problem.bounds
    batch = replace(batch, lower=lower[places].min(axis=0), upper=upper[places].max(axis=0))
    large = np.flatnonzero(sizes > len(groups.own) + len(groups.common))
    proposals, agree = [], False
    if large.size:
        chosen = large[np.unique(np.linspace(0, large.size - 1, _MOST_SCOUTS).astype(int))]
        scouts = _search_each(batch.take(chosen), seed)
        values = scouts.params[:, groups.common][scouts.converged]
        errors = (scouts.errors * np.sqrt(scouts.variance)[:, None])[:, groups.common]
        errors = errors[scouts.converged]
        if len(values):
            proposals.append(np.median(values, axis=0))
            agree = len(values) == len(chosen) and not (np.abs(values - proposals[0]) > 5 * errors).any()
            if not agree:
                proposals += list(
                    values[np.argsort(np.nansum(errors / (np.abs(values) + errors + 1e-300), axis=1))[:2]]
                )
    if not agree:
        pooled = replace(batch, start=batch.start[:1], edges=None)
        if not proposals:
            simple = plain(pooled)
            drawn = candidates(simple, pooled.start[0], landmarks_of(simple), np.random.default_rng(seed), _N_DRAWN)
            params, costs = screen(simple, drawn)
            proposals += list(params[costs < np.inf][:, groups.common])
        proposals.append(_search_each(pooled, seed).params[0, groups.common])
    return proposals


def _fit_from(problem: Problem, groups: Groups, common: Floats, seed: int) -> Found:
    start = groups.batch.start.copy()
    start[:, groups.common] = common
    for members, batch in alike_groups(problem, groups):
        start[members] = _search_each(replace(batch, start=start[members]), seed).params
    whole = np.empty_like(problem.start)
    whole[0, groups.model.places] = start
    started = replace(problem, start=whole)
    return Found(started, solve(started), searched=True)
