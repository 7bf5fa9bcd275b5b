"""From the names that a user gives to inputs: files, the files in folders, URLs, pipes and Kaldi tables."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from ngramdb.base.errors import InputError, OnError, SettingsError, stop_at_error
from ngramdb.base.settings import Name, ReadOptions
from ngramdb.files.compression import COMPRESSED_SUFFIXES
from ngramdb.files.decoding import check_encoding
from ngramdb.files.disk import is_hidden
from ngramdb.files.names import ReadSpecifier, Target, as_utf8, display_name, is_specifier, parse_filename
from ngramdb.files.opening import naming_failures
from ngramdb.files.status import Status
from ngramdb.files.urls import Remote, file_name_in
from ngramdb.text.inputs.input import Input, file_chunks, table_chunks

log = logging.getLogger(__name__)

_JOB_FILE = re.compile(r"_(temporary|metadata|common_metadata|SUCCESS|(started|committed)_[0-9a-z]+)|.*_\$folder\$")
"""What Spark, Hadoop and Dask leave beside their output. Other names with an underscore, such as `_posts`, are text."""


class Listing:
    """Turns names into inputs, so that a missing file fails now and not an hour later.

    After `leave_out`, a store's own files are no inputs, though `count *` would name them.
    """

    def __init__(self, reading: ReadOptions, exclude: Sequence[str] = (), on_error: OnError = stop_at_error) -> None:
        check_encoding(reading.encoding)
        self._reading = reading
        self._exclude = [pattern.rstrip("/") for pattern in exclude]
        self._on_error = on_error
        self._parsed: dict[Name, Target | ReadSpecifier] = {}
        """Each name as it was first parsed, so that a file `a|` that has vanished is not then run as a command."""
        self._own_files: set[tuple[int, int]] = set()

    def leave_out(self, store_files: Iterable[Path]) -> None:
        """Notes which of the store's files exist now."""
        self._own_files = set()
        for path in store_files:
            with suppress(OSError):
                self._own_files.add(Status.of(path.stat()).identity)

    def inputs(self, names: Iterable[Name]) -> list[Input]:
        inputs = []
        for name in names:
            try:
                for input_ in self._named(name):
                    if input_.status and input_.status.identity in self._own_files:
                        log.info("%s: left out, since it is the store", input_.name)
                    else:
                        inputs.append(input_)
            except InputError as error:
                self._on_error(display_name(name), error)
        return inputs

    def _named(self, name: Name) -> Iterator[Input]:
        if name not in self._parsed:
            self._parsed[name] = ReadSpecifier.parse(str(name)) if is_specifier(name) else parse_filename(name)
        parsed = self._parsed[name]
        table, target = (parsed, parsed.target) if isinstance(parsed, ReadSpecifier) else (None, parsed)
        if target.kind in ("file", "url") and self.is_excluded(target.text or file_name_in(target.name)):
            return
        size, status, is_html = None, None, False
        if target.url:
            with naming_failures(target.name):
                remote = target.url.file()
                inside = {} if remote else target.url.files_under()
            if not remote:
                if table:
                    raise InputError(f"{target.name} is no file, and so no table")
                yield from self._at_urls(inside)
                return
            size = _size(file_name_in(target.name), remote.size)
            status, is_html = Status.of_remote(remote), remote.is_html
        elif target.kind == "file":
            with naming_failures(target.name):
                found = os.stat(target.text)
            if S_ISDIR(found.st_mode) and not table:
                yield from self._in_folder(str(Path(target.text)), os.path.realpath(target.text), found, ())
                return
            if S_ISREG(found.st_mode) and not target.text.startswith(("/dev/stdin", "/dev/fd/")):
                size, status = _size(target.text, found.st_size), Status.of(found)
                target = target._replace(text=os.path.realpath(target.text))
        input_ = replace(self._input(target, size, status), is_html=is_html)
        if table:
            if input_.fields:
                raise SettingsError(f"{display_name(name)} is a Kaldi table, which has no fields; leave out --field")
            chunks = partial(table_chunks, replace(table, target=target), self._reading)
            input_ = replace(input_, name=display_name(name), chunks=chunks, size=None)
            input_ = replace(input_, is_kaldi_table=True, is_script=table.is_script)
        yield input_

    def _input(self, target: Target, size: int | None, status: Status | None, *, is_in_folder: bool = False) -> Input:
        """Makes the input for a target. Without a status it is a stream, which can be read only once."""
        chunks = partial(file_chunks, target, self._reading)
        if status is None:
            return Input(target.name, chunks, fields=self._reading.fields)
        path = target.name if target.url else as_utf8(target.text) + (f":{target.offset}" if target.offset else "")
        return Input(
            target.name,
            chunks,
            path,
            size,
            status,
            is_in_folder=is_in_folder,
            target=target,
            fields=self._reading.fields,
        )

    def _at_urls(self, files: dict[str, Remote]) -> Iterator[Input]:
        """Lists the files of a remote folder, as for one on disk. The keys are their paths within it."""
        for path, file in files.items():
            target, steps = Target.of_url(file.url), path.split("/")
            name = target.name[: target.name.rindex(path) + len(path)]  # Without the archive that it may be in.
            if any(self.is_excluded(name.rsplit("/", up)[0]) for up in range(len(steps))):
                continue
            if reason := next(filter(None, map(_reason_to_leave_out, steps)), None):
                log.info("%s: left out, since %s", target.name, reason)
                continue
            yield self._input(target, _size(path, file.size), Status.of_remote(file), is_in_folder=True)

    def _in_folder(
        self, folder: str, real_folder: str, of_folder: os.stat_result, above: tuple[tuple[int, int], ...]
    ) -> Iterator[Input]:
        if (identity := Status.of(of_folder).identity) in above:
            raise InputError(f"{folder} is a link to a folder that holds it")
        if identity in self._own_files:
            log.info("%s: left out, since it is the store", display_name(folder))
            return
        with naming_failures(display_name(folder)):
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        real_prefix = os.path.join(real_folder, "")
        for entry in entries:
            name = entry.name if folder == "." else entry.path
            if self._exclude and self.is_excluded(name):
                continue
            if reason := _reason_to_leave_out(entry.name):
                log.info("%s: left out, since %s", display_name(name), reason)
                continue
            try:
                path = os.path.realpath(name) if entry.is_symlink() else real_prefix + entry.name
                found = _status_unless_gone(name)
                if found and S_ISDIR(found.st_mode):
                    yield from self._in_folder(name, path, found, (*above, identity))
                elif found:
                    status = Status.of(found) if S_ISREG(found.st_mode) else None
                    target = Target("file", as_utf8(name), path)
                    yield self._input(target, _size(name, found.st_size), status, is_in_folder=True)
            except InputError as error:
                self._on_error(display_name(name), error)

    def is_excluded(self, name: str) -> bool:
        """Whether a pattern matches the whole path, or its end after any slash."""
        return any(fnmatch(name, pattern) or fnmatch(name, f"*/{pattern}") for pattern in self._exclude)


def _reason_to_leave_out(name: str) -> str | None:
    """Why a file or folder that was found in a folder is not read; or None."""
    if is_hidden(name):
        return "it is hidden"
    return "it is a job's working file, and not its data" if _JOB_FILE.fullmatch(name) else None


def _status_unless_gone(name: str) -> os.stat_result | None:
    """`os.stat`, or None for a file that was rotated away while its folder was listed."""
    with naming_failures(display_name(name)):
        try:
            return os.stat(name)
        except FileNotFoundError:
            if os.path.islink(name):
                raise
            return None


def _size(name: str, stored: int | None) -> int | None:
    return None if name.lower().endswith(COMPRESSED_SUFFIXES) else stored
