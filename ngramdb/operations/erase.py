"""Words out of the store for good: their n-grams go to the unknown word, and their letters leave the file."""

import logging

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError, listed, quoted
from ngramdb.base.settings import Settings
from ngramdb.base.strings import Strings, positions_in, strings
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.store import Store
from ngramdb.db.transaction import Transaction
from ngramdb.operations.word_forms import are_forms_of, pattern_for_names

log = logging.getLogger(__name__)

_MOST_NAMED = 12


def erase(store: Store, typed: list[str]) -> int:
    """Returns how many n-grams had one of the words."""
    store.require_one_file("erase")
    with store.write() as transaction:
        settings, words, vocabulary = transaction.settings, _as_stored(transaction, typed), transaction.vocabulary()
        found = np.flatnonzero(np.isin(vocabulary.index_by_id, _forms_to_erase(words, vocabulary.words, settings)))
        ngrams = transaction.erase(found) if len(found) else 0
        _leave_the_settings(transaction, words)
        transaction.sources.blank_out(pattern_for_names([*words, *map(str.strip, typed)]), settings.unk)
        transaction.record("erase", f"{len(words):,}")
        # Even if nothing was found: an earlier run may have been killed between its commit and this.
        transaction.vacuum_after_commit(must_leave_no_trace=True)
    store.overrides.drop("vocab", "aliases", "tokens")
    return ngrams


def _as_stored(snapshot: Snapshot, typed: list[str]) -> list[str]:
    if not typed:
        raise InputError("name at least one word to erase")
    words = []
    for text in typed:
        split = snapshot.words_in(text)
        if len(split) != 1:
            raise InputError(f"{quoted(text)} is {len(split)} words in this store; name each word by itself")
        if split[0] in snapshot.settings.special_words:
            raise InputError(f"{quoted(text)} is a sentence mark or the unknown word, and cannot be erased")
        words += split
    return list(dict.fromkeys(words))


def _forms_to_erase(words: list[str], stored: Strings, settings: Settings) -> Array:
    """Returns their places among the stored words. It says which go beside the words themselves, and which stay."""
    is_ordinary = positions_in(stored, strings(settings.special_words)) < 0
    goes, is_alike = np.zeros(len(stored), bool), np.zeros(len(stored), bool)
    for word in words:
        alike = np.flatnonzero(are_forms_of(word, stored, in_any_case=True) & is_ordinary)
        forms = alike[are_forms_of(word, stored.take(alike))]
        if not len(forms):
            log.warning("%s is not in the store's vocabulary", quoted(word))
        goes[forms], is_alike[alike] = True, True
    if others := [form for form in stored.filter(goes).to_pylist() if form not in words]:
        log.info("also erased: %s", listed(list(map(quoted, others)), _MOST_NAMED))
    if staying := stored.filter(is_alike & ~goes).to_pylist():
        log.warning("not erased, as their capitals differ: %s", listed(list(map(quoted, staying)), _MOST_NAMED))
    return np.flatnonzero(goes)


def _leave_the_settings(transaction: Transaction, words: list[str]) -> None:
    settings = transaction.settings
    entries = strings([*(settings.vocab or ()), *settings.aliases, *settings.aliases.values(), *settings.tokens])
    gone = {entry for word in words for entry in entries.filter(are_forms_of(word, entries)).to_pylist()}
    gone |= {token for token in settings.tokens if set(transaction.parser.tokenizer.split(token)) <= set(words)}
    aliases = {alias: settings.unk if word in gone else word for alias, word in settings.aliases.items()}
    transaction.change_settings(
        vocab=settings.vocab and [word for word in settings.vocab if word not in gone],
        aliases={alias: word for alias, word in aliases.items() if alias not in gone},
        tokens=[token for token in settings.tokens if token not in gone],
    )
