"""Tables in Excel and OpenDocument workbooks."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from snugfit.data.cells import Spelling
from snugfit.data.files.content import Content
from snugfit.data.files.plan import ReadingPlan, make_plan
from snugfit.data.files.split import Row
from snugfit.data.files.text import NO_TABLE
from snugfit.data.table import Table
from snugfit.errors import Finding, InputError, listing, suggestion

_MOST_UNPACKED = 2**30
# A sheet is held as a full rectangle, so one stray cell in a far corner could fill the memory.
_MOST_CELLS = 50_000_000


def read_workbook(content: Content, sheet: str | int | None, spelling: Spelling) -> Table:
    """The table on the chosen sheet, or else on the first visible one that has one."""
    raw = content.read()
    try:
        if raw.startswith(b"PK"):
            _check_size(raw)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        found = list(islice(_plans(workbook, sheet, spelling), 2))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"It is damaged, cut off, protected or not a workbook ({error}); save it again as xlsx or CSV."
        ) from error
    if not found:
        raise InputError(f"{NO_TABLE} Its sheets are {listing(workbook.sheet_names)}.")
    name, plan, n_rows = found[0]
    table = plan.whole_table(n_rows, content.name, name)
    if len(found) > 1:
        message = (
            f"The sheet {name!r} was used, but {found[1][0]!r} also holds a table. "
            "Choose with --sheet (data=read_table(path, sheet=...) in Python)."
        )
        table.findings += (Finding("other_sheets", message),)
    return table


def _check_size(raw: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
            raise InputError(f"It unpacks to more than the limit of {_MOST_UNPACKED >> 30} GB; save it as CSV.")
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/sheet"):
                continue
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', member.read(4096))
            n_columns = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1])) if corner else 0
            if corner and n_columns * int(corner[2]) > _MOST_CELLS:
                raise InputError(
                    f"A sheet reaches to cell {(corner[1] + corner[2]).decode()}, past the limit of "
                    f"{_MOST_CELLS:,} cells; delete the unused rows and columns, or save it as CSV."
                )


def _plans(
    workbook: CalamineWorkbook, sheet: str | int | None, spelling: Spelling
) -> Iterator[tuple[str, ReadingPlan, int]]:
    """The sheets that hold a table; those with a single column of values, often notes, only if alone."""
    names = [
        about.name
        for about in workbook.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    narrow, has_wide = [], False
    for name in names if sheet is None else [_chosen(workbook.sheet_names, sheet)]:
        cells = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        rows = [Row(n, list(map(_text, row)) if row.count("") < len(row) else []) for n, row in enumerate(cells, 1)]
        plan = make_plan(rows, None, spelling)
        if plan and len(plan.extent.core) > 1:
            has_wide = True
            yield name, plan, len(rows)
        elif plan:
            narrow.append((name, plan, len(rows)))
    if not has_wide:
        yield from narrow


def _chosen(names: list[str], sheet: str | int) -> str:
    found = [name for name in names if isinstance(sheet, str) and name.strip().casefold() == sheet.strip().casefold()]
    found += [name for place, name in enumerate(names, 1) if str(place) == str(sheet)]
    if not found:
        raise InputError(
            f"It has no sheet {sheet!r}.{suggestion(str(sheet), names)} Give --sheet (sheet=) a position "
            f"from 1, or one of {listing([repr(name) for name in names], most=30)}."
        )
    return found[0]


def _text(cell: object) -> str:
    """The cell as text that reads back to exactly its value."""
    if isinstance(cell, datetime.timedelta):
        seconds, microseconds = divmod(abs(cell) // datetime.timedelta(microseconds=1), 1_000_000)
        sign = "-" * (cell.days < 0)
        return f"{sign}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{microseconds:06}"
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
