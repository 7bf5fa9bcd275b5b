"""Brings a store's records of its sources up to date with a run, and takes out the text that the run supersedes."""

import datetime as dt
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import SettingsError
from ngramdb.base.results import Added, Statistics
from ngramdb.base.settings import ReadOptions
from ngramdb.db.removal import TextRemoval
from ngramdb.db.tables import ledger, source_records, vocab
from ngramdb.operations.applying import listed, upsert
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.rereading import Rereading
from ngramdb.sources.reading import Addition, NewText, Passage, passages_of
from ngramdb.sources.recognising import Verdict
from ngramdb.sources.records import (
    TEXT,
    Fingerprint,
    Place,
    Portion,
    kind_of_text,
    layout_of,
    local_time,
    time_of_a_file,
)
from ngramdb.text.inputs.input import Input


@dataclass(frozen=True)
class Labels:
    """What a run says of its sources."""

    kind: str
    """`TEXT` or `COUNTS`."""
    label: str | None = None
    date: str | None = None
    """In place of each file's own."""
    filter: str | None = None
    """An option by which an import may leave n-grams out."""

    @classmethod
    def of(cls, kind: str, label: str | None, moment: str | dt.date | None) -> Labels:
        if label is not None and not (isinstance(label, str) and label.strip()):
            raise SettingsError("a label must be text, and not blank")
        return cls(kind, label, None if moment is None else local_time(moment))

    def kind_of(self, given: Input) -> str:
        return kind_of_text(given.fields) if self.kind == TEXT else self.kind

    def portion(self, portion_id: int, path: str, text: Fingerprint, modified: int | None = None) -> Portion:
        date = self.date or (local_time(dt.datetime.now()) if modified is None else time_of_a_file(modified))
        return Portion(portion_id, ledger.now(), path, self.kind, *text, label=self.label, date=date, text_start=0)


