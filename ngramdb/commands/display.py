"""What a person sees: messages, progress and tables. No word reaches a terminal as control codes or markup."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.progress import Progress as Bar

from ngramdb.base.errors import how_many
from ngramdb.base.resources import Progress, no_progress
from ngramdb.base.results import Added, Removed
from ngramdb.files.terminal import escaped

_ROWS_A_PAGE = 1000
_BAR_WIDTH = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"


def one_line(text: str) -> str:
    return text.replace("\n", "\\n").replace("\t", "\\t")


def say(message: str) -> None:
    print(escaped(one_line(message)), file=sys.stderr)


def size_of_text(text: Added | Removed) -> str:
    oovs = f" ({text.oovs:,} outside the vocabulary)" if text.oovs else ""
    return f"{how_many(text.sentences, 'sentence')}, {how_many(text.words, 'word')}{oovs}"


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Progress]:
    """Gives a progress callback. Its bar appears with the first report, and only on a terminal that can draw it."""
    if quiet or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield no_progress
        return
    display: Bar | None = None

    def report(stage: str, done: float, total: float | None) -> None:
        nonlocal display
        if display is None:
            display = Bar(console=Console(stderr=True, highlight=False), transient=True, redirect_stdout=False)
            display.start()
        if not display.tasks or display.tasks[0].description != stage:
            for task in display.task_ids:
                display.remove_task(task)
            display.add_task(stage, total=total)
        display.update(display.task_ids[0], completed=done)

    try:
        yield report
    finally:
        if display is not None:
            display.stop()


def bar(share: float) -> str:
    whole, eighths = divmod(round(min(max(share, 0), 1) * _BAR_WIDTH * 8), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()


def table_lines(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Yields a table's lines, aligned a page at a time so that a long result streams. No cell is cut short."""
    unseen = iter(rows)
    header = [escaped(one_line(column)) for column in columns]
    widths = list(map(cell_len, header))
    is_first = True
    while (page := list(islice(unseen, _ROWS_A_PAGE))) or is_first:
        cells = [list(map(_cell, row)) for row in page]
        widths = [max([width, *(cell_len(row[at]) for row in cells)]) for at, width in enumerate(widths)]
        is_number = [any(isinstance(row[at], int | float) for row in page) for at in range(len(widths))]
        if is_first and any(header):
            rule = ["─" * width if title else "" for title, width in zip(header, widths, strict=True)]
            cells = [header, rule, *cells]
        for row in cells:
            gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            aligned = (
                gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, is_number, strict=True)
            )
            yield "  ".join(aligned).rstrip(" ")
        is_first = False


class Share(float):
    """A number that a table shows as a percentage."""


def _cell(value: object) -> str:
    if isinstance(value, Share):
        return f"{value:.2%}"
    if isinstance(value, float):
        return f"{value:,.10g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else escaped(one_line(value.hex() if isinstance(value, bytes) else str(value)))
