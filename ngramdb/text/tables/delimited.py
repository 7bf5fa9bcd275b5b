"""CSV and TSV text cut into cells, as columns. The rules are those of Python's `csv` in its strict mode.

That module makes an object of each cell, which takes longer than all the rest of an import. Arrow's reader lets a quote
that is never closed swallow the rows after it, and says nothing.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, bounds_of, run_starts
from ngramdb.base.strings import Strings, slices_of, take

_QUOTE, _NEWLINE = ord('"'), ord("\n")


MAX_CELL_BYTES = 2**25
"""The limit on a quoted cell with line ends. Without it, a quote that is never closed would fill the memory."""


class BrokenQuoteError(Exception):
    def __init__(self, line: int, *, is_too_long: bool = False) -> None:
        self.line = line
        """The line in which the row starts."""
        self.is_too_long = is_too_long


class Cells(NamedTuple):
    """The cells of some rows, end to end. A blank line has one cell, which is empty."""

    pool: Strings
    """Cells and gaps take turns. A gap has the delimiter, and the quotes around it."""
    is_quoted: Array
    firsts: Array
    """Each row's first cell."""
    widths: Array
    lines: Array
    """The line in which each row starts, and then the line after the last row."""

    def at(self, cells: Array) -> Strings:
        texts, is_quoted = take(self.pool, 2 * cells), self.is_quoted.take(cells)
        if not is_quoted.any():
            return texts
        return pc.replace_with_mask(texts, is_quoted, pc.replace_substring(texts.filter(is_quoted), '""', '"'))


def cut_into_cells(blocks: Iterable[bytes], delimiter: str, first_line: int, *, has_quotes: bool) -> Iterator[Cells]:
    """Cuts blocks of whole lines into cells. A row whose quoted cell is still open waits for the next blocks."""
    line, held, later = first_line, b"", list[bytes]()
    for block in chain(filter(None, blocks), [b""]):
        later.append(block)
        # Wait for as much again as is held, so that a huge cell is not parsed anew for every block.
        if block and sum(map(len, later)) < min(len(held), MAX_CELL_BYTES - len(held)):
            continue
        cells, held, is_broken = _whole_rows(b"".join([held, *later]), ord(delimiter), line, has_quotes)
        line, later = int(cells.lines[-1]), []
        if len(cells.widths):
            yield cells
        if is_broken:
            break
        if len(held) > MAX_CELL_BYTES:
            raise BrokenQuoteError(line, is_too_long=True)
    if held:
        raise BrokenQuoteError(line)


def _whole_rows(data: bytes, delimiter: int, line: int, has_quotes: bool) -> tuple[Cells, bytes, bool]:
    """Returns the cells of the whole rows, the rest of the data, and whether that starts with a broken row."""
    octets = np.frombuffer(data, np.uint8)
    is_separator = (octets == delimiter) | (octets == _NEWLINE)
    ends = np.flatnonzero(is_separator)
    is_newline = octets.take(ends) == _NEWLINE
    next_lines = line + 1 + np.arange(np.count_nonzero(is_newline))
    is_broken = False
    has_quotes = has_quotes and b'"' in data
    if has_quotes:
        ends_a_cell, is_broken = _outside_quotes(octets, is_separator, ends)
        next_lines = next_lines.compress(ends_a_cell.compress(is_newline))
        ends, is_newline = ends.compress(ends_a_cell), is_newline.compress(ends_a_cell)

    widths = np.diff(np.flatnonzero(is_newline), prepend=-1)
    bounds = bounds_of(widths)
    starts, ends = np.append(0, ends[: bounds[-1]] + 1), ends[: bounds[-1]]
    is_quoted = (octets.take(starts[:-1]) == _QUOTE) & has_quotes
    offsets = np.repeat(starts, 2)[:-1]
    offsets[:-1:2] += is_quoted
    offsets[1::2] = ends - is_quoted
    cells = Cells(slices_of(data, offsets), is_quoted, bounds[:-1], widths, np.append(line, next_lines))
    return cells, data[starts[-1] :], is_broken


def _outside_quotes(octets: Array, is_separator: Array, separators: Array) -> tuple[Array, bool]:
    """Which separators end a cell; and whether text follows a closing quote, after which none does.

    Only a run of an odd number of quotes changes anything. After a separator, it opens or closes a quoted cell.
    Anywhere else, it closes one or is plain text, and either way what follows is outside.
    """
    quotes = np.flatnonzero(octets == _QUOTE)
    firsts = run_starts(quotes - np.arange(len(quotes)))
    runs, lengths = quotes.take(firsts), np.diff(firsts, append=len(quotes))
    follows_separator, is_odd = is_separator.take(runs - 1), lengths % 2 == 1  # The last byte is a newline too.
    switches = np.cumsum(is_odd & follows_separator)
    switches -= np.maximum.accumulate(np.where(is_odd & ~follows_separator, switches, 0))
    is_inside = np.append(False, switches % 2 == 1)  # Before each run, and after the last.

    separators_between = np.diff(separators.searchsorted(runs), prepend=0, append=len(separators))
    is_outside = np.repeat(~is_inside, separators_between)
    closes = (is_inside[:-1] | follows_separator) & ~is_inside[1:]
    faults = runs.compress(closes & ~is_separator.take(runs + lengths))
    return (is_outside & (separators < faults[0]), True) if len(faults) else (is_outside, False)
