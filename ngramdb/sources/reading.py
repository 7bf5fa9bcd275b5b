"""Reads just the wanted bytes of judged inputs, and makes sure that they are still the bytes that were judged."""

import codecs
import json
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from ngramdb.base.resources import Resources
from ngramdb.base.settings import ReadOptions, Settings
from ngramdb.files.opening import first_bytes
from ngramdb.sources.fingerprints import fingerprinted, starting_with
from ngramdb.sources.records import Fingerprint, Portion, Source
from ngramdb.sources.seams import has_plain_newlines, seam_after, start_in_older_formats
from ngramdb.sources.verdicts import Verdict
from ngramdb.text.inputs.input import Input, Opened, open_each

_LONGEST_HELD_LINE = 2**24


class Addition(NamedTuple):
    """The bytes of an input that are to become one portion."""

    verdict: Verdict
    start: int = 0
    end: int | None = None
    finishes: Portion | None = None
    """The portion whose unfinished last unit these bytes are, now with its end. They belong with that portion."""
    is_apart: bool = False
    """Whether it starts within a unit, whose beginning stays in an earlier portion."""
    cut_word: str = ""
    """As in `Seam`."""
    is_put_off: bool = False
    """Whether it is only fingerprinted now. It is counted under the lock, which shows the words that were erased."""

    @property
    def unfinished_unit(self) -> Passage:
        """The unit that this finishes, as it was counted."""
        assert self.finishes
        return Passage(self.verdict.input, self.finishes, self.start)

    @property
    def may_have_erasures(self) -> bool:
        return bool(self.finishes and self.finishes.erased_below and not self.finishes.is_last_unit_out)


def additions_for(verdict: Verdict, settings: Settings, reading: ReadOptions) -> list[Addition]:
    """Returns what to read of a file. A grown one may have two additions: its old last unit, finished, and the rest."""
    if verdict.outcome != "grown" or not verdict.earlier:
        return [] if verdict.outcome == "skipped" else [Addition(verdict)]
    counted = verdict.earlier.latest
    seam, earliest = seam_after(counted, verdict.input, settings, reading), counted.text_start or 0
    rest = Addition(verdict, max(seam.end, earliest))
    if seam.start == seam.end:
        return [rest]
    start = seam.end if counted.is_last_unit_out else max(seam.start, earliest)
    finished = Addition(verdict, start, seam.end, counted, seam.start < earliest, seam.cut_word)
    return [finished] if seam.is_last else [finished, rest]


class NewText:
    """What the store lacks of some inputs. Each addition is numbered by its place among them."""

    def __init__(self, additions: list[Addition], reading: ReadOptions, *, is_lenient: bool) -> None:
        self.additions = additions
        self.fingerprints: list[Fingerprint] = []
        """Of each file up to the end of the addition, once that has been read."""
        self.held_back = set[Input]()
        """Those whose last line is half written, and waits for a later run."""
        self._reading = reading
        self._is_lenient = is_lenient

    def of(self, additions: list[Addition]) -> NewText:
        """Returns the text of other additions, which is read in the same way."""
        return NewText(additions, self._reading, is_lenient=self._is_lenient)

    def opened(self, resources: Resources) -> Generator[Opened]:
        inputs = [self._from_memory(addition.verdict) or addition.verdict.input for addition in self.additions]
        with closing(open_each(inputs, resources)) as files:
            for file, addition in zip(files, self.additions, strict=True):
                file = self._fingerprinting(file, addition)
                if addition.is_put_off or addition.start == addition.end:
                    deque(file.chunks, 0)
                else:
                    yield file

    def _fingerprinting(self, file: Opened, addition: Addition) -> Opened:
        verdict, chunks = addition.verdict, file.chunks
        if file.input is not verdict.input and verdict.seen and verdict.content:
            self.fingerprints.append(verdict.seen)
            return file
        counted = verdict.earlier.latest if verdict.earlier and verdict.outcome == "grown" else None
        if seen := addition.finishes.fingerprint if addition.finishes else verdict.seen:
            chunks = starting_with(chunks, seen, file.input.name)
        if addition.end is not None:
            chunks = first_bytes(chunks, addition.end)
        if (counted or self._is_lenient) and file.input.path and has_plain_newlines(self._reading):
            chunks = self._without_half_line(file.input, chunks, max(addition.start, counted.size if counted else 0))
        return file._replace(chunks=fingerprinted(chunks, self.fingerprints), start=addition.start)

    def _from_memory(self, verdict: Verdict) -> Input | None:
        if not (content := verdict.content) or (self._is_lenient and not content.endswith(b"\n")):
            return None
        return replace(verdict.input, chunks=lambda _: (chunk for chunk in [content]))

    def _without_half_line(self, input_: Input, chunks: Iterable[bytes], counted: int) -> Iterator[bytes]:
        size, last_line = 0, bytearray()
        for chunk in chunks:
            size += len(chunk)
            end = len(chunk) if len(last_line) > _LONGEST_HELD_LINE else chunk.rfind(b"\n") + 1
            if end:
                yield b"".join([last_line, memoryview(chunk)[:end]])
                last_line.clear()
            last_line += chunk[end:]
        if _is_cut_short(bytes(last_line), input_, self._reading):
            self.held_back.add(input_)
            del last_line[max(counted - (size - len(last_line)), 0) :]
        if last_line:
            yield bytes(last_line)


class Passage(NamedTuple):
    """Text that was counted, in a file that still has it: these bytes of the file as it was at a portion's time."""

    input: Input
    portion: Portion
    start: int
    end: int | None = None


def passages_of(
    input_: Input, source: Source, settings: Settings, reading: ReadOptions, how_many: int | None = None
) -> Iterator[Passage]:
    """Yields what the store holds of a source's first portions, or of all. Those read alike are one passage."""

    def treatment(portion: Portion) -> object:
        return portion.layout, portion.erased_below, portion.later_words, portion.removal

    def start_of(number: int) -> int | None:
        if number == len(source.portions):
            return None
        if (portion := source.portions[number]).text_start is not None or not number:
            return portion.text_start or 0
        return start_in_older_formats(source.portions[number - 1], input_, settings, portion.reading(reading))

    input_, done = replace(input_, fields=source.latest.fields), 0
    for _, group in groupby(source.portions[:how_many], treatment):
        *_, last = portions = list(group)
        if not last.removal:
            oovs = None if last.oovs is None else sum(portion.oovs or 0 for portion in portions)
            yield Passage(input_, last._replace(oovs=oovs), start_of(done) or 0, start_of(done + len(portions)))
        done += len(portions)


def open_passages(passages: list[Passage], resources: Resources) -> Generator[Opened]:
    with closing(open_each([passage.input for passage in passages], resources)) as files:
        for file, (input_, portion, start, end) in zip(files, passages, strict=True):
            chunks = starting_with(file.chunks, portion.fingerprint, input_.name, only=True)
            yield file._replace(chunks=chunks, start=start, end=end)


def _is_cut_short(line: bytes, input_: Input, reading: ReadOptions) -> bool:
    """Whether a last line that lacks its newline cannot be read as it is, but could once its writer goes on."""
    decoder = codecs.getincrementaldecoder(reading.encoding)(reading.errors)
    try:
        text = decoder.decode(line).lstrip("\ufeff").rpartition("\r")[2]
    except UnicodeError:
        return False
    try:
        if input_.fields and text.lstrip().startswith("{"):
            json.loads(text)
        elif reading.weights and (fields := text.split()):
            float(fields[0 if reading.weights == "first" else -1])
    except ValueError, RecursionError:
        return True
    return bool(decoder.getstate()[0])
