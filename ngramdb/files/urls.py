"""Inputs at URLs such as `s3://bucket/text`, through fsspec."""

import errno
import os
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

from ngramdb.base.errors import Advice, InputError
from ngramdb.files.downloads import download, hiding_secrets, web_options
from ngramdb.files.secrets import as_earlier_recorded, checksum_of, split_off_query, without_secrets

_CHAIN = "::"
"""fsspec's sign for one service on top of another, as in `zip://a.txt::s3://bucket/texts.zip`."""
_SCHEME = re.compile(r"([a-z]+::)*[a-z][a-z0-9+]+://")
_WEB = ("http://", "https://")
_WAS_ABRIDGED = re.compile(r"^https?://|::|://[^/]*@|#[0-9a-f]{8}$")
_FROM_A_WILDCARD = re.compile(r"(^|/)[^/]*[*?\[].*")
# Each service has its own names for these.
_VERSION_FIELDS = ("ETag", "etag", "blob_id", "sha", "CRC", "Last-Modified", "LastModified", "last_modified", "mtime")
_TIME_FIELDS = ("LastModified", "last_modified", "mtime")


def is_url(name: object) -> bool:
    return isinstance(name, str) and bool(_SCHEME.match(name))


def file_name_in(url_name: str) -> str:
    """The link of a URL's name that ends in the file's own extension, without the query's checksum."""
    first_link = next(link for link in url_name.split(_CHAIN) if "://" in link)
    return re.sub(r"#[^/.]*$", "", first_link)


class _Service:
    """The file system that an address leads to. All files that are found under the address share it."""

    def __init__(self, address: str) -> None:
        self.address = address

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles only the address, so that each process makes its own connection."""
        return _Service, (self.address,)

    @cached_property
    def file_system_and_path(self) -> tuple[Any, str]:
        try:
            import fsspec

            last_link = self.address.rpartition(_CHAIN)[2]
            options = {}
            if last_link.startswith(_WEB):
                options[last_link.partition(":")[0]] = web_options(keeps_encoding=last_link == self.address)
        except ImportError as error:
            raise InputError(f"reading a URL needs {error.name}; {Advice.INSTALL_CLUSTER}") from None
        file_system, path = fsspec.url_to_fs(self.address, **options)
        return file_system, path


class Remote(NamedTuple):
    """What a service says of one file."""

    url: Url
    size: int | None
    modified: int
    """In nanoseconds; the present, where the service does not say."""
    stamp: str | None
    """It changes with the content. None where the service gives nothing to tell that by."""
    is_html: bool


@dataclass(frozen=True)
class Url:
    """An address as the user gave it, or a file that was found under one. Only `name` leaves this class."""

    name: str
    """The form to show and to record."""
    _service: _Service = field(repr=False, compare=False)
    _found_path: str | None = field(default=None, repr=False, compare=False)
    """The path that the service listed. Never joined to the address, where its characters could mean something."""
    _query: str = field(default="", repr=False)
    """Two URLs with one name are still two, if this differs."""
    _is_literal: bool = field(default=False, repr=False, compare=False)
    """Whether a `*` in it is only a character."""

    @classmethod
    def parse(cls, address: str) -> Url:
        upper_links, chain, last_link = address.rpartition(_CHAIN)
        if chain and "://" not in last_link and os.path.exists(last_link):
            address = upper_links + chain + os.path.realpath(last_link)  # The same file in any folder.
        return cls(without_secrets(address), _Service(address), None, split_off_query(address)[1])

    @classmethod
    def from_record(cls, name: str) -> Url | None:
        """The URL of a recorded name. None if the name may be abridged, and so must not be requested."""
        return None if _WAS_ABRIDGED.search(name) else cls(name, _Service(name), _is_literal=True)

    @property
    def earlier_name(self) -> str:
        """The name that release 0.2.0 recorded."""
        return as_earlier_recorded(self._service.address) if self.is_on_the_web else self.name

    @property
    def is_on_the_web(self) -> bool:
        """Whether it is HTTP or HTTPS. Such a file can be read only from its start, and has no folder to list."""
        return self.name.startswith(_WEB)

    def open(self) -> AbstractContextManager[BinaryIO]:
        with self._located() as (file_system, path):
            return download(file_system, path, self._service.address, is_on_the_web=self.is_on_the_web)

    def file(self) -> Remote | None:
        """Asks the service about the file. None for a folder or a pattern."""
        with self._located() as (file_system, path):
            if self._is_pattern(path) or (details := file_system.info(path))["type"] != "file":
                return None
            # A bucket's folder may have an empty object of the same name, by which its makers mark it.
            may_be_a_marker = not (details.get("size") or self.is_on_the_web or self._is_literal)
            if may_be_a_marker and file_system.find(path.rstrip("/") + "/") not in ([], [path]):
                return None
        return self._described(details)

    def exists(self) -> bool:
        with self._located() as (file_system, path):
            return self._is_pattern(path) or bool(file_system.exists(path))

    def files_under(self) -> dict[str, Remote]:
        """The files at any depth in this folder, or in all that matches this pattern, by their relative paths."""
        found: dict[str, dict[str, Any]] = {}
        with self._located() as (file_system, path):
            is_pattern = self._is_pattern(path)
            matches = file_system.glob(path, detail=True) if is_pattern else {path: {"type": "directory"}}
            for match, details in matches.items():
                is_file = details["type"] == "file" and details.get("size") != 0
                found |= {match: details} if is_file else file_system.find(match, detail=True)
        if not matches:
            raise FileNotFoundError(errno.ENOENT, "nothing matches it")
        folder = (_FROM_A_WILDCARD.sub("", path) if is_pattern else path).rstrip("/")
        files = {}
        for file, details in sorted(found.items()):
            if details["type"] == "file" and not file.endswith("/") and file != folder:
                within = file.removeprefix(folder).lstrip("/")
                url = Url(self._name_of(within, is_pattern), self._service, file, self._query, _is_literal=True)
                files[within] = url._described(details)
        return files

    def _name_of(self, within: str, is_pattern: bool) -> str:
        """The name of a file that was found under this URL."""
        upper_links, scheme, rest = self.name.partition("://")
        path, chain, lower_links = rest.partition(_CHAIN)
        folder = (_FROM_A_WILDCARD.sub("", path) if is_pattern else path).rstrip("/")
        return upper_links + scheme + (f"{folder}/{within}" if folder else within) + chain + lower_links

    def _is_pattern(self, path: str) -> bool:
        return "*" in path and not (self._is_literal or self.is_on_the_web)

    @contextmanager
    def _located(self) -> Iterator[tuple[Any, str]]:
        with hiding_secrets(self._service.address):
            file_system, path = self._service.file_system_and_path
            file_system.invalidate_cache()
            yield file_system, self._found_path or path

    def _described(self, details: dict[str, Any]) -> Remote:
        moment = next((details[name] for name in _TIME_FIELDS if isinstance(details.get(name), datetime | float)), None)
        seconds = moment.timestamp() if isinstance(moment, datetime) else moment or time.time()
        version = next((details[name] for name in _VERSION_FIELDS if details.get(name)), None)
        stamp = version and f"{details.get('size')}:{version}{checksum_of(self._query)}"
        return Remote(self, details.get("size"), int(seconds) * 10**9, stamp, details.get("mimetype") == "text/html")
