"""Weigh candidate noise models by restricted likelihood, and average an error over them.

A candidate gives the variance of each independent component of the noise (a point, or a band of frequencies),
up to one common factor. The restricted likelihood (REML) allows for the part of the noise that the fit
has absorbed, which is what hides uneven or correlated noise in small samples. With A the basis, r the
residuals and W the inverse variances, it is read off the Cholesky factor of [A; r] W [A; r]'.

Averaging over candidates, instead of choosing one, turns their disagreement into lost degrees of freedom, as
in Satterthwaite's approximation. The *doubt* about a variance is 2/dof, so that independent doubts add.
"""

from dataclasses import dataclass

import numpy as np

from snugfit.arrays import Floats, Ints

# With fewer, the t quantile explodes although no candidate's variance does.
FEWEST_DOF = 2.0
# Far above rounding, far below anything statistical: keeps a nearly singular Gram matrix positive.
RIDGE = 1e-11
# Candidates this much less probable than the best cannot move an average.
NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class Posterior:
    """The candidates that remain plausible, and how far they beat even, independent noise."""

    kept: Ints
    weights: Floats
    factors: Floats
    """Each kept candidate's estimate of the common factor of its variances."""
    log_bayes_factor: float
    log_likelihood_ratio: float

    def average(self, variances: Floats) -> tuple[Floats, Floats]:
        """The (n_kept, m) variances averaged over the candidates, and the doubt about each."""
        logs = np.log(variances)
        mean = self.weights @ logs
        # Match the log of a scaled inverse chi-square: mean log(scale) + doubt/2, variance doubt + doubt²/2.
        doubt = np.sqrt(1 + 2 * self.weights @ (logs - mean) ** 2) - 1
        return np.exp(mean - doubt / 2), doubt


def weigh(grams: Floats, log_determinants: Floats, dof: float, prior: Floats) -> Posterior:
    """The posterior over candidates 1, 2, ...; candidate 0 is even, independent noise, to compare with.

    `grams` is [A; r] W [A; r]' for each, `log_determinants` the sum of its log variances, and `prior` the
    probability of each but the first.
    """
    factor = cholesky(grams)
    log_pivots = np.log(factor.diagonal(axis1=1, axis2=2))
    log_likelihood = -0.5 * log_determinants - log_pivots[:, :-1].sum(axis=1) - dof * log_pivots[:, -1]
    gains = log_likelihood[1:] - log_likelihood[0]
    best = float(gains.max())
    weights = prior * np.exp(gains - best)
    kept = np.flatnonzero(weights > NEGLIGIBLE * weights.max())
    total = weights[kept].sum()
    factors = factor[kept + 1, -1, -1] ** 2 / dof
    return Posterior(kept, weights[kept] / total, factors, best + float(np.log(total)), best)


def cholesky(grams: Floats) -> Floats:
    """The lower factors of (..., k, k) Gram matrices, even where rounding has made one singular."""
    return np.linalg.cholesky(grams * (1 + RIDGE * np.eye(grams.shape[-1]))).astype(np.float64, copy=False)


def quadratic_forms(covariances: Floats, directions: Floats) -> Floats:
    """d'Cd for each of (..., rank, rank) covariances C and (m, rank) directions d, as (..., m)."""
    forms: Floats = ((directions @ covariances) * directions).sum(axis=-1)
    return forms


def effective_dof(dof: float, doubt: Floats) -> Floats:
    """The degrees of freedom left of `dof` after the further `doubt`."""
    with np.errstate(divide="ignore"):
        left: Floats = 2 / (np.divide(2, dof) + doubt)
    return np.maximum(left, min(FEWEST_DOF, dof))
