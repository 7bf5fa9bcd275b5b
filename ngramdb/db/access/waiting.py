"""Waiting for a lock in Python. SQLite's own timeout would be deaf to Ctrl-C."""

import logging
import time
from collections.abc import Iterator

log = logging.getLogger(__name__)

FOR_A_WRITER = "waiting for another writer to finish with the store"
FOR_A_READER = "waiting for a reader of the store; if this command is fed by it, save its output to a file first"

_QUIET_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 0.1


def attempts(note: str | None = FOR_A_WRITER, seconds: float = float("inf")) -> Iterator[None]:
    """Yields once for each try at a lock. It pauses between tries, and logs the note if the wait gets long."""
    started = time.monotonic()
    yield
    while (waited := time.monotonic() - started) < seconds:
        if note and waited > _QUIET_SECONDS:
            log.warning(note)
            note = None
        time.sleep(min(0.0005 + waited / 8, _LONGEST_PAUSE_SECONDS))
        yield
