"""Tables as people save them: CSV, TSV and Parquet."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, ranges
from ngramdb.base.errors import InputError, how_many
from ngramdb.base.settings import Reading
from ngramdb.base.strings import Strings, are_blank, as_numpy, positions_in, strings
from ngramdb.files.blocks import Block, read_blocks
from ngramdb.files.opening import naming_failures
from ngramdb.files.spool import Copy
from ngramdb.text.delimited import BrokenQuoteError, Cells, cut_into_cells
from ngramdb.text.headers import NO_DELIMITER, Shape

PARQUET_SIGNATURE = b"PAR1"
_LINES_OF_A_HEAD = 100
_BOM = "\ufeff"
_ROWS_OF_PARQUET = 2**13


class Rows(NamedTuple):
    """Some columns of some rows."""

    columns: list[Strings]
    places: Array
    """Each row's line, or its number in a Parquet file."""
    blame: Callable[[int, str], InputError]


class Table:
    """It is read from a copy, as that takes more than one pass."""

    def __init__(self, copy: Copy, name: str, reading: Reading) -> None:
        self.name, self._copy, self._reading = name, copy, reading
        self.is_parquet = copy.read(0, len(PARQUET_SIGNATURE)) == PARQUET_SIGNATURE

    @cached_property
    def head(self) -> list[str]:
        """The first lines of a delimited file."""
        lines = (io.StringIO(block.data.decode(), newline="\n") for block in self.blocks())
        return list(islice(chain.from_iterable(lines), _LINES_OF_A_HEAD))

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
        try:
            for cells in self._cells(shape, has_quotes=self._has_quotes(shape)):
                self._refuse_stray_cells(cells, shape.width)
                rows = np.flatnonzero((cells.widths >= shape.width) & ~_are_the_header(cells, shape.header or []))
                if len(firsts := cells.firsts.take(rows)):
                    yield Rows([cells.at(firsts + at) for at in columns], cells.lines.take(rows), self._error)
        except BrokenQuoteError as error:
            problem = 'a cell starts with " and does not end with it; a " within it must be doubled'
            raise self._error(error.line, problem) from None

    def _refuse_stray_cells(self, cells: Cells, width: int) -> None:
        """Those of a row that is too short, and those beyond the last column, must be blank."""
        rows = np.flatnonzero(cells.widths != width)
        widths = cells.widths.take(rows)
        fitting = width * (widths > width)
        is_blank = are_blank(cells.at(ranges(cells.firsts.take(rows) + fitting, widths - fitting)))
        for row in np.repeat(rows, widths - fitting)[~is_blank][:1]:
            found, wanted = how_many(int(cells.widths[row]), "cell"), how_many(width, "column")
            raise self._error(int(cells.lines[row]), f"the row has {found}, where the table has {wanted}")

    def _has_quotes(self, shape: Shape) -> bool:
        """A spreadsheet quotes the cells of a TSV file as those of a CSV file. Other programs quote nothing there."""

        def is_so_throughout(test: Callable[[Cells, int], bool], has_quotes: bool) -> bool:
            return all(test(cells, shape.width) for cells in self._cells(shape, has_quotes=has_quotes))

        if shape.delimiter not in ("\t", NO_DELIMITER) or self._has_a_quoted_header(shape):
            return True
        try:
            tallest_row = max((np.diff(own.lines).max() for own in self._cells(shape, has_quotes=True)), default=1)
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
            return pyarrow.parquet.ParquetFile(pa.PythonFile(self._copy.as_file(), "r"), buffer_size=2**20)

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")


def _are_the_header(cells: Cells, header: list[str]) -> Array:
    """A joined file may bring its byte order mark. Without one, a lone cell is likelier to be text."""
    matches: Array = cells.widths == len(header)
    for at, name in enumerate(header):
        spellings = [name] * (len(header) > 1) + [_BOM + name, f'{_BOM}"{name}"'] * (at == 0)
        matches[matches] = positions_in(cells.at(cells.firsts.compress(matches) + at), strings(spellings)) >= 0
    return matches


def _are_numbered(cells: Cells, width: int) -> bool:
    return bool(as_numpy(pc.ascii_is_decimal(cells.at(cells.firsts[cells.widths == width]))).all())


def _fill_the_width(cells: Cells, width: int) -> bool:
    """Whether all rows do, but for blank lines."""
    others = cells.widths != width
    return bool((cells.widths[others] == 1).all() and are_blank(cells.at(cells.firsts[others])).all())
