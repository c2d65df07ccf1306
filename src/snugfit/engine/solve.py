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
from snugfit.model.model import Model
from snugfit.model.shared import SharedModel

T = TypeVar("T")
R = TypeVar("R")

# Points times parameters in a chunk: some milliseconds of work, which dwarfs the cost of starting it and
# still lets threads share evenly and Ctrl-C act soon.
_CHUNK_WORK = 600_000
_SLOWER_IN_PYTHON = 200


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


def solve(problem: Problem) -> Solutions:
    """Solve every fit of a Problem, in chunks. One with `max_evaluations` is solved just as it is spelled."""
    n_fits = len(problem.start)
    if n_fits < 2 or n_fits <= (size := _chunk_size(problem)):
        return solve_chunk(problem)
    shape = problem.start.shape
    whole = Solutions(np.empty(shape), np.empty(shape), np.empty(n_fits, OUTCOME), plan_for(problem).free)
    for fits in (slice(at, at + size) for at in range(0, n_fits, size)):
        whole.put(fits, solve_chunk(problem.take(fits)))
    return whole


def work_per_point(model: Model, *, in_python: bool) -> int:
    """The work of a fit for each of its points, in units of about ten nanoseconds."""
    n_params = len(model.params)
    return (n_params + 1) * (1 + n_params // 8) * (_SLOWER_IN_PYTHON if in_python else 1)


def _chunk_size(problem: Problem) -> int:
    n_points = problem.y.shape[1] // (1 if problem.edges is None else max(len(problem.edges) - 1, 1))
    return max(_CHUNK_WORK // ((n_points + 32) * work_per_point(problem.model, in_python=needs_columns(problem))), 1)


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
