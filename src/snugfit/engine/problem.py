"""A batch of fits for the solver."""

from dataclasses import fields, replace
from enum import StrEnum
from operator import attrgetter
from typing import Any

import numpy as np

from snugfit.arrays import POINT_ARRAYS, Floats, Ints
from snugfit.frozen import frozen
from snugfit.model.model import Model

# Distances to the minimum, in standard errors. The first gives every digit that the data can.
FULL_TOLERANCE, QUICK_TOLERANCE = 1e-9, 1e-3


class Loss(StrEnum):
    """What is minimised, in the order of the kernels' codes."""

    SQUARES = "squares"
    POISSON = "poisson"
    HUBER = "huber"
    SOFT_L1 = "soft_l1"
    CAUCHY = "cauchy"

    @property
    def is_robust(self) -> bool:
        return self not in (Loss.SQUARES, Loss.POISSON)


@frozen
class Problem:
    """One fit for each row of `start`, (n_fits, n_params). Arrays are C-contiguous float64 or int64.

    The first axis of the data counts curves, and has length 1 for data that all curves share: `x` and
    `x_sigma` are (n_curves, n_variables, n_points), `y` and `sigma` (n_curves, n_points). A point whose y is
    NaN is missing. Fit i takes curve i, or `curves[i]`. Curves of unequal length lie end to end in a single
    row, with curve c at `edges[c]:edges[c + 1]`. `cov_root` is the lower Cholesky factor of the covariance
    of y, in place of `sigma`.

    `lower` and `upper` are (n_params,). The parameters at the indices in `fixed` keep their start.
    Linear parameters need no start but a finite one; zero is best. `scale` is a robust loss's noise level,
    estimated if None. A model that is linear in every free parameter needs only one of `max_evaluations`,
    and then gives its cost to about 1e-13 of the start's.
    """

    model: Model
    x: Floats
    y: Floats
    start: Floats
    sigma: Floats | None = None
    x_sigma: Floats | None = None
    cov_root: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    fixed: frozenset[int] = frozenset()
    loss: Loss = Loss.SQUARES
    scale: float | None = None
    curves: Ints | None = None
    edges: Ints | None = None
    tolerance: float = FULL_TOLERANCE
    max_evaluations: int | None = None

    @property
    def n_fits(self) -> int:
        return len(self.start)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """`lower` and `upper`, infinite where there is none."""
        far = np.full(len(self.model.params), np.inf)
        return -far if self.lower is None else self.lower, far if self.upper is None else self.upper

    @property
    def is_bounded(self) -> bool:
        return self.lower is not None or self.upper is not None

    def weighted(self, rows: Floats) -> Floats:
        """Rows over the points of the first curve, scaled so that its stated noise is independent and of unit size."""
        if self.cov_root is None:
            return rows if self.sigma is None else rows / self.sigma[0]
        from scipy.linalg.blas import dtrsm

        whitened: Floats = dtrsm(1.0, self.cov_root.T, np.atleast_2d(rows).T, trans_a=1).T
        return whitened.reshape(rows.shape)

    def with_start(self, start: Floats) -> "Problem":
        """As `replace(self, start=start)`, which would take a tenth of the time of a small fit."""
        model, x, y, _, *rest = _FIELDS(self)
        return Problem(model, x, y, start, *rest)

    def take(self, fits: slice | Ints) -> "Problem":
        """These fits, with no more of the data than they need."""
        start = self.start[fits]
        curves = self.curves[fits] if self.curves is not None else fits
        if self.edges is not None:
            chosen = np.arange(*curves.indices(self.n_fits)) if isinstance(curves, slice) else curves
            return self._ragged(start, chosen, self.edges)

        def rows(values: Floats | None) -> Floats | None:
            return values if values is None or len(values) == 1 else values[curves]

        data: dict[str, Any] = {name: rows(getattr(self, name)) for name in POINT_ARRAYS}
        return replace(self, start=start, curves=None, **data)

    def one(self, fit: int) -> "Problem":
        """This fit, with its own curve alone."""
        is_alone = len(self.start) == 1 and self.curves is None and self.edges is None
        return self if is_alone else self.take(slice(fit, fit + 1))

    def _ragged(self, start: Floats, curves: Ints, edges: Ints) -> "Problem":
        lengths = edges[curves + 1] - edges[curves]
        new_edges = np.concatenate([[0], np.cumsum(lengths)])
        points: slice | Ints = slice(edges[curves[0]], edges[curves[-1] + 1]) if len(curves) else slice(0)
        if (np.diff(curves) != 1).any():
            points = np.arange(new_edges[-1]) + np.repeat(edges[curves] - new_edges[:-1], lengths)
        present = [name for name in POINT_ARRAYS if getattr(self, name) is not None]
        data: dict[str, Any] = {name: np.ascontiguousarray(getattr(self, name)[..., points]) for name in present}
        return replace(self, start=start, curves=None, edges=new_edges if len(curves) > 1 else None, **data)


_FIELDS = attrgetter(*(field.name for field in fields(Problem)))
