"""lm and ppl: language models."""

import sys
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from itertools import chain
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Context, Option, Typer

from ngramdb.base.numbers import for_each_order
from ngramdb.base.resources import DEFAULT_MEMORY
from ngramdb.base.settings import DEFAULTS, Name
from ngramdb.commands import options as opt
from ngramdb.commands.checks import refuse_if_given
from ngramdb.commands.display import progress_bar, say
from ngramdb.commands.output import data_output, json_text, write_lines, write_rows
from ngramdb.commands.text import SettingsFrom, reader_for_a_model
from ngramdb.commands.text_flags import TextFlags, with_text_flags
from ngramdb.lm.options import Method, Smoothing, model_format_for
lazy from ngramdb.files.names import display_name
lazy from ngramdb.kaldi import FloatHolder, TableWriter
lazy from ngramdb.lm.model import LanguageModel
lazy from ngramdb.lm.score.scores import Perplexity, Scores, SentenceScore

app = Typer()
_COLUMNS = {"sentence": ["key", "logprob", "sentence"], "word": ["key", "word", "logprob"]}


@app.command()
@with_text_flags
def lm(
    text: TextFlags,
    context: Context,
    db: opt.Db = opt.DEFAULT_DB,
    inputs: Annotated[
        list[str] | None,
        Option(
            "--text", metavar="INPUT", callback=opt.expanded, help="Count this text, with no store. May be repeated."
        ),
    ] = None,
    output: opt.Output = "-",
    model_format: opt.FormatOfModel = None,
    quantize: opt.Quantize = None,
    order: Annotated[int | None, opt.order_option(help="[default: the store's; 3 with --text]")] = None,
    smoothing: Annotated[Method, Option(help="kn is Kneser-Ney.")] = "modified-kn",
    interpolate: Annotated[bool, Option(help="Mix the lower orders in, or only back off to them.")] = True,
    discount: Annotated[
        float | None, Option(min=0, metavar="D", help="For absolute and additive.  [default: 0.75]")
    ] = None,
    min_count: Annotated[
        str, Option(metavar="N[,N...]", help="Leave out lower counts, by order. The last number serves higher orders.")
    ] = "0",
    prune: Annotated[float | None, opt.threshold_option("--prune")] = None,
    max_ngrams: opt.MaxNgrams = None,
    no_unk: Annotated[bool, Option("--no-unk", help="Do not predict the unknown word.")] = False,
    force: Annotated[bool, Option("--force", help="Even from counts that were pruned or edited.")] = False,
    memory: opt.Memory = DEFAULT_MEMORY,
    threads: opt.Threads = None,
) -> None:
    """Make a language model, as an ARPA or KenLM file.

    The counts come from the store or, with --text, straight from a text. The flags of count say how to read that.

    \b
    Example:
      ngramdb lm --min-count 1,1,2 -o model.arpa.gz
      ngramdb lm --text train.txt --order 5 -o model.arpa.gz
    """
    if discount is not None and not Smoothing(smoothing).takes_a_discount:
        raise BadParameter("--discount goes with --smoothing absolute or additive")
    if interpolate and smoothing in ("good-turing", "additive"):
        refuse_if_given(context, f"does not go with --smoothing {smoothing}", "interpolate")
    model_format = model_format_for(output, model_format, quantize)
    common = Smoothing(smoothing, interpolate, discount=Smoothing.discount if discount is None else discount)

    def smoothings(orders: int) -> list[Smoothing]:
        minima = opt.numbers(min_count)
        minima += minima[-1:] * (orders - len(minima))
        return [replace(common, min_count=minimum) for minimum in for_each_order(minima, orders)]

    choices: dict[str, Any] = {"predict_unk": not no_unk, "prune": prune, "max_ngrams": max_ngrams}
    shows_data = output == "-" and sys.stdout.isatty()
    if inputs:
        refuse_if_given(context, "is for a store, and --text uses none", "db", "force")
        order = order or DEFAULTS.order
        options: dict[str, Any] = {**text.settings(), **text.reading(), "order": order}
        with progress_bar(shows_data) as progress, data_output(output, inputs=[*inputs, *text.files()]) as stream:
            LanguageModel.from_text(
                inputs, smoothings(order), memory=memory, threads=threads, progress=progress, **choices, **options
            ).write(stream, model_format, quantize=quantize)
        return
    if text != TextFlags(vocab=text.vocab, encoding=text.encoding):
        raise BadParameter("the flags for reading text go with --text; a store has its own settings")
    with (
        opt.open_store(db, memory=memory, threads=threads, quiet=shows_data) as store,
        data_output(output, inputs=[*store.files, *text.files()]) as stream,
    ):
        store.lm(
            smoothings(order or store.settings.order),
            order=order,
            vocab=text.vocab,
            encoding=text.encoding,
            force=force,
            allow_commands=opt.TYPED_COMMANDS,
            **choices,
        ).write(stream, model_format, quantize=quantize)


