"""The store's counts as a language model."""

from collections.abc import Sequence

from ngramdb.base.errors import RefusedError
from ngramdb.db.database import Database
from ngramdb.db.scan import load_trie
from ngramdb.db.traversal import load_top
from ngramdb.lm.estimate import Recipe, estimate
from ngramdb.lm.fitness import History
from ngramdb.lm.model import LanguageModel
from ngramdb.lm.words import in_model_words
from ngramdb.text.reader import TextReader


def estimate_model(database: Database, recipe: Recipe, vocab: Sequence[str] | None) -> LanguageModel:
    """With a vocabulary, other words count as the unknown word."""
    order = len(recipe.smoothings)
    with database.snapshot() as snapshot:
        settings = snapshot.settings
        if not any(totals.tokens for totals in snapshot.totals[:order]):
            raise RefusedError(f"there are no counts up to order {order} to estimate a model from")
        (words, index_by_id), unigrams = load_top(snapshot)
        levels = list(load_trie(snapshot, index_by_id, unigrams, order).levels)
        state = snapshot.state
    history = History((state.lowest_pruned_order or order + 1) <= order, state.sentences, state.words)
    counts = in_model_words(words, levels, settings, vocab, like_srilm=recipe.like_srilm)
    return LanguageModel(estimate(counts, recipe, history), TextReader(settings))
