"""From the arguments of a fit to a checked Dataset."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugfit.arrays import Bools, Floats, Ints
from snugfit.data import sigmas
from snugfit.data.cells import Spelling
from snugfit.data.column import Column
from snugfit.data.convert import as_floats, library_of
from snugfit.data.dataset import Dataset, Label, Rows, Source
from snugfit.data.frames import table_of
from snugfit.data.groups import group, keys_of
from snugfit.data.points import as_x, on_axis
from snugfit.data.read import read_table
from snugfit.data.sentinels import check_sentinels
from snugfit.data.table import Table
from snugfit.data.variables import as_column, choose_columns, is_key, variables_of
from snugfit.errors import Finding, InputError, listing

__all__ = ["as_table", "as_x", "gather", "variables_of"]

_FLOAT = np.dtype(np.float64)


def as_table(
    data: Any, *, sheet: str | int | None = None, missing: Any = None, dates: str | None = None
) -> Table:
    """A Table from a path, "-" for standard input, an open file, a data frame or a mapping of arrays."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike) or hasattr(type(data), "read"):
        return read_table(data, sheet=sheet, missing=missing, dates=dates)
    return table_of(data, Spelling(missing=missing, dates=dates))


def gather(
    variables: Sequence[str],
    response: str | None,
    x: Any,
    y: Any,
    *,
    table: Table | None = None,
    sigma: Any = None,
    x_sigma: Any = None,
    by: Any = None,
    x_range: Any = None,
) -> Dataset:
    """The points to fit, checked, without the rows that lack a value or lie outside `x_range`.

    `response` is the name on the formula's left side. With a table, the other arguments may name columns.
    """
    has_options = not (table is sigma is x_sigma is by is x_range is None)
    if not has_options and len(variables) == 1 and _are_clean(x, y):
        return Dataset(x[None], y, *_plain_description(variables[0], response, len(y)))

    if table is not None and y is None and response is not None and (response != "y" or table.named("y")):
        y = response
    by_columns = _by_columns(by, table)
    named = [sigmas.named_column(choice, table) for choice in (sigma, x_sigma)]
    x_columns, y_column = choose_columns(variables, x, y, table, [*by_columns, *filter(None, named)])
    if y_column.label == Label("y") and response:
        y_column = replace(y_column, label=Label(response)) if table is None else y_column
    n_rows = len(y_column.reading.values)
    covariance = sigmas.as_covariance(sigma, n_rows)
    y_sigma = sigmas.sigma_column(sigma, "sigma", y_column, table) if covariance is None else None
    choices = sigmas.x_sigma_choices(variables, x_sigma, n_rows)
    x_sigmas = [
        sigmas.sigma_column(*pair, table)
        for pair in zip(choices, ["x_sigma"] * len(choices), x_columns, strict=True)
    ]

    used = [*x_columns, y_column, *filter(None, [y_sigma, *x_sigmas])]
    keys = [keys_of(column) for column in by_columns]
    _check_alignment(
        [*used, *by_columns], [len(cells) for cells in [*(c.reading.values for c in used), *keys]]
    )
    rows = table.rows if table is not None and len(table) == n_rows else Rows("index", range(n_rows))
    findings = (
        []
        if table is None
        else _table_findings(
            table, used, x_columns, x_sigmas, y_column, y_sigma is None and covariance is None
        )
    )
    gaps = {column.name: _gaps(column.reading.values) for column in used}
    gaps |= {c.name: k.is_null().to_numpy() for c, k in zip(by_columns, keys, strict=True) if k.has_nulls()}
    kept = _complete_rows(gaps, rows, findings)
    x_labels = tuple(_label(column, kept) for column in x_columns)
    n_complete = n_rows if kept is None else len(kept)
    if x_range is not None:
        kept = _within(x_range, x_columns, x_labels, kept)
    rows = rows if kept is None else rows.take(kept)
    y_label = _label(y_column, kept)
    n_points = len(rows.numbers)

    def numbers(column: Column | None, axis: Label) -> Floats:
        if column is None:
            return np.zeros(n_points)
        values = column.reading.values
        floats = as_floats(values if kept is None else values[kept], axis.origin)
        if gaps[column.name] is not None and (bad := np.flatnonzero(np.isinf(floats))).size:
            raise InputError(
                f"{column.name} is infinite at {rows.name(bad)}; correct or remove those values."
            )
        return floats

    source = Source(None, n_rows, n_points, rows_out_of_range=n_complete - n_points)
    if table is not None:
        source = replace(source, path=table.path, sheet=table.sheet, lines_skipped=table.lines_skipped)
    dataset = Dataset(
        x=_stack(list(map(numbers, x_columns, x_labels))),
        y=numbers(y_column, y_label),
        variables=tuple(variables),
        x_labels=x_labels,
        y_label=y_label,
        source=source,
        row_names=rows,
        sigma=numbers(y_sigma, y_label)
        if y_sigma
        else covariance
        if covariance is None or kept is None
        else covariance[np.ix_(kept, kept)],
        sigma_label=y_sigma.label if y_sigma else None if covariance is None else Label("covariance matrix"),
        x_sigma=_stack(list(map(numbers, x_sigmas, x_labels))) if any(x_sigmas) else None,
        x_sigma_labels=tuple(c.label if c else Label("0") for c in x_sigmas) if any(x_sigmas) else (),
        groups=group([column.name for column in by_columns], keys, kept) if keys else None,
        findings=tuple(findings),
    )
    if dataset.sigma is not None and dataset.sigma.ndim == 2:
        sigmas.check_covariance(dataset.sigma, rows)
    elif dataset.sigma is not None:
        sigmas.check_sign(dataset.sigma, "sigma", rows, allow_zero=False)
    for spread in () if dataset.x_sigma is None else dataset.x_sigma:
        sigmas.check_sign(spread, "x_sigma", rows, allow_zero=True)
    return dataset


