"""Cutting known tokens out of running text."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Any

from ahocorasick_rs import AhoCorasick, MatchKind

from ngramdb.base.errors import NotUnicodeError
from ngramdb.base.settings import SURROGATE


class TokenTrie:
    """A set of tokens that splits text at them: the leftmost match first, and the longest one there.

    >>> TokenTrie(["[CLS]"]).split("[CLS] hi")
    ['[CLS]', ' hi']
    """

    def __init__(self, tokens: Iterable[str] = ()) -> None:
        self._tokens: dict[str, None] = {}
        self._automaton: AhoCorasick | None = None
        self.update(tokens)

    def add(self, token: str) -> None:
        """Adds a token. The empty string is ignored."""
        if token and token not in self._tokens:
            if SURROGATE.search(token):
                raise NotUnicodeError(token)
            self._tokens[token] = None
            self._automaton = None

    def update(self, tokens: Iterable[str] = ()) -> None:
        """Adds tokens. A lone string is one token, not its characters."""
        for token in [tokens] if isinstance(tokens, str) else tokens:
            self.add(token)

    def split(self, text: str) -> list[str]:
        """Splits the text into the tokens and the text between them, which join back into `text`."""
        return [piece for piece in self.partition(text) if piece]

    @staticmethod
    def cut_text(text: str, offsets: Iterable[int]) -> list[str]:
        """Cuts the text at the offsets. One that is not beyond those before it is passed over."""
        cuts = accumulate([0, *offsets, len(text)], max)
        return [piece for start, end in pairwise(cuts) if (piece := text[start:end])]

    def partition(self, text: str) -> list[str]:
        """Like `split`, but with the empty gaps kept, so that the tokens stand at the odd indexes."""
        if not self._tokens:
            return [text]
        if self._automaton is None:
            self._automaton = AhoCorasick(list(self._tokens), matchkind=MatchKind.LeftmostLongest, store_patterns=False)
        pieces: list[str] = []
        at = 0
        try:
            matches = self._automaton.find_matches_as_indexes(text)
        except UnicodeEncodeError:
            raise NotUnicodeError(text) from None
        for _, start, end in matches:
            pieces += text[at:start], text[start:end]
            at = end
        pieces.append(text[at:])
        return pieces

    @property
    def data(self) -> dict[str, Any]:
        """A copy of the tokens as nested dictionaries by character, where `"": 1` ends a token."""
        root: dict[str, Any] = {}
        for token in self._tokens:
            node = root
            for character in token:
                node = node.setdefault(character, {})
            node[""] = 1
        return root

    def __contains__(self, token: object) -> bool:
        return token in self._tokens

    def __len__(self) -> int:
        return len(self._tokens)

    def __iter__(self) -> Iterator[str]:
        return iter(self._tokens)

    def __reduce__(self) -> tuple[type[TokenTrie], tuple[list[str]]]:
        return type(self), (list(self._tokens),)
