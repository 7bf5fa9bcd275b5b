"""The one opener: every input and output of ngramdb is an extended filename that goes through here."""

import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

from ngramdb.base.errors import Advice, InputError, NgramDBError, RefusedError, explaining_os_errors
from ngramdb.base.settings import Name, Permission
from ngramdb.files import disk
from ngramdb.files.compression import COMPRESSED_SUFFIXES, compressing, decompressed
from ngramdb.files.names import Target, parse_filename, parse_input
from ngramdb.files.pipes import command_stream
from ngramdb.files.terminal import made_safe
from ngramdb.files.urls import file_name_in

_SQLITE_HEADER = b"SQLite format 3\0"
_OTHER_PACKINGS = (".zip", ".7z", ".rar", ".tar", ".tgz", ".lz4", ".lzma", ".br", ".gzip", ".zstd", ".bzip2")

# Which files a folder or a script leads to is known only as they are opened.
_being_replaced: list[Path] = []


@contextmanager
def open_input(name: Name | Target, *, allow_commands: Permission = False) -> Iterator[BinaryIO]:
    """Opens a file, a URL, stdin, `command |` or `file:offset`, and decompresses it."""
    target = _permitted(name, allow_commands, writing=False)
    with ExitStack() as stack:
        with naming_failures(target.name):
            if target.kind == "standard":
                raw = sys.stdin.buffer
            elif target.kind == "command":
                raw = stack.enter_context(command_stream(target.text, writing=False))
            elif target.url:
                raw = stack.enter_context(target.url.open())
            elif _being_replaced and (path := Path(target.text).resolve()) in _being_replaced:
                raise _also_an_input(path)
            else:
                raw = stack.enter_context(open(target.text, "rb"))
            if not hasattr(raw, "peek"):  # A stdin that the program has replaced.
                raw = io.BufferedReader(cast(io.RawIOBase, raw))
                stack.callback(raw.detach)
            stream = decompressed(cast(io.BufferedReader, raw), _name_with_suffix(target))
            if stream is not raw:
                stack.enter_context(stream)
            if target.offset:
                seek(stream, target.offset)
        yield stream


def _name_with_suffix(target: Target) -> str:
    """The name whose suffix may promise compression. A web server may have decompressed `a.gz` on the way."""
    if target.url:
        return "" if target.url.is_on_the_web else file_name_in(target.name)
    return target.text if target.kind == "file" else ""


def seek(stream: BinaryIO, offset: int) -> None:
    if offset:
        stream.seek(offset - 1)
        if not stream.read(1):
            raise EOFError(f"it ends before byte {offset}")
    else:
        stream.seek(0)


@contextmanager
def naming_failures(name: str) -> Iterator[None]:
    """Reports a failure to open or read a stream as 'cannot read NAME: cause'."""
    try:
        yield
    except NgramDBError, MemoryError:
        raise
    except Exception as error:  # Each decompressor has exception classes of its own.
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error


def read_chunks(stream: BinaryIO, name: str, size: int) -> Iterator[bytes]:
    while True:
        with naming_failures(name):
            chunk = stream.read(size)
        if not chunk:
            return
        yield chunk


def first_bytes(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """Passes the chunks on, until they have given so many bytes."""
    for chunk in chunks:
        if size <= 0:
            return
        yield chunk[:size]
        size -= len(chunk)


def peeked(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """At least the first `size` bytes, if there are so many; and all the chunks again."""
    head = b""
    while len(head) < size and (chunk := next(chunks, b"")):
        head += chunk
    return head, chain([head] if head else [], chunks)


@contextmanager
def open_output(
    name: Name | BinaryIO, *, allow_commands: Permission = False, inputs: Iterable[Name] = ()
) -> Iterator[BinaryIO]:
    """Opens a file (compressed as its suffix says), stdout or `| command`. A stream is left to its owner.

    A file appears only when the block ends without an error, and is never one of `inputs` or a database.
    """
    if not isinstance(name, str | os.PathLike):
        yield name
        return
    target = _permitted(name, allow_commands, writing=True)
    with (
        explaining_os_errors(f"write {'to stdout' if target.kind == 'standard' else target.name}"),
        ExitStack() as stack,
    ):
        if target.kind == "standard":
            sys.stdout.flush()
            yield made_safe(sys.stdout.buffer)
            sys.stdout.buffer.flush()
        elif target.kind == "command":
            yield stack.enter_context(command_stream(target.text, writing=True))
        else:
            path = Path(target.text)
            if path.suffix.lower() in _OTHER_PACKINGS:
                ours = ", ".join(COMPRESSED_SUFFIXES)
                raise RefusedError(f"{target.name} cannot be written as {path.suffix}; end its name in one of {ours}")
            if _is_a_device(target.text):
                stream = made_safe(stack.enter_context(open(path, "ab")))
            else:
                refuse_overwriting(path, inputs)
                stream = stack.enter_context(_replacing(path.resolve()))
            if (suffix := path.suffix.lower()) in COMPRESSED_SUFFIXES:
                stream = stack.enter_context(compressing(stream, suffix))
            yield stream


def _is_a_device(name: str) -> bool:
    """Whether the output is a device, a pipe or anything else that is written in place and cannot be replaced."""
    if sys.platform == "win32" and os.path.abspath(name).startswith("\\\\.\\"):  # Such as NUL.
        return True
    return (os.path.exists(name) and not os.path.isfile(name)) or name.startswith(("/dev/std", "/dev/fd/"))


def refuse_overwriting(path: Path, inputs: Iterable[Name]) -> None:
    for name in inputs:
        source = parse_input(name)
        if source.kind in ("file", "standard") and is_same_file(path, source.text or "/dev/stdin"):
            raise _also_an_input(path)
    with suppress(OSError), open(path, "rb") as existing:
        if existing.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
            raise RefusedError(f"the output {path} is a database; choose another name")


def is_same_file(first: Name, second: Name) -> bool:
    try:
        return os.path.samefile(first, second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _also_an_input(path: Path) -> RefusedError:
    return RefusedError(f"the output {path} is also an input or the store; choose another name")


def _permitted(name: Name | Target, allow_commands: Permission, *, writing: bool) -> Target:
    target = parse_filename(name, writing=writing)
    if target.kind == "command" and not allow_commands:
        raise RefusedError(f"'{target.name}' is a command; {Advice.ALLOW_COMMANDS}")
    return target


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    if path in _being_replaced:
        raise RefusedError(f"two outputs are both {path}; choose another name for one")
    partial = path.with_name(f".ngramdb-{os.urandom(6).hex()}.partial")
    _being_replaced.append(path)
    try:
        with open(partial, "xb") as stream, disk.syncing_ahead(partial):
            if path.exists():
                shutil.copymode(path, partial)
            yield stream
            stream.flush()
            disk.sync(stream.fileno())
        partial.replace(path)
        disk.sync_folder(path.parent)
    finally:
        _being_replaced.remove(path)
        partial.unlink(missing_ok=True)
