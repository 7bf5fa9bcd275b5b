"""get, next, suggest, top, find, collocates, compare, where and sql: the commands that ask questions."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, BinaryIO, Literal

from typer import Argument, BadParameter, Option, Typer

from ngramdb.base.numbers import Count
from ngramdb.base.results import InContext
from ngramdb.base.settings import Association, Side
from ngramdb.commands import options as opt
from ngramdb.commands.display import Share, bar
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


@app.command("next")
def next_(
    context: Annotated[str, Argument(help="The words before.")],
    db: opt.Db = opt.DEFAULT_DB,
    n: opt.Rows = 10,
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Show the most frequent words after a context.

    \b
    Example:
      ngramdb next "one of" -n 5
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream:
        rows = [(word, count, Share(share)) for word, count, share in store.next(context, n)]
        _write_with_bars(stream, ["word", "count", "share"], rows, as_json)


@app.command()
def suggest(
    text: Annotated[str, Argument(help="What has been typed. End it with a space to get the next word.")],
    db: opt.Db = opt.DEFAULT_DB,
    n: opt.Rows = 3,
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Finish the last word or offer the next, like a keyboard.

    \b
    Example:
      ngramdb suggest "see you tom"
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream:
        rows = [(word, Share(score)) for word, score in store.suggest(text, n)]
        _write_with_bars(stream, ["word", "score"], rows, as_json)


@app.command()
def top(
    db: opt.Db = opt.DEFAULT_DB,
    n: opt.Rows = 10,
    order: Annotated[int | None, opt.order_option(help="Which order.  [default: the store's]")] = None,
    by: Annotated[Literal["count", "pmi", "llr"], Option(help="pmi and llr rank bigram collocations.")] = "count",
    min_count: opt.MinCount = 0,
    stop_words: Annotated[
        str | None, opt.file_option("--stop-words", help="Leave out the n-grams that have one of these words.")
    ] = None,
    no_marks: Annotated[bool, Option("--no-marks", help="Leave out those with <s> or </s>.")] = False,
    containing: Annotated[str | None, Option(metavar="WORD", help="Show only those with this word.")] = None,
    encoding: opt.Encoding = "utf-8",
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Show the most frequent n-grams, or the best collocations.

    PMI favours pairs that were seen once, so give it a --min-count.

    \b
    Example:
      ngramdb top --by pmi --min-count 20
    """
    with opt.open_store(db) as store, data_output(output, inputs=[*store.files, *filter(None, [stop_words])]) as stream:
        best = store.top(
            n,
            order=order,
            by=by,
            min_count=min_count,
            stop_words=stop_words,
            marks=not no_marks,
            containing=containing,
            encoding=encoding,
        )
        rows = [(" ".join(words), count, Share(score) if by == "count" else score) for words, count, score in best]
        _write_with_bars(stream, ["ngram", "count", "share" if by == "count" else by], rows, as_json)


@app.command()
def find(
    pattern: Annotated[str, Argument(help="Words, * for any word, and un* for one that starts so.")],
    db: opt.Db = opt.DEFAULT_DB,
    n: opt.Rows = 10,
    min_count: opt.MinCount = 0,
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Show the most frequent n-grams that match a pattern.

    A backslash before a star or a backslash makes that an ordinary character.

    \b
    Example:
      ngramdb find "children of *"
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream:
        matches = store.find(pattern, n, min_count=min_count)
        rows = [(" ".join(words), count, Share(share)) for words, count, share in matches]
        _write_with_bars(stream, ["ngram", "count", "share"], rows, as_json)


@app.command()
def collocates(
    word: Annotated[str, Argument(help="The word whose company is wanted.")],
    db: opt.Db = opt.DEFAULT_DB,
    n: opt.Rows = 10,
    window: Annotated[
        int | None, Option(min=1, metavar="N", help="How far from the word to look.  [default: the order less 1]")
    ] = None,
    side: Annotated[Side, Option(help="Where to look.")] = "both",
    by: Annotated[Association, Option(help="llr is the log-likelihood ratio.")] = "llr",
    min_count: opt.MinCount = 0,
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Show the words that go with a word.

    \b
    Example:
      ngramdb collocates sea --by logdice
    """
    with opt.open_store(db) as store, data_output(output, inputs=store.files) as stream:
        rows = store.collocates(word, n, window=window, side=side, by=by, min_count=min_count)
        _write_with_bars(stream, ["word", "count", by], rows, as_json)


@app.command()
def compare(
    other: Annotated[str, Argument(metavar="STORE", help="The other store.")],
    db: opt.Db = opt.DEFAULT_DB,
    n: Annotated[int, Option("-n", min=1, metavar="N", help="How many to show for each store.")] = 10,
    order: Annotated[int, opt.order_option(help="Which order.")] = 1,
    min_count: opt.MinCount = 0,
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Show the n-grams most typical of each of two stores.

    They are ranked by log-likelihood. The log ratio is above 0 for this store's, and below 0 for the other's.

    \b
    Example:
      ngramdb compare news.db --db blogs.db --order 2
    """
    with (
        opt.open_store(db) as store,
        opt.open_store(other) as theirs,
        data_output(output, inputs=store.files + theirs.files) as stream,
    ):
        keywords = store.compare(other, n, order=order, min_count=min_count)
        rows = [(" ".join(words), *figures) for words, *figures in keywords]
        write_rows(stream, ["ngram", "count", "other_count", "llr", "log_ratio"], rows, as_json)


def _write_with_bars(stream: BinaryIO, columns: list[str], rows: Sequence[tuple[Any, ...]], as_json: bool) -> None:
    if stream.isatty() and not as_json and rows and rows[0][-1] > 0:
        columns, rows = [*columns, ""], [(*row, bar(row[-1] / rows[0][-1])) for row in rows]
    write_rows(stream, columns, rows, as_json)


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
            highest = max((row.per_million for row in found), default=0) or 1
            rows = [(*row[:3], round(row.per_million, 2), bar(row.per_million / highest)) for row in found]
            write_rows(stream, [*columns, ""], rows, as_json)
        else:
            write_rows(stream, columns, found, as_json)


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
    attached, bindings = _pairs(attach), values or _pairs(parameter)
    if isinstance(bindings, dict) and (unused := bindings.keys() - named_placeholders(query)):
        raise BadParameter(f"the query has no :{min(unused)}")
    query = with_typed_values(query, bindings)
    with (
        opt.open_store(db) as store,
        data_output(output, inputs=[*store.files, *attached.values()]) as stream,
        store.sql(query, bindings, write=write, attach=attached, each_part=each_part) as result,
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
