"""Fit one model to many curves."""

from typing import Any

import numpy as np

from snugfit.api.many_result import Fits
from snugfit.api.models import resolve_model
from snugfit.api.options import noise_options, parameter_options
from snugfit.engine.problem import QUICK_TOLERANCE, Problem
from snugfit.engine.solve import solve


def fit_many(model: Any, x: Any, y: Any, *, start: Any = None, threads: int | None = None) -> Fits:
    """The fit of each row of y, (n_fits, n_points), against a common x."""
    resolved = resolve_model(model, None, x)
    x, y = np.ascontiguousarray(x, dtype=float), np.ascontiguousarray(y, dtype=float)
    loss, kind = noise_options("squares", "auto", has_sigma=False, has_x_sigma=False, has_cov=False)
    values = parameter_options(resolved, start, None, None, y.shape[:1]).start
    problem = Problem(resolved, x[None, None], y, values, loss=loss, tolerance=QUICK_TOLERANCE)
    return Fits(problem, solve(problem, threads=threads), kind)
