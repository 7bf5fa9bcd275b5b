"""Takes text out of a store, under the lock: from the counts, the kept text, the statistics and the vocabulary."""

from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import RefusedError
from ngramdb.base.results import Removed, Statistics
from ngramdb.base.settings import BOS, EOS, ReadOptions
from ngramdb.counts.from_text import count_blocks
from ngramdb.counts.value import Counts
from ngramdb.db.access.connection import Connection
from ngramdb.db.folder.spreading import prepared, spread
from ngramdb.db.tables import kept_text, ledger, source_records, totals, vocab
from ngramdb.db.trie import lookup
from ngramdb.db.trie.subtract import Subtraction
from ngramdb.files.spool import Spool
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.rereading import Rereading
from ngramdb.sources.kept import Kept, SpooledText, Wanted, as_kept
from ngramdb.sources.reading import Passage
from ngramdb.sources.records import COUNTS, Portion
from ngramdb.text.inputs.input import Opened
from ngramdb.text.pipeline import read_sentences

_KEEP_THE_SHAPE_OF_TEXT = {"count", "uncount", "merge", "erase", "drop-text", "clear"}


def require_unpruned(name: str, lowest_pruned_order: int | None, *, force: bool) -> None:
    if lowest_pruned_order and not force:
        raise RefusedError(
            f"{name} was pruned, so it may lack some of what is to be taken out; --force takes out what it has"
        )


