"""The failures that ngramdb expects. Each message is one line that names the cause and the mend."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class NgramDBError(Exception):
    """The base of every error that ngramdb raises on purpose."""


class InputError(NgramDBError):
    """A file, name or value cannot be read as what it should be."""


class SettingsError(NgramDBError):
    """A setting is out of range, or contradicts the store."""


class StoreError(NgramDBError):
    """The store is missing, damaged, too new, or cannot be written."""


class DamagedError(StoreError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"the store is damaged ({problem}); run 'ngramdb check'")


class RefusedError(NgramDBError):
    """The request would lose data, double it, or give a wrong result."""


class CountOverflowError(RefusedError):
    def __init__(self) -> None:
        super().__init__("a count would reach the limit of 2^62; scale the counts or weights down")


def quoted(word: object, longest: int = 40) -> str:
    """A user's word, short enough for a message."""
    text = str(word)
    return f"'{text}'" if len(text) <= longest else f"'{text[:longest]}...'"


@contextmanager
def explaining_os_errors(action: str) -> Iterator[None]:
    """Reports a failure of the operating system as 'cannot ACTION: cause'."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = "the disk is full; free some space" if error.errno == errno.ENOSPC else error.strerror or error
        raise NgramDBError(f"cannot {action}: {cause}") from error