@app.command()
@with_text_flags
def ppl(
    text: TextFlags,
    model: Annotated[str, Argument(metavar="MODEL", help="An ARPA file, or KenLM's binary one.")],
    inputs: opt.Inputs,
    db: SettingsFrom = None,
    order: Annotated[int | None, opt.order_option(help="Use no longer n-grams.  [default: the model's]")] = None,
    each: Annotated[Literal["sentence", "word"] | None, Option(help="List scores; the report goes to stderr.")] = None,
    scores: Annotated[
        str | None, Option(metavar="WSPECIFIER", help="Write each sentence's log10 probability there.")
    ] = None,
    output: opt.Output = "-",
    as_json: opt.Json = False,
    threads: opt.Threads = None,
) -> None:
    """Score text with a model, and report its perplexity.

    Text is read verbatim, unless --db or a flag for words says how.

    \b
    Example:
      ngramdb ppl model.arpa.gz test.txt --db ngrams.db
    """
    if model == "-" and "-" in inputs:
        raise BadParameter("the model and the text cannot both come from stdin")
    reader, used_files = reader_for_a_model(text, db)
    used_files += [model, *inputs]
    with data_output(output, inputs=used_files) as stream:
        blocks = LanguageModel.load(
            model, reader, order=order, encoding=text.encoding, allow_commands=opt.TYPED_COMMANDS, threads=threads
        ).score_files(inputs, **text.reading())
        totals: list[Perplexity] = []
        with closing(_tallied(blocks, totals, scores, used_files)) as tallied:
            try:
                if each:
                    write_rows(stream, _COLUMNS[each], _rows(chain.from_iterable(tallied), each), as_json)
            except BrokenPipeError:
                if scores:  # The table is still wanted whole.
                    _exhaust(tallied)
                raise
            _exhaust(tallied)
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
    blocks: Iterable[Scores], totals: list[Perplexity], wspecifier: str | None, inputs: list[Name]
) -> Generator[Scores]:
    """Passes the blocks on, noting their totals and writing their sentences' scores to the table."""
    with (
        TableWriter(wspecifier, FloatHolder, allow_commands=opt.TYPED_COMMANDS, inputs=inputs)
        if wspecifier
        else nullcontext() as table
    ):
        for block in blocks:
            totals.append(block.total())
            if table:
                for sentence in block:
                    table[sentence.key] = sentence.logprob
            yield block


def _rows(sentences: Iterable[SentenceScore], each: str) -> Iterator[tuple[object, ...]]:
    for key, logprob, words, word_logprobs in sentences:
        if each == "sentence":
            yield key, _seven_digits(logprob), " ".join(words)
        else:
            for word, word_logprob in zip(words, word_logprobs, strict=True):
                yield key, word, _seven_digits(word_logprob)


def _exhaust(blocks: Iterator[Scores]) -> None:
    deque(blocks, maxlen=0)


def _seven_digits(logprob: float | None) -> float | None:
    return None if logprob is None else float(f"{logprob:.7g}")
