"""The flags that say how text is read, which every command that reads text has."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Literal

from typer import Option

from ngramdb.base.settings import ReadKeywords, SettingsKeywords
from ngramdb.commands.options import (
    TYPED_COMMANDS,
    Aliases,
    Encoding,
    Errors,
    Fractional,
    Lower,
    Unk,
    Vocab,
    file_option,
)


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
        list[str] | None,
        Option(metavar="NAME", help="The text's column in CSV, TSV, Parquet or JSON Lines. May be repeated."),
    ] = None
    symbols: Annotated[
        str | None, file_option("--symbols", help="The text is word ids, and this Kaldi table has their words.")
    ] = None
    as_is: Annotated[bool, Option("--as-is", help="Read what looks like a transcript or a table as text.")] = False
    encoding: Encoding = "utf-8"
    errors: Errors = "strict"
    allow_commands: Annotated[bool, Option("--allow-commands", help="Run the commands in scp files.")] = False

    def settings(self) -> SettingsKeywords:
        """The flags that are settings of a store. One that is not given is None, which leaves it to the store."""
        return SettingsKeywords(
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

    def reading(self) -> ReadKeywords:
        return ReadKeywords(
            encoding=self.encoding,
            errors=self.errors,
            weights=self.weights,
            field=self.field,
            symbols=self.symbols,
            as_is=self.as_is,
            allow_commands=self.allow_commands or TYPED_COMMANDS,
        )

    def files(self) -> list[str]:
        return [name for name in (self.vocab, self.aliases, self.tokens, self.symbols) if name is not None]


def with_text_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `TextFlags` in place of the first parameter, but for those the command declares."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(TextFlags(**{flag.name: arguments.pop(flag.name) for flag in flags}), **arguments)

    declared = inspect.signature(command).parameters
    flags = [flag for flag in inspect.signature(TextFlags).parameters.values() if flag.name not in declared]
    parameters = list(declared.values())[1:] + flags
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
