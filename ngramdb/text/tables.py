"""Tables as people save them: CSV, TSV and Parquet.

Delimited files go through Python's `csv`, in its strict mode. Arrow's reader lets a quote that is never closed swallow
the rows after it, and says nothing.
"""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError, how_many
from ngramdb.base.settings import Reading
from ngramdb.base.strings import Strings, strings
from ngramdb.files.blocks import Block, read_blocks
from ngramdb.files.opening import naming_failures
from ngramdb.files.spool import Copy

PARQUET_SIGNATURE = b"PAR1"
DELIMITERS = "\t,;|"
_LINES_OF_A_HEAD = 100
_NO_DELIMITER = "\0"
_ROWS_OF_PARQUET = 2**13


class Rows(NamedTuple):
    """Some columns of some rows."""

    columns: list[Strings]
    places: Array
    """Each row's line, or its number in a Parquet file."""
    blame: Callable[[int, str], InputError]


class Shape(NamedTuple):
    delimiter: str
    header: list[str] | None
    width: int
    skipped_lines: int


class Table:
    """It is read from a copy, as that takes more than one pass."""

    def __init__(self, copy: Copy, name: str, reading: Reading) -> None:
        self.name, self._copy, self._reading = name, copy, reading
        self.is_parquet = copy.read(0, len(PARQUET_SIGNATURE)) == PARQUET_SIGNATURE
        self._has_new_block = False
        csv.field_size_limit(2**31 - 1)  # It has no other switch than this one, for the whole process.

    @property
    def head(self) -> list[str]:
        """The first lines of a delimited file."""
        return list(islice(self._lines(), _LINES_OF_A_HEAD))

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
            yield Rows([batch[name] for name in columns], np.arange(len(batch)) + done + 1, blame)
            done += len(batch)

    def blocks(self) -> Iterator[Block]:
        chunks, reading = self._copy.pieces(), self._reading
        return read_blocks(chunks, self.name, reading.encoding, errors=reading.errors, fault_in=lambda _: None)

    def rows(self, shape: Shape, columns: Sequence[int]) -> Iterator[Rows]:
        """Blank rows are left out, and so is a header that comes again, as in files that were joined."""
        for rows, lines in self._records(shape):
            if set(map(len, rows)) != {shape.width} or shape.header in rows:
                is_kept = [self._has_data(row, line, shape) for row, line in zip(rows, lines.tolist(), strict=True)]
                rows, lines = list(compress(rows, is_kept)), lines.compress(is_kept)
            if rows:
                yield Rows([strings(map(itemgetter(at), rows)) for at in columns], lines, self._error)

    def _has_data(self, row: list[str], line: int, shape: Shape) -> bool:
        if any(map(str.strip, row)) and (len(row) < shape.width or any(row[shape.width :])):
            raise self._error(
                line, f"the row has {how_many(len(row), 'cell')}, where the table has {how_many(shape.width, 'column')}"
            )
        return len(row) >= shape.width and row != shape.header

    def _records(self, shape: Shape) -> Iterator[tuple[list[list[str]], Array]]:
        """The rows that end in each block of the file, and the line in which each starts."""
        reader = self._reader(shape, is_quoted=self._uses_quotes(shape))
        rows, ends = [], [0]
        try:
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
                if self._has_new_block:
                    yield rows, np.array(ends[:-1]) + shape.skipped_lines + 1
                    rows, ends, self._has_new_block = [], ends[-1:], False
        except csv.Error:
            problem = 'a cell starts with " and does not end with it; a " within it must be doubled'
            raise self._error(ends[-1] + shape.skipped_lines + 1, problem) from None
        if rows:
            yield rows, np.array(ends[:-1]) + shape.skipped_lines + 1

    def _uses_quotes(self, shape: Shape) -> bool:
        """A spreadsheet quotes the cells of a TSV file as those of a CSV file. Other programs quote nothing there."""
        if shape.delimiter not in ("\t", _NO_DELIMITER):
            return True
        reader = self._reader(shape, is_quoted=True)
        try:
            has_cells_of_several_lines = sum(1 for _ in reader) < reader.line_num
        except csv.Error:
            return False
        if has_cells_of_several_lines and shape.width > 1:  # Or two stray quotes, if each line is a whole row.
            return not set(map(len, self._reader(shape, is_quoted=False))) <= {0, shape.width}
        return True

    def _reader(self, shape: Shape, *, is_quoted: bool) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
        lines = islice(self._lines(), shape.skipped_lines, None)
        return csv.reader(lines, delimiter=shape.delimiter, quoting=quoting, strict=True)

    def _lines(self) -> Iterator[str]:
        def lines_of(block: Block) -> Iterator[str]:
            self._has_new_block = True
            return io.StringIO(block.data.decode(), newline="\n")

        return chain.from_iterable(map(lines_of, self.blocks()))

    def _parquet(self) -> Any:
        import pyarrow.parquet

        with naming_failures(self.name):
            return pyarrow.parquet.ParquetFile(pa.PythonFile(self._copy.as_file(), "r"), buffer_size=2**20)

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")


def cells_of(line: str, delimiter: str) -> list[str]:
    """Of one line by itself, leniently."""
    return next(csv.reader([line.rstrip("\n")], delimiter=delimiter), [])


def find_header(head: Sequence[str], is_wanted: Callable[[str], bool] = bool) -> Shape | None:
    """The first line with a wanted cell. If that is its only cell, it may be a title above a header with more."""
    lone = None
    for number, line in enumerate(head):
        wanted = {own: cells for own in DELIMITERS if any(map(is_wanted, cells := cells_of(line, own)))}
        if not wanted:
            continue
        delimiter, cells = max(wanted.items(), key=lambda item: _filled(item[1]))
        shape = Shape(delimiter if len(cells) > 1 else _NO_DELIMITER, cells, len(cells), number + 1)
        if _filled(cells) == 1:
            lone = lone or shape
        elif lone is None or _is_most_of(head, shape):
            return shape
    return lone


def _filled(cells: Iterable[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _is_most_of(head: Sequence[str], shape: Shape) -> bool:
    """Whether the table of this shape has more rows than there are other lines."""
    rows = list(filter(None, csv.reader(head[shape.skipped_lines - 1 :], delimiter=shape.delimiter)))
    return 2 * sum(len(row) == shape.width for row in rows) > _filled(head[: shape.skipped_lines - 1]) + len(rows)
