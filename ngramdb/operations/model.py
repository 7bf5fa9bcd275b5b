"""The store as a language model: its counts, through the CTE, to the estimator."""

from collections.abc import Iterable

from ngramdb.base.settings import Name, ReadOptions
from ngramdb.db.trie.store_counts import stored_counts
from ngramdb.lm.estimate.estimator import estimate
from ngramdb.lm.estimate.words import in_model_words
from ngramdb.lm.model import LanguageModel
from ngramdb.lm.options import Recipe
from ngramdb.operations.handle import Handle
from ngramdb.text.reader import TextReader
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.wordlists import read_vocab


def estimate_model(
    store: Handle, recipe: Recipe, vocab: Name | Iterable[str] | None, reading: ReadOptions
) -> LanguageModel:
    """With a vocabulary, other words count as the unknown word."""
    words = None if vocab is None else read_vocab(vocab, Tokenizer(store.settings), reading)
    with store.database.snapshots() as snapshots:
        counts = in_model_words(stored_counts(snapshots, recipe.order), recipe, store.resources, words)
    was_pruned = (snapshots.state.lowest_pruned_order or recipe.order + 1) <= recipe.order
    tables = estimate(counts, recipe, store.resources, "pruned" if was_pruned else "unknown")
    return LanguageModel(tables, TextReader(snapshots.settings), store.resources)
