"""A progress bar for long work, shown only to someone who is watching a terminal or a notebook."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE = 1.0  # Seconds before a bar appears.
_REDRAW = 0.2
_WIDTH = 24
_one_bar = threading.Lock()


@contextmanager
def progress(total: int, label: str) -> Iterator[Callable[[int], None]]:
    """A function to call with each further amount done, out of `total`. The bar is erased at the end.

    While one piece of work has the bar, work inside it shows none.
    """
    if not (_is_watched() and _one_bar.acquire(blocking=False)):
        yield lambda amount: None
        return
    done, drawn, due = 0, "", time.monotonic() + _PATIENCE

    def advance(amount: int) -> None:
        nonlocal done, drawn, due
        done += amount
        if time.monotonic() > due:
            share = min(done / max(total, 1), 1.0)
            drawn, due = f"{label} [{'#' * int(share * _WIDTH):{_WIDTH}}] {share:4.0%}", time.monotonic() + _REDRAW
            print(f"\r{drawn}", end="", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        _one_bar.release()
        if drawn:
            print(f"\r{' ' * len(drawn)}\r", end="", file=sys.stderr, flush=True)


def _is_watched() -> bool:
    """Whether someone waits for this very work. That of another thread or of a worker process is only a part."""
    processes = sys.modules.get("multiprocessing")
    if threading.current_thread() is not threading.main_thread() or (processes and processes.parent_process()):
        return False
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
