"""The text around one byte of a file, and the way back from its characters to the file's bytes."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterable

LINE_END = re.compile(r"\r\n?|\n")


def byte_at_line(chunks: Iterable[bytes], encoding: str, line: int) -> int:
    """The offset of a line's first byte. Lines are numbered from 1."""
    decoder, position, missing = codecs.getincrementaldecoder(encoding)("replace"), 0, line - 1
    if not missing:
        return 0
    text = ""
    for chunk in chunks:
        state, held = decoder.getstate(), text[-1:] if text.endswith("\r") else ""  # A newline may follow it.
        text = held + decoder.decode(chunk)
        ends = [found.end() - len(held) for found in LINE_END.finditer(text.removesuffix("\r"))]
        if len(ends) >= missing:
            return position + _size_of(ends[missing - 1], chunk, decoder, state)
        position, missing = position + len(chunk), missing - len(ends)
    return position


def _size_of(characters: int, data: bytes, decoder: codecs.IncrementalDecoder, state: tuple[bytes, int]) -> int:
    """How many of the bytes give so many characters, to a decoder in that state."""

    def decoded(size: int) -> int:
        decoder.setstate(state)
        return len(decoder.decode(data[:size]))

    return bisect_left(range(len(data)), characters, key=decoded)


class Excerpt:
    """The text up to `reach` bytes on each side of the byte `middle`. Bad bytes are for the file's reader to report."""

    def __init__(self, chunks: Iterable[bytes], encoding: str, middle: int, reach: int) -> None:
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        self._first_byte = max(middle - reach, 0)
        self.starts_the_file = not self._first_byte
        self.ends_the_file = True
        self._data = self._read(chunks, middle + reach)
        self._state = self._decoder.getstate()
        self.text = self._decoded(len(self._data))
        self.middle = len(self._decoded(middle - self._first_byte))
        """The number of characters before the byte `middle`."""
        self.end_byte = self._first_byte + len(self._data)

    def byte_at(self, character: int) -> int:
        """Where in the file that character of the text starts."""
        return self._first_byte + _size_of(character, self._data, self._decoder, self._state)

    def _read(self, chunks: Iterable[bytes], end: int) -> bytes:
        """Reads up to `end`. Earlier bytes go through the decoder too: they may set its state, as a BOM does."""
        data, position = bytearray(), 0
        for chunk in chunks:
            skipped = max(self._first_byte - position, 0)
            self._decoder.decode(chunk[:skipped])
            data += chunk[skipped : end - position]
            position += len(chunk)
            if position > end:
                self.ends_the_file = False
                break
        return bytes(data)

    def _decoded(self, size: int) -> str:
        self._decoder.setstate(self._state)
        return self._decoder.decode(self._data[:size])
