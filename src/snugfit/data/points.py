"""New values of x, put on the axes of a fitted Dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from snugfit.arrays import Floats
from snugfit.data.cells import Spelling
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
