"""Our commands, and what `--help` shows. Typer's own layout would name Python's types."""

import inspect
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Literal, get_args, get_origin

from typer import BadParameter
from typer.core import TyperCommand, TyperGroup

from ngramdb.commands.checks import follow_the_output_name, refuse_repeats
from ngramdb.commands.text_flags import TextFlags

JOBS = {
    "Add text and counts": ["count", "import", "merge", "split"],
    "Ask questions": ["get", "next", "suggest", "top", "find", "collocates", "compare", "where", "sql"],
    "Look at the store": ["info", "sources", "vocab", "dump", "check"],
    "Take out, or change": ["uncount", "erase", "drop-text", "prune", "sum", "set", "remove", "clear"],
    "Write counts and language models": ["export", "lm", "ppl", "model"],
    "Replace SRILM and KenLM": ["srilm-tools", "kenlm-tools"],
}
STAND_INS = ["ngram-count", "ngram", "compute-best-mix", "change-lm-vocab", "kenlm"]
"""What those scripts call. They are left out of the list of commands."""
_TEXT_FLAGS = {flag.name for flag in fields(TextFlags)}


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not (ctx.resilient_parsing or ctx.ignore_unknown_options):
            refuse_repeats(self, ctx, args)
        try:
            return super().parse_args(ctx, args)
        except BadParameter as error:
            error.message = error.message.removeprefix("Value error, ")  # Typer passes on Pydantic's prefix.
            raise

    def invoke(self, ctx: Any) -> Any:
        follow_the_output_name(ctx.params)
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = [self.options_metavar or "[OPTIONS]"]
        for parameter in self.params:
            if not _flags(parameter):
                usage = usage_of(parameter, self)
                pieces.append(usage if parameter.required else f"[{usage}]")
        return pieces

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        reads_text = "as_is" in (parameter.name for parameter in parameters)
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": [], "How text is read": []}
        for parameter in parameters:
            is_text_flag = reads_text and parameter.name in _TEXT_FLAGS
            title = "How text is read" if is_text_flag else "Options" if _flags(parameter) else "Arguments"
            sections[title].append((usage_of(parameter, self), meaning_of(parameter, self)))
        _write_sections(formatter, sections)


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        jobs = JOBS if ctx.parent is None else {"Commands": list(self.commands)}
        width = max(len(name) for names in jobs.values() for name in names)
        summaries = {name: (command.help or "").partition("\n")[0] for name, command in self.commands.items()}
        _write_sections(
            formatter, {job: [(name.ljust(width), summaries[name]) for name in names] for job, names in jobs.items()}
        )


def usage_of(parameter: Any, command: Any) -> str:
    flags = _flags(parameter)
    value = parameter.metavar or "|".join(_choices_in(_annotation(parameter, command)))
    value = value or ("" if flags else parameter.name.upper())
    usage = f"{', '.join(flags)} {value}".strip()
    return f"{usage}..." if parameter.nargs == -1 and " " not in value else usage


def meaning_of(parameter: Any, command: Any) -> str:
    text: str = parameter.help
    default = f"${parameter.envvar}, or {parameter.default}" if parameter.envvar else parameter.default
    return f"{text}  [default: {default}]" if default and default != "-" and "[default" not in text else text


def _annotation(parameter: Any, command: Any) -> Any:
    declared = inspect.signature(command.callback).parameters.get(parameter.name)
    return declared and declared.annotation


def _choices_in(hint: Any) -> Sequence[str]:
    members = get_args(hint)
    return members if get_origin(hint) is Literal else [choice for inner in members for choice in _choices_in(inner)]


def _flags(parameter: Any) -> list[str]:
    return [flag for flag in (*parameter.opts, *parameter.secondary_opts) if flag.startswith("-")]


def _write_sections(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows, col_max=22)
