"""One column of values, which is interpreted only when it is used."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from snugfit.data.cells import Reading, Spelling, read_text
from snugfit.data.convert import as_array, library_of
from snugfit.data.dataset import Label, Rows
from snugfit.errors import InputError


@dataclass(frozen=True, eq=False)
class Column:
    """A header and its cells: any array-like of numbers, dates, durations or text."""

    name: str
    label: Label
    cells: Any
    rows: Rows
    spelling: Spelling = field(default_factory=Spelling)
    is_empty: bool = False

    @cached_property
    def reading(self) -> Reading:
        """The values. Raises InputError, naming the row, at a cell that cannot be read."""
        values = as_array(self.cells, self.name)
        if values.ndim != 1:
            if values.size != max(values.shape, default=0):
                raise InputError(f"{self.name} has shape {values.shape}; give one value for each point.")
            values = values.reshape(-1)
        return read_text(values) if values.dtype.kind == "O" else Reading(values)

    def preview(self) -> str:
        """The first few cells, as text."""
        return ", ".join(str(cell) for cell in np.asarray(self.cells[:3]))


def column_of(values: Any, name: str) -> Column:
    """A caller's array-like as a column, under its own name if it has one."""
    label = Label(name)
    if library_of(values) != "numpy" and isinstance(own := getattr(values, "name", None), str) and own:
        from snugfit.data.names import label_of

        label = label_of(own)
    if library_of(values) == "xarray" and (unit := values.attrs.get("units")):
        label = replace(label, unit=str(unit))
    return Column(name, label, values, _INDICES)


_INDICES = Rows("index", range(2**62))
