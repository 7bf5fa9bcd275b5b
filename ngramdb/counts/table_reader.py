"""Count tables of other tools, by a layout that names their columns, such as `count,ngram` or `ngram,-,count,-`."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.errors import InputError, SettingsError, quoted
from ngramdb.base.settings import Reading
from ngramdb.base.strings import Strings, as_numpy, joined, string
from ngramdb.counts.table_writer import without_protection
from ngramdb.files.blocks import Block, read_blocks
from ngramdb.files.spool import TemporaryBytes
from ngramdb.text.fields import Fields, split_lines
from ngramdb.text.inputs import Opened
from ngramdb.text.tables import DELIMITERS, Rows, Shape, Table, cells_of

log = logging.getLogger(__name__)

_NUMBER = re.compile(r"\s*[-+]?[0-9][-+0-9.,eE]*\s*")
_MEANT_AS_A_NUMBER = re.compile(r"\b\d|^(nan|n/?a|-?inf(inity)?|null|none|#.+[!?]|#n/a|[-?])$", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_YEARS = re.compile(r"(\t[0-9]+,[0-9]+,[0-9]+)+")
_WHITE_SPACE = " "


def parse_layout(layout: str) -> list[str]:
    """`years` stands for Google Books' `year,count,volumes` in all further columns."""
    roles = [role.strip() for role in layout.split(",")]
    is_known = set(roles) <= {"ngram", "count", "-"} and "ngram" in roles and roles.count("count") == 1
    if not (is_known or roles == ["ngram", "years"]):
        raise SettingsError(
            f"{quoted(layout)} is no layout; say for each column whether it is the ngram, the count or - to leave out,"
            " as in ngram,-,count,-"
        )
    return roles


def table_lines(opened: Opened, reading: Reading) -> Iterator[Fields | Block]:
    """As the lines of a count file: the words, and then the count."""
    roles, name = parse_layout(reading.columns or ""), opened.input.name
    if opened.drops_fragment:  # The next portion has all of it again.
        return
    with TemporaryBytes() as copies:
        copy = copies.copy(opened.chunks)
        table = Table(copy, name, reading)
        wanted = [
            *(at for at, role in enumerate(roles) if role == "ngram"),
            *(at for at, role in enumerate(roles) if role == "count"),
        ]
        if table.is_parquet:
            if len(names := table.parquet_columns) < len(roles) or "years" in roles:
                raise InputError(f"{name} does not have the columns {reading.columns}, but {', '.join(names)}")
            yield from map(_as_fields, table.parquet_rows([names[at] for at in wanted]))
            return
        shape = _shape_of(table.head, roles, name)
        if shape and shape.skipped_lines > 1:
            log.info("%s: the table starts in line %s", name, shape.skipped_lines + 1)
        if shape and shape.delimiter != _WHITE_SPACE:
            for rows in _refusing_a_total(table.rows(shape, wanted)):
                yield _as_fields(rows._replace(columns=list(map(without_protection, rows.columns))))
            return
        for block in read_blocks(copy.pieces(), name, reading.encoding, errors=reading.errors, fault_in=lambda _: None):
            if "years" in roles:
                yield _with_years_added(block)
            elif shape:
                fields = Fields.of(block)
                fields = fields.select(fields.line + block.origins[0].line > shape.skipped_lines)
                yield _count_last(fields.without_blanks()) if roles[0] == "count" else fields


