"""Scores with KenLM's binary model as it lies in memory, which as a rule is a mapped file."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.settings import UNK
from ngramdb.base.strings import Strings, strings
from ngramdb.lm.estimate.words import CAPITAL_UNK
from ngramdb.lm.formats import kenlm_layout as layout
from ngramdb.lm.formats.decimals import LOG_ZERO
from ngramdb.lm.probing import ProbingTable
from ngramdb.lm.tables import NO_BACKOFF, UNLISTED
from ngramdb.lm.word_index import WORD_ENTRY, WordIndex, hashes_of

_OTHER_LAYOUTS = {1: "rest-cost", 2: "trie", 3: "quantised trie", 4: "compressed trie", 5: "quantised, compressed trie"}
_UNKNOWN_HASHES = hashes_of(strings([UNK, CAPITAL_UNK]))
_MOST_SLOTS_AN_NGRAM = 1000


class KenlmModel:
    """A model in KenLM's probing format, used up to the order `highest`."""

    def __init__(self, data: Array, name: str, highest: int = MAX_ORDER) -> None:
        self.name, self._data, self._highest, self._taken = name, data, highest, 0
        multiplier, has_words, counts = self._read_header()
        _, words = layout.VOCABULARY_HEAD.unpack(self._take(layout.VOCABULARY_HEAD.size).data)

        def table(ngrams: int, kind: np.dtype[np.void]) -> ProbingTable:
            slots = self._take(layout.slots_for(ngrams, multiplier), kind)
            return ProbingTable(slots, ngrams, name, may_have_more=kind == layout.MIDDLE)

        self._index = WordIndex(table(counts[0], WORD_ENTRY))
        self._unigrams = self._take(counts[0] + 1, layout.UNIGRAM)[:words]
        tables = [*(table(ngrams, layout.MIDDLE) for ngrams in counts[1:-1]), table(counts[-1], layout.TOP)]
        if not 0 < words == len(self._unigrams):
            raise self._damaged("the number of its words is wrong")
        # Nothing else shows that the tables are where the header says.
        rest = data[self._taken :]
        word_ends, starts_with_unk = len(rest) - np.count_nonzero(rest), rest[:6].tobytes().lower() == b"<unk>\0"
        if word_ends != (words if has_words else 0) or (has_words and not starts_with_unk):
            raise InputError(f"{name} is cut short or damaged: it does not end in the list of its words")
        self.sizes = [size for size in counts[:highest] if size]
        self._tables = tables[: highest - 1]
        self._unknown = -1 if abs(self._unigrams["prob"][0]) == -layout.LOG_OF_A_MISSING_UNK else 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the file's bytes once. By default, each table would be another copy."""
        return KenlmModel, (self._data, self.name, self._highest)

    @property
    def order(self) -> int:
        return len(self.sizes)

    def word_ids(self, words: Strings) -> Array:
        hashes = hashes_of(words)
        ids = self._index.ids_of(hashes)
        if not -1 <= ids.min(initial=0) <= ids.max(initial=0) < len(self._unigrams):
            raise self._damaged("a word's id is out of range")
        ids[(hashes == _UNKNOWN_HASHES[0]) | (hashes == _UNKNOWN_HASHES[1])] = self._unknown
        return ids

    def ending_at(self, tokens: Array) -> Iterator[tuple[Array, Array]]:
        """See `Scorable`. It looks up only the n-grams whose suffix and context were found."""
        is_found = tokens >= 0
        yield self._values(self._unigrams.take(tokens), is_found)
        keys, terms = tokens.astype(np.uint64), layout.word_terms(tokens)
        for before, table in enumerate(self._tables, 1):
            keys[before:] = layout.with_a_word_before(keys[before:], terms[:-before])
            ends = (is_found[1:] & is_found[:-1]).nonzero()[0] + 1
            entries, is_found = np.zeros(len(tokens), table.slots.dtype), np.zeros(len(tokens), bool)
            found, is_found[ends] = table.find(keys.take(ends))
            entries.put(ends, found)
            yield self._values(entries, is_found)

    def _values(self, entries: Array, is_found: Array) -> tuple[Array, Array]:
        """Decodes log-probabilities and back-offs. The signs are flags, and -99 is a probability of zero."""
        prob = np.where(is_found, -np.abs(entries["prob"]), UNLISTED)
        prob[prob <= LOG_ZERO] = -np.inf
        if entries.dtype == layout.TOP:
            return prob, prob[:0]
        backoff = np.where(is_found, entries["backoff"], NO_BACKOFF)
        if not np.abs(backoff).max(initial=0) < -LOG_ZERO:
            if not (backoff < -LOG_ZERO).all():
                raise self._damaged("a back-off weight is not a number, or is too large")
            backoff[backoff <= LOG_ZERO] = -np.inf
        return prob, backoff

    def _read_header(self) -> tuple[float, bool, list[int]]:
        if self._take(len(layout.MAGIC)).tobytes() != layout.MAGIC:
            raise InputError(f"{self.name} is of another version of KenLM's format, or was not written to its end")
        if self._take(len(layout.TEST_VALUES)).tobytes() != layout.TEST_VALUES:
            raise self._damaged("or it was built on a machine with other numbers")
        order, multiplier, kind, has_words, _ = layout.PARAMETERS.unpack(self._take(layout.PARAMETERS.size).data)
        if kind in _OTHER_LAYOUTS:
            raise InputError(
                f"{self.name} has KenLM's {_OTHER_LAYOUTS[kind]} layout, and ngramdb reads only the probing one;"
                " use the ARPA file that it was made from"
            )
        if kind != layout.PROBING or not (2 <= order <= MAX_ORDER and 1 < multiplier < _MOST_SLOTS_AN_NGRAM):
            raise self._damaged("its header makes no sense")
        counts = self._take(order, np.dtype("<u8")).tolist()
        self._taken = layout.header_bytes(order)
        return multiplier, bool(has_words), counts

    def _take(self, items: int, kind: np.dtype[Any] | None = None) -> Array:
        start, self._taken = self._taken, self._taken + items * (kind.itemsize if kind else 1)
        if self._taken > len(self._data):
            raise InputError(
                f"{self.name} is cut short or damaged: its header asks for more than {len(self._data):,} bytes"
            )
        return self._data[start : self._taken].view(kind or np.uint8)

    def _damaged(self, problem: str) -> InputError:
        return InputError(f"{self.name} is damaged ({problem})")