def _are_clean(x: Any, y: Any) -> bool:
    """Whether both are plain float64 vectors of one length with finite values, as a finite product shows."""
    return (
        type(x) is type(y) is np.ndarray
        and x.dtype is y.dtype is _FLOAT
        and x.strides == y.strides == (8,)
        and len(x) == len(y) > 0
        and math.isfinite(np.vdot(x, y))
    )


@lru_cache(maxsize=64)
def _plain_description(
    variable: str, response: str | None, n_points: int
) -> tuple[tuple[str], tuple[Label], Label, Source, Rows]:
    rows = Rows("index", range(n_points))
    return (variable,), (Label(variable),), Label(response or "y"), Source(None, n_points, n_points), rows


def _by_columns(by: Any, table: Table | None) -> list[Column]:
    if by is None:
        return []
    if table is not None and isinstance(by, tuple | list) and all(map(is_key, by)) and len(by) != len(table):
        return [table.column(key) for key in by]
    column = as_column(by, "by", table)
    return [replace(column, name=column.label.name) if column.cells is by else column]


def _check_alignment(columns: Sequence[Column], lengths: Sequence[int]) -> None:
    for column, length in zip(columns, lengths, strict=True):
        if length != lengths[0]:
            raise InputError(
                f"{columns[0].name} has {lengths[0]:,} values but {column.name} has {length:,}; "
                "their lengths must be equal."
            )
    if not lengths[0]:
        raise InputError(f"There are no points to fit: {columns[0].name} is empty.")
    series = [c for c in columns if library_of(c.cells) == "pandas" and hasattr(c.cells, "index")]
    for column in series[1:]:
        if not column.cells.index.equals(series[0].cells.index):
            raise InputError(
                f"{series[0].name} and {column.name} are pandas Series whose index differs, so it is unclear "
                "which values belong together. Use .align() to pair them by index, or .to_numpy() by position."
            )


def _table_findings(
    table: Table,
    used: Sequence[Column],
    x_columns: Sequence[Column],
    x_sigmas: Sequence[Column | None],
    y_column: Column,
    is_unweighted: bool,
) -> list[Finding]:
    findings = [finding for column in used if table.path for finding in check_sentinels(column)]
    if is_unweighted:
        findings += sigmas.unused_uncertainty(table, y_column, "y", used)
    for column, x_sigma in zip(x_columns, x_sigmas, strict=True):
        if x_sigma is None:
            findings += sigmas.unused_uncertainty(table, column, "x", used)
    return findings


def _gaps(values: NDArray[Any]) -> Bools | None:
    """Where values are missing; None if one pass shows that all are finite."""
    if values.dtype.kind == "f" and math.isfinite(np.vdot(values, values)):
        return None
    return np.isnan(values)


def _complete_rows(gaps: dict[str, Bools | None], rows: Rows, findings: list[Finding]) -> Ints | None:
    """The rows with no gap, or None for all. Adds the finding that counts the others."""
    lacking = {name: gap for name, gap in gaps.items() if gap is not None and gap.any()}
    if not lacking:
        return None
    is_dropped = np.logical_or.reduce(list(lacking.values()))
    names = listing(list(lacking)).replace(" and ", " or ")
    if is_dropped.all():
        raise InputError(f"There are no points to fit: every row lacks a value for {names}.")
    dropped = np.flatnonzero(is_dropped)
    message = (
        f"{len(dropped):,} of {len(is_dropped):,} rows {'was' if len(dropped) == 1 else 'were'} dropped "
        f"for a missing value of {names}: {rows.name(dropped)}."
    )
    findings.append(Finding("rows_dropped", message))
    return np.flatnonzero(~is_dropped)


def _label(column: Column, kept: Ints | None) -> Label:
    values = column.reading.values
    if values.dtype.kind == "M":
        return Label(column.label.name, "days", (values if kept is None else values[kept]).min())
    unit = "s" if values.dtype.kind == "m" else column.reading.unit
    return replace(column.label, unit=unit) if unit else column.label


def _within(x_range: Any, columns: Sequence[Column], labels: Sequence[Label], kept: Ints | None) -> Ints:
    if len(columns) > 1:
        raise InputError("A range of x needs a formula with one variable; filter the rows instead.")
    if not isinstance(x_range, tuple | list | np.ndarray) or len(x_range) != 2:
        raise InputError(f"x_range is {x_range!r}; give (low, high), with None for an open end.")
    low, high = (
        default if end is None else float(on_axis(end, labels[0], "x_range", columns[0].spelling))
        for end, default in zip(x_range, (-np.inf, np.inf), strict=True)
    )
    x = as_floats(columns[0].reading.values, labels[0].origin)
    is_inside = (x >= low) & (x <= high)
    inside = np.flatnonzero(is_inside) if kept is None else kept[is_inside[kept]]
    if not inside.size:
        raise InputError(
            f"No point lies in the range of x from {low:g} to {high:g}; "
            f"{labels[0]} runs from {np.nanmin(x):g} to {np.nanmax(x):g}."
        )
    return inside


def _stack(vectors: list[Floats]) -> Floats:
    return vectors[0][None] if len(vectors) == 1 else np.stack(vectors)
