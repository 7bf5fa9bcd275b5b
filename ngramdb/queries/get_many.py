"""Bulk look-ups."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from ngramdb.base.errors import InputError
from ngramdb.base.numbers import Count
from ngramdb.base.resources import Resources
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.db.store import Store
from ngramdb.text.query_parser import QueryParser
from ngramdb.text.sentences import Sentence, Sentences, from_python
from ngramdb.text.vocabulary import aliased

_NGRAMS_A_BLOCK = 2**18


def get_many(store: Store, ngrams: Iterable[Sentence]) -> list[Count]:
    if isinstance(ngrams, str):
        raise InputError("get_many takes a list of n-grams, not one string")
    results: list[Count] = []
    with store.read() as snapshot:
        parser, unread = snapshot.parser, iter(ngrams)
        while asked := list(islice(unread, _NGRAMS_A_BLOCK)):
            if parser.settings.prose:
                for text in (ngram for ngram in asked if isinstance(ngram, str)):
                    parser.refuse_a_pattern(text)
            counts = np.zeros(len(asked), parser.settings.count_type)
            for positions, block in from_python(asked, parser.tokenizer, snapshot.spell, strict=False):
                counts[positions] = snapshot.counts_of(_over_sorted_words(parser, block))
            results += counts.tolist()
    return results


def _over_sorted_words(parser: QueryParser, ngrams: Sentences) -> Sentences:
    order = parser.settings.order
    if ngrams.lengths.max(initial=0) > order:
        raise parser.too_long(next(words for words in ngrams.as_lists() if len(words) > order))
    words, (ranks,) = merge_word_lists([aliased(ngrams.words, parser.aliases)], Resources(most_threads=1))
    return Sentences(words, ranks.take(ngrams.ids), ngrams.lengths)
