"""Inputs at URLs such as `s3://bucket/text`, through fsspec."""

import errno
import os
import re
import time
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple
from zlib import crc32

from ngramdb.base.errors import Advice, InputError

_SCHEME = re.compile(r"[a-z][a-z0-9+]+://")
_CREDENTIALS = re.compile(r"(?<=://)([^/:@]*):[^/]*@")
_FROM_A_WILDCARD = re.compile(r"/[^/]*[*?\[].*")
_BYTES_A_REQUEST = 2**23
# Each service has its own names for these.
_VERSION_FIELDS = ("ETag", "etag", "Last-Modified", "LastModified", "last_modified", "mtime")
_TIME_FIELDS = ("LastModified", "last_modified", "mtime")


def is_url(name: object) -> bool:
    return isinstance(name, str) and bool(_SCHEME.match(name))


def without_secrets(url: str) -> str:
    """For messages and records. A query may hold a token, and may also be all that tells two files apart."""
    address, _, query = url.partition("?") if url.startswith(("http://", "https://")) else (url, "", "")
    return _CREDENTIALS.sub(r"\1@", address, count=1) + (f"#{crc32(os.fsencode(query)):08x}" if query else "")


class _Service:
    """The file system that an address leads to. All files that are found under the address share it."""

    def __init__(self, address: str) -> None:
        self.address = address

    def __reduce__(self) -> tuple[Any, ...]:
        """Each process makes its own connection."""
        return _Service, (self.address,)

    @cached_property
    def file_system_and_path(self) -> tuple[Any, str]:
        try:
            import fsspec
        except ImportError:
            raise InputError(f"reading a URL needs fsspec; {Advice.INSTALL_CLUSTER}") from None
        file_system, path = fsspec.url_to_fs(self.address)
        return file_system, path


class Remote(NamedTuple):
    """What a service says of one file."""

    url: "Url"
    size: int | None
    modified: int
    """In nanoseconds; the present, where the service does not say."""
    stamp: str | None
    """It changes with the content. None where the service gives nothing to tell that by."""


@dataclass(frozen=True)
class Url:
    """An address as the user gave it, or a file that was found under one."""

    name: str
    """The form to show and to record."""
    _service: _Service = field(repr=False, compare=False)
    _found_path: str | None = field(default=None, repr=False)
    """As the service listed it. It is never joined to the address, where its characters could mean something."""

    @classmethod
    def parse(cls, address: str) -> "Url":
        return cls(without_secrets(address), _Service(address))

    @property
    def is_streamed(self) -> bool:
        """Whether it can be read only from its start. A web server need not send a file from its middle."""
        return self.name.startswith(("http://", "https://"))

    def open(self) -> BinaryIO:
        file_system, path = self._locate()
        stream: BinaryIO = file_system.open(path, "rb", block_size=0 if self.is_streamed else _BYTES_A_REQUEST)
        return stream

    def file(self) -> Remote | None:
        """Asks the service about it. None for a folder or a pattern."""
        file_system, path = self._locate()
        found = None if self._is_pattern else file_system.info(path)
        return _described(self, found) if found and found["type"] == "file" else None

    def exists(self) -> bool:
        file_system, path = self._locate()
        return self._is_pattern or bool(file_system.exists(path))

    def files_under(self) -> dict[str, Remote]:
        """Those in a folder at any depth, or in all that matches a pattern; by their paths from the folder on."""
        file_system, path = self._locate()
        matches = file_system.glob(path, detail=True) if self._is_pattern else {path: {"type": "directory"}}
        if not matches:
            raise FileNotFoundError(errno.ENOENT, "nothing matches it")
        found: dict[str, dict[str, Any]] = {}
        for match, details in matches.items():
            found |= {match: details} if details["type"] == "file" else file_system.find(match, detail=True)
        folder, folder_name = (
            (_FROM_A_WILDCARD.sub("", text) if self._is_pattern else text).rstrip("/") for text in (path, self.name)
        )
        files = {}
        for file, details in sorted(found.items()):
            if details["type"] == "file" and not file.endswith("/"):
                within = file.removeprefix(folder)
                files[within] = _described(Url(folder_name + within, self._service, file), details)
        return files

    @property
    def _is_pattern(self) -> bool:
        return self._found_path is None and "*" in self.name and not self.is_streamed

    def _locate(self) -> tuple[Any, str]:
        file_system, path = self._service.file_system_and_path
        file_system.invalidate_cache()
        return file_system, self._found_path or path


def _described(url: Url, details: dict[str, Any]) -> Remote:
    moment = next((details[name] for name in _TIME_FIELDS if isinstance(details.get(name), datetime | float)), None)
    seconds = moment.timestamp() if isinstance(moment, datetime) else moment or time.time()
    version = next((details[name] for name in _VERSION_FIELDS if details.get(name)), None)
    return Remote(url, details.get("size"), int(seconds) * 10**9, version and f"{details.get('size')}:{version}")
