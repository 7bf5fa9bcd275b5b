"""From bytes to text, for every kind of file that we read. Nothing is guessed."""

import codecs
import io

from ngramdb.base.errors import Advice, SettingsError, quoted


class Undecodable(Exception):
    """The reader knows where in its file the bytes stand, and makes this an `InputError`."""

    def __init__(self, problem: str, text_before: str) -> None:
        self.problem = problem
        self.lines_before = text_before.count("\n") + text_before.count("\r") - text_before.count("\r\n")


class Decoder:
    """CRLF and CR become plain newlines."""

    def __init__(self, encoding: str, errors: str = "strict") -> None:
        self._encoding = check_encoding(encoding)
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)

    def as_utf8(self, data: bytes, *, final: bool) -> bytes:
        try:
            text = self._decoder.decode(data, final)
            encoded = text.encode()
        except UnicodeError as error:
            good = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            before = good.decode(self._encoding, "ignore")
            raise Undecodable(f"the text is not {self._encoding}; {Advice.ENCODING}", before) from None
        if b"\0" in encoded:
            raise Undecodable(f"the text has a NUL; if it is UTF-16, {Advice.ENCODING}", text[: text.index("\0")])
        return encoded


def check_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise SettingsError(f"{quoted(encoding)} is not an encoding; try latin-1, cp1252 or utf-16") from None
    return encoding
