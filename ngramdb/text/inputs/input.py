"""An input as a stream of bytes: a file, a pipe or a Kaldi table."""

import io
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from ngramdb.base.errors import FileChangedError, InputError, NgramDBError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import PLAIN_READING, ReadOptions
from ngramdb.files.blocks import Block, read_blocks
from ngramdb.files.names import ReadSpecifier, Target
from ngramdb.files.opening import first_bytes, naming_failures, open_input, peeked, read_chunks
from ngramdb.files.spool import TemporaryBytes
from ngramdb.files.status import Status
from ngramdb.kaldi.holders import Holder, Int32VectorHolder, TokenVectorHolder
from ngramdb.kaldi.objects import BINARY_MARKER, NEWLINE_WITHIN_BYTES, cr_ends_records, open_stream
from ngramdb.kaldi.tables import SequentialTableReader, read_archive

_RECORDS_A_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    chunks: Callable[[int], Generator[bytes]]
    """Opens the input, and reads it in pieces of about this size. If it has a `path`, this works in any process."""
    path: str | None = None
    """The full path of what can be read again; None for stdin and pipes."""
    size: int | None = None
    """The number of bytes that will come, where that is known."""
    status: Status | None = None
    """The status of the file at `path`, when it was listed."""
    is_kaldi_table: bool = False
    """Whether each line starts with a key."""
    is_script: bool = False
    """Whether it only lists the files that have its text."""
    is_in_folder: bool = False
    """Whether it was not named, but found in a folder."""
    target: Target | None = None
    """The file or URL that has the `path`."""
    fields: tuple[str, ...] = ()
    """The columns or JSON fields that have its text."""
    is_html: bool = False
    """Whether a web server says that it is HTML."""

    @property
    def identity(self) -> object:
        """A key that is equal for two names of one input. Links that differ only in their tokens count as two."""
        return self.target.url if self.target and self.target.url else self.path or self


class Opened(NamedTuple):
    input: Input
    chunks: Iterator[bytes]
    number: int = 0
    """The input's number, which its sentences carry."""
    start: int = 0
    """The byte at which the wanted text starts. Earlier bytes are read too, for their encoding and a table's header."""
    end: int | None = None

    def blocks(
        self, reading: ReadOptions, fault_in: Callable[[str], str | None], cut_lines_at: int | None = None
    ) -> Iterator[Block]:
        head, chunks = peeked(self.chunks, NEWLINE_WITHIN_BYTES) if self.input.is_kaldi_table else (b"", self.chunks)
        for block in read_blocks(
            chunks if self.end is None else first_bytes(chunks, self.end),
            self.input.name,
            reading.encoding,
            errors=reading.errors,
            start=self.start,
            cr_ends_lines=cr_ends_records(head),
            cut_lines_at=cut_lines_at,
            fault_in=fault_in,
        ):
            yield replace(block, origins=(block.origins[0]._replace(number=self.number),))
        deque(chunks, 0)  # Only their end shows whether the file is still what it was.


def open_each(inputs: Sequence[Input], resources: Resources) -> Generator[Opened]:
    """Opens the inputs one after another, and reports the progress of reading them."""
    sizes = [input_.size for input_ in inputs]
    done, total = 0, None if None in sizes else sum(filter(None, sizes))

    def read(input_: Input) -> Generator[bytes]:
        nonlocal done
        for chunk in input_.chunks(resources.block_bytes):
            done += len(chunk)
            resources.progress("reading", done, total)
            yield chunk

    for number, input_ in enumerate(inputs):
        with closing(read(input_)) as chunks:
            yield Opened(input_, chunks, number)


class Replay(TemporaryBytes):
    """Copies stdin or a pipe while it is read, so that `input` can be read again."""

    def __init__(self, input_: Input) -> None:
        super().__init__()
        self.input = replace(input_, chunks=self._chunks)
        self._open = input_.chunks
        self._source: Generator[bytes] | None = None
        self._failure: NgramDBError | None = None

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        if self._source:
            self._source.close()

    def _chunks(self, size: int) -> Generator[bytes]:
        if self._failure:
            raise self._failure
        yield from self.pieces(0, self.size, size)
        self._source = self._source or self._open(size)
        try:
            while chunk := next(self._source, b""):
                self.append(chunk)
                yield chunk
        except NgramDBError as error:
            self._failure = error
            raise


def chunks_from(input_: Input, start: int, size: int) -> Generator[bytes]:
    """Reads from the byte `start` on. A plain file is sought; of any other, earlier bytes are read and dropped."""
    if (target := input_.target) and input_.size is not None and not (target.url and target.url.is_on_the_web):
        yield from file_chunks(target, PLAIN_READING, size, start)
        return
    with closing(input_.chunks(size)) as chunks:
        for chunk in chunks:
            if len(chunk) > start:
                yield chunk[start:]
            start = max(start - len(chunk), 0)


def file_chunks(target: Target, reading: ReadOptions, size: int, start: int = 0) -> Generator[bytes]:
    try:
        with open_input(target, allow_commands=reading.allow_commands) as stream:
            if start:
                with naming_failures(target.name):
                    stream.seek(start, io.SEEK_CUR)
            yield from read_chunks(stream, target.name, size)
    except InputError as error:
        if isinstance(error.__cause__, FileNotFoundError):  # It was there when it was listed.
            raise FileChangedError(target.name) from error
        raise


def table_chunks(specifier: ReadSpecifier, reading: ReadOptions, size: int) -> Generator[bytes]:
    """Reads a Kaldi table as a text archive, which most tables already are."""
    holder: type[Holder[Any]] = TokenVectorHolder if reading.symbols is None else Int32VectorHolder
    if specifier.is_script:
        with SequentialTableReader(
            specifier, holder, allow_commands=reading.allow_commands, encoding=reading.encoding
        ) as table:
            yield from _as_text(iter(table), reading.encoding)
        return
    with open_stream(specifier.target, allow_commands=reading.allow_commands, encoding=reading.encoding) as stream:
        if stream.peek(4096).partition(b" ")[2].startswith(BINARY_MARKER):
            yield from _as_text(read_archive(stream, holder, permissive=specifier.permissive), reading.encoding)
        else:
            yield from stream.chunks(size)


def _as_text(records: Iterator[tuple[str, Any]], encoding: str) -> Iterator[bytes]:
    while lines := [f"{key} {' '.join(map(str, items))}\n" for key, items in islice(records, _RECORDS_A_CHUNK)]:
        yield "".join(lines).encode(encoding)
