"""Time as x where one column does not tell it all: a clock without its date, or a date as a number."""

import re
from dataclasses import replace

import numpy as np

from snugfit.data.column import Column
from snugfit.data.convert import DAY
from snugfit.data.table import Table
from snugfit.errors import Finding, InputError

_DATE_NAME = re.compile(r"date|datum|day|column \d+", re.IGNORECASE)
_TIME_NAME = re.compile(r"time|(uhr)?zeit|heure|hora|column \d+", re.IGNORECASE)
# A clock that falls by more than this from one row to the next, and otherwise rises, has passed midnight.
_MIDNIGHT_FALL = np.timedelta64(12, "h")
# Spreadsheets count days from the end of 1899; these are the years 1941 to 2091.
_SERIAL_DAYS = (15_000, 70_000)


def with_full_time(column: Column, table: Table) -> Column:
    """The x column, completed from its neighbour if a logger wrote date and time of day side by side."""
    kind = column.values.dtype.kind
    if kind not in "Mm" or column not in table.filled:
        return column
    place = table.filled.index(column) - (kind == "m")
    pair = table.filled[place : place + 2] if place >= 0 else []
    if len(pair) < 2 or not (_DATE_NAME.fullmatch(pair[0].label.name) and _TIME_NAME.fullmatch(pair[1].label.name)):
        return column
    try:
        days, clock = pair[0].values, pair[1].values
    except InputError:
        if kind == "M" or (np.diff(column.values) < -_MIDNIGHT_FALL).any():
            raise
        return column
    if days.dtype.kind + clock.dtype.kind != "Mm" or (clock > DAY).any() or np.isnat(days).all():
        return column
    known = days[~np.isnat(days)]
    if (known != known.astype("M8[D]")).any() or (not table.is_piece and len(np.unique(known)) == len(known)):
        return column
    return replace(column, source=days + clock)


def check_midnight(column: Column) -> None:
    """Refuse a clock that passes midnight once with no date, as the later points would come first."""
    if column.values.dtype.kind != "m" or (column.values > DAY).any():
        return
    steps = np.diff(column.values)
    falls = np.flatnonzero(steps < np.timedelta64(0))
    # Runs stacked in one column fall back too, but to their start and not by one more ordinary step.
    if len(falls) == 1 and len(steps) > 1 and steps[falls[0]] < -_MIDNIGHT_FALL:
        is_next_step = steps[falls[0]] + DAY <= 2 * np.nanmax(steps)
        if is_next_step and column.values[falls[0] + 1] != column.values[0]:
            raise InputError(
                f"{column.name!r} seems to pass midnight at {column.rows.name(falls + 1)}. Add a column Date "
                "before a column Time, or count the hours on past 24:00:00."
            )


def serial_dates(column: Column) -> list[Finding]:
    """A finding if a column of dates holds a spreadsheet's day numbers."""
    if not re.search(r"(?i)\bdat(e|um)|stamp", column.name) or column.values.dtype.kind != "f":
        return []
    if not _SERIAL_DAYS[0] < np.fmin.reduce(column.values) <= np.fmax.reduce(column.values) < _SERIAL_DAYS[1]:
        return []
    message = (
        f"{column.name!r} looks like a spreadsheet's day numbers, and was fitted as they stand, with zero in "
        "1899. To count days from the first point, format the column as dates and save it again."
    )
    return [Finding("dates_as_numbers", message)]
