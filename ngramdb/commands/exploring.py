"""get and sql: the counts of given n-grams, and queries of the user's own."""

import re
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from ngramdb.base.numbers import Count
from ngramdb.commands import options as opt
from ngramdb.commands.output import data_output, write_rows
from ngramdb.commands.sql_values import named_placeholders, with_typed_values
lazy from ngramdb.files.blocks import open_blocks
lazy from ngramdb.store import NgramStore

app = Typer()


@app.command()
def get(
    ngrams: Annotated[list[str], Argument(metavar="NGRAM", help="N-grams, or - for those on stdin's lines.")],
    db: opt.Db = opt.DEFAULT_DB,
    output: opt.Output = "-",
    as_json: opt.Json = False,
    encoding: opt.Encoding = "utf-8",
) -> None:
    """Show the counts of n-grams; 0 where absent.

    \b
    Example:
      ngramdb get "in the beginning" "the end"
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream:
        write_rows(stream, ["ngram", "count"], _counts(store, ngrams, encoding), as_json)


def _counts(store: NgramStore, ngrams: list[str], encoding: str) -> Iterator[tuple[str, Count]]:
    for ngram in ngrams:
        if ngram != "-":
            yield ngram.replace("\t", " "), store[ngram]
            continue
        store.get_many([])  # A missing store is an error even where stdin is empty.
        for block in open_blocks("-", encoding):
            lines = [line for line in block.data.decode().replace("\t", " ").split("\n") if line.strip(" ")]
            yield from zip(lines, store.get_many(lines), strict=True)


@app.command()
def sql(
    query: Annotated[str, Argument(help="One SQL statement.")],
    values: Annotated[list[str] | None, Argument(metavar="VALUE", help="A value for each ? in the query.")] = None,
    db: opt.Db = opt.DEFAULT_DB,
    parameter: Annotated[
        list[str] | None, Option("-p", "--param", metavar="NAME=VALUE", help="The value for :NAME.")
    ] = None,
    attach: Annotated[list[str] | None, Option(metavar="NAME=PATH", help="Open another store as NAME.")] = None,
    write: Annotated[bool, Option("--write", help="Let the statement change the store.")] = False,
    each_part: Annotated[bool, Option("--each-part", help="Run it on each part of a store in parts.")] = False,
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Run an SQL statement.

    The views grams1, grams2, ... have the columns w1, w2, ... and count. The view ngrams has n, ngram and count.

    \b
    Example:
      ngramdb sql "SELECT w3, count FROM grams3 WHERE w1 = ? AND w2 = ?" one of
    """
    if values and parameter:
        raise BadParameter("give values for ? or for :NAME, not both")
    attached, given = _pairs(attach), values or _pairs(parameter)
    if isinstance(given, dict) and (unused := given.keys() - named_placeholders(query)):
        raise BadParameter(f"the query has no :{min(unused)}")
    with (
        opt.open_store(db) as store,
        data_output(output, inputs=[*store.files, *attached.values()]) as stream,
        store.sql(with_typed_values(query, given), given, write=write, attach=attached, each_part=each_part) as result,
    ):
        write_rows(stream, result.columns, result, as_json)


def _pairs(texts: list[str] | None) -> dict[str, str]:
    matches = [re.fullmatch(r"(\w+)=(.*)", text, re.DOTALL) for text in texts or []]
    if not all(matches):
        raise BadParameter("write NAME=VALUE")
    pairs = {match[1]: match[2] for match in matches if match}
    if len(pairs) < len(set(texts or ())):
        raise BadParameter("a name is given more than once, with different values")
    return pairs
