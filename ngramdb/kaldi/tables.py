"""Tables: sequences of keys and values, in archives (`ark`) or behind scripts (`scp`)."""

import io
import logging
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import cached_property
from types import TracebackType
from typing import Any, NamedTuple, Self

from ngramdb.base.errors import InputError, quoted
from ngramdb.base.settings import Name, Permission
from ngramdb.files.compression import without_compression_suffix
from ngramdb.files.names import ReadSpecifier, Target, WriteSpecifier, display_name, parse_filename, split_off_range
from ngramdb.files.opening import is_same_file, open_output
from ngramdb.kaldi.basic_types import check_token
from ngramdb.kaldi.holders import Holder
from ngramdb.kaldi.objects import BINARY_MARKER, InputStream, open_stream

log = logging.getLogger(__name__)


def read_archive[Value](
    stream: InputStream, holder: type[Holder[Value]], *, permissive: bool
) -> Iterator[tuple[str, Value]]:
    try:
        while key := stream.read_token():
            if not stream.skip(b" "):
                stream.skip(b"\t")
            yield check_token(key), _read_value(stream, holder).value
    except InputError as error:
        if not permissive:
            raise
        log.warning("%s; the rest of the archive is skipped", error)


def _read_value[Value](stream: InputStream, holder_type: type[Holder[Value]]) -> Holder[Value]:
    holder = holder_type()
    holder.read(stream, stream.skip(BINARY_MARKER))
    return holder


class _OpenArchive(NamedTuple):
    name: str
    process: int
    """A forked child shares the file's position with its parent, and so must open it anew."""
    stream: InputStream
    cleanup: ExitStack


class _TableReader[Value]:
    """What both readers share: walking an archive or a script, and loading the value behind a script's line."""

    def __init__(
        self,
        rspecifier: str | ReadSpecifier,
        holder: type[Holder[Value]],
        *,
        allow_commands: Permission = False,
        encoding: str = "utf-8",
    ) -> None:
        if b"\0" in " ".encode(encoding):
            raise InputError(f"a table that is read record by record cannot be {encoding}; convert it to UTF-8")
        self._specifier = ReadSpecifier.parse(rspecifier) if isinstance(rspecifier, str) else rspecifier
        self._holder = holder
        self._allow_commands = allow_commands
        self._encoding = encoding
        self._idle_archives: list[_OpenArchive] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        while archive := self._take_idle_archive():
            archive.cleanup.close()

    def _open(self, target: Target, *, is_from_script: bool = False) -> AbstractContextManager[InputStream]:
        may_run = False if is_from_script and self._allow_commands == "named" else self._allow_commands
        return open_stream(target, allow_commands=may_run, encoding=self._encoding)

    def _read_records(self) -> Generator[tuple[str, Value]]:
        if self._specifier.is_script:
            with closing(self._read_script()) as entries:
                for key, location in entries:
                    if (holder := self._load(key, location)) is not None:
                        yield key, holder.value
            return
        with self._open(self._specifier.target) as stream:
            yield from read_archive(stream, self._holder, permissive=self._specifier.permissive)

    def _read_script(self) -> Generator[tuple[str, str]]:
        with self._open(self._specifier.target) as stream:
            while key := stream.read_token():
                location = stream.read_line().strip(" \t")
                if not location:
                    raise stream.error(f"the key {quoted(key)} has no filename")
                yield check_token(key), location

    def _load(self, key: str, location: str) -> Holder[Value] | None:
        name, ranges = split_off_range(location)
        try:
            holder = self._read_from(str(name))
            if ranges is not None:
                holder.select(ranges)
        except InputError as error:
            if not self._specifier.permissive:
                raise InputError(f"{self._specifier.target.name}, key {quoted(key)}: {error}") from error
            log.warning("skipped the key %s: %s", quoted(key), error)
            return None
        return holder

    def _read_from(self, location: str) -> Holder[Value]:
        target = parse_filename(location)
        if not target.offset:
            with self._open(target, is_from_script=True) as stream:
                return _read_value(stream, self._holder)
        with self._borrowed_archive(target) as stream:
            stream.seek(target.offset)
            return _read_value(stream, self._holder)

    @contextmanager
    def _borrowed_archive(self, target: Target) -> Iterator[InputStream]:
        """Lends an archive to one thread at a time. It stays open, as neighbouring lines mostly point into it too."""
        archive = self._take_idle_archive()
        if archive is None or (archive.name, archive.process) != (target.text, os.getpid()):
            if archive:
                archive.cleanup.close()
            cleanup = ExitStack()
            stream = cleanup.enter_context(self._open(target, is_from_script=True))
            archive = _OpenArchive(target.text, os.getpid(), stream, cleanup)
        try:
            yield archive.stream
        finally:
            self._idle_archives.append(archive)

    def _take_idle_archive(self) -> _OpenArchive | None:
        with suppress(IndexError):
            return self._idle_archives.pop()
        return None


