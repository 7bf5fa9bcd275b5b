"""The store as a language model: its counts, through the CTE, to the estimator."""

from collections.abc import Iterable

from ngramdb.base.settings import Name, ReadOptions
from ngramdb.db.store import Store
from ngramdb.lm.estimate.estimator import estimate
from ngramdb.lm.estimate.words import in_model_words
from ngramdb.lm.model import LanguageModel
from ngramdb.lm.options import Recipe
from ngramdb.text.reader import TextReader
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.wordlists import read_vocab


def estimate_model(
    store: Store, recipe: Recipe, vocab: Name | Iterable[str] | None, reading: ReadOptions
) -> LanguageModel:
    """With a vocabulary, other words count as the unknown word."""
    words = None if vocab is None else read_vocab(vocab, Tokenizer(store.settings), reading)
    with store.read(in_bulk=True) as snapshot:
        counts = in_model_words(snapshot.counts(recipe.order), recipe, store.resources, words)
        settings, lowest_pruned_order = snapshot.settings, snapshot.state.lowest_pruned_order
    was_pruned = lowest_pruned_order is not None and lowest_pruned_order <= recipe.order
    tables = estimate(counts, recipe, store.resources, "pruned" if was_pruned else "unknown")
    return LanguageModel(tables, TextReader(settings), store.resources)
