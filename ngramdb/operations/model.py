"""The store as a language model: its counts, through the CTE, to the estimator."""

from collections.abc import Iterable

from ngramdb.base.settings import Name, ReadOptions
from ngramdb.db.store import Store
from ngramdb.lm.estimate.estimator import estimate
from ngramdb.lm.estimate.words import in_model_words
from ngramdb.lm.model import LanguageModel
from ngramdb.lm.options import Recipe
from ngramdb.lm.workspace import Workspace
from ngramdb.text.reader import TextReader
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.wordlists import read_vocab


def estimate_model(
    store: Store, recipe: Recipe, vocab: Name | Iterable[str] | None, reading: ReadOptions
) -> LanguageModel:
    """With a vocabulary, other words count as the unknown word."""
    words = None if vocab is None else read_vocab(vocab, Tokenizer(store.settings), reading)
    with Workspace(store.resources) as workspace:
        with store.read(in_bulk=True) as snapshot:
            workspace.most_ngrams = ngrams = snapshot.ngrams(recipe.order)
            counts = snapshot.counts(recipe.order).with_progress(ngrams, store.resources.progress)
            model_counts = in_model_words(counts, recipe, workspace, words)
            del counts  # It holds the store's words, and their ids.
            settings, lowest_pruned_order = snapshot.settings, snapshot.state.lowest_pruned_order
        was_pruned = lowest_pruned_order is not None and lowest_pruned_order <= recipe.order
        model = estimate(model_counts, recipe, "pruned" if was_pruned else "unknown")
    return LanguageModel(model, TextReader(settings), store.resources)
