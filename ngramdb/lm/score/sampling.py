"""Random sentences from a model, many side by side.

A word is drawn from the listed children of one of the contexts, chosen by their mass and the back-off weights above
them. If a longer context lists the word too, backing off would not have reached it, and it is drawn again.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ngramdb.base.arrays import Array, bounds_of, sort_order
from ngramdb.base.errors import RefusedError
from ngramdb.base.settings import BOS, EOS
from ngramdb.base.strings import Strings, strings
from ngramdb.lm.tables import BackoffTables, from_logs

_SENTENCES_AT_ONCE = 2**12
_MOST_DRAWS_AT_ONCE = 2**18
_MOST_ROUNDS = 64


def sample(
    tables: BackoffTables, how_many: int, start: Array, max_words: int, rng: np.random.Generator
) -> Iterator[Strings]:
    """Yields each random sentence's words after those of `start`, without the end mark."""
    sampler = _SentenceSampler(tables, rng)
    for done in range(0, how_many, _SENTENCES_AT_ONCE):
        size = min(how_many - done, _SENTENCES_AT_ONCE)
        sentence, word = sampler.sentences(size, start, max_words)
        words, bounds = tables.words.take(word.take(sort_order(sentence))), bounds_of(np.bincount(sentence, None, size))
        yield from (words[first:end] for first, end in pairwise(bounds))


class _SentenceSampler:
    """Draws many sentences at once. `contexts[n, i]` is the row of sentence i's last n words, or -1."""

    def __init__(self, tables: BackoffTables, rng: np.random.Generator) -> None:
        self._finder, self._orders, self._rng = tables.finder, tables.trimmed().orders, rng
        bos, self._eos = self._finder.word_ids(strings([BOS, EOS]))
        self._mass_before = [
            np.append(0, np.cumsum(from_logs(entries.log_prob) * (entries.word != bos))) for entries in self._orders
        ]

    def sentences(self, size: int, start: Array, max_words: int) -> tuple[Array, Array]:
        """Draws `size` sentences. Returns the sentence and the id of each word drawn."""
        contexts = np.full((len(self._orders), size), -1)
        contexts[0] = 0
        for word in start:
            contexts = self._after(contexts, np.full(size, word))
        going_on, drawn = np.arange(size), [np.zeros((2, 0), np.int64)]
        for _ in range(max_words):
            words = self._next_words(contexts)
            stay = words != self._eos
            going_on, contexts = going_on[stay], self._after(contexts[:, stay], words[stay])
            drawn.append(np.stack([going_on, words[stay]]))
            if not len(going_on):
                break
        sentence, word = np.concatenate(drawn, axis=1)
        return sentence, word

    def _after(self, contexts: Array, words: Array) -> Array:
        longer = (self._finder.children(length + 1, contexts[length], words) for length in range(1, len(contexts) - 1))
        return np.stack([contexts[0], words, *longer][: len(contexts)])

    def _next_words(self, contexts: Array) -> Array:
        """Draws a word for each sentence. One whose draws are rejected gets twice as many in the next round."""
        words, pending = np.full(contexts.shape[1], -1), np.arange(contexts.shape[1])
        for rounds in range(_MOST_ROUNDS):
            trying = np.repeat(pending, max(min(2**rounds, _MOST_DRAWS_AT_ONCE // len(pending)), 1))
            drawn, is_accepted = self._draw(contexts[:, trying])
            words[trying[is_accepted]] = drawn[is_accepted]
            pending = np.flatnonzero(words < 0)
            if not len(pending):
                return words
        raise RefusedError("the model has a context after which it gives no word a probability")

    def _draw(self, contexts: Array) -> tuple[Array, Array]:
        floors, masses, weights = (np.zeros(contexts.shape) for _ in range(3))
        backoff = np.ones(contexts.shape[1])
        for length in reversed(range(len(contexts))):
            first, end = map(self._mass_before[length].take, self._orders[length].children_of(contexts[length]))
            floors[length], masses[length], weights[length] = first, end - first, backoff * (end - first)
            if length:
                backoff = backoff * from_logs(self._orders[length - 1].at(contexts[length])[1])
        totals = np.cumsum(weights, axis=0)
        chosen = np.minimum((totals <= self._rng.random(len(backoff)) * totals[-1]).sum(axis=0), len(contexts) - 1)
        words, is_accepted = np.zeros(len(backoff), np.int64), totals[-1] > 0
        for length, entries in enumerate(self._orders):
            if length:
                rows = self._finder.children(length + 1, contexts[length], words)
                is_accepted &= (chosen >= length) | np.isnan(entries.at(rows)[0])
            draws = np.flatnonzero(chosen == length)
            target = floors[length, draws] + self._rng.random(len(draws)) * masses[length, draws]
            words[draws] = entries.word.take(self._mass_before[length].searchsorted(target, "right") - 1, mode="clip")
        return words, is_accepted
