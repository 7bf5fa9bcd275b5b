"""Adding files, in stages: list them, judge them, read what is new, and only then take the lock and apply it."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from ngramdb.base.errors import FileChangedError, InputError, NgramDBError, RefusedError, quoted
from ngramdb.base.results import Added, FileReport, Statistics
from ngramdb.base.settings import ReadOptions, Settings
from ngramdb.counts.value import Counts
from ngramdb.db.tables import ledger, source_records
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.recording import Labels, Recording
from ngramdb.sources.reading import NewText, additions_for
from ngramdb.sources.recognising import Verdict, as_new, recognise
from ngramdb.sources.records import COUNTS, Known, Portion
from ngramdb.text.inputs.input import Input, Replay
from ngramdb.text.inputs.kinds import refuse_mistaken_text
from ngramdb.text.inputs.listing import Listing

log = logging.getLogger(__name__)

_ATTEMPTS_WHILE_FILES_CHANGE = 3
_FILES_A_TRIAL = 64
_MOST_NOTES = 5
_KNOWN = "already in the store, skipped (--again adds it once more)"
_OF_MANY = {
    "added": "have a last line that is half written; it waits for a later run",
    "grown": "have grown; adding the rest",
    "replaced": "were edited, and replace their earlier versions",
    "skipped": "are already in the store, skipped (--again adds them once more)",
}


class Made(NamedTuple):
    """What has been read outside the lock."""

    settings: Settings
    """By which a new store is to be made."""
    counts: Iterable[Counts]
    by_input: Mapping[int, Statistics]
    apply: Callable[[Write, Recording], Added]


@dataclass(frozen=True)
class Job:
    """One `count` or `import`."""

    list_inputs: Callable[[Listing], list[Input]]
    make: Callable[[NewText, Settings], AbstractContextManager[Made]]
    defaults: Settings
    reading: ReadOptions
    labels: Labels
    again: bool = False
    exclude: Sequence[str] = ()
    dry_run: bool = False
    keep_going: bool = False
    recognise: Callable[..., list[Verdict]] = recognise


def add_inputs(store: Handle, job: Job) -> Added:
    with ExitStack() as copies:
        return _Run(store, job, copies).until_done()


@dataclass
class _Run:
    store: Handle
    job: Job
    copies: ExitStack
    unreadable: dict[str, str] = field(default_factory=dict)
    """With `keep_going`: the messages of the inputs that failed in an earlier attempt, by their names."""
    failures: dict[str, str] = field(default_factory=dict)
    replays: dict[tuple[str, int], Replay] = field(default_factory=dict)

    def until_done(self) -> Added:
        """Starts again if files were rotated meanwhile, or, with `keep_going`, without those that cannot be read."""
        database, changes = self.store.database, 0
        listing = Listing(self.job.reading, database.files, self.job.exclude, self._fail)
        while True:
            self.failures = dict(self.unreadable)
            is_new, settings = self.store.is_new, self.store.settings_for_run(self.job.defaults, self.job.reading)
            moment = [] if is_new else database.look_up(ledger.change_token)
            state = None if is_new else database.look_up(ledger.load_state)
            known_of = (lambda _: Known()) if is_new else partial(source_records.look_up_known, database)
            inputs, verdicts = self._inputs(listing), []
            try:
                verdicts = self._judge(inputs, known_of, settings, state)
                return self._add(inputs, verdicts, settings, moment, is_new)
            except (InputError, RefusedError) as error:
                if isinstance(error, FileChangedError) and (changes := changes + 1) < _ATTEMPTS_WHILE_FILES_CHANGE:
                    continue
                if not (self.job.keep_going and self._find_unreadable(verdicts, settings)):
                    raise

    def _inputs(self, listing: Listing) -> list[Input]:
        inputs, streams = [], Counter[str]()
        for given in self.job.list_inputs(listing):
            try:
                if self.job.labels.kind != COUNTS:
                    refuse_mistaken_text(given, self.job.reading)
            except (InputError, RefusedError) as error:
                self._fail(given.name, error)
            if not given.path:
                streams[given.name] += 1
                if (key := (given.name, streams[given.name])) not in self.replays:
                    self.copies.enter_context(self.replays.setdefault(key, Replay(given)))
                given = self.replays[key].input
            if given.name not in self.failures:
                inputs += [replace(given, fields=(name,)) for name in given.fields] or [given]
        return inputs

    def _judge(
        self, inputs: list[Input], known_of: Callable[[str], Known], settings: Settings, state: ledger.State | None
    ) -> list[Verdict]:
        if self.job.again:
            return list(map(as_new, inputs))
        is_text, is_pruned = self.job.labels.kind != COUNTS, bool(state and state.lowest_pruned_order)
        may_replace = is_text and settings.keep_text and not is_pruned
        by_kind, verdicts = defaultdict(list), list[Verdict]()
        for given in inputs:
            by_kind[self.job.labels.kind_of(given)].append(given)
        for kind, some in by_kind.items():
            known = known_of(kind)
            found = self.job.recognise(some, known, self._fail, self.store.resources, may_replace=may_replace)
            verdicts += found if is_text else self._wholly_imported(found, known)
        return verdicts

    def _wholly_imported(self, verdicts: list[Verdict], known: Known) -> Iterator[Verdict]:
        for verdict in verdicts:
            source = known.sources.get(verdict.source or "")
            if source and (filters := {own.filter for own in source.portions} - {None, self.job.labels.filter}):
                name = verdict.input.name
                problem = f"{name} is only partly in the store, as it was imported with {filters.pop()}"
                self._fail(name, RefusedError(f"{problem}; --again adds all of it once more"))
            else:
                yield verdict

    def _add(
        self, inputs: list[Input], verdicts: list[Verdict], settings: Settings, moment: object, is_new: bool
    ) -> Added:
        """Another writer may add the same files meanwhile, or make the store with other settings.

        The inputs are then read once more, under the lock.
        """
        new = self._new_text(verdicts, settings, is_trial=self.job.dry_run)
        if not (new.additions or any(verdict.seen for verdict in verdicts) or (is_new and not self.failures)):
            return self._reported(Added(), verdicts, new, {})
        with self.job.make(new, settings) as made:
            if self.job.dry_run:
                _read_to_the_end(made)
                return self._reported(Added(*sum(made.by_input.values(), Statistics())), verdicts, new, made.by_input)
            with self.store.writing(made.settings, self.job.reading) as write, ExitStack() as stack:
                before = _decisions(verdicts)
                if ledger.change_token(write.connection) != moment:
                    known_of = partial(source_records.load_known, write.connection)
                    verdicts = self._judge(inputs, known_of, write.settings, ledger.load_state(write.connection))
                if write.settings != made.settings or _decisions(verdicts) != before:
                    new = self._new_text(verdicts, write.settings)
                    made = stack.enter_context(self.job.make(new, write.settings))
                recording = Recording(self.store, write, self.job.labels, self.job.reading, verdicts, new)
                added = made.apply(write, recording)
        return self._reported(added, verdicts, new, recording.by_input)

    def _new_text(self, verdicts: list[Verdict], settings: Settings, *, is_trial: bool = False) -> NewText:
        """A trial writes nothing, so it puts nothing off. Nor does `--intersect`, which lets no erased word in."""
        additions = [
            addition for verdict in verdicts for addition in additions_for(verdict, settings, self.job.reading)
        ]
        if not is_trial and self.job.labels.filter != "--intersect":
            additions = [addition._replace(is_put_off=addition.may_have_erasures) for addition in additions]
        return NewText(additions, self.job.reading, is_lenient=self.job.keep_going)

    def _find_unreadable(self, verdicts: list[Verdict], settings: Settings) -> bool:
        """Files are read together, so the bad ones are found by trial: in groups, and then one by one."""

        def failure(some: list[Verdict]) -> NgramDBError | None:
            try:
                with self.job.make(self._new_text(some, settings, is_trial=True), settings) as made:
                    _read_to_the_end(made)
            except (InputError, RefusedError) as error:
                return error
            return None

        found = len(self.unreadable)
        suspects = [] if failure([]) else [verdict for verdict in verdicts if verdict.outcome != "skipped"]
        for start in range(0, len(suspects), _FILES_A_TRIAL):
            group = suspects[start : start + _FILES_A_TRIAL]
            for verdict in group if len(group) == 1 or failure(group) else ():
                if error := failure([verdict]):
                    self.unreadable[verdict.input.name] = str(error)
        return len(self.unreadable) > found

    def _fail(self, name: str, error: NgramDBError) -> None:
        if not self.job.keep_going:
            raise error
        self.failures[name] = str(error)

    def _reported(
        self, added: Added, verdicts: list[Verdict], new: NewText, by_input: Mapping[int, Statistics]
    ) -> Added:
        statistics: dict[Input, Statistics] = defaultdict(Statistics)
        for number, of_addition in by_input.items():
            statistics[new.additions[number].verdict.input] += of_addition
        files, labels = [], self.job.labels
        with_old_labels = {own.verdict.input for own in new.additions if own.finishes and (labels.label or labels.date)}
        for verdict in (own for own in verdicts if not own.is_refused):
            note = verdict.note or (_KNOWN if verdict.outcome == "skipped" else "")
            if verdict.input in with_old_labels:
                note += "; its unfinished end keeps its date and label"
            if verdict.input in new.held_back:
                note = "; ".join(filter(None, [note, "its last line is half written, and waits for a later run"]))
            if note and len(self.job.reading.fields) > 1:
                note = f"field {quoted(verdict.input.fields[0])}: {note}"
            sentences, words, _ = statistics.get(verdict.input, (0, 0, 0))
            files.append(FileReport(verdict.input.name, verdict.outcome, sentences, words, note))
        _log_notes(files)
        failed = [FileReport(name, "failed", note=message) for name, message in self.failures.items()]
        return replace(added, files=files + failed)


def _decisions(verdicts: list[Verdict]) -> list[tuple[Input, str, Portion | None]]:
    """All that the reading depends on."""
    wanted = (verdict for verdict in verdicts if verdict.outcome != "skipped")
    return [(own.input, own.outcome, own.earlier.latest if own.earlier else None) for own in wanted]


def _read_to_the_end(made: Made) -> None:
    """A binary count file, which is not sorted, is read only as its batches are taken."""
    for counts in made.counts:
        for _ in () if counts.is_sorted else counts.batches:
            pass


def _log_notes(files: list[FileReport]) -> None:
    """A line for each file, or one for many that fared alike."""
    for outcome, of_many in _OF_MANY.items():
        noted = [file for file in files if file.outcome == outcome and file.note]
        if len(noted) > _MOST_NOTES:
            log.warning("%s files %s", f"{len(noted):,}", of_many)
        else:
            for file in noted:
                log.warning("%s: %s", file.name, file.note)
