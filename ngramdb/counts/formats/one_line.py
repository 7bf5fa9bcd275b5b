"""One line of a text count file, for programs that read or write such files themselves."""

from collections.abc import Sequence

from ngramdb.base.errors import InputError, quoted
from ngramdb.base.numbers import Count, check_threshold, count_text
from ngramdb.base.settings import FIELD
from ngramdb.text.fields import parse_count
from ngramdb.text.tokenizer import check_word


def parse_count_line(line: str) -> tuple[tuple[str, ...], Count]:
    """Returns the line's words and its count, which is an integer if it is whole."""
    *words, text = FIELD.findall(line) or [""]
    if not words or "\n" in line.strip():
        raise InputError(f"{quoted(line.strip())} is not one line with an n-gram's words and then its count")
    count = parse_count(text, fractional=True)
    return tuple(words), int(text) if text.isdecimal() else check_threshold(count)


def format_count_line(words: Sequence[str], count: Count) -> str:
    """Returns the line for an n-gram and its count, with a newline at its end."""
    if isinstance(words, str) or not len(words):
        raise InputError("an n-gram is a list of one word or more")
    return f"{' '.join(map(check_word, words))}\t{count_text(check_threshold(count))}\n"
