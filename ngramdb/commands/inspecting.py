"""info, sources, vocab, dump and check: the commands that look at the store."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option, Typer

from ngramdb.base.errors import StoreError
from ngramdb.base.numbers import Count
from ngramdb.base.resources import DEFAULT_MEMORY
from ngramdb.base.results import Event, Info, PartInfo, SourceInfo, Totals
from ngramdb.base.settings import SETTING_NAMES
from ngramdb.commands import options as opt
from ngramdb.commands.display import bar, say, table_lines
from ngramdb.commands.output import data_output, json_text, write_lines, write_rows

app = Typer()


@app.command()
def info(
    db: opt.Db = opt.DEFAULT_DB,
    history: Annotated[int, Option(min=0, metavar="N", help="How many of the last events to show.")] = 20,
    zipf: Annotated[bool, Option("--zipf", help="Also draw the words' frequency against their rank.")] = False,
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Show the settings, the totals and the history.

    \b
    Example:
      ngramdb info --zipf
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream:
        summary, points = store.info(history), store.zipf() if zipf else []
        if as_json:
            write_lines(stream, [json_text(_as_record(summary, points))])
        elif stream.isatty():
            write_lines(stream, _as_tables(summary, points))
        else:
            rows = [
                *_facts(summary),
                *((f"{totals.order}-grams", totals.types, totals.tokens) for totals in summary.totals),
                *(("part", *part) for part in summary.parts),
                *(("history", *event) for event in summary.history),
                *(("zipf", *point) for point in points),
            ]
            write_rows(stream, [], rows, as_json=False)


def _facts(summary: Info) -> list[tuple[str, object]]:
    return [
        ("store", summary.path),
        ("bytes", summary.file_size),
        *((name, summary.settings.describe(name)) for name in SETTING_NAMES),
        ("sentences", summary.sentences),
        ("words", summary.words),
        ("oovs", summary.oovs),
        ("pruned", "yes: counts are lower bounds" if summary.pruned else "no"),
    ]


def _as_record(summary: Info, points: list[tuple[int, Count]]) -> dict[str, object]:
    record = asdict(summary)
    record |= {name: [row._asdict() for row in record[name]] for name in ("totals", "history", "parts")}
    return record | ({"zipf": [{"rank": rank, "count": count} for rank, count in points]} if points else {})


def _as_tables(summary: Info, points: list[tuple[int, Count]]) -> Iterator[str]:
    facts = [(name, f"{value:,}" if isinstance(value, int) else value) for name, value in _facts(summary)]
    yield from table_lines(["", ""], facts)
    yield from ["", *table_lines(Totals._fields, summary.totals)]
    if summary.parts:
        yield from ["", *table_lines(PartInfo._fields, summary.parts)]
    if summary.history:
        yield from ["", *table_lines(Event._fields, summary.history)]
    if points:
        bars = [(rank, count, bar(math.log1p(count) / math.log1p(points[0][1]))) for rank, count in points]
        yield from ["", *table_lines(["rank", "count", "log scale"], bars)]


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
def vocab(db: opt.Db = opt.DEFAULT_DB, output: opt.Output = "-", as_json: opt.Json = False) -> None:
    """List the words, with their counts and ids.

    \b
    Example:
      ngramdb vocab -o words.txt
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream, store.vocab() as words:
        write_rows(stream, words.columns, words, as_json)


@app.command()
def dump(
    prefix: Annotated[str, Argument(help="Show only this n-gram and what is under it.", show_default=False)] = "",
    db: opt.Db = opt.DEFAULT_DB,
    order: Annotated[int | None, opt.order_option(help="Go no deeper.")] = None,
    output: opt.Output = "-",
) -> None:
    """Show the n-grams as a tree.

    \b
    Example:
      ngramdb dump "in the"
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream:
        write_lines(stream, store.dump(prefix, order))


@app.command()
def check(
    db: opt.Db = opt.DEFAULT_DB,
    repair: Annotated[bool, Option("--repair", help="First delete the nodes that spell no n-gram.")] = False,
    output: opt.Output = "-",
    as_json: opt.Json = False,
    memory: opt.Memory = DEFAULT_MEMORY,
    threads: opt.Threads = None,
) -> None:
    """Check the store for damage; exit with 1 if there is any.

    \b
    Example:
      ngramdb check --db corpus.db
    """
    with opt.open_store(db, memory=memory, threads=threads) as store, data_output(output, inputs=store.files) as stream:
        problems = store.check(repair=repair)
        if problems or as_json:
            write_rows(stream, ["problem"], [(problem,) for problem in problems], as_json)
    if problems and problems[0].startswith("SQLite:"):
        raise StoreError(f"{db} is damaged; restore a copy, or salvage it with the sqlite3 shell's .recover")
    if problems:
        raise StoreError(f"{db} is damaged; --repair deletes unreachable nodes, and 'sql --write' can mend other rows")
    say(f"{db} is ok")
