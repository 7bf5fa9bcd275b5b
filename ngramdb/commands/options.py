"""Options that several commands share, each declared once."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from glob import glob
from typing import Annotated, Any, Unpack

import typer
from typer import Argument, Option
lazy import humanfriendly

from ngramdb.base.errors import RefusedError
from ngramdb.base.numbers import MAX_ORDER, MAX_PARTS, Count
from ngramdb.base.resources import DEFAULT_MEMORY
from ngramdb.base.settings import ErrorHandler, Permission, SettingsKeywords
from ngramdb.commands.display import progress_bar
from ngramdb.files.terminal import escaped
from ngramdb.lm.options import MOST_BIN_BITS, ModelFormat
lazy from ngramdb.store import NgramStore

_LEAST_MEMORY = 2**24


def expanded(names: list[str] | None) -> list[str] | None:
    """Expands wildcards on Windows, whose shell does not. A pattern that matches nothing stays, as in other shells."""
    if sys.platform != "win32" or not names:
        return names
    files = []
    for name in names:
        matches = [] if os.path.lexists(name) else sorted(glob(os.path.expanduser(name)))
        files += matches or [name]
    return files


def files_argument(metavar: str, help: str) -> Any:
    return Argument(callback=expanded, metavar=metavar, help=help)


def size(text: str | int) -> int:
    if isinstance(text, int):
        return text
    try:
        parsed = humanfriendly.parse_size(text, binary=True)
    except humanfriendly.InvalidSize:
        parsed = 0
    if parsed < _LEAST_MEMORY:
        raise typer.BadParameter("give a size of at least 16M, such as 256M or 2G")
    return parsed


def number(text: str | Count) -> Count:
    """Parses a count. Whole numbers stay exact, even above 2^53."""
    try:
        exact = Decimal(text)
        return int(exact) if exact.is_finite() and exact.adjusted() < 20 and exact == int(exact) else float(exact)
    except ArithmeticError, ValueError:
        raise typer.BadParameter(f"'{text}' is not a number") from None


def numbers(text: str) -> list[Count]:
    return [number(field) for field in text.split(",")]


def file_option(*flags: str, help: str) -> Any:
    return Option(*flags, metavar="FILE", help=help)


def order_option(*flags: str, help: str) -> Any:
    return Option(*flags, min=1, max=MAX_ORDER, metavar="N", help=help)


def threshold_option(*flags: str) -> Any:
    return Option(
        *flags, min=0, metavar="T", help="Drop each n-gram that changes the perplexity by less, such as 1e-8."
    )


TYPED_COMMANDS: Permission = "named"
"""A command that is typed on the command line runs."""
DEFAULT_DB = "ngrams.db"
Db = Annotated[str, Option("--db", envvar="NGRAMDB_PATH", metavar="PATH", help="The store.")]
Inputs = Annotated[list[str], files_argument("INPUT", "Files, folders, -, 'command |' or ark:FILE.")]
Output = Annotated[str, file_option("-o", "--output", help="Write here: a file, a compressed file or '| command'.")]
Json = Annotated[bool, Option("--json", help="Write JSON.")]
Memory = Annotated[
    int, Option("--memory", parser=size, metavar="SIZE", show_default=False, help="Memory for buffers.  [default: 1G]")
]
Threads = Annotated[
    int | None, Option("--threads", min=1, metavar="N", help="The most threads to use.  [default: one a core]")
]
Parts = Annotated[
    int | None,
    Option("--parts", min=1, max=MAX_PARTS, metavar="N", help="Make the store a folder of N files, written at once."),
]
Again = Annotated[bool, Option("--again", help="Add even what is already in the store.")]
Encoding = Annotated[str, Option("--encoding", metavar="NAME", help="The encoding of the text files that are read.")]
Errors = Annotated[ErrorHandler, Option("--errors", help="What becomes of bytes that do not decode, as in Python.")]
Exclude = Annotated[
    list[str] | None,
    Option("--exclude", metavar="GLOB", help="Leave out the files and folders that match. May be repeated."),
]
Vocab = Annotated[
    str | None, file_option("--vocab", help="Count only these words, one a line. Others become the unknown word.")
]
Unk = Annotated[str | None, Option("--unk", metavar="WORD", help="The unknown word.  [default: <unk>]")]
Aliases = Annotated[
    str | None, file_option("--aliases", help="Count one word as another, by lines such as 'colour color'.")
]
Lower = Annotated[bool, Option("--lower", help="Lower-case the words.")]
Fractional = Annotated[bool, Option("--float", help="Allow counts that are not whole numbers.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
Rows = Annotated[int, Option("-n", min=1, metavar="N", help="How many to show.")]
FormatOfModel = Annotated[
    ModelFormat | None,
    Option("--format", help="kenlm is fastest, and kenlm-trie smallest.  [default: those for .bin and .trie, or arpa]"),
]
Quantize = Annotated[
    int | None,
    Option("--quantize", min=2, max=MOST_BIN_BITS, metavar="BITS", help="Write a trie with so many bits for a value."),
]
MaxNgrams = Annotated[
    int | None, Option("--max-ngrams", min=1, metavar="N", help="Keep only so many n-grams: those that matter most.")
]
MinCount = Annotated[float, Option("--min-count", parser=number, metavar="N", help="Leave out lower counts.")]


@contextmanager
def open_store(
    db: str,
    *,
    create: bool = False,
    parts: int | None = None,
    memory: int = DEFAULT_MEMORY,
    threads: int | None = None,
    quiet: bool = False,
    **settings: Unpack[SettingsKeywords],
) -> Iterator[NgramStore]:
    with (
        progress_bar(quiet) as progress,
        NgramStore(
            db, create=create, parts=parts, memory=memory, threads=threads, progress=progress, **settings
        ) as store,
    ):
        yield store


def ask(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise RefusedError("this cannot be undone, and there is no terminal to ask on; give --yes to go ahead")
    if not typer.confirm(escaped(question), err=True):
        raise RefusedError("nothing was changed")
