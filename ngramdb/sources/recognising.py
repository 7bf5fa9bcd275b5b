"""Decides for each input what it is to the store, by its bytes: known, grown, an older copy, changed, or new.

A file that starts with all the bytes of a source is that source. From 4 KiB up the bytes are proof enough. A shorter
source must also be where it was, or have left that place with a clue that leads to this file. Any other file at a
source's path has changed, unless that source is found under a rotated name.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from ngramdb.base.errors import InputError, OnError
from ngramdb.base.resources import Resources
from ngramdb.sources.fingerprints import ANY_NAME_FROM, StartIndex, outgrown_records
from ngramdb.sources.looking import File, look_at, look_at_all
from ngramdb.sources.places import Clue, Places, clues_to, input_at, recorded_paths, starting_with_all_of, weak_clues
from ngramdb.sources.records import Known, Source, new_source_name
from ngramdb.sources.rotation import RotatedFiles, is_rotation_of
from ngramdb.sources.verdicts import Verdict
from ngramdb.text.inputs.input import Input


def recognise(inputs: list[Input], known: Known, on_error: OnError, resources: Resources) -> list[Verdict]:
    """Returns a verdict for each input that can be read, in their order; and then those for unlisted files."""
    known.reveal(input_.path for input_ in inputs if input_.path)
    places = {place.path: place for place in known.places}
    verdicts: dict[Input, Verdict] = {}
    to_look_at: list[Input] = []
    named = set()
    for input_ in inputs:
        place = places.get(input_.path or "")
        if not (input_.path and input_.status):
            verdicts[input_] = Verdict.of_new_text(input_)
        elif input_.identity in named:
            verdicts[input_] = Verdict(input_, "skipped", None, note="named twice, read once")
        elif place and place.stamp and place.stamp == input_.status.stamp and not input_.is_script:
            verdicts[input_] = Verdict(input_, "skipped", place.source)
        else:
            to_look_at.append(input_)
        named.add(input_.identity)
    unlisted: list[Verdict] = []
    if to_look_at:
        judge = _Judge(to_look_at, known, on_error, resources)
        verdicts |= {verdict.input: verdict for verdict in judge.verdicts()}
        unlisted = judge.unlisted
    in_order = [verdicts[input_] for input_ in inputs if input_ in verdicts]
    return [*(_with_expired_files_anew(in_order, known) if known.has_expired else in_order), *unlisted]


def _with_expired_files_anew(verdicts: list[Verdict], known: Known) -> Iterator[Verdict]:
    """A file that has left the store by its date comes back if it is named, but not with its folder or by growing."""
    taken = {verdict.source for verdict in verdicts if verdict.input.is_in_folder and verdict.outcome != "skipped"}
    for verdict in verdicts:
        source = known.sources.get(verdict.source or "")
        if source and verdict.outcome == "skipped" and not verdict.input.is_in_folder and verdict.source not in taken:
            if not source.live_portions and verdict.has_all_of(source):
                taken.add(verdict.source)
                verdict = replace(verdict, outcome="added", earlier=source, replaces=[source], note="")
            elif source.live_portions != source.portions:
                verdict = replace(verdict, note="part of it was taken out; to bring that back, uncount it and count it")
        yield verdict


class _Judge:
    """Its steps go from the best evidence to the weakest. A source has *left* if no earlier step has found it."""

    def __init__(self, inputs: list[Input], known: Known, on_error: OnError, resources: Resources) -> None:
        self.unlisted: list[Verdict] = []
        # A short stream has no place, and so nothing that could tell it from another with the same bytes.
        self._sources = [
            source for source in known.sources.values() if source.latest.is_file or source.latest.size >= ANY_NAME_FROM
        ]
        versions = [portion.fingerprint for source in self._sources for portion in source.portions]
        self._files = look_at_all(inputs, versions, on_error, resources)
        judged = [input_ for file in self._files for input_ in file.inputs]
        self._places = Places(self._sources, judged)
        self._judged_paths = {input_.path for input_ in judged}
        self._untouched = {(place.path, place.stamp) for place in known.places if place.stamp}
        self._rotated_files = RotatedFiles()
        self._outgrown = outgrown_records(self._sources)
        self._verdicts: dict[File, Verdict] = {}
        self._found: dict[Source, list[File]] = defaultdict(list)
        self._suspects: dict[File, Source] = {}

    def verdicts(self) -> Iterator[Verdict]:
        self._find_sources()
        copies = {
            copy: original for copy, original in self._find_older_copies().items() if not self._is_cut(copy, original)
        }
        for file in self._files:
            if verdict := self._verdicts.get(file):
                if not (verdict.earlier and any(place.path == file.path for place in verdict.earlier.places)):
                    # It has moved, and a source whose place it takes would be left without any clue.
                    for source in filter(self._has_left, self._displaced_by(file)):
                        self._find_beside(file, source)
            elif file not in copies:
                self._verdicts[file] = self._judge_unknown(file)
        for copy, original in copies.items():
            self._verdicts[copy] = self._as_older_copy(copy, original)
        for file, verdict in self._verdicts.items():
            is_shared = verdict.earlier and verdict.outcome != "changed" and len(self._paths_of(verdict.earlier)) > 1
            if file in copies or is_shared:
                verdict.absorbs = verdict.absorbs or self._half_written_copy(file)
            yield verdict
            note = f"the same text as {file.input.name}, read once" if verdict.outcome != "skipped" else verdict.note
            for twin in file.twins:
                yield replace(verdict, input=twin, outcome="skipped", note=note, replaces=[], absorbs=None)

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
                at_home = (source for source in self._places.last_seen_in(file) if source.latest.digest == digest)
                for source in chain(at_home, sources if size >= ANY_NAME_FROM else ()):
                    self._claim(file, source)
            unknown = [file for file in files if file not in self._verdicts]
            if size < ANY_NAME_FROM and unknown and (gone := list(filter(self._has_left, sources))):
                self._follow_clues(unknown, gone, size)

    def _follow_clues(self, files: list[File], sources: list[Source], size: int) -> None:
        """Each of these equal short sources has left its place, and can be only one of the files."""
        by_clue: dict[Clue, list[Source]] = defaultdict(list)
        for source in sources:
            for clue in clues_to(source):
                by_clue[clue].append(source)
        for equally_good_clues in zip(*(self._places.strong_clues(file, size) for file in files), strict=True):
            for file, clue in zip(files, equally_good_clues, strict=True):
                if found := self._first_unclaimed(by_clue[clue]):
                    self._claim(file, found)
        for file in files:
            for clue in weak_clues(file, has_grown=not file.ends_at(size)):
                if suspect := self._first_unclaimed(by_clue[clue]):
                    self._suspects[file] = suspect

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
        left = [place.path for place in source.places if place.path not in staying]
        self._verdicts[file] = Verdict(
            file.input, "grown" if has_grown else "skipped", source.latest.source, source, file.seen, note, left
        )

    def _has_left(self, source: Source) -> bool:
        return not self._found.get(source) and not self._places.holding(source)

    def _paths_of(self, source: Source) -> list[str]:
        """Returns all that are known to have it now."""
        listed = [input_.path or "" for file in self._found.get(source, ()) for input_ in file.inputs]
        return listed + [place.path for place in self._places.holding(source)]

    # Files that a source starts with

    def _find_older_copies(self) -> dict[File, File | Source]:
        """Finds long files that are the beginning of another: in this run, in its place on disk, or as it once was."""
        unknown = {file.seen.digest: file for file in self._files if self._may_be_a_copy(file)}
        if not unknown:
            return {}
        index = StartIndex(file.seen for file in unknown.values())
        copies: dict[File, File | Source] = {}

        def find_in(original: File | Source, input_: Input, reach: int) -> None:
            for size, digest in look_at(input_, index, reach).starts:
                if size <= reach:
                    copies.setdefault(unknown[digest], original)

        for file in sorted(self._files, key=lambda file: -file.seen.size):
            if file not in copies and (reach := index.reach_within(file.seen)):
                find_in(file, file.input, reach)
        for source in self._sources:
            if (reach := index.reach_within(source.latest.fingerprint)) and not self._found.get(source):
                originals = (input_at(place.path) for place in self._places.holding(source))
                if original := next(filter(None, originals), None):
                    with suppress(InputError):
                        find_in(source, original, reach)
            for earlier in filter(None, (unknown.get(portion.digest) for portion in source.portions)):
                copies.setdefault(earlier, source)
        return copies

    def _is_cut(self, file: File, original: File | Source) -> bool:
        """Whether the file had all of that text before. Then it has changed, and is no older copy."""
        verdict = self._verdicts.get(original) if isinstance(original, File) else None
        return (verdict.earlier if verdict else original) in self._displaced_by(file)

    def _may_be_a_copy(self, file: File) -> bool:
        """So may a file that has grown from a short source: that may have been a copy that was still being written."""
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

    def _half_written_copy(self, file: File) -> Source | None:
        """Finds the source that a long file was counted as, while it was still too short to be told for a copy."""
        if not file.is_long:
            return None
        for source in self._places.last_seen_in(file):
            start = source.latest
            if start.layout and (start.size, start.digest) in file.starts and self._has_left(source):
                is_no_whole_file = start.last_byte != ord("\n") or file.is_distinctive_within(start.size)
                if is_no_whole_file:
                    return source
        return None

    # The others

    def _judge_unknown(self, file: File) -> Verdict:
        verdict = Verdict(file.input, "added", new_source_name(), seen=file.seen, content=file.content)
        changed = []
        for source in self._displaced_by(file):
            if any(is_rotation_of(path, file.path) for path in self._paths_of(source)):
                continue
            if not (rotated := self._find_beside(file, source)):
                changed.append(source)
            elif rotated.ends_at(source.latest.size):
                verdict.note = f"added as new text, since the old was rotated to {rotated.path}"
            else:
                verdict.note = f"was rotated to {rotated.path}, which had grown by then; count that file too"
        if changed:
            verdict.outcome, verdict.earlier = "changed", changed[0]
            verdict.replaces = list(filter(self._has_left, changed))
        elif suspect := self._suspects.get(file):
            verdict.outcome = "doubtful"
            verdict.note = f"starts with the text of {suspect.name}, which is gone, and may be that file"
        return verdict

    def _displaced_by(self, file: File) -> list[Source]:
        """Returns the sources whose place the file has. `a.txt.gz` has not that of an `a.txt` that is there."""
        paths = {path for input_ in file.inputs for path in recorded_paths(input_)}
        return [
            source
            for source in self._places.last_seen_in(file)
            if source.places and (any(place.path in paths for place in source.places) or self._has_left(source))
        ]

    def _find_beside(self, file: File, source: Source) -> File | None:
        """Looks for the source under a rotated name in the file's folder, and notes its new place."""
        text = source.latest.fingerprint
        for path in self._rotated_files.beside(file.path):
            input_ = None if path in self._judged_paths else input_at(path)
            if not (input_ and input_.status) or (path, input_.status.stamp) in self._untouched:
                continue  # It is known to have other text.
            if rotated := starting_with_all_of(text, input_):
                input_ = replace(input_, fields=file.input.fields)
                self.unlisted.append(Verdict(input_, "skipped", source.latest.source, source, text, is_unlisted=True))
                return rotated
        return None
