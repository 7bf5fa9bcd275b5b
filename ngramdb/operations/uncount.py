"""Text out of the store: which sources are meant, their text from the files or as it was kept, and the subtraction."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import date

from ngramdb.base.errors import InputError, NgramDBError, RefusedError, quoted
from ngramdb.base.resources import Resources
from ngramdb.base.results import Removed
from ngramdb.base.settings import Name, Reading
from ngramdb.db import ledger, source_records
from ngramdb.files.names import ReadSpecifier, is_specifier, parse_filename
from ngramdb.files.opening import display_name
from ngramdb.operations.applying import listed
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.taking_out import TakingOut, require_unpruned
from ngramdb.sources.fingerprints import ANY_NAME_FROM, NO_FILES, StartIndex
from ngramdb.sources.looking import look_at
from ngramdb.sources.reading import passages_of
from ngramdb.sources.recognising import recognise
from ngramdb.sources.records import COUNTS, Known, Part, Source, kind_of_text, local_time
from ngramdb.text.inputs import Input, Replay, open_each
from ngramdb.text.listing import Listing, refuse_mistaken_text


def uncount_inputs(
    store: Handle, names: list[Name], reading: Reading, exclude: Sequence[str], *, force: bool
) -> Removed:
    keeps_text = store.settings_for_run(store.settings, reading).keep_text
    present = [name for name in names if not (keeps_text and _is_missing(name))]
    with ExitStack() as copies:
        listing = Listing(reading, store.database.files, exclude)
        inputs = [_read_ahead(given, copies, store) for given in listing.inputs(present)]
        with store.writing(reading=reading) as write:
            taking_out = _begin(store, write, force)
            meant = _Meant(write, reading)
            meant.find(inputs, store.resources)
            if write.settings.keep_text:
                meant.find_by_name(names, listing)
                taking_out.kept_parts(part for source in meant.sources for part in source.parts)
            else:
                passages = (passages_of(given, source) for source, given in meant.sources.items() if given)
                taking_out.passages([passage for own in passages for passage in own], reading)
            for given in meant.other_text:
                refuse_mistaken_text(given, reading)
            if meant.other_text:
                taking_out.text(open_each(meant.other_text, store.resources), reading)
            source_records.forget(write.connection, meant.parts_to_forget())
            return _finish(taking_out, write, f"of {listed([display_name(name) for name in names])}")


def uncount_kept(store: Handle, label: str | None, before: str | date | None, *, force: bool) -> Removed:
    """What goes by its date stays known, so that a nightly count of its folder does not bring it back."""
    limit = None if before is None else local_time(before)
    with store.writing() as write:
        write.settings.require_kept_text(write.connection.name, "uncount by label or date")
        taking_out, known = _begin(store, write, force), source_records.load_known(write.connection)
        parts = [part for source in known.sources.values() for part in source.live_parts if part.kind != COUNTS]
        labelled = [part for part in parts if label in (None, part.label)]
        if label is not None and not labelled:
            raise RefusedError(f"no text in the store has the label {quoted(label)}; 'ngramdb sources' lists them")
        chosen = [part for part in labelled if limit is None or (part.date or "") < limit]
        if not chosen:
            return Removed()
        taking_out.kept_parts(chosen)
        if limit is None:
            retire(write, known, chosen)
        else:
            source_records.mark_expired(write.connection, chosen)
        which = [f"labelled {label}"] * (label is not None) + [f"from before {limit}"] * (limit is not None)
        return _finish(taking_out, write, " ".join(which))


def retire(write: Write, known: Known, parts: list[Part]) -> None:
    """Forgets the sources that have nothing else in the store. The others must stay known, with all their parts."""
    ids = {part.id for part in parts}
    sources = {known.sources[part.source] for part in parts}
    gone = [source for source in sources if all(part.id in ids for part in source.live_parts)]
    source_records.mark_expired(write.connection, parts)
    source_records.forget(write.connection, (part for source in gone for part in source.parts))


class _Meant:
    """The sources that some inputs stand for, and the inputs that are no source as a whole."""

    def __init__(self, write: Write, reading: Reading) -> None:
        self.sources: dict[Source, Input | None] = {}
        self.other_text: list[Input] = []
        self._write = write
        self._known = source_records.load_known(write.connection, kind_of_text(reading))

    def find(self, inputs: list[Input], resources: Resources) -> None:
        doubted = set()

        def note_doubt(name: str, error: NgramDBError) -> None:
            if not isinstance(error, RefusedError):
                raise error
            doubted.add(name)

        verdicts = recognise(inputs, self._known, note_doubt, resources, may_replace=self._write.settings.keep_text)
        unknown = [given for given in inputs if given.name in doubted]
        older_copies = []
        for verdict in verdicts:
            given, source = verdict.input, self._known.sources.get(verdict.source or "")
            if source and verdict.has_all_of(source):
                self.sources.setdefault(source, given)
            elif source:
                older_copies.append((given, source))
            elif verdict.outcome == "added":
                unknown.append(given)
        self._find_by_digest(unknown + [given for given, source in older_copies if source not in self.sources], doubted)

    def find_by_name(self, names: list[Name], listing: Listing) -> None:
        """A file that is gone stands for all sources of that name, and a folder for all that are under it."""
        known = source_records.load_known(self._write.connection)
        sources = [source for source in known.sources.values() if source.latest.kind != COUNTS]
        by_name = defaultdict(list)
        for source in sources:
            by_name[source.name].append(source)
        chosen = {source.latest.source for source in self.sources}
        for name in names:
            if not (_is_missing(name) or os.path.isdir(name)):
                continue
            path = display_name(os.path.realpath(_file_of(name)))
            found = by_name.get(path) or by_name.get(display_name(name))
            found = found or [own for own in sources if own.name.startswith(os.path.join(path, ""))]
            if not found and _is_missing(name):
                raise InputError(f"{display_name(name)} is no file, and no source of the store; see 'ngramdb sources'")
            new = (own for own in found if own.latest.source not in chosen and not listing.is_excluded(own.name))
            self.sources |= dict.fromkeys(new)

    def parts_to_forget(self) -> Iterable[Part]:
        """Release 0.1.0 recorded a file anew each time that it had grown, so those shorter records go too."""
        old = [own.latest for own in self._known.sources.values() if own.latest.layout is None]
        index, by_digest = StartIndex(part.fingerprint for part in old), defaultdict(list)
        for part in old:
            by_digest[part.digest].append(part)
        for source, given in self.sources.items():
            yield from source.parts
            if given and (first := source.parts[0]).layout is None:
                shorter = (digest for size, digest in look_at(given, index, first.size).starts if size < first.size)
                for part in (part for digest in shorter for part in by_digest[digest]):
                    if part.path == first.path or part.size >= ANY_NAME_FROM:
                        yield part

    def _find_by_digest(self, inputs: list[Input], doubted: set[str]) -> None:
        """Text that came through a pipe has no place, and a file's text may now come through one."""
        by_digest, by_place = defaultdict(list), dict[str, Source]()
        for source in self._known.sources.values() if inputs else ():
            by_digest[source.latest.digest].append(source)
            by_place |= {place.path: source for place in source.places}
        uncounted = {(own.path, own.digest) for own in source_records.load_uncounted(self._write.connection)}
        for given in inputs:
            digest = look_at(given, NO_FILES).seen.digest
            equals = [source for source in by_digest[digest] if source not in self.sources]
            counted_there = [source for source in equals if source.latest.path == (given.path or given.name)]
            named = by_place.get(given.path or "") if self._write.settings.keep_text else None
            if given.path and (given.path, digest) in uncounted and not (counted_there or named):
                raise RefusedError(f"{given.name} has already been taken out of the store")
            if found := next(filter(None, [*counted_there, named, *equals]), None):
                self.sources.setdefault(found, given)
            elif given.name in doubted:
                raise RefusedError(f"{given.name} is not as it was when it was counted; uncount a copy of that version")
            else:
                self.other_text.append(given)


def _begin(store: Handle, write: Write, force: bool) -> TakingOut:
    require_unpruned(write.connection.name, ledger.load_state(write.connection).lowest_pruned_order, force=force)
    return TakingOut(store, write, force=force)


def _finish(taking_out: TakingOut, write: Write, which: str) -> Removed:
    removed = taking_out.finish()
    ledger.record(write.connection, "uncount", f"{removed.sentences:,} sentences, {removed.words:,} words {which}")
    return removed


def _read_ahead(given: Input, copies: ExitStack, store: Handle) -> Input:
    """A pipe is read to its end before the lock is taken, as it may be slow."""
    if given.path:
        return given
    copies.enter_context(replay := Replay(given))
    for _ in replay.input.chunks(store.resources.block_bytes):
        pass
    return replay.input


def _file_of(name: Name) -> str:
    """Empty for stdin and commands."""
    target = parse_filename(ReadSpecifier.parse(str(name)).name if is_specifier(name) else name)
    return target.text if target.kind == "file" else ""


def _is_missing(name: Name) -> bool:
    return bool(file := _file_of(name)) and not os.path.exists(file)
