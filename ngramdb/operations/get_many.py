"""Bulk look-ups."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, as_numpy, bounds_of
from ngramdb.base.errors import InputError
from ngramdb.base.numbers import Count
from ngramdb.db import vocab
from ngramdb.db.bulk_lookup import find_levels
from ngramdb.db.connection import Connection
from ngramdb.operations.handle import Handle
from ngramdb.operations.queries import QueryParser
from ngramdb.text.sentences import Sentence, Sentences, from_python
from ngramdb.text.vocabulary import aliased

_NGRAMS_A_BLOCK = 2**18


def get_many(store: Handle, ngrams: Iterable[Sentence]) -> list[Count]:
    if isinstance(ngrams, str):
        raise InputError("get_many takes a list of n-grams, not one string")
    with store.database.reading() as connection:
        return _get_many(connection, store.parser(connection), ngrams)


def _get_many(connection: Connection, parser: QueryParser, ngrams: Iterable[Sentence]) -> list[Count]:
    results: list[Count] = []
    items = iter(ngrams)
    while some := list(islice(items, _NGRAMS_A_BLOCK)):
        counts = np.zeros(len(some), parser.settings.count_type)
        for positions, block in from_python(some, parser.tokenizer, partial(vocab.spell, connection), strict=False):
            counts[positions] = _counts_of(connection, parser, block)
        results += counts.tolist()
    return results


def _counts_of(connection: Connection, parser: QueryParser, ngrams: Sentences) -> Array:
    settings = parser.settings
    if ngrams.lengths.max(initial=0) > settings.order:
        raise parser.too_long(next(words for words in ngrams.as_lists() if len(words) > settings.order))
    words = aliased(ngrams.words, parser.aliases)
    in_order = as_numpy(pc.sort_indices(words))
    word_ids = np.empty(len(words), np.int64)
    word_ids[in_order] = vocab.find_ids(connection, words.take(in_order))

    # Each n-gram is a chain of nodes: level by level, those that reach it, with their places in the level above.
    starts, reaching, levels = bounds_of(ngrams.lengths), [np.arange(len(ngrams.lengths))], []
    for depth in range(ngrams.lengths.max(initial=0)):
        going_on = np.flatnonzero(ngrams.lengths[reaching[-1]] > depth)
        reaching.append(reaching[-1][going_on])
        levels.append((going_on * bool(depth), word_ids[ngrams.ids[starts[reaching[-1]] + depth]]))
    counts = np.zeros(len(ngrams.lengths), settings.count_type)
    for rows, (_, found) in zip(reaching[1:], find_levels(connection, levels, settings.count_type), strict=True):
        counts[rows] = found
    return counts
