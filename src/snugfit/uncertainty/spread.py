"""The noise of one fit, and the straight-line errors that it gives any function of the parameters."""

from dataclasses import replace

import numpy as np

from snugfit.arrays import Bools, Floats
from snugfit.engine.problem import Loss
from snugfit.engine.rank import lengths_of
from snugfit.uncertainty.fitted import Fitted, remembered
from snugfit.uncertainty.noise import Noise, assess_noise

# Undetermined parameters cancel from a quantity if this little of their effect is left. A fit that runs off to
# infinity stops short of it, so the cancellation is not exact.
CANCELLED = 1e-3
# The rule's cost grows as the square of the free parameters, and past this would take many seconds.
MOST_CORRECTED = 200


def _kind(fit: Fitted) -> str:
    """How far the size of the noise is known. That of counts is, unless they scatter too much."""
    if fit.problem.loss is Loss.POISSON and fit.sigma_kind == "auto":
        return "relative" if fit.noise_scale > 1 else "absolute"
    return str(fit.sigma_kind)


def is_vast(fit: Fitted) -> bool:
    """Whether there are so many parameters that the default interval is the textbook's."""
    return fit.solutions.free.size > MOST_CORRECTED


@remembered
def plain_noise(fit: Fitted) -> Noise:
    """The noise as the textbook has it: independent, and of one size."""
    scatter = np.sqrt(fit.solutions.outcomes["scatter"][0] / fit.dof) if fit.dof > 0 else np.nan
    return Noise(fit.noise_scale, max(fit.dof, 0), _kind(fit), float(scatter))


@remembered
def noise_of(fit: Fitted) -> Noise:
    """What the residuals say about the noise."""
    linear = fit.linearisation
    if not linear.rank or is_vast(fit):
        return plain_noise(fit)
    # A measured x with an error holds part of its residual, so an order or a trend in it would be made by the noise.
    x = linear.nearest_x
    basis, pulls, dof = _on_sample(fit) if fit.is_sampled else (linear.basis, linear.pulls, fit.dof)
    noise = assess_noise(
        basis,
        pulls,
        x=x,
        fitted=linear.fitted if fit.data.x_sigma is None else linear.values(x),
        scale=fit.noise_scale,
        dof=dof,
        sigma_kind=_kind(fit),
        sigma=sigmas_of(fit),
        names=[label.name for label in fit.data.x_labels],
        is_described=_is_described(fit),
    )
    return replace(noise, dof=max(fit.dof, 0), scatter=plain_noise(fit).scatter) if fit.is_sampled else noise


def _on_sample(fit: Fitted) -> tuple[Floats, Floats, int]:
    """The orthonormal basis over the sample that is nearest the fit's, the residuals off it, and their freedom."""
    left, _, right = np.linalg.svd(fit.linearisation.basis, full_matrices=False)
    basis, pulls = left @ right, fit.linearisation.pulls
    return basis, pulls - (basis @ pulls) @ basis, len(pulls) - len(basis)


def _is_described(fit: Fitted) -> bool:
    """Whether the stated errors give the noise a shape, as one sigma for all points does not."""
    sigma = fit.data.sigma
    return sigma is not None and (fit.data.x_sigma is not None or bool(sigma.min() < sigma.max()))


def plain_reach(fit: Fitted, level: float) -> float:
    """The textbook half-width of an estimate whose error for unit noise is 1; NaN if the noise is unknown."""
    return float(plain_noise(fit).half_width(np.ones((1, 1)), level)[0])


def reaches_of(fit: Fitted, directions: Floats, level: float) -> Floats:
    """As `plain_reach`, widened by the rule. An estimate with no direction takes the widest parameter's."""
    noise = noise_of(fit)
    widening, aimless = noise.widening(directions, level), ~directions.any(axis=1)
    if aimless.any():
        widening[aimless] = noise.widening(fit.linearisation.root, level).max()
    return plain_reach(fit, level) * widening


@remembered
def sigmas_of(fit: Fitted) -> Floats | float:
    """The stated standard deviation of each y, or that of each count; 1 if there is none."""
    sigma = fit.data.sigma
    if fit.problem.loss is Loss.POISSON:
        return np.sqrt(np.maximum(fit.linearisation.fitted, np.finfo(float).eps))
    return 1.0 if sigma is None else sigma if sigma.ndim == 1 else np.sqrt(sigma.diagonal())


def errors_to_quote(fit: Fitted, directions: Floats, textbook: Floats) -> Floats:
    """The textbook errors of these estimates, or the corrected ones if the residuals clearly contradict them."""
    noise = noise_of(fit)
    if not noise.contradiction:
        return textbook
    return np.where(np.isfinite(textbook), noise.errors(directions)[0], textbook)


def unmeasured(fit: Fitted, gradients: Floats) -> Bools:
    """Which quantities, with these (m, n_params) gradients, change along a direction that the data leave open."""
    loose = np.isinf(fit.solutions.errors[0])
    linear = fit.linearisation
    vectors = (linear.flat if linear.flat[loose].any() else linear.root)[loose]
    with np.errstate(all="ignore"):
        left, whole = gradients[:, loose] @ vectors, np.abs(gradients[:, loose]) @ np.abs(vectors)
        return lengths_of(left) > CANCELLED * lengths_of(whole)
