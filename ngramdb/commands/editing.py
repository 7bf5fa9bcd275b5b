"""sum, prune, set, remove and clear: the commands that change counts."""

from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from ngramdb.base.errors import how_many
from ngramdb.base.numbers import count_text
from ngramdb.base.resources import DEFAULT_MEMORY
from ngramdb.commands import options as opt
from ngramdb.commands.display import say
from ngramdb.commands.output import data_output, write_rows

app = Typer()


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
