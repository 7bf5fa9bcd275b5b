"""The sections and lines of an ARPA file."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError, quoted
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.settings import MAX_WORD_BYTES
from ngramdb.base.strings import Strings, byte_lengths, slices_of, take
from ngramdb.files.blocks import WORD_TOO_LONG, Block, Origin
from ngramdb.lm.formats.decimals import LOG_ZERO
from ngramdb.lm.kernels import arpa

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


class NgramLines(NamedTuple):
    block: Block
    hashes: Array
    """Those of the words, with a row for each place."""
    log_prob: Array
    log_backoff: Array
    last_words: Array
    """Where each n-gram's last word starts and ends in the block."""
    lines: Array
    """Each n-gram's line in the block."""

    @classmethod
    def of(cls, block: Block, order: int) -> NgramLines:
        fault, size, hashes, logs, last_words, lines = arpa.parse_lines(block.data, block.lines, order)
        if fault == arpa.WRONG_FIELDS:
            raise block.error(lines[size], f"a {order}-gram's line has {order + 1} or {order + 2} fields")
        if fault:
            number = _fields(block, lines[size])[0 if fault == arpa.BAD_PROBABILITY else -1]
            raise block.error(lines[size], f"{quoted(number)} stands where a logarithm should be")
        logs = logs[:, :size]
        if logs.max(initial=0) >= -LOG_ZERO:
            raise block.error(lines[logs.max(axis=0).argmax()], "a logarithm is too large")
        return cls(block, hashes[:, :size], logs[0], logs[1], last_words[:size], lines[:size])

    def words(self) -> Strings:
        """Each n-gram's last word."""
        words = take(slices_of(self.block.data, np.append(0, self.last_words)), np.arange(1, self.last_words.size, 2))
        if (lengths := byte_lengths(words)).max(initial=0) > MAX_WORD_BYTES:
            raise self.block.error(self.lines[lengths.argmax()], WORD_TOO_LONG)
        return words

    def without_a_unigram(self, place: int, ngram: int) -> InputError:
        word = _fields(self.block, self.lines[ngram])[1 + place]
        return self.block.error(self.lines[ngram], f"{quoted(word)} has no 1-gram")


def _fields(block: Block, line: int) -> list[str]:
    return re.findall(r"[^ \t]+", block.data.split(b"\n")[line].lstrip().decode())
