"""Erasing words: their n-grams are added under the unknown word, and then subtracted."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Settings
from ngramdb.counts.batch import Batch
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.readers import FileReader
from ngramdb.db.tables import ledger, vocab
from ngramdb.db.tables.kept_text import KeptText
from ngramdb.db.tables.schema import ROOT
from ngramdb.db.tables.source_records import SourceRecords
from ngramdb.db.trie import one_ngram
from ngramdb.db.trie.rows import fetch_siblings
from ngramdb.db.trie.subtract import Subtraction
from ngramdb.db.trie.traversal import Walk
from ngramdb.db.trie.upsert import add_batches
from ngramdb.files.spool import Spool
from ngramdb.sources.kept import Kept


def make_unknown(connection: Connection, settings: Settings, erased: Array, resources: Resources) -> int:
    """Changes the trie, the kept text and the vocabulary. Returns how many n-grams had one of the words."""
    unk = one_ngram.add_word(connection, settings.unk)
    next_word_id = ledger.load_state(connection).next_word_id
    old_ids = np.arange(next_word_id, dtype=np.int32)
    new_ids = np.where(np.isin(old_ids, erased), np.int32(unk), old_ids)
    with Spool(resources.spool_bytes) as spool:
        with closing(FileReader([connection], resources)) as reader:
            trie = Walk(reader, old_ids, settings.order).whole(fetch_siblings(reader, ROOT))
            waiting = [batch.into_spool(spool) for batch in _with_any(trie, new_ids != old_ids)]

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

    KeptText(connection, settings).rewrite(with_unknown_words)
    vocab.remove_words(connection, erased)
    SourceRecords(connection).note_erasure(next_word_id, changed_portions if settings.keep_text else None)
    return subtraction.ngrams_gone


def _with_any(batches: Iterable[Batch], is_erased: Array) -> Iterator[Batch]:
    """Yields the n-grams that have such a word in any position. Their prefixes come with a count of 0."""
    for batch in batches:
        masks = [np.zeros(1, bool)]
        for level in batch.levels:
            masks.append(masks[-1].take(level.parent) | is_erased.take(level.word))
        if any(mask.any() for mask in masks):
            yield batch.keeping(masks[1:])
