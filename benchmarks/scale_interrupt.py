"""How long each kind of long work takes to end after Ctrl-C. Usage: scale_interrupt.py [JOB ...]

Each job runs once on little data, so that nothing is left to compile or import. It is then started again and again on
all its data, and sent SIGINT after each of several delays. The figure is the longest wait for its last thread.
"""

import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import snugfit as sf

DELAYS = (0.1, 0.4, 1.0, 2.0)
DECAY, START = "a*exp(-x/tau) + c", {"a": 4, "tau": 3, "c": 1}
PEAKS = "gaussian + gaussian + line"


def called(x: Any, a: float, tau: float, c: float) -> Any:
    return a * np.exp(-x / float(tau)) + c


def decays(n_fits: int, n_points: int) -> tuple[Any, Any]:
    x = np.linspace(0, 10, n_points)
    return x, 5 * np.exp(-x / 2) + np.random.default_rng(0).normal(1, 0.1, (n_fits, n_points))


def many(model: Any, n_fits: int, n_points: int, share: float, **options: Any) -> Callable[[], Any]:
    return partial(sf.fit_many, model, *decays(max(int(n_fits * share), 2), n_points), **{"threads": 1} | options)


def one(model: Any, n_points: int, share: float, **options: Any) -> Callable[[], Any]:
    x, [y] = decays(1, int(n_points * share))
    return partial(sf.fit, model, x, y, **options)


def from_file(name: str, share: float, **options: Any) -> Callable[[], Any]:
    x, [y] = decays(1, int(10_000_000 * share))
    frame = pl.DataFrame({"x": x, "y": y, "well": np.random.default_rng(0).integers(len(x) // 64, size=len(x))})
    frame.write_csv(name) if name.endswith(".csv") else frame.write_parquet(name)
    if "by" in options:
        return partial(sf.fit_many, DECAY, "x", "y", data=name, start=START, **options)
    return partial(sf.fit, DECAY, "x", "y", data=name, **options) if options else partial(sf.read_table, name)


def bootstrap(n_points: int, share: float) -> Callable[[], Any]:
    return partial(one(DECAY, n_points, 1)().bootstrap, max(int(1e9 / n_points * share**2), 20))


JOBS: dict[str, Callable[[float], Callable[[], Any]]] = {
    "started": partial(many, DECAY, 500_000, 64, start=START, loss="huber"),
    "no guess": partial(many, PEAKS, 100_000, 64),
    "threads": partial(many, PEAKS, 100_000, 64, threads=2),
    "long curves": partial(many, PEAKS, 400, 45_000, threads=2),
    "very long curves": partial(many, PEAKS, 8, 2_000_000, threads=2),
    "untraceable": partial(many, called, 100_000, 64),
    "one long fit": partial(one, PEAKS, 10_000_000),
    "one long robust fit": partial(one, DECAY, 10_000_000, loss="huber"),
    "streamed": partial(from_file, "big.parquet", stream=True, loss="huber"),
    "streamed text": partial(from_file, "big.csv", stream=True),
    "reading": partial(from_file, "big.csv"),
    "groups": partial(from_file, "big.parquet", by="well"),
    "bootstrap": partial(bootstrap, 200),
    "long bootstrap": partial(bootstrap, 45_000),
}


def serve(name: str) -> None:
    """Say when the job starts and when it has stopped."""
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    JOBS[name](0.01)()
    job = JOBS[name](1.0)
    for _ in DELAYS:
        try:
            print("started", flush=True)
            while True:
                job()
        except KeyboardInterrupt:
            for thread in set(threading.enumerate()) - {threading.current_thread()}:
                thread.join()
            print("stopped", flush=True)


def longest_wait(name: str) -> float:
    waits = []
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).resolve(), "--serve", name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as worker:
            for delay in DELAYS:
                assert worker.stdout.readline() == "started\n"
                time.sleep(delay)
                sent = time.perf_counter()
                worker.send_signal(signal.SIGINT)
                assert worker.stdout.readline() == "stopped\n"
                waits.append(time.perf_counter() - sent)
    return max(waits)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(sys.argv[2])
    else:
        for name in sys.argv[1:] or JOBS:
            print(f"{name:20} {longest_wait(name):5.2f} s", flush=True)
