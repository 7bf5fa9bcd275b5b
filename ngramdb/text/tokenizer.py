"""What a word is. Queries and bulk text both go by these rules."""

import re
import unicodedata

from unicode_segmentation_rs import unicode_words

from ngramdb.base.errors import InputError, NotUnicodeError, quoted
from ngramdb.base.settings import BOS, EOS, FIELD, MAX_WORD_BYTES, SURROGATE, Settings
from ngramdb.text.trie import TokenTrie

NOT_IN_A_WORD = r"[\x00\t-\r ]"
UNICODE_SPACES = "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_BOM, _SOFT_HYPHEN = "\ufeff", "\xad"
_OUTER_UNDERSCORES = re.compile(r"_(?:(?<!\S_)_*|_*(?!\S))")
"""Underscores at either end of a word. The pattern starts with a plain character, which is found far faster."""


class Tokenizer:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        stored_tokens = [token.replace(" ", "_") for token in settings.tokens]
        self.protected = frozenset([*settings.special_words, *stored_tokens])
        self.has_phrases = any(" " in token for token in settings.tokens)
        """Whether a protected token holds a space."""

        # Verbatim text is cut only at white space. An unknown word such as UNK is not cut out of DRUNK.
        cuts_words = not settings.verbatim or settings.chars or bool(settings.tokens)
        looks_like_markup = not settings.unk[0].isalnum() and not settings.unk[-1].isalnum()
        markup = [BOS, EOS, settings.unk] if looks_like_markup else [BOS, EOS]
        cut_out = markup if cuts_words else []
        self._trie = TokenTrie([*cut_out, *settings.tokens, *stored_tokens])
        whole = [re.escape(word) for word in settings.special_words if word not in self._trie]
        self._whole_words = re.compile(rf"(?<!\S)({'|'.join(whole)})(?!\S)", re.ASCII) if whole else None
        self._may_be_plain = not (settings.chars or settings.tokens or settings.prose) and "<" in settings.unk
        self.keeps_spelling = settings.verbatim and not settings.lower
        self.keeps_text = self.keeps_spelling and not cuts_words

    def split(self, text: str) -> list[str]:
        # Most queries have nothing to normalise or cut out, and no white space but spaces.
        if self._may_be_plain and text.isascii() and text.isprintable() and "<" not in text:
            return (text.lower() if self.settings.lower else text).split()
        return FIELD.findall(self.spaced(" ".join(self.fields(text)) if self.has_phrases else text))

    def fields(self, text: str) -> list[str]:
        """Normalises the text and splits it at spaces, with nothing cut out or lower-cased."""
        return FIELD.findall(self._normalised(text))

    def spaced(self, text: str) -> str:
        """The text with its words in their stored spelling and ASCII white space between them. Lines stay lines."""
        if self.keeps_text:
            return text
        text = self._normalised(text)
        while self.has_phrases and "  " in text:
            text = text.replace("  ", " ")
        if self._whole_words is None:
            return self._cut(text)
        pieces = self._whole_words.split(text)
        pieces[::2] = map(self._cut, pieces[::2])
        return "".join(pieces)

    def respell(self, word: str) -> str:
        """The stored spelling of a word that is never split again."""
        word = self.composed(word)
        return word if word in self.protected else self.lowered(word)

    def composed(self, text: str) -> str:
        if self.settings.prose:
            text = text.replace("\u2019", "'").replace(_SOFT_HYPHEN, "")
        return text if self.settings.verbatim else unicodedata.normalize("NFC", text)

    def lowered(self, text: str) -> str:
        # Some letters have a composed form only in lower case.
        return self.composed(text.lower()) if self.settings.lower else text

    def _normalised(self, text: str) -> str:
        if self.settings.verbatim or text.isascii():
            return text
        for space in UNICODE_SPACES:
            if space in text:
                text = text.replace(space, " ")
        return self.composed(text.replace(_BOM, ""))  # Files that were joined keep their marks.

    def _cut(self, text: str) -> str:
        pieces = self._trie.partition(text)
        if self.settings.prose:
            pieces[::2] = map(_without_punctuation, pieces[::2])
        if self.settings.lower:
            pieces[::2] = map(self.lowered, pieces[::2])
        if self.settings.chars:
            pieces[::2] = map(" ".join, pieces[::2])
        if self.has_phrases:
            pieces[1::2] = [token.replace(" ", "_") for token in pieces[1::2]]
        return " ".join(pieces)


def _without_punctuation(text: str) -> str:
    """Keeps only the words, by Unicode's rules, line by line. It also strips the underscores of `_emphasis_`."""
    lines = [line if line.isalpha() and line.isascii() else " ".join(unicode_words(line)) for line in text.split("\n")]
    words = "\n".join(lines)
    return _OUTER_UNDERSCORES.sub("", words) if "_" in words else words


def check_word(word: str) -> str:
    if not word or re.search(NOT_IN_A_WORD, word):
        raise InputError(f"{quoted(word)} is not a word: it is empty, or holds white space or a NUL")
    if SURROGATE.search(word):
        raise NotUnicodeError(word)
    if len(word.encode()) > MAX_WORD_BYTES:
        raise InputError(f"the word {quoted(word)} is longer than the limit of 1 MiB")
    return word
