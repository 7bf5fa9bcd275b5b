"""Where the counted part of a grown file meets the rest.

Text is counted in **units**: lines, the rows of a table, or the sentences of prose. The last unit of the counted part
may have been unfinished. Only that one is ever counted again.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from typing import NamedTuple

import numpy as np

from ngramdb.base.settings import FIELD, ReadOptions, Settings
from ngramdb.counts.formats.table_reader import rows_of_counts
from ngramdb.files.excerpts import LINE_END, Excerpt
from ngramdb.files.spool import TemporaryBytes
from ngramdb.sources.fingerprints import starting_with
from ngramdb.sources.records import Portion
from ngramdb.text.inputs.input import Input
from ngramdb.text.inputs.kinds import has_columns, has_paragraphs
from ngramdb.text.prose import SentenceSplitter, paragraph_starts
from ngramdb.text.tables.records import rows_of_text
from ngramdb.text.tables.table import Table

type _Cutter = Callable[[str], list[int]]
"""Gives the characters of a text at which a unit starts, in ascending order, without the very first."""

_CHUNK_BYTES = 2**20
_FIRST_REACH = 2**13
_NEWLINE = re.compile("\n")


class Seam(NamedTuple):
    """The bytes of the unit that was unfinished. Where there was none, both are the start of the new text."""

    start: int
    end: int
    is_last: bool = False
    """Whether the unit goes to the end of the file."""
    cut_word: str = ""
    """What stands between spaces on both sides of the counted part's end, if that was within a word."""


def seam_after(counted: Portion, input_: Input, settings: Settings, reading: ReadOptions) -> Seam:
    """Finds the seam in a file that has grown since that portion."""
    size, is_prose = counted.size, _is_prose(input_, settings, reading)
    if counted.last_byte == ord("\n") and has_plain_newlines(reading) and not is_prose:
        return Seam(size, size)
    # What goes on from a sentence that was taken out would go with it. That is right only within its line.
    if is_prose and counted.is_last_unit_out:
        seams = [_seam(counted, input_, reading, cut) for cut in (_sentence_cutter(settings), _line_cutter(input_))]
        return min(seams, key=lambda seam: seam.end)
    seam = _seam(counted, input_, reading, _sentence_cutter(settings) if is_prose else _line_cutter(input_))
    if seam.end > seam.start and _has_rows(input_, reading):
        return _row_around(size, input_, reading)._replace(cut_word=seam.cut_word)
    return seam


def start_in_older_formats(before: Portion, input_: Input, settings: Settings, reading: ReadOptions) -> int:
    """Finds where the next portion starts. Up to format 0003, each began with the last line, paragraph or row."""
    if reading.columns is not None:
        return 0
    if has_columns(input_):
        return _row_around(before.size, input_, reading, has_grown=False).start
    cut = paragraph_starts if _is_prose(input_, settings, reading) else _line_cutter(input_)
    for excerpt in _excerpts(before, input_, reading):
        cuts = cut(excerpt.text[: excerpt.middle])
        if cuts or excerpt.starts_the_file:
            return excerpt.byte_at(cuts[-1]) if cuts else 0
    raise AssertionError("the excerpts never end")


def has_plain_newlines(reading: ReadOptions) -> bool:
    """Whether a newline is the one byte that it is in ASCII. In UTF-16 it is not."""
    return b"\n".decode(reading.encoding, "ignore") == "\n"


def _seam(counted: Portion, input_: Input, reading: ReadOptions, cut: _Cutter) -> Seam:
    for excerpt in _excerpts(counted, input_, reading):
        text, middle = excerpt.text, excerpt.middle
        # An excerpt may start or end within a word, so its outermost cuts are not to be trusted.
        cuts, old_cuts = cut(text)[: None if excerpt.ends_the_file else -1], cut(text[:middle])
        # Whether a sentence starts with a word can change when that word is finished.
        starts = [0, *sorted(set(old_cuts) & set(cuts))][0 if excerpt.starts_the_file else 2 :]
        end = next((at for at in cuts if at >= middle), None)
        if not starts or (end is None and not excerpt.ends_the_file):
            continue
        start = starts[-1]
        start_byte = excerpt.byte_at(start) if start else 0
        if not FIELD.search(text, start, middle):
            return Seam(start_byte, start_byte)
        cut_word = next((word[0] for word in FIELD.finditer(text, start) if word.start() < middle < word.end()), "")
        if end is None:
            return Seam(start_byte, excerpt.end_byte, True, cut_word)
        is_cut_as_before = not any(start < at < middle for at in [*cuts, *old_cuts])
        if is_cut_as_before and not FIELD.search(text, middle, end):
            return Seam(counted.size, counted.size)
        end_byte = excerpt.byte_at(end)
        return Seam(start_byte, end_byte, excerpt.ends_the_file and end_byte == excerpt.end_byte, cut_word)
    raise AssertionError("the excerpts never end")


def _excerpts(counted: Portion, input_: Input, reading: ReadOptions) -> Iterator[Excerpt]:
    """Yields wider and wider excerpts around the end of the portion."""
    for widening in count():
        with closing(input_.chunks(_CHUNK_BYTES)) as chunks:
            checked = starting_with(chunks, counted.fingerprint, input_.name)
            yield Excerpt(checked, reading.encoding, counted.size, _FIRST_REACH * 32**widening)


def _row_around(size: int, input_: Input, reading: ReadOptions, *, has_grown: bool = True) -> Seam:
    """A row may have several lines, and only the whole table shows where they start."""
    with TemporaryBytes() as copies, closing(input_.chunks(_CHUNK_BYTES)) as chunks:
        table = Table(copy := copies.copy(chunks), input_.name, reading)
        last_old_line, table = table.up_to(size).lines, table if has_grown else table.up_to(size)
        rows = rows_of_text(table, input_.fields) if reading.columns is None else rows_of_counts(table, reading.columns)
        lines = np.concatenate([[1], *(block.places for block in rows)])
        later = lines[lines > last_old_line]
        start = table.byte_at_line(int(lines[lines <= last_old_line][-1]))
        return Seam(start, table.byte_at_line(int(later[0]))) if len(later) else Seam(start, copy.size, is_last=True)


def _is_prose(input_: Input, settings: Settings, reading: ReadOptions) -> bool:
    return not reading.is_of_counts and has_paragraphs(settings, reading, input_)


def _has_rows(input_: Input, reading: ReadOptions) -> bool:
    return has_columns(input_) or (reading.columns is not None and "years" not in reading.columns)


def _sentence_cutter(settings: Settings) -> _Cutter:
    return SentenceSplitter(settings.tokens).sentence_starts


def _line_cutter(input_: Input) -> _Cutter:
    line_end = _NEWLINE if input_.is_kaldi_table else LINE_END  # To Kaldi, a carriage return is a space.
    return lambda text: [found.end() for found in line_end.finditer(text)]
