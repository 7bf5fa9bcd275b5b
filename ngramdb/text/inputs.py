"""From the names that a user gives to the streams of bytes behind them: files, folders, pipes and Kaldi tables."""

import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ngramdb.base.errors import InputError, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Name, Reading
from ngramdb.files.compression import COMPRESSED_SUFFIXES
from ngramdb.files.decoding import check_encoding
from ngramdb.files.names import ReadSpecifier, is_specifier, parse_filename
from ngramdb.files.opening import display_name, naming_failures, open_input, read_chunks
from ngramdb.files.spool import Copy, TemporaryBytes
from ngramdb.kaldi.holders import Holder, Int32VectorHolder, TokenVectorHolder
from ngramdb.kaldi.objects import BINARY_MARKER, open_stream
from ngramdb.kaldi.tables import SequentialTableReader, read_archive

log = logging.getLogger(__name__)
_RECORDS_A_CHUNK = 4096


@dataclass(frozen=True)
class Input:
    name: str
    chunks: Callable[[int], Generator[bytes, None, None]]
    """Opens it, and reads it in pieces of about this size."""
    path: str | None = None
    """The full path of what can be read again; None for stdin and pipes."""
    size: int | None = None
    """The number of bytes that will come, where that is known."""
    is_table: bool = False
    """Whether each line starts with a key."""


class Opened(NamedTuple):
    """An input's bytes, of which the first `skip` are not wanted."""

    input: Input
    chunks: Iterator[bytes]
    skip: int = 0


def open_each(inputs: list[Input], resources: Resources) -> Generator[Opened, None, None]:
    """One after another, with reports of the progress."""
    sizes = [own.size for own in inputs]
    done, total = 0, None if None in sizes else sum(filter(None, sizes))

    def read(given: Input) -> Generator[bytes, None, None]:
        nonlocal done
        for chunk in given.chunks(resources.block_bytes):
            done += len(chunk)
            resources.progress("reading", done, total)
            yield chunk

    for given in inputs:
        with closing(read(given)) as chunks:
            yield Opened(given, chunks)


def repeatable(given: Input, copies: TemporaryBytes) -> Input:
    """Stdin and pipes can be read only once, so their bytes are copied on the way."""
    copy: Copy | None = None

    def chunks(size: int) -> Generator[bytes, None, None]:
        nonlocal copy
        if copy is not None:
            yield from copy.pieces()
            return
        start = copies.size
        for chunk in given.chunks(size):
            copies.append(chunk)
            yield chunk
        copy = Copy(copies, start, copies.size - start)

    return given if given.path else replace(given, chunks=chunks)


def find_inputs(names: Iterable[Name], reading: Reading, store_files: Iterable[Path] = ()) -> list[Input]:
    """A store's own files are left out, as `count *` would name them."""
    check_encoding(reading.encoding)
    own_files = {_identity(path) for path in store_files if path.exists()}
    inputs = []
    for given in names:
        if isinstance(given, str) and is_specifier(given):
            path, _ = _path_and_size(ReadSpecifier.parse(given).name)
            inputs.append(Input(given, partial(_table_chunks, given, reading), path, is_table=True))
            continue
        for name in _walk(Path(given)) if given not in ("", "-") and os.path.isdir(given) else [given]:
            path, size = _path_and_size(name)
            if path and own_files and _identity(parse_filename(name).text) in own_files:
                log.info("%s: left out, since it is the store", name)
            else:
                inputs.append(Input(display_name(name), partial(_file_chunks, name, reading), path, size))
    return inputs


def refuse_mistaken_text(given: Input, reading: Reading) -> None:
    """Stops a file whose ids or JSON would be counted as words."""
    if given.is_table or given.path is None or reading.field is not None or reading.as_is:
        return
    folder, name = os.path.split(given.name)
    stem, suffix = os.path.splitext(name.lower())
    plain = stem if suffix in COMPRESSED_SUFFIXES else stem + suffix
    as_it_is = "--as-is reads it as plain text"
    if plain == "text" and any(os.path.exists(os.path.join(folder, other)) for other in ("utt2spk", "wav.scp")):
        raise RefusedError(f"{given.name} is a Kaldi transcript: name it as ark:{given.name}; {as_it_is}")
    if plain.endswith((".json", ".jsonl", ".ndjson")):
        raise RefusedError(f"{given.name} is JSON: name the text's field, as in --field text; {as_it_is}")


def _identity(path: Name) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _path_and_size(name: Name) -> tuple[str | None, int | None]:
    target = parse_filename(name)
    if target.kind != "file":
        return None, None
    with naming_failures(display_name(name)):  # A missing file fails now, not after an hour of counting.
        size = os.stat(target.text).st_size
    if not os.path.isfile(target.text) or target.text.startswith(("/dev/stdin", "/dev/fd/")):
        return None, None
    path = display_name(os.path.realpath(target.text))
    is_compressed = target.text.lower().endswith(COMPRESSED_SUFFIXES)
    return f"{path}:{target.offset}" if target.offset else path, None if is_compressed else size


def _walk(folder: Path, above: tuple[tuple[int, int], ...] = ()) -> Iterator[Path]:
    with naming_failures(str(folder)):
        identity, entries = _identity(folder), sorted(os.scandir(folder), key=lambda entry: entry.name)
    if identity in above:
        raise InputError(f"{folder} is a link to a folder that holds it")
    for entry in entries:
        if entry.name.startswith("."):
            log.info("%s: left out, since it is hidden", entry.path)
        elif entry.is_dir():
            yield from _walk(Path(entry.path), (*above, identity))
        else:
            yield Path(entry.path)


def _file_chunks(name: Name, reading: Reading, size: int) -> Generator[bytes, None, None]:
    with open_input(name, allow_commands=reading.allow_commands) as stream:
        yield from read_chunks(stream, display_name(name), size)


def _table_chunks(rspecifier: str, reading: Reading, size: int) -> Generator[bytes, None, None]:
    """The table as a text archive, which most tables already are."""
    specifier = ReadSpecifier.parse(rspecifier)
    holder: type[Holder[Any]] = TokenVectorHolder if reading.symbols is None else Int32VectorHolder
    if specifier.is_script:
        with SequentialTableReader(
            rspecifier, holder, allow_commands=reading.allow_commands, encoding=reading.encoding
        ) as table:
            yield from _as_text(iter(table), reading.encoding)
        return
    with open_stream(specifier.name, allow_commands=reading.allow_commands, encoding=reading.encoding) as stream:
        if stream.peek(4096).partition(b" ")[2].startswith(BINARY_MARKER):
            yield from _as_text(read_archive(stream, holder, permissive=specifier.permissive), reading.encoding)
        else:
            yield from stream.chunks(size)


def _as_text(records: Iterator[tuple[str, Any]], encoding: str) -> Iterator[bytes]:
    while lines := [f"{key} {' '.join(map(str, items))}\n" for key, items in islice(records, _RECORDS_A_CHUNK)]:
        yield "".join(lines).encode(encoding)
