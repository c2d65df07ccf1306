"""Numbers as findings write them."""

import math


def value_and_error(value: float, error: float) -> str:
    """Such as "4.477 ± 0.025"; the value alone if its error is unknown or mere rounding."""
    if not 1e-10 * abs(value) < error < math.inf:
        return f"{value:.6g}"
    digits = 2 + (math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) if value else 0)
    return f"{value:.{max(digits, 2)}g} ± {error:.2g}"


def chance(p_value: float) -> str:
    """Such as "p = 0.0031"."""
    return "p < 1e-12" if p_value < 1e-12 else f"p = {p_value:.2g}"
