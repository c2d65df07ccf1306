"""The results of a batch of fits."""

import numpy as np
from numpy.typing import NDArray

from snugfit.arrays import Floats
from snugfit.engine.problem import Problem
from snugfit.engine.solutions import Solutions
from snugfit.uncertainty.scaling import SigmaKind, noise_scale, scaled


class Fits:
    """One fit for each curve."""

    def __init__(self, problem: Problem, solutions: Solutions, sigma_kind: SigmaKind) -> None:
        self.problem, self.solutions, self.sigma_kind = problem, solutions, sigma_kind

    def __len__(self) -> int:
        return self.problem.n_fits

    @property
    def params(self) -> dict[str, Floats]:
        """Each parameter's best values."""
        return dict(zip(self.problem.model.params, self.solutions.params.T, strict=True))

    @property
    def stderr(self) -> dict[str, Floats]:
        """Each parameter's textbook standard errors."""
        errors = scaled(self.solutions.errors, noise_scale(self.problem, self.solutions, self.sigma_kind))
        return dict(zip(self.problem.model.params, errors.T, strict=True))

    @property
    def ssr(self) -> Floats:
        """Each fit's sum of squared residuals."""
        return self.solutions.ssr

    @property
    def status(self) -> NDArray[np.object_]:
        """How each fit ended."""
        return self.solutions.status
