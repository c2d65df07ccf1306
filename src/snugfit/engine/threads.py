"""Work on several threads, which Ctrl-C stops."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _Worker(threading.local):
    """On a thread of a pool, `abandoned` is set once nobody waits for its work."""

    abandoned: threading.Event | None = None


_worker = _Worker()


def stop_if_abandoned() -> None:
    """Pass Ctrl-C on to a thread of a pool. It reaches the main thread alone, and one item may be a whole search."""
    if _worker.abandoned is not None and _worker.abandoned.is_set():
        raise KeyboardInterrupt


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
