"""count, import and merge: the commands that may create a store."""

import os
import time
from typing import Annotated

from typer import BadParameter, Option, Typer

from ngramdb.base.errors import InputError, how_many
from ngramdb.base.resources import DEFAULT_MEMORY
from ngramdb.base.results import Added
from ngramdb.base.settings import IfChanged
from ngramdb.commands import options as opt
from ngramdb.commands.changing import report_removed
from ngramdb.commands.display import say, size_of_text
from ngramdb.commands.output import data_output, json_text, write_lines
from ngramdb.commands.text_flags import TextFlags, with_text_flags

app = Typer()
# Dask would log a traceback for each failure that we report in a line.
_DASK_IS_QUIET = repr({"distributed": "critical", "distributed.client": "critical"})
DryRun = Annotated[bool, Option("--dry-run", help="Read the inputs and report, but change nothing.")]
OnChange = Annotated[
    IfChanged, Option(help="What to do with a file that has changed since it was added; replace needs kept text.")
]
KeepGoing = Annotated[bool, Option("--keep-going", help="Add the good files, name the bad ones, and exit with 1.")]


@app.command()
@with_text_flags
def count(
    text: TextFlags,
    inputs: opt.Inputs,
    db: opt.Db = opt.DEFAULT_DB,
    parts: opt.Parts = None,
    order: Annotated[int | None, opt.order_option(help="The longest n-grams to count.  [default: 3]")] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Count on the workers of this Dask scheduler, into parts.")
    ] = None,
    min_count: Annotated[
        str | None, Option(metavar="N[,N...]", help="In a first count: drop lower counts; or one for each order.")
    ] = None,
    keep_text: Annotated[bool, Option("--keep-text", help="Keep the text too, for where and uncount.")] = False,
    label: Annotated[str | None, Option(metavar="NAME", help="A name for this run's sources.")] = None,
    date: Annotated[
        str | None, Option("--date", metavar="DATE", help="Their date, in place of each file's own.")
    ] = None,
    again: opt.Again = False,
    if_changed: OnChange = "refuse",
    exclude: opt.Exclude = None,
    dry_run: DryRun = False,
    keep_going: KeepGoing = False,
    as_json: opt.Json = False,
    memory: opt.Memory = DEFAULT_MEMORY,
    threads: opt.Threads = None,
) -> None:
    """Count text into the store.

    Each line is a sentence. For ordinary paragraphs, give --prose.

    The first run fixes the store's settings. A file that the store already has, under any name, is counted only
    from where it has grown. One that has changed in another way is refused, unless --if-changed says what to do.

    \b
    Example:
      ngramdb count --order 4 --lower monday.txt.gz tuesday.txt
    """
    started = time.monotonic()
    if cluster:
        os.environ.setdefault("DASK_LOGGING", _DASK_IS_QUIET)
    settings = text.settings() | {"order": order, "keep_text": keep_text or None}
    with opt.open_store(db, create=True, parts=parts, memory=memory, threads=threads, **settings) as store:
        added = store.count_files(
            inputs,
            again=again,
            label=label,
            date=date,
            if_changed=if_changed,
            exclude=exclude or (),
            dry_run=dry_run,
            keep_going=keep_going,
            cluster=cluster,
            min_count=None if min_count is None else opt.numbers(min_count),
            **text.reading(),
        )
    _report(added, started, as_json=as_json, dry_run=dry_run)


