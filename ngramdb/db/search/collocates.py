"""The words that stand near a word more often than chance would have it."""

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.numbers import Count
from ngramdb.base.results import Collocate
from ngramdb.base.settings import Association
from ngramdb.db.access.readers import FileReader, StoreReader
from ngramdb.db.search.matching import matching, word_ids_of
from ngramdb.db.search.ranking import log_likelihood_ratio
from ngramdb.db.search.word_counts import WordCounts
from ngramdb.db.trie.rows import NodeRows
from ngramdb.text.query_parser import ANY_WORD, Slot


def collocates(
    store_reader: StoreReader, word: str, offsets: list[int], measure: Association, n: int, min_count: Count
) -> list[Collocate]:
    """The word's n best collocates. `offsets` are the places that count, from the word: -1 is just before it."""
    words = WordCounts(store_reader)
    together = np.zeros(len(words.counts))
    for part, reader in enumerate(store_reader.each):
        for offset in offsets:
            if offset < 0 or part in store_reader.cuts.parts_under([word]):
                word_ids, counts = _at_offset(reader, word, offset, words.unigrams[part])
                together += np.bincount(words.indexes[part].take(word_ids), counts, len(together))
    found = np.flatnonzero((together > 0) & (together >= min_count) & words.is_word)
    word_count, others = words.of(np.repeat(words.index_of(word), len(found))), words.of(found)
    if measure == "logdice":
        scores = 14 + np.log2(2 * together[found] / (word_count + others))
    elif measure == "llr":
        scores = _signed_llr(together[found], together[words.is_word].sum(), others, words.total)
    else:
        # Each occurrence has that many places for a collocate, so this is what one place would have seen.
        scores = np.log2(together[found] / len(offsets) * words.total / (word_count * others))
    best = np.flatnonzero(scores >= np.sort(scores)[-n:][:1]) if len(found) else found
    count_type = store_reader.settings.count_type
    rows = map(
        Collocate, words.spell(found[best]), map(count_type, together[found[best]]), scores[best].tolist(), strict=True
    )
    return sorted(rows, key=lambda row: (-row.score, -row.count, row.word))[:n]


def _signed_llr(together: Array, places: float, others: Array, total: float) -> Array:
    """The log-likelihood ratio, below 0 where a collocate is rarer than by chance.

    Its 2x2 table has all words of the text: within the word's windows or not, and the collocate or not.
    The windows of a very frequent word overlap, and may have more places than the text. Then only a share counts.
    """
    share = min(1, total / 2 / max(places, 1))
    within, inside = np.minimum(together * share, others), np.full(len(together), places * share)
    signed: Array = np.sign(within * total - inside * others) * log_likelihood_ratio(within, inside, others, total)
    return signed


def _at_offset(reader: FileReader, word: str, offset: int, unigrams: NodeRows) -> tuple[Array, Array]:
    """The ids of the words that stand at that offset from the word, and how often. An id may come more than once."""
    gap, order = [ANY_WORD] * abs(offset), abs(offset) + 1
    levels = matching(reader, [Slot(word), *gap] if offset > 0 else [*gap, Slot(word)])
    rows = levels[order]
    return rows.word_id if offset > 0 else word_ids_of(reader, order, rows, {1: unigrams})[0], rows.counts
