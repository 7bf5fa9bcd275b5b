"""The sources of a store that is merged: which of them ours has, and bringing the others over with their text."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import takewhile
from typing import NoReturn

import numpy as np

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.errors import RefusedError
from ngramdb.base.results import Added, Statistics
from ngramdb.base.strings import Strings
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.transaction import Transaction
from ngramdb.files.spool import Spool
from ngramdb.sources.fingerprints import first_shared_file
from ngramdb.sources.kept import Kept, SpooledText, Wanted
from ngramdb.sources.records import Known, Portion, Source, new_source_name


class OtherStore:
    def __init__(self, ours: Transaction, snapshot: Snapshot) -> None:
        self.snapshot, self.name = snapshot, snapshot.store.name
        self._ours, self._known = ours, snapshot.sources.known()
        self._portions = _portions_of(self._known.sources.values())
        self._copied: dict[int, Portion] = {}
        """Our new portions, by their ids in the other store."""
        self._erased_places: dict[int, Array] = {}
        """For a portion of theirs that finishes a unit of ours: which of its words we have erased."""

    def was_merged_before(self) -> bool:
        """Refuses a store whose text is partly ours already, unless the kept text can tell that from the rest."""
        ours = self._with_names_revealed(self._ours.sources.known()).sources
        our_runs, their_runs = self._ours.runs, self.snapshot.runs
        shared_runs = [event for run, event in their_runs.items() if run in our_runs]
        gains_are_text = all(event.action == "count" for run, event in their_runs.items() if run not in our_runs)
        can_tell = bool(shared_runs) and self._ours.settings.keep_text and gains_are_text
        our_text = [portion for portion in _portions_of(ours.values()) if not portion.removal]
        their_text = [
            portion for portion in self._portions if not (portion.removal or (can_tell and portion.source in ours))
        ]
        if file := first_shared_file(our_text, their_text):
            self._refuse(file.path, is_a_file=True)
        if shared_runs and not can_tell:
            self._refuse(f"the {shared_runs[0].action} of {shared_runs[0].time}")
        return can_tell

    def copy_records(self) -> None:
        """Takes over its sources and history. A source that we have already, as with `again`, gets a new name."""
        ours = self._ours.sources.names()
        names = {name: new_source_name() if name in ours else name for name in self._known.sources}
        self._add_portions(portion._replace(source=names[portion.source]) for portion in self._portions)
        places = (place._replace(source=names[place.source]) for place in self._known.places if place.source in names)
        self._ours.sources.add_places(places, replacing=False)
        self._ours.copy_history(self.snapshot)
        self._ours.record("merge", self.name)

    def copy_text(self, take: Callable[[Kept], None] = lambda _: None) -> None:
        """Copies the text of the copied portions, once their words are ours."""

        def blocks() -> Iterator[Kept]:
            portion_ids = np.full(max(portion.id for portion in self._portions) + 1, -1)
            portion_ids[list(self._copied)] = [portion.id for portion in self._copied.values()]
            live = {their_id for their_id, portion in self._copied.items() if not portion.removal}
            for block in self._text(live, self._ours.add_words):
                block = block._replace(portions=portion_ids.take(block.portions))
                take(block)
                yield block

        if self._ours.settings.keep_text and self._copied:
            self._ours.text.add(blocks(), self._ours.store.resources)
        erased_in = [portion.id for portion in self._copied.values() if portion.erased_below]
        self._ours.sources.renew_erasure(erased_in, self._ours.state.next_word_id)

    def add_its_gains(self) -> Added:
        """Adds the text that is new since the last merge. What we have taken out of it does not come back."""
        ours = self._ours.sources.known().sources
        had = {portion.source: portion for portion in self._ours.sources.uncounted()}
        had |= {name: source.latest for name, source in ours.items()}
        outdated, gained, fragments = list[Portion](), list[Portion](), dict[Portion, int]()
        for name, source in self._known.sources.items():
            last, our_portions = had.get(name), ours[name].portions if name in ours else []
            self._require_same_past(our_portions, source)
            if last is None or source.portions[0].version > last.version:  # It is new, or was replaced.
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
        removal = self._ours.begin_removal(force=True)
        removal.subtract_kept(outdated)
        removal.subtract_last_sentences(fragments)
        removed = removal.finish(leaves_no_trace=bool(outdated))
        self._ours.sources.forget(outdated)
        names = {portion.source for portion in gained}
        self._ours.sources.add_places(place for place in self._known.places if place.source in names)
        self._ours.copy_history(self.snapshot, only_new_runs=True)
        self._ours.record("merge", f"{self.name}: what it had gained")
        return added + Added(*-Statistics(*removed[:3]))

    def our_equal_portions(self, known: Known, *, force: bool) -> tuple[list[Portion], bool]:
        """Finds our portions that equal its own, by a merge or by their file; and whether each of its own has one."""

        def key(portion: Portion) -> tuple[str, str, bytes]:
            return portion.kind, portion.path if portion.is_file else portion.source, portion.digest

        ours: dict[tuple[str, str, bytes], list[Portion]] = defaultdict(list)
        for portion in _portions_of(self._with_names_revealed(known).sources.values()):
            if not portion.removal:
                ours[key(portion)].append(portion)
        uncounted = set(map(key, self._ours.sources.uncounted()))
        equal, theirs = [], [portion for portion in self._portions if not portion.removal]
        for portion in theirs:
            if ours[key(portion)]:
                equal.append(ours[key(portion)].pop())
            elif key(portion) in uncounted and not force:
                raise RefusedError(f"the text of {portion.path}, which {self.name} holds, has already been taken out")
        return equal, len(equal) == len(theirs)

    def wanted_text(self) -> Wanted | None:
        return (
            Wanted(self._text(None, self._ours.word_ids), by_portion=False) if self._ours.settings.keep_text else None
        )

    def _with_names_revealed(self, ours: Known) -> Known:
        ours.reveal(portion.path for portion in self._portions)
        return ours

    def _as_we_left_it(self, last: Portion, later: list[Portion]) -> list[Portion]:
        """Returns its later portions. If they finish our last unit, what we did to that unit is done to them."""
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
        """Returns where they stand among the words of those sentences."""
        sentences = deque[Array](maxlen=last_sentences)
        for block in self._ours.text.blocks([portion.id]):
            sentences += np.split(block.ids, bounds_of(block.lengths)[:-1][-last_sentences:])[1:]
        unk = self._ours.word_id(self._ours.settings.unk)
        return np.flatnonzero(np.concatenate([np.zeros(0, np.int32), *sentences]) == unk)

    def _with_our_erasures(self, blocks: Iterable[Kept], unk: int) -> Iterator[Kept]:
        ahead = dict(self._erased_places)
        for block in blocks:
            for portion in [portion for portion in ahead if portion in block.portions]:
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
        first_id = self._ours.sources.next_portion_id()
        self._copied = {portion.id: portion._replace(id=first_id + at) for at, portion in enumerate(portions)}
        self._ours.sources.add_portions(self._copied.values())

    def _count_copied_text(self) -> Added:
        statistics = sum((portion.statistics for portion in self._copied.values() if not portion.removal), Statistics())
        with Spool(self._ours.store.resources.spool_bytes) as spool:
            text = SpooledText(spool)
            self.copy_text(text.add)
            return self._ours.add_text(text, statistics)

    def _text(self, portions: Collection[int] | None, ids_of: Callable[[Strings], Array]) -> Iterator[Kept]:
        """Yields its kept text, by our ids for its words. A first pass finds which words that has."""
        erased = self.snapshot.state.next_word_id  # An id that the other store does not use.

        def blocks() -> Iterator[Kept]:
            return self._with_our_erasures(self.snapshot.text.blocks(portions), erased)

        is_used = np.zeros(erased + 1, bool)
        for block in blocks():
            is_used[block.ids] = True
        is_used = is_used[:erased]
        has_most_words = 2 * np.count_nonzero(is_used) > len(is_used)
        words, index_by_id = self.snapshot.vocabulary(None if has_most_words else np.flatnonzero(is_used))
        our_ids = np.full(len(words) + 1, -1, np.int32)
        used = np.sort(index_by_id[is_used])
        our_ids[used] = ids_of(words.take(used))
        unk = self._ours.word_id(self._ours.settings.unk) or -1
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
