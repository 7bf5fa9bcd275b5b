"""Options that several commands share, each declared once."""

import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from decimal import Decimal
from functools import wraps
from glob import glob
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

import typer
from typer import Argument, Option

from ngramdb.base.errors import RefusedError
from ngramdb.base.numbers import MAX_ORDER, MAX_PARTS, Count
from ngramdb.base.resources import DEFAULT_MEMORY
from ngramdb.base.settings import ErrorHandler, Permission, Reading, SettingsOptions
from ngramdb.commands.display import progress_bar
from ngramdb.files.terminal import escaped
from ngramdb.lm.options import ModelFormat

if TYPE_CHECKING:
    from ngramdb.store import NgramStore

_LEAST_MEMORY = 2**24


def expanded(names: list[str] | None) -> list[str] | None:
    """Windows leaves wildcards to the program. A pattern that matches nothing stays, as in other shells."""
    if sys.platform != "win32" or not names:
        return names
    matches = ([] if os.path.lexists(given) else sorted(glob(os.path.expanduser(given))) for given in names)
    return [match for given, own in zip(names, matches, strict=True) for match in own or [given]]


def files_argument(metavar: str, help: str) -> Any:
    return Argument(callback=expanded, metavar=metavar, help=help)


def size(text: str | int) -> int:
    if isinstance(text, int):
        return text
    import humanfriendly

    try:
        parsed = humanfriendly.parse_size(text, binary=True)
    except humanfriendly.InvalidSize:
        parsed = 0
    if parsed < _LEAST_MEMORY:
        raise typer.BadParameter("give a size of at least 16M, such as 256M or 2G")
    return parsed


def number(text: str | Count) -> Count:
    """Keeps whole numbers exact above 2^53."""
    try:
        exact = Decimal(text)
        return int(exact) if exact.is_finite() and exact.adjusted() < 20 and exact == int(exact) else float(exact)
    except (ArithmeticError, ValueError):
        raise typer.BadParameter(f"'{text}' is not a number") from None


def numbers(text: str) -> list[Count]:
    return [number(part) for part in text.split(",")]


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
FormatOfModel = Annotated[ModelFormat, Option("--format", help="kenlm is KenLM's binary format, which loads at once.")]
MaxNgrams = Annotated[
    int | None, Option("--max-ngrams", min=1, metavar="N", help="Keep only so many n-grams: those that matter most.")
]
MinCount = Annotated[float, Option("--min-count", parser=number, metavar="N", help="Leave out lower counts.")]


@dataclass(frozen=True)
class TextFlags:
    """How text is read. A command that has a parameter `text` gets all of these by `@with_text_flags`."""

    vocab: Vocab = None
    unk: Unk = None
    aliases: Aliases = None
    lower: Lower = False
    prose: Annotated[bool, Option("--prose", help="Find sentences and words in paragraphs; drop punctuation.")] = False
    no_sos: Annotated[bool, Option("--no-sos", help="Put no <s> before each sentence.")] = False
    no_eos: Annotated[bool, Option("--no-eos", help="Put no </s> after each sentence.")] = False
    tokens: Annotated[
        str | None, file_option("--tokens", help="Keep each of these as one word, wherever it stands. One a line.")
    ] = None
    chars: Annotated[bool, Option("--chars", help="Count characters in place of words. --tokens stay whole.")] = False
    verbatim: Annotated[
        bool, Option("--verbatim", help="Keep words byte for byte, and split only at ASCII white space.")
    ] = False
    fractional: Fractional = False
    weights: Annotated[
        Literal["first", "last"] | None,
        Option(help="Each line starts or ends with a number: how many times it counts."),
    ] = None
    field: Annotated[
        str | None, Option(metavar="NAME", help="The text's column in CSV, TSV, Parquet or JSON Lines.")
    ] = None
    symbols: Annotated[
        str | None, file_option("--symbols", help="The text is word ids, and this Kaldi table has their words.")
    ] = None
    as_is: Annotated[bool, Option("--as-is", help="Read what looks like a transcript or a table as text.")] = False
    encoding: Encoding = "utf-8"
    errors: Errors = "strict"
    allow_commands: Annotated[bool, Option("--allow-commands", help="Run the commands in scp files.")] = False

    def settings(self) -> SettingsOptions:
        """A flag that is not given leaves its setting to the store."""
        return SettingsOptions(
            vocab=self.vocab,
            unk=self.unk,
            aliases=self.aliases,
            tokens=self.tokens,
            lower=self.lower or None,
            prose=self.prose or None,
            chars=self.chars or None,
            verbatim=self.verbatim or None,
            fractional=self.fractional or None,
            sos=False if self.no_sos else None,
            eos=False if self.no_eos else None,
        )

    def reading(self) -> dict[str, Any]:
        given = {option.name: getattr(self, option.name) for option in fields(Reading) if hasattr(self, option.name)}
        return given | {"allow_commands": self.allow_commands or TYPED_COMMANDS}

    def files(self) -> list[str]:
        return [name for name in (self.vocab, self.aliases, self.tokens, self.symbols) if name is not None]


def with_text_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `TextFlags` in place of the command's first parameter. Its own ones win."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(TextFlags(**{flag.name: arguments.pop(flag.name) for flag in flags}), **arguments)

    _, *own = inspect.signature(command).parameters.values()
    flags = [
        flag
        for flag in inspect.signature(TextFlags).parameters.values()
        if flag.name not in inspect.signature(command).parameters
    ]
    parameters = [*own, *flags]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


@contextmanager
def open_store(
    db: str,
    *,
    create: bool = False,
    parts: int | None = None,
    memory: int = DEFAULT_MEMORY,
    threads: int | None = None,
    quiet: bool = False,
    **settings: Unpack[SettingsOptions],
) -> "Iterator[NgramStore]":
    from ngramdb.store import NgramStore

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
