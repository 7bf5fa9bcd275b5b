"""The sources of a store that is merged: which of them ours has, and bringing the others over with their text."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import takewhile
from typing import NoReturn

import numpy as np

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.errors import RefusedError
from ngramdb.base.results import Added, Statistics
from ngramdb.base.settings import BOS, EOS
from ngramdb.base.strings import Strings
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.readers import StoreReader
from ngramdb.db.folder.spreading import prepared
from ngramdb.db.removal import TextRemoval
from ngramdb.db.tables import kept_text, ledger, source_records, vocab
from ngramdb.db.trie import lookup, one_ngram
from ngramdb.db.trie.upsert import add_batches
from ngramdb.files.spool import Spool
from ngramdb.operations.handle import Handle, Write
from ngramdb.sources.fingerprints import first_shared_file
from ngramdb.sources.kept import Kept, SpooledText, Wanted
from ngramdb.sources.records import Known, Portion, Source, new_source_name


class OtherStore:
    def __init__(self, store: Handle, write: Write, snapshots: StoreReader, name: str) -> None:
        self.snapshots, self.name = snapshots, name
        self.snapshot = snapshots.records
        self._store, self._write, self._ours = store, write, write.connection
        with self.snapshot.connection() as theirs:
            self.runs = ledger.load_runs(theirs)
            self._known = source_records.load_known(theirs)
            self._portions = _portions_of(self._known.sources.values())
        self._copied: dict[int, Portion] = {}
        """Our new portions, by their ids in the shard."""
        self._erased_places: dict[int, Array] = {}
        """For a portion of the shard that finishes a unit of ours: which of its words we have erased."""

    def was_merged_before(self) -> bool:
        """Refuses a shard whose text is partly ours already, unless the kept text can tell that from the rest."""
        ours, our_runs = (
            self._with_names_revealed(source_records.load_known(self._ours)).sources,
            ledger.load_runs(self._ours),
        )
        shared_runs = [event for run, event in self.runs.items() if run in our_runs]
        gains_are_text = all(event.action == "count" for run, event in self.runs.items() if run not in our_runs)
        can_tell = bool(shared_runs) and self._write.settings.keep_text and gains_are_text
        our_files = (portion for portion in _portions_of(ours.values()) if portion.is_file and not portion.removal)
        their_files = (
            portion for portion in self._portions if portion.is_file and not (can_tell and portion.source in ours)
        )
        if file := first_shared_file(our_files, (portion for portion in their_files if not portion.removal)):
            self._refuse(file.path, is_a_file=True)
        if shared_runs and not can_tell:
            self._refuse(f"the {shared_runs[0].action} of {shared_runs[0].time}")
        return can_tell

    def copy_sources(self) -> None:
        """One that we have already, as with `again`, gets a new name."""
        ours = source_records.source_names(self._ours)
        names = {name: new_source_name() if name in ours else name for name in self._known.sources}
        self._add_portions(portion._replace(source=names[portion.source]) for portion in self._portions)
        places = (place._replace(source=names[place.source]) for place in self._known.places if place.source in names)
        source_records.add_places(self._ours, places, replacing=False)

    def copy_text(self, take: Callable[[Kept], None] = lambda _: None) -> None:
        """That of the copied portions, once their words are ours."""

        def blocks() -> Iterator[Kept]:
            portion_ids = np.full(max(portion.id for portion in self._portions) + 1, -1)
            portion_ids[list(self._copied)] = [portion.id for portion in self._copied.values()]
            for block in self._text(
                {at for at, portion in self._copied.items() if not portion.removal}, vocab.add_words
            ):
                take(block := block._replace(portions=portion_ids.take(block.portions)))
                yield block

        if self._write.settings.keep_text and self._copied:
            kept_text.add(self._ours, blocks(), self._store.resources)
        erased_in = [portion.id for portion in self._copied.values() if portion.erased_below]
        source_records.renew_erasure(self._ours, erased_in, ledger.load_state(self._ours).next_word_id)

    def add_its_gains(self) -> Added:
        """What we have taken out of its text does not come back."""
        ours = source_records.load_known(self._ours).sources
        had = {portion.source: portion for portion in source_records.load_uncounted(self._ours)}
        had |= {name: source.latest for name, source in ours.items()}
        outdated, gained, fragments = list[Portion](), list[Portion](), dict[Portion, int]()
        for name, source in self._known.sources.items():
            last, our_portions = had.get(name), ours[name].portions if name in ours else []
            self._require_same_past(our_portions, source)
            if last is None or source.portions[0].version > last.version:  # It is new, or was edited.
                if any(portion.erased_below and not portion.removal for portion in our_portions):
                    raise RefusedError(
                        f"{self.name} has a new version of {source.name}, which would bring back erased words;"
                        " uncount that file here, merge, and erase them again"
                    )
                outdated += our_portions
                gained += source.portions
            elif later := [portion for portion in source.portions if portion.version > last.version]:
                earlier = [] if our_portions else source.portions[: -len(later)]
                gained += [
                    *(portion._replace(removal="expired") for portion in earlier),
                    *self._as_we_left_it(last, later),
                ]
                if later[0].takes_over and not last.is_last_unit_out:
                    fragments[last] = later[0].takes_over
        self._add_portions(gained)
        added = self._count_copied_text()
        taking_out = TextRemoval(self._store, self._write, force=True)
        taking_out.kept_portions(outdated)
        taking_out.last_sentences(fragments)
        removed = taking_out.finish(leaves_no_trace=bool(outdated))
        source_records.forget(self._ours, outdated)
        names = {portion.source for portion in gained}
        source_records.add_places(self._ours, (place for place in self._known.places if place.source in names))
        with self.snapshot.connection() as theirs:
            ledger.copy_history(theirs, self._ours, only_new_runs=True)
        ledger.record(self._ours, "merge", f"{self.name}: what it had gained")
        return added + Added(*-Statistics(*removed[:3]))

    def our_equal_portions(self, known: Known, *, force: bool) -> tuple[list[Portion], bool]:
        """Our portions that are the shard's, merged or counted from the same file; and whether all of its have one."""

        def key(portion: Portion) -> tuple[str, str, bytes]:
            return portion.kind, portion.path if portion.is_file else portion.source, portion.digest

        ours: dict[tuple[str, str, bytes], list[Portion]] = defaultdict(list)
        for portion in _portions_of(self._with_names_revealed(known).sources.values()):
            if not portion.removal:
                ours[key(portion)].append(portion)
        uncounted = set(map(key, source_records.load_uncounted(self._ours)))
        equal, theirs = [], [portion for portion in self._portions if not portion.removal]
        for portion in theirs:
            if ours[key(portion)]:
                equal.append(ours[key(portion)].pop())
            elif key(portion) in uncounted and not force:
                raise RefusedError(f"the text of {portion.path}, which {self.name} holds, has already been taken out")
        return equal, len(equal) == len(theirs)

    def wanted_text(self) -> Wanted | None:
        return Wanted(self._text(None, vocab.find_ids), by_portion=False) if self._write.settings.keep_text else None

    def _with_names_revealed(self, ours: Known) -> Known:
        ours.reveal(portion.path for portion in self._portions)
        return ours

    def _as_we_left_it(self, last: Portion, later: list[Portion]) -> list[Portion]:
        """The shard's later portions. If they finish our last unit, what we did to that unit is done to them."""
        finishing = list(takewhile(lambda portion: portion.text_start == later[0].text_start, later))
        if later[0].text_start is None or not later[0].takes_over:
            return later
        if last.is_last_unit_out:
            finishing = [portion._replace(removal="expired") for portion in finishing]
        elif last.erased_below and len(places := self._unknown_words_in(last, later[0].takes_over)):
            self._erased_places[finishing[-1].id] = places
            finishing[-1] = finishing[-1]._replace(erased_below=last.erased_below)
        return finishing + later[len(finishing) :]

    def _unknown_words_in(self, portion: Portion, last_sentences: int) -> Array:
        """Where they stand among the words of those sentences."""
        sentences = deque[Array](maxlen=last_sentences)
        for block in kept_text.blocks(self._ours, self._write.settings, [portion.id]):
            sentences += np.split(block.ids, bounds_of(block.lengths)[:-1][-last_sentences:])[1:]
        unk = lookup.word_id(self._ours, self._write.settings.unk)
        return np.flatnonzero(np.concatenate([np.zeros(0, np.int32), *sentences]) == unk)

    def _with_our_erasures(self, blocks: Iterable[Kept], unk: int) -> Iterator[Kept]:
        ahead = dict(self._erased_places)
        for block in blocks:
            for portion in ahead.keys() & set(block.portions.tolist()) if ahead else ():
                words, ids = np.flatnonzero(np.repeat(block.portions == portion, block.lengths)), block.ids.copy()
                ids[words[ahead[portion][ahead[portion] < len(words)]]] = unk
                ahead[portion] = ahead[portion][ahead[portion] >= len(words)] - len(words)
                block = block._replace(ids=ids)
            yield block

    def _require_same_past(self, ours: list[Portion], theirs: Source) -> None:
        digests = {portion.version: portion.digest for portion in ours}
        if any(digests.get(portion.version, portion.digest) != portion.digest for portion in theirs.portions):
            self._refuse(f"{theirs.name}, which has gone on differently in each", is_a_file=True)

    def _add_portions(self, portions: Iterable[Portion]) -> None:
        first_id = source_records.next_portion_id(self._ours)
        self._copied = {portion.id: portion._replace(id=first_id + at) for at, portion in enumerate(portions)}
        source_records.add_portions(self._ours, self._copied.values())

    def _count_copied_text(self) -> Added:
        settings, resources = self._write.settings, self._store.resources
        statistics = sum((portion.statistics for portion in self._copied.values() if not portion.removal), Statistics())
        with Spool(resources.spool_bytes) as spool:
            text = SpooledText(spool)
            self.copy_text(text.add)
            is_added = {BOS: settings.sos and statistics.sentences, EOS: settings.eos and statistics.sentences}
            bos, eos = (one_ngram.add_word(self._ours, mark) if wanted else -1 for mark, wanted in is_added.items())
            with prepared(text.added_up(settings, bos, eos, resources), resources) as batches:
                new_ngrams = add_batches(self._ours, batches)
        ledger.add_statistics(self._ours, statistics)
        return Added(*statistics, new_ngrams)

    def _text(self, portions: Collection[int] | None, ids_of: Callable[[Connection, Strings], Array]) -> Iterator[Kept]:
        """The shard's kept text, by our ids for its words. A first pass finds which words it has."""
        with self.snapshot.connection() as theirs:
            erased = self.snapshot.state.next_word_id  # An id that the shard does not use.

            def blocks() -> Iterator[Kept]:
                return self._with_our_erasures(kept_text.blocks(theirs, self.snapshot.settings, portions), erased)

            is_used = np.zeros(erased + 1, bool)
            for block in blocks():
                is_used[block.ids] = True
            is_used = is_used[:erased]
            has_most_words = 2 * np.count_nonzero(is_used) > len(is_used)
            words, index_by_id = vocab.load_vocabulary(theirs, None if has_most_words else np.flatnonzero(is_used))
            our_ids = np.full(len(words) + 1, -1, np.int32)
            used = np.sort(index_by_id[is_used])
            our_ids[used] = ids_of(self._ours, words.take(used))
            unk = lookup.word_id(self._ours, self._write.settings.unk) or -1
            our_ids = np.append(our_ids.take(index_by_id), np.int32(unk))
            for block in blocks():
                yield block._replace(ids=our_ids.take(block.ids))

    def _refuse(self, shared: str, *, is_a_file: bool = False) -> NoReturn:
        mend = "uncount that file here first, or " if is_a_file else ""
        raise RefusedError(
            f"{self.name} holds counts that are already in the store ({shared}); {mend}--again adds them once more"
        )


def _portions_of(sources: Iterable[Source]) -> list[Portion]:
    return [portion for source in sources for portion in source.portions]
