"""The command's door: its subcommands, exit statuses and messages. Nothing heavy is imported for `--help`."""

import atexit
import gc
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from snugfit import __version__
from snugfit.cli.compare import compare
from snugfit.cli.console import BAD_INPUT, remark, say
from snugfit.cli.fit import fit
from snugfit.cli.models import models
from snugfit.cli.solve import solve
from snugfit.errors import FitWarning, InputError

_FAILED, _INTERRUPTED, _PIPE_CLOSED = 1, 130, 141  # The last two as shells report those signals.

# Plain help, since Rich takes longer to import than all the rest and reads brackets in users' text as markup.
app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(fit)
app.command()(compare)
app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})(solve)
app.command()(models)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        say(f"snugfit {__version__}")
        raise typer.Exit


@app.callback()
def _snugfit(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Fit curves to data: no starting guess, and uncertainties you can quote.

    Try: snugfit fit data.csv "a*exp(-x/tau) + c"
    """


class _CompileNotice(logging.Handler):
    """Says once why the first run is slow."""

    def emit(self, record: logging.LogRecord) -> None:
        remark("snugfit is compiling its solver for this machine. That happens once, and takes up to half a minute.")
        self.setLevel(logging.CRITICAL)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run the command in this process, and give its exit status."""
    log, notice = logging.getLogger("snugfit.compile"), _CompileNotice()
    log.setLevel(logging.INFO)
    log.addHandler(notice)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)  # Reports print them as findings.
            app(arguments, prog_name="snugfit")
    except SystemExit as stop:
        return _PIPE_CLOSED if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except InputError as error:
        remark(f"Error: {error}")
        return BAD_INPUT
    except (MemoryError, OSError) as error:
        remark(f"Error: {getattr(error, 'strerror', None) or 'There is not enough memory'}.")
        return _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        log.removeHandler(notice)
    return 0


def main() -> NoReturn:
    """Run the command and end the process."""
    # Importing Numba makes many objects that live to the end, and collecting among them is wasted work.
    gc.set_threshold(200_000)
    status = run()
    # Taking those objects apart is slow too, and the system frees them anyway.
    atexit.register(gc.freeze)
    if status in (_PIPE_CLOSED, _FAILED):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or the last flush would fail again, aloud.
    sys.exit(status)