def _shape_of(head: Sequence[str], roles: list[str], name: str) -> Shape | None:
    """The delimiter is the one that gives most lines a number for their count."""
    if "years" in roles or not any(map(str.strip, head)):
        return None
    at = roles.index("count")

    def split(line: str, delimiter: str) -> list[str]:
        if delimiter == _WHITE_SPACE:
            # AntConc's heading '#Total No. of Types: 12' ends in a number too.
            return [] if line.startswith("#Total") else line.split(None, 1) if at == 0 else line.rsplit(None, 1)
        return line.rstrip("\n").split("\t") if delimiter == "\t" else cells_of(line, delimiter)

    def counts_by(delimiter: str) -> dict[int, str]:
        rows = enumerate(split(line, delimiter) for line in head)
        return {number: cells[at].strip(' "\n') for number, cells in rows if len(cells) >= len(roles)}

    def fit(delimiter: str) -> float:
        """White space also fits a table with tabs, so it must do so far better."""
        numbers = filter(_NUMBER.fullmatch, counts_by(delimiter).values())
        return len(list(numbers)) / (2 if delimiter == _WHITE_SPACE else 1)

    delimiter = max(chain(DELIMITERS, _WHITE_SPACE * (len(roles) == 2)), key=fit)
    counts = counts_by(delimiter)
    if (sound := next((number for number, count in counts.items() if _NUMBER.fullmatch(count)), None)) is None:
        raise InputError(f"no line at the start of {name} has the columns {','.join(roles)}")
    # The rows start after the header. One that has a bad count is no part of the heading, and must be reported.
    filled = [number for number, count in counts.items() if number <= sound and count]
    header = max((number for number in filled if not _MEANT_AS_A_NUMBER.search(counts[number])), default=None)
    first = filled[0] if header is None else header + 1
    names = None if header is None else split(head[header], delimiter)
    return Shape(delimiter, names, len(split(head[sound], delimiter)), first)


def _refusing_a_total(pieces: Iterable[Rows]) -> Iterator[Rows]:
    """A spreadsheet's last row may add up the others."""
    total, rows = 0.0, None
    for rows in pieces:
        with suppress(pa.ArrowInvalid):
            total += pc.sum(pc.ascii_trim_whitespace(rows.columns[-1]).cast(pa.float64()), min_count=0).as_py()
        yield rows
    if rows:
        label, count = (column[-1].as_py().strip() for column in (rows.columns[0], rows.columns[-1]))
        if _TOTAL.fullmatch(label) and count.isdecimal() and 2 * int(count) == total:
            raise rows.blame(int(rows.places[-1]), "the row is the sum of the others, and no n-gram; delete it")


def _as_fields(rows: Rows) -> Fields:
    *words, counts = (column.cast(pa.large_string()).fill_null(string("")) for column in rows.columns)
    ngrams = pc.binary_join_element_wise(*words, string(" "))
    lacks_one = (_are_blank(ngrams) != _are_blank(counts)) | as_numpy(pc.match_substring_regex(counts, r"\S\s+\S"))
    if lacks_one.any():
        raise rows.blame(int(rows.places[lacks_one.argmax()]), "the row needs an n-gram, and one number for its count")
    lines = pc.replace_substring(pc.binary_join_element_wise(ngrams, counts, string(" ")), "\n", " ")
    return Fields(*split_lines(joined(lines, "\n").encode() + b"\n"), rows.places, rows.blame)


def _are_blank(texts: Strings) -> Array:
    return as_numpy(pc.equal(pc.binary_length(pc.ascii_trim_whitespace(texts)), 0))


def _count_last(fields: Fields) -> Fields:
    bounds, rows = bounds_of(fields.lengths), np.roll(fields.at, -1)
    rows[bounds[1:] - 1] = fields.at[bounds[:-1]]
    # `uniq -c` counts blank lines too.
    return replace(fields, at=rows).select(fields.lengths > 1)


def _with_years_added(block: Block) -> Block:
    lines = []
    for index, line in enumerate(block.data.decode().split("\n")[:-1]):
        ngram, tab, years = line.rstrip().partition("\t")
        if ngram and not _YEARS.fullmatch(tab + years):
            raise block.error(index, "the n-gram must be followed by year,count,volumes for each year")
        lines.append(f"{ngram} {sum(map(int, years.split(',')[1::2]))}\n" if ngram else "\n")
    return replace(block, data="".join(lines).encode())