class TextRemoval:
    """Text that the store does not hold is refused. With `force`, as much of it goes as is there."""

    def __init__(self, store: Handle, write: Write, *, force: bool) -> None:
        self._store, self._connection, self._settings, self._force = store, write.connection, write.settings, force
        self._write = write
        self._parts, self._ngrams_before = write.parts, totals.ngrams_in(write.parts)
        self._subtractions: dict[Connection, Subtraction] = {}
        self._statistics = Statistics()
        self.by_portion: dict[int, Statistics] = defaultdict(Statistics)
        """What each portion has lost."""
        self._words_go_with_their_unigrams = write.parts.is_one_file and self._holds_only_plain_text()

    def kept_portions(self, portions: Iterable[Portion]) -> None:
        if ids := {portion.id for portion in portions if not portion.removal}:
            wanted = np.fromiter(ids, np.int64)
            self._subtract_kept(lambda block: np.isin(block.portions, wanted), ids)

    def last_sentences(self, how_many: Mapping[Portion, int]) -> None:
        """Of the kept text of each portion."""
        staying = {portion.id: portion.statistics.sentences - last for portion, last in how_many.items()}

        def find(block: Kept) -> Array:
            is_found = np.zeros(len(block.portions), bool)
            for portion in staying.keys() & np.unique(block.portions).tolist():
                rows = np.flatnonzero(block.portions == portion)
                is_found[rows[max(staying[portion], 0) :]] = True
                staying[portion] -= len(rows)
            return is_found

        if staying:
            self._subtract_kept(find, staying.keys())

    def passages(self, passages: list[Passage], reading: ReadOptions) -> None:
        """Reads them again as they were read when they were counted."""
        alike = defaultdict(list)
        for passage in passages:
            alike[passage.portion.layout, passage.portion.erased_below, passage.portion.later_words].append(passage)
        for group in alike.values():
            with Rereading(self._store, self._write, reading).counts_of(group) as all_counts:
                for counts in all_counts:
                    if group[0].portion.kind == COUNTS:
                        self._subtract(counts)
                    else:
                        self._subtract_text(counts, [passage.portion for passage in group])

    def other_text(self, opened: Generator[Opened], reading: ReadOptions) -> None:
        """It may be from any source."""
        sentences = read_sentences(opened, self._settings, reading, self._store.resources, cut_lines=True)
        with count_blocks(sentences, self._settings, self._store.resources) as counts:
            self._subtract_text(counts, [])

    def counts(self, counts: Counts, text: Wanted | None, portions: Collection[int] | None) -> None:
        """Another store's, with its kept text if this one keeps text."""
        self._words_go_with_their_unigrams = False
        self._subtract(counts)
        if text:
            self._cut_from_kept_text(text.find_in, portions, lambda _: None)
            self._require_found(text)

    def finish(self, *, leaves_no_trace: bool = True) -> Removed:
        """With `leaves_no_trace`, the file is rewritten after the commit, so that no word stays in unused space."""

        def finish_part(part: int) -> None:
            if subtraction := self._subtractions.get(connection := self._parts[part]):
                unused = subtraction.finish()
                if subtraction.fell_short or not self._words_go_with_their_unigrams:
                    unused = kept_text.unused_word_ids(connection, self._settings)
                vocab.remove_words(connection, unused)

        self._parts.map(finish_part, self._store.resources)
        if any(subtraction.fell_short for subtraction in self._subtractions.values()):
            ledger.record(self._connection, "shortfall", "some counts were lower than what was taken from them")
        ledger.add_statistics(self._connection, -self._statistics)
        if leaves_no_trace:
            self._store.database.vacuum_after_commit()
        return Removed(*self._statistics, self._ngrams_before - totals.ngrams_in(self._parts))

    def _subtraction_from(self, part: Connection) -> Subtraction:
        if part not in self._subtractions:
            self._subtractions[part] = Subtraction(part, self._settings, force=self._force)
        return self._subtractions[part]

    def _subtract(self, counts: Counts) -> None:
        spread(
            self._parts, counts, self._store.resources, lambda part, own: self._subtraction_from(part).of_counts(own)
        )
        self._statistics += counts.statistics

    def _subtract_text(self, counts: Counts, portions: list[Portion]) -> None:
        """Each input of the counts is text of its portion. Without portions, the text may be from any source."""
        if self._settings.keep_text:
            ids = np.array([portion.id for portion in portions] or [0] * (max(counts.by_input, default=0) + 1))
            text = as_kept(counts.text, vocab.find_ids(self._connection, counts.words), ids)
            wanted = Wanted(text, by_portion=bool(portions))
            if portions:
                self._subtract_kept(wanted.find_in, set(ids.tolist()), wanted)
            else:
                self._subtract_wherever_kept(wanted)
        elif portions:
            by_portion = {portions[at].id: portions[at].at_most(lost) for at, lost in counts.by_input.items()}
            self._reduce(by_portion)
            self._subtract(replace(counts, statistics=sum(by_portion.values(), Statistics())))
        else:
            self._subtract(counts)

    def _subtract_wherever_kept(self, wanted: Wanted) -> None:
        loses_its_end: dict[int, bool] = {}

        def find(block: Kept) -> Array:
            is_found = wanted.find_in(block)
            last_rows = np.flatnonzero(np.diff(block.portions, append=-1))
            loses_its_end.update(zip(block.portions[last_rows].tolist(), is_found[last_rows].tolist(), strict=True))
            return is_found

        self._subtract_kept(find, None, wanted)
        source_records.note_lost_ends(self._connection, compress(loses_its_end, loses_its_end.values()))

    def _subtract_kept(
        self, find: Callable[[Kept], Array], portions: Collection[int] | None, wanted: Wanted | None = None
    ) -> None:
        resources = self._store.resources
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
                for portion, own in found.sums_by_portion(*each):
                    by_portion[portion] += Statistics(*own)
            return block.select(~is_found)

        kept_text.rewrite(self._connection, self._settings, without_the_found, portions)
        # An unknown word that the text itself had was no OOV.
        lost = {
            own.id: own.at_most(by_portion[own.id]) for own in source_records.load_some(self._connection, by_portion)
        }
        self._reduce(lost)
        return sum(lost.values(), Statistics())

    def _reduce(self, by_portion: dict[int, Statistics]) -> None:
        source_records.reduce_statistics(self._connection, by_portion)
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
            and not source_records.has_weights(connection)
        )
