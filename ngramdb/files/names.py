"""What an extended filename or a table specifier means. Nothing here opens anything."""

import os
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ngramdb.base.errors import InputError
from ngramdb.base.settings import Name
from ngramdb.files.urls import is_url

_SPECIFIER = re.compile(r"(?:[^:,/]*,)*(?:ark|scp)(?:,[^:,/]*)*:")
_OFFSET = re.compile(r"(.+):([0-9]+)", re.DOTALL)
_RANGED = re.compile(r"(.+)\[([^][]*)\]")
_READ_FLAGS = {"b", "t", "p", "np", "bg", "o", "no", "s", "ns", "cs", "ncs"}
_WRITE_FLAGS = {"b", "t", "f", "nf", "p"}


class Target(NamedTuple):
    """Where bytes come from or go: a path, a URL, a command, or (with an empty `text`) a standard stream."""

    kind: Literal["standard", "file", "url", "command"]
    text: str = ""
    offset: int = 0


def parse_filename(name: Name, *, writing: bool = False) -> Target:
    if name in ("", "-"):
        return Target("standard")
    if not isinstance(name, str) or os.path.lexists(name):
        return Target("file", os.fspath(name))
    problem = None
    if "\0" in name:
        problem = "it holds a NUL"
    elif is_specifier(name):
        problem = "it names a table, where a file is wanted"
    elif writing and name.startswith("|"):
        return Target("command", name[1:].strip())
    elif not writing and name.endswith("|") and not name.startswith("|"):
        return Target("command", name[:-1].strip())
    elif is_url(name):
        if not writing:
            return Target("url", name)
        problem = "a URL can only be read; write to '| command' to upload"
    elif "|" in name:
        problem = "a command is written " + ("'| command'" if writing else "'command |'")
    elif name != name.strip():
        problem = "it starts or ends with white space"
    elif offset := _OFFSET.fullmatch(name):
        if not writing and len(offset[2]) < 19:
            return Target("file", offset[1], int(offset[2]))
        problem = "an output takes no byte offset" if writing else "its byte offset is too large"
    if problem:
        raise InputError(f"'{name}' is not a valid {'output' if writing else 'input'} name: {problem}")
    return Target("file", name)


def split_off_range(name: Name) -> tuple[Name, str | None]:
    """`foo.mat[10:20]` is a range of `foo.mat`, unless a file has that very name."""
    ranged = _RANGED.fullmatch(name) if isinstance(name, str) and not os.path.lexists(name) else None
    return (ranged[1], ranged[2]) if ranged else (name, None)


def is_specifier(name: Name) -> bool:
    """Whether the name has the shape of `ark:...` or `scp:...`, and is not simply a file called so."""
    return isinstance(name, str) and bool(_SPECIFIER.match(name)) and not os.path.lexists(name)


def parse_input(name: Name) -> Target:
    """What is behind an input's name, which may be a table's."""
    return parse_filename(ReadSpecifier.parse(str(name)).name if is_specifier(name) else name)


def file_of(name: Name) -> str:
    """Empty for stdin and commands."""
    target = parse_input(name)
    return target.text if target.kind == "file" else ""


@dataclass(frozen=True)
class ReadSpecifier:
    name: str
    is_script: bool
    permissive: bool

    @classmethod
    def parse(cls, specifier: str) -> "ReadSpecifier":
        kinds, flags, name = _take_apart(specifier, _READ_FLAGS)
        if len(kinds) != 1:
            raise InputError(f"'{specifier}' is not a valid rspecifier: it needs exactly one of 'ark' and 'scp'")
        return cls(name, kinds == ["scp"], _last_wins(flags, "p", "np"))


@dataclass(frozen=True)
class WriteSpecifier:
    archive: str
    script: str | None
    binary: bool
    flush: bool

    @classmethod
    def parse(cls, specifier: str) -> "WriteSpecifier":
        kinds, flags, archive = _take_apart(specifier, _WRITE_FLAGS)
        script = None
        if kinds == ["scp"]:
            raise InputError(f"writing through a script ('{specifier}') is not supported; use ark,scp:ARK,SCP")
        if kinds == ["ark", "scp"] and "," in archive:
            archive, script = archive.split(",", 1)
        elif kinds != ["ark"]:
            raise InputError(f"'{specifier}' is not a valid wspecifier: write ark:OUT or ark,scp:ARK,SCP")
        binary, flush = not _last_wins(flags, "t", "b"), _last_wins(flags, "f", "nf")
        return cls(archive, script, binary, flush)


def _take_apart(specifier: str, known_flags: set[str]) -> tuple[list[str], list[str], str]:
    head, colon, name = specifier.partition(":")
    if not colon:
        raise InputError(f"'{specifier}' is not a table specifier: start it with 'ark:' or 'scp:'")
    options = head.split(",")
    for option in options:
        if option not in known_flags | {"ark", "scp"}:
            raise InputError(f"'{specifier}' has the unknown option '{option}'")
    return [option for option in options if option not in known_flags], options, name


def _last_wins(flags: list[str], on: str, off: str) -> bool:
    return [flag for flag in flags if flag in (on, off)][-1:] == [on]
