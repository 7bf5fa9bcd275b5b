"""The shape of a delimited table, as its first lines show it."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple
from unicodedata import normalize

DELIMITERS = "\t,;|"
NO_DELIMITER = "\0"


class Shape(NamedTuple):
    delimiter: str
    header: list[str] | None
    width: int
    skipped_lines: int


class Row(NamedTuple):
    cells: list[str]
    start: int
    """The number of lines before it."""
    end: int


def folded(name: str) -> str:
    """A column's name without what does not matter in it: case, outer spaces, and how its accents are encoded."""
    return normalize("NFC", name.strip().casefold())


def columns_named(field: str, names: Sequence[str]) -> list[int]:
    """The indexes of the names that equal `field`; or, if there are none, of those that do once `folded`."""
    exact = [at for at, name in enumerate(names) if name == field]
    return exact or [at for at, name in enumerate(names) if folded(name) == folded(field)]


def rows_by_delimiter(head: Sequence[str], delimiters: str = DELIMITERS) -> dict[str, list[Row]]:
    return {delimiter: list(_rows_in(head, delimiter)) for delimiter in delimiters}


def _rows_in(head: Sequence[str], delimiter: str) -> Iterator[Row]:
    """Parses the lines as CSV. A line with a stray quote, as a title may have, is a row by itself."""
    csv.field_size_limit(2**31 - 1)  # It has no other switch than this one, for the whole process.
    start = 0
    while start < len(head):
        reader = csv.reader(head[start:], delimiter=delimiter, strict=True)
        try:
            row = Row(next(reader), start, start + reader.line_num)
        except csv.Error:
            row = Row(head[start].rstrip("\n").split(delimiter), start, start + 1)
        yield row
        start = row.end


def find_header(tables: Mapping[str, list[Row]], is_wanted: Callable[[list[str]], object] = any) -> Shape | None:
    """Finds the first row whose cells are wanted, and the delimiter that gives it most cells.

    A row that has one cell, or reads as prose, may be a title. It gives way to a later one that starts most rows.
    """
    wanted = [(row, delimiter) for delimiter, rows in tables.items() for row in rows if is_wanted(row.cells)]
    wanted.sort(key=lambda cut: (cut[0].start, -_filled(cut[0].cells), -len(cut[0].cells)))
    title = None
    for _, cuts_of_a_line in groupby(wanted, lambda cut: cut[0].start):
        row, delimiter = next(cuts_of_a_line)
        if _is_below_a_row(row, tables[delimiter]):
            continue
        shape = Shape(delimiter if len(row.cells) > 1 else NO_DELIMITER, row.cells, len(row.cells), row.end)
        if not _filled(row.cells[1:]) or _is_prose(row):
            title = title or shape
        elif not title or _starts_most_rows(row, tables[delimiter]):
            return shape
    return title


def _is_below_a_row(row: Row, rows: list[Row]) -> bool:
    """Whether it is only a row of a table that starts further up. A blank line ends a title."""
    above = takewhile(lambda other: _filled(other.cells), reversed(rows[: rows.index(row)]))
    full = (other for other in above if len(other.cells) == len(row.cells) and all(other.cells[1:]))
    return any(_is_prose(row) or not _is_prose(other) for other in full)


def _starts_most_rows(header: Row, rows: list[Row]) -> bool:
    fitting = sum(len(row.cells) == len(header.cells) for row in rows[rows.index(header) :])
    return 2 * fitting > sum(bool(row.cells) for row in rows)


def _is_prose(row: Row) -> bool:
    """Whether a space follows a delimiter, as it follows a comma in prose."""
    return any(cell.startswith(" ") for cell in row.cells[1:])


def _filled(cells: Iterable[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))
