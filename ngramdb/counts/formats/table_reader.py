"""Count tables of other tools, by a layout that names their columns, such as `count,ngram` or `ngram,-,count,-`."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError, SettingsError, quoted
from ngramdb.base.settings import ReadOptions
from ngramdb.base.strings import Strings, as_lines, as_numpy, byte_lengths, join_each, string
from ngramdb.counts.formats.table_shape import WHITE_SPACE, outer_columns, shape_of
from ngramdb.counts.formats.table_writer import without_protection
from ngramdb.files.blocks import Block
from ngramdb.text.fields import Fields, split_lines
from ngramdb.text.inputs.input import Opened
from ngramdb.text.tables.headers import Shape
from ngramdb.text.tables.table import Rows, Table, wanted_rows

log = logging.getLogger(__name__)

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_YEARS = re.compile(r"(\t[0-9]+,[0-9]+,[0-9]+)+")


def parse_layout(layout: str) -> list[str]:
    """Splits a layout into each column's role. `years` is Google Books' `year,count,volumes` in all the rest."""
    roles = [role.strip() for role in layout.split(",")]
    is_known = set(roles) <= {"ngram", "count", "-"} and "ngram" in roles and roles.count("count") == 1
    if not (is_known or roles == ["ngram", "years"]):
        raise SettingsError(
            f"{quoted(layout)} is no layout; say for each column whether it is the ngram, the count or - to leave out,"
            " as in ngram,-,count,-"
        )
    return roles


def table_lines(opened: Opened, reading: ReadOptions) -> Iterator[Rows | Block]:
    """Reads a table as rows whose last column has the counts; or, with `years`, as the lines of a count file."""
    layout = reading.columns or ""
    if "years" in parse_layout(layout):
        return map(_with_years_added, opened.blocks(reading, lambda _: None))
    return wanted_rows(opened, reading, partial(rows_of_counts, layout=layout))


def rows_of_counts(table: Table, layout: str) -> Iterator[Rows]:
    read = _parquet_rows if table.is_parquet else _delimited_rows
    return _refusing_a_total(read(table, parse_layout(layout)))


def _wanted_columns(roles: list[str]) -> list[int]:
    return [*(at for at, role in enumerate(roles) if role == "ngram"), roles.index("count")]


def _parquet_rows(table: Table, roles: list[str]) -> Iterator[Rows]:
    names = table.parquet_columns
    if len(names) < len(roles):
        raise InputError(f"{table.name} does not have the columns {','.join(roles)}, but {', '.join(names)}")
    for rows in table.parquet_rows([names[at] for at in _wanted_columns(roles)]):
        try:
            columns = [column.cast(pa.large_string()).fill_null(string("")) for column in rows.columns]
        except pa.ArrowException:
            kinds = " and ".join(str(column.type) for column in rows.columns)
            raise InputError(f"{table.name} must have text and a number in those columns, not {kinds}") from None
        yield rows._replace(columns=columns)


def _delimited_rows(table: Table, roles: list[str]) -> Iterator[Rows]:
    if not (shape := shape_of(table.head, roles, table.name)):
        return
    if shape.skipped_lines > 1:
        log.info("%s: the table starts in line %s", table.name, shape.skipped_lines + 1)
    if shape.delimiter == WHITE_SPACE:
        yield from (_cut_at_white_space(block, shape, roles, table.error) for block in table.blocks())
    else:
        for rows in table.rows(shape, _wanted_columns(roles)):
            yield rows._replace(columns=list(map(without_protection, rows.columns)))


def _cut_at_white_space(block: Block, shape: Shape, roles: list[str], blame: Callable[[int, str], InputError]) -> Rows:
    fields = Fields(*split_lines(block.data), np.arange(block.lines) + block.origins[0].line, blame)
    is_blank = fields.lengths <= (1 if roles == ["count", "ngram"] else 0)  # `uniq -c` counts blank lines too.
    fields = fields.select(~is_blank & (fields.line > shape.skipped_lines))
    before, after = outer_columns(roles)
    fields.require(fields.lengths > before + after, f"the row does not have the columns {','.join(roles)}")
    outer: dict[str, Strings] = {}
    for role in roles[:before]:
        outer[role], fields = fields.pop(first=True)
    for role in roles[::-1][:after]:
        outer[role], fields = fields.pop(first=False)
    return Rows([join_each(fields.values, fields.lengths, " "), outer["count"]], fields.line, blame)


def _refusing_a_total(pieces: Iterable[Rows]) -> Iterator[Rows]:
    """Passes the rows on, and raises if the last is a spreadsheet's total of the others."""
    total, last = 0.0, None
    for rows in pieces:
        counts = pc.ascii_trim_whitespace(rows.columns[-1])
        filled = np.flatnonzero(byte_lengths(counts))
        with suppress(pa.ArrowInvalid):
            total += pc.sum(counts.take(filled).cast(pa.float64()), min_count=0).as_py()
        last = (rows, filled[-1]) if len(filled) else last
        yield rows
    if last:
        (columns, places, blame), row = last
        label, count = (column[row].as_py().strip() for column in (columns[0], columns[-1]))
        if _TOTAL.fullmatch(label) and count.isdecimal() and 2 * int(count) == total:
            raise blame(int(places[row]), "the row is the sum of the others, and no n-gram; delete it")


def ngrams_in_rows(rows: Rows, *, fractional: bool) -> tuple[Array, Fields]:
    """Returns each row's count and its words, and refuses a row that lacks either."""

    def refuse(is_bad: Array, problem: str) -> None:
        if is_bad.any():
            raise rows.blame(int(rows.places[is_bad.argmax()]), problem)

    *words, counts = rows.columns
    ngrams, counts = pc.binary_join_element_wise(*words, string(" ")), pc.ascii_trim_whitespace(counts)
    if not fractional:
        refuse(as_numpy(pc.ends_with(counts, ".000")), "write the count without a point, which may stand for thousands")
    lines = as_lines(ngrams)
    if b"\0" in lines:
        refuse(as_numpy(pc.match_substring(ngrams, "\0")), "the n-gram has a NUL")
    fields, has_count = Fields(*split_lines(lines), rows.places, rows.blame), byte_lengths(counts) > 0
    refuse((fields.lengths > 0) != has_count, "the row needs an n-gram, and one number for its count")
    fields = fields.without_blanks()
    return fields.as_counts(counts.filter(has_count), fractional=fractional), fields


def _with_years_added(block: Block) -> Block:
    lines = []
    for index, line in enumerate(block.data.decode().split("\n")[:-1]):
        ngram, tab, years = line.rstrip().partition("\t")
        if ngram and not _YEARS.fullmatch(tab + years):
            raise block.error(index, "the n-gram must be followed by year,count,volumes for each year")
        lines.append(f"{ngram} {sum(map(int, years.split(',')[1::2]))}\n" if ngram else "\n")
    return replace(block, data="".join(lines).encode())
