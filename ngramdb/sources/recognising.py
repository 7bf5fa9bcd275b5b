"""Decides for each input what it is to the store: new, known, grown, an older copy, or edited.

A file that starts with all the bytes of a source is that source. From 4 KiB up the bytes are proof enough. A shorter
source must also be where it was, or have left that place with a clue that leads to this file.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal

from ngramdb.base.errors import InputError, NgramDBError, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.sources.fingerprints import ANY_NAME_FROM, StartIndex, checkpoint, checkpoints, outgrown_records
from ngramdb.sources.looking import File, likeness_to, look_at, look_at_all
from ngramdb.sources.places import Clue, Places, are_rotations, clues_to, input_at, weak_clues
from ngramdb.sources.records import COUNTS, Fingerprint, Known, Source, new_source_name
from ngramdb.sources.sketch import Likeness, is_distinctive
from ngramdb.text.inputs.input import Input

_WHAT_TO_DO = "--again adds it whole, and --exclude leaves it out"


@dataclass(slots=True)
class Verdict:
    input: Input
    outcome: Literal["added", "grown", "replaced", "skipped"]
    source: str | None
    """None for a skipped file of which nothing is to be recorded."""
    earlier: Source | None = None
    """What the store has of that source, unless the file is unchanged or only an older copy."""
    seen: Fingerprint | None = None
    """How the file started when it was judged."""
    note: str = ""
    left: list[str] = field(default_factory=list)
    """The paths that the source has moved away from."""
    content: bytes | None = None
    absorbs: Source | None = None
    """Another source that has turned out to be the start of this one, and so was counted twice."""
    is_refused: bool = False

    def has_all_of(self, source: Source) -> bool:
        """Or is only an older copy of it."""
        return self.earlier is not None or any(place.path == self.input.path for place in source.places)


def as_new(given: Input) -> Verdict:
    return Verdict(given, "added", new_source_name())


def recognise(
    inputs: list[Input],
    known: Known,
    on_error: Callable[[str, NgramDBError], None],
    resources: Resources,
    *,
    may_replace: bool,
) -> list[Verdict]:
    """A verdict for each input, in their order. One that cannot be read or told is given to `on_error` instead."""
    known.reveal(given.path for given in inputs if given.path)
    places = {place.path: place for place in known.places}
    verdicts: dict[Input, Verdict] = {}
    changed: list[Input] = []
    named = set()
    for given in inputs:
        place = places.get(given.path or "")
        if not (given.path and given.status):
            verdicts[given] = as_new(given)
        elif given.identity in named:
            verdicts[given] = Verdict(given, "skipped", None, note="named twice, read once")
        elif place and place.stamp and place.stamp == given.status.stamp and not given.is_script:
            verdicts[given] = Verdict(given, "skipped", place.source)
        else:
            changed.append(given)
        named.add(given.identity)
    if changed:
        verdicts |= {own.input: own for own in _Judge(changed, known, on_error, resources, may_replace).verdicts()}
    in_order = [verdicts[given] for given in inputs if given in verdicts]
    return list(_with_expired_files_anew(in_order, known)) if known.has_expired else in_order


def _with_expired_files_anew(verdicts: list[Verdict], known: Known) -> Iterator[Verdict]:
    """A file that has left the store by its date comes back if it is named, but not with its folder or by growing."""
    taken = {verdict.source for verdict in verdicts if verdict.input.is_in_folder and verdict.outcome != "skipped"}
    for verdict in verdicts:
        source = known.sources.get(verdict.source or "")
        is_named = not verdict.input.is_in_folder and verdict.source not in taken and verdict.outcome != "grown"
        if is_named and source and not source.live_portions and verdict.has_all_of(source):
            taken.add(verdict.source)
            verdict = replace(verdict, outcome="added", earlier=source, note="")
        elif is_named and source and verdict.outcome == "skipped" and source.live_portions != source.portions:
            verdict = replace(verdict, note="part of it was taken out; to bring that back, uncount it and count it")
        yield verdict


class _Judge:
    """Its steps go from the best evidence to the weakest. A source has *left* if no earlier step has found it."""

    def __init__(
        self,
        changed: list[Input],
        known: Known,
        on_error: Callable[[str, NgramDBError], None],
        resources: Resources,
        may_replace: bool,
    ) -> None:
        self._on_error = on_error
        self._may_replace = may_replace
        self._sources = [source for source in known.sources.values() if source.latest.is_file]
        versions = [portion.fingerprint for source in self._sources for portion in source.portions]
        self._files = look_at_all(changed, versions, on_error, resources)
        self._places = Places(self._sources, [given for file in self._files for given in file.inputs])
        self._outgrown = outgrown_records(self._sources)
        self._verdicts: dict[File, Verdict] = {}
        self._found: dict[Source, list[File]] = defaultdict(list)
        self._doubts: dict[File, str] = {}

    def verdicts(self) -> Iterator[Verdict]:
        self._find_sources()
        copies = self._find_older_copies()
        self._doubt_older_copies_of_lost_files(copies)
        for file in self._files:
            if file not in self._verdicts and file not in copies:
                self._judge_unknown(file)
        for copy, original in copies.items():
            self._verdicts[copy] = self._as_older_copy(copy, original)
        for file, verdict in self._verdicts.items():
            if file in copies or (verdict.earlier and len(self._paths_of(verdict.earlier)) > 1):
                verdict.absorbs = verdict.absorbs or self._half_written_copy(file)
            yield verdict
            note = f"the same text as {file.input.name}, read once" if verdict.outcome != "skipped" else verdict.note
            yield from (replace(verdict, input=twin, outcome="skipped", note=note, absorbs=None) for twin in file.twins)

    # Files that start with a source

    def _find_sources(self) -> None:
        """The longest match goes first, and the longest file, since a source can go on in only one."""
        sources_by_digest, files_by_start = defaultdict(list), defaultdict(list)
        for source in self._sources:
            sources_by_digest[source.latest.digest].append(source)
        for file in sorted(self._files, key=lambda file: -file.seen.size):
            for start in file.starts:
                files_by_start[start].append(file)
        for (size, digest), files in sorted(files_by_start.items(), reverse=True):
            sources = sources_by_digest.get(digest, [])
            for file in files:
                at_home = (source for source in self._places.at_home_in(file) if source.latest.digest == digest)
                for source in chain(at_home, sources if size >= ANY_NAME_FROM else ()):
                    self._claim(file, source)
            unknown = [file for file in files if file not in self._verdicts]
            if size < ANY_NAME_FROM and unknown and (gone := list(filter(self._has_left, sources))):
                self._follow_clues(unknown, gone)

    def _follow_clues(self, files: list[File], sources: list[Source]) -> None:
        """Each of these equal short sources has left its place, and can be only one of the files."""
        by_clue: dict[Clue, list[Source]] = defaultdict(list)
        for source in sources:
            for clue in clues_to(source):
                by_clue[clue].append(source)
        for equally_good_clues in zip(*map(self._places.strong_clues, files), strict=True):
            for file, clue in zip(files, equally_good_clues, strict=True):
                if found := self._first_unclaimed(by_clue[clue]):
                    self._claim(file, found)
        for file in files:
            for clue in weak_clues(file, has_grown=not file.ends_at(sources[0].latest.size)):
                if suspect := self._first_unclaimed(by_clue[clue]):
                    self._doubts[file] = f"starts with the text of {suspect.name}, which is gone, and may be that file"

    def _first_unclaimed(self, sources: list[Source]) -> Source | None:
        while sources and self._found.get(sources[-1]):
            sources.pop()
        return sources[-1] if sources else None

    def _claim(self, file: File, source: Source) -> None:
        if file in self._verdicts:
            return
        has_grown = not file.ends_at(source.latest.size)
        goes_on_elsewhere = any(self._verdicts[other].outcome == "grown" for other in self._found[source])
        if has_grown and (goes_on_elsewhere or source in self._outgrown):
            return
        self._found[source].append(file)
        note = f"the first {source.latest.size:,} bytes are in the store; adding the rest" if has_grown else ""
        staying = {place.path for place in self._places.holding(source)}
        self._verdicts[file] = Verdict(
            file.input,
            "grown" if has_grown else "skipped",
            source.latest.source,
            source,
            file.seen,
            note,
            [place.path for place in source.places if place.path not in staying],
        )

    def _has_left(self, source: Source) -> bool:
        return not self._found.get(source) and not self._places.holding(source)

    # Files that a source starts with

    def _find_older_copies(self) -> dict[File, File | Source]:
        """Long files that are the beginning of another: in this run, in its place on disk, or as it once was."""
        unknown = {file.seen.digest: file for file in self._files if self._may_be_a_copy(file)}
        index = StartIndex(file.seen for file in unknown.values())
        copies: dict[File, File | Source] = {}

        def find_in(original: File | Source, given: Input, reach: int) -> None:
            for size, digest in look_at(given, index, reach).starts:
                if size <= reach:
                    copies.setdefault(unknown[digest], original)

        for file in sorted(self._files if unknown else [], key=lambda file: -file.seen.size):
            if file not in copies and (reach := index.reach_within(file.seen)):
                find_in(file, file.input, reach)
        for source in self._sources if unknown else ():
            if (reach := index.reach_within(source.latest.fingerprint)) and not self._found.get(source):
                original = next(filter(None, map(input_at, self._places.holding(source))), None)
                with suppress(InputError):
                    if original:
                        find_in(source, original, reach)
            for earlier in filter(None, (unknown.get(portion.digest) for portion in source.portions)):
                if not (source in self._places.at_home_in(earlier) and self._has_left(source)):
                    copies.setdefault(earlier, source)
        return copies

    def _may_be_a_copy(self, file: File) -> bool:
        """Also if it has grown from a short source: that may have been a copy that was still being written."""
        verdict = self._verdicts.get(file)
        was_short = verdict and verdict.earlier and verdict.earlier.latest.size < ANY_NAME_FROM
        return file.is_long and file.is_whole and bool(verdict is None or was_short)

    def _as_older_copy(self, copy: File, original: File | Source) -> Verdict:
        source: str | None
        if isinstance(original, Source):
            name, source = original.name, original.latest.source
        else:
            name, source = original.input.name, self._verdicts[original].source if original in self._verdicts else None
        note = f"an older copy of {name}, skipped"
        grown_from = self._verdicts[copy].earlier if copy in self._verdicts else None
        return Verdict(copy.input, "skipped", source, seen=copy.seen, note=note, absorbs=grown_from)

    def _doubt_older_copies_of_lost_files(self, copies: dict[File, File | Source]) -> None:
        """More than half of such a file is the start of a source that is gone. A start that many have is a header."""
        unknown = [file for file in self._files if file.is_long and file not in self._verdicts and file not in copies]
        by_start = {checkpoint(file.seen, file.seen.size): file for file in unknown if file.is_whole}
        sharers = Counter(checkpoint(file.seen, file.seen.size) for file in unknown)
        suspects = {}
        for source in (own for own in self._sources if by_start and own not in self._outgrown):
            for start in by_start.keys() & checkpoints(source.latest.fingerprint):
                sharers[start] += 1
                suspects[start] = source
        for start, source in suspects.items():
            if sharers[start] == 2 and self._has_left(source):
                self._doubts[by_start[start]] = f"starts as {source.name} did, and may be another version of that file"

    # The others

    def _judge_unknown(self, file: File) -> None:
        name = file.input.name
        doubt = f"{name} {self._doubts[file]}; {_WHAT_TO_DO}" if file in self._doubts else None
        at_home = self._places.at_home_in(file)
        near = [source for source in self._places.near(file) if is_distinctive(source.latest)]
        for source in dict.fromkeys(at_home + near):
            backup = self._backup_of(source, file) if source in at_home else None
            if not (backup or self._has_left(source)) or (found := _likeness(file, source)) == "other":
                continue
            is_partly_out = 0 < len(source.live_portions) < len(source.portions)
            has_erasures = any(portion.erased_below for portion in source.live_portions)
            if found == "edited" and self._may_replace and not (backup or is_partly_out or has_erasures):
                self._found[source].append(file)
                note = "edited since it was counted; it replaces its earlier version"
                left = [place.path for place in source.places]
                self._verdicts[file] = Verdict(
                    file.input, "replaced", source.latest.source, source, file.seen, note, left
                )
                return
            was_edited = "was edited" if found == "edited" else "may have been edited"
            counted = "counted" if source in at_home else f"counted as {source.name}"
            mend = f"uncount {backup}, and count again without it" if backup else "uncount its earlier version first"
            advice = _WHAT_TO_DO if source.latest.kind == COUNTS else f"{mend}; or {_WHAT_TO_DO}"
            doubt = f"{name} {was_edited} since it was {counted}: {advice}"
            if has_erasures:
                doubt += "; counting it brings back any words that were erased from it"
            if source not in at_home:  # The source's old place may now go to another file, so this one stands for it.
                seen = source.latest.fingerprint
                self._verdicts[file] = Verdict(file.input, "skipped", source.latest.source, seen=seen, is_refused=True)
            break
        if doubt:
            self._on_error(name, RefusedError(doubt))
        else:
            self._verdicts[file] = Verdict(file.input, "added", new_source_name(), seen=file.seen, content=file.content)

    def _backup_of(self, source: Source, file: File) -> str | None:
        """Where it lives on as `a.txt.bak` would after an edit, and not as `a.txt.1` would after a rotation."""
        paths = self._paths_of(source)
        is_rotated = any(are_rotations(path, file.path) for path in paths)
        return paths[0] if paths and is_distinctive(source.latest) and not is_rotated else None

    def _paths_of(self, source: Source) -> list[str]:
        """All that have it now."""
        listed = [given.path or "" for file in self._found.get(source, ()) for given in file.inputs]
        return listed + [place.path for place in self._places.holding(source)]

    def _half_written_copy(self, file: File) -> Source | None:
        """A copy that was counted while it was still too short to be told for one."""
        for source in self._places.at_home_in(file) if file.is_long else ():
            own = source.latest
            is_no_whole_file = own.last_byte != ord("\n") or is_distinctive(own)
            if own.layout and is_no_whole_file and (own.size, own.digest) in file.starts and self._has_left(source):
                return source
        return None


def _likeness(file: File, source: Source) -> Likeness:
    found = likeness_to(file, source.latest)
    was_cut_back = any(
        (portion.size, portion.digest) in file.starts and is_distinctive(portion) for portion in source.portions
    )
    return "unclear" if found == "other" and was_cut_back else found
