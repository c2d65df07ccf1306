"""Threads do not survive a fork. Dask can start new ones, and work that needs Polars' is done by a fresh process.

Building a Series or a frame from arrays, pickling, slicing and turning a Series into an array use no threads.
Reading, writing and anything with an expression do, and belong in a function that is marked `@needs_polars`.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_is_stranded = False
# The process id and connection of each stand-in that has no work. It ends when its connection closes.
_idle: list[tuple[int, Any]] = []


def _after_fork() -> None:
    global _is_stranded
    _is_stranded = "polars" in sys.modules
    _idle.clear()
    # Dask would wait for ever on the threads that it kept. Without them, it starts new ones.
    if scheduler := sys.modules.get("dask.threaded"):
        vars(scheduler).update(default_pool=None, pools=defaultdict(dict))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
# A worker may be the first to import this module.
_processes = sys.modules.get("multiprocessing")
if _processes and _processes.parent_process() and _processes.get_start_method() == "fork":
    _after_fork()


def needs_polars(function: Callable[P, R]) -> Callable[P, R]:
    """A module's function or generator, made safe to call after a fork. What it takes and gives must pickle."""

    @wraps(function)
    def safe(*args: P.args, **options: P.kwargs) -> Any:
        if not _is_stranded:
            return function(*args, **options)
        answers = _ask((os.getcwd(), safe, args, options))
        is_generator = next(answers)
        return answers if is_generator else list(answers).pop()

    return safe


def _ask(request: tuple[Any, ...]) -> Iterator[Any]:
    """What `_answers` gives in a stand-in, which has no other work meanwhile."""
    try:
        pid, connection = _idle.pop()
    except IndexError:
        pid, connection = _start()
    try:
        connection.send(request)
        while (answer := connection.recv())[0]:
            yield answer[1]
    except BaseException:
        import signal

        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        raise
    _idle.append((pid, connection))
    if answer[1] is not None:
        raise answer[1]


def _start() -> tuple[int, Any]:
    """A new stand-in. Multiprocessing lets no pool's worker start one, and would run the user's script in it."""
    from multiprocessing import Pipe

    ours, theirs = Pipe()
    command = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}._serve()"]
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with theirs:
        as_input = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
        # In a group of its own, it leaves Ctrl-C to the process that it serves.
        return os.posix_spawn(sys.executable, command, settings, file_actions=as_input, setpgroup=0), ours


def _serve() -> None:
    """Send (True, answer) for each answer to a request, and then (False, the error or None)."""
    from multiprocessing.connection import Connection

    connection = Connection(0)
    with suppress(EOFError, ConnectionError):
        while True:
            request = connection.recv()
            try:
                for answer in _answers(*request):
                    connection.send((True, answer))
            except Exception as error:
                connection.send((False, error))
            else:
                connection.send((False, None))
            request = answer = None  # They may be large, and the wait long.


def _answers(folder: str, function: Callable[..., Any], args: Any, options: Any) -> Iterator[Any]:
    """Whether the function is a generator, and then its result or each of its items."""
    os.chdir(folder)
    result = function(*args, **options)
    yield isinstance(result, Iterator)
    yield from result if isinstance(result, Iterator) else [result]
