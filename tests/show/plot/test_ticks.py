"""Tick labels, read with the factor and offset beside them, give the true values."""

import re

import numpy as np
import pytest
from matplotlib.ticker import MaxNLocator

from snugfit.show.plot.ticks import LinearTicks, short

PLAIN = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")


def read(text):
    front, power = re.fullmatch(r"(.*?)×?(?:10([⁻⁰¹²³⁴-⁹]+))?", text).groups()
    front = front.translate(PLAIN)
    return float(front if front.strip("+-") else front + "1") * 10.0 ** int((power or "0").translate(PLAIN))


def test_labels_are_short_and_true_at_any_size_and_offset():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        span = 10 ** rng.uniform(-30, 30)
        low = span * rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 11)
        places = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, low + span)
        formatter = LinearTicks()
        labels, parts = formatter.format_ticks(places), formatter.get_offset().split()
        factor = read(parts.pop(0)) if parts and parts[0][0] == "×" else 1
        values = np.array([read(label) for label in labels]) * factor + sum(map(read, parts))
        assert values == pytest.approx(places, abs=1e-3 * span, rel=0)
        assert max(map(len, labels)) <= 8


def test_short_numbers():
    assert [short(value) for value in (0.25, 1e6, -2e-9, 1712345600, 0)] == [
        "0.25",
        "10⁶",
        "−2×10⁻⁹",
        "1712345600",
        "0",
    ]