@app.command("import")
def import_(
    files: Annotated[list[str], opt.files_argument("FILE", "Text or binary count files.")],
    db: opt.Db = opt.DEFAULT_DB,
    parts: opt.Parts = None,
    order: Annotated[int | None, opt.order_option(help="The store's order; longer n-grams are skipped.")] = None,
    columns: Annotated[
        str | None,
        Option(metavar="LAYOUT", help="Read a table with these columns, such as count,ngram or ngram,-,count."),
    ] = None,
    vocab: opt.Vocab = None,
    aliases: opt.Aliases = None,
    lower: opt.Lower = False,
    unk: opt.Unk = None,
    limit_vocab: Annotated[
        bool, Option("--limit-vocab", help="Skip n-grams with unknown words; do not map them.")
    ] = False,
    intersect: Annotated[bool, Option("--intersect", help="Update only the n-grams that are stored.")] = False,
    fractional: opt.Fractional = False,
    again: opt.Again = False,
    if_changed: OnChange = "refuse",
    exclude: opt.Exclude = None,
    dry_run: DryRun = False,
    keep_going: KeepGoing = False,
    as_json: opt.Json = False,
    encoding: opt.Encoding = "utf-8",
    errors: opt.Errors = "strict",
    memory: opt.Memory = DEFAULT_MEMORY,
    threads: opt.Threads = None,
) -> None:
    """Add SRILM's text or binary count files, or count tables.

    A new store takes the highest order among the files, and keeps words verbatim.

    \b
    Example:
      ngramdb import 1grams.gz 2grams.gz 3grams.gz
    """
    started = time.monotonic()
    with opt.open_store(
        db,
        create=True,
        parts=parts,
        memory=memory,
        threads=threads,
        order=order,
        vocab=vocab,
        aliases=aliases,
        lower=lower or None,
        unk=unk,
        fractional=fractional or None,
    ) as store:
        added = store.import_files(
            files,
            columns=columns,
            cut=order is not None,
            limit_vocab=limit_vocab,
            intersect=intersect,
            again=again,
            if_changed=if_changed,
            exclude=exclude or (),
            dry_run=dry_run,
            keep_going=keep_going,
            encoding=encoding,
            errors=errors,
            allow_commands=opt.TYPED_COMMANDS,
        )
    _report(added, started, as_json=as_json, dry_run=dry_run, from_text=False)


@app.command()
def merge(
    stores: Annotated[list[str], opt.files_argument("STORE", "Stores with the same settings.")],
    db: opt.Db = opt.DEFAULT_DB,
    parts: opt.Parts = None,
    again: opt.Again = False,
    subtract: Annotated[bool, Option("--subtract", help="Take their counts out instead.")] = False,
    force: Annotated[
        bool, Option("--force", help="With --subtract: even from a pruned store, as far as it goes.")
    ] = False,
    memory: opt.Memory = DEFAULT_MEMORY,
    threads: opt.Threads = None,
) -> None:
    """Add other stores, with their history.

    Where the stores keep their text, one that was merged before adds only what it has gained.

    \b
    Example:
      ngramdb merge shard1.db shard2.db --db all.db
    """
    started = time.monotonic()
    if (again and subtract) or (force and not subtract):
        raise BadParameter("--force goes with --subtract, and --again does not")
    with opt.open_store(db, create=not subtract, parts=parts, memory=memory, threads=threads) as store:
        if subtract:
            report_removed(store.merge(stores, subtract=True, force=force), started)
        else:
            _report(store.merge(stores, again=again), started)


def _report(
    added: Added, started: float, *, as_json: bool = False, dry_run: bool = False, from_text: bool = True
) -> None:
    seconds = time.monotonic() - started
    for file in added.failed:
        say(f"not added: {file.note}")
    if as_json:
        record = vars(added) | {"files": [file._asdict() for file in added.files]}
        unknown = {"new_ngrams": None, "skipped_ngrams": None} if dry_run else {}
        with data_output("-") as stream:
            write_lines(stream, [json_text({"dry_run": dry_run, "seconds": round(seconds, 3)} | record | unknown)])
    else:
        text = f"{size_of_text(added)}, " if from_text else ""
        files = sum(file.outcome not in ("skipped", "failed") for file in added.files)
        result = (
            f"would add {text}from {how_many(files, 'input')}"
            if dry_run
            else f"{text}{how_many(added.new_ngrams, 'new n-gram')}"
        )
        say(f"{result}, {seconds:.1f} s")
    if added.failed:
        raise InputError(f"{len(added.failed):,} of {how_many(len(added.files), 'input')} could not be added")