class Recording:
    """Made before the counts are added, so that the portions have their ids, and finished after."""

    def __init__(
        self, store: Handle, write: Write, labels: Labels, reading: ReadOptions, verdicts: list[Verdict], new: NewText
    ) -> None:
        self._store, self._write, self._labels, self._reading = store, write, labels, reading
        self._verdicts, self._new = verdicts, new
        self._hidden = source_records.load_hidden_names(write.connection)
        self.names = list(
            dict.fromkeys(self._hidden.blanked(addition.verdict.input.name) for addition in new.additions)
        )
        self.portion_ids: Array = source_records.next_portion_id(write.connection) + np.arange(len(new.additions))
        self.by_input: dict[int, Statistics] = {}
        """Of each addition, once the recording is finished."""

    @property
    def has_text(self) -> bool:
        return any(text.size for text in self._new.fingerprints)

    def finish(self, by_input: Mapping[int, Statistics], *, was_filtered: bool = False) -> Added:
        """Returns what it had to add itself: the finished units in which words are erased."""
        connection, added, portions = self._write.connection, Added(), []
        for number, addition in enumerate(self._new.additions):
            portion, statistics = self._portion(number, was_filtered), by_input.get(number, Statistics())
            if addition.is_put_off:
                portion, unit = self._add_with_erasures(addition, portion)
                added, statistics = added + unit, Statistics(unit.sentences, unit.words, unit.oovs)
            self.by_input[number] = statistics
            portions.append(portion._replace(**statistics._asdict()))
        source_records.add_portions(connection, (portion for portion in portions if portion.size))
        self._take_out_superseded_text()
        source_records.add_sketches(connection, dict(self._missing_sketches()))
        places = list(self._places())
        vacated = [(path, self._labels.kind_of(verdict.input)) for verdict in self._verdicts for path in verdict.left]
        vacated += [(place.path, place.kind) for place in places]
        source_records.save_places(connection, vacated, [place for place in places if place.size])
        return added

    def _portion(self, number: int, was_filtered: bool) -> Portion:
        addition, text = self._new.additions[number], self._new.fingerprints[number]
        given, earlier = addition.verdict.input, addition.verdict.earlier
        modified = given.status.modified if given.status else None
        portion = self._labels.portion(int(self.portion_ids[number]), given.path or given.name, text, modified)
        is_second = number > 0 and self._new.additions[number - 1].verdict.input is given
        portion = portion._replace(
            kind=self._labels.kind_of(given),
            source=addition.verdict.source or "",
            version=earlier.latest.version + 1 + is_second if earlier else 1,
            is_file=bool(given.path),
            label=portion.label or (earlier.latest.label if earlier else None),
            layout=layout_of(self._reading, self._labels.filter if was_filtered else None, is_apart=addition.is_apart),
            text_start=min(addition.start, text.size),
        )
        if old := addition.finishes:
            return portion._replace(label=old.label, date=old.date, removal="expired" if old.is_last_unit_out else None)
        return portion

    def _add_with_erasures(self, addition: Addition, portion: Portion) -> tuple[Portion, Added]:
        """Adds a finished unit. The words that were erased from its beginning stay erased."""
        rereading, unfinished = Rereading(self._store, self._write, self._reading), _unfinished_unit(addition)
        are_erased = rereading.erased_words_of(unfinished, addition.cut_word)
        finished, added = unfinished._replace(portion=portion), Added()
        with rereading.counts_of([finished], are_erased) as all_counts:
            for counts in all_counts:
                added += upsert(self._store, self._write, counts, np.array([portion.id]))
        if are_erased and (erased_below := unfinished.portion.erased_below):
            words = rereading.words_of(finished)
            ids = vocab.find_ids(self._write.connection, words.filter(~are_erased(words)))
            portion = portion._replace(
                erased_below=erased_below, later_words=json.dumps(ids[ids >= erased_below].tolist())
            )
        return portion, added

    def _take_out_superseded_text(self) -> None:
        """Earlier versions of edited files, units that are now finished, and what was counted twice."""
        connection, settings = self._write.connection, self._write.settings
        replaced = (verdict.earlier for verdict in self._verdicts if verdict.outcome in ("added", "replaced"))
        earlier = [portion for source in replaced if source for portion in source.portions]
        unfinished = {
            portion_id: _unfinished_unit(addition)
            for portion_id, addition in zip(self.portion_ids.tolist(), self._new.additions, strict=True)
            if addition.finishes and not addition.finishes.is_last_unit_out
        }
        copies = {verdict.absorbs: verdict.input for verdict in self._verdicts if verdict.absorbs}
        if not (earlier or unfinished or copies):
            return
        # After an edit of the counts, the store may have less of that text than it was given.
        taking_out = TextRemoval(self._store, self._write, force=True)
        taking_out.kept_portions(earlier)
        taking_out.passages(list(unfinished.values()), self._reading)
        for source, given in copies.items():
            if settings.keep_text:
                taking_out.kept_portions(source.portions)
            else:
                taking_out.passages(list(passages_of(given, source, settings, self._reading)), self._reading)
        taking_out.finish(leaves_no_trace=any(not portion.removal for portion in earlier))
        lost = {portion_id: taking_out.by_portion[unit.portion.id].sentences for portion_id, unit in unfinished.items()}
        source_records.note_takeovers(connection, lost)
        source_records.forget(connection, earlier + [portion for source in copies for portion in source.portions])
        if copies:
            names = listed([self._hidden.blanked(given.name) for given in copies.values()])
            ledger.record(connection, "uncount", f"the starts of copies: {names}")

    def _missing_sketches(self) -> Iterator[tuple[int, Fingerprint]]:
        for verdict in self._verdicts:
            portion, seen = verdict.earlier and verdict.earlier.latest, verdict.seen
            if portion and seen and portion.sketch is None and portion.digest == seen.digest:
                yield portion.id, seen

    def _places(self) -> Iterator[Place]:
        """Of the files that were looked at. An empty one has no source, and only takes an older place away."""
        inputs = (addition.verdict.input for addition in self._new.additions)
        as_read = dict(zip(inputs, self._new.fingerprints, strict=True))
        for verdict in self._verdicts:
            given, text = verdict.input, as_read.get(verdict.input, verdict.seen)
            if given.path and given.status and verdict.source and text:
                _, inode, modified, stamp = given.status
                stamp = None if verdict.is_refused else stamp
                kind = self._labels.kind_of(given)
                yield Place(given.path, kind, verdict.source, text.size, stamp, str(inode), str(modified))


def _unfinished_unit(addition: Addition) -> Passage:
    assert addition.finishes
    return Passage(addition.verdict.input, addition.finishes, addition.start)
