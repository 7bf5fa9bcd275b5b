"""What it means for a word to stand in a longer string: in `Alice,` and `alice_notes.txt`, but not in `Alicent`."""

import re
from unicodedata import category

import pyarrow.compute as pc

from ngramdb.base.arrays import Array
from ngramdb.base.strings import Strings, as_numpy, string

_LONGEST_PATTERN = 2**14
"""RE2 refuses a far longer one."""
_OTHER = r"[^\pL\pN\pM]"
"""In RE2's syntax, which knows the marks that are part of a word in Hindi and other languages."""
_BEFORE_A_WORD, _AFTER_A_WORD = rf"(^|{_OTHER})", rf"($|{_OTHER})"
_BEFORE_A_NUMBER = r"(^|[^\pL\pN\pM.,]|(^|\PN)[.,])"
_AFTER_A_NUMBER = r"($|[^\pL\pN\pM.,]|[.,]($|\PN))"


def are_forms_of(word: str, texts: Strings, *, in_any_case: bool = False) -> Array:
    """Which texts are the word, or have it between punctuation. 5 is not in 3.5, and a comma is in nothing else."""
    if not any(map(str.isalnum, word)) or len(word) > _LONGEST_PATTERN:
        return as_numpy(pc.equal(texts, string(word)))
    before = _BEFORE_A_NUMBER if word[0].isdigit() else _BEFORE_A_WORD if word[0].isalnum() else ""
    after = _AFTER_A_NUMBER if word[-1].isdigit() else _AFTER_A_WORD if _goes_on(word[-1]) else ""
    exactly = "".join(f"\\x{{{ord(character):x}}}" for character in word)
    return as_numpy(pc.match_substring_regex(texts, before + exactly + after, ignore_case=in_any_case))


def pattern_for_names(words: list[str]) -> re.Pattern[str]:
    """For file names and the history, where it costs nothing to take out more: in any case, and next to digits too."""

    def pattern(word: str) -> str:
        before, after = (r"\d" if end.isdigit() else r"[^\W\d_]" for end in (word[0], word[-1]))
        return f"(?<!{before}){re.escape(word)}(?!{after})"

    return re.compile("|".join(map(pattern, sorted(words, key=len, reverse=True))), re.IGNORECASE)


def _goes_on(last: str) -> bool:
    """Whether a letter after this character would make another word of it."""
    return category(last)[0] in "LNM"
