"""Compressed files. One is read whole or refused: never only up to its first damaged stream."""

import bz2
import io
import lzma
import re
from collections.abc import Callable
from compression import zstd
from typing import TYPE_CHECKING, BinaryIO, cast

lazy from xopen import xopen

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SIGNATURES = {
    ".gz": re.compile(rb"\x1f\x8b"),
    ".bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    ".xz": re.compile(rb"\xfd7zXZ\0"),
    ".zst": re.compile(rb"\(\xb5/\xfd|[P-_]\*M\x18"),
}
COMPRESSED_SUFFIXES = tuple(_SIGNATURES)
_CHUNK_BYTES = 2**16


def decompressed(raw: io.BufferedReader, name: str) -> BinaryIO:
    """Decompresses a stream as its first bytes say, or else its name's suffix, so that a damaged start is an error."""
    head = raw.peek(16)
    by_content = (suffix for suffix, signature in _SIGNATURES.items() if signature.match(head))
    match next(by_content, None) or next(filter(name.endswith, COMPRESSED_SUFFIXES), None):
        case None:
            return raw
        case ".bz2":
            return io.BufferedReader(_AllStreams(raw, bz2.BZ2Decompressor))
        case ".xz":
            return io.BufferedReader(_AllStreams(raw, lzma.LZMADecompressor))
        case suffix:
            return xopen(raw, "rb", threads=0, format=suffix[1:])


def compressing(stream: BinaryIO, suffix: str) -> BinaryIO:
    if suffix != ".zst":
        return xopen(stream, "wb", threads=0, format=suffix[1:])
    # Only zstd leaves its checksum out unless it is asked.
    return cast(BinaryIO, zstd.open(stream, "wb", options={zstd.CompressionParameter.checksum_flag: 1}))


def without_compression_suffix(path: str) -> str:
    stem, dot, suffix = path.rpartition(".")
    return stem if dot + suffix.lower() in COMPRESSED_SUFFIXES else path


class _AllStreams(io.RawIOBase):
    """The streams of a bzip2 or xz file, end to end.

    `bz2.open` and `lzma.open` take a stream that starts badly, or after padding, for rubbish after the end.
    """

    def __init__(self, raw: BinaryIO, start_stream: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor]) -> None:
        self._raw = raw
        self._start_stream = start_stream
        self._stream = start_stream()
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._raw.seekable()

    def readinto(self, buffer: WriteableBuffer) -> int:
        room, data = memoryview(buffer), b""
        while not data:
            compressed = b""
            if self._stream.eof:
                if not (compressed := self._after_padding()):
                    return 0
                self._stream = self._start_stream()
            elif self._stream.needs_input and not (compressed := self._raw.read(_CHUNK_BYTES)):
                raise EOFError("the compressed data is cut short")
            data = self._stream.decompress(compressed, len(room))
        room[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            raise io.UnsupportedOperation("a compressed file has no known end")
        if whence == io.SEEK_CUR:
            offset += self._position
        if offset < self._position:
            self._raw.seek(0)
            self._stream, self._position = self._start_stream(), 0
        while offset > self._position and self.read(min(offset - self._position, _CHUNK_BYTES)):
            pass
        return self._position

    def _after_padding(self) -> bytes:
        rest = self._stream.unused_data.lstrip(b"\0")
        while not rest and (chunk := self._raw.read(_CHUNK_BYTES)):
            rest = chunk.lstrip(b"\0")
        return rest
