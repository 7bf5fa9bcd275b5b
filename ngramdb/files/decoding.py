"""From bytes to text, for every kind of file that we read. Nothing is guessed."""

import codecs
import io
from contextlib import suppress

import numpy as np

from ngramdb.base.errors import Advice, SettingsError, quoted
from ngramdb.base.strings import is_utf8, slices_of

_NOT_TEXT: dict[bytes | tuple[bytes, ...], str] = {
    b"SQLite format 3\0": "an SQLite database; 'ngramdb merge' adds a store, and other tables can be saved as CSV",
    (b"ARROW1\0", b"FEA1", b"\xff\xff\xff\xff"): "an Arrow file; save it as Parquet, and name its column with --field",
    b"PAR1": "a Parquet file; name its column with --field, or its --columns to import counts",
    b"mmap lm http://kheafield.com": "a KenLM model; 'ngramdb ppl MODEL TEXT' scores a text with it",
    b"SRILM_BINARY_COUNTS": "a binary count file; 'ngramdb import' adds it",
    b"PK\3\4": "a zip archive or an Office document; unpack it, or save it as text or CSV",
    b"%PDF-": "a PDF document; save its text first",
}


class Undecodable(Exception):
    """Bytes that are not text. The reader knows where in its file they stand, and makes this an `InputError`."""

    def __init__(self, problem: str, text_before: str) -> None:
        self.problem = problem
        self.lines_before = text_before.count("\n") + text_before.count("\r") - text_before.count("\r\n")


class Decoder:
    """Turns chunks in any encoding into UTF-8. CRLF becomes a newline. So does a lone CR, or else a space."""

    def __init__(self, encoding: str, errors: str = "strict", *, cr_ends_lines: bool = True) -> None:
        self._encoding = check_encoding(encoding)
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), cr_ends_lines)
        self._is_utf8 = codecs.lookup(encoding).name == "utf-8"

    def as_utf8(self, data: bytes, *, final: bool) -> bytes:
        """Converts the next chunk. Whole lines that need no change are only checked, which is five times as fast."""
        start, end = data.find(b"\n") + 1, data.rfind(b"\n") + 1
        if self._is_utf8 and end > start and b"\r" not in data and b"\0" not in data:
            lines = memoryview(data)[start:end]
            if is_utf8(slices_of(data, np.array([start, end]))):
                state = self._decoder.getstate()
                with suppress(Undecodable):
                    return b"".join([self._decoded(data[:start], False), lines, self._decoded(data[end:], final)])
                self._decoder.setstate(state)
        return self._decoded(data, final)

    def _decoded(self, data: bytes, final: bool) -> bytes:
        try:
            text = self._decoder.decode(data, final)
            encoded = (text.replace("\r\n", "\n").replace("\r", " ") if "\r" in text else text).encode()
        except UnicodeError as error:
            good = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            before = good.decode(self._encoding, "ignore")
            raise Undecodable(f"the text is not {self._encoding}; {Advice.ENCODING}", before) from None
        if b"\0" in encoded:
            raise Undecodable(f"the text has a NUL; if it is UTF-16, {Advice.ENCODING}", text[: text.index("\0")])
        return encoded


def kind_of_binary_file(head: bytes) -> str | None:
    """Says which kind of binary file starts with these bytes, and what to do with it; or None."""
    return next((kind for signature, kind in _NOT_TEXT.items() if head.startswith(signature)), None)


def check_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError, ValueError:
        raise SettingsError(f"{quoted(encoding)} is not an encoding; try latin-1, cp1252 or utf-16") from None
    return encoding
