"""Makes the plan of a `count` or `import` without the store's lock, and a new one if things change meanwhile."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from itertools import batched

from ngramdb.base.errors import FileChangedError, InputError, NgramDBError, RefusedError
from ngramdb.base.results import Added
from ngramdb.base.settings import Name, Settings
from ngramdb.db.store import Store
from ngramdb.db.transaction import Transaction
from ngramdb.sources.changes import require_text_to_replace, settle_changes
from ngramdb.sources.plan import Plan, RunOptions, log_notes
from ngramdb.sources.recognising import recognise
from ngramdb.sources.records import Known, Place
from ngramdb.sources.verdicts import Verdict
from ngramdb.text.inputs.input import Input, Replay
from ngramdb.text.inputs.kinds import refuse_mistaken_text
from ngramdb.text.inputs.listing import Listing

_ATTEMPTS_WHILE_FILES_CHANGE = 3
_FILES_A_TRIAL = 64


class _OutdatedPlanError(Exception):
    """Another writer has added or taken out some of the same files, or has made the store with other settings."""


class Planner:
    """Lists and judges the inputs of one run, as often as the run has to start."""

    def __init__(self, store: Store, names: Sequence[Name | Input], options: RunOptions, defaults: Settings) -> None:
        self._store, self._names, self._options, self._defaults = store, names, options, defaults
        self._listing = Listing(options.reading, options.exclude, self._fail)
        self._inputs: list[Input] = []
        self._change_token: object = None
        self._places: dict[str, list[Place]] = {}
        self._failures: dict[str, str] = {}
        self._unreadable: dict[str, str] = {}
        """With `keep_going`: the messages of the inputs that failed in an earlier attempt, by their names."""
        self._replays: dict[tuple[str, int], Replay] = {}
        self._cleanup = ExitStack()
        self._locked_first: Transaction | None = None

    def until_done(self, job: Callable[[Plan], Added]) -> Added:
        """Gives the job a plan. It gets another if the store or the files change, or to go on without a bad file."""
        changes_of_files, was_overtaken = 0, False
        with self._cleanup:
            while True:
                plan = None
                try:
                    # With the lock taken first, a long job cannot be overtaken again and again by short ones.
                    lock = self._store.write(reading=self._options.reading) if was_overtaken else nullcontext()
                    with lock as self._locked_first:
                        plan = self._plan()
                        added = job(plan) if plan.has_work else plan.report(Added(), [])
                    log_notes(added.files)
                    return added
                except _OutdatedPlanError:
                    was_overtaken = True
                except (InputError, RefusedError) as error:
                    changes_of_files += isinstance(error, FileChangedError)
                    if isinstance(error, FileChangedError) and changes_of_files < _ATTEMPTS_WHILE_FILES_CHANGE:
                        continue
                    if not (plan and self._options.keep_going and self._find_unreadable(plan, job)):
                        raise

    @contextmanager
    def transaction(self, plan: Plan) -> Iterator[Transaction]:
        """Opens the store for the plan's changes. If another writer has overtaken it, the job is run again instead."""
        if self._locked_first:
            yield self._locked_first
            return
        with self._store.write(plan.settings, self._options.reading) as transaction:
            self._confirm(plan, transaction)
            yield transaction

    def _confirm(self, plan: Plan, locked: Transaction) -> None:
        """Checks that the plan has read the right text, and keeps it from recording what is no longer so."""
        if locked.settings != plan.settings:
            raise _OutdatedPlanError
        # A run that only finds files moved records their places, and no event.
        has_same_places = (locked.sources.known(kind).places == places for kind, places in self._places.items())
        if locked.change_token == self._change_token and all(has_same_places):
            return
        verdicts = self._judge(locked.sources.known, plan.settings, bool(locked.state.lowest_pruned_order))
        decisions = {verdict.input: _decision(verdict) for verdict in verdicts}
        sources = locked.sources.known().sources
        for planned in plan.verdicts:
            if planned.outcome != "skipped" or planned.absorbs:
                if decisions.get(planned.input) != _decision(planned):
                    raise _OutdatedPlanError
            elif planned.earlier and planned.source == planned.earlier.latest.source:
                source = sources.get(planned.source)
                if not source or source.latest.id != planned.earlier.latest.id:
                    planned.seen, planned.left = None, []  # The other writer has recorded a later state of that file.

    def _plan(self) -> Plan:
        self._failures = dict(self._unreadable)
        is_new, settings = self._store.is_new, self._store.settings_for_run(self._defaults, self._options.reading)
        require_text_to_replace(self._options, settings)
        self._change_token, is_pruned = [], False
        if not is_new:
            self._change_token = self._store.look_up(lambda snapshot: snapshot.change_token)
            is_pruned = self._store.look_up(lambda snapshot: bool(snapshot.state.lowest_pruned_order))
        self._inputs = list(self._usable(self._list()))
        verdicts = self._judge((lambda _: Known()) if is_new else self._known, settings, is_pruned)
        return Plan(self._options, settings, verdicts, dict(self._failures), is_new)

    def _list(self) -> list[Input]:
        self._listing.leave_out(self._store.files)  # Since the last plan, a write may have made more of them.
        listed = ([name] if isinstance(name, Input) else self._listing.inputs([name]) for name in self._names)
        return [input_ for inputs in listed for input_ in inputs]

    def _usable(self, inputs: list[Input]) -> Iterator[Input]:
        """Yields an input for each field. A stream gets a copy, from which a later attempt can read it again."""
        streams = Counter[str]()
        for input_ in inputs:
            try:
                if not self._options.reading.is_of_counts:
                    refuse_mistaken_text(input_, self._options.reading)
            except (InputError, RefusedError) as error:
                self._fail(input_.name, error)
            if not input_.path:
                streams[input_.name] += 1
                if (key := (input_.name, streams[input_.name])) not in self._replays:
                    self._cleanup.enter_context(self._replays.setdefault(key, Replay(input_)))
                input_ = self._replays[key].input
            if input_.name not in self._failures:
                yield from [replace(input_, fields=(name,)) for name in input_.fields] or [input_]

    def _known(self, kind: str) -> Known:
        """Loads the sources by look-ups, so that judging the files holds no writer up."""
        look_up = self._store.look_up
        known = look_up(lambda snapshot: snapshot.sources.known(kind))
        self._places[kind] = known.places
        return Known(known.places, lambda: look_up(lambda snapshot: snapshot.sources.portions(kind)), known.has_expired)

    def _judge(self, known_of: Callable[[str], Known], settings: Settings, is_pruned: bool) -> list[Verdict]:
        if self._options.again:
            return list(map(Verdict.of_new_text, self._inputs))
        by_kind, verdicts = defaultdict(list), list[Verdict]()
        for input_ in self._inputs:
            by_kind[self._options.kind_of(input_.fields)].append(input_)
        for kind, inputs in by_kind.items():
            known = known_of(kind)
            found = self._recognise(inputs, known)
            verdicts += self._wholly_imported(found, known) if self._options.reading.is_of_counts else found
        verdicts = settle_changes(verdicts, self._options, settings, self._fail, is_pruned=is_pruned)
        # A file that fails in one field is added in none, and its copies are not recorded as known.
        failed = [verdict for verdict in verdicts if verdict.input.name in self._failures]
        left_out = {verdict.source for verdict in failed if verdict.outcome != "skipped"}
        return [verdict for verdict in verdicts if verdict.source not in left_out]

    def _recognise(self, inputs: list[Input], known: Known) -> list[Verdict]:
        return recognise(inputs, known, self._fail, self._store.resources)

    def _wholly_imported(self, verdicts: list[Verdict], known: Known) -> Iterator[Verdict]:
        for verdict in verdicts:
            source = None if verdict.is_unlisted else known.sources.get(verdict.source or "")
            if source and (filters := {portion.filter for portion in source.portions} - {None, self._options.filter}):
                name = verdict.input.name
                problem = f"{name} is only partly in the store, as it was imported with {filters.pop()}"
                self._fail(name, RefusedError(f"{problem}; --again adds all of it once more"))
            else:
                yield verdict

    def _find_unreadable(self, plan: Plan, job: Callable[[Plan], Added]) -> bool:
        """Finds the bad files by dry runs, since all are read together: in groups, and then one by one."""

        def failure(verdicts: Sequence[Verdict]) -> NgramDBError | None:
            try:
                job(plan.trial(list(verdicts)))
            except (InputError, RefusedError) as error:
                return error
            return None

        if failure([]):  # No file is to blame.
            return False
        known_before = len(self._unreadable)
        suspects = (verdict for verdict in plan.verdicts if verdict.outcome != "skipped")
        for group in batched(suspects, _FILES_A_TRIAL, strict=False):
            if len(group) == 1 or failure(group):
                for verdict in group:
                    if error := failure([verdict]):
                        self._unreadable[verdict.input.name] = str(error)
        return len(self._unreadable) > known_before

    def _fail(self, name: str, error: NgramDBError) -> None:
        if not self._options.keep_going:
            raise error
        self._failures[name] = str(error)


def _decision(verdict: Verdict) -> object:
    """Returns all that decides what is read of a file, and what is taken out for it."""
    touched = filter(None, [verdict.earlier, verdict.absorbs, *verdict.replaces])
    return verdict.outcome, [source.portions for source in touched]
