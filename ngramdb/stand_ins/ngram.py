"""ngram, change-lm-vocab and compute-best-mix: SRILM's programs for finished models."""

from collections.abc import Iterator
from typing import Literal

from typer import BadParameter, Context, Typer

from ngramdb.base.numbers import MAX_ORDER, check_order
from ngramdb.base.settings import UNK, Name, ReadOptions, Settings
from ngramdb.commands import options as opt
from ngramdb.commands.output import data_output, write_lines
from ngramdb.stand_ins.flags import Flags, advising_in_their_flags, answer_help_or_version, program
lazy from ngramdb.lm.score.listings import best_mix_report
lazy from ngramdb.lm.tools.mixture_list import Component, read_mixture_list
lazy from ngramdb.stand_ins.model_steps import ModelSteps

app = Typer()

_SWITCHES = "-(?:no-sos|no-eos|text-has-weights|unk|tolower|limit-vocab|renorm|prune-lowprobs|read-mix-lms|memuse)"
_WITH_VALUE = (
    "-(?:lm|order|ppl|debug|map-unk|vocab|mix-lm[2-9]?|lambda|mix-lambda[2-9]|prune|minprune|prune-history-lm"
    "|write-lm|write-vocab|gen|seed)"
)
_PARTNERS = {
    "-lambda": "-mix-lm",
    "-limit-vocab": "-vocab",
    "-seed": "-gen",
    **{f"-mix-lambda{k}": f"-mix-lm{k}" for k in range(2, 10)},
}
_ROUNDING_OF_WEIGHTS = 1e-4


@program(app, "ngram")
def ngram(context: Context) -> None:
    """Stand in for SRILM's ngram, with its flags.

    It works in this order: read, mix, -renorm, -prune, -prune-lowprobs, -gen, -ppl, write. As in SRILM, -order is 3
    unless you give it, and longer n-grams are left out.

    \b
    Model:       -lm FILE  -order N  -unk  -map-unk WORD  -tolower  -vocab FILE  -limit-vocab
    Mixing:      -mix-lm FILE  -lambda L, and for K from 2 to 9: -mix-lmK FILE  -mix-lambdaK L
                 -read-mix-lms, with which -lm has lines such as: FILE -weight W -order N
    Changing:    -renorm  -prune T  -minprune N  -prune-history-lm FILE  -prune-lowprobs
    Scoring:     -ppl TEXT  -debug N  -no-sos  -no-eos  -text-has-weights
    Output:      -write-lm FILE  -write-vocab FILE  -gen N  -seed S
    No effect:   -memuse

    \b
    Example:
      ngramdb ngram -order 4 -lm big.arpa.gz -prune 1e-8 -write-lm small.arpa.gz
    """
    flags = Flags(context, _SWITCHES, _WITH_VALUE)
    if "-lm" not in flags:
        raise BadParameter("-lm must name a model")
    _run(flags, adds_words=True)


@program(app, "change-lm-vocab")
def change_lm_vocab(context: Context) -> None:
    """Stand in for SRILM's change-lm-vocab.

    It drops the n-grams that have a word outside -vocab, adds that list's new words unless -subset is given, and
    renormalises. -lm and -write-lm are stdin and stdout by default. It takes ngram's flags too, but keeps all orders
    unless you give -order.

    \b
    Example:
      ngramdb change-lm-vocab -vocab words.txt -lm big.arpa.gz -write-lm small.arpa.gz -subset
    """
    flags = Flags(context, f"{_SWITCHES}|-subset", _WITH_VALUE)
    if "-vocab" not in flags:
        raise BadParameter("-vocab must name a list of words")
    defaults = {"-lm": "-", "-write-lm": "-", "-order": str(MAX_ORDER), "-limit-vocab": "", "-renorm": ""}
    flags.update(defaults | flags)
    _run(flags, adds_words="-subset" not in flags)


