"""From files to buffers of counts on the workers.

One task reads a file through, for its fingerprint, and marks it off into stretches of whole lines. Other tasks count
the stretches. They check the bytes against that first reading, so a task that runs again counts the very same text.
"""

import codecs
import re
from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ngramdb.base.arrays import slices_within
from ngramdb.base.errors import FileChangedError, InputError
from ngramdb.base.resources import Resources
from ngramdb.base.results import Statistics
from ngramdb.base.settings import ReadOptions, Settings
from ngramdb.cluster.workers import Pending, Workers
from ngramdb.counts.buffered import BufferedCounts
from ngramdb.counts.from_text import count_blocks
from ngramdb.sources.reading import NewText
from ngramdb.sources.records import Fingerprint
from ngramdb.sources.seams import has_plain_newlines
from ngramdb.text.inputs.input import Input, Opened, chunks_from
from ngramdb.text.inputs.kinds import has_columns, has_paragraphs
from ngramdb.text.pipeline import read_sentences

_LEAST_BYTES_A_TASK = 2**20
_BYTES_A_FILE = 2**12
"""What opening a file costs, as bytes of text."""
_END_OF_A_LINE, _END_OF_A_PARAGRAPH = re.compile(rb"\n"), re.compile(rb"\n\r?\n")
_ENCODINGS_WITH_A_STATE = ("iso2022", "hz", "utf-7")


class _Stretch(NamedTuple):
    start: int
    """A later stretch starts with the last newline of the one before, so that nothing is taken for a file's start."""
    end: int
    checksum: int
    skip: int
    """How many of its first bytes were counted before."""


class _Surveyed(NamedTuple):
    fingerprint: Fingerprint
    is_held_back: bool
    stretches: list[_Stretch]


class _Passage(NamedTuple):
    input: Input
    number: int
    stretch: _Stretch


class _TaskCounts(NamedTuple):
    """What one task made of its text."""

    buffer: BufferedCounts
    by_input: dict[int, Statistics]


