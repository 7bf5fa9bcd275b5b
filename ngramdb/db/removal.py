"""Takes text out of a store, under the lock: from the counts, the kept text, the statistics and the vocabulary."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import RefusedError
from ngramdb.base.results import Removed, Statistics
from ngramdb.base.settings import BOS, EOS
from ngramdb.counts.value import Counts
from ngramdb.db.access.connection import Connection
from ngramdb.db.folder.spreading import prepared, spread
from ngramdb.db.tables import kept_text, ledger, vocab
from ngramdb.db.trie import lookup
from ngramdb.db.trie.subtract import Subtraction
from ngramdb.files.spool import Spool
from ngramdb.sources.kept import Kept, SpooledText, Wanted, as_kept
from ngramdb.sources.records import Portion
lazy from ngramdb.db.transaction import Transaction

_KEEP_THE_SHAPE_OF_TEXT = {"count", "uncount", "merge", "erase", "drop-text", "clear"}


class TextRemoval:
    """Text that the store does not hold is refused. With `force`, as much of it goes as is there."""

    def __init__(self, transaction: Transaction, *, force: bool) -> None:
        self.transaction, self._force = transaction, force
        self._parts, self._connection = transaction.parts, transaction.parts.records
        self._settings, self._resources = transaction.settings, transaction.store.resources
        self._ngrams_before = transaction.ngrams()
        self._subtractions: dict[Connection, Subtraction] = {}
        self._statistics = Statistics()
        self.by_portion: dict[int, Statistics] = defaultdict(Statistics)
        """What each portion has lost."""
        self._words_go_with_their_unigrams = self._parts.is_one_file and self._holds_only_plain_text()

    def subtract_kept(self, portions: Iterable[Portion]) -> None:
        if ids := {portion.id for portion in portions if not portion.removal}:
            wanted = np.fromiter(ids, np.int64)
            self._subtract_found(lambda block: np.isin(block.portions, wanted), ids)

    def subtract_last_sentences(self, how_many: Mapping[Portion, int]) -> None:
        """Takes out the last sentences of each portion's kept text."""
        staying = {portion.id: portion.statistics.sentences - last for portion, last in how_many.items()}

        def find(block: Kept) -> Array:
            is_found = np.zeros(len(block.portions), bool)
            for portion in staying.keys() & np.unique(block.portions).tolist():
                rows = np.flatnonzero(block.portions == portion)
                is_found[rows[max(staying[portion], 0) :]] = True
                staying[portion] -= len(rows)
            return is_found

        if staying:
            self._subtract_found(find, staying.keys())

    def subtract_text(self, counts: Counts, portions: list[Portion]) -> None:
        """Takes out counted text, each input of which is from its portion. Without portions, it may be from any."""
        if self._settings.keep_text:
            ids = np.array([portion.id for portion in portions] or [0] * (max(counts.by_input, default=0) + 1))
            text = as_kept(counts.text, self.transaction.word_ids(counts.words), ids)
            wanted = Wanted(text, by_portion=bool(portions))
            if portions:
                self._subtract_found(wanted.find_in, set(ids.tolist()), wanted)
            else:
                self._subtract_wherever_kept(wanted)
        elif portions:
            by_portion = {portions[at].id: portions[at].at_most(lost) for at, lost in counts.by_input.items()}
            self._reduce(by_portion)
            self.subtract_counts(replace(counts, statistics=sum(by_portion.values(), Statistics())))
        else:
            self.subtract_counts(counts)

    def subtract_counts(self, counts: Counts) -> None:
        """Subtracts counts from each part's trie, and leaves any kept text as it is."""
        spread(self._parts, counts, self._resources, lambda part, share: self._subtraction_from(part).of_counts(share))
        self._statistics += counts.statistics

    def subtract_store(self, counts: Counts, text: Wanted | None, portions: Collection[int] | None) -> None:
        """Takes out another store's counts, with its kept text if this one keeps text."""
        self._words_go_with_their_unigrams = False
        self.subtract_counts(counts)
        if text:
            self._cut_from_kept_text(text.find_in, portions, lambda _: None)
            self._require_found(text)

    def finish(self, *, leaves_no_trace: bool = True) -> Removed:
        """Updates the totals and drops unused words. With `leaves_no_trace`, the file is rewritten after the commit."""

        def finish_part(part: int) -> None:
            if subtraction := self._subtractions.get(connection := self._parts[part]):
                unused = subtraction.finish()
                if subtraction.fell_short or not self._words_go_with_their_unigrams:
                    unused = kept_text.unused_word_ids(connection, self._settings)
                vocab.remove_words(connection, unused)

        self._parts.map(finish_part, self._resources)
        if any(subtraction.fell_short for subtraction in self._subtractions.values()):
            ledger.record(self._connection, "shortfall", "some counts were lower than what was taken from them")
        ledger.add_statistics(self._connection, -self._statistics)
        if leaves_no_trace:
            self.transaction.vacuum_after_commit()
        return Removed(*self._statistics, self._ngrams_before - self.transaction.ngrams())

    def _subtraction_from(self, part: Connection) -> Subtraction:
        if part not in self._subtractions:
            self._subtractions[part] = Subtraction(part, self._settings, force=self._force)
        return self._subtractions[part]

    def _subtract_wherever_kept(self, wanted: Wanted) -> None:
        loses_its_end: dict[int, bool] = {}

        def find(block: Kept) -> Array:
            is_found = wanted.find_in(block)
            last_rows = np.flatnonzero(np.diff(block.portions, append=-1))
            loses_its_end.update(zip(block.portions[last_rows].tolist(), is_found[last_rows].tolist(), strict=True))
            return is_found

        self._subtract_found(find, None, wanted)
        self.transaction.sources.note_lost_ends(compress(loses_its_end, loses_its_end.values()))

    def _subtract_found(
        self, find: Callable[[Kept], Array], portions: Collection[int] | None, wanted: Wanted | None = None
    ) -> None:
        resources = self._resources
        with Spool(resources.spool_bytes) as spool:
            text = SpooledText(spool)
            self._statistics += self._cut_from_kept_text(find, portions, text.add)
            if wanted:
                self._require_found(wanted)
            batches = text.added_up(self._settings, self._word_id(BOS), self._word_id(EOS), resources)
            with prepared(batches, resources) as ready:
                self._subtraction_from(self._connection).of_batches(ready)

    def _cut_from_kept_text(
        self, find: Callable[[Kept], Array], portions: Collection[int] | None, take: Callable[[Kept], None]
    ) -> Statistics:
        marks, unk = [self._word_id(BOS), self._word_id(EOS)], self._word_id(self._settings.unk)
        by_portion: dict[int, Statistics] = defaultdict(Statistics)

        def without_the_found(block: Kept) -> Kept:
            if (is_found := find(block)).any():
                take(found := block.select(is_found))
                each = np.ones_like(found.lengths), found.lengths - found.tally(marks), found.tally([unk])
                for portion, sums in found.sums_by_portion(*each):
                    by_portion[portion] += Statistics(*sums)
            return block.select(~is_found)

        self.transaction.text.rewrite(without_the_found, portions)
        reduced = self.transaction.sources.portions_with(by_portion)
        lost = {portion.id: portion.at_most(by_portion[portion.id]) for portion in reduced}
        self._reduce(lost)
        return sum(lost.values(), Statistics())

    def _reduce(self, by_portion: dict[int, Statistics]) -> None:
        self.transaction.sources.reduce_statistics(by_portion)
        for portion, lost in by_portion.items():
            self.by_portion[portion] += lost

    def _require_found(self, wanted: Wanted) -> None:
        if wanted.missing and not self._force:
            raise RefusedError(
                f"the store does not hold that text: it lacks {wanted.missing:,} of its sentences; nothing was changed"
            )

    def _word_id(self, word: str) -> int:
        found = lookup.word_id(self._connection, word)
        return -1 if found is None else found

    def _holds_only_plain_text(self) -> bool:
        """In the counts of text, each word of an n-gram has a unigram. Elsewhere only a scan finds the unused words."""
        connection = self._connection
        starts = lookup.find_node(connection, [BOS])
        return (
            not self._settings.fractional
            and self._settings.sos
            and (starts[1] if starts else 0) == ledger.load_state(connection).sentences
            and ledger.actions(connection) <= _KEEP_THE_SHAPE_OF_TEXT
            and not self.transaction.sources.has_weights()
        )
