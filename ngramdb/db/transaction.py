"""A store that is open for writing, file or folder alike, and all that can be done to it."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence

from ngramdb.base.numbers import Count
from ngramdb.base.results import Added, Pruned, Statistics
from ngramdb.base.settings import BOS, EOS
from ngramdb.db.access.claims import Claim
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.tables import ledger, totals
from ngramdb.db.trie import edits, one_ngram, pruning, summing
lazy from ngramdb.base.arrays import Array
lazy from ngramdb.base.strings import Strings
lazy from ngramdb.counts.value import Counts
lazy from ngramdb.db.folder.rewrite import Addend, Rewrite
lazy from ngramdb.db.folder.spreading import prepared, spread_evenly
lazy from ngramdb.db.removal import TextRemoval
lazy from ngramdb.db.search.many import only_stored
lazy from ngramdb.db.store import Store
lazy from ngramdb.db.tables import vocab
lazy from ngramdb.db.trie import check, erasing, upsert
lazy from ngramdb.sources.kept import SpooledText, as_kept

log = logging.getLogger(__name__)


class Transaction(Snapshot):
    """Reading it shows its own changes."""

    def __init__(self, store: Store, parts: Parts, claim: Claim) -> None:
        super().__init__(store, parts)
        self._claim = claim

    # Adding

    def add(
        self, counts: Counts, portion_ids: Array | None = None, *, note_unstored: Callable[[int], None] | None = None
    ) -> Added:
        """Upserts the counts. Given the portion of each of their inputs, a store that keeps text keeps theirs.

        With `note_unstored`, only n-grams that are stored already are added to. It is told how many others there were.
        """

        def add_to_part(part: Connection, share: Counts) -> None:
            word_ids = upsert.add_counts(part, only_stored(part, share, note_unstored) if note_unstored else share)
            if portion_ids is not None and self.settings.keep_text:
                self.text.add(as_kept(counts.text, word_ids, portion_ids), self.store.resources)

        before = self.ngrams()
        spread_evenly(self.parts, counts, self.store.resources, add_to_part)
        return self._added(counts.statistics, before)

    def add_from_workers(self, addend: Addend, statistics: Statistics) -> Added:
        """Adds counts that are on a cluster, whose workers write the parts."""
        assert isinstance(self.parts, Rewrite)
        before = self.ngrams()
        self.parts.add_evenly(addend)
        return self._added(statistics, before)

    def add_text(self, text: SpooledText, statistics: Statistics) -> Added:
        """Counts sentences whose words are this store's ids."""
        settings, resources, before = self.settings, self.store.resources, self.ngrams()
        bos = self.add_word(BOS) if settings.sos and statistics.sentences else -1
        eos = self.add_word(EOS) if settings.eos and statistics.sentences else -1
        with prepared(text.added_up(settings, bos, eos, resources), resources) as batches:
            upsert.add_batches(self.parts.records, batches)
        return self._added(statistics, before)

    def add_word(self, word: str) -> int:
        return one_ngram.add_word(self.parts.records, word)

    def add_words(self, words: Strings) -> Array:
        return vocab.add_words(self.parts.records, words)

    def _added(self, statistics: Statistics, ngrams_before: int) -> Added:
        ledger.add_statistics(self.parts.records, statistics)
        return Added(*statistics, new_ngrams=self.ngrams() - ngrams_before)

    # Taking out

    def begin_removal(self, *, force: bool) -> TextRemoval:
        """Returns the object that subtracts text and counts, in any number of pieces. It must be finished."""
        return TextRemoval(self, force=force)

    def erase(self, word_ids: Array) -> int:
        """Makes the words the unknown word everywhere. Returns how many n-grams had one."""
        return erasing.make_unknown(self.parts.records, self.settings, word_ids, self.store.resources)

    def prune(self, thresholds: Sequence[Count], *, force: bool) -> int:
        return pruning.prune(self.parts, thresholds, self.store.resources, force=force, dry_run=False)

    def remove(self, words: Sequence[str]) -> tuple[Count, int] | None:
        """Removes an n-gram and all under it. Returns its count and how many went, if it was stored."""
        path = one_ngram.locate(self.parts.records, words)
        if path.old_count is None:
            return None
        return path.old_count, edits.remove_subtrie(self.parts.records, self.settings, len(words), *path.key)

    def clear(self) -> None:
        self.parts.make_empty()
        ledger.forget_counts(self.parts.records)

    def drop_text(self) -> None:
        self.parts.records.rows("DELETE FROM kept_text")
        self.change_settings(keep_text=False)

    def vacuum_after_commit(self, *, must_leave_no_trace: bool = False) -> None:
        """Has the files rewritten. With `must_leave_no_trace`, the write returns only when no old page is left."""
        self._claim.wants_vacuum = True
        self._claim.must_leave_no_trace |= must_leave_no_trace

    # Changing counts

    def put(self, words: Sequence[str], count: Count, *, on_top: bool) -> Count:
        """Gives an n-gram this count, or adds it `on_top` of its own. Returns the new count."""
        path = one_ngram.locate(self.parts.records, words)
        if on_top:
            count += path.old_count or 0
        one_ngram.put(self.parts.records, self.settings, path, count)
        return count

    def set_all(self, count: Count) -> None:
        edits.set_all_counts(self.parts.records, self.settings, count)

    def sum(self, order: int, *, force: bool) -> tuple[int, Count]:
        """Gives each shorter n-gram its children's sum. Returns how many changed, and the sum of the unigrams."""
        changed = summing.sum_counts(self.parts, order, self.store.resources, force=force)
        return changed, totals.of_store(self.parts)[0].tokens

    def repair(self) -> int:
        """Removes the nodes that spell no n-gram, and returns how many."""
        return sum(check.repair(self.parts.to_write(part), self.store.resources) for part in range(len(self.parts)))

    # The records

    def record(self, action: str, detail: str, *, adds_counts: bool = False) -> None:
        """Adds a line to the history."""
        ledger.record(self.parts.records, action, detail, adds_counts=adds_counts)

    def warn_if_pruned(self) -> None:
        if self.state.lowest_pruned_order:
            log.warning("%s was pruned, so its counts are lower bounds", self.store.name)

    def note_losses(self, by_order: Mapping[int, Pruned]) -> None:
        """Records the counts that a cut-off left out."""
        totals.note_losses(self.parts.records, by_order)

    def change_settings(self, **values: object) -> None:
        ledger.change_settings(self.parts.records, **values)

    def copy_history(self, other: Snapshot, *, only_new_runs: bool = False) -> None:
        """Takes over another store's history. With all of it comes what that store has lost by pruning."""
        ledger.copy_history(other.parts.records, self.parts.records, only_new_runs=only_new_runs)
        if not only_new_runs:
            self.note_losses(totals.load_pruned(other.parts.records))
            ledger.note_pruned(self.parts.records, other.state.lowest_pruned_order)

    def forget_runs(self, runs: Iterable[str]) -> None:
        ledger.forget_runs(self.parts.records, runs)
