"""The bytes of a file at a URL, and the failures of fsspec's services in words that hold no secret."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

lazy from aiohttp import ClientTimeout

from ngramdb.base.errors import NgramDBError
from ngramdb.files.compression import decompressed
from ngramdb.files.secrets import text_without_secrets

_BYTES_A_REQUEST = 2**23
_SECONDS_OF_SILENCE = 300


def web_options(*, keeps_encoding: bool) -> dict[str, Any]:
    """The options for fsspec's web client, which by default gives up on any download after five minutes.

    With `keeps_encoding`, it does not undo a `Content-Encoding`, and leaves that to `download`.
    """
    timeout = ClientTimeout(total=None, sock_connect=_SECONDS_OF_SILENCE, sock_read=_SECONDS_OF_SILENCE)
    client = {"timeout": timeout, "auto_decompress": not keeps_encoding}
    return {"client_kwargs": client, "headers": {"Accept-Encoding": "identity"}}


@contextmanager
def hiding_secrets(address: str) -> Iterator[None]:
    """Replaces a service's errors, which quote the address, by ones without secrets. It goes around each call."""
    try:
        yield
    except NgramDBError:
        raise
    except Exception as error:  # Each service has exception classes of its own.
        # fsspec reports most failures as a missing file, with the real error as its cause.
        cause = (error.__cause__ or error) if isinstance(error, FileNotFoundError) else error
        number = errno.ENOENT if isinstance(cause, FileNotFoundError) else errno.EIO
        raise OSError(number, text_without_secrets(_reason(cause), address)) from None


def _reason(error: BaseException) -> str:
    if status := getattr(error, "status", None):
        return f"the server answers {status} {getattr(error, 'message', '')}".strip()
    if isinstance(error, TimeoutError):
        return "the server does not answer"
    if isinstance(error, FileNotFoundError):
        return error.strerror or "No such file"
    return str(error) or type(error).__name__


@contextmanager
def download(file_system: Any, path: str, address: str, *, is_on_the_web: bool) -> Iterator[BinaryIO]:
    """Opens a file of one of fsspec's services, as a stream that fails if it breaks off."""
    with hiding_secrets(address):
        if is_on_the_web:
            size = file_system.info(path)["size"]
            file = file_system.open(path, "rb", block_size=0, size=size)
            headers = file.r.headers
        else:
            size, headers, file = None, {}, file_system.open(path, "rb", block_size=_BYTES_A_REQUEST)
    # The web client checks a length that comes with the data. Some servers give it only in answer to HEAD.
    promised = 0 if "Content-Length" in headers or "Content-Encoding" in headers else size or 0
    stream: io.BufferedReader = io.BufferedReader(_Download(file, address, promised, can_seek=not is_on_the_web))
    with file, stream:
        # The web client would take a compressed stream that breaks off for a whole one.
        yield decompressed(stream, "") if "Content-Encoding" in headers else stream


class _Download(io.RawIOBase):
    def __init__(self, file: BinaryIO, address: str, promised_bytes: int, *, can_seek: bool) -> None:
        self._file, self._address, self._can_seek = file, address, can_seek
        self._promised, self._received = promised_bytes, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._can_seek

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with hiding_secrets(self._address):
            return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        with hiding_secrets(self._address):
            data = self._file.read(len(buffer))
        self._received += len(data)
        if not data and self._received < self._promised:
            raise OSError(errno.EIO, f"the download broke off after {self._received:,} of {self._promised:,} bytes")
        buffer[: len(data)] = data
        return len(data)
