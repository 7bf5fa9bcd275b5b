"""Which of a store's sources the names given to `uncount` stand for."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ngramdb.base.errors import InputError, RefusedError, listed, stop_at_error
from ngramdb.base.settings import Name, ReadOptions
from ngramdb.db.snapshot import Snapshot
from ngramdb.files.names import Target, as_utf8, display_name
from ngramdb.files.urls import is_url
from ngramdb.sources.fingerprints import ANY_NAME_FROM, NO_FILES, StartIndex
from ngramdb.sources.looking import look_at
from ngramdb.sources.reading import Passage, passages_of
from ngramdb.sources.recognising import recognise
from ngramdb.sources.records import COUNTS, TEXT, Known, Portion, Source, fields_of_kind, kind_of_text
from ngramdb.text.inputs.input import Input
from ngramdb.text.inputs.listing import Listing

log = logging.getLogger(__name__)


class _Choice(NamedTuple):
    source: Source
    input: Input | None
    how_many_portions: int | None = None
    """An earlier version of a file stands only for the first."""


class SourceSelection:
    def __init__(self, snapshot: Snapshot, reading: ReadOptions, paths: list[str]) -> None:
        """The paths are those that were named or found, by which records with erased names are told."""
        self.known = snapshot.sources.known()
        self.other_text: list[Input] = []
        """The inputs that are no source as a whole."""
        self._snapshot = snapshot
        self._reading, self._fields = reading, reading.fields
        self._chosen: dict[str, _Choice] = {}
        self._by_name: dict[str, list[Source]] = defaultdict(list)
        """Only text that is kept can go by its name."""
        recorded = {source.latest.kind for source in self.known.sources.values()} - {COUNTS}
        kinds = [kind_of_text([field]) for field in reading.fields] or sorted(recorded | {TEXT})
        self._by_kind = {kind: snapshot.sources.known(kind) for kind in kinds}
        """The sources of the fields that are named, or else those of all text."""
        for known in self._by_kind.values():
            known.reveal(paths)
        if snapshot.settings.keep_text:
            for source in _sources_in(self._by_kind):
                as_listed = self.known.sources[source.latest.source].name
                for name in {source.path, as_listed}:
                    self._by_name[name].append(source)

    @property
    def portions(self) -> list[Portion]:
        return [portion for source, _, how_many in self._chosen.values() for portion in source.portions[:how_many]]

    def passages(self) -> Iterator[Passage]:
        for source, input_, how_many in self._chosen.values():
            if input_:
                yield from passages_of(input_, source, self._snapshot.settings, self._reading, how_many)

    def find_by_name(self, targets: Mapping[Name, Target], listing: Listing) -> None:
        """Chooses kept text: a file that is gone stands for all sources of that name, a folder for all under it."""
        for name, target in targets.items():
            recorded = recorded_form(target)
            exact = [path for path in (recorded, display_name(name)) if path in self._by_name]
            found = exact or [path for path in self._by_name if path.startswith(_as_a_folder(recorded))]
            if not (found or os.path.isdir(name)):
                raise InputError(f"{display_name(name)} is no file, and no source of the store; see 'ngramdb sources'")
            for path in found:
                if not listing.is_excluded(path):
                    for source in self._by_name[path]:
                        self._choose(source, None)

    def find(self, inputs: list[Input]) -> None:
        """Chooses the inputs' sources. Each field that is named must be found; with none, any that was counted."""
        if not self._fields:
            self._find(inputs, self._by_kind)
        for field in self._fields:
            kind = kind_of_text([field])
            self._find([replace(input_, fields=(field,)) for input_ in inputs], {kind: self._by_kind[kind]})

    def _find(self, inputs: list[Input], by_kind: dict[str, Known]) -> None:
        """Chooses what `count` would recognise, and leaves the other inputs to `_find_unrecognised`."""
        recognised, older_copies = set[Input](), []
        changed: dict[Input, list[Source]] = {}
        has_folder_of_sources = bool(self._chosen)
        for kind, known in by_kind.items():
            originals = {replace(input_, fields=fields_of_kind(kind)): input_ for input_ in inputs}
            for verdict in recognise(list(originals), known, stop_at_error, self._snapshot.store.resources):
                if verdict.is_unlisted:
                    continue
                input_, source = originals[verdict.input], known.sources.get(verdict.source or "")
                if verdict.outcome in ("changed", "doubtful"):
                    changed.setdefault(input_, []).extend(filter(None, [verdict.earlier]))
                elif source and verdict.has_all_of(source):
                    self._choose(source, input_)
                    recognised.add(input_)
                    has_folder_of_sources |= input_.is_in_folder
                elif source:
                    older_copies.append((input_, source))
                elif verdict.outcome == "skipped":  # Another input has the same text.
                    recognised.add(input_)
        recognised |= {input_ for input_, source in older_copies if source.latest.source in self._chosen}
        for input_ in recognised & changed.keys():  # Only some of its fields were counted as it is now.
            self._choose_earlier_versions(input_, changed.pop(input_))
        others = [input_ for input_ in inputs if input_ not in recognised]
        if has_folder_of_sources:  # The text of its other files could be that of other sources, which must stay.
            strangers = [input_ for input_ in others if input_.is_in_folder and input_ not in changed]
            if names := [input_.name for input_ in strangers if input_.path not in self._by_name]:
                log.warning("left out, as no source of the store: %s", listed(names))
            others = [input_ for input_ in others if not input_.is_in_folder or input_ in changed]
        if others:
            self._find_unrecognised(others, _sources_in(by_kind), changed)

    def shorter_versions(self) -> Iterator[Portion]:
        """Finds the records that must go too, as release 0.1.0 recorded a file anew each time that it had grown."""
        by_digest = defaultdict(list)
        for source in _sources_in(self._by_kind):
            if source.latest.layout is None:
                by_digest[source.latest.digest].append(source.latest)
        index = StartIndex(portions[0].fingerprint for portions in by_digest.values())
        for source, input_, _ in self._chosen.values():
            if input_ and (first := source.portions[0]).layout is None:
                shorter = (digest for size, digest in look_at(input_, index, first.size).starts if size < first.size)
                for portion in (portion for digest in shorter for portion in by_digest[digest]):
                    if portion.path == first.path or portion.size >= ANY_NAME_FROM:
                        yield portion

    def _find_unrecognised(
        self, inputs: list[Input], sources: list[Source], changed: dict[Input, list[Source]]
    ) -> None:
        """Chooses by the best evidence that is left. Text that came through a pipe, for one, has no place."""
        by_digest = defaultdict(list)
        for source in sources:
            for how_many, portion in enumerate(source.portions, 1):
                if not portion.removal:
                    by_digest[portion.digest].append(_Choice(source, None, how_many))
        kinds = {source.latest.kind for source in sources}
        uncounted = {(portion.path, portion.digest) for portion in self._snapshot.sources.uncounted()}
        hidden = self._snapshot.sources.hidden_names()
        for input_ in inputs:
            digest = look_at(input_, NO_FILES).seen.digest
            equal = [choice for choice in by_digest[digest] if choice.source.latest.source not in self._chosen]
            counted_there = [choice for choice in equal if choice.source.latest.path == (input_.path or input_.name)]
            named = [source for source in self._by_name.get(input_.path or "", []) if source.latest.kind in kinds]
            if counted_there:
                self._choose_one_of_each_kind(counted_there, input_)
            elif changed.get(input_) and (self._snapshot.settings.keep_text or not equal):
                self._choose_earlier_versions(input_, changed[input_])
            elif input_.path and (hidden.hide(input_.path), digest) in uncounted:
                raise RefusedError(f"{input_.name} has already been taken out of the store")
            elif named or equal:
                newest_first = sorted(named, key=lambda source: -source.latest.id)
                self._choose_one_of_each_kind([_Choice(source, None) for source in newest_first] + equal, input_)
            elif input_ in changed:
                raise _not_as_counted(input_)
            else:
                self.other_text.append(input_)

    def _choose_earlier_versions(self, changed: Input, sources: list[Source]) -> None:
        if not self._snapshot.settings.keep_text:
            raise _not_as_counted(changed)
        for source in sources:
            self._choose(source, None)

    def _choose_one_of_each_kind(self, best_first: list[_Choice], input_: Input) -> None:
        by_kind: dict[str, _Choice] = {}
        for choice in best_first:
            by_kind.setdefault(choice.source.latest.kind, choice)
        for choice in by_kind.values():
            self._choose(choice.source, input_, choice.how_many_portions)

    def _choose(self, source: Source, input_: Input | None, how_many_portions: int | None = None) -> None:
        self._chosen.setdefault(source.latest.source, _Choice(source, input_, how_many_portions))


def _not_as_counted(input_: Input) -> RefusedError:
    return RefusedError(f"{input_.name} is not as it was when it was counted; uncount a copy of that version")


def recorded_form(target: Target) -> str:
    """Returns the path under which a file would be recorded. It may be gone."""
    return as_utf8(os.path.realpath(target.text)) if target.kind == "file" else target.name


def _as_a_folder(path: str) -> str:
    return path.rstrip("/") + "/" if is_url(path) else os.path.join(path, "")


def _sources_in(by_kind: dict[str, Known]) -> list[Source]:
    return [source for known in by_kind.values() for source in known.sources.values()]
