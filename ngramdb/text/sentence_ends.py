"""Whether a sentence ends between two words of prose.

`sentencex` is shown only those two. In a whole paragraph, one stray quote or bracket makes it miss all later ends, and
its answers would depend on where a block was cut.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sentencex import segment

from ngramdb.text.tokenizer import UNICODE_SPACES

_OPENERS = "\"'([{<_*`-\u2014\u2018\u201c\u201e«»\u2039\u203a「『\uff08¿¡"
_CLOSERS = "\"')]}>_*`-\u2014\u2019\u201c\u201d«»\u2039\u203a」』\uff09"
_TITLES = frozenset(["Dr.", "Mr.", "Mrs.", "Ms.", "Prof."])
"""`sentencex` knows these, but ends a sentence before a word that often starts one, as in Dr. Who."""
_DASHES = frozenset("\u2013\u2014")
_ASCII = bytes(range(128))
_LETTERS = re.compile(r"[^\W_]+")
_MARKS_THAT_NEED_NO_SPACE = "。\uff01\uff1f\uff61।።"


class SentenceEnds:
    """Finds the ends of sentences. None ends within a protected token, or with one."""

    def __init__(self, tokens: Sequence[str]) -> None:
        marks = "".join(mark for mark in _MARKS_THAT_NEED_NO_SPACE if not any(mark in token[:-1] for token in tokens))
        self._word = re.compile(rf"[^\s{UNICODE_SPACES}{marks}]*[\0{marks}]|[^\s{UNICODE_SPACES}{marks}]+", re.ASCII)
        self._respellings = [(space.encode(), b" ") for space in UNICODE_SPACES]
        self._respellings += [(mark.encode(), f"{mark} ".encode()) for mark in marks]
        self._after: dict[str, tuple[str, ...]] = {}
        """For each word of a token, what may follow it."""
        for token in tokens:
            for word, following in pairwise([*token.split(), ""]):
                self._after[word] = (*self._after.get(word, ()), following)

    def spaced(self, data: bytes) -> bytes:
        """Makes all spaces plain, and puts one after each full stop of the scripts that write none."""
        beyond_ascii = b"" if data.isascii() else data.translate(None, _ASCII)  # As a rule, far less to search.
        for old, new in self._respellings:
            data = data.replace(old, new) if old in beyond_ascii else data
        return data

    def words_in(self, text: str) -> Iterator[re.Match[str]]:
        """Finds the words that `spaced` would leave between spaces, with their places in the unchanged text."""
        return self._word.finditer(text)

    def between(self, before: str, after: str) -> bool:
        closed = before.lstrip(_OPENERS)
        word = closed.rstrip(_CLOSERS)
        following = letters[0] if (letters := _LETTERS.search(after)) else "A"
        if word.endswith(("!", "?")) and after in _DASHES:  # Speech, in Russian and other languages.
            return False
        if word in _TITLES or after.startswith(self._after.get(word, ())):
            return False
        is_speech, is_abbreviation = word != closed and word.endswith(("!", "?")), word[-3:-2] == "." != word[-2:-1]
        if (is_speech or is_abbreviation) and following[0].islower():  # As in: "Why?" he asked, i.e. doubted.
            return False
        if word == "i.":  # As chat spells "I". It would be taken for an initial.
            return True
        # At the very start, a number with a full stop would be taken for the label of a list's item.
        return bool(segment("en", f"and {word} {following}")[-1] == following)

    def last_sentence(self, text: str) -> str:
        paragraph = re.split(rb"\n\s*\n", self.spaced(text.encode(errors="replace")))[-1]
        words = [word.decode() for word in paragraph.split()]
        ends = (at for at in range(len(words) - 1, 0, -1) if not words[at - 1].isalnum())
        return " ".join(words[next((at for at in ends if self.between(words[at - 1], words[at])), 0) :])
