"""Weigh candidate noise models by restricted likelihood, and average an error over them.

A candidate gives the variance of each independent component of the noise (a point, or a band of frequencies),
up to one common factor. The restricted likelihood (REML) allows for the part of the noise that the fit
has absorbed, which is what hides uneven or correlated noise in small samples. With A the basis, r the
residuals and W the inverse variances, it is read off the Cholesky factor of [A; r] W [A; r]'.

Averaging over candidates, instead of choosing one, turns doubt about the noise into lost degrees of freedom
by Satterthwaite's matching: a variance estimated with dof degrees of freedom has var(log) near 2/dof.
"""

from dataclasses import dataclass

import numpy as np

from snugfit.arrays import Floats

# With fewer, the t quantile explodes although no candidate's variance does.
FEWEST_DOF = 2.0
# Far above rounding, far below anything statistical: keeps a nearly singular Gram matrix positive.
RIDGE = 1e-11
# Candidates this much less probable than the best cannot move an average.
NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class Posterior:
    """The candidates that remain plausible, and how far they beat even, independent noise."""

    kept: np.ndarray[tuple[int], np.dtype[np.intp]]
    weights: Floats
    factors: Floats
    """Each kept candidate's estimate of the common factor of its variances."""
    log_bayes_factor: float
    log_likelihood_ratio: float

    def average(self, variances: Floats) -> tuple[Floats, Floats]:
        """The geometric mean of (n_kept, m) variances over the candidates, and the variance of their log."""
        logs = np.log(variances)
        mean = self.weights @ logs
        return np.exp(mean), self.weights @ (logs - mean) ** 2


def weigh(grams: Floats, log_determinants: Floats, dof: float, prior: Floats) -> Posterior:
    """The posterior over candidates 1, 2, ...; candidate 0 is even, independent noise, to compare with.

    `grams` is [A; r] W [A; r]' for each, `log_determinants` the sum of its log variances, and `prior` the
    relative weight of each but the first.
    """
    factor = np.linalg.cholesky(grams * (1 + RIDGE * np.eye(grams.shape[1])))
    log_pivots = np.log(factor.diagonal(axis1=1, axis2=2))
    log_likelihood = -0.5 * log_determinants - log_pivots[:, :-1].sum(axis=1) - dof * log_pivots[:, -1]
    gains = log_likelihood[1:] - log_likelihood[0]
    best = float(gains.max())
    weights = prior * np.exp(gains - best)
    kept = np.flatnonzero(weights > NEGLIGIBLE * weights.max())
    total = weights[kept].sum()
    factors = factor[kept + 1, -1, -1] ** 2 / dof
    return Posterior(kept, weights[kept] / total, factors, best + float(np.log(total / prior.sum())), best)


def quadratic_forms(covariances: Floats, directions: Floats) -> Floats:
    """d'Cd for each of (..., rank, rank) covariances C and (m, rank) directions d, as (..., m)."""
    forms: Floats = ((directions @ covariances) * directions).sum(axis=-1)
    return forms


def effective_dof(dof: float, doubt: Floats) -> Floats:
    """The degrees of freedom left when a log variance has the extra variance `doubt`."""
    with np.errstate(divide="ignore"):
        return np.maximum(2 / (2 / dof + doubt), min(FEWEST_DOF, dof))
