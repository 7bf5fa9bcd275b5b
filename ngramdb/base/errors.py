"""The failures that ngramdb expects. Each message is one line that names the cause and the mend."""

import errno
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import Any


class Advice(StrEnum):
    """Remedies that name our flags and commands. A program with other flags puts them in its own words."""

    ENCODING = "name its encoding with --encoding"
    CONVERT = "convert it to UTF-8, as iconv does"
    FRACTIONAL = "fractional counts need a store created with --float"
    SMOOTHING = "use --smoothing witten-bell or absolute"
    SUM = "run 'ngramdb sum'"
    CUT_THE_MODEL = "lm --min-count cuts a model safely"
    ALIAS_THE_MARKS = "count it again with --aliases, and a file of the lines '<S> <s>' and '</S> </s>'"
    NAME_AN_OUTPUT = "name a file with -o"
    ALLOW_COMMANDS = "it runs only with --allow-commands (allow_commands=True)"
    SYMBOLS = "an archive of word ids needs --symbols"
    INSTALL_CLUSTER = "run pip install 'ngramdb[cluster]'"


class NgramDBError(Exception):
    """The base of every error that ngramdb raises on purpose."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickles without `__init__`, whose arguments in a subclass are not the message."""
        return type(self).__new__, (type(self), *self.args), self.__dict__


class InputError(NgramDBError):
    """A file, name or value cannot be read as what it should be."""


class EncodingError(InputError):
    """The bytes are not text in the encoding that they were read by."""


class FileChangedError(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} changed while it was read; run the command again")


class NotUnicodeError(InputError):
    def __init__(self, text: str) -> None:
        super().__init__(f"{text[:40]!a} is not valid Unicode")


class SettingsError(NgramDBError):
    """A setting is out of range, or contradicts the store."""


class StoreError(NgramDBError):
    """The store is missing, damaged, too new, or cannot be written."""


class DamagedError(StoreError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"the store is damaged ({problem}); run 'ngramdb check'")


class ClusterError(NgramDBError):
    """The Dask cluster cannot be reached, or cannot do the work."""


class NoRoomError(NgramDBError):
    """A disk is full, or a quota is used up."""


class RefusedError(NgramDBError):
    """The request would lose data, double it, or give a wrong result."""


class CountOverflowError(RefusedError):
    def __init__(self) -> None:
        super().__init__("a count would reach the limit of 2^62; scale the counts or weights down")


type OnError = Callable[[str, NgramDBError], None]
"""Takes the name of an input that cannot be added, and the reason. It may raise that."""


def stop_at_error(name: str, error: NgramDBError) -> None:
    """The `OnError` of a job that cannot go on without an input."""
    raise error


def quoted(word: object, longest: int = 40) -> str:
    """A user's word, short enough for a message."""
    text = str(word)
    return f"'{text}'" if len(text) <= longest else f"'{text[:longest]}...'"


def how_many(number: float, noun: str) -> str:
    """A number with its noun, such as '1 word' or '1,200 words'."""
    return f"{number:,.15g} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """Names the first few, and counts the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


@contextmanager
def recognising_closed_pipes() -> Iterator[None]:
    """Raises `BrokenPipeError` for a write to a closed pipe on Windows too.

    Windows reports that as an invalid argument. A bad file name is one too, but its error has a `filename`.
    """
    try:
        yield
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
            raise BrokenPipeError(errno.EPIPE, "the reader has closed the pipe") from error
        raise


@contextmanager
def explaining_os_errors(action: str) -> Iterator[None]:
    """Reports a failure of the operating system as 'cannot ACTION: cause'."""
    try:
        with recognising_closed_pipes():
            yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = "the disk is full; free some space" if error.errno == errno.ENOSPC else error.strerror or error
        kind = NoRoomError if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else NgramDBError
        raise kind(f"cannot {action}: {cause}") from error
