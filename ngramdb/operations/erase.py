"""Words out of the store for good: their n-grams go to the unknown word, and their letters leave the file."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError, quoted
from ngramdb.base.settings import Settings
from ngramdb.base.strings import Strings, positions_in, strings
from ngramdb.counts.batch import Batch
from ngramdb.db.access.readers import FileReader
from ngramdb.db.tables import kept_text, ledger, source_records, vocab
from ngramdb.db.tables.schema import ROOT
from ngramdb.db.trie import one_ngram
from ngramdb.db.trie.rows import fetch_siblings
from ngramdb.db.trie.subtract import Subtraction
from ngramdb.db.trie.traversal import Walk
from ngramdb.db.trie.upsert import add_batches
from ngramdb.files.spool import Spool
from ngramdb.operations.applying import listed
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.word_forms import are_forms_of, pattern_for_names
from ngramdb.sources.kept import Kept

log = logging.getLogger(__name__)

_MOST_NAMED = 12


def erase(store: Handle, given: list[str]) -> int:
    """Returns how many n-grams had one of the words."""
    store.database.require_one_file("erase")
    with store.writing() as write:
        connection, settings = write.connection, write.settings
        words = _as_stored(write, given)
        vocabulary = vocab.load_vocabulary(connection)
        found = np.flatnonzero(np.isin(vocabulary.index_by_id, _forms_to_erase(words, vocabulary.words, settings)))
        ngrams = _make_unknown(store, write, found) if len(found) else 0
        _leave_the_settings(write, words)
        source_records.blank_out(connection, pattern_for_names([*words, *map(str.strip, given)]), settings.unk)
        ledger.record(connection, "erase", f"{len(words):,}")
        # Even if nothing was found: an earlier run may have been killed between its commit and this.
        store.database.vacuum_after_commit(must_leave_no_trace=True)
    store.choices.drop("vocab", "aliases", "tokens")
    return ngrams


def _as_stored(write: Write, given: list[str]) -> list[str]:
    if not given:
        raise InputError("name at least one word to erase")
    words = []
    for text in given:
        own = write.parser.words(write.connection, text)
        if len(own) != 1:
            raise InputError(f"{quoted(text)} is {len(own)} words in this store; name each word by itself")
        if own[0] in write.settings.special_words:
            raise InputError(f"{quoted(text)} is a sentence mark or the unknown word, and cannot be erased")
        words += own
    return list(dict.fromkeys(words))


def _forms_to_erase(words: list[str], stored: Strings, settings: Settings) -> Array:
    """Their places among the stored words. It says which go beside the words themselves, and which stay."""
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


def _make_unknown(store: Handle, write: Write, erased: Array) -> int:
    connection, settings = write.connection, write.settings
    unk = one_ngram.add_word(connection, settings.unk)
    own_ids = np.arange(next_word_id := ledger.load_state(connection).next_word_id, dtype=np.int32)
    new_ids = np.where(np.isin(own_ids, erased), np.int32(unk), own_ids)
    with Spool(store.resources.spool_bytes) as spool:
        with closing(FileReader([connection], store.resources)) as snapshot:
            trie = Walk(snapshot, own_ids, settings.order).whole(fetch_siblings(snapshot, ROOT))
            found = _with_any(trie, new_ids != own_ids)
            waiting = [batch.into_spool(spool) for batch in found]

        def batches() -> Iterator[Batch]:
            return (Batch.from_spool(spool, tickets) for tickets in waiting)

        add_batches(connection, (batch.renamed(new_ids).merged() for batch in batches()))
        subtraction = Subtraction(connection, settings, force=False)
        subtraction.of_batches(batches())
        subtraction.finish()

    changed_portions = set[int]()

    def with_unknown_words(block: Kept) -> Kept:
        if not (has_one := block.tally(erased) > 0).any():
            return block
        changed_portions.update(np.unique(block.portions[has_one]).tolist())
        return block._replace(ids=new_ids.take(block.ids))

    kept_text.rewrite(connection, settings, with_unknown_words)
    vocab.remove_words(connection, erased)
    source_records.note_erasure(connection, next_word_id, changed_portions if settings.keep_text else None)
    return subtraction.ngrams_gone


def _with_any(batches: Iterable[Batch], is_erased: Array) -> Iterator[Batch]:
    """The n-grams that have such a word in any position. Their prefixes come with a count of 0."""
    for batch in batches:
        masks = [np.zeros(1, bool)]
        for level in batch.levels:
            masks.append(masks[-1].take(level.parent) | is_erased.take(level.word))
        if any(mask.any() for mask in masks):
            yield batch.keeping(masks[1:])


def _leave_the_settings(write: Write, words: list[str]) -> None:
    settings = write.settings
    entries = strings([*(settings.vocab or ()), *settings.aliases, *settings.aliases.values(), *settings.tokens])
    gone = {entry for word in words for entry in entries.filter(are_forms_of(word, entries)).to_pylist()}
    gone |= {token for token in settings.tokens if set(write.parser.tokenizer.split(token)) <= set(words)}
    aliases = {alias: settings.unk if word in gone else word for alias, word in settings.aliases.items()}
    ledger.change_settings(
        write.connection,
        vocab=settings.vocab and [word for word in settings.vocab if word not in gone],
        aliases={alias: word for alias, word in aliases.items() if alias not in gone},
        tokens=[token for token in settings.tokens if token not in gone],
    )
