"""count, import and merge: the commands that may create a store."""

import time
from typing import Annotated

from typer import Option, Typer

from ngramdb.base.resources import DEFAULT_MEMORY
from ngramdb.base.results import Added
from ngramdb.commands import options as opt
from ngramdb.commands.display import say

app = Typer()


@app.command()
@opt.with_text_flags
def count(
    text: opt.TextFlags,
    inputs: opt.Inputs,
    db: opt.Db = opt.DEFAULT_DB,
    order: Annotated[int | None, opt.order_option(help="The longest n-grams to count.  [default: 3]")] = None,
    again: opt.Again = False,
    memory: opt.Memory = DEFAULT_MEMORY,
    threads: opt.Threads = None,
) -> None:
    """Count text, one sentence a line, into the store.

    The first run fixes the store's settings. A file that an earlier run counted is counted only from where it has
    grown.

    \b
    Example:
      ngramdb count --order 4 --lower monday.txt.gz tuesday.txt
    """
    started = time.monotonic()
    with opt.open_store(
        db, create=True, memory=memory, threads=threads, **(text.settings() | {"order": order})
    ) as store:
        added = store.count_files(inputs, again=again, **text.reading())
    _report(added, started)


@app.command("import")
def import_(
    files: Annotated[list[str], opt.files_argument("FILE", "Text or binary count files.")],
    db: opt.Db = opt.DEFAULT_DB,
    order: Annotated[int | None, opt.order_option(help="The store's order; longer n-grams are skipped.")] = None,
    vocab: opt.Vocab = None,
    unk: opt.Unk = None,
    limit_vocab: Annotated[
        bool, Option("--limit-vocab", help="Skip n-grams with unknown words; do not map them.")
    ] = False,
    intersect: Annotated[bool, Option("--intersect", help="Update only the n-grams that are stored.")] = False,
    fractional: opt.Fractional = False,
    again: opt.Again = False,
    encoding: opt.Encoding = "utf-8",
    memory: opt.Memory = DEFAULT_MEMORY,
    threads: opt.Threads = None,
) -> None:
    """Add SRILM's text or binary count files.

    A new store takes the highest order among the files, and keeps words verbatim.

    \b
    Example:
      ngramdb import 1grams.gz 2grams.gz 3grams.gz
    """
    started = time.monotonic()
    with opt.open_store(
        db,
        create=True,
        memory=memory,
        threads=threads,
        order=order,
        vocab=vocab,
        unk=unk,
        fractional=fractional or None,
    ) as store:
        added = store.import_files(
            files,
            cut=order is not None,
            limit_vocab=limit_vocab,
            intersect=intersect,
            again=again,
            encoding=encoding,
            allow_commands=opt.TYPED_COMMANDS,
        )
    _report(added, started, from_text=False)


@app.command()
def merge(
    stores: Annotated[list[str], opt.files_argument("STORE", "Stores with the same settings.")],
    db: opt.Db = opt.DEFAULT_DB,
    again: opt.Again = False,
    memory: opt.Memory = DEFAULT_MEMORY,
    threads: opt.Threads = None,
) -> None:
    """Add other stores, with their history.

    \b
    Example:
      ngramdb merge shard1.db shard2.db --db all.db
    """
    started = time.monotonic()
    with opt.open_store(db, create=True, memory=memory, threads=threads) as store:
        added = store.merge(stores, again=again)
    _report(added, started)


def _report(added: Added, started: float, *, from_text: bool = True) -> None:
    text = f"{added.sentences:,} sentences, {added.words:,} words, {added.oovs:,} OOVs, " if from_text else ""
    say(f"{text}{added.new_ngrams:,} new n-grams, {time.monotonic() - started:.1f} s")
