"""Brings a store's records of its sources up to date with a run, and takes out the text that the run supersedes."""

import datetime as dt
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import SettingsError
from ngramdb.base.results import Statistics
from ngramdb.base.settings import Reading
from ngramdb.db import ledger, source_records
from ngramdb.operations.applying import listed
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.taking_out import TakingOut
from ngramdb.sources.reading import NewText, fragment_of, passages_of
from ngramdb.sources.recognising import Verdict
from ngramdb.sources.records import TEXT, Fingerprint, Place, Portion, kind_of_text, layout_of, local_time
from ngramdb.text.inputs import Input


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
    def of(cls, kind: str, label: str | None, moment: str | dt.date | None) -> "Labels":
        if label is not None and not (isinstance(label, str) and label.strip()):
            raise SettingsError("a label must be text, and not blank")
        return cls(kind, label, None if moment is None else local_time(moment))

    def kind_of(self, given: Input) -> str:
        return kind_of_text(given.fields) if self.kind == TEXT else self.kind

    def portion(self, portion_id: int, path: str, text: Fingerprint, modified: int | None = None) -> Portion:
        seconds = time.time() if modified is None else modified // 10**9
        own = self.date or local_time(dt.datetime.fromtimestamp(seconds))
        return Portion(portion_id, ledger.now(), path, self.kind, *text, label=self.label, date=own)


class Recording:
    """Made before the counts are added, so that the portions have their ids, and finished after."""

    def __init__(
        self, store: Handle, write: Write, labels: Labels, reading: Reading, verdicts: list[Verdict], new: NewText
    ) -> None:
        self._store, self._write, self._labels, self._reading = store, write, labels, reading
        self._verdicts = verdicts
        self._read = [verdict for verdict in verdicts if verdict.outcome != "skipped"]
        self._fingerprints = dict(zip((verdict.input for verdict in self._read), new.fingerprints, strict=True))
        self.names = list(dict.fromkeys(verdict.input.name for verdict in self._read))
        self.portion_ids: Array = source_records.next_portion_id(write.connection) + np.arange(len(self._read))

    @property
    def has_text(self) -> bool:
        return any(own.size for own in self._fingerprints.values())

    def finish(self, by_input: Mapping[int, Statistics], *, was_filtered: bool = False) -> None:
        connection = self._write.connection
        source_records.add_portions(connection, self._portions(by_input, was_filtered))
        self._take_out_superseded_text()
        source_records.add_sketches(connection, dict(self._missing_sketches()))
        places = list(self._places())
        vacated = [(path, self._labels.kind_of(verdict.input)) for verdict in self._verdicts for path in verdict.left]
        vacated += [(place.path, place.kind) for place in places]
        source_records.save_places(connection, vacated, [place for place in places if place.size])

    def _portions(self, by_input: Mapping[int, Statistics], was_filtered: bool) -> Iterator[Portion]:
        layout = layout_of(self._reading, self._labels.filter if was_filtered else None)
        for number, (verdict, portion_id) in enumerate(zip(self._read, self.portion_ids.tolist(), strict=True)):
            given, text = verdict.input, self._fingerprints[verdict.input]
            if text.size:
                modified = given.status.modified if given.status else None
                portion = self._labels.portion(portion_id, given.path or given.name, text, modified)
                sentences, words, oovs = by_input.get(number, (0, 0, 0))
                yield portion._replace(
                    kind=self._labels.kind_of(given),
                    source=verdict.source or "",
                    version=verdict.earlier.latest.version + 1 if verdict.earlier else 1,
                    is_file=bool(given.path),
                    label=portion.label or (verdict.earlier.latest.label if verdict.earlier else None),
                    layout=layout,
                    sentences=sentences,
                    words=words,
                    oovs=oovs,
                )

    def _take_out_superseded_text(self) -> None:
        """Earlier versions of edited files, fragments of lines that are now finished, and what was counted twice."""
        connection = self._write.connection
        earlier = [
            portion for own in self._read if own.earlier and own.outcome != "grown" for portion in own.earlier.portions
        ]
        found = zip(
            self.portion_ids.tolist(),
            (fragment_of(own, self._write.settings, self._reading) for own in self._read),
            strict=True,
        )
        fragments = {portion_id: fragment for portion_id, fragment in found if fragment}
        copies = {own.absorbs: own.input for own in self._verdicts if own.absorbs}
        if not (earlier or fragments or copies):
            return
        # After an edit of the counts, the store may have less of that text than it was given.
        taking_out = TakingOut(self._store, self._write, force=True)
        taking_out.kept_portions(earlier)
        taking_out.passages(list(fragments.values()), self._reading)
        for source, given in copies.items():
            if self._write.settings.keep_text:
                taking_out.kept_portions(source.portions)
            else:
                taking_out.passages(list(passages_of(given, source)), self._reading)
        taking_out.finish()
        lost = {portion_id: taking_out.by_portion[own.portion.id].sentences for portion_id, own in fragments.items()}
        source_records.note_takeovers(connection, lost)
        source_records.forget(connection, earlier + [portion for source in copies for portion in source.portions])
        if copies:
            names = listed([given.name for given in copies.values()])
            ledger.record(connection, "uncount", f"the starts of copies: {names}")

    def _missing_sketches(self) -> Iterator[tuple[int, Fingerprint]]:
        for verdict in self._verdicts:
            portion, seen = verdict.earlier and verdict.earlier.latest, verdict.seen
            if portion and seen and portion.sketch is None and portion.digest == seen.digest:
                yield portion.id, seen

    def _places(self) -> Iterator[Place]:
        """Of the files that were looked at. An empty one has no source, and only takes an older place away."""
        for verdict in self._verdicts:
            given, text = verdict.input, self._fingerprints.get(verdict.input, verdict.seen)
            if given.path and given.status and verdict.source and text:
                _, inode, modified, stamp = given.status
                stamp = None if verdict.is_refused else stamp
                yield Place(
                    given.path, self._labels.kind_of(given), verdict.source, text.size, stamp, str(inode), str(modified)
                )
