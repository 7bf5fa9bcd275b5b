"""model prune, mix, restrict, convert and sample: work on a finished model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer

from ngramdb.base.settings import Name
from ngramdb.commands import options as opt
from ngramdb.commands.display import say
from ngramdb.commands.output import data_output, write_lines
from ngramdb.commands.text import SettingsFrom, reader_for_a_model
from ngramdb.commands.text_flags import TextFlags, with_text_flags
from ngramdb.lm.options import ModelFormat, model_format_for
lazy from ngramdb.lm.model import LanguageModel
lazy from ngramdb.lm.tools.mixing import checked_weights

app = Typer(no_args_is_help=True)
Model = Annotated[str, Argument(metavar="MODEL", help="An ARPA file, or KenLM's trie.")]


@app.callback()
def _model() -> None:
    """Prune, mix, restrict, convert or sample a model.

    \b
    Example:
      ngramdb model mix news.arpa chat.arpa --weights 0.7,0.3 -o both.arpa
    """


@app.command()
def prune(
    model: Model,
    output: opt.Output = "-",
    model_format: opt.FormatOfModel = None,
    quantize: opt.Quantize = None,
    threshold: Annotated[float | None, opt.threshold_option("--threshold", "--prune")] = None,
    max_ngrams: opt.MaxNgrams = None,
    low_probs: Annotated[bool, Option("--low-probs", help="Drop what backing off would make likelier.")] = False,
    history: Annotated[
        str | None, Option(metavar="MODEL", help="Take each context's probability from this model.")
    ] = None,
    like_srilm: Annotated[bool, Option("--like-srilm", help="Drop even the suffixes that KenLM needs.")] = False,
    encoding: opt.Encoding = "utf-8",
    threads: opt.Threads = None,
) -> None:
    """Make a model smaller, by dropping the n-grams that matter least.

    If you have the text or the store, lm --prune gives a better model of the same size.

    \b
    Example:
      ngramdb model prune big.arpa.gz --max-ngrams 1000000 -o small.arpa.gz
    """
    if threshold is None and max_ngrams is None and not low_probs:
        raise BadParameter("give --threshold, --max-ngrams or --low-probs")
    with _writing(output, model_format, quantize, model, history) as write:
        loaded = _load(model, encoding=encoding, threads=threads)
        history_model = None if history is None else _load(history, encoding=encoding, threads=threads)
        pruned = loaded.prune(
            threshold, max_ngrams=max_ngrams, low_probs=low_probs, history=history_model, like_srilm=like_srilm
        )
        write(pruned)


@app.command()
@with_text_flags
def mix(
    text: TextFlags,
    models: Annotated[list[str], opt.files_argument("MODEL", "ARPA files, or KenLM's tries.")],
    output: opt.Output = "-",
    model_format: opt.FormatOfModel = None,
    quantize: opt.Quantize = None,
    weights: Annotated[
        str | None, Option("--weights", metavar="W,W...", help="One for each model.  [default: equal ones]")
    ] = None,
    tune: Annotated[str | None, Option(metavar="TEXT", help="Use the weights that suit this text best.")] = None,
    db: SettingsFrom = None,
    threads: opt.Threads = None,
) -> None:
    """Make one model of several, by a weighted sum.

    The text to tune on is read as ppl reads text.

    \b
    Example:
      ngramdb model mix calls.arpa.gz web.arpa.gz --tune dev.txt -o mixed.arpa.gz
    """
    if weights is not None and tune is not None:
        raise BadParameter("give --weights or --tune, not both")
    if tune is None and (db is not None or replace(text, encoding="utf-8") != TextFlags()):
        raise BadParameter("--db and the flags for reading text go with --tune")
    shares = None if weights is None else checked_weights(opt.numbers(weights), len(models)).tolist()
    reader, used_files = reader_for_a_model(text, db)
    with _writing(output, model_format, quantize, *models, tune, *used_files) as write:
        loaded = [_load(name, reader, encoding=text.encoding, threads=threads) for name in models]
        if tune is not None:
            shares = LanguageModel.best_weights(loaded, tune, **text.reading())
            say(f"the best weights are {','.join(f'{share:.6g}' for share in shares)}")
        write(LanguageModel.mix(loaded, shares))


@app.command()
def restrict(
    model: Model,
    output: opt.Output = "-",
    model_format: opt.FormatOfModel = None,
    quantize: opt.Quantize = None,
    vocab: Annotated[str | None, opt.file_option("--vocab", help="Drop the n-grams that have other words.")] = None,
    add_words: Annotated[bool, Option("--add-words", help="Add the words of --vocab that the model lacks.")] = False,
    order: Annotated[int | None, opt.order_option(help="Drop longer n-grams.")] = None,
    encoding: opt.Encoding = "utf-8",
    threads: opt.Threads = None,
) -> None:
    """Cut a model down to a vocabulary, or to a lower order.

    \b
    Example:
      ngramdb model restrict big.arpa.gz --vocab words.txt --order 3 -o small.arpa.gz
    """
    if vocab is None and (order is None or add_words):
        raise BadParameter("--add-words needs --vocab" if add_words else "give --vocab or --order")
    with _writing(output, model_format, quantize, model, vocab) as write:
        loaded = _load(model, order=order, encoding=encoding, threads=threads)
        write(loaded.restrict(vocab, add_words=add_words, encoding=encoding, allow_commands=opt.TYPED_COMMANDS))


@app.command()
def convert(
    model: Model,
    output: opt.Output = "-",
    model_format: Annotated[
        ModelFormat | None,
        Option("--format", help="By default kenlm, unless the output is named as an ARPA file or a trie."),
    ] = None,
    quantize: opt.Quantize = None,
    encoding: opt.Encoding = "utf-8",
    threads: opt.Threads = None,
) -> None:
    """Write a model in one of KenLM's binary formats, or as a tidy ARPA file.

    \b
    Example:
      ngramdb model convert model.arpa.gz --format kenlm -o model.bin
    """
    with _writing(output, model_format_for(output, model_format, quantize, "kenlm"), quantize, model) as write:
        write(_load(model, encoding=encoding, threads=threads))


@app.command()
def sample(
    model: Model,
    n: Annotated[int, Option("-n", min=0, metavar="N", help="How many sentences.")] = 10,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="The same seed gives the same sentences.")] = None,
    start: Annotated[str, Option(metavar="WORDS", show_default=False, help="Begin each with these words.")] = "",
    max_words: Annotated[int, Option(min=0, metavar="N", help="End a sentence after so many more.")] = 1000,
    output: opt.Output = "-",
    encoding: opt.Encoding = "utf-8",
) -> None:
    """Write random sentences, each as likely as the model says.

    \b
    Example:
      ngramdb model sample model.arpa.gz -n 5 --start "in the" --seed 1
    """
    with data_output(output, inputs=[model]) as stream:
        sentences = _load(model, encoding=encoding).sample(n, seed=seed, start=start, max_words=max_words)
        write_lines(stream, map(" ".join, sentences))


def _load(name: str, *reader: Any, **options: Any) -> LanguageModel:
    return LanguageModel.load(name, *reader, allow_commands=opt.TYPED_COMMANDS, **options)


@contextmanager
def _writing(
    output: str, model_format: ModelFormat | None, quantize: int | None, *inputs: Name | None
) -> Iterator[Callable[[LanguageModel], None]]:
    """Gives a function that writes a model. The output is opened first, so a bad one fails before the work begins."""
    if inputs.count("-") > 1:
        raise BadParameter("only one input can come from stdin")
    model_format = model_format_for(output, model_format, quantize)
    with data_output(output, inputs=filter(None, inputs)) as stream:

        def write(model: LanguageModel) -> None:
            model.write(stream, model_format, quantize=quantize)
            say(", ".join(f"{size:,} {order}-grams" for order, size in enumerate(model.sizes, 1)))

        yield write
