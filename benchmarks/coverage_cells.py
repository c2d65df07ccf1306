"""The simulated experiments on which the coverage of intervals is measured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter


@dataclass(frozen=True)
class Model:
    """A formula as snugfit reads it, its true parameters, and the same curve in NumPy."""

    formula: str
    truth: dict[str, float]
    curve: Callable[..., np.ndarray]
    variables: tuple[str, ...] = ("x",)


@dataclass(frozen=True)
class Cell:
    """One experiment. `x` is (n_points,), or (n_variables, n_points) for several predictors.

    The noise is `size` (a number, or a function of x and the true curve) times `noise(rng, n_points)`.
    `sigma` is the error stated to the fit, if any.
    """

    name: str
    model: Model
    x: np.ndarray
    size: float | Callable[[np.ndarray, np.ndarray], np.ndarray] = 1.0
    noise: Callable[[np.random.Generator, int], np.ndarray] = np.random.Generator.standard_normal
    sigma: float | None = None

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """The y of one data set."""
        exact = self.model.curve(self.x, *self.model.truth.values())
        size = self.size(self.x, exact) if callable(self.size) else self.size
        return exact + size * self.noise(rng, exact.size)


def autoregressive(rho, white=0.0):
    """Stationary AR(1) noise of variance 1, of which the share `white` is independent instead."""

    def noise(rng, n_points):
        shocks = rng.standard_normal(n_points)
        shocks[1:] *= np.sqrt(1 - rho**2)
        slow = lfilter([1], [1, -rho], shocks)
        return np.sqrt(1 - white) * slow + np.sqrt(white) * rng.standard_normal(n_points)

    return noise


def heavy_tailed(rng, n_points):
    return rng.standard_t(3, n_points)


def shared_by_fours(rng, n_points):
    """Noise of variance 1, half of it common to each four replicates."""
    return (np.repeat(rng.standard_normal(n_points // 4), 4) + rng.standard_normal(n_points)) / np.sqrt(2)


def in_order_of(x, noise):
    """The same noise, running along x instead of along the rows."""
    ranks = np.argsort(np.argsort(x))
    return lambda rng, n_points: noise(rng, n_points)[ranks]


LINE = Model("a + b*x", {"a": 1, "b": 2}, lambda x, a, b: a + b * x)
QUADRATIC = Model("a + b*x + c*x**2", {"a": 1, "b": 2, "c": -0.3}, lambda x, a, b, c: a + b * x + c * x**2)
DECAY = Model("a*exp(-k*x)", {"a": 10, "k": 0.5}, lambda x, a, k: a * np.exp(-k * x))
OFFSET_DECAY = Model("a*exp(-k*x) + c", {"a": 5, "k": 0.5, "c": 1}, lambda x, a, k, c: a * np.exp(-k * x) + c)
SATURATION = Model("v*x/(k + x)", {"v": 10, "k": 2}, lambda x, v, k: v * x / (k + x))
PEAK = Model(
    "a*exp(-(x - m)**2/(2*s**2)) + c",
    {"a": 100, "m": 32, "s": 6, "c": 10},
    lambda x, a, m, s, c: a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c,
)
PLANE = Model(
    "a + b*u + c*v", {"a": 1, "b": 2, "c": -1}, lambda x, a, b, c: a + b * x[0] + c * x[1], ("u", "v")
)

SHUFFLED = np.random.default_rng(0).permutation(np.linspace(1, 10, 100))
SCATTERED = np.random.default_rng(1).uniform(1, 10, (2, 60))

# The cells on which the rule's targets are stated.
CORE = [
    Cell("line8", LINE, np.linspace(1, 10, 8)),
    Cell("quad100", QUADRATIC, np.linspace(0, 10, 100)),
    Cell("prop30", LINE, np.linspace(1, 10, 30), lambda x, y: 0.3 * x),
    Cell("lever20", LINE, np.geomspace(1, 100, 20), lambda x, y: 0.2 * x),
    Cell("t3_30", LINE, np.linspace(1, 10, 30), noise=heavy_tailed),
    Cell("ar100", LINE, np.linspace(1, 10, 100), noise=autoregressive(0.6)),
    Cell("exp12", OFFSET_DECAY, np.linspace(0, 10, 12), 0.2),
    Cell("mm10", SATURATION, np.geomspace(0.2, 10, 10), 0.5),
    Cell("expprop50", DECAY, np.linspace(0, 8, 50), lambda x, y: 0.1 * y),
    Cell("sigma20", LINE, np.linspace(1, 10, 20), sigma=0.5),
    Cell("expprop12", DECAY, np.linspace(0, 8, 12), lambda x, y: 0.1 * y),
    Cell("drift200", LINE, np.linspace(1, 10, 200), noise=autoregressive(0.9, white=0.5)),
]

# Other sizes, shapes and designs, among them some that the rule is known to find hard.
FURTHER = [
    Cell("line5", LINE, np.linspace(1, 10, 5)),
    Cell("lever10", LINE, np.geomspace(1, 100, 10), lambda x, y: 0.2 * x),
    Cell("shrink25", LINE, np.linspace(1, 10, 25), lambda x, y: 3 / x),
    Cell("ends40", LINE, np.linspace(1, 10, 40), lambda x, y: 0.2 + 0.3 * abs(x - 5.5)),
    Cell("step40", LINE, np.linspace(1, 10, 40), lambda x, y: np.where(x > 8.5, 4, 1)),
    Cell("expprop8", DECAY, np.linspace(0, 8, 8), lambda x, y: 0.1 * y),
    Cell("exproot15", DECAY, np.linspace(0, 8, 15), lambda x, y: 0.1 * np.sqrt(y)),
    Cell("mmprop12", SATURATION, np.geomspace(0.2, 10, 12), lambda x, y: 0.08 * y),
    Cell("counts64", PEAK, np.arange(64.0), lambda x, y: np.sqrt(y)),
    Cell("ar30", LINE, np.linspace(1, 10, 30), noise=autoregressive(0.5)),
    Cell("weak60", LINE, np.linspace(1, 10, 60), noise=autoregressive(0.3)),
    Cell("strong100", QUADRATIC, np.linspace(0, 10, 100), noise=autoregressive(0.9)),
    Cell("expar80", OFFSET_DECAY, np.linspace(0, 10, 80), 0.1, autoregressive(0.7)),
    Cell("drift100", LINE, np.linspace(1, 10, 100), noise=autoregressive(0.9, white=0.7)),
    Cell("drift1000", LINE, np.linspace(1, 10, 1000), noise=autoregressive(0.98, white=0.8)),
    Cell("both100", LINE, np.linspace(1, 10, 100), lambda x, y: 0.3 * x, autoregressive(0.6)),
    Cell("expboth60", DECAY, np.linspace(0, 8, 60), lambda x, y: 0.1 * y, autoregressive(0.5)),
    Cell("unsorted100", LINE, SHUFFLED, noise=in_order_of(SHUFFLED, autoregressive(0.6))),
    Cell("rows100", LINE, SHUFFLED, noise=autoregressive(0.6)),
    Cell("repeats24", LINE, np.repeat(np.geomspace(1, 32, 6), 4), lambda x, y: 0.1 * y),
    Cell("batches40", LINE, np.repeat(np.linspace(1, 10, 10), 4), noise=shared_by_fours),
    Cell("plane60", PLANE, SCATTERED, lambda x, y: 0.03 * x[1] ** 2),
]
