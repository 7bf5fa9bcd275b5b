"""Writes counts as a CSV or Parquet table, with a row for each n-gram: `n`, `ngram` and `count`."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import closing
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.numbers import Count
from ngramdb.base.resources import Resources
from ngramdb.base.strings import Strings, concatenated, slices_of, string, strings, take
from ngramdb.counts.formats.text_writer import rendered_lines
from ngramdb.counts.value import Counts

# A spreadsheet takes these for formulas, numbers, dates or truth values, in quotes or not.
_IS_NOT_TAKEN_FOR_TEXT = r"^[-=+@'#]|[0-9]|^(?i:true|false)$"
_PROTECTED = r'^="[^"]*"(&(CHAR\((34|92)\)&)?"[^"]*")*$'
_JOINT = re.compile(r'"&(?:CHAR\((34|92)\)&)?"')
_LONGEST_TEXT_IN_A_FORMULA = 120


def write_parquet_counts(
    stream: BinaryIO, counts: Counts, resources: Resources, *, only_order: int | None = None, min_count: Count = 0
) -> None:
    import pyarrow.parquet

    if stream.isatty():
        raise RefusedError(f"Parquet is not sent to a terminal; {Advice.NAME_AN_OUTPUT}")
    count_type = pa.float64() if counts.settings.fractional else pa.int64()
    schema = pa.schema([("n", pa.int32()), ("ngram", pa.string()), ("count", count_type)])

    def as_table(lines: memoryview) -> pa.Table:
        return pa.table(_columns(lines), schema.names).cast(schema)

    options = {"compression": "zstd", "use_dictionary": ["n", "count"]}
    with (
        closing(rendered_lines(counts, resources, as_table, only_order, min_count)) as tables,
        pyarrow.parquet.ParquetWriter(stream, schema, **options) as writer,
    ):
        for table in tables:
            writer.write_table(table)


def write_csv_counts(
    stream: BinaryIO, counts: Counts, resources: Resources, *, only_order: int | None = None, min_count: Count = 0
) -> None:
    """Writes CSV with a byte order mark, without which Excel would not take it for UTF-8."""

    def as_csv(lines: memoryview) -> memoryview:
        orders, ngrams, numbers = _columns(lines)
        cells = [orders.cast(pa.large_string()), _quoted_where_needed(_protected(ngrams)), numbers]
        return concatenated(_joined(pc.binary_join_element_wise(*cells, string(",")), "\n"))

    stream.write(BOM_UTF8 + b"n,ngram,count\n")
    with closing(rendered_lines(counts, resources, as_csv, only_order, min_count)) as pieces:
        for piece in pieces:
            stream.write(piece)


def without_protection(cells: Strings) -> Strings:
    def unwrapped(formulas: Strings) -> Strings:
        inner = pc.utf8_slice_codeunits(formulas, len('="'), -1).to_pylist()
        return strings(_JOINT.sub(lambda joint: chr(int(joint[1])) if joint[1] else "", text) for text in inner)

    return _changed(cells, _PROTECTED, unwrapped)


def _columns(lines: memoryview) -> list[pa.Array]:
    octets = np.frombuffer(lines, np.uint8)
    ends = np.flatnonzero((octets == ord("\t")) | (octets == ord("\n")))
    cells = slices_of(octets, np.append(0, np.column_stack([ends, ends + 1])))
    ngrams, counts = (take(cells, np.arange(first, len(cells), 4)) for first in (0, 2))
    return [pc.add(pc.count_substring(ngrams, " "), 1), ngrams, counts]


def _protected(ngrams: Strings) -> Strings:
    """Wraps text that a spreadsheet would change in a formula that gives that very text: `007` becomes `="007"`.

    A long text is joined from pieces. Quotes and backslashes go by their codes, as spreadsheets differ on escapes.
    """

    def as_formulas(texts: Strings) -> Strings:
        texts = pc.replace_substring_regex(texts, f"(.{{{_LONGEST_TEXT_IN_A_FORMULA}}})", "\\1\n")
        for old, new in ('"', '"&CHAR(34)&"'), ("\\", '"&CHAR(92)&"'), ("\n", '"&"'):
            texts = pc.replace_substring(texts, old, new)
        return _joined('="', texts, '"')

    return _changed(ngrams, _IS_NOT_TAKEN_FOR_TEXT, as_formulas)


def _quoted_where_needed(cells: Strings) -> Strings:
    return _changed(cells, '[",;]', lambda texts: _joined('"', pc.replace_substring(texts, '"', '""'), '"'))


def _changed(texts: Strings, pattern: str, change: Callable[[Strings], Strings]) -> Strings:
    matches = pc.match_substring_regex(texts, pattern)
    return pc.replace_with_mask(texts, matches, change(texts.filter(matches)))


def _joined(*pieces: Strings | str) -> Strings:
    columns = (string(piece) if isinstance(piece, str) else piece for piece in pieces)
    return pc.binary_join_element_wise(*columns, string(""))
