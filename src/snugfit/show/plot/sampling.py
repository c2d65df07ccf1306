"""Where to evaluate a curve so that straight lines between the samples cannot be told from it."""

from collections.abc import Callable

import numpy as np

from snugfit.arrays import Floats
from snugfit.show.plot.scales import Scale

Curve = Callable[[Floats], Floats]

_FIRST = 200
_TOLERANCE = 3e-4  # Of the axis's height: a fifth of a pixel.
_HALVINGS = 20  # To a part in 1e8 of the width, where a steep curve and a pole can be told apart.
_GOLDEN = (5**0.5 - 1) / 2


def sample(curve: Curve, across: Scale, up: Scale, landmarks: Floats, most: int = 30_000) -> tuple[Floats, Floats]:
    """About `most` x at most, over the whole of `across`, and the curve at each; NaN where it has a gap or a pole.

    Each step is halved for as long as its middle is off the straight line. The first samples are uneven, so that
    no period can hide between them, and include the `landmarks`, where a narrow feature might be.
    """
    steps = np.arange(1, _FIRST)
    uneven = across.values((steps + 0.8 * (steps**2 * _GOLDEN % 1 - 0.5)) / _FIRST)
    x = np.unique(np.concatenate([[across.low, across.high], uneven, landmarks]))
    x = x[(x >= across.low) & (x <= across.high)]
    y = curve(x)
    rough = np.arange(len(x) - 1)
    for _ in range(_HALVINGS):
        if not rough.size or len(x) + rough.size > most:
            break
        middles = across.values(across.shares(np.stack([x[rough], x[rough + 1]])).mean(axis=0))
        middles = np.clip(middles, x[rough], x[rough + 1])
        found = curve(middles)
        heights = np.clip(up.shares(np.stack([y[rough], found, y[rough + 1]])), -2, 3)
        is_bent = np.abs(heights[1] - (heights[0] + heights[2]) / 2) > _TOLERANCE
        is_bent |= np.isnan(heights).any(axis=0) & ~np.isnan(heights).all(axis=0)
        x, y = np.insert(x, rough + 1, middles), np.insert(y, rough + 1, found)
        halves = (rough + np.arange(rough.size))[is_bent]
        rough = np.stack([halves, halves + 1], axis=1).ravel()
    heights = up.shares(y)
    ends = np.stack([heights[:-1], heights[1:]])
    poles = np.flatnonzero((ends.min(axis=0) < -2) & (ends.max(axis=0) > 3)) + 1
    return np.insert(x, poles, x[poles]), np.insert(np.where(np.isfinite(y), y, np.nan), poles, np.nan)
