"""From a file's bytes to blocks of clean UTF-8 lines. Every kind of text file that we read comes through here."""

import re
from bisect import bisect_right
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import EncodingError, InputError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import FIELD, MAX_WORD_BYTES, Name, Permission
from ngramdb.files.decoding import Decoder, Undecodable, kind_of_binary_file
from ngramdb.files.names import display_name
from ngramdb.files.opening import open_input, peeked, read_chunks

WORD_TOO_LONG = "a word is longer than the limit of 1 MiB"
_UP_TO_A_BLANK_LINE = re.compile(rb".*\n[ \t\v\f]*\n", re.DOTALL)
_BYTES_OF_A_SIGNATURE = 32
_SAMPLE_BYTES = 2 * MAX_WORD_BYTES


class Origin(NamedTuple):
    """Where lines came from: from its line `index` on, a block holds the file `name` from its line `line`."""

    index: int  # type: ignore[assignment]
    name: str
    line: int
    number: int = 0
    """The file's index among a job's inputs."""


@dataclass(frozen=True)
class Block:
    """Lines that each end in a newline."""

    data: bytes
    lines: int
    origins: tuple[Origin, ...]
    unfinished: bool = False
    """Whether the last line goes on in the next block."""
    lacks_newline: bool = False
    """Whether it is a file's last line, whose newline was added."""

    def input_numbers(self, lines: Array) -> Array | None:
        """The `Origin.number` of each of these lines, or None if every file has the number 0."""
        starts, _, _, numbers = zip(*self.origins, strict=True)
        return np.take(numbers, np.searchsorted(starts, lines, "right") - 1) if any(numbers) else None

    def error(self, index: int, problem: str) -> InputError:
        origin = self.origins[bisect_right(self.origins, index, key=lambda origin: origin.index) - 1]
        return InputError(f"{origin.name}, line {origin.line + index - origin.index}: {problem}")


def overlong_word(text: str, split: Callable[[str], Iterable[str]] = FIELD.findall) -> str | None:
    return WORD_TOO_LONG if any(len(word.encode()) > MAX_WORD_BYTES for word in split(text)) else None


def read_blocks(
    chunks: Iterable[bytes],
    name: str,
    encoding: str,
    *,
    errors: str = "strict",
    start: int = 0,
    cr_ends_lines: bool = True,
    cut_lines_at: int | None = None,
    fault_in: Callable[[str], str | None] = overlong_word,
) -> Iterator[Block]:
    """Decodes the chunks into blocks of whole lines, from the byte `start` on.

    A line longer than `cut_lines_at` may be cut between words. One that goes on and on is sampled by `fault_in`, so
    that a hopeless one is refused before it fills the memory.
    """
    next_sample = _SAMPLE_BYTES
    held: list[bytes] = []
    held_size = 0
    line = 0
    unfinished = False
    decoder = Decoder(encoding, errors, cr_ends_lines=cr_ends_lines)
    for data, line, newlines in _decode(chunks, name, decoder, start):
        held_size += len(data)
        end = data.rfind(b"\n") + 1
        if not end and cut_lines_at and held_size > cut_lines_at:
            end = max(data.rfind(b" "), data.rfind(b"\t")) + 1
        if end:
            unfinished = not newlines
            text = b"".join([*held, memoryview(data)[:end], b"\n" if unfinished else b""])
            yield Block(text, newlines or 1, (Origin(0, name, line),), unfinished)
            held, held_size = [], len(data) - end
        held.append(data[end:])
        if held_size > next_sample:
            next_sample = 2 * held_size
            if fault := fault_in(b"".join(held)[-_SAMPLE_BYTES:].decode(errors="ignore")):
                raise InputError(f"{name}, line {line + newlines}: {fault}")
        line += newlines
    if held_size or unfinished:
        yield Block(b"".join([*held, b"\n"]), 1, (Origin(0, name, line),), lacks_newline=True)


def open_blocks(name: Name, encoding: str, *, allow_commands: Permission = False) -> Generator[Block]:
    with open_input(name, allow_commands=allow_commands) as stream:
        chunks = read_chunks(stream, display_name(name), Resources().block_bytes)
        yield from read_blocks(chunks, display_name(name), encoding)


def after_last_blank_line(data: bytes, is_line_blank: bool) -> int:
    """Where the last paragraph starts in the data, or 0. The line that the data starts in may be blank so far."""
    before = b"\n" if is_line_blank else b""
    found = _UP_TO_A_BLANK_LINE.match(before + data)
    return found.end() - len(before) if found else 0


def is_last_line_blank(data: bytes, was_blank: bool) -> bool:
    _, newline, last = data.rpartition(b"\n")
    return (was_blank or bool(newline)) and not last.strip()


def gathered(blocks: Iterable[Block], size: int) -> Iterator[Block]:
    """Joins small blocks, so that ten thousand small files cost no more than one large one."""
    texts: list[bytes] = []
    origins: list[Origin] = []
    lines = total = 0
    for block in blocks:
        texts.append(block.data)
        origins += [origin._replace(index=origin.index + lines) for origin in block.origins]
        lines, total = lines + block.lines, total + len(block.data)
        if total * 2 > size or block.unfinished:
            yield Block(b"".join(texts), lines, tuple(origins), block.unfinished)
            texts, origins, lines, total = [], [], 0, 0
    if texts:
        yield Block(b"".join(texts), lines, tuple(origins))


def _decode(chunks: Iterable[bytes], name: str, decoder: Decoder, start: int) -> Iterator[tuple[bytes, int, int]]:
    """Yields UTF-8 with plain newlines, the number of its first line, and how many newlines it has."""
    line = 1
    at_start = True
    head, chunks = peeked(iter(chunks), _BYTES_OF_A_SIGNATURE)
    head = head[:_BYTES_OF_A_SIGNATURE]
    for chunk, is_skipped in _cut_at(chunks, start):
        try:
            data = decoder.as_utf8(chunk, final=not chunk)
        except Undecodable as error:
            if kind := kind_of_binary_file(head):
                raise InputError(f"{name} is not text, but {kind}") from None
            raise EncodingError(f"{name}, line {line + error.lines_before}: {error.problem}") from None
        if at_start and data:
            data, at_start = data.removeprefix(BOM_UTF8), False
        if not data:
            continue
        newlines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # `count` takes 7 times as long.
        if not is_skipped:
            yield data, line, newlines
        line += newlines


def _cut_at(chunks: Iterable[bytes], offset: int) -> Iterator[tuple[bytes, bool]]:
    """Yields each chunk and whether it lies before the offset; then an empty one for the end."""
    for chunk in chunks:
        if offset > 0:
            yield chunk[:offset], True
        if len(chunk) > offset:
            yield chunk[max(offset, 0) :], False
        offset -= len(chunk)
    yield b"", False
