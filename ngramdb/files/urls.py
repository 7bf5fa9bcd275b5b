"""Inputs at URLs such as `s3://bucket/text`, through fsspec."""

import errno
import os
import re
import time
from datetime import datetime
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


class Remote(NamedTuple):
    url: str
    size: int | None
    modified: int
    """In nanoseconds; the present, where the service does not say."""
    stamp: str | None
    """It changes with the content. None where the service gives nothing to tell that by."""


def is_url(name: object) -> bool:
    return isinstance(name, str) and bool(_SCHEME.match(name))


def without_secrets(url: str) -> str:
    """For messages and records. A query may hold a token, and may also be all that tells two files apart."""
    address, _, query = url.partition("?") if is_streamed(url) else (url, "", "")
    return _CREDENTIALS.sub(r"\1@", address, count=1) + (f"#{crc32(os.fsencode(query)):08x}" if query else "")


def is_streamed(url: str) -> bool:
    """A web server need not be able to send a file from its middle."""
    return url.startswith(("http://", "https://"))


def open_url(url: str) -> BinaryIO:
    file_system, path = _locate(url)
    stream: BinaryIO = file_system.open(path, "rb", block_size=0 if is_streamed(url) else _BYTES_A_REQUEST)
    return stream


def file_at(url: str) -> Remote | None:
    """None for a folder or a pattern."""
    file_system, path = _locate(url)
    found = None if _is_pattern(url) else file_system.info(path)
    return _described(url, found) if found and found["type"] == "file" else None


def exists_at(url: str) -> bool:
    file_system, path = _locate(url)
    return _is_pattern(url) or bool(file_system.exists(path))


def files_under(url: str) -> dict[str, Remote]:
    """Those in a folder at any depth, or in all that matches a pattern; by their paths from the folder on."""
    file_system, path = _locate(url)
    matches = file_system.glob(path, detail=True) if _is_pattern(url) else {path: {"type": "directory"}}
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "nothing matches it")
    found: dict[str, dict[str, Any]] = {}
    for match, details in matches.items():
        found |= {match: details} if details["type"] == "file" else file_system.find(match, detail=True)
    folder, folder_url = (
        (_FROM_A_WILDCARD.sub("", own) if _is_pattern(url) else own).rstrip("/") for own in (path, url)
    )
    files = sorted(own for own, details in found.items() if details["type"] == "file" and not own.endswith("/"))
    return {own.removeprefix(folder): _described(folder_url + own.removeprefix(folder), found[own]) for own in files}


def _is_pattern(url: str) -> bool:
    return "*" in url and not is_streamed(url)


def _locate(url: str) -> tuple[Any, str]:
    try:
        import fsspec
    except ImportError:
        raise InputError(f"reading a URL needs fsspec; {Advice.INSTALL_CLUSTER}") from None
    file_system, path = fsspec.url_to_fs(url)
    file_system.invalidate_cache()
    return file_system, path


def _described(url: str, details: dict[str, Any]) -> Remote:
    moment = next((details[name] for name in _TIME_FIELDS if isinstance(details.get(name), datetime | float)), None)
    seconds = moment.timestamp() if isinstance(moment, datetime) else moment or time.time()
    version = next((details[name] for name in _VERSION_FIELDS if details.get(name)), None)
    return Remote(url, details.get("size"), int(seconds) * 10**9, version and f"{details.get('size')}:{version}")
