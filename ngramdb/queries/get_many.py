"""Bulk look-ups."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.cuts import Cuts
from ngramdb.base.errors import InputError
from ngramdb.base.numbers import Count
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Settings
from ngramdb.counts.buffered import last_path_before
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables import vocab
from ngramdb.db.trie.bulk_lookup import find_levels
from ngramdb.operations.handle import Handle
from ngramdb.text.query_parser import QueryParser
from ngramdb.text.sentences import Sentence, Sentences, from_python
from ngramdb.text.vocabulary import aliased

_NGRAMS_A_BLOCK = 2**18


def get_many(store: Handle, ngrams: Iterable[Sentence]) -> list[Count]:
    if isinstance(ngrams, str):
        raise InputError("get_many takes a list of n-grams, not one string")
    with store.database.reading() as parts:
        return _get_many(parts, store.parser(parts.records), ngrams)


def _get_many(parts: Parts, parser: QueryParser, ngrams: Iterable[Sentence]) -> list[Count]:
    results: list[Count] = []
    items = iter(ngrams)
    while some := list(islice(items, _NGRAMS_A_BLOCK)):
        if parser.settings.prose:
            for text in (ngram for ngram in some if isinstance(ngram, str)):
                parser.refuse_a_pattern(text)
        counts = np.zeros(len(some), parser.settings.count_dtype)
        for positions, block in from_python(some, parser.tokenizer, partial(vocab.spell, parts.records), strict=False):
            counts[positions] = _counts_of(parts, parser, block)
        results += counts.tolist()
    return results


def _counts_of(parts: Parts, parser: QueryParser, ngrams: Sentences) -> Array:
    settings = parser.settings
    if ngrams.lengths.max(initial=0) > settings.order:
        raise parser.too_long(next(words for words in ngrams.as_lists() if len(words) > settings.order))
    words, (ranks,) = merge_word_lists([aliased(ngrams.words, parser.aliases)], Resources(most_threads=1))
    ngrams = Sentences(words, ranks.take(ngrams.ids), ngrams.lengths)
    counts, part_of_row = np.zeros(len(ngrams.lengths), settings.count_dtype), _parts_of(ngrams, parts.cuts)
    for part in np.unique(part_of_row).tolist():
        rows = part_of_row == part
        own = replace(ngrams, ids=ngrams.ids[np.repeat(rows, ngrams.lengths)], lengths=ngrams.lengths[rows])
        counts[rows] = _in_one_part(parts[part], own, settings)
    return counts


def _parts_of(ngrams: Sentences, cuts: Cuts) -> Array:
    """`Cuts.part_of` of each n-gram, whose words are sorted. Paths are compared as pairs of ids in one number."""
    if not cuts.starts:
        return np.zeros(len(ngrams.lengths), np.int64)
    starts, ids = bounds_of(ngrams.lengths)[:-1], np.append(ngrams.ids, [0, 0])
    second = np.where(ngrams.lengths > 1, ids.take(starts + 1), -1)
    before_cuts = [last_path_before(ngrams.words, start) for start in cuts.starts]
    paths: Array = (ids.take(starts).astype(np.int64) << 32) + second
    return np.searchsorted(np.array([(own[0] << 32) + own[1] for own in before_cuts], np.int64), paths)


def _in_one_part(connection: Connection, ngrams: Sentences, settings: Settings) -> Array:
    used = np.flatnonzero(np.bincount(ngrams.ids))
    word_ids = np.empty(len(ngrams.words), np.int64)
    word_ids[used] = vocab.find_ids(connection, ngrams.words.take(used))

    # Each n-gram is a chain of nodes: level by level, those that reach it, with their places in the level above.
    starts, reaching, levels = bounds_of(ngrams.lengths), [np.arange(len(ngrams.lengths))], []
    for depth in range(ngrams.lengths.max(initial=0)):
        going_on = np.flatnonzero(ngrams.lengths[reaching[-1]] > depth)
        reaching.append(reaching[-1][going_on])
        levels.append((going_on * bool(depth), word_ids[ngrams.ids[starts[reaching[-1]] + depth]]))
    counts = np.zeros(len(ngrams.lengths), settings.count_dtype)
    for rows, (_, found) in zip(reaching[1:], find_levels(connection, levels, settings.count_type), strict=True):
        counts[rows] = found
    return counts
