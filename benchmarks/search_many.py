"""How often the shared search of fit_many matches a full search of each curve: `python search_many.py [N]`."""

import sys
import warnings
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
from curves import FAMILIES, Family, peaks, simulate

import snugfit as sf
from snugfit.search import bulk

N_FULL = 60  # Curves of each case that are searched one by one; the rest are compared with a start near the truth.


def cases() -> Iterator[tuple[str, Family]]:
    yield from FAMILIES.items()
    yield "two peaks", peaks(2)
    wide = {"a": (15, 200), "m": (3, 60), "s": (0.8, 15), "c": (-50, 50)}
    yield "any peak", FAMILIES["reference"]._replace(ranges=wide, start_error=0)
    yield "faint peak", FAMILIES["reference"]._replace(ranges=wide | {"a": (5, 15)}, start_error=0)
    two = {f"{name}{k}": ends for k in (1, 2) for name, ends in {"a": (30, 100), "m": (5, 58), "s": (1.5, 6)}.items()}
    yield "any two peaks", peaks(2)._replace(ranges=peaks(2).ranges | two, start_error=0)
    waves = {"a": (20, 100), "k": (0, 0.08), "w": (0.1, 3), "p": (-3, 3)}
    yield "any damped sine", FAMILIES["damped sine"]._replace(ranges=waves, start_error=0)
    yield (
        "two decays",
        Family(
            "a*exp(-x/t1) + b*exp(-x/t2)",
            lambda x, a, t1, b, t2: a * np.exp(-x / t1) + b * np.exp(-x / t2),
            {"a": (20, 100), "t1": (1, 5), "b": (20, 100), "t2": (10, 60)},
            1.0,
        ),
    )


def measure(family: Family, n_fits: int) -> tuple[Any, ...]:
    x, y, starts = simulate(family, n_fits, 64)
    with patch.object(bulk, "best_fit", wraps=bulk.best_fit) as searches:
        fits = sf.fit_many(family.formula, x, y, threads=1)
    started = sf.fit_many(family.formula, x, y, start=starts, search=False)
    worse = ~(fits.ssr <= started.ssr * (1 + 1e-5)) & started.sound
    full = np.array([sf.fit(family.formula, x, curve).ssr for curve in y[:N_FULL]])
    return searches.call_count, worse.sum(), np.sum(~(fits.ssr[:N_FULL] <= full * (1 + 1e-5)))


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    n = int(sys.argv[1]) if sys.argv[1:] else 20_000
    print(f"| {n:,} curves | Full searches | Worse than from the truth | Worse than a full search, of {N_FULL} |")
    for name, family in cases():
        print(f"| {name} | " + " | ".join(map(str, measure(family, n))) + " |", flush=True)
