"""Tables as people save them: CSV, TSV and Parquet."""

import io
import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, ranges
from ngramdb.base.errors import InputError, how_many
from ngramdb.base.settings import ErrorHandler, ReadOptions
from ngramdb.base.strings import (
    TEXT_TYPES,
    Strings,
    are_blank,
    as_lines,
    as_numpy,
    is_utf8,
    positions_in,
    spans_of,
    strings,
)
from ngramdb.files.blocks import Block, read_blocks
from ngramdb.files.excerpts import byte_at_line
from ngramdb.files.opening import naming_failures
from ngramdb.files.spool import Copy, TemporaryBytes
from ngramdb.text.inputs.input import Opened
from ngramdb.text.tables.delimited import MAX_CELL_BYTES, BrokenQuoteError, Cells, cut_into_cells
from ngramdb.text.tables.headers import NO_DELIMITER, Shape, folded

PARQUET_SIGNATURE = b"PAR1"
_LINES_OF_A_HEAD = 100
_BYTES_AROUND_A_NAME = 8
"""Room for a byte order mark, quotes and spaces."""
_BOM = "\ufeff"
_ROWS_OF_PARQUET = 2**13


class Rows(NamedTuple):
    """Some columns of some rows."""

    columns: list[Strings]
    places: Array
    """Each row's line, or its number in a Parquet file."""
    blame: Callable[[int, str], InputError]

    def select(self, is_wanted: Array) -> Rows:
        if is_wanted.all():
            return self
        return Rows([column.filter(is_wanted) for column in self.columns], self.places[is_wanted], self.blame)

    def cell_by_cell(self) -> tuple[Strings, Array]:
        """All cells of the first row, then those of the second, and so on; with the place of each."""
        width = len(self.columns)
        if width == 1:
            return self.columns[0], self.places
        by_rows = np.arange(width * len(self.places)).reshape(width, -1).T.ravel()
        return pa.concat_arrays(self.columns).take(by_rows), np.repeat(self.places, width)


class Table:
    """A CSV, TSV or Parquet file. It is read from a copy, as reading takes more than one pass."""

    def __init__(self, copy: Copy, name: str, reading: ReadOptions) -> None:
        self.name, self._copy, self._reading = name, copy, reading
        self.is_parquet = copy.read(0, len(PARQUET_SIGNATURE)) == PARQUET_SIGNATURE

    @cached_property
    def head(self) -> list[str]:
        """The first lines of a delimited file."""
        lines = (io.StringIO(block.data.decode(), newline="\n") for block in self.blocks())
        return list(islice(chain.from_iterable(lines), _LINES_OF_A_HEAD))

    @property
    def lines(self) -> int:
        return sum(block.lines for block in self.blocks())

    def up_to(self, size: int) -> Table:
        """The table as it was when the file had that size."""
        return Table(self._copy._replace(size=min(size, self._copy.size)), self.name, self._reading)

    def byte_at_line(self, line: int) -> int:
        return byte_at_line(self._copy.pieces(), self._reading.encoding, line)

    @property
    def parquet_columns(self) -> list[str]:
        return list(self._parquet().schema_arrow.names)

    def parquet_rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        def blame(row: int, problem: str) -> InputError:
            return InputError(f"{self.name}, row {row}: {problem}")

        batches, done = self._parquet().iter_batches(_ROWS_OF_PARQUET, columns=list(columns), use_threads=False), 0
        while True:
            with naming_failures(self.name):
                if (batch := next(batches, None)) is None:
                    return
            places = np.arange(len(batch)) + done + 1
            yield Rows([_decoded(batch[name], places, blame, self._reading.errors) for name in columns], places, blame)
            done += len(batch)

    def blocks(self) -> Iterator[Block]:
        chunks, reading = self._copy.pieces(), self._reading
        return read_blocks(chunks, self.name, reading.encoding, errors=reading.errors, fault_in=lambda _: None)

    def rows(self, shape: Shape, columns: Sequence[int]) -> Iterator[Rows]:
        """Yields these columns of the rows, without blank rows or a header that comes again, as in joined files."""
        try:
            for cells in self._cells(shape, has_quotes=self._has_quotes(shape)):
                self._refuse_stray_cells(cells, shape.width)
                rows = np.flatnonzero((cells.widths >= shape.width) & ~self._are_the_header(cells, shape.header or []))
                if len(rows):
                    firsts = cells.firsts.take(rows)
                    yield Rows([cells.at(firsts + at) for at in columns], cells.lines.take(rows), self.error)
        except BrokenQuoteError as error:
            problem = 'a cell starts with " and does not end with it; a " within it must be doubled'
            if error.is_too_long:
                problem = f'a cell starts with " and has not ended within the limit of {MAX_CELL_BYTES >> 20} MiB'
            raise self.error(error.line, problem) from None

    def _refuse_stray_cells(self, cells: Cells, width: int) -> None:
        """Raises for a row with too few or too many cells, unless all of it is blank.

        Even a blank last cell is one too many, as a stray delimiter may have pushed it there.
        """
        rows = np.flatnonzero(cells.widths != width)
        widths = cells.widths.take(rows)
        misfits = np.repeat(rows, widths)[~are_blank(cells.at(ranges(cells.firsts.take(rows), widths)))]
        if len(misfits):
            found, wanted = how_many(int(cells.widths[misfits[0]]), "cell"), how_many(width, "column")
            raise self.error(int(cells.lines[misfits[0]]), f"the row has {found}, where the table has {wanted}")

    def _are_the_header(self, cells: Cells, header: list[str]) -> Array:
        """Marks the rows that repeat the header. One with the same names in another order is refused."""
        is_header, names = np.zeros(len(cells.widths), bool), list(map(folded, header))
        rows = np.flatnonzero(cells.widths == len(header))
        for at in range(len(header)):
            rows = rows[_may_be_names(cells, cells.firsts.take(rows) + at, header)]
        for row in rows.tolist():
            found = cells.at(cells.firsts[row] + np.arange(len(header))).to_pylist()
            has_bom = found[0].startswith(_BOM)  # A joined file may bring its own.
            found = list(map(folded, [found[0].removeprefix(_BOM).strip('"'), *found[1:]]))
            if found != names and sorted(found) == sorted(names):
                problem = "the header comes again, with its columns in another order; count each file by itself"
                raise self.error(int(cells.lines[row]), problem)
            is_header[row] = found == names and (len(header) > 1 or has_bom)  # A lone cell is likelier to be text.
        return is_header

    def _has_quotes(self, shape: Shape) -> bool:
        """Whether quotes enclose cells, or are plain text.

        A spreadsheet quotes cells whatever separates them. With tabs or `|`, other programs quote nothing.
        """

        def is_so_throughout(test: Callable[[Cells, int], bool], has_quotes: bool) -> bool:
            return all(test(cells, shape.width) for cells in self._cells(shape, has_quotes=has_quotes))

        if shape.delimiter not in ("\t", "|", NO_DELIMITER) or self._has_a_quoted_header(shape):
            return True
        try:
            tallest_row = max((np.diff(cells.lines).max() for cells in self._cells(shape, has_quotes=True)), default=1)
        except BrokenQuoteError:
            return False
        if tallest_row == 1 or shape.width == 1 or not is_so_throughout(_fill_the_width, False):
            return True
        # Each line is a whole row, so two stray quotes have paired up; unless the rows' numbers say otherwise.
        return is_so_throughout(_are_numbered, True) and not is_so_throughout(_are_numbered, False)

    def _has_a_quoted_header(self, shape: Shape) -> bool:
        return bool(shape.header) and self.head[shape.skipped_lines - 1].endswith('"\n')

    def _cells(self, shape: Shape, *, has_quotes: bool) -> Iterator[Cells]:
        def without_heading(block: Block) -> bytes:
            return block.data.split(b"\n", max(first_line - block.origins[0].line, 0))[-1]

        first_line = shape.skipped_lines + 1
        return cut_into_cells(map(without_heading, self.blocks()), shape.delimiter, first_line, has_quotes=has_quotes)

    def _parquet(self) -> Any:
        import pyarrow.parquet

        with naming_failures(self.name):
            # Reading ahead would call our file from Arrow's threads, which aborts a process that ends meanwhile.
            file = pa.PythonFile(self._copy.as_file(), "r")
            return pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")


