"""The best fit of each of many curves, with the work of the search shared between them.

1. A sample of the curves is screened against a wide library of candidates.
2. Its answers become a small library. Every other curve is refined from the entry that suits it best.
3. A fit that then looks at all doubtful is tried again from several entries of the wide library.
   One whose terms overlap is tried from the answers of the curves most like it.
4. Those that still look wrong are searched in full, the worst first, for as long as that finds better minima.
   A model that is wrong for every curve, or an image that is half noise, therefore costs only a few searches.

Which curves are searched never depends on chunks or threads.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from snugfit.arrays import Bools, Floats, Ints
from snugfit.data.curves import Chosen, indices_of
from snugfit.engine.evaluator import needs_columns
from snugfit.engine.plan import plan_for
from snugfit.engine.problem import Loss, Problem
from snugfit.engine.solutions import Solutions
from snugfit.engine.solve import solve_chunk
from snugfit.engine.threads import in_threads
from snugfit.kernels import state
from snugfit.progress import progress
from snugfit.search.bulk_checks import Look, close_looks, constant_costs, first_looks, scores, stand_out, variances
from snugfit.search.bulk_library import Library, grid_for, without_spikes
from snugfit.search.canonical import canonical
from snugfit.search.domain import NotFiniteError
from snugfit.search.reduce import plain
from snugfit.search.shapes import layout_of
from snugfit.search.steps import candidates, landmarks_of
from snugfit.search.strategy import best_fit

_SAMPLE = 128  # Curves whose answers make the small library.
_FEW = 6  # So few curves are searched sooner than a library is built.
_WIDE, _DRAWN_FROM = 1024, 8  # Entries of the wide library, and the curves that they are drawn for.
_N_STARTS = 5
_TANGLED = 4.0  # How many times a parameter's error grows with the others free, once two terms overlap.
_ALONE = 2**40  # An effort at which each curve is a chunk.
# The fruitless full searches after which fits of each look are left as they are. A search costs as much as some
# thousands of fits, so these grow in proportion to a batch only past _PATIENCE_FITS.
_PATIENCE = {Look.POOR: 12, Look.WEAK: 6, Look.NOISE: 3, Look.CLEAN: 1}
_PATIENCE_FITS = 30_000
_REWARD = 100  # Further searches that each fruitful one earns.
_NOTHING_FOUND = 0.9  # The share of a curve's variation that such a fit leaves.
_BETTER, _FRUITFUL = 1e-3, 0.1  # Falls in the score that replace a fit, and that show it was at another minimum.

Shelve = Callable[..., Library]  # Makes a library of some entries.


class Batch(Protocol):
    """Curves that are too many to hold as one Problem, and the place where their fits are kept."""

    @property
    def n_fits(self) -> int: ...

    @property
    def has_common_x(self) -> bool: ...

    def chunks(self, among: Ints | None = None, effort: int = 1) -> list[Chosen]:
        """Runs of fits that each take a moment, even at `effort` times the work of a plain fit."""

    def problem(self, fits: Chosen) -> Problem:
        """These fits, with NaN for each start that was not given."""

    def keep(self, fits: Chosen, problem: Problem, solutions: Solutions, constants: Floats) -> None:
        """Record these fits, with the cost of a constant for each."""

    def found(self, fits: Ints) -> Floats:
        """The parameters that were recorded."""


def solve_all(batch: Batch, is_started: Bools, *, search: bool | None, seed: int, threads: int | None) -> None:
    """Fit every curve. `is_started` says which have a whole start, or is one answer for all."""
    first = batch.problem(slice(0, 1))
    work = _Work(batch, seed, 1 if needs_columns(first) else threads)
    if search is False or plan_for(first).is_linear:
        work.each("Fitting", None, 1, work.from_start)
        return
    if is_started.any():
        work.each("Fitting", None if is_started.all() else np.flatnonzero(is_started), 1, work.from_start)
    wanted = np.flatnonzero(work.looks > (Look.HOPELESS if search else Look.CLEAN))
    for members in work.alike_in_x(wanted):
        work.search(members)
    work.each("Fitting", np.flatnonzero(np.isnan(work.scores)), 1, work.from_start)


class _Work:
    """The score and look of each curve's best fit so far, and the steps that improve them."""

    def __init__(self, batch: Batch, seed: int, threads: int | None) -> None:
        self.batch, self.seed, self.threads = batch, seed, threads
        self.scores = np.full(batch.n_fits, np.nan)
        self.looks = np.full(batch.n_fits, Look.POOR, dtype=np.int8)
        # The variance of the residuals, and their share of the curve's own.
        self.variances, self.unexplained = np.zeros((2, batch.n_fits))
        self.inflations = np.zeros(batch.n_fits, dtype=np.float32)
        self.searched = np.zeros(batch.n_fits, dtype=bool)
        self.usual_variance = np.inf

    def each(self, label: str, among: Ints | None, effort: int, step: Callable[[Chosen, Problem], None]) -> None:
        """Take a step with all the curves, or those chosen, a chunk at a time."""

        def run(fits: Chosen) -> int:
            with np.errstate(all="ignore"):
                step(fits, problem := self.batch.problem(fits))
            return problem.n_fits

        # A full search can be long, and only on this thread can Ctrl-C stop it.
        threads = 1 if effort == _ALONE else self.threads
        with progress(self.batch.n_fits if among is None else len(among), label) as advance:
            for n_done in in_threads(run, self.batch.chunks(among, effort), threads):
                advance(n_done)

    def from_start(self, fits: Chosen, problem: Problem) -> None:
        solutions = _settle(_with_whole_start(problem))
        constants = constant_costs(problem, solutions)
        self.batch.keep(fits, problem, solutions, constants)
        self.scores[fits], self.unexplained[fits] = scores(problem, solutions, constants), solutions.cost / constants
        self.looks[fits] = first_looks(solutions, constants)

    def from_library(self, library: Library, n_starts: int, fits: Chosen, problem: Problem) -> None:
        calm = without_spikes(problem) if problem.loss.is_robust else problem
        starts, held = library.best(calm, n_starts), sorted(problem.fixed)
        starts[:, :, held] = problem.start[:, None, held]
        # A start for only some parameters says which feature is meant. A whole one has been tried already.
        is_open = np.isnan(problem.start)
        is_hint = ~is_open & is_open.any(axis=1, keepdims=True)
        is_hint[:, [*held, *problem.model.linear(problem.fixed)]] = False
        if is_hint.any():
            hinted = np.where(is_hint[:, None], problem.start[:, None], starts)
            self.offer(fits, problem, _settle(_best_of(problem, calm.y, hinted)))
            if n_starts == 1:
                return
        self.offer(fits, problem, _settle(_best_of(problem, calm.y, starts)), strays=np.asarray(is_hint.any(axis=1)))

    def in_full(self, fits: Chosen, problem: Problem) -> None:
        solutions = solve_chunk(replace(_with_whole_start(problem), max_evaluations=1))
        if first_looks(solutions, constant_costs(problem, solutions))[0] != Look.HOPELESS:
            is_started = not np.isnan(problem.start).any()
            with suppress(NotFiniteError):
                solutions = best_fit(problem, is_started=is_started, search=True, seed=self.seed).solutions
        self.searched[fits] = True
        self.offer(fits, problem, solutions)

    def offer(self, fits: Chosen, problem: Problem, solutions: Solutions, strays: Bools | bool = False) -> None:
        """Keep those of these fits that are the first for their curves, or better.

        One that `strays` from a given start must also explain its curve, unless the fit from that start found nothing.
        """
        constants, fits = constant_costs(problem, solutions), indices_of(fits)
        score, looks = (
            scores(problem, solutions, constants),
            close_looks(problem, solutions, constants, self.usual_variance),
        )
        is_astray = strays & (looks == Look.POOR) & (self.unexplained[fits] < _NOTHING_FOUND)
        better = np.flatnonzero(~(score >= self.scores[fits] - _BETTER) & ~is_astray)
        if len(better) < len(fits):
            problem, solutions = problem.take(better), solutions.take(better)
            fits, score, looks, constants = fits[better], score[better], looks[better], constants[better]
        if len(better):
            solutions = _canonical(problem, solutions)
            self.batch.keep(fits, problem, solutions, constants)
            self.scores[fits], self.looks[fits] = score, looks
            self.inflations[fits] = solutions.outcomes["inflation"]
            self.variances[fits], self.unexplained[fits] = variances(solutions), solutions.cost / constants

    def alike_in_x(self, among: Ints) -> list[Ints]:
        """The curves in sets whose x has about the same range, so that one library can serve each set."""
        if self.batch.has_common_x or len(among) <= _FEW:
            return [among]
        low, high = np.empty((2, self.batch.n_fits))

        def measure(fits: Chosen, problem: Problem) -> None:
            low[fits], high[fits] = np.fmin.reduce(problem.x[:, 0], axis=1), np.fmax.reduce(problem.x[:, 0], axis=1)

        self.each("Sorting", among, 1, measure)
        with np.errstate(all="ignore"):
            spans, centres = np.nan_to_num([np.log2(high - low)[among], (low + high)[among] / 2], posinf=0, neginf=0)
            sizes = np.median(spans) + 2 * np.round((spans - np.median(spans)) / 2)
            kinds = sizes + 1j * np.nan_to_num(np.round((centres - np.median(centres)) / 2**sizes))
        order = np.argsort(kinds, kind="stable")
        return np.split(among[order], np.flatnonzero(np.diff(kinds[order])) + 1)

    def search(self, members: Ints) -> None:
        """Find the best fit of each of these curves."""
        self.usual_variance = np.inf
        sample = self._sample(members)
        if len(sample) <= _FEW:
            self.each("Searching", members if len(members) <= _FEW else sample, _ALONE, self.in_full)
            return
        chunks = self.batch.chunks(sample)
        problems = [self.batch.problem(fits) for fits in chunks[:: max(len(chunks) // _DRAWN_FROM, 1)]]
        with np.errstate(all="ignore"):
            shelve = partial(Library, problems[0], grid=grid_for(problems))
            wide = _candidates(problems, self.seed)
        self._screen(sample, shelve, wide, _N_STARTS)
        if len(sample) < len(members):
            self._mend(sample, shelve, 0.25)
            self._teach(sample, members, shelve, wide, problems[0].y.shape[1] - wide.shape[1])
        if len(layout_of(problems[0].model, problems[0].fixed).amplitudes) > 1:
            self._untangle(members, shelve)
        self._mend(members, shelve, 1 + len(members) / _PATIENCE_FITS)

    def _teach(self, sample: Ints, members: Ints, shelve: Shelve, wide: Floats, dof: int) -> None:
        """Fit the other members from the sample's answers, and the doubtful ones from the wide library too."""
        taught = sample[~np.isin(self.looks[sample], (Look.HOPELESS, Look.NOISE))]
        if len(taught):
            # Chance takes about one sound fit in a thousand so far past the ninth decile.
            margin = 1 + 3 / np.sqrt(max(dof, 1))
            self.usual_variance = max(margin, 1.2) * float(np.quantile(np.nan_to_num(self.variances[taught]), 0.9))
        rest, answers = np.setdiff1d(members, sample, assume_unique=True), self.batch.found(taught)
        self._screen(rest, shelve, answers, 1)
        self._screen(rest[self.looks[rest] > Look.CLEAN], shelve, np.concatenate([answers, wide]), _N_STARTS)

    def _sample(self, members: Ints) -> Ints:
        """Some curves that have enough points, scattered so that no pattern in an image can hide from them."""
        drawn = np.random.default_rng(self.seed).choice(members, min(len(members), 4 * _SAMPLE), replace=False)
        usable = np.zeros(self.batch.n_fits, dtype=bool)
        for fits in self.batch.chunks(drawn):
            problem = self.batch.problem(fits)
            usable[fits] = np.isfinite(problem.y).sum(axis=1) >= len(problem.model.params) - len(problem.fixed)
            usable[fits] &= ~np.isinf(problem.y).any(axis=1)
        return np.sort(drawn[usable[drawn]][:_SAMPLE])

    def _screen(self, among: Ints, shelve: Shelve, entries: Floats, n_starts: int) -> None:
        entries = entries[~np.isnan(entries).any(axis=1)]
        if len(among) and len(entries):
            with np.errstate(all="ignore"):
                library = shelve(entries)
            if len(library.entries):
                self.each("Searching", among, 2 * n_starts, partial(self.from_library, library, n_starts))

    def _untangle(self, members: Ints, shelve: Shelve) -> None:
        """Terms that overlap can share a curve in several ways, all of which look sound. Other curves show those ways.

        The most tangled fits go first, then those that scatter most, each for as long as some get better.
        """
        members = members[~np.isin(self.looks[members], (Look.HOPELESS, Look.NOISE))]
        tangled = members[self.inflations[members] > _TANGLED]
        for queue, doubts in ((tangled, self.inflations), (members, self.variances)) if len(tangled) else ():
            answers = self.batch.found(np.random.default_rng(self.seed).permutation(tangled)[:_WIDE])
            queue, size, is_fruitful = queue[np.argsort(-doubts[queue], kind="stable")], _SAMPLE, True
            while is_fruitful and len(queue):
                tried, queue = np.split(queue, [size])
                before = self.scores[tried]
                self._screen(np.sort(tried), partial(shelve, alike=1.0), answers, 2 * _N_STARTS)
                is_fruitful, size = bool((self.scores[tried] < before - _FRUITFUL).any()), 2 * size

    def _mend(self, members: Ints, shelve: Shelve, patience: float) -> None:
        """Search in full among the fits of each look. What a search finds is offered to the others at once."""
        for look, tries in _PATIENCE.items():
            queue = members[(self.looks[members] == look) & ~self.searched[members]]
            queue = queue[np.argsort(-self.unexplained[queue] * (-1 if look is Look.NOISE else 1), kind="stable")]
            credit, size = int(tries * patience), 2
            while credit > 0 and len(queue):
                tried, queue = np.split(queue, [min(size, credit)])
                before = self.scores[tried]
                self.each("Searching in full", tried, _ALONE, self.in_full)
                fruitful = tried[~(self.scores[tried] > before - _FRUITFUL) & (self.looks[tried] != Look.NOISE)]
                fruitful = fruitful[np.isfinite(self.scores[fruitful])]
                credit, size = credit - len(tried) + _REWARD * len(fruitful), 2 * size
                self._screen(queue, shelve, self.batch.found(fruitful), 1)
                queue = queue[self.looks[queue] >= look]


def _with_whole_start(problem: Problem) -> Problem:
    """The Problem with a plain guess for each start that is missing."""
    if not np.isnan(problem.start).any():
        return problem
    guess = np.ones(problem.start.shape[1])
    guess[list(problem.model.linear(problem.fixed))] = 0.0
    return _with_amplitudes(replace(problem, start=np.where(np.isnan(problem.start), guess, problem.start)))


def _with_amplitudes(problem: Problem) -> Problem:
    """The Problem started from least-squares values of its linear parameters, if its solver cannot find those."""
    if plan_for(problem).method.n_linear or not problem.model.linear(problem.fixed):
        return problem
    squares = replace(problem, loss=Loss.SQUARES, scale=None, x_sigma=None, max_evaluations=2)
    return replace(problem, start=solve_chunk(squares).params)


def _best_of(problem: Problem, calm_y: Floats, starts: Floats) -> Problem:
    """The Problem started from where the best of each curve's starts, (n_fits, n_starts, n_params), gets in a dash.

    Amplitudes are first taken from `calm_y`, which has no outliers.
    """
    n_fits, n_starts, n_params = starts.shape
    curves = np.repeat(np.arange(n_fits), n_starts) if n_starts > 1 else None
    race = _with_amplitudes(replace(problem, y=calm_y, start=starts.reshape(-1, n_params), curves=curves))
    if n_starts == 1:
        return replace(race, y=problem.y)
    # Under the milder robust losses, a narrow peak on one wild point could win.
    race = replace(race, y=problem.y, loss=Loss.CAUCHY if problem.loss.is_robust else problem.loss)
    found = solve_chunk(replace(race, max_evaluations=_budget(problem) // 4))
    winners = scores(race, found).reshape(n_fits, n_starts).argmin(axis=1) + n_starts * np.arange(n_fits)
    return replace(problem, start=found.params[winners])


def _budget(problem: Problem) -> int:
    """Evaluations that are plenty for an ordinary fit. Reweighted ones need more."""
    return (10 if problem.loss is Loss.SQUARES else 30) * (len(problem.model.params) + 1)


def _settle(problem: Problem) -> Solutions:
    """Solve from the start. A fit to mere noise can wander for thousands of steps, so it is stopped early."""
    if plan_for(problem).is_linear:
        return solve_chunk(problem)
    solutions = solve_chunk(replace(problem, max_evaluations=_budget(problem)))
    slow = np.flatnonzero(solutions.outcomes["n_evaluations"] >= _budget(problem))
    if len(slow):
        so_far = solutions.take(slow)
        slow = slow[stand_out(so_far, constant_costs(problem.take(slow), so_far))]
    if len(slow):
        solutions.put(slow, solve_chunk(problem.take(slow)))
    return solutions


def _canonical(problem: Problem, solutions: Solutions) -> Solutions:
    """The same fits as a person would write them, or as near as can be to the starts that were given."""
    near = None if np.isnan(problem.start[:, solutions.free]).all() else problem.start
    params = canonical(problem, solutions.params, near)
    moved = np.flatnonzero((params != solutions.params).any(axis=1) & (solutions.outcomes["status"] < state.NOT_FINITE))
    if len(moved):
        solutions.put(moved, _settle(replace(problem, start=params).take(moved)))
    return solutions


def _candidates(problems: list[Problem], seed: int) -> Floats:
    """The starts that a full search would draw for several of these curves, mixed."""
    rng, drawn = np.random.default_rng(seed), []
    curves = [(problem, fit) for problem in problems for fit in range(problem.n_fits)]
    n_each = (_WIDE if problems[0].model.expression else _WIDE // 4) // min(len(curves), _DRAWN_FROM)
    for place in rng.permutation(len(curves))[:_DRAWN_FROM]:
        problem, fit = curves[place]
        one = plain(problem.take(slice(fit, fit + 1)))
        known = np.where([index in one.fixed for index in range(one.start.shape[1])], one.start[0], np.nan)
        drawn.append(candidates(one, known, landmarks_of(one), rng, n_each))
    return rng.permutation(np.concatenate(drawn))
