"""lm and ppl: language models."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option, Typer

from ngramdb.base.settings import Name, for_each_order
from ngramdb.commands import options as opt
from ngramdb.commands.display import say
from ngramdb.commands.output import data_output, json_text, write_lines, write_rows
from ngramdb.commands.text import SettingsFrom, reader_for
from ngramdb.lm.options import Method, Smoothing

if TYPE_CHECKING:
    from ngramdb.lm.scores import Perplexity, Scores, SentenceScore

app = Typer()
_COLUMNS = {"sentence": ["key", "logprob", "sentence"], "word": ["key", "word", "logprob"]}


@app.command()
def lm(
    db: opt.Db = opt.DEFAULT_DB,
    output: opt.Output = "-",
    order: Annotated[int | None, opt.order_option(help="A lower order than the store's.")] = None,
    smoothing: Annotated[Method, Option(help="kn is Kneser-Ney.")] = "modified-kn",
    interpolate: Annotated[bool, Option(help="Mix the lower orders in, or only back off to them.")] = True,
    discount: Annotated[float | None, Option(min=0, max=1, metavar="D", help="For absolute.  [default: 0.75]")] = None,
    min_count: Annotated[str, Option(metavar="N[,N...]", help="Leave out lower counts; or one for each order.")] = "0",
    vocab: opt.Vocab = None,
    no_unk: Annotated[bool, Option("--no-unk", help="Do not predict the unknown word.")] = False,
    force: Annotated[bool, Option("--force", help="Even from counts that were pruned or edited.")] = False,
    encoding: opt.Encoding = "utf-8",
) -> None:
    """Estimate a back-off language model, and write it as an ARPA file.

    \b
    Example:
      ngramdb lm --min-count 1,1,2 -o model.arpa.gz
    """
    if discount is not None and smoothing != "absolute":
        raise BadParameter("--discount goes with --smoothing absolute")
    common = Smoothing(smoothing, interpolate, discount=Smoothing.discount if discount is None else discount)
    with opt.open_store(db) as store, data_output(output, [*store.files, *filter(None, [vocab])]) as stream:
        minimums = for_each_order(opt.numbers(min_count), order or store.settings.order)
        smoothings = [replace(common, min_count=minimum) for minimum in minimums]
        model = store.lm(smoothings, order=order, vocab=vocab, encoding=encoding, predict_unk=not no_unk, force=force)
        model.write(stream)


@app.command()
@opt.with_text_flags
def ppl(
    text: opt.TextFlags,
    model: Annotated[str, Argument(parser=opt.name, metavar="MODEL", help="An ARPA file.")],
    inputs: opt.Inputs,
    db: SettingsFrom = None,
    each: Annotated[Literal["sentence", "word"] | None, Option(help="List scores; the report goes to stderr.")] = None,
    scores: Annotated[
        str | None, Option(parser=opt.name, metavar="WSPECIFIER", help="Write each sentence's log10 probability there.")
    ] = None,
    output: opt.Output = "-",
    as_json: opt.Json = False,
) -> None:
    """Score text with an ARPA model, and report its perplexity.

    Text is read verbatim, unless --db or a flag for words says how.

    \b
    Example:
      ngramdb ppl model.arpa.gz test.txt --db ngrams.db
    """
    from ngramdb.files.opening import display_name
    from ngramdb.lm.model import LanguageModel
    from ngramdb.lm.scores import Perplexity

    if model == "-" and "-" in inputs:
        raise BadParameter("the model and the text cannot both come from stdin")
    says_how = db is not None or any(value is not None for value in text.settings().values())
    reader, used_files = reader_for(text if says_how else replace(text, verbatim=True), db)
    used_files += [model, *inputs]
    with data_output(output, used_files) as stream:
        blocks = LanguageModel.load(model, reader, encoding=text.encoding).score_files(inputs, **text.reading())
        totals: list[Perplexity] = []
        with closing(_tallied(blocks, totals, scores, used_files)) as tallied:
            try:
                if each:
                    write_rows(stream, _COLUMNS[each], _rows(chain.from_iterable(tallied), each), as_json)
            except BrokenPipeError:
                deque(tallied if scores else (), 0)  # The table is still wanted whole.
                raise
            deque(tallied, 0)
        total = sum(totals, Perplexity())
        report = total.report(" ".join(map(display_name, inputs))).splitlines()
        if each or (scores and scores.endswith(":-") and output == "-"):
            for line in report:
                say(line)
        else:
            record = asdict(total) | {name: getattr(total, name) for name in ("ppl", "ppl1", "ppl_without_unknown")}
            write_lines(stream, [json_text(record)] if as_json else report)
        if total.unknown and not as_json:
            say(total.note_on_unknown())


def _tallied(
    blocks: "Iterable[Scores]", totals: "list[Perplexity]", wspecifier: str | None, inputs: list[Name]
) -> "Generator[Scores, None, None]":
    """Passes the blocks on, noting their totals and writing their sentences' scores to the table."""
    from ngramdb.kaldi import FloatHolder, TableWriter

    with TableWriter(wspecifier, FloatHolder, inputs=inputs) if wspecifier else nullcontext() as table:
        for block in blocks:
            totals.append(block.total())
            if table:
                for sentence in block:
                    table[sentence.key] = sentence.logprob
            yield block


def _rows(sentences: "Iterable[SentenceScore]", each: str) -> Iterator[tuple[object, ...]]:
    for key, logprob, words, word_logprobs in sentences:
        if each == "sentence":
            yield key, _seven_digits(logprob), " ".join(words)
        else:
            yield from ((key, word, _seven_digits(own)) for word, own in zip(words, word_logprobs, strict=True))


def _seven_digits(logprob: float | None) -> float | None:
    return None if logprob is None else float(f"{logprob:.7g}")
