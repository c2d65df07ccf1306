"""Exact slopes for a called function that is linear in its parameters: any step will do, so they are long."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from snugfit.arrays import Floats, Ints
from snugfit.model.function.called import FunctionModel

_ROUNDING = 1e-14  # Of the largest term, for each parameter.
_NEARBY = 1e-3  # Of a long step. A curved function shows itself there, and is never called far away.


def with_exact_slopes(model: FunctionModel, params: Floats, free: Ints, x: Floats) -> FunctionModel | None:
    """The model with a `jac`, or None unless it is linear in the `free` parameters."""
    if model.jac or not np.isfinite(params).all():
        return None
    with np.errstate(all="ignore"):
        values, *columns = np.abs(model.columns(params, x)).max(axis=1)
        largest = max(values, np.abs(params * columns).max())
        steps = np.diag(largest / np.array(columns))[free]
        if not (largest > 0 and np.isfinite(steps).all()):
            return None
        mixed = np.sqrt(np.arange(2, len(free) + 2) / (len(free) + 2)) @ steps
        for reach in (_NEARBY, 1.0):
            here, near, far = model.values(params + np.outer([0, reach, 2 * reach], mixed), x)
            if not np.abs(here - 2 * near + far).max() <= _ROUNDING * len(free) * largest:
                return None
    return replace(model, jac=partial(_slopes, model, params, steps, free))


def _slopes(model: FunctionModel, anchor: Floats, steps: Floats, free: Ints, x: Floats, *_: Any) -> Floats:
    moved, slopes = anchor + steps, np.zeros((len(anchor), x.shape[-1]))
    values = model.values(np.vstack([anchor, moved]), np.atleast_2d(x))
    slopes[free] = (values[1:] - values[0]) / (moved - anchor).sum(axis=1)[:, None]
    return slopes.T
