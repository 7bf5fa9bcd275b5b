"""A first look at files that are new or were touched: their fingerprints, and the known files that they start with."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

from ngramdb.base.errors import FileChangedError, InputError, OnError
from ngramdb.base.resources import Resources
from ngramdb.files.compression import without_compression_suffix
from ngramdb.files.status import status_at
from ngramdb.sources.fingerprints import ANY_NAME_FROM, Fingerprinter, StartIndex, checkpoint
from ngramdb.sources.records import Fingerprint
from ngramdb.text.inputs.input import Input

_CHUNK_BYTES = 2**18
_DISTINCTIVE_LINES = 5


@dataclass(eq=False)
class File:
    """An input, as far as it was read."""

    input: Input
    seen: Fingerprint
    is_whole: bool
    starts: list[tuple[int, bytes]]
    """The sizes and digests of the known files that it starts with."""
    distinctive_from: int = ANY_NAME_FROM
    """The size from which its beginning has five different lines. It is worked out only if it has `starts`."""
    content: bytes | None = None
    """Of a short file, so that it need not be opened and digested again."""
    twins: list[Input] = field(default_factory=list)
    """The same text under other names, in the same run."""

    @property
    def path(self) -> str:
        return self.input.path or ""

    @property
    def is_long(self) -> bool:
        return self.seen.size >= ANY_NAME_FROM

    @property
    def inputs(self) -> list[Input]:
        return [self.input, *self.twins]

    def ends_at(self, size: int) -> bool:
        return self.is_whole and self.seen.size == size

    def is_distinctive_within(self, size: int) -> bool:
        """Whether so many of its first bytes are too varied for another file to have them by accident."""
        return size >= self.distinctive_from


def look_at(input_: Input, index: StartIndex, up_to: int | None = None) -> File:
    """Reads it whole, or until it has passed that size."""
    digest, head, is_whole = Fingerprinter(index), b"", True
    with closing(input_.chunks(_CHUNK_BYTES if up_to is None else min(2 * up_to, _CHUNK_BYTES))) as chunks:
        for chunk in chunks:
            digest.update(chunk)
            head += chunk[: ANY_NAME_FROM - len(head)]
            if up_to is not None and digest.size > up_to:
                is_whole = False
                break
    content = head if is_whole and len(head) == digest.size else None
    distinctive_from = _start_of_distinctive_text(head) if digest.starts else ANY_NAME_FROM
    return File(input_, digest.fingerprint(), is_whole, digest.starts, distinctive_from, content)


def look_at_all(inputs: list[Input], known: list[Fingerprint], on_error: OnError, resources: Resources) -> list[File]:
    """A long file is read whole only if its first 4 KiB are those of another. Twins become one `File`."""
    index = StartIndex(known)

    def look(input_: Input, up_to: int | None) -> list[File]:
        try:
            return [look_at(input_, index, up_to)]
        except FileChangedError:
            raise
        except InputError as error:
            on_error(input_.name, error)
            return []

    glanced, room = [], resources.spool_bytes
    for done, input_ in enumerate(inputs):
        resources.progress("recognising", done, len(inputs))
        for file in look(input_, ANY_NAME_FROM):
            room -= len(file.content or b"")
            glanced.append(file if room >= 0 else replace(file, content=None))
    heads = Counter(checkpoint(text, ANY_NAME_FROM) for text in [*known, *(file.seen for file in glanced)])
    files = []
    for file in glanced:
        is_enough = file.is_whole or heads[checkpoint(file.seen, ANY_NAME_FROM)] == 1
        files += [file] if is_enough else look(file.input, None)
    for file in files:
        _check_against_listing(file)
    return list(_without_twins(files))


def _start_of_distinctive_text(head: bytes) -> int:
    different, size = {b""}, 0
    for line in head.splitlines(keepends=True):
        different.add(line.strip())
        if len(different) > _DISTINCTIVE_LINES:
            return size + 1
        size += len(line)
    return ANY_NAME_FROM


def _without_twins(files: list[File]) -> Iterator[File]:
    """Equal short files are twins only as hard links, or as a file and its compressed form."""
    by_key: dict[Hashable, File] = {}
    for file in files:
        status, digest = file.input.status, file.seen.digest
        keys: list[Hashable] = [digest if file.is_long else (digest, without_compression_suffix(file.path))]
        if status and status.inode:
            keys.append((digest, status.identity))
        first = next((by_key[key] for key in keys if key in by_key), file)
        by_key.update(dict.fromkeys(keys, first))
        if first is file:
            yield file
        else:
            first.twins.append(file.input)


def _check_against_listing(file: File) -> None:
    """Refuses a file that was rotated meanwhile: one text may have been seen under two names, or under none."""
    listed, target = file.input.status, file.input.target
    if not (listed and target) or (target.url and not file.content):
        return
    now = status_at(target)
    if not target.url and (not now or (now.inode != listed.inode and now.modified != listed.modified)):
        raise FileChangedError(file.input.name)
    if not (listed.stamp and listed == now):
        file.content = None  # Reading it again shows whether it still starts so.
