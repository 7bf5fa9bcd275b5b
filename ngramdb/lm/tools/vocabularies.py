"""A model with other words. These leave it to the caller to renormalise."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from ngramdb.base.resources import Resources
from ngramdb.base.strings import Strings, find_among_sorted, positions_in, strings
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.lm.columns import ModelColumns
from ngramdb.lm.normalising import are_predicted
from ngramdb.lm.tables import BackoffTables, from_logs, united
from ngramdb.text.vocabulary import aliased


def limited_to(tables: BackoffTables, words: Iterable[str], resources: Resources) -> BackoffTables:
    """Drops the n-grams that have any other word."""
    is_wanted = positions_in(tables.words, strings(words)) >= 0
    all_ngrams = [np.broadcast_to(True, entries.size).__getitem__ for entries in tables.orders[1:]]
    return ModelColumns.of(tables, resources).keeping(is_wanted, all_ngrams).loaded()


def with_words(tables: BackoffTables, words: Iterable[str], resources: Resources) -> BackoffTables:
    """Adds the words that the model lacks, with a probability of zero."""
    added = strings(words)
    tables = respelled_model(tables, tables.words, resources, added)
    unigrams, rows = tables.orders[0], positions_in(added, tables.words)
    unigrams.log_prob[rows[np.isnan(unigrams.log_prob[rows])]] = -np.inf
    return tables


def with_room_for_new_words(tables: BackoffTables, unknown_word: str) -> BackoffTables:
    """Shares the dropped words' mass, or at least the unknown word's, among the words without a probability.

    Where there is no unknown word, the rarest word stands for it. Renormalising then takes that from all words.
    """
    prob, is_predicted = from_logs(tables.orders[0].log_prob), are_predicted(tables.words, tables.orders[0])
    is_new, (unknown,) = is_predicted & (prob == 0), find_among_sorted(tables.words, [unknown_word])
    least = prob[unknown] if unknown >= 0 and prob[unknown] else prob[prob > 0].min(initial=1)
    if is_new.any():
        tables.orders[0].log_prob[is_new] = np.log10(max(1 - prob.sum(), least) / is_new.sum())
    return tables


def respelled_model(
    tables: BackoffTables, spellings: Strings, resources: Resources, added: Strings | None = None
) -> BackoffTables:
    """Gives each word its new spelling. Of n-grams that become the same, the likeliest stays."""
    if added is None and spellings.equals(tables.words):
        return tables
    words, (ranks, _) = merge_word_lists([spellings, spellings[:0] if added is None else added], resources)
    trie, orders = [entries._replace(word=ranks.take(entries.word)) for entries in tables.orders], []
    for old, (new, (place,)) in zip(trie, united([trie], len(words)), strict=True):
        np.fmax.at(new.log_prob, place, old.log_prob)
        stays = old.log_prob == new.log_prob.take(place)
        new.log_backoff[place[stays]] = old.log_backoff[stays]
        orders.append(new)
    return BackoffTables(words, orders)


def with_one_unknown_word(
    models: Sequence[BackoffTables], unknown_words: Sequence[str], resources: Resources
) -> list[BackoffTables]:
    """Spells the unknown word as the first model with one does. To KenLM, `<unk>` and `<UNK>` are one word."""
    has_it = (model.finder.word_ids(strings([unk]))[0] >= 0 for model, unk in zip(models, unknown_words, strict=True))
    spelling = next(compress(unknown_words, has_it), unknown_words[0])
    return [
        respelled_model(model, aliased(model.words, {unk: spelling}), resources)
        for model, unk in zip(models, unknown_words, strict=True)
    ]
