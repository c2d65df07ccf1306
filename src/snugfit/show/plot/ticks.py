"""Numbers on axes, short and in plain characters."""

import math
from collections.abc import Sequence
from decimal import Decimal

from matplotlib.ticker import Formatter

from snugfit.show.plot.text import power_of_ten

_MOST_DIGITS = 5  # A tick with more than these gives its leading ones to an offset.
_PLAIN_POWERS = range(-3, 5)  # From 0.001 to 99999, a number needs no power of ten.


def short(value: float, digits: int = 15) -> str:
    """The number with no idle zeros, and with a power of ten if it is large or small: 0.25, 10⁶, 2×10⁻⁹."""
    number = Decimal(f"{value:.{digits}g}").normalize()
    power = number.adjusted()
    text = f"{number:f}"
    if number.is_finite() and power not in _PLAIN_POWERS and (power < 0 or text.endswith("000")):
        front = f"{number.scaleb(-power):f}"
        text = (front[:-1] if front in ("1", "-1") else f"{front}×") + power_of_ten(power)
    return text.replace("-", "−")


class LinearTicks(Formatter):
    """Even ticks. A power of ten or leading digits that all share are written once, at the end of the axis."""

    _offset, _power, _decimals = 0.0, 0, 0

    def set_locs(self, locs: Sequence[float]) -> None:
        if len(locs) < 2 or locs[0] == locs[1]:
            return
        low, high = min(locs), max(locs)
        last = math.floor(math.log10(abs(locs[1] - locs[0]) * 1.2))  # Steps are 1, 2 or 5 times a power of ten.
        self._offset = 0.0
        if _power_of(max(-low, high)) - last >= _MOST_DIGITS:
            unit = _power_of(high - low) + 1
            self._offset = float(Decimal(int((low + high) / 2 / 10.0**unit)).scaleb(unit))
        first = _power_of(max(self._offset - low, high - self._offset))
        self._power = 0 if first in _PLAIN_POWERS and last >= -4 else 3 * (first // 3)
        self._decimals = max(0, self._power - last)

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{(x - self._offset) / 10.0**self._power:z.{self._decimals}f}".replace("-", "−")

    def format_data_short(self, value: float) -> str:
        return short(value, 10)

    def get_offset(self) -> str:
        factor = f"×{power_of_ten(self._power)}" if self._power else ""
        offset = f"{'+' * (self._offset > 0)}{short(self._offset)}" if self._offset else ""
        return f"{factor} {offset}".strip()


class LogTicks(Formatter):
    """Decades, all as plain numbers or all as powers of ten."""

    _as_powers = False

    def set_locs(self, locs: Sequence[float]) -> None:
        low, high = sorted(self.axis.get_view_interval()) if self.axis else (0, 0)
        self._as_powers = any(_power_of(abs(at)) not in _PLAIN_POWERS for at in locs if at and low <= at <= high)

    def __call__(self, x: float, pos: int | None = None) -> str:
        if x > 0 and self._as_powers and math.isclose(x, 10.0 ** _power_of(x)):
            return power_of_ten(_power_of(x))
        return short(x, 6)


def _power_of(size: float) -> int:
    return math.floor(math.log10(size) + 1e-9)
