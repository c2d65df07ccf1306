"""The groups that one or more key columns divide the rows into."""

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from snugfit.arrays import Ints
from snugfit.data.column import Column
from snugfit.data.convert import as_array, library_of
from snugfit.data.dataset import Groups
from snugfit.errors import InputError
from snugfit.forked import needs_polars

if TYPE_CHECKING:
    import polars as pl

_FEW_ROWS = 2_000  # Up to this many, a dict numbers the groups before a query would have started.
_Rows = NDArray[np.uint32]  # The type that Polars indexes by, and so need not check.


def keys_of(column: Column) -> "pl.Series":
    """The column's cells as keys, null where empty. Text stays as written, so 01 and 1 are two groups."""
    import polars as pl

    cells = column.cells
    keys: pl.Series
    if library_of(cells) == "polars":
        keys = cells
    elif isinstance(cells, np.ndarray | list) or library_of(cells) == "pandas":
        try:
            keys = pl.Series(cells)
        except (TypeError, ValueError, ImportError, pl.exceptions.PolarsError):
            keys = pl.Series(dtype=pl.Object)
    else:
        keys = pl.Series(dtype=pl.Object)
    if keys.dtype.is_integer():
        return keys
    if keys.dtype == pl.Object or keys.dtype.is_nested():
        values = as_array(cells, column.name).reshape(-1)
        keys = pl.Series(values if values.dtype.kind == "f" else values.tolist())
    return _with_nulls(keys) if keys.dtype == pl.String or keys.dtype.is_float() else keys


@needs_polars
def _with_nulls(keys: "pl.Series") -> "pl.Series":
    return keys.fill_nan(None) if keys.dtype.is_float() else keys.str.strip_chars().replace("", None)


@needs_polars
def group_runs(names: Sequence[str], keys: Sequence["pl.Series"]) -> tuple[Groups, Ints, Ints]:
    """The group, first row and length of each run of rows with equal keys, except those that lack one."""
    n_rows = len(keys[0])
    is_new = np.ones(n_rows, dtype=bool)
    is_new[1:] = np.logical_or.reduce([key[1:].ne_missing(key[:-1]).to_numpy() for key in keys])
    starts = np.flatnonzero(is_new)
    lengths = np.diff(starts, append=n_rows)
    for key in keys:
        if key.has_nulls():
            is_labelled = key.is_not_null().to_numpy()[starts]
            starts, lengths = starts[is_labelled], lengths[is_labelled]
    if not len(starts):
        raise InputError(f"There are no points to fit: every row lacks a value for {' or '.join(names)}.")
    return group(names, keys, None if len(starts) == n_rows else starts), starts, lengths


@needs_polars
def group(names: Sequence[str], keys: Sequence["pl.Series"], kept: Ints | None) -> Groups:
    """The groups among the kept rows, in order of first appearance."""
    if kept is not None:
        keys = [series[kept] for series in keys]
    codes, firsts = (_number_few if len(keys[0]) <= _FEW_ROWS else _number_many)(keys)
    distinct = [_whole_if_exact(series[firsts]) for series in keys]
    words = [map(str, series.to_list()) for series in distinct]
    return Groups(
        labels=tuple(map(", ".join, zip(*words, strict=True))),
        codes=codes,
        by=tuple(names),
        keys=tuple([series.to_numpy() for series in distinct]),
    )


def _number_few(keys: Sequence["pl.Series"]) -> tuple[Ints, _Rows]:
    """Each row's group, and each group's first row."""
    # Python's own dates would lose nanoseconds.
    cells = [(series.to_physical() if series.dtype.is_temporal() else series).to_list() for series in keys]
    first_of: dict[object, int] = {}
    rows = cells[0] if len(cells) == 1 else zip(*cells, strict=True)
    first = np.fromiter(map(first_of.setdefault, rows, count()), np.uint32)
    firsts = np.fromiter(first_of.values(), np.uint32)
    return firsts.searchsorted(first), firsts


def _number_many(keys: Sequence["pl.Series"]) -> tuple[Ints, _Rows]:
    import polars as pl

    frame = pl.DataFrame({str(place): series for place, series in enumerate(keys)})
    first = frame.with_row_index().select(pl.col("index").first().over(frame.columns)).to_series().to_numpy()
    is_first = first == np.arange(len(first), dtype=first.dtype)
    return (np.cumsum(is_first) - 1)[first], first[is_first]


def _whole_if_exact(keys: "pl.Series") -> "pl.Series":
    import polars as pl

    if not ((kind := keys.dtype).is_float() or isinstance(kind, pl.String)):
        return keys
    whole = keys.cast(pl.Int64, strict=False)
    return whole if whole.cast(keys.dtype).equals(keys) else keys
