"""Polars waits for ever in a process that was forked after its threads began; this says so instead."""

import os
import sys
import threading

from snugfit.errors import InputError

_PATIENCE = 3.0  # Seconds, for a sum that takes a millisecond.
_in_doubt = threading.Event()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _in_doubt.set() if "polars" in sys.modules else None)


def check_polars(task: str) -> None:
    """Raise if this task would hang. Only a forked process pays for the check."""
    if not _in_doubt.is_set():
        return
    probe = threading.Thread(target=sys.modules["polars"].LazyFrame({"a": [1, 2]}).sum().collect, daemon=True)
    probe.start()
    probe.join(_PATIENCE)
    if probe.is_alive():
        raise InputError(
            f"{task} needs Polars, whose threads did not survive the fork that made this process. Start workers with "
            "multiprocessing.get_context('spawn'), or give them plain arrays."
        )
    _in_doubt.clear()
