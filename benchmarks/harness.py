"""A job for snugfit and a peer, and how the two are timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np

SECONDS = 0.6  # Spent on each job, unless three rounds take longer.


@dataclass(frozen=True)
class Job:
    """`ours` and `theirs` do the same work, and `check(our_answer, their_answer)` raises if they disagree.

    `target` is the least ratio of their time to ours. A slow peer may do only a `share` of the work.
    A job that is `parallel` may use every core.
    """

    name: str
    peer: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    check: Callable[[Any, Any], object]
    target: float = 2.0
    share: float = 1.0
    parallel: bool = False


def _seconds(function: Callable[[], Any], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        function()
    return (time.perf_counter() - start) / repeats


def measure(job: Job) -> tuple[float, float]:
    """The median seconds for us and for the peer, over rounds in which the two take turns."""
    job.check(job.ours(), job.theirs())
    sides = (job.ours, job.theirs)
    first = [_seconds(side, 1) for side in sides]
    repeats = [max(1, int(0.02 / seconds)) for seconds in first]
    n_rounds = max(3, int(SECONDS / float(np.dot(first, repeats))))
    rounds = [[_seconds(side, n) for side, n in zip(sides, repeats, strict=True)] for _ in range(n_rounds)]
    ours, theirs = (median(column) for column in zip(*rounds, strict=True))
    return ours, theirs / job.share


def same_fit(ours: Any, theirs: Any, *, within: float = 0.01) -> None:
    """Check (values, errors) pairs: values to `within` standard errors, errors to that share.

    With several fits, the peer may have done only the first ones.
    """
    their_values, their_errors = (np.atleast_2d(part) for part in theirs)
    values, errors = (np.atleast_2d(part)[: len(their_values)] for part in ours)
    np.testing.assert_array_less(np.abs(values - their_values), within * their_errors)
    np.testing.assert_allclose(errors, their_errors, rtol=within)
