"""A start for a fit with shared parameters, from searches of single groups."""

from dataclasses import replace

import numpy as np

from snugfit.arrays import Floats
from snugfit.engine.blocks import Groups, as_groups
from snugfit.engine.problem import Problem
from snugfit.engine.shared import alike_groups
from snugfit.engine.solutions import Solutions, Status, joined
from snugfit.engine.solve import solve
from snugfit.errors import Finding
from snugfit.search.reduce import plain
from snugfit.search.steps import candidates, landmarks_of, screen
from snugfit.search.strategy import Found, best_fit

_MOST_SCOUTS = 7  # Groups fitted alone to propose the shared values.
_N_DRAWN = 16  # Proposals drawn on the scales of the data, where no group can be fitted alone.
_BETTER = 1 - 1e-6  # A cost counts as lower below this share of another.
_RESCUED = Finding("start_replaced", "The given start led to no sound fit, so a search replaced it.")


def _search_each(batch: Problem, seed: int) -> Solutions:
    ones = (batch.take(slice(fit, fit + 1)) for fit in range(batch.n_fits))
    return joined([best_fit(one, is_started=False, search=None, seed=seed).solutions for one in ones])


def best_shared_fit(problem: Problem, *, is_started: bool, search: bool | None, seed: int) -> Found:
    """As `best_fit`, for a SharedModel."""
    given = None
    if is_started or search is False:
        started = replace(problem, start=np.nan_to_num(problem.start, nan=1.0))
        given = Found(started, solve(started))
        if search is False or (not search and given.solutions.status[0] is Status.CONVERGED):
            return given
        is_fixed = np.isin(np.arange(problem.start.shape[1]), list(problem.fixed))
        problem = replace(problem, start=np.where(is_fixed, problem.start, np.nan))
    found = _search(problem, seed)
    if given is None:
        return found
    if not _is_better(found, given):
        return given
    return found if search else found._replace(notes=(_RESCUED,))


def _is_better(found: Found, other: Found) -> bool:
    return not np.isnan(found.solutions.cost[0]) and not found.solutions.cost[0] >= _BETTER * other.solutions.cost[0]


def _search(problem: Problem, seed: int) -> Found:
    """The best of the whole fits from each proposal for the shared values, and then from the winner's own."""
    groups = as_groups(problem)
    best, *others = (_fit_from(problem, groups, values, seed) for values in _proposals(problem, groups, seed))
    for found in others:
        best = found if _is_better(found, best) else best
    if groups.common.size and groups.own.size:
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
        errors = (scouts.errors * np.sqrt(scouts.ssr / np.maximum(scouts.dof, 1))[:, None])[:, groups.common]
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
