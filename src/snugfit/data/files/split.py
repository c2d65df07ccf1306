"""Lines of text into rows of cells, by the separator that makes most sense of them."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from snugfit.data.cells import Kind, kind_of

SPACES = " "
# Between spaces, a quoted text, a date with its time, and a value with its ± each are one cell.
TOKEN = (
    r'"[^"]*"|(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4} )?[0-9]+:[0-9:.,]+(?: [AaPp][Mm]\b)?\S*'
    r"|\S+(?: (?:±|\+/-) ?[0-9]\S*)?"
)
_TOKEN = re.compile(TOKEN)
_SAMPLED_LINES = 100
# A quoted cell may hold this many line breaks; past that, its opening quote is taken for a stray one.
MOST_LINES_IN_CELL = 50


@dataclass(slots=True)
class Row:
    """The cells of one row, stripped, with the user's number for it and its text."""

    number: int
    cells: list[str]
    text: str = ""

    def cell(self, index: int) -> str:
        """The cell in this column, which is empty if the row is too short."""
        return self.cells[index] if index < len(self.cells) else ""


def split_lines(text: str) -> list[str]:
    """The lines of the text, whatever ends them."""
    return re.split(r"\r\r?\n|\n|\r", text)


def find_separator(lines: Sequence[str]) -> str:
    """The separator that leaves most rows with several values."""
    filled = [line for line in lines if line.strip()]
    sample = filled[:: len(filled) // _SAMPLED_LINES + 1]
    values = {mark: [_values(_cells(line, mark)) for line in sample] for mark in ("\t", ";", "|", SPACES, ",")}
    n_several = {mark: sum(len(found) > 1 for found, _ in rows) for mark, rows in values.items()}
    n_mixed = {mark: sum(bool(found) and n > 1 for found, n in rows) for mark, rows in values.items()}
    best = max(n_several.values())
    # Commas and spaces also occur inside cells. These seldom do, so a fair share of rows is proof.
    for mark in "\t;|":
        if n_several[mark] and 2 * n_mixed[mark] > best:
            return mark
    if not best:
        return max(",;\t| ", key=lambda mark: (n_mixed[mark], sum(n > 1 for _, n in values[mark] if mark != SPACES)))

    def digits_less_words(mark: str) -> int:
        rows = [(found, n) for found, n in values[mark] if len(found) > 1]
        return sum(10 * len(re.findall(r"\d", "".join(found))) - (n - len(found)) for found, n in rows)

    return max((SPACES, ","), key=digits_less_words)


def _values(cells: list[str]) -> tuple[list[str], int]:
    return [cell for cell in cells if kind_of(cell) > Kind.TEXT], len(cells)


def _cells(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        cells = _TOKEN.findall(line)
        if "#" in cells[1:] and kind_of(cells[0]) > Kind.TEXT:
            cells = cells[: cells.index("#")]
        return [cell.strip('"') for cell in cells] if '"' in line else cells
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return list(map(str.strip, cells))


def split_rows(lines: Sequence[str], separator: str) -> list[Row]:
    """The rows, numbered by the line on which each starts."""
    rows = []
    index = 0
    while index < len(lines):
        n_lines = _lines_in_row(lines, index, separator) if lines[index].count('"') % 2 else 1
        text = " ".join(lines[index : index + n_lines])
        cells = _cells(text, separator)
        if separator == "\t" and len(cells) == 1 and len(_values(typed := text.split())[0]) == len(typed):
            cells = typed
        rows.append(Row(index + 1, cells, text))
        index += n_lines
    if separator == SPACES:
        _align(rows)
    return rows


def _lines_in_row(lines: Sequence[str], first: int, separator: str) -> int:
    """How many lines a row with an open quote takes. A stray quote must not swallow rows of data."""
    if separator == SPACES or not re.search(rf'(^|{re.escape(separator)}) ?"([^"]|"")*$', lines[first]):
        return 1
    for n_lines, line in enumerate(lines[first + 1 : first + MOST_LINES_IN_CELL], 2):
        inside, quote, after = line.replace('""', "").partition('"')
        if len(_values(inside.split(separator))[0]) > 1:
            break
        if quote:
            return n_lines if after.strip(" ")[:1] in ("", separator) else 1
    return 1


def _align(rows: Sequence[Row]) -> None:
    """Where spaces line up the columns, put the cells of a short row in the columns that they stand in."""
    widths = Counter(len(row.cells) for row in rows if _values(row.cells)[0])
    width = max(widths, key=lambda n: (widths[n], n), default=0)
    full = next((row for row in rows if len(row.cells) == width and _values(row.cells)[0]), None)
    for row in rows if full else ():
        if len(row.cells) == width and _values(row.cells)[0]:
            full = row
        elif full and 0 < len(row.cells) < width and "  " in row.text and _values(row.cells)[0]:
            row.cells = aligned(_TOKEN, row.text, full.text) or row.cells


def aligned(token: re.Pattern[str], line: str, model: str) -> list[str] | None:
    """The line's tokens, each in the column of the model line that it overlaps; None if any is in doubt."""
    spans = [found.span() for found in _TOKEN.finditer(model.expandtabs())]
    cells = [""] * len(spans)
    place = 0
    for found in token.finditer(line.expandtabs()):
        while place < len(spans) and spans[place][1] <= found.start():
            place += 1
        if [start < found.end() for start, _ in spans[place : place + 2]] not in ([True], [True, False]):
            return None
        if cells[place]:
            return None
        cells[place] = found[0].strip('"')
    return cells
