"""Reading a table from a file."""

import csv
from typing import Any

from snugfit.data.column import Column
from snugfit.data.dataset import Rows
from snugfit.data.names import label_of
from snugfit.data.table import Table


def read_table(
    path: Any, *, sheet: str | int | None = None, missing: Any = None, dates: str | None = None
) -> Table:
    """The table in a plain CSV file with a header."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        header, *body = csv.reader(file)
    rows = Rows("line", range(2, len(body) + 2))
    cells = zip(header, zip(*body, strict=True), strict=True)
    return Table(
        [Column(name, label_of(name), list(text), rows) for name, text in cells], rows, path=str(path)
    )
