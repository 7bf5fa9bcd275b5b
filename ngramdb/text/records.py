"""The text in one column of a table."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import reduce
from unicodedata import normalize
from zlib import crc32

from ngramdb.base.errors import InputError, quoted
from ngramdb.base.settings import Reading
from ngramdb.base.strings import as_lines, joined, string
from ngramdb.files.spool import TemporaryBytes
from ngramdb.text.columns import as_text_column
from ngramdb.text.headers import find_header
from ngramdb.text.inputs import Input, Opened
from ngramdb.text.tables import Rows, Table

_MOST_NAMES = 12
_CHUNK_BYTES = 2**21


def texts_in_table(opened: Opened, reading: Reading) -> Iterator[Rows]:
    """Of a file that has grown, the last old row is read again, as it may have been half written."""
    name = opened.input.name
    with TemporaryBytes() as copies:
        copy = copies.copy(opened.chunks)

        def rows_within(size: int) -> Iterator[Rows]:
            return _column_of(Table(copy._replace(size=size), name, reading), reading.field or "")

        def all_but_the_last(size: int) -> int:
            return max(sum(len(rows.places) for rows in rows_within(size)) - 1, 0)

        def checksum(size: int, rows: int) -> int:
            lines = (as_lines(own.columns[0]) for own in _between(rows_within(size), 0, rows))
            return reduce(lambda so_far, data: crc32(data, so_far), lines, 0)

        first = all_but_the_last(opened.skip) if opened.skip else 0
        if first and opened.skip < copy.size and checksum(opened.skip, first) != checksum(copy.size, first):
            raise InputError(
                f"{name} has grown, and its new rows show that its quotes or its header were misread;"
                " uncount it, and then count it again"
            )
        end = all_but_the_last(copy.size) if opened.drops_fragment else None
        yield from _between(rows_within(copy.size) if copy.size else (), first, end)


def column_as_lines(given: Input, reading: Reading) -> Generator[bytes, None, None]:
    """As far as it can be read. This is for telling what a table is, and counting it will report any fault."""
    with suppress(InputError), closing(given.chunks(_CHUNK_BYTES)) as chunks:
        for (texts,), _, _ in texts_in_table(Opened(given, chunks), reading):
            yield joined(texts, "\n").encode() + b"\n"


def column_names(table: Table) -> list[str]:
    if table.is_parquet:
        return table.parquet_columns
    return shape.header or [] if (shape := find_header(table.head)) else []


def listed_names(names: Sequence[str]) -> str:
    return ", ".join(quoted(name.strip()) for name in names[:_MOST_NAMES]) + " and more" * (len(names) > _MOST_NAMES)


def _column_of(table: Table, field: str) -> Iterator[Rows]:
    def is_the_field(name: str) -> bool:
        return normalize("NFC", name.strip().casefold()) == normalize("NFC", field.strip().casefold())

    shape = None if table.is_parquet else find_header(table.head, is_the_field)
    names = shape.header or [] if shape else column_names(table)
    places = [at for at, name in enumerate(names) if name == field] or [
        at for at, name in enumerate(names) if is_the_field(name)
    ]
    if len(places) != 1 and names:
        problem = "several columns" if places else "no column"
        raise InputError(f"{table.name} has {problem} named {quoted(field)}; its columns are {listed_names(names)}")
    if shape:
        yield from table.rows(shape, places)
    for rows in table.parquet_rows([names[places[0]]]) if table.is_parquet and places else ():
        try:
            yield rows._replace(columns=[as_text_column(rows.columns[0]).fill_null(string(""))])
        except InputError as error:
            raise InputError(f"{table.name}, column {quoted(field)}: {error}") from None


def _between(pieces: Iterable[Rows], first: int, end: int | None) -> Iterator[Rows]:
    done = 0
    for columns, places, blame in pieces:
        wanted = slice(max(first - done, 0), None if end is None else max(end - done, 0))
        done += len(places)
        if len(places[wanted]):
            yield Rows([column[wanted] for column in columns], places[wanted], blame)
