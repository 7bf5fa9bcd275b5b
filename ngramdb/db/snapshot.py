"""An open store, file or folder alike, and all that can be read from it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Literal

from ngramdb.base.numbers import Count
from ngramdb.base.results import Collocate, Event, Info, PartInfo, Ranked
from ngramdb.base.settings import BOS, EOS, Association, Settings
from ngramdb.db.access.parts import Parts
from ngramdb.db.access.readers import StoreReader
from ngramdb.db.search.followers import Followers
from ngramdb.db.tables import ledger, totals
from ngramdb.db.trie import lookup, pruning
from ngramdb.text.query_parser import Ngram, QueryParser, Slot
lazy from ngramdb.base.arrays import Array
lazy from ngramdb.base.strings import Strings
lazy from ngramdb.counts.value import Counts
lazy from ngramdb.db.search import collocates, ranking
lazy from ngramdb.db.search.many import counts_of
lazy from ngramdb.db.store import Store
lazy from ngramdb.db.tables import vocab
lazy from ngramdb.db.tables.kept_text import KeptText
lazy from ngramdb.db.tables.source_records import SourceRecords
lazy from ngramdb.db.trie import check, store_counts
lazy from ngramdb.text.sentences import Sentences


class Snapshot:
    """One state of a store. Only code within `db` and `cluster` may use `parts`."""

    def __init__(self, store: Store, parts: Parts, for_threads: Sequence[Parts] = ()) -> None:
        self.store, self.parts, self._for_threads = store, parts, for_threads

    def close(self) -> None:
        """Ends the threads, which must not outlive their connections."""
        if "_reader" in vars(self):
            self._reader.close()

    @cached_property
    def _reader(self) -> StoreReader:
        return StoreReader([self.parts, *self._for_threads], self.store.resources)

    # What it is

    @property
    def parser(self) -> QueryParser:
        return self.store.parser_for(self.parts.records)

    @property
    def settings(self) -> Settings:
        return self.parser.settings

    @property
    def state(self) -> ledger.State:
        return ledger.load_state(self.parts.records)

    @property
    def change_token(self) -> object:
        """It stays the same until the counts change, or the store is upgraded."""
        return ledger.change_token(self.parts.records)

    @property
    def runs(self) -> dict[str, Event]:
        """The events whose counts are in the store, by their random names."""
        return ledger.load_runs(self.parts.records)

    @property
    def sources(self) -> SourceRecords:
        return SourceRecords(self.parts.records)

    @property
    def text(self) -> KeptText:
        return KeptText(self.parts.records, self.settings)

    def ngrams(self, order: int | None = None) -> int:
        """Returns how many n-grams there are, up to an order."""
        return totals.ngrams_in(self.parts, order)

    def tokens(self, order: int) -> Count:
        """Returns how many n-grams of an order the whole text had, pruned or not. The sentence marks are no words."""
        pruned = self._reader.pruned(order)
        marks = sum(lookup.find_in_parts(self.parts, [mark]) or 0 for mark in (BOS, EOS)) if order == 1 else 0
        return self._reader.totals[order - 1].tokens + pruned.tokens - pruned.marks - marks

    def info(self, events: int | None) -> Info:
        records, state, parts = self.parts.records, self.state, []
        if not self.parts.is_one_file:
            parts = [
                PartInfo(part.name, " ".join(range_.start), totals.ngrams_in(Parts(part)), part.file_size)
                for part, range_ in zip(self.parts, self.parts.cuts.ranges, strict=True)
            ]
        return Info(
            path=self.store.name,
            file_size=records.file_size + sum(part.bytes for part in parts),
            settings=self.settings,
            sentences=state.sentences,
            words=state.words,
            oovs=state.oovs,
            pruned=state.lowest_pruned_order is not None,
            totals=totals.of_store(self.parts),
            history=ledger.load_history(records, events),
            parts=parts,
        )

    def problems(self) -> list[str]:
        return check.check(self._reader)

    # Words. Only a store that is one file has ids for them.

    def words_in(self, ngram: Ngram) -> list[str]:
        return self.parser.words(ngram, self.word_of)

    def word_id(self, word: str) -> int | None:
        return lookup.word_id(self.parts.records, word)

    def word_of(self, word_id: int) -> str:
        return lookup.word_of(self.parts.records, word_id)

    def word_ids(self, words: Strings) -> Array:
        """Returns each word's id, or -1."""
        return vocab.find_ids(self.parts.records, words)

    def spell(self, word_ids: list[int]) -> list[str]:
        return vocab.spell(self.parts.records, word_ids)

    def vocabulary(self, only_ids: Array | None = None) -> vocab.Vocabulary:
        return vocab.load_vocabulary(self.parts.records, only_ids)

    # A few n-grams

    def count_of(self, ngram: Ngram, prefix: Ngram = ()) -> tuple[bool, Count]:
        """Returns whether the n-gram is stored, and its count."""
        parser = self.store.parser_for(self.parts.records)  # A look-up is short enough for `self.parser` to show.
        count = lookup.find_in_parts(self.parts, parser.ngram(ngram, prefix, self.word_of))
        return count is not None, parser.count_type(count or 0)

    def counts_of(self, ngrams: Sentences) -> Array:
        return counts_of(self.parts, ngrams, self.settings)

    def unchanging(self) -> AbstractContextManager[None]:
        """Makes the statements of a look-up see the same commit."""
        return self.parts.records.one_state()

    def continuations(self, context: Sequence[str], n: int) -> tuple[list[tuple[str, Count]], Count]:
        """Returns the most frequent next words, and the total that they are shares of."""
        return lookup.continuations(self.parts, context, n)

    def followers(self, context: tuple[str, ...]) -> list[Followers]:
        """Returns the words that follow the context, and each shorter one down to none."""
        self.parts.forget_if_changed()
        return [Followers.of(self.parts, context[skipped:]) for skipped in range(len(context) + 1)]

    def words_by_count(self) -> list[tuple[Count, int]]:
        return lookup.words_by_count(self.parts)

    # The trie in bulk

    def counts(self, order: int | None = None, *, for_binary: bool = False) -> Counts:
        """Streams the n-grams up to an order from the recursive CTE."""
        return store_counts.stored_counts(self._reader, order, for_binary=for_binary)

    def counts_under(self, prefix: list[str], order: int) -> Counts:
        return store_counts.counts_under(self._reader, prefix, order)

    def would_prune(self, thresholds: Sequence[Count], *, force: bool) -> int:
        return pruning.prune(self.parts, thresholds, self.store.resources, force=force, dry_run=True)

    def most_frequent(self, patterns: Sequence[Sequence[Slot]], n: int, min_count: Count) -> list[Ranked]:
        return ranking.most_frequent(self._reader, patterns, n, min_count)

    def collocations(self, by: Literal["pmi", "llr"], n: int, min_count: Count, word: str | None) -> list[Ranked]:
        return ranking.collocations(self._reader, by, n, min_count, word)

    def collocates(self, word: str, offsets: list[int], by: Association, n: int, min_count: Count) -> list[Collocate]:
        return collocates.collocates(self._reader, word, offsets, by, n, min_count)
