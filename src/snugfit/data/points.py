"""New values of x, put on the axes of a fitted Dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from snugfit.arrays import Floats
from snugfit.data.cells import Kind, Spelling, kind_of
from snugfit.data.column import INDICES, Column
from snugfit.data.convert import as_array, as_floats, is_frame
from snugfit.data.dataset import Dataset, Label
from snugfit.data.frames import table_of
from snugfit.data.table import Table
from snugfit.data.variables import split_x
from snugfit.errors import InputError, listing


def as_x(dataset: Dataset, x: Any) -> tuple[Floats, tuple[int, ...]]:
    """`x` as (n_variables, n), and the shape that results at these points should have.

    It may be numbers of any shape, dates or durations; for several variables, a mapping, frame or tuple.
    """
    variables, labels = dataset.variables, dataset.x_labels
    if dataset.groups is not None and len(variables) > 1:
        return _with_groups(dataset, x)
    parts: list[Any]
    if isinstance(x, Mapping):
        parts = [
            x.get(name, x.get(label.name, x.get(str(label)))) for name, label in zip(variables, labels, strict=True)
        ]
    elif is_frame(x):
        table = x if isinstance(x, Table) else table_of(x, Spelling())
        parts = [
            table[name if (name != "x" and table.named(name)) or not table.named(label.name) else label.name]
            for name, label in zip(variables, labels, strict=True)
        ]
    elif len(variables) == 1 and not (variables[0] != "x" and isinstance(x, tuple) and np.ndim(x[0])):
        parts = [x]
    else:
        numbered = [f"x{place}" for place in range(1, len(variables) + 1)]
        is_numbered = all(name[0] == "x" and name[1:].isdigit() for name in variables)
        parts = split_x(variables if is_numbered else numbered, x)
    if any(part is None for part in parts):
        raise InputError(f"Give a value for each of {listing(variables)}, as in {{{variables[0]!r}: ...}}.")
    arrays = [on_axis(part, label, name) for part, label, name in zip(parts, labels, variables, strict=True)]
    if len(arrays) == 1:
        return arrays[0].reshape(1, -1), arrays[0].shape
    try:
        stacked = np.stack(np.broadcast_arrays(*arrays))
    except ValueError:
        shapes = listing([array.shape for array in arrays])
        raise InputError(f"The shapes of {listing(variables)} do not match: {shapes}.") from None
    return stacked.reshape(len(arrays), -1), stacked.shape[1:]


def _with_groups(dataset: Dataset, x: Any) -> tuple[Floats, tuple[int, ...]]:
    """For a fit over groups, x is a pair (x, group), or a mapping or frame that holds the `by` columns too."""
    assert dataset.groups is not None
    labels, by = dataset.groups.labels, dataset.groups.by
    if isinstance(x, tuple) and len(x) == len(dataset.variables):
        x, chosen = x[0] if len(x) == 2 else x[:-1], x[-1]
    elif is_frame(x) or (isinstance(x, Mapping) and all(name in x for name in by)):
        keys = np.broadcast_arrays(*(np.asarray(x[name]) for name in by))
        chosen = keys[0] if len(by) == 1 else np.frompyfunc(lambda *key: ", ".join(map(str, key)), len(by), 1)(*keys)
    else:
        raise InputError(f"Each group has its own curve, so give a group with x, as in (x, {labels[0]!r}).")
    code_of = {label: code for code, label in enumerate(labels)}
    names = np.asarray(chosen).astype(str)
    for name in np.unique(names).tolist():
        if name not in code_of:
            raise InputError(f"There is no group {name!r}; the groups are {listing(labels)}.")
    points, shape = as_x(
        replace(dataset, variables=dataset.variables[:-1], x_labels=dataset.x_labels[:-1], groups=None), x
    )
    codes = np.reshape([code_of[name] for name in names.reshape(-1).tolist()], names.shape)
    try:
        stacked = np.stack(np.broadcast_arrays(*points.reshape(-1, *shape), codes))
    except ValueError:
        raise InputError(
            f"x has shape {shape} but the groups {codes.shape}; give one group, or one for each x."
        ) from None
    return stacked.reshape(len(stacked), -1), stacked.shape[1:]


def on_axis(given: Any, axis: Label, name: str, spelling: Spelling | None = None) -> Floats:
    """The values as numbers in the axis's unit, in their own shape."""
    values = as_array(given, name)
    if values.dtype.kind == "O":
        text = Column(name, axis, values.reshape(-1), INDICES, spelling or Spelling())
        values = text.values.reshape(values.shape)
    if values.dtype.kind == "M" and axis.origin is None:
        raise InputError(f"{name} holds dates, but the fit's {axis} is not a date; give numbers.")
    if values.dtype.kind == "m" and axis.origin is None and axis.unit not in (None, "s"):
        raise InputError(f"{name} holds durations, but the fit's {axis} is not in seconds; give numbers.")
    return as_floats(values, axis.origin)


def range_on_axis(
    x_range: Any, labels: Sequence[Label], spelling: Spelling | None = None
) -> tuple[float, float] | None:
    """A range of x as numbers on its axis."""
    if x_range is None:
        return None
    if len(labels) > 1:
        raise InputError("A range of x needs a formula with one variable; filter the rows instead.")
    if not isinstance(x_range, tuple | list | np.ndarray) or len(x_range) != 2:
        raise InputError(f"x_range is {x_range!r}; give (low, high), with None for an open end.")
    for end in (end for end in x_range if isinstance(end, str)):
        if kind_of(end) <= Kind.TEXT:
            raise InputError(f"The range of x ends at {end!r}; give a number, a date or a time.")
        if kind_of(end) is Kind.DURATION and labels[0].origin is not None:
            raise InputError(f"The range of x ends at {end!r}, but x is {labels[0]}; write the date before the time.")
    low, high = (
        default if end is None else float(on_axis(end, labels[0], "x_range", spelling))
        for end, default in zip(x_range, (-np.inf, np.inf), strict=True)
    )
    if not low <= high:
        raise InputError(f"The range of x from {low:g} to {high:g} holds no value; put the lower end first.")
    return low, high
