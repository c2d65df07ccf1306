"""The search's view of a Python function that has no expression: no roles, and linear parameters found by trial."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from snugfit.arrays import Floats
from snugfit.engine.problem import Problem
from snugfit.model.model import Model
from snugfit.search.sketch import Sketch

_N_PROBES = 24
_STRAIGHT_WITHIN = 1e-9


def draw_blindly(sketch: Sketch, names: Iterable[str]) -> None:
    """Give these parameters any of the scales that the data hold: a place, a width, a rate, a height or 1."""
    rng, n = sketch.rng, sketch.n
    for name in sorted(names):
        variable = int(rng.integers(len(sketch.places)))
        centre, other = sketch.places[variable, :2]
        width, rate = np.abs(other - centre), sketch.marks.frequencies(rng, n, variable)
        rough = [np.ones(n), np.ones(n), width, width, 1 / width, 1 / width, centre, sketch.heights]
        scales = [centre, centre, rate, 2 * np.pi / rate, rate / (2 * np.pi), *(rough * sketch.about(0.8, 0.2))]
        sketch.assign(name, np.array(scales)[rng.integers(len(scales), size=n), np.arange(n)])


@dataclass(frozen=True, eq=False, kw_only=True)
class _Probed(Model):
    """A model that has been seen to be linear in some parameters."""

    inner: Model
    straight: tuple[int, ...]

    @property
    def rank_tolerance(self) -> float:
        return self.inner.rank_tolerance

    def linear(self, fixed: frozenset[int] = frozenset()) -> tuple[int, ...]:
        return tuple(j for j in self.straight if j not in fixed)

    def values(self, params: Floats, x: Floats) -> Floats:
        return self.inner.values(params, x)

    def columns(self, params: Floats, x: Floats, *, slopes: bool = False) -> Floats:
        return self.inner.columns(params, x, slopes=slopes)


def probed(problem: Problem, sketch: Sketch) -> Problem:
    """The Problem with a model that knows its linear parameters, given a sketch of candidates to try it at."""
    model, x = problem.model, problem.x[0]
    draw_blindly(sketch, sketch.open)
    points = sketch.params.T[:_N_PROBES]
    base = model.values(points, x)
    straight: list[int] = []
    for j in sorted(set(range(len(model.params))) - problem.fixed):
        step = np.zeros(points.shape)
        step[:, [*straight, j]] = points[:, [*straight, j]]
        half, quarter = (model.values(points - share * step, x) for share in (0.5, 0.75))
        bend, size = np.abs(base - 3 * half + 2 * quarter).max(axis=1), np.abs(base).max(axis=1)
        usable = np.isfinite(bend) & (size > 0)
        if usable.any() and (bend <= _STRAIGHT_WITHIN * size)[usable].all() and (base != half)[usable].any():
            straight.append(j)
    known = _Probed(model.text, model.params, model.variables, None, inner=model, straight=tuple(straight))
    return replace(problem, model=known)
