"""Starts near a minimum that may lead to a better one, where no derivative points the way. Each is (n, n_params)."""

from functools import lru_cache
from itertools import product

import numpy as np

from snugfit.arrays import Floats
from snugfit.expr.graph import Node
from snugfit.model.model import Model
from snugfit.search.landmarks import Landmarks
from snugfit.search.shapes import Layout

_N_STARTS = 96
_RUNAWAY = 1e3  # Times the size that it was drawn with, past which a parameter is on its way to infinity.
_N_WORST, _MOST_PLACES = 3, 256


def shaken(best: Floats, columns: list[int], spread: Floats, rng: np.random.Generator) -> Floats:
    """These parameters moved all at once, by about their own size or the spread that they were drawn with."""
    starts = np.tile(best, (_N_STARTS, 1))
    reach = np.where(rng.random((_N_STARTS, 1)) < 0.5, spread[columns], best[columns])
    starts[:, columns] += 0.5 * reach * rng.standard_normal(reach.shape)
    return starts


def detuned(best: Floats, columns: list[int], rng: np.random.Generator) -> Floats:
    """One parameter changed by a small share. Far from x = 0, a wave with no free phase has a comb of minima."""
    n = 2 * _N_STARTS
    starts = np.tile(best, (n, 1))
    starts[np.arange(n), rng.choice(columns, n)] *= 1 + 10 ** rng.uniform(-6, -1, n) * rng.standard_normal(n)
    return starts


def recalled(best: Floats, columns: list[int], spread: Floats, rng: np.random.Generator) -> Floats:
    """Parameters that have run off to infinity, brought back together from either side."""
    ratios = np.abs(best[columns]) / spread[columns]
    is_far = (ratios > _RUNAWAY) & (ratios < np.inf)
    if not is_far.any():
        return np.empty((0, len(best)))
    starts = np.tile(best, (_N_STARTS, 1))
    shrink = np.maximum(_RUNAWAY ** rng.random(_N_STARTS) / rng.choice(ratios[is_far], _N_STARTS), 1e-300)
    starts[:, np.array(columns)[is_far]] *= (shrink * rng.choice([-1, 1], _N_STARTS))[:, None]
    return starts


def swapped(best: Floats, layout: Layout) -> Floats:
    """Pieces of unlike shape in each other's places, as a Gaussian that sits on a Lorentzian's peak should be."""
    orders = []
    for first, second in layout.swaps:
        # The two may spell their widths differently, so also exchange single parameters: one is the location.
        for ours, theirs in [(first, second), *(([i], [j]) for i, j in product(first, second))]:
            orders.append(np.arange(best.shape[-1]))
            orders[-1][ours + theirs] = theirs + ours
    return best.take(np.array(orders, dtype=np.int64).reshape(-1, best.shape[-1]), axis=-1)


def nudged(
    best: Floats, model: Model, switch: Node, columns: list[int], left: Landmarks, rng: np.random.Generator
) -> Floats:
    """A corner or jump, which lies where `switch` changes sign, moved past any number of points.

    Half of the moves take it just past one of the points that fit worst.
    """
    n_points, n = len(left.y), _N_STARTS * min(len(columns), 3)
    worst = np.argpartition(-np.abs(left.signal), min(_N_WORST, n_points - 1))[:_N_WORST]
    points = np.concatenate([worst, np.arange(0, n_points, 1 + n_points // _MOST_PLACES)])
    rows = np.nan_to_num(_model_of(model, switch).columns(best, left.x[:, points]), posinf=0.0, neginf=0.0)
    lengths = np.hypot.reduce(rows[1:][columns], axis=1, initial=1e-300)[:, None]
    # Steps are even in the switch's own values, however closely its parameters are tied to each other.
    axes, singular, effects = np.linalg.svd(rows[1:][columns] / lengths, full_matrices=False)
    sizes = np.hypot.reduce(rows[0] - np.median(rows[0])) * (4.0 * n_points) ** -rng.random((n, 1))
    steps = sizes * rng.standard_normal((n, len(singular)))
    aims = rng.integers(len(worst), size=n // 2)
    along, past = effects.T[aims], -rows[0, aims] * (1 + 1e-3 ** rng.random(n // 2))
    steps[: n // 2] += along * ((past - np.vecdot(along, steps[: n // 2])) / np.vecdot(along, along))[:, None]
    starts = np.tile(best, (n, 1))
    starts[:, columns] += steps @ (axes * np.where(singular > 1e-12, 1 / singular, 0.0) / lengths).T
    return starts


@lru_cache(maxsize=256)
def _model_of(model: Model, node: Node) -> Model:
    return Model(model.text, model.params, model.variables, node)
