"""Each parameter's interval, by any method, and the error to print beside it."""

import numpy as np

from snugfit.errors import InputError
from snugfit.uncertainty.distributions import check_level
from snugfit.uncertainty.fitted import Fitted
from snugfit.uncertainty.spread import errors_to_quote, noise_of, plain_noise

__all__ = ["intervals", "noise_of", "quoted_errors"]


def intervals(fit: Fitted, level: float = 0.95, method: str = "auto") -> dict[str, tuple[float, float]]:
    """Each parameter's (low, high), inside its bounds; an open end is infinite."""
    check_level(level)
    if method not in ("auto", "covariance"):
        raise InputError(f"method is {method!r}; use 'auto' or 'covariance'.")
    noise = noise_of(fit) if method == "auto" else plain_noise(fit)
    errors, best = fit.solutions.errors[0], fit.solutions.params[0]
    half = np.where(np.isfinite(errors) & (errors != 0), noise.half_width(fit.linearisation.root, level), errors)
    ends = np.clip([best - half, best + half], *fit.problem.bounds)
    return {name: (low, high) for name, (low, high) in zip(fit.model.params, ends.T.tolist(), strict=True)}


def quoted_errors(fit: Fitted) -> tuple[dict[str, float], str | None]:
    """The ± to print for each parameter, and the reason if these are not the textbook's."""
    errors = errors_to_quote(fit, fit.linearisation.root, np.array(list(fit.stderr.values())))
    return dict(zip(fit.model.params, errors.tolist(), strict=True)), noise_of(fit).contradiction