def wanted_rows(opened: Opened, reading: ReadOptions, rows_of: Callable[[Table], Iterator[Rows]]) -> Iterator[Rows]:
    """Yields the rows that start within the wanted bytes of a table."""

    def checksums(table: Table) -> list[int]:
        """A checksum of each column, over the rows before the wanted ones."""
        sums = Counter[int]()
        with suppress(InputError):  # A header alone may be no table. A fault in the whole is reported below.
            for rows in rows_of(table):
                if (is_before := rows.places <= lines_before).any():
                    for at, column in enumerate(rows.select(is_before).columns):
                        sums[at] = crc32(as_lines(column), sums[at])
        return list(filter(None, sums.values()))

    with TemporaryBytes() as copies:
        table = Table(copies.copy(opened.chunks), opened.input.name, reading)
        lines_before = table.up_to(opened.start).lines if opened.start else 0
        if lines_before and checksums(table.up_to(opened.start)) != checksums(table):
            deque(rows_of(table), 0)
            raise InputError(
                f"{table.name} has grown, and its new rows show that its quotes or its header were misread;"
                " uncount it, and then count it again"
            )
        last_line = math.inf if opened.end is None else table.up_to(opened.end).lines
        for rows in rows_of(table):
            wanted = rows.select((rows.places > lines_before) & (rows.places <= last_line))
            if len(wanted.places):
                yield wanted


def _may_be_names(cells: Cells, which: Array, header: list[str]) -> Array:
    """Which of these cells have one of the header's names. Most are ruled out by their length alone."""
    longest = max(len(name.encode()) for name in header) + _BYTES_AROUND_A_NAME
    may_be: Array = spans_of(cells.pool, 2 * which)[1] <= longest
    bare = partial(pc.utf8_trim, characters=f' "{_BOM}')
    texts, names = (pc.utf8_lower(bare(column)) for column in (cells.at(which[may_be]), strings(header)))
    may_be[may_be] = positions_in(texts, names) >= 0
    return may_be


def _decoded(column: Any, places: Array, blame: Callable[[int, str], InputError], errors: ErrorHandler) -> Any:
    """Decodes a column of Parquet and checks that its text is UTF-8, which Parquet's reader does not."""
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if column.type not in TEXT_TYPES:
        return column
    column = column.cast(pa.large_string())
    if is_utf8(column):
        return column
    texts = []
    for place, data in zip(places.tolist(), column.cast(pa.large_binary()).to_pylist(), strict=True):
        try:
            texts.append(data and data.decode(errors=errors))
        except UnicodeError:
            raise blame(place, "the text is not UTF-8; --errors replace lets it pass") from None
    return strings(texts)


def _are_numbered(cells: Cells, width: int) -> bool:
    return bool(as_numpy(pc.ascii_is_decimal(cells.at(cells.firsts[cells.widths == width]))).all())


def _fill_the_width(cells: Cells, width: int) -> bool:
    """Whether all rows but blank lines have `width` cells."""
    others = cells.widths != width
    return bool((cells.widths[others] == 1).all() and are_blank(cells.at(cells.firsts[others])).all())
