"""The engine's door: a Problem is cut into chunks, and each is solved inline or on a thread."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from snugfit.engine.drive import run
from snugfit.engine.evaluator import needs_columns
from snugfit.engine.linear import solve_linear
from snugfit.engine.plan import check_shapes, plan_for
from snugfit.engine.problem import Problem
from snugfit.engine.solutions import Solutions
from snugfit.kernels.state import OUTCOME
from snugfit.model.shared import SharedModel

T = TypeVar("T")
R = TypeVar("R")

# Points times parameters in a chunk: some milliseconds of work, which dwarfs the cost of starting it and
# still lets threads share evenly and Ctrl-C act soon.
_CHUNK_WORK = 600_000


class _Worker(threading.local):
    """On a thread of a pool, `abandoned` is set once nobody waits for its work."""

    abandoned: threading.Event | None = None


_worker = _Worker()


def solve_chunk(problem: Problem) -> Solutions:
    """Solve a Problem in one go, on this thread."""
    # Ctrl-C reaches the main thread alone, and one item of a pool may be a whole search.
    if _worker.abandoned is not None and _worker.abandoned.is_set():
        raise KeyboardInterrupt
    check_shapes(problem)
    if isinstance(problem.model, SharedModel):
        from snugfit.engine.shared import solve_shared

        return solve_shared(problem, solve)
    plan = plan_for(problem)
    if plan.is_linear and plan.free.size and problem.max_evaluations is None:
        return solve_linear(problem, plan)
    return run(problem, plan).solutions(plan)


def solve(problem: Problem, *, threads: int | None = 1, progress: Callable[[int], object] | None = None) -> Solutions:
    """Solve every fit of a Problem; the answer does not depend on `threads`, of which None means all cores.

    `progress` is told how many more fits have finished. A Problem with `max_evaluations` is solved just
    as it is spelled.
    """
    parts = chunks(problem) if problem.n_fits > 1 else []
    if len(parts) < 2 and progress is None:
        return solve_chunk(problem)
    shape = problem.start.shape
    whole = Solutions(np.empty(shape), np.empty(shape), np.empty(shape[0], OUTCOME), plan_for(problem).free)

    def solve_part(fits: slice) -> int:
        whole.put(fits, solve_chunk(problem.take(fits)))
        return int(fits.stop - fits.start)

    for n_done in in_threads(solve_part, parts or [slice(0, shape[0])], 1 if needs_columns(problem) else threads):
        if progress:
            progress(n_done)
    return whole


def chunks(problem: Problem) -> list[slice]:
    """Runs of fits of about equal work."""
    n_params = len(problem.model.params)
    n_points = problem.y.shape[1] // (1 if problem.edges is None else max(len(problem.edges) - 1, 1))
    work = (n_points + 32) * (n_params + 1) * (1 + n_params // 8) * (100 if needs_columns(problem) else 1)
    size = max(_CHUNK_WORK // work, 1)
    return [slice(at, min(at + size, problem.n_fits)) for at in range(0, problem.n_fits, size)]


def in_threads(function: Callable[[T], R], items: Sequence[T], threads: int | None) -> Iterator[R]:
    """The function of each item, in order. The pool lasts for one call, so a fork cannot inherit it."""
    threads = min(threads or usable_cores(), len(items))
    if threads <= 1:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    abandoned = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "abandoned", abandoned))
    try:
        yield from pool.map(function, items)
        pool.shutdown()
    finally:
        abandoned.set()
        # A kernel cannot be stopped, so the threads are left to end with the fits in hand.
        pool.shutdown(wait=False, cancel_futures=True)


def usable_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
