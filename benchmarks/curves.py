"""Simulated curves for the benchmarks, each model as a formula and as a NumPy function."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import curve_fit
from scipy.special import erf


class Family(NamedTuple):
    """A model on x from 0 to 63, the range of each true parameter, and the noise."""

    formula: str
    function: Callable[..., Any]
    ranges: dict[str, tuple[float, float]]
    noise: float
    start_error: float = 0.1


FAMILIES = {
    "reference": Family(
        "a*exp(-(x-m)**2/(2*s**2)) + c",
        lambda x, a, m, s, c: a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c,
        {"a": (80, 120), "m": (26, 38), "s": (4.5, 7.7), "c": (5, 15)},
        3.0,
    ),
    "decay": Family(
        "a*exp(-x/tau) + c",
        lambda x, a, tau, c: a * np.exp(-x / tau) + c,
        {"a": (80, 120), "tau": (10, 20), "c": (5, 15)},
        2.0,
    ),
    "Lorentzian": Family(
        "a/(1 + ((x-m)/w)**2) + c",
        lambda x, a, m, w, c: a / (1 + ((x - m) / w) ** 2) + c,
        {"a": (80, 120), "m": (26, 38), "w": (7, 11), "c": (5, 15)},
        2.0,
    ),
    "Hill": Family(
        "v*x**h/(k**h + x**h)",
        lambda x, v, h, k: v * x**h / (k**h + x**h),
        {"v": (80, 120), "h": (1.5, 3), "k": (15, 25)},
        2.0,
    ),
    "damped sine": Family(
        "a*exp(-k*x)*sin(w*x + p)",
        lambda x, a, k, w, p: a * np.exp(-k * x) * np.sin(w * x + p),
        {"a": (80, 120), "k": (0.02, 0.04), "w": (0.15, 0.25), "p": (0.5, 1.5)},
        2.0,
    ),
    "edge": Family(
        "a*erf((x-m)/w) + c",
        lambda x, a, m, w, c: a * erf((x - m) / w) + c,
        {"a": (40, 60), "m": (26, 38), "w": (9, 14), "c": (5, 15)},
        2.0,
    ),
}


def peaks(n_peaks: int) -> Family:
    """Gaussian peaks side by side, on a constant."""
    gap = 63 / (n_peaks + 1)
    ranges = {}
    for k in range(1, n_peaks + 1):
        ranges |= {f"a{k}": (50, 100), f"m{k}": ((k - 0.1) * gap, (k + 0.1) * gap), f"s{k}": (gap / 6, gap / 4)}

    def function(x: Any, *p: float) -> Any:
        return sum(p[j] * np.exp(-0.5 * ((x - p[j + 1]) / p[j + 2]) ** 2) for j in range(0, len(p) - 1, 3)) + p[-1]

    formula = " + ".join(f"a{k}*exp(-0.5*((x-m{k})/s{k})**2)" for k in range(1, n_peaks + 1))
    return Family(f"{formula} + c", function, ranges | {"c": (5, 15)}, 2.0, 0.1 / n_peaks)


def simulate(family: Family, n_fits: int, n_points: int, seed: int = 0) -> tuple[Any, Any, Any]:
    """x, the noisy y (n_fits, n_points), and starts near the truth (n_fits, n_params)."""
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 63, n_points)
    truth = np.array([rng.uniform(*ends, n_fits) for ends in family.ranges.values()]).T
    y = family.function(x, *truth.T[:, :, None]) + rng.normal(0, family.noise, (n_fits, n_points))
    return x, y, truth * (1 + family.start_error * rng.uniform(-1, 1, truth.shape))


def scipy_fit(function: Callable[..., Any], x: Any, y: Any, start: Any, **options: Any) -> tuple[Any, Any]:
    """SciPy's values and standard errors."""
    values, cov = curve_fit(function, x, y, start, **options)
    return values, np.sqrt(np.diag(cov))


def scipy_loop(function: Callable[..., Any], x: Any, ys: Any, starts: Any) -> list[Any]:
    """The same for each curve."""
    return list(zip(*(scipy_fit(function, x, y, start) for y, start in zip(ys, starts, strict=True)), strict=True))


def figures(fit: Any) -> tuple[Any, Any]:
    """Our values and standard errors, as `same_fit` takes them."""
    return np.array(list(fit.params.values())).T, np.array(list(fit.stderr.values())).T
