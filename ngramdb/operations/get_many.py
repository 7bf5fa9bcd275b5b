"""Bulk look-ups."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, as_numpy
from ngramdb.base.settings import Count
from ngramdb.counts.batch import chains
from ngramdb.counts.windows import line_windows
from ngramdb.db import vocab
from ngramdb.db.bulk_lookup import find_levels
from ngramdb.db.connection import Connection
from ngramdb.operations.queries import QueryParser
from ngramdb.text.sentences import Sentence, Sentences, from_python
from ngramdb.text.vocabulary import aliased

_NGRAMS_A_BLOCK = 2**18


def get_many(connection: Connection, parser: QueryParser, ngrams: Iterable[Sentence]) -> list[Count]:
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

    steps = list(chains(line_windows(ngrams).rows(settings.order)))
    levels = ((step.parent, word_ids[step.word]) for step in steps)
    counts = np.zeros(len(ngrams.lengths), settings.count_type)
    for step, (_, found) in zip(steps, find_levels(connection, levels, settings.count_type), strict=True):
        counts[step.row] = found
    return counts
