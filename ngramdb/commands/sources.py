"""sources, where, uncount, erase and drop-text: the text behind the counts."""

import time
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option, Typer

from ngramdb.base.errors import how_many
from ngramdb.base.resources import DEFAULT_MEMORY
from ngramdb.base.results import InContext, Removed, SourceInfo
from ngramdb.commands import options as opt
from ngramdb.commands.display import bar, say, size_of_text
from ngramdb.commands.output import data_output, write_rows
from ngramdb.commands.text_flags import TextFlags, with_text_flags

app = Typer()


@app.command()
def sources(db: opt.Db = opt.DEFAULT_DB, output: opt.Output = "-", as_json: opt.Json = False) -> None:
    """List the files and streams whose counts the store holds.

    \b
    Example:
      ngramdb sources --json
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream:
        write_rows(stream, SourceInfo._fields, store.sources(), as_json)


@app.command()
def where(
    phrase: Annotated[str, Argument(help="Words that follow each other, as many as you like.")],
    db: opt.Db = opt.DEFAULT_DB,
    by: Annotated[Literal["source", "label", "month"], Option(help="What to count it by.")] = "source",
    lines: Annotated[bool, Option("--lines", help="Show each occurrence with the words around it.")] = False,
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Show where a phrase stands in the kept text.

    The store must have been made with --keep-text.

    \b
    Example:
      ngramdb where "in the beginning there was" --by month
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream:
        if lines:
            write_rows(stream, [by, *InContext._fields[1:]], store.where_lines(phrase, by), as_json)
            return
        found, columns = store.where(phrase, by), [by, "count", "words", "per_million"]
        if stream.isatty() and not as_json:
            highest = max((own.per_million for own in found), default=0) or 1
            rows = [(*own[:3], round(own.per_million, 2), bar(own.per_million / highest)) for own in found]
            write_rows(stream, [*columns, ""], rows, as_json)
        else:
            write_rows(stream, columns, found, as_json)


@app.command()
@with_text_flags
def uncount(
    text: TextFlags,
    inputs: Annotated[
        list[str] | None, opt.files_argument("INPUT", "As for count, or the name of a kept source.")
    ] = None,
    db: opt.Db = opt.DEFAULT_DB,
    label: Annotated[str | None, Option(metavar="NAME", help="The kept text that has this label.")] = None,
    before: Annotated[str | None, Option(metavar="DATE", help="The kept text from before this date.")] = None,
    exclude: opt.Exclude = None,
    force: Annotated[bool, Option("--force", help="Even from a pruned or edited store, as far as it goes.")] = False,
    memory: opt.Memory = DEFAULT_MEMORY,
    threads: opt.Threads = None,
) -> None:
    """Take text out, as if it had never been counted.

    Text that the store does not hold is refused. A store that keeps its text needs no file.

    \b
    Example:
      ngramdb uncount monday.txt.gz
    """
    has_filter = label is not None or before is not None
    if bool(inputs) == has_filter:
        raise BadParameter("give either inputs, or --label or --before")
    started = time.monotonic()
    with opt.open_store(db, memory=memory, threads=threads, **text.settings()) as store:
        removed = store.uncount(
            inputs or None, label=label, before=before, exclude=exclude or (), force=force, **text.reading()
        )
    report_removed(removed, started)


@app.command()
def erase(
    words: Annotated[list[str], Argument(metavar="WORD", help="The words to erase.")],
    db: opt.Db = opt.DEFAULT_DB,
    memory: opt.Memory = DEFAULT_MEMORY,
) -> None:
    """Leave no trace of some words in the store.

    They become the unknown word in every n-gram.

    \b
    Example:
      ngramdb erase hunter2
    """
    with opt.open_store(db, memory=memory) as store:
        ngrams = store.erase(words)
    say(f"erased from {how_many(ngrams, 'n-gram')}")


@app.command("drop-text")
def drop_text(db: opt.Db = opt.DEFAULT_DB, yes: opt.Yes = False) -> None:
    """Remove the kept text, and leave the counts.

    No text is kept from then on.

    \b
    Example:
      ngramdb drop-text --yes
    """
    with opt.open_store(db) as store:
        if store.settings.keep_text:
            opt.ask(f"Remove the kept text from {db}?", yes)
        store.drop_text()


def report_removed(removed: Removed, started: float) -> None:
    gone = f"{how_many(removed.ngrams, 'n-gram')} {'is' if removed.ngrams == 1 else 'are'} gone"
    say(f"took out {size_of_text(removed)}; {gone}, {time.monotonic() - started:.1f} s")
