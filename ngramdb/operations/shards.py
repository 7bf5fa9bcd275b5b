"""The sources of a store that is merged: which of them ours has, and bringing the others over with their text."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import NoReturn

import numpy as np

from ngramdb.base.arrays import Array, Strings
from ngramdb.base.errors import RefusedError
from ngramdb.base.results import Added, Statistics
from ngramdb.base.settings import BOS, EOS
from ngramdb.db import kept_text, ledger, one_ngram, source_records, vocab
from ngramdb.db.connection import Connection
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.upsert import add_batches
from ngramdb.files.spool import Spool
from ngramdb.operations.applying import prepared
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.taking_out import TakingOut
from ngramdb.sources.fingerprints import first_shared_file
from ngramdb.sources.kept import Kept, SpooledText, Wanted
from ngramdb.sources.records import Known, Part, Source, new_source_name


class Shard:
    def __init__(self, store: Handle, write: Write, snapshot: Snapshot, name: str) -> None:
        self.snapshot, self.name = snapshot, name
        self._store, self._write, self._ours = store, write, write.connection
        with snapshot.connection() as theirs:
            self.runs = ledger.load_runs(theirs)
            self._known = source_records.load_known(theirs)
            self._parts = _parts_of(self._known.sources.values())
        self._copied: dict[int, Part] = {}
        """Our new parts, by their ids in the shard."""

    def was_merged_before(self) -> bool:
        """Refuses a shard whose text is partly ours already, unless the kept text can tell that part from the rest."""
        ours, our_runs = source_records.load_known(self._ours).sources, ledger.load_runs(self._ours)
        shared_runs = [event for run, event in self.runs.items() if run in our_runs]
        gains_are_text = all(event.action == "count" for run, event in self.runs.items() if run not in our_runs)
        can_tell = bool(shared_runs) and self._write.settings.keep_text and gains_are_text
        our_files = (part for part in _parts_of(ours.values()) if part.is_file and not part.removal)
        their_files = (part for part in self._parts if part.is_file and not (can_tell and part.source in ours))
        if file := first_shared_file(our_files, (part for part in their_files if not part.removal)):
            self._refuse(file.path, is_a_file=True)
        if shared_runs and not can_tell:
            self._refuse(f"the {shared_runs[0].action} of {shared_runs[0].time}")
        return can_tell

    def copy_sources(self) -> None:
        """One that we have already, as with `again`, gets a new name."""
        ours = source_records.source_names(self._ours)
        names = {name: new_source_name() if name in ours else name for name in self._known.sources}
        self._add_parts(part._replace(source=names[part.source]) for part in self._parts)
        places = (place._replace(source=names[place.source]) for place in self._known.places if place.source in names)
        source_records.add_places(self._ours, places, replacing=False)

    def copy_text(self, take: Callable[[Kept], None] = lambda _: None) -> None:
        """That of the copied parts, once their words are ours."""

        def blocks() -> Iterator[Kept]:
            part_ids = np.full(max(part.id for part in self._parts) + 1, -1)
            part_ids[list(self._copied)] = [part.id for part in self._copied.values()]
            for block in self._text({at for at, part in self._copied.items() if not part.removal}, vocab.add_words):
                take(block := block._replace(parts=part_ids.take(block.parts)))
                yield block

        if self._write.settings.keep_text and self._copied:
            kept_text.add(self._ours, blocks(), self._store.resources)
        erased_in = [part.id for part in self._copied.values() if part.erased_below]
        source_records.renew_erasure(self._ours, erased_in, ledger.load_state(self._ours).next_word_id)

    def add_its_gains(self) -> Added:
        """What we have taken out of its text does not come back."""
        ours = source_records.load_known(self._ours).sources
        had = {part.source: part for part in source_records.load_uncounted(self._ours)}
        had |= {name: source.latest for name, source in ours.items()}
        outdated, gained, fragments = list[Part](), list[Part](), dict[Part, int]()
        for name, source in self._known.sources.items():
            last, our_parts = had.get(name), ours[name].parts if name in ours else []
            self._require_same_past(our_parts, source)
            if last is None or source.parts[0].version > last.version:  # It is new, or was edited.
                outdated += our_parts
                gained += source.parts
            elif later := [part for part in source.parts if part.version > last.version]:
                earlier = [] if our_parts else source.parts[: -len(later)]
                gained += [*(part._replace(removal="expired") for part in earlier), *later]
                if later[0].takes_over and not last.removal:
                    fragments[last] = later[0].takes_over
        self._add_parts(gained)
        added = self._count_copied_text()
        taking_out = TakingOut(self._store, self._write, force=True)
        taking_out.kept_parts(outdated)
        taking_out.last_sentences(fragments)
        removed = taking_out.finish()
        source_records.forget(self._ours, outdated)
        names = {part.source for part in gained}
        source_records.add_places(self._ours, (place for place in self._known.places if place.source in names))
        with self.snapshot.connection() as theirs:
            ledger.copy_history(theirs, self._ours, only_new_runs=True)
        ledger.record(self._ours, "merge", f"{self.name}: what it had gained")
        return added + Added(*-Statistics(*removed[:3]))

    def our_equal_parts(self, known: Known, *, force: bool) -> tuple[list[Part], bool]:
        """Our parts that are the shard's, merged or counted from the same file; and whether all of its have one."""

        def key(part: Part) -> tuple[str, str, bytes]:
            return part.kind, part.path if part.is_file else part.source, part.digest

        ours: dict[tuple[str, str, bytes], list[Part]] = defaultdict(list)
        for part in _parts_of(known.sources.values()):
            if not part.removal:
                ours[key(part)].append(part)
        uncounted = set(map(key, source_records.load_uncounted(self._ours)))
        equal, theirs = [], [part for part in self._parts if not part.removal]
        for part in theirs:
            if ours[key(part)]:
                equal.append(ours[key(part)].pop())
            elif key(part) in uncounted and not force:
                raise RefusedError(f"the text of {part.path}, which {self.name} holds, has already been taken out")
        return equal, len(equal) == len(theirs)

    def wanted_text(self) -> Wanted | None:
        return Wanted(self._text(None, vocab.find_ids), by_part=False) if self._write.settings.keep_text else None

    def _require_same_past(self, ours: list[Part], theirs: Source) -> None:
        digests = {part.version: part.digest for part in ours}
        if any(digests.get(part.version, part.digest) != part.digest for part in theirs.parts):
            self._refuse(f"{theirs.name}, which has gone on differently in each", is_a_file=True)

    def _add_parts(self, parts: Iterable[Part]) -> None:
        first_id = source_records.next_part_id(self._ours)
        self._copied = {part.id: part._replace(id=first_id + at) for at, part in enumerate(parts)}
        source_records.add_parts(self._ours, self._copied.values())

    def _count_copied_text(self) -> Added:
        settings, resources = self._write.settings, self._store.resources
        statistics = sum((part.statistics for part in self._copied.values() if not part.removal), Statistics())
        with Spool(resources.spool_bytes) as spool:
            text = SpooledText(spool)
            self.copy_text(text.add)
            is_added = {BOS: settings.sos and statistics.sentences, EOS: settings.eos and statistics.sentences}
            bos, eos = (one_ngram.add_word(self._ours, mark) if wanted else -1 for mark, wanted in is_added.items())
            with prepared(self._store, text.added_up(settings, bos, eos, resources)) as batches:
                new_ngrams = add_batches(self._ours, batches)
        ledger.add_statistics(self._ours, statistics)
        return Added(*statistics, new_ngrams)

    def _text(self, parts: Collection[int] | None, ids_of: Callable[[Connection, Strings], Array]) -> Iterator[Kept]:
        """The shard's kept text, by our ids for its words. A first pass finds which words it has."""
        with self.snapshot.connection() as theirs:
            blocks = partial(kept_text.blocks, theirs, self.snapshot.settings, parts)
            is_used = np.zeros(self.snapshot.state.next_word_id, bool)
            for block in blocks():
                is_used[block.ids] = True
            has_most_words = 2 * np.count_nonzero(is_used) > len(is_used)
            words, index_by_id = vocab.load_vocabulary(theirs, None if has_most_words else np.flatnonzero(is_used))
            our_ids = np.full(len(words) + 1, -1, np.int32)
            used = np.sort(index_by_id[is_used])
            our_ids[used] = ids_of(self._ours, words.take(used))
            our_ids = our_ids.take(index_by_id)
            for block in blocks():
                yield block._replace(ids=our_ids.take(block.ids))

    def _refuse(self, shared: str, *, is_a_file: bool = False) -> NoReturn:
        mend = "uncount that file here first, or " if is_a_file else ""
        raise RefusedError(
            f"{self.name} holds counts that are already in the store ({shared}); {mend}--again adds them once more"
        )


def _parts_of(sources: Iterable[Source]) -> list[Part]:
    return [part for source in sources for part in source.parts]