class SequentialTableReader[Value](_TableReader[Value]):
    """Iterates over a table's `(key, value)` pairs, once."""

    def __iter__(self) -> Iterator[tuple[str, Value]]:
        return self._records

    def close(self) -> None:
        self._records.close()
        super().close()

    @cached_property
    def _records(self) -> Generator[tuple[str, Value]]:
        try:
            yield from self._read_records()
        finally:
            super().close()


class RandomAccessTableReader[Value](_TableReader[Value], Mapping[str, Value]):
    """A table as a mapping. An archive is held in memory; a script's values are read when they are asked for."""

    def __init__(
        self,
        rspecifier: str,
        holder: type[Holder[Value]],
        *,
        allow_commands: Permission = False,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__(rspecifier, holder, allow_commands=allow_commands, encoding=encoding)
        is_script = self._specifier.is_script
        self._locations = self._index(self._read_script()) if is_script else {}
        self._values = {} if is_script else self._index(self._read_records())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle_archives": []}

    def __getitem__(self, key: str) -> Value:
        if not self._specifier.is_script:
            return self._values[key]
        holder = self._load(key, self._locations[key])
        if holder is None:
            raise KeyError(key)
        return holder.value

    def __contains__(self, key: object) -> bool:
        # Only a permissive script has to read a value to know that it has it.
        return super().__contains__(key) if self._specifier.permissive else key in (self._locations or self._values)

    def __iter__(self) -> Iterator[str]:
        return (key for key in self._locations or self._values if key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _index[Entry](self, pairs: Generator[tuple[str, Entry]]) -> dict[str, Entry]:
        index: dict[str, Entry] = {}
        with closing(pairs):
            for key, entry in pairs:
                if key in index:
                    raise InputError(
                        f"{self._specifier.target.name} has the key {quoted(key)} twice; read it sequentially"
                    )
                index[key] = entry
        return index


class TableWriter[Value]:
    """Writes `writer[key] = value` to an archive, and to a script if the specifier names one."""

    def __init__(
        self,
        wspecifier: str,
        holder: type[Holder[Value]],
        *,
        allow_commands: Permission = False,
        inputs: Iterable[Name] = (),
    ) -> None:
        self._specifier = specifier = WriteSpecifier.parse(wspecifier)
        self._holder = holder
        self._written = 0
        self._script = None
        inputs = list(inputs)
        with ExitStack() as outputs:
            if specifier.script is not None:
                if parse_filename(specifier.archive, writing=True).kind != "file":
                    raise InputError(
                        f"'{display_name(wspecifier)}': a script can point only into an archive that is a file"
                    )
                if without_compression_suffix(specifier.archive) != specifier.archive:
                    raise InputError(
                        f"'{display_name(wspecifier)}': Kaldi cannot follow a script into a compressed archive"
                    )
                if is_same_file(specifier.archive, specifier.script):
                    raise InputError(f"'{display_name(wspecifier)}': the archive and the script need different names")
                script = open_output(specifier.script, allow_commands=allow_commands, inputs=inputs)
                self._script = outputs.enter_context(script)
            archive = open_output(specifier.archive, allow_commands=allow_commands, inputs=inputs)
            self._archive = outputs.enter_context(archive)
            self._outputs = outputs.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        return bool(self._outputs.__exit__(kind, error, traceback))

    def close(self) -> None:
        self._outputs.close()

    def __setitem__(self, key: str, value: Value) -> None:
        binary = self._specifier.binary
        record = io.BytesIO()  # A value that cannot be written leaves no half record.
        offset = self._written + record.write(f"{check_token(key)} ".encode())
        if binary and self._holder.marks_binary:
            record.write(BINARY_MARKER)
        self._holder(value).write(record, binary)
        self._archive.write(record.getvalue())
        self._written += record.tell()
        if self._script:
            self._script.write(f"{key} ".encode() + os.fsencode(f"{self._specifier.archive}:{offset}\n"))
        if self._specifier.flush:
            self._archive.flush()
            if self._script:
                self._script.flush()
