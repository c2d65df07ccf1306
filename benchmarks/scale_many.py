"""Memory, growth and Dask tasks of fit_many: `python scale_many.py [memory] [growth] [tasks]`."""

import pickle
import resource
import subprocess
import sys
import time
from typing import Any

import numpy as np
from curves import FAMILIES, simulate

import snugfit as sf

FAMILY = FAMILIES["reference"]
START = {name: float(np.mean(ends)) for name, ends in FAMILY.ranges.items()}


def stack(side: int) -> tuple[Any, Any]:
    """x and a float32 image of side by side curves, made a row at a time."""
    y = np.empty((side, side, 64), np.float32)
    for row in range(side):
        x, y[row], _ = simulate(FAMILY, side, 64, seed=row)
    return x, y


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def memory_of(case: str) -> None:
    sf.fit_many(FAMILY.formula, *stack(4), start=START)
    idle = peak_megabytes()
    x, y = stack(1024)
    sf.fit_many(FAMILY.formula, x, y, start=START if case == "started" else None)
    extra = peak_megabytes() - idle - y.nbytes / 1e6
    print(f"1024 x 1024 x 64 float32, {case}: {extra:.0f} MB beyond the input and an idle process, results included")


def memory() -> None:
    for case in ("started", "unguessed"):
        subprocess.run([sys.executable, __file__, "--memory-of", case], check=True)


def seconds(x: Any, y: Any, start: Any) -> float:
    rounds = []
    for _ in range(3):
        began = time.perf_counter()
        sf.fit_many(FAMILY.formula, x, y, start=start, threads=1)
        rounds.append(time.perf_counter() - began)
    return min(rounds)


def growth() -> None:
    x, y = stack(1000)
    for case, start in (("started", START), ("unguessed", None)):
        print(f"Ten times the curves, {case}: {seconds(x, y, start) / seconds(x, y[:100], start):.1f} times as long")
        print(f"One Dask task of 256 x 256 curves, {case}: {seconds(x, y[:256, :256], start):.2f} s")


def tasks() -> None:
    import dask.array as da

    x, y = stack(256)
    lazy = sf.fit_many(FAMILY.formula, x, da.from_array(y, y.shape))._records
    [task] = (task for key, task in dict(lazy.__dask_graph__()).items() if key[0] == lazy.name)
    print(
        f"One Dask task of 256 x 256 curves: {len(pickle.dumps(task)):,} bytes of model and options, "
        f"{y.nbytes:,} of data and {lazy.nbytes:,} of results"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--memory-of"]:
        memory_of(sys.argv[2])
    else:
        for name in sys.argv[1:] or ["memory", "growth", "tasks"]:
            {"memory": memory, "growth": growth, "tasks": tasks}[name]()
