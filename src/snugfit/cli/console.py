"""What the command writes to its terminal, which may be a pipe, narrow, or not UTF-8."""

import shutil
import sys
from typing import Any, TextIO

from snugfit.show.characters import visible, writable

BAD_INPUT, UNSOUND = 2, 3  # Exit statuses.
_NARROWEST, _WIDEST = 40, 100


def width() -> int:
    """The columns that a report may fill: 80 in a pipe."""
    return min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)


def say(text: str) -> None:
    """Print lines of text on standard output."""
    _write(text, sys.stdout)


def say_json(value: Any) -> None:
    """Print strict JSON on standard output, with null for each number that is not finite."""
    from snugfit.show.strict import strict_json

    print(strict_json(value), flush=True)


def remark(text: str) -> None:
    """Print lines of text on standard error."""
    _write(text, sys.stderr)


def _write(text: str, stream: TextIO | None) -> None:
    if stream is not None:
        print(writable("\n".join(map(visible, text.split("\n"))), stream.encoding), file=stream, flush=True)
