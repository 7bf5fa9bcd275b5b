"""The sections and lines of an ARPA file."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.errors import InputError, quoted
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.strings import as_numpy
from ngramdb.files.blocks import Block, Origin
from ngramdb.lm.formats.decimals import LOG_ZERO
from ngramdb.text.fields import Fields

_HEADING = re.compile(rb"^[ \t]*\\(data\\|end\\|[0-9]{1,9}-grams:)[ \t]*\n", re.MULTILINE)
_SIZE = re.compile(rb"\s*ngram\s+([0-9]{1,9})\s*=\s*([0-9]{1,19})\s*")


def sections_of(blocks: Iterable[Block], name: str, declared: list[int]) -> Iterator[tuple[int, Block]]:
    """Yields blocks of n-gram lines with their order. Appends the header's sizes to `declared`."""
    section: int | str | None = None
    last_order = 0
    for block in blocks:
        line = block.origins[0].line
        may_have_heading = not _has_only_numbered_lines(block)
        for index, piece in enumerate(_HEADING.split(block.data) if may_have_heading else [block.data]):
            if index % 2:
                if section is not None or piece == b"data\\":  # Before that stands prose, which may show the format.
                    section = int(piece[:-7]) if piece[:1].isdigit() else piece.decode()
                if isinstance(section, int) and not 1 <= section <= len(declared):
                    raise InputError(f"{name}, line {line}: the header declares no {section}-grams")
                if isinstance(section, int) and section <= last_order:
                    raise InputError(f"{name}, line {line}: the {section}-grams come after the {last_order}-grams")
                line, last_order = line + 1, section if isinstance(section, int) else last_order
            elif piece:
                lines = Block(piece, piece.count(b"\n") if may_have_heading else block.lines, (Origin(0, name, line),))
                line += lines.lines
                if isinstance(section, int):
                    yield section, lines
                elif section == "data\\":
                    _read_sizes(lines, declared)
    if not declared:
        raise InputError(f"{name} is not an ARPA model: it has no \\data\\ section with sizes")
    if section != "end\\":
        raise InputError(f"{name} is cut short: it has no \\end\\")


def _has_only_numbered_lines(block: Block) -> bool:
    """Whether every line starts as a number does. Searching for the headings takes five times as long."""
    octets = np.frombuffer(block.data, np.uint8)
    is_other = octets - np.uint8(ord("-")) > ord("9") - ord("-")
    return not (is_other[0] or (is_other[1:] & (octets[:-1] == ord("\n"))).any())


def _read_sizes(block: Block, declared: list[int]) -> None:
    for index, line in enumerate(block.data.split(b"\n")):
        if line.strip():
            size = _SIZE.fullmatch(line)
            if not size or int(size[1]) != len(declared) + 1 or len(declared) == MAX_ORDER:
                raise block.error(index, f"'ngram {len(declared) + 1}=COUNT' was expected, up to order {MAX_ORDER}")
            declared.append(int(size[2]))


def parse_ngrams(block: Block, order: int) -> tuple[Fields, Array, Array, Array]:
    """Returns the lines' fields, where each line's first field is, and the log-probabilities and back-offs."""
    fields = Fields.of(block).without_blanks()
    has_backoff = fields.lengths == order + 2
    fields.require(
        has_backoff | (fields.lengths == order + 1), f"a {order}-gram's line has {order + 1} or {order + 2} fields"
    )
    first, rows = bounds_of(fields.lengths)[:-1], np.flatnonzero(has_backoff)
    log_backoff = np.zeros(len(first), np.float32)
    log_backoff[rows] = _logs(replace(fields, at=fields.at.take(first.take(rows) + order + 1), line=fields.line[rows]))
    return fields, first, _logs(replace(fields, at=fields.at.take(first))), log_backoff


def _logs(rows: Fields) -> Array:
    """Parses one logarithm from each row, or names the first row that has none."""
    texts = rows.values
    with suppress(pa.ArrowInvalid):
        logs = as_numpy(texts.cast(pa.float32()))
        rows.require(logs < -LOG_ZERO, "a logarithm is not a number, or is too large")
        return np.where(logs <= LOG_ZERO, np.float32(-np.inf), logs)
    row = 0
    with suppress(pa.ArrowInvalid):
        while True:
            texts[row].cast(pa.float32())
            row += 1
    raise rows.error(row, f"{quoted(texts[row].as_py())} stands where a logarithm should be")
