"""Words out of the store for good: their n-grams go to the unknown word, and their letters leave the file."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError, quoted
from ngramdb.counts.batch import Batch
from ngramdb.db import kept_text, ledger, lookup, one_ngram, source_records, vocab
from ngramdb.db.rows import fetch_siblings
from ngramdb.db.schema import ROOT
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.subtract import Subtraction
from ngramdb.db.traversal import Walk
from ngramdb.db.upsert import add_batches
from ngramdb.files.spool import Spool
from ngramdb.operations.handle import Handle, Write
from ngramdb.sources.kept import Kept

log = logging.getLogger(__name__)


def erase(store: Handle, given: list[str]) -> int:
    """Returns how many n-grams had one of the words."""
    store.database.require_one_file("erase")
    with store.writing() as write:
        connection, settings = write.connection, write.settings
        words = _as_stored(write, given)
        ids = {word: lookup.word_id(connection, word) for word in words}
        for word in (word for word, own in ids.items() if own is None):
            log.warning("%s is not in the store's vocabulary", quoted(word))
        found = np.array([own for own in ids.values() if own is not None], np.int64)
        ngrams = _make_unknown(store, write, found) if len(found) else 0
        _leave_the_settings(write, set(words))
        source_records.blank_out(connection, _standing_alone([*words, *map(str.strip, given)]), settings.unk)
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


def _make_unknown(store: Handle, write: Write, erased: Array) -> int:
    connection, settings = write.connection, write.settings
    unk = one_ngram.add_word(connection, settings.unk)
    own_ids = np.arange(next_word_id := ledger.load_state(connection).next_word_id, dtype=np.int32)
    new_ids = np.where(np.isin(own_ids, erased), np.int32(unk), own_ids)
    with Spool(store.resources.spool_bytes) as spool:
        with closing(Snapshot([connection], store.resources)) as snapshot:
            trie = Walk(snapshot, own_ids, settings.order).whole(fetch_siblings(snapshot, ROOT))
            found = _with_any(trie, new_ids != own_ids)
            waiting = [batch.into_spool(spool) for batch in found]

        def batches() -> Iterator[Batch]:
            return (Batch.from_spool(spool, tickets) for tickets in waiting)

        add_batches(connection, (batch.renamed(new_ids).merged() for batch in batches()))
        subtraction = Subtraction(connection, settings, force=False)
        subtraction.of_batches(batches())
        subtraction.finish()

    def with_unknown_words(block: Kept) -> Kept:
        ids = new_ids.take(block.ids)
        return block if np.array_equal(ids, block.ids) else block._replace(ids=ids)

    kept_text.rewrite(connection, settings, with_unknown_words)
    vocab.remove_words(connection, erased)
    source_records.note_erasure(connection, next_word_id)
    return subtraction.ngrams_gone


def _with_any(batches: Iterable[Batch], is_erased: Array) -> Iterator[Batch]:
    """The n-grams that have such a word in any position. Their prefixes come with a count of 0."""
    for batch in batches:
        masks = [np.zeros(1, bool)]
        for level in batch.levels:
            masks.append(masks[-1].take(level.parent) | is_erased.take(level.word))
        if any(mask.any() for mask in masks):
            yield batch.keeping(masks[1:])


def _leave_the_settings(write: Write, words: set[str]) -> None:
    settings = write.settings
    aliases = {alias: settings.unk if word in words else word for alias, word in settings.aliases.items()}
    ledger.change_settings(
        write.connection,
        vocab=settings.vocab and [word for word in settings.vocab if word not in words],
        aliases={alias: word for alias, word in aliases.items() if alias not in words},
        tokens=[token for token in settings.tokens if not words.issuperset(write.parser.tokenizer.split(token))],
    )


def _standing_alone(words: list[str]) -> re.Pattern[str]:
    """In a name or a line of the history: in any case, but not as part of a longer word or number."""

    def pattern(word: str) -> str:
        before, after = (r"\d" if end.isdigit() else r"[^\W\d_]" for end in (word[0], word[-1]))
        return f"(?<!{before}){re.escape(word)}(?!{after})"

    return re.compile("|".join(map(pattern, sorted(words, key=len, reverse=True))), re.IGNORECASE)
