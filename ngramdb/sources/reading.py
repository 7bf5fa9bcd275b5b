"""Reads just the wanted bytes of judged inputs, and makes sure that they are still the bytes that were judged."""

import codecs
import json
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from ngramdb.base.resources import Resources
from ngramdb.base.settings import Reading, Settings
from ngramdb.sources.fingerprints import fingerprinted, starting_with
from ngramdb.sources.recognising import Verdict
from ngramdb.sources.records import Fingerprint, Portion, Source
from ngramdb.sources.sketch import sketch_of
from ngramdb.text.inputs import Input, Opened, open_each
from ngramdb.text.kinds import goes_by_lines, has_columns
from ngramdb.text.records import column_as_lines

_LONGEST_HELD_LINE = 2**24


class NewText:
    """What the store lacks of some inputs. Each is numbered by its place among them."""

    def __init__(self, verdicts: list[Verdict], reading: Reading, *, is_lenient: bool) -> None:
        self.verdicts = [verdict for verdict in verdicts if verdict.outcome != "skipped"]
        self.fingerprints: list[Fingerprint] = []
        self.held_back = set[Input]()
        """Those whose last line is half written, and waits for a later run."""
        self._reading = reading
        self._is_lenient = is_lenient

    def of(self, verdicts: list[Verdict]) -> "NewText":
        """Other inputs, which are read in the same way."""
        return NewText(verdicts, self._reading, is_lenient=self._is_lenient)

    def opened(self, resources: Resources) -> Generator[Opened, None, None]:
        with closing(open_each([self._from_memory(own) or own.input for own in self.verdicts], resources)) as files:
            for file, verdict in zip(files, self.verdicts, strict=True):
                yield self._fingerprinting(file, verdict)
                if verdict.input.path and has_columns(file.input):
                    # A table's bytes change throughout when a column is added, or when Parquet is written again.
                    sketch = sketch_of(column_as_lines(file.input, self._reading))
                    self.fingerprints[-1] = self.fingerprints[-1]._replace(sketch=sketch)

    def _fingerprinting(self, file: Opened, verdict: Verdict) -> Opened:
        if file.input is not verdict.input and verdict.seen and verdict.content:
            self.fingerprints.append(verdict.seen._replace(sketch=sketch_of([verdict.content])))
            return file
        skip = verdict.earlier.latest.size if verdict.earlier and verdict.outcome == "grown" else 0
        chunks = starting_with(file.chunks, verdict.seen, file.input.name) if verdict.seen else file.chunks
        if (skip or self._is_lenient) and file.input.path and has_plain_newlines(self._reading):
            chunks = self._without_half_line(file.input, chunks, skip)
        return file._replace(chunks=fingerprinted(chunks, self.fingerprints), skip=skip)

    def _from_memory(self, verdict: Verdict) -> Input | None:
        if not (content := verdict.content) or (self._is_lenient and not content.endswith(b"\n")):
            return None
        return replace(verdict.input, chunks=lambda _: (chunk for chunk in [content]))

    def _without_half_line(self, given: Input, chunks: Iterable[bytes], counted: int) -> Iterator[bytes]:
        size, last_line = 0, bytearray()
        for chunk in chunks:
            size += len(chunk)
            end = len(chunk) if len(last_line) > _LONGEST_HELD_LINE else chunk.rfind(b"\n") + 1
            if end:
                yield b"".join([last_line, memoryview(chunk)[:end]])
                last_line.clear()
            last_line += chunk[end:]
        if _is_cut_short(bytes(last_line), given, self._reading):
            self.held_back.add(given)
            del last_line[max(counted - (size - len(last_line)), 0) :]
        if last_line:
            yield bytes(last_line)


class Passage(NamedTuple):
    """Text that was counted, in a file that still has it: from the line of byte `start` to the end of a portion."""

    input: Input
    portion: Portion
    start: int
    drops_fragment: bool = False
    """A last line without a newline belongs to the next portion, where it was finished."""


def passages_of(given: Input, source: Source, how_many: int | None = None) -> Iterator[Passage]:
    """What the store holds of a source's first portions, or of all. Portions that were read alike are one passage."""
    given, start = replace(given, fields=source.latest.fields), 0
    for _, portions in groupby(
        source.portions[:how_many], lambda portion: (portion.layout, portion.erased_below, portion.removal)
    ):
        *earlier, last = portions
        if not last.removal:
            oovs = None if last.oovs is None else sum(portion.oovs or 0 for portion in [*earlier, last])
            yield Passage(given, last._replace(oovs=oovs), start, last is not source.latest)
        start = last.size


def fragment_of(verdict: Verdict, settings: Settings, reading: Reading) -> Passage | None:
    """The last line, paragraph or row of a grown file as it was counted, if that may have lacked its end."""
    if verdict.outcome != "grown" or not verdict.earlier or (portion := verdict.earlier.latest).removal:
        return None
    is_finished = portion.last_byte == ord("\n") and has_plain_newlines(reading)
    is_finished &= reading.columns is None  # A count table is read whole, and so all its old rows are taken out.
    return (
        None
        if is_finished and goes_by_lines(settings, reading, verdict.input)
        else Passage(verdict.input, portion, portion.size)
    )


def open_passages(passages: list[Passage], resources: Resources) -> Generator[Opened, None, None]:
    with closing(open_each([passage.input for passage in passages], resources)) as files:
        for file, (given, portion, start, drops_fragment) in zip(files, passages, strict=True):
            chunks = starting_with(file.chunks, portion.fingerprint, given.name, only=True)
            yield file._replace(chunks=chunks, skip=start, drops_fragment=drops_fragment)


def has_plain_newlines(reading: Reading) -> bool:
    """UTF-16 has not."""
    return b"\n".decode(reading.encoding, "ignore") == "\n"


def _is_cut_short(line: bytes, given: Input, reading: Reading) -> bool:
    """Whether a last line that lacks its newline cannot be read as it is, but could once its writer goes on."""
    decoder = codecs.getincrementaldecoder(reading.encoding)(reading.errors)
    try:
        text = decoder.decode(line).lstrip("\ufeff").rpartition("\r")[2]
    except UnicodeError:
        return False
    try:
        if given.fields and text.lstrip().startswith("{"):
            json.loads(text)
        elif reading.weights and (fields := text.split()):
            float(fields[0 if reading.weights == "first" else -1])
    except (ValueError, RecursionError):
        return True
    return bool(decoder.getstate()[0])
