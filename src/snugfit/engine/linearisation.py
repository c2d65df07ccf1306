"""One solved fit, seen as a linear least-squares problem near its answer.

Everything is in the basis of the measured directions, in which the weighted Jacobian is orthonormal. A
quantity whose gradient there is d has the standard error |d| for unit noise, and moves by d @ basis @ e when
the weighted data move by e. This stays accurate where the covariance matrix of the parameters does not.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from snugfit.arrays import Bools, Floats, Ints
from snugfit.engine.blocks import as_groups, base_problem, blocks_at
from snugfit.engine.evaluator import evaluator_for, whiten
from snugfit.engine.plan import plan_for
from snugfit.engine.problem import Problem
from snugfit.engine.rank import directions, lengths_of
from snugfit.engine.solutions import Solutions
from snugfit.kernels.losses import robust_shares
from snugfit.kernels.measure import KEPT_RESIDUAL, KEPT_WEIGHT, KEPT_X
from snugfit.kernels.state import NOT_FINITE
from snugfit.lazy import cached_property
from snugfit.model.shared import SharedModel

_PIECE = 8192


def point_rows(problem: Problem, params: Floats, scale: float) -> Floats:
    """What `measure` keeps of each point of one curve, at these parameters."""
    model, x, plan = problem.model, problem.x[0], plan_for(problem)
    n_rows = KEPT_X + (0 if problem.x_sigma is None else len(x))
    if not isinstance(model, SharedModel):
        evaluate = evaluator_for(problem, plan, n_rows)
        evaluate(params, scale, np.empty((plan.free.size + 1,) * 2))
        return evaluate.kept[:, : x.shape[1]]
    kept = np.repeat(x[-1:], n_rows, axis=0)
    for group, points in model.by_group(x):
        one = replace(base_problem(problem, points), fixed=frozenset(range(len(model.base.params))))
        rows = point_rows(one, params[model.places[group]], scale)
        kept[: len(rows), points] = rows
    return kept


class Linearisation:
    """For a Problem and its Solutions, each a batch of one. All is computed on demand."""

    def __init__(self, problem: Problem, solutions: Solutions) -> None:
        self.problem, self.solutions = problem, solutions
        self.began = bool(solutions.outcomes["status"][0] < NOT_FINITE)
        self.rank = int(solutions.outcomes["rank"][0]) if self.began else 0
        solved = solutions.working
        self._model = solved.model if solved else problem.model
        self._params: Floats = solved.params if solved else solutions.params[0]

    @cached_property
    def _vectors(self) -> Floats:
        """All the directions, in the working model's free parameters."""
        free, factor = self.solutions.free, self.solutions.factor
        assert factor is not None
        if not self.began:
            return np.zeros((free.size, free.size))
        if self.rank == free.size:
            return np.asarray(np.linalg.inv(factor[:-1, :-1]), dtype=np.float64)
        held = np.isnan(self.solutions.errors[:, free])
        vectors: Floats = directions(factor[None], held, self.rank).vectors[0]
        return vectors

    def _in_params(self, vectors: Floats) -> Floats:
        working = self.solutions.working
        rows = np.zeros((len(self.problem.model.params), vectors.shape[1]))
        rows[self.solutions.free] = vectors if working is None else working.conversion @ vectors
        return rows

    @cached_property
    def root(self) -> Floats:
        """Each parameter's gradient, (n_params, rank); root @ root.T is the covariance for unit noise."""
        return self._in_params(self._vectors[:, : self.rank])

    def rows(self, indices: Ints) -> Floats:
        """`root[indices]`, without forming the rest of it for a fit over groups."""
        return self.root[indices]

    def moves(self, direction: Floats) -> Floats:
        """`root @ direction`, likewise."""
        return self.root @ direction

    @cached_property
    def sensitivities(self) -> Floats:
        """The length of each parameter's column in the weighted Jacobian."""
        factor, lengths = self.solutions.factor, np.zeros(len(self.problem.model.params))
        assert factor is not None
        lengths[self.solutions.free] = lengths_of(factor[:-1, :-1].T)
        return lengths

    def flat(self, indices: Ints) -> Floats:
        """Columns that span the changes in these parameters which leave the model as it is, (n_indices, any)."""
        vectors = self._vectors[:, self.rank :]
        return self._in_params(vectors[:, vectors.any(axis=0)])[indices]

    def jacobians(self, x: Floats) -> Iterator[tuple[Ints, Ints | slice, Floats]]:
        """For each set of points of x, the parameters that it depends on, the points, and the derivatives there."""
        model = self.problem.model
        yield np.arange(len(model.params)), slice(None), model.columns(self.solutions.params[0], x)[1:]

    def values(self, x: Floats) -> Floats:
        """The fitted model at x, (n_variables, n)."""
        values: Floats = self._model.values(self._params[None], x)[0]
        return values

    def slopes(self, x: Floats) -> Floats:
        """The fitted model's derivative by each variable, (n_variables, n)."""
        return self._model.columns(self._params, x, slopes=True)[-len(x) :]

    def gradients(self, x: Floats) -> Floats:
        """The gradient of the model's value at each x, (rank, n)."""
        vectors = self._vectors[:, : self.rank]
        moving = vectors.any(axis=1)
        out = np.empty((self.rank, x.shape[1]))
        # In pieces that stay in the cache, so that no whole Jacobian is formed.
        for piece in self._model.pieces(x.shape[1], _PIECE):
            columns = self._model.columns(self._params, x[:, piece])
            out[:, piece] = vectors[moving].T @ columns[1 + self.solutions.free[moving]]
        return out

    @cached_property
    def fitted(self) -> Floats:
        """The model at the measured x."""
        return self.values(self.problem.x[0])

    @cached_property
    def _rows(self) -> tuple[Floats, Floats | float, Floats]:
        """Each point's residual over its sigma, its weight in the fit, and its x on the curve."""
        problem = self.problem
        x, misses = problem.x[0], problem.y[0] - self.fitted
        if problem.cov_root is not None:
            return whiten(problem.cov_root, misses[None])[0], 1.0, x
        if problem.loss == "squares" and problem.x_sigma is None:
            return (misses, 1.0, x) if problem.sigma is None else (misses / problem.sigma[0], 1 / problem.sigma[0], x)
        kept = point_rows(problem, self.solutions.params[0], self.solutions.outcomes["scale"][0])
        return kept[KEPT_RESIDUAL], kept[KEPT_WEIGHT], x if problem.x_sigma is None else kept[KEPT_X:]

    @property
    def standardised(self) -> Floats:
        """Residuals over their sigmas: Pearson's for counts, the signed distance to the curve if x has errors."""
        return self._rows[0]

    @property
    def nearest_x(self) -> Floats:
        """Where on the curve each point was matched, (n_variables, n_points); the measured x if that is exact."""
        return self._rows[2]

    @cached_property
    def shares(self) -> Floats:
        """The share of its full weight that each point kept; below 1 only under a robust loss."""
        if not self.problem.loss.is_robust:
            return np.ones(len(self.standardised))
        shares = np.empty(len(self.standardised))
        method, scale = plan_for(self.problem).method, self.solutions.outcomes["scale"][0]
        robust_shares(method.loss, scale, self.standardised, shares)
        return shares

    @cached_property
    def pulls(self) -> Floats:
        """The residuals as they act on the estimate, for judging the noise. Their squares sum to the scatter.

        These are `standardised`, except that a robust loss has drawn its outliers in.
        """
        if not self.problem.loss.is_robust:
            return self.standardised
        pulls = self.shares * self.standardised
        total = pulls @ pulls
        return pulls * float(np.sqrt(self.solutions.outcomes["scatter"][0] / total)) if total else pulls

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal rows that span the weighted Jacobian's columns, (rank, n_points)."""
        basis = self.gradients(self.nearest_x)
        if self.problem.cov_root is not None:
            return whiten(self.problem.cov_root, basis)
        if not isinstance(self._rows[1], float):
            basis *= self._rows[1]
        return basis

    def basis_at(self, points: Ints) -> Floats:
        """`basis[:, points]`, without forming the rest of it for a fit over groups."""
        return self.basis[:, points]

    @cached_property
    def leverages(self) -> Floats:
        """The share of a change in each point that the fit follows."""
        return np.asarray(np.einsum("ij,ij->j", self.basis, self.basis))


