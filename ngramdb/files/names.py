"""What an extended filename or a table specifier means. Nothing here opens anything.

Only a name that a user has typed is parsed. From then on it is a `Target`, and so are the files that a listing finds.
"""

import os
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ngramdb.base.errors import InputError
from ngramdb.base.settings import Name
from ngramdb.files.secrets import text_without_secrets, without_secrets
from ngramdb.files.urls import Url, is_url

_SPECIFIER = re.compile(r"(?:[^:,/]*,)*(?:ark|scp)(?:,[^:,/]*)*:")
_OFFSET = re.compile(r"(.+):([0-9]+)", re.DOTALL)
_RANGED = re.compile(r"(.+)\[([^][]*)\]")
_READ_FLAGS = {"b", "t", "p", "np", "bg", "o", "no", "s", "ns", "cs", "ncs"}
_WRITE_FLAGS = {"b", "t", "f", "nf", "p"}


class Target(NamedTuple):
    """Where bytes come from or go: a standard stream, a file, a URL or a command."""

    kind: Literal["standard", "file", "url", "command"]
    name: str
    """For messages and records."""
    text: str = ""
    """A file's path, or the command."""
    offset: int = 0
    url: Url | None = None

    @classmethod
    def of_file(cls, path: Name) -> Target:
        return cls("file", display_name(path), os.fspath(path))

    @classmethod
    def of_url(cls, url: Url) -> Target:
        return cls("url", as_utf8(url.name), url=url)


def display_name(name: Name) -> str:
    """A typed name as it may be shown and recorded."""
    text = "stdin" if name in ("", "-") else os.fspath(name)
    if "://" in text:
        text = without_secrets(text) if is_url(text) else text_without_secrets(text)  # A table or a command has one.
    return as_utf8(text)


def as_utf8(name: str) -> str:
    """Spells out the bytes that are not UTF-8. A file's name may have them, but messages and records may not."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def parse_filename(name: Name | Target, *, writing: bool = False) -> Target:
    if isinstance(name, Target):
        return name
    shown = display_name(name)
    if name in ("", "-"):
        return Target("standard", "stdout" if writing else shown)
    if not isinstance(name, str) or os.path.lexists(name):
        return Target.of_file(name)
    problem = None
    if "\0" in name:
        problem = "it holds a NUL"
    elif is_specifier(name):
        problem = "it names a table, where a file is wanted"
    elif is_url(name):
        if not writing:
            return Target.of_url(Url.parse(name))
        problem = "a URL can only be read; write to '| command' to upload"
    elif writing and name.startswith("|"):
        return Target("command", shown, name[1:].strip())
    elif not writing and name.endswith("|") and not name.startswith("|"):
        return Target("command", shown, name[:-1].strip())
    elif "|" in name:
        problem = "a command is written " + ("'| command'" if writing else "'command |'")
    elif name != name.strip():
        problem = "it starts or ends with white space"
    elif offset := _OFFSET.fullmatch(name):
        if not writing and len(offset[2]) < 19:
            return Target("file", shown, offset[1], int(offset[2]))
        problem = "an output takes no byte offset" if writing else "its byte offset is too large"
    if problem:
        raise InputError(f"'{shown}' is not a valid {'output' if writing else 'input'} name: {problem}")
    return Target.of_file(name)


def split_off_range(name: Name) -> tuple[Name, str | None]:
    """Splits `foo.mat[10:20]` into `foo.mat` and `10:20`, unless a file has that very name."""
    ranged = _RANGED.fullmatch(name) if isinstance(name, str) and not os.path.lexists(name) else None
    return (ranged[1], ranged[2]) if ranged else (name, None)


def is_specifier(name: Name) -> bool:
    """Whether the name has the shape of `ark:...` or `scp:...`, and is not simply a file called so."""
    return isinstance(name, str) and bool(_SPECIFIER.match(name)) and not os.path.lexists(name)


def parse_input(name: Name) -> Target:
    """The target of an input's name, which may be a table's: `ark:a.ark` gives the file `a.ark`."""
    return ReadSpecifier.parse(str(name)).target if is_specifier(name) else parse_filename(name)


@dataclass(frozen=True)
class ReadSpecifier:
    target: Target
    is_script: bool
    permissive: bool

    @classmethod
    def parse(cls, specifier: str) -> ReadSpecifier:
        kinds, flags, name = _take_apart(specifier, _READ_FLAGS)
        if len(kinds) != 1:
            raise InputError(
                f"'{display_name(specifier)}' is not a valid rspecifier: it needs exactly one of 'ark' and 'scp'"
            )
        return cls(parse_filename(name), kinds == ["scp"], _last_wins(flags, "p", "np"))


@dataclass(frozen=True)
class WriteSpecifier:
    archive: str
    script: str | None
    binary: bool
    flush: bool

    @classmethod
    def parse(cls, specifier: str) -> WriteSpecifier:
        kinds, flags, archive = _take_apart(specifier, _WRITE_FLAGS)
        script = None
        if kinds == ["scp"]:
            raise InputError(
                f"writing through a script ('{display_name(specifier)}') is not supported; use ark,scp:ARK,SCP"
            )
        if kinds == ["ark", "scp"] and "," in archive:
            archive, script = archive.split(",", 1)
        elif kinds != ["ark"]:
            raise InputError(f"'{display_name(specifier)}' is not a valid wspecifier: write ark:OUT or ark,scp:ARK,SCP")
        binary, flush = not _last_wins(flags, "t", "b"), _last_wins(flags, "f", "nf")
        return cls(archive, script, binary, flush)


def _take_apart(specifier: str, known_flags: set[str]) -> tuple[list[str], list[str], str]:
    head, colon, name = specifier.partition(":")
    if not colon:
        raise InputError(f"'{display_name(specifier)}' is not a table specifier: start it with 'ark:' or 'scp:'")
    options = head.split(",")
    for option in options:
        if option not in known_flags | {"ark", "scp"}:
            raise InputError(f"'{display_name(specifier)}' has the unknown option '{option}'")
    return [option for option in options if option not in known_flags], options, name


def _last_wins(flags: list[str], on: str, off: str) -> bool:
    return [flag for flag in flags if flag in (on, off)][-1:] == [on]
