"""A Click command from a function whose annotations declare its options, so that each is written once.

Typer does the same, but imports Pydantic to do it, which is slow beside a whole fit.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias, get_args

import click

# Makes the Click parameter, given the function's own.
Declaration: TypeAlias = Callable[[inspect.Parameter], click.Parameter]


def option(name: str, metavar: str, text: str, kind: type = str, *, repeats: bool = False) -> Declaration:
    """An option that takes a value. One that `repeats` gives a tuple, which is empty if it is absent."""
    return lambda own: click.Option(
        [name, own.name], type=kind, default=own.default, metavar=metavar, help=text, multiple=repeats
    )


def flag(name: str, text: str) -> Declaration:
    """An option that takes no value."""
    return lambda own: click.Option([name, own.name], is_flag=True, default=own.default, help=text)


def argument(*, repeats: bool = False) -> Declaration:
    """A positional argument, which is required unless it has a default."""

    def declared(own: inspect.Parameter) -> click.Parameter:
        default = {} if own.default is own.empty else {"default": own.default}
        return click.Argument([own.name], required=not default, nargs=-1 if repeats else 1, **default)

    return declared


def command(function: Callable[..., None], **context_settings: Any) -> click.Command:
    """The command of the function's name, with its docstring as help."""
    params = [get_args(own.annotation)[1](own) for own in inspect.signature(function).parameters.values()]
    return click.Command(function.__name__, context_settings, function, params, inspect.getdoc(function))
