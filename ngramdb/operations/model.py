"""The store's counts as a language model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ngramdb.arrays import strings
from ngramdb.counting.lexicon import sorted_distinct
from ngramdb.db.database import Database
from ngramdb.db.scan import load_trie
from ngramdb.db.traversal import load_top
from ngramdb.errors import RefusedError
from ngramdb.lm.estimate import Recipe, estimate
from ngramdb.lm.model import LanguageModel
from ngramdb.text.reader import TextReader
from ngramdb.text.vocabulary import restricted


def estimate_model(database: Database, recipe: Recipe, vocab: Sequence[str] | None) -> LanguageModel:
    """With a vocabulary, other words count as the unknown word."""
    order = len(recipe.smoothings)
    with database.snapshot() as snapshot:
        settings = snapshot.settings
        if not any(totals.tokens for totals in snapshot.totals[:order]):
            raise RefusedError(f"there are no counts up to order {order} to estimate a model from")
        (stored, index_by_id), unigrams = load_top(snapshot)
        if vocab is not None:
            stored, _ = restricted(stored, replace(settings, vocab=tuple(vocab), aliases={}))
        certain = strings([*settings.special_words, *((settings.vocab or ()) if vocab is None else vocab)])
        words, ranks = sorted_distinct(pa.concat_arrays([stored, certain]))
        trie = load_trie(snapshot, ranks[index_by_id], unigrams, order)
        was_pruned = (snapshot.state.lowest_pruned_order or order + 1) <= order
    in_vocabulary = np.zeros(len(words), bool)
    in_vocabulary[ranks[len(stored) :]] = True
    levels = list((trie if vocab is None else trie.merged()).levels)
    del trie
    tables = estimate(words, in_vocabulary, levels, settings, recipe, was_pruned=was_pruned)
    return LanguageModel(tables, TextReader(settings))
