"""Recorded paths from which `erase` has taken a word.

The name of such a file or folder becomes `<unk>_notes.txt{erased:DIGEST}`. So the path keeps its shape, and whoever has
the real name can still tell which one it is. The endings of rotation and compression stay outside the digest.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress

from ngramdb.files.compression import without_compression_suffix

MARK = "{erased:"
WHOLE_PATH = "erased:"
"""Up to format 0003, this and a digest stood for all of the path."""
_DIGEST = re.compile(r"\{erased:([0-9a-f]{32})\}")
_SEPARATOR = re.compile(r"([/\\])")
_ROTATION_SUFFIX = re.compile(r"[._-]\d[\d_-]*$")


def before_rotation(path: str) -> str:
    """Returns `app.log` for `app.log.2.gz` and `app.log-20270131`.

    Stored digests depend on this rule, so it must not follow `logs_behind`, which knows more kinds of name.
    """
    return _ROTATION_SUFFIX.sub("", without_compression_suffix(path))


def shown(path: str) -> str:
    return _DIGEST.sub("", path) if MARK in path else path


def hidden(path: str, words: re.Pattern[str], replacement: str) -> str:
    """Returns the path without what the pattern matches. It may have been hidden before, for other words."""
    if path.startswith(WHOLE_PATH):
        return path
    # Each match becomes a NUL and then filler, so that the names keep their places even if a word spans several.
    masked = words.sub(lambda found: "\0" + re.sub(r"[^/\\]", "\1", found[0])[1:], shown(path))
    if "\0" not in masked:
        return path
    names, start = _SEPARATOR.split(path), 0
    for at, name in enumerate(names):
        plain = shown(name)
        blanked, start = masked[start : start + len(plain)], start + len(plain)
        if blanked != plain and not at % 2:
            digest = _DIGEST.search(name)
            stem_length = digest.start() if digest else len(before_rotation(name))
            stem_length = stem_length if blanked[stem_length:] == plain[stem_length:] else len(plain)
            stem = blanked[:stem_length].replace("\1", "").replace("\0", replacement)
            mark = digest[0] if digest else f"{MARK}{_digest_of(name[:stem_length])}}}"
            names[at] = stem + mark + plain[stem_length:]
    return "".join(names)


class HiddenNames:
    """Goes between real paths and recorded ones, for the names that are hidden in these recorded paths."""

    def __init__(self, recorded: Iterable[str]) -> None:
        self._recorded = {path for path in recorded if MARK in path or path.startswith(WHOLE_PATH)}
        names = {name for path in self._recorded for name in _SEPARATOR.split(path)}
        self._stand_ins = {found[1]: name[: found.end()] for name in names if (found := _DIGEST.search(name))}

    def __bool__(self) -> bool:
        return bool(self._recorded)

    def hide(self, path: str) -> str:
        """Returns the path as it is to be recorded. A name that was erased stays so."""
        if not self:
            return path
        return "".join(map(self._stand_in_for, _SEPARATOR.split(path)))

    def forms_of(self, path: str) -> set[str]:
        """Returns all forms under which it may be recorded."""
        return {path, self.hide(path), WHOLE_PATH + _digest_of(path)} if self else {path}

    def blanked(self, name: str) -> str:
        return shown(self.hide(name))

    def real_paths(self, listed: Iterable[str]) -> dict[str, str]:
        """Maps recorded paths to real ones, as far as the listed paths and the folders on disk have their names."""
        paths = set(listed)
        real = {WHOLE_PATH + _digest_of(path): path for path in paths}
        stems = _stems_by_digest({name for path in paths for name in _SEPARATOR.split(path)})
        searched = set()
        for path in self._recorded - real.keys():
            found = ""
            for name in _SEPARATOR.split(path):
                if digest := _DIGEST.search(name):
                    if digest[1] not in stems and found not in searched:
                        searched.add(found)
                        with suppress(OSError):
                            stems |= _stems_by_digest(os.listdir(found))
                    name = stems[digest[1]] + name[digest.end() :] if digest[1] in stems else name
                found += name
            real[path] = found
        return real

    def _stand_in_for(self, name: str) -> str:
        for stem in name, before_rotation(name):
            if stand_in := self._stand_ins.get(_digest_of(stem)):
                return stand_in + name[len(stem) :]
        return name


def _stems_by_digest(names: Iterable[str]) -> dict[str, str]:
    return {_digest_of(stem): stem for name in names for stem in (name, before_rotation(name))}


def _digest_of(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