@program(app, "compute-best-mix")
def compute_best_mix(context: Context) -> None:
    """Stand in for SRILM's compute-best-mix.

    Each FILE is what 'ngram -debug 2 -ppl' printed for one model, all on the same text. Before the files may stand
    lambda="L1 L2 ..." to start from, and precision=P to stop at.

    \b
    Example:
      ngramdb compute-best-mix calls.ppl web.ppl
    """
    options, files = {}, []
    for argument in context.args:
        answer_help_or_version(context, argument)
        name, is_option, value = argument.partition("=")
        if is_option and name in ("lambda", "precision"):
            options[name] = value
        else:
            files.append(argument)
    if not files:
        raise BadParameter("name a file of 'ngram -debug 2 -ppl' for each model")
    start = list(map(opt.number, options.get("lambda", "").split()))
    with advising_in_their_flags(), data_output("-") as stream:
        write_lines(stream, best_mix_report(files, start, opt.number(options.get("precision", "0.001"))))


def _run(flags: Flags, *, adds_words: bool) -> None:
    for flag, partner in _PARTNERS.items():
        flags.note_if_alone(flag, partner)
    if "-read-mix-lms" in flags and "-mix-lm" in flags:
        raise BadParameter("-read-mix-lms and -mix-lm cannot be used at once")
    models = dict(_weighted_models(flags))
    inputs: list[Name] = [flags[flag] for flag in (*models, "-ppl", "-vocab", "-prune-history-lm") if flag in flags]
    if inputs.count("-") > 1:
        raise BadParameter("only one input can come from stdin")
    with advising_in_their_flags():
        settings = Settings(
            check_order(flags.whole("-order", 3)),
            fractional=True,
            sos="-no-sos" not in flags,
            eos="-no-eos" not in flags,
            lower="-tolower" in flags,
            verbatim=True,
            unk=flags.get("-map-unk", UNK),
        )
        weights: Literal["first"] | None = "first" if "-text-has-weights" in flags else None
        steps = ModelSteps(settings, ReadOptions(weights=weights, as_is=True, allow_commands=opt.TYPED_COMMANDS))
        if "-vocab" in flags:
            steps.use_vocab(flags["-vocab"], limits="-limit-vocab" in flags, adds=adds_words, keeps_unk="-unk" in flags)
        if "-read-mix-lms" in flags:
            components = read_mixture_list(flags["-lm"], opt.TYPED_COMMANDS)
            inputs += [component.name for component in components]
        else:
            components = [Component(flags[flag], weight) for flag, weight in models.items()]
        steps.read(components)
        if "-renorm" in flags:
            steps.renormalise()
        if pruning := flags.pruning():
            steps.prune(pruning, flags.get("-prune-history-lm"))
        if "-prune-lowprobs" in flags:
            steps.prune_low_probs()

        with data_output("-") as stream:
            if "-gen" in flags:
                how_many, seed = flags.whole("-gen", 0), flags.whole("-seed", 0) if "-seed" in flags else None
                write_lines(stream, steps.sentences(how_many, seed))
            if "-ppl" in flags:
                write_lines(stream, steps.report(flags["-ppl"], flags.whole("-debug", 0)))
        if "-write-lm" in flags:
            with data_output(flags["-write-lm"], inputs=inputs) as stream:
                steps.model.write(stream)
        if "-write-vocab" in flags:
            with data_output(flags["-write-vocab"], inputs=inputs) as stream:
                write_lines(stream, steps.vocabulary())


def _weighted_models(flags: Flags) -> Iterator[tuple[str, float]]:
    """Yields each model's flag and weight, in the order in which they are mixed."""
    further = {f"-mix-lm{k}": flags.number(f"-mix-lambda{k}", 0) for k in range(2, 10) if f"-mix-lm{k}" in flags}
    if "-mix-lm" not in flags:
        if further:
            raise BadParameter(f"{next(iter(further))} needs -mix-lm")
        yield "-lm", 1
        return
    first = flags.number("-lambda", 0.5)
    rest = 1 - first - sum(further.values())
    if not all(weight >= 0 for weight in (first, rest + _ROUNDING_OF_WEIGHTS, *further.values())):
        raise BadParameter("-lambda and the -mix-lambda flags must be 0 or more, and add up to at most 1")
    yield from {"-lm": first, "-mix-lm": max(rest, 0), **further}.items()
