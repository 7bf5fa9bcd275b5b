"""Which of a store's sources the names given to `uncount` stand for."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ngramdb.base.errors import InputError, NgramDBError, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Name, ReadOptions
from ngramdb.db.tables import source_records
from ngramdb.files.names import as_utf8, display_name, parse_input
from ngramdb.files.urls import is_url
from ngramdb.operations.applying import listed
from ngramdb.operations.handle import Write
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
    def __init__(self, write: Write, reading: ReadOptions, paths: list[str]) -> None:
        """The paths are those that were named or found, by which records with erased names are told."""
        self.known = source_records.load_known(write.connection)
        self.other_text: list[Input] = []
        """The inputs that are no source as a whole."""
        self._write = write
        self._reading, self._fields = reading, reading.fields
        self._chosen: dict[str, _Choice] = {}
        self._by_name: dict[str, list[Source]] = defaultdict(list)
        """Only text that is kept can go by its name."""
        recorded = {source.latest.kind for source in self.known.sources.values()} - {COUNTS}
        kinds = [kind_of_text([field]) for field in reading.fields] or sorted(recorded | {TEXT})
        self._by_kind = {kind: source_records.load_known(write.connection, kind) for kind in kinds}
        """The sources of the fields that are named, or else those of all text."""
        for known in self._by_kind.values():
            known.reveal(paths)
        for source in _sources_in(self._by_kind) if write.settings.keep_text else ():
            for name in {source.path, self.known.sources[source.latest.source].name}:  # As it is, and as it is listed.
                self._by_name[name].append(source)

    @property
    def portions(self) -> list[Portion]:
        return [portion for source, _, how_many in self._chosen.values() for portion in source.portions[:how_many]]

    def passages(self) -> Iterator[Passage]:
        for source, given, how_many in self._chosen.values():
            yield from passages_of(given, source, self._write.settings, self._reading, how_many) if given else ()

    def find_by_name(self, names: list[Name], listing: Listing) -> None:
        """A file that is gone stands for all sources of that name, and a folder for all that are under it."""
        for name in names:
            path = recorded_form(name)
            exact = [own for own in (path, display_name(name)) if own in self._by_name]
            found = exact or [own for own in self._by_name if own.startswith(_as_a_folder(path))]
            if not (found or os.path.isdir(name)):
                raise InputError(f"{display_name(name)} is no file, and no source of the store; see 'ngramdb sources'")
            for own in found:
                for source in () if listing.is_excluded(own) else self._by_name[own]:
                    self._choose(source, None)

    def find(self, inputs: list[Input], resources: Resources) -> None:
        """Each field that is named must be found. With none, an input stands for whatever was counted of it."""
        if not self._fields:
            self._find(inputs, self._by_kind, resources)
        for field in self._fields:
            kind = kind_of_text([field])
            self._find([replace(given, fields=(field,)) for given in inputs], {kind: self._by_kind[kind]}, resources)

    def _find(self, inputs: list[Input], by_kind: dict[str, Known], resources: Resources) -> None:
        doubted = set()

        def note_doubt(name: str, error: NgramDBError) -> None:
            if not isinstance(error, RefusedError):
                raise error
            doubted.add(name)

        accounted_for, older_copies, has_folder_of_sources = set[Input](), [], bool(self._chosen)
        for kind, known in by_kind.items():
            originals = {replace(given, fields=fields_of_kind(kind)): given for given in inputs}
            keeps_text = self._write.settings.keep_text
            for verdict in recognise(list(originals), known, note_doubt, resources, may_replace=keeps_text):
                given, source = originals[verdict.input], known.sources.get(verdict.source or "")
                if verdict.is_refused:
                    continue
                if source and verdict.has_all_of(source):
                    self._choose(source, given)
                    accounted_for.add(given)
                    has_folder_of_sources |= given.is_in_folder
                elif source:
                    older_copies.append((given, source))
                elif verdict.outcome == "skipped":  # Another input has the same text.
                    accounted_for.add(given)
        accounted_for |= {given for given, source in older_copies if source.latest.source in self._chosen}
        unknown = [given for given in inputs if given not in accounted_for]
        if has_folder_of_sources:
            # Their text could be that of other sources, which must stay.
            strangers = [given for given in unknown if given.is_in_folder and given.name not in doubted]
            if names := [given.name for given in strangers if given.path not in self._by_name]:
                log.warning("left out, as no source of the store: %s", listed(names))
            unknown = [given for given in unknown if not given.is_in_folder or given.name in doubted]
        if unknown:
            self._find_by_digest(unknown, _sources_in(by_kind), doubted)

    def shorter_records(self) -> Iterator[Portion]:
        """Release 0.1.0 recorded a file anew each time that it had grown, so those records have to go too."""
        by_digest = defaultdict(list)
        for source in _sources_in(self._by_kind):
            if source.latest.layout is None:
                by_digest[source.latest.digest].append(source.latest)
        index = StartIndex(portions[0].fingerprint for portions in by_digest.values())
        for source, given, _ in self._chosen.values():
            if given and (first := source.portions[0]).layout is None:
                shorter = (digest for size, digest in look_at(given, index, first.size).starts if size < first.size)
                for portion in (portion for digest in shorter for portion in by_digest[digest]):
                    if portion.path == first.path or portion.size >= ANY_NAME_FROM:
                        yield portion

    def _find_by_digest(self, inputs: list[Input], sources: list[Source], doubted: set[str]) -> None:
        """Text that came through a pipe has no place, and a file's text may now come through one."""
        by_digest = defaultdict(list)
        kinds = {source.latest.kind for source in sources}
        for source in sources:
            for how_many, portion in enumerate(source.portions, 1):
                if not portion.removal:
                    by_digest[portion.digest].append(_Choice(source, None, how_many))
        uncounted = {(own.path, own.digest) for own in source_records.load_uncounted(self._write.connection)}
        hidden = source_records.load_hidden_names(self._write.connection)
        for given in inputs:
            digest = look_at(given, NO_FILES).seen.digest
            equals = [own for own in by_digest[digest] if own.source.latest.source not in self._chosen]
            counted_there = [own for own in equals if own.source.latest.path == (given.path or given.name)]
            was_taken_out = given.path and (hidden.hide(given.path), digest) in uncounted
            by_name = [] if was_taken_out else self._by_name.get(given.path or "", [])[::-1]
            if was_taken_out and not counted_there:
                raise RefusedError(f"{given.name} has already been taken out of the store")
            if found := [*counted_there, *(_Choice(own, None) for own in by_name if own.latest.kind in kinds), *equals]:
                for best in {choice.source.latest.kind: choice for choice in reversed(found)}.values():
                    self._choose(best.source, given, best.how_many_portions)
            elif given.name in doubted:
                raise RefusedError(f"{given.name} is not as it was when it was counted; uncount a copy of that version")
            else:
                self.other_text.append(given)

    def _choose(self, source: Source, given: Input | None, how_many_portions: int | None = None) -> None:
        self._chosen.setdefault(source.latest.source, _Choice(source, given, how_many_portions))


def recorded_form(name: Name) -> str:
    """Of a typed name, whose file may be gone."""
    target = parse_input(name)
    return as_utf8(os.path.realpath(target.text)) if target.kind == "file" else target.name


def _as_a_folder(path: str) -> str:
    return path.rstrip("/") + "/" if is_url(path) else os.path.join(path, "")


def _sources_in(by_kind: dict[str, Known]) -> list[Source]:
    return [source for known in by_kind.values() for source in known.sources.values()]
