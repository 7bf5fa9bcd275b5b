"""The shape of a delimited table, as its first lines show it."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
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
    """The places of the names that are just that, or else of those that are nearly that."""
    exact = [at for at, name in enumerate(names) if name == field]
    return exact or [at for at, name in enumerate(names) if folded(name) == folded(field)]


def rows_in(head: Sequence[str], delimiter: str) -> Iterator[Row]:
    """A line with a stray quote, as a title may have, is a row by itself."""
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


def find_header(head: Sequence[str], is_wanted: Callable[[str], bool] = bool) -> Shape | None:
    """The first row with a wanted cell. If it has no other, or reads as prose, it may be a title above the header."""
    tables = {delimiter: list(rows_in(head, delimiter)) for delimiter in DELIMITERS}
    by_line: dict[int, list[tuple[str, Row]]] = {}
    for delimiter, rows in tables.items():
        for row in rows:
            if any(map(is_wanted, row.cells)):
                by_line.setdefault(row.start, []).append((delimiter, row))
    maybe_a_title = None
    for line in sorted(by_line):
        delimiter, row = max(by_line[line], key=lambda own: (_filled(own[1].cells), len(own[1].cells)))
        shape = Shape(delimiter if len(row.cells) > 1 else NO_DELIMITER, row.cells, len(row.cells), row.end)
        if _is_below_a_row(row, tables[delimiter]):
            continue
        if not _filled(row.cells[1:]) or _is_prose(row):
            maybe_a_title = maybe_a_title or shape
        elif maybe_a_title is None or _starts_most_rows(row, tables[delimiter]):
            return shape
    return maybe_a_title


def _is_below_a_row(row: Row, rows: list[Row]) -> bool:
    """Whether it is only a row of a table that starts further up. A blank line ends a title."""
    above = takewhile(lambda own: _filled(own.cells), reversed(rows[: rows.index(row)]))
    full = (own for own in above if len(own.cells) == len(row.cells) and all(own.cells[1:]))
    return any(_is_prose(row) or not _is_prose(own) for own in full)


def _starts_most_rows(header: Row, rows: list[Row]) -> bool:
    fitting = [row for row in rows[rows.index(header) :] if len(row.cells) == len(header.cells)]
    return 2 * len(fitting) > sum(bool(row.cells) for row in rows)


def _is_prose(row: Row) -> bool:
    """There, a space follows a comma."""
    return any(cell.startswith(" ") for cell in row.cells[1:])


def _filled(cells: Iterable[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))
