"""next, suggest, top, find, collocates and compare: questions whose answers are ranked lists."""

from collections.abc import Sequence
from typing import Annotated, Any, BinaryIO, Literal

from typer import Argument, Option, Typer

from ngramdb.base.settings import Association, Side
from ngramdb.commands import options as opt
from ngramdb.commands.display import Share, bar
from ngramdb.commands.output import data_output, write_rows

app = Typer()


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
        _write_with_bars(
            stream, ["word", "score"], [(word, Share(own)) for word, own in store.suggest(text, n)], as_json
        )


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
        rows = [
            (" ".join(words), count, Share(own)) for words, count, own in store.find(pattern, n, min_count=min_count)
        ]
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
        rows = [
            (" ".join(words), *figures) for words, *figures in store.compare(other, n, order=order, min_count=min_count)
        ]
        write_rows(stream, ["ngram", "count", "other_count", "llr", "log_ratio"], rows, as_json)


def _write_with_bars(stream: BinaryIO, columns: list[str], rows: Sequence[tuple[Any, ...]], as_json: bool) -> None:
    if stream.isatty() and not as_json and rows and rows[0][-1] > 0:
        columns, rows = [*columns, ""], [(*row, bar(row[-1] / rows[0][-1])) for row in rows]
    write_rows(stream, columns, rows, as_json)