class _Local(NamedTuple):
    """Each group's directions in the base model's parameters, (n_groups, n_base_params, n_local).

    The first `n_own` are the group's own, and the rest are shared. `measured` is (n_groups, n_local).
    """

    vectors: Floats
    measured: Bools
    n_own: int


class SharedLinearisation(Linearisation):
    """For a SharedModel: each group's directions, then those of the shared parameters, which the others follow.

    What concerns one group has a *local* direction, in that group's own directions and the shared ones alone.
    Those take time and memory linear in the groups, while `root` and `basis` take the square.
    """

    _model: SharedModel

    @cached_property
    def _local(self) -> _Local:
        groups, solutions = as_groups(self.problem), self.solutions
        places, n_own, n_common = groups.model.places, len(groups.own), len(groups.common)
        scale = float(solutions.outcomes["scale"][0]) if self.problem.loss.is_robust else None
        blocks = blocks_at(groups, solutions.params[0, places], solutions.errors[0, places], scale)
        vectors = np.zeros((*places.shape, n_own + n_common))
        measured = np.zeros((len(places), n_own + n_common), dtype=bool)
        if blocks is not None and self.began:
            common, rank = places[0, groups.common], self.rank - int(blocks.rank.sum())
            shared = directions(blocks.factor[None], np.isnan(solutions.errors[:, common]), rank).vectors[0]
            vectors[:, groups.own, :n_own] = blocks.vectors
            vectors[:, groups.common, n_own:], vectors[:, groups.own, n_own:] = shared, blocks.following @ shared
            measured[:, :n_own] = np.arange(n_own) < blocks.rank[:, None]
            measured[:, n_own:] = np.arange(n_common) < rank
        return _Local(vectors, measured, n_own)

    @cached_property
    def _measured(self) -> Floats:
        """The local directions, with zeros for a group's flat ones and without the flat shared ones."""
        vectors, measured, n_own = self._local
        n_shared = measured[0, n_own:].sum()
        return np.where(measured[:, None], vectors, 0.0)[:, :, : n_own + n_shared]

    @cached_property
    def owners(self) -> Ints:
        """The group of each measured direction but the shared ones, which come last."""
        return self._local.measured[:, : self._local.n_own].nonzero()[0]

    @cached_property
    def homes(self) -> Ints:
        """Each parameter's group, of which a shared one may take any, and its index in the base: (2, n_params)."""
        places = self._model.places
        homes = np.empty((2, len(self._model.params)), np.int64)
        homes[:, places] = np.indices(places.shape)
        return homes

    @cached_property
    def codes(self) -> Ints:
        """Each point's group."""
        return np.asarray(self.problem.x[0, -1], dtype=np.int64)

    def _columns(self, chosen: Bools) -> Ints:
        """Where each of the chosen local directions stands among them all; -1 for the others."""
        own, shared = chosen[:, : self._local.n_own], chosen[0, self._local.n_own :]
        counts = np.hstack([own.cumsum().reshape(own.shape), np.tile(own.sum() + shared.cumsum(), (len(own), 1))])
        return np.where(chosen, counts - 1, -1)

    @cached_property
    def _measured_columns(self) -> Ints:
        return self._columns(self._local.measured)[:, : self._measured.shape[2]]

    @cached_property
    def local_root(self) -> Floats:
        """Each parameter's local direction, (n_params, n_local)."""
        return np.asarray(self._measured[self.homes[0], self.homes[1]])

    @cached_property
    def root(self) -> Floats:
        return self.rows(np.arange(len(self.local_root)))

    def rows(self, indices: Ints) -> Floats:
        return _scattered(self.local_root[indices], self._measured_columns[self.homes[0, indices]], self.rank)

    def moves(self, direction: Floats) -> Floats:
        local = np.append(direction, 0.0)[self._measured_columns[self.homes[0]]]
        return np.asarray(np.vecdot(self.local_root, local))

    @cached_property
    def _flat_columns(self) -> Ints:
        return self._columns(~self._local.measured & self._local.vectors.any(axis=1))

    def flat(self, indices: Ints) -> Floats:
        groups, within = self.homes[:, indices]
        columns = self._flat_columns[groups]
        used = np.unique(columns[columns >= 0])
        columns = np.where(columns >= 0, used.searchsorted(columns), -1)
        return _scattered(self._local.vectors[groups, within], columns, used.size)

    def jacobians(self, x: Floats) -> Iterator[tuple[Ints, Ints | slice, Floats]]:
        model = self._model
        for group, points in model.by_group(x):
            places = model.places[group]
            yield places, points, model.base.columns(self._params[places], x[:-1, points])[1:]

    @cached_property
    def sensitivities(self) -> Floats:
        lengths, weights = np.zeros(len(self._params)), np.broadcast_to(self._rows[1], self.codes.size)
        for own, points, jacobian in self.jacobians(self.nearest_x):
            lengths[own] = np.hypot(lengths[own], lengths_of(jacobian * weights[points]))
        return lengths

    def slopes(self, x: Floats) -> Floats:
        model, out = self._model, np.zeros(x.shape)
        for group, points in model.by_group(x):
            columns = model.base.columns(self._params[model.places[group]], x[:-1, points], slopes=True)
            out[:-1, points] = columns[1 + len(model.base.params) :]
        return out

    def local_gradients(self, x: Floats) -> Floats:
        """The local direction of the model's value at each x, (n_local, n)."""
        out = np.zeros((self._measured.shape[2], x.shape[1]))
        for places, points, jacobian in self.jacobians(x):
            vectors = self.local_root[places]
            moving = vectors.any(axis=1)
            out[:, points] = vectors[moving].T @ jacobian[moving]
        return out

    def gradients(self, x: Floats) -> Floats:
        columns = self._measured_columns[x[-1].astype(np.int64)]
        return np.ascontiguousarray(_scattered(self.local_gradients(x).T, columns, self.rank).T)

    @cached_property
    def local_basis(self) -> Floats:
        """Each point's entries in `basis` for its local directions, (n_local, n_points); all others are zero."""
        return self.local_gradients(self.nearest_x) * self._rows[1]

    @property
    def shared_basis(self) -> Floats:
        """The rows of `basis` for the shared directions."""
        return self.local_basis[self._local.n_own :]

    def basis_at(self, points: Ints) -> Floats:
        return _scattered(self.local_basis[:, points].T, self._measured_columns[self.codes[points]], self.rank).T

    @cached_property
    def leverages(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", self.local_basis, self.local_basis))


def _scattered(entries: Floats, columns: Ints, width: int) -> Floats:
    """Rows of this width with the entries at these columns, but for those at -1."""
    rows = np.zeros((len(entries), width + 1))
    np.put_along_axis(rows, columns, entries, axis=1)
    return rows[:, :width]


def linearise(problem: Problem, solutions: Solutions) -> Linearisation:
    """The Linearisation that suits the model."""
    return (SharedLinearisation if isinstance(problem.model, SharedModel) else Linearisation)(problem, solutions)
