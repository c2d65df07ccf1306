"""One evaluation of one curve, asked for from Python."""

from functools import lru_cache

import numpy as np

from snugfit.arrays import Floats
from snugfit.engine.plan import NO_CUBE, NO_MATRIX, Plan, data_of
from snugfit.engine.problem import Problem
from snugfit.expr.flatten import flatten
from snugfit.expr.graph import symbol
from snugfit.kernels.measure import measure, scratch_size
from snugfit.kernels.opcodes import WIDTH, Tape

# The cost, the ssr, the points used and the sum of weighted y**2.
Totals = tuple[float, float, int, float]


def tape_for(problem: Problem) -> Tape:
    """The model's tape, with slopes if x has errors."""
    return problem.model.tape if problem.x_sigma is None else problem.model.tape_with_slopes


def needs_columns(problem: Problem) -> bool:
    """Whether Python must form the Jacobian: the model has no tape, or the points are correlated."""
    return problem.model.expression is None or problem.cov_root is not None


class Evaluator:
    """Evaluates a Problem of one curve from its tape. `kept` has the first `n_kept` rows of `measure`."""

    def __init__(self, problem: Problem, plan: Plan, n_kept: int) -> None:
        self.problem, self.plan = problem, plan
        self.n_points = problem.y.shape[1]
        self.kept = np.empty((n_kept, self.n_points + WIDTH))
        self.tape = self.make_tape()
        self.scratch = np.empty(scratch_size(self.tape, plan.free.size))
        self.careful = False

    def make_tape(self) -> Tape:
        return tape_for(self.problem)

    def data(self, params: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """What the tape reads as x, y, sigma and x_sigma."""
        return data_of(self.problem)

    def __call__(self, params: Floats, scale: float, factor: Floats) -> Totals:
        """Write the factor at these parameters, and return the totals."""
        cost, ssr, n_used, size, self.careful = measure(
            self.tape, self.plan.method, self.plan.free, params, *self.data(params),
            0, 0, self.n_points, scale, self.careful, self.scratch, self.kept, factor,
        )  # fmt: skip
        return cost, ssr, n_used, size


class ColumnEvaluator(Evaluator):
    """Forms the value and the Jacobian in Python, and hands them to the kernel as the variables of a tape."""

    def make_tape(self) -> Tape:
        return _passing_tape(len(self.problem.model.params))

    def data(self, params: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        problem = self.problem
        columns = problem.model.columns(params, problem.x[0])
        if columns.shape != (len(params) + 1, self.n_points):
            raise ValueError(f"the model gave columns of shape {columns.shape}")
        if problem.cov_root is None:
            return columns[None], *data_of(problem)[1:]
        rows = whiten(problem.cov_root, np.concatenate([problem.y, columns]))
        return rows[None, 1:], rows[:1], NO_MATRIX, NO_CUBE


def evaluator_for(problem: Problem, plan: Plan, n_kept: int) -> Evaluator:
    """The evaluator that suits a Problem of one curve."""
    return (ColumnEvaluator if needs_columns(problem) else Evaluator)(problem, plan, n_kept)


def whiten(cov_root: Floats, rows: Floats) -> Floats:
    """Rows over the points, transformed so that noise of that covariance becomes independent and of unit size."""
    from scipy.linalg import solve_triangular

    return np.ascontiguousarray(solve_triangular(cov_root, rows.T, lower=True, check_finite=False).T)


@lru_cache(maxsize=64)
def _passing_tape(n_params: int) -> Tape:
    columns = [f"column {j}" for j in range(n_params + 1)]
    return flatten([*map(symbol, columns)], [f"parameter {j}" for j in range(n_params)], columns)