def count_on(
    workers: Workers, new: NewText, settings: Settings, reading: ReadOptions
) -> tuple[list[Pending], dict[int, Statistics]]:
    """Returns pending buffers, and each input's statistics. It also tells `new` what was read."""
    inputs = [addition.verdict.input for addition in new.additions]
    sizes = [input_.size for input_ in inputs]
    most, resources = _bytes_a_task(sizes, workers, settings), workers.for_a_task
    shared_settings = workers.share(settings)
    surveys = [
        workers.submit(
            survey,
            shared_settings,
            new=new.of(new.additions[group]),
            reading=reading,
            most_bytes=most,
            resources=resources,
        )
        for group in _grouped([most // 8 if size is None else size for size in sizes], most)
    ]
    passages = []
    for number, file in enumerate(file for group in workers.gather("surveying", surveys) for file in group):
        new.fingerprints.append(file.fingerprint)
        if file.is_held_back:
            new.held_back.add(inputs[number])
        passages += [_Passage(inputs[number], number, stretch) for stretch in file.stretches]

    buffers, reports = [], []
    for group in _grouped([passage.stretch.end - passage.stretch.start for passage in passages], most):
        counted = workers.submit_long(
            count, shared_settings, passages=passages[group], reading=reading, resources=resources
        )
        buffers.append(workers.submit(buffer_of, counted))
        reports.append(workers.submit(statistics_of, counted))
    by_input: dict[int, Statistics] = defaultdict(Statistics)
    for report in workers.gather("counting", reports):
        for number, statistics in report.items():
            by_input[number] += statistics
    return buffers, dict(by_input)


def _bytes_a_task(sizes: Sequence[int | None], workers: Workers, settings: Settings) -> int:
    """Returns as many as fit in memory as counts, and fewer if that makes an equal number of tasks for each thread."""
    most = max(workers.for_a_task.memory // (4 * settings.order), 1)
    if None in sizes:
        return most
    share = sum(filter(None, sizes)) // workers.threads + 1
    return max(share // (share // most + 1) + 1, min(most, _LEAST_BYTES_A_TASK))


def _grouped(sizes: Sequence[int], most: int) -> Iterator[slice]:
    return slices_within(np.array(sizes, np.int64) + _BYTES_A_FILE, most)


# These run on the workers.


def survey(
    settings: Settings, new: NewText, reading: ReadOptions, most_bytes: int, resources: Resources
) -> list[_Surveyed]:
    new = new.of(new.additions)  # The task may have run here before.
    has_a_state = codecs.lookup(reading.encoding).name.startswith(_ENCODINGS_WITH_A_STATE)

    def ending_of(input_: Input) -> re.Pattern[bytes] | None:
        if has_a_state or not has_plain_newlines(reading):
            return None
        if has_paragraphs(settings, reading, input_):
            return _END_OF_A_PARAGRAPH
        return None if has_columns(input_) else _END_OF_A_LINE

    stretches: list[list[_Stretch]] = [[] for _ in new.additions]
    for file in new.opened(resources):
        stretches[file.number] += _marked_off(file, most_bytes, ending_of(file.input))
    are_held_back = (addition.verdict.input in new.held_back for addition in new.additions)
    return list(map(_Surveyed, new.fingerprints, are_held_back, stretches, strict=True))


def _marked_off(file: Opened, most_bytes: int, ending: re.Pattern[bytes] | None) -> Iterator[_Stretch]:
    """Yields stretches that each go to the first ending after that size. Those that hold only old text are left out."""
    start = end = checksum = 0
    for chunk in file.chunks:
        while ending and (found := ending.search(chunk, max(start + most_bytes - end, 0))):
            cut = found.end()
            end, checksum = end + cut, crc32(chunk[:cut], checksum)
            if end > file.start:
                yield _Stretch(start, end, checksum, max(file.start - start, 0))
            start, checksum, chunk = end - 1, crc32(b"\n"), chunk[cut:]
        end, checksum = end + len(chunk), crc32(chunk, checksum)
    yield _Stretch(start, end, checksum, max(file.start - start, 0))


def count(settings: Settings, passages: list[_Passage], reading: ReadOptions, resources: Resources) -> _TaskCounts:
    try:
        sentences = read_sentences(_opened(passages, resources), settings, reading, resources, cut_lines=True)
        with count_blocks(sentences, settings, resources) as counts:
            # A buffer goes from worker to worker, and lists of words would go with it.
            bare_settings = Settings(settings.order, settings.fractional)
            return _TaskCounts(BufferedCounts(replace(counts, settings=bare_settings)), dict(counts.by_input))
    except FileChangedError:
        raise
    except InputError:
        # The message counts lines from the start of the stretch. Read from its own start, the file gives the right one.
        for input_, _, stretch in passages:
            if stretch.start:
                start = stretch.start + max(stretch.skip, 1)
                files = (Opened(input_, chunks, start=start) for chunks in [input_.chunks(resources.block_bytes)])
                deque(read_sentences(files, settings, reading, resources, cut_lines=True), 0)
        raise


def _opened(passages: list[_Passage], resources: Resources) -> Generator[Opened]:
    for input_, number, stretch in passages:
        with closing(_checked_chunks(input_, stretch, resources.block_bytes)) as chunks:
            yield Opened(input_, chunks, number, stretch.skip)


def _checked_chunks(input_: Input, stretch: _Stretch, size: int) -> Generator[bytes]:
    missing, checksum = stretch.end - stretch.start, 0
    with closing(chunks_from(input_, stretch.start, size)) as chunks:
        while missing and (chunk := next(chunks, b"")[:missing]):
            missing, checksum = missing - len(chunk), crc32(chunk, checksum)
            yield chunk
    if missing or checksum != stretch.checksum:
        raise FileChangedError(input_.name)


def buffer_of(counted: _TaskCounts) -> BufferedCounts:
    return counted.buffer


def statistics_of(counted: _TaskCounts) -> dict[int, Statistics]:
    return counted.by_input
