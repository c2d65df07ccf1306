"""A family of test curves, and the random scales on which its truths are drawn."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

FAR = 1e4


class Frame:
    """Random values on one data set's scales: x runs from `x0` over a span `L`, and y is of size `Y`."""

    def __init__(self, rng: np.random.Generator, n_points: int, offset: float, counts: bool = False) -> None:
        self.rng, self.n_points, self.counts = rng, n_points, counts
        self.L, self.Y = 10 ** rng.uniform(-12, 12, 2)
        self.x0 = self.L * (self.log(0.1, offset) if offset and rng.random() < 0.5 else 0.0)
        if counts:
            self.Y = self.log(5, 1e4)

    def u(self, low: float, high: float) -> float:
        return self.rng.uniform(low, high)

    def log(self, low: float, high: float) -> float:
        return low * (high / low) ** self.rng.random()

    def sign(self) -> float:
        return self.rng.choice([-1.0, 1.0])

    def at(self, low: float = 0.1, high: float = 0.9) -> float:
        return self.x0 + self.L * self.u(low, high)

    def width(self, low: float, high: float) -> float:
        """A share of the span, but no less than the mean spacing."""
        return self.L * max(self.log(low, high), 1 / self.n_points)

    def height(self) -> float:
        return self.Y * self.log(0.25, 1)

    def level(self) -> float:
        return self.Y * (self.log(0.001, 3) if self.counts else self.sign() * self.log(0.03, 30))

    def omega(self, low: float = 1, high: float = 100) -> float:
        """So many periods in the span, with three points or more in each."""
        return 2 * np.pi * self.log(low, max(min(high, self.n_points / 3), low)) / self.L

    def phase(self) -> float:
        return self.u(-np.pi, np.pi)

    def peaks(self, n: int) -> list[float]:
        """Heights, centres and widths; the centres are independent, so peaks overlap."""
        return [value for _ in range(n) for value in (self.height(), self.at(), self.width(0.015, 0.08))]

    def decays(self, n: int) -> list[float]:
        """Amplitudes and lifetimes, each several times shorter than the last."""
        times = self.L * self.log(0.15, 0.6) / np.cumprod([1, *(self.log(2.5, 7) for _ in range(n - 1))])
        return [value for time in times for value in (self.height() * (self.sign() if n == 2 else 1), time)]

    def waves(self, n: int) -> list[float]:
        return [value for _ in range(n) for value in (self.height(), self.omega(), self.phase())]


class Family(NamedTuple):
    """`truth` lists the parameters in order of appearance.

    x starts up to `offset` spans from zero, or else covers so many `decades`. A second variable, z, is on 1 to 2.
    """

    formula: str
    truth: Callable[[Frame], list[float]]
    offset: float = 0
    decades: float = 0
    least_points: int = 8


def named(**values: float) -> Callable[[Callable[..., list[float]]], list[float]]:
    """Name some draws, for truths in which one parameter depends on another."""
    return lambda truth: truth(**values)
