"""uncount, erase, drop-text, prune, sum, set, remove and clear: the commands that take out or change counts."""

import time
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from ngramdb.base.errors import how_many
from ngramdb.base.numbers import count_text
from ngramdb.base.resources import DEFAULT_MEMORY
from ngramdb.base.results import Removed
from ngramdb.commands import options as opt
from ngramdb.commands.display import say, size_of_text
from ngramdb.commands.output import data_output, write_rows
from ngramdb.commands.text_flags import TextFlags, with_text_flags

app = Typer()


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


def report_removed(removed: Removed, started: float) -> None:
    gone = f"{how_many(removed.ngrams, 'n-gram')} {'is' if removed.ngrams == 1 else 'are'} gone"
    say(f"took out {size_of_text(removed)}; {gone}, {time.monotonic() - started:.1f} s")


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


@app.command()
def prune(
    min_count: Annotated[str, Option(metavar="N[,N...]", help="The lowest count that stays; or one for each order.")],
    db: opt.Db = opt.DEFAULT_DB,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say how many would go.")] = False,
    force: Annotated[bool, Option("--force", help="Even where a frequent n-gram goes with its prefix.")] = False,
    memory: opt.Memory = DEFAULT_MEMORY,
) -> None:
    """Remove rare n-grams for good, and shrink the file.

    If you will add more text, use export --min-count instead: a pruned store's counts are only lower bounds.

    \b
    Example:
      ngramdb prune --min-count 1,2,2
    """
    with opt.open_store(db, memory=memory) as store:
        removed = store.prune(opt.numbers(min_count), force=force, dry_run=dry_run)
    say(f"{'would remove' if dry_run else 'removed'} {how_many(removed, 'n-gram')}")


@app.command("sum")
def sum_(
    db: opt.Db = opt.DEFAULT_DB,
    order: Annotated[int | None, opt.order_option(help="Sum from this order down.  [default: the store's]")] = None,
    force: Annotated[bool, Option("--force", help="Even where that lowers a count.")] = False,
    memory: opt.Memory = DEFAULT_MEMORY,
) -> None:
    """Work out shorter n-grams' counts from the longer ones.

    \b
    Example:
      ngramdb import 3grams.txt && ngramdb sum
    """
    with opt.open_store(db, memory=memory) as store:
        total = store.sum(order, force=force)
    say(f"the unigrams sum to {count_text(total)}")


@app.command("set")
def set_(
    arguments: Annotated[list[str], Argument(metavar="[NGRAM] COUNT", help="The n-gram, unless --all; and its count.")],
    db: opt.Db = opt.DEFAULT_DB,
    every: Annotated[bool, Option("--all", help="Set every count.")] = False,
    yes: opt.Yes = False,
) -> None:
    """Set the count of one n-gram, or of all.

    \b
    Example:
      ngramdb set "in the beginning" 12
    """
    if len(arguments) != (1 if every else 2):
        raise BadParameter("give one quoted n-gram and a count, or --all and a count")
    count = opt.number(arguments[-1])
    with opt.open_store(db) as store:
        if every:
            opt.ask(f"Set every count in {db} to {count}?", yes)
            store.set_all(count)
        else:
            store.set(arguments[0], count)


@app.command()
def remove(
    ngrams: Annotated[list[str], Argument(metavar="NGRAM", help="The n-grams to remove.")],
    db: opt.Db = opt.DEFAULT_DB,
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Remove n-grams, and the longer ones that start with them.

    It shows the counts that they had.

    \b
    Example:
      ngramdb remove "lorem ipsum"
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream:
        with store.transaction():
            removed = [(ngram, store.remove(ngram)) for ngram in ngrams]
        write_rows(stream, ["ngram", "count"], removed, as_json)


@app.command()
def clear(db: opt.Db = opt.DEFAULT_DB, yes: opt.Yes = False) -> None:
    """Remove every n-gram, and forget which files were added.

    The settings stay.

    \b
    Example:
      ngramdb clear --yes
    """
    with opt.open_store(db) as store:
        opt.ask(f"Remove {how_many(store.info(0).ngrams, 'n-gram')} from {db}?", yes)
        store.clear()
