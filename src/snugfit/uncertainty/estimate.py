"""A quantity that follows from a fit, with its uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from snugfit.uncertainty.distributions import check_level

_MOST_LINES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A value and its textbook `stderr`: numbers, or arrays for several readings.

    `error` is the ± to quote, which exceeds `stderr` where the residuals clearly contradict the textbook.
    `note` says what else to know, such as that the value lies beyond the data. Where the value is a date,
    its errors are in days.
    """

    name: str
    value: Any
    stderr: Any
    error: Any
    _ends: Callable[[float], tuple[Any, Any]]
    note: str | None = None

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The (low, high) that allows for the noise and for curvature, as `Fit.interval` does."""
        check_level(level)
        return self._ends(level)

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        columns = [np.ravel(column) for column in (self.value, self.error, *self.interval())]
        lines = [
            f"{self.name} = {_rounded(value, error)} ± {error:.3g} "
            f"(95%: {_rounded(low, error)} to {_rounded(high, error)})"
            for value, error, low, high in zip(*(column[:_MOST_LINES] for column in columns), strict=True)
        ]
        if columns[0].size > _MOST_LINES:
            lines.append(f"and {columns[0].size - _MOST_LINES:,} more")
        return "\n".join([*lines, self.note] if self.note else lines)


def _rounded(value: Any, error: float) -> str:
    """The value down to the third digit of its error."""
    if isinstance(value, np.datetime64):
        return "open" if np.isnat(value) else str(value.astype("M8[m]" if error > 0.01 else "M8[ms]"))
    if not (0 < error < np.inf and 0 < abs(value) < np.inf):
        return f"{value:.6g}"
    digits = 3 + int(np.floor(np.log10(abs(value))) - np.floor(np.log10(error)))
    return f"{value:.{min(max(digits, 2), 16)}g}"
