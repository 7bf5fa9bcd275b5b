"""ngram-count: SRILM's flags, translated into one job that keeps nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from typer import BadParameter, Context, Typer

from ngramdb.base.errors import Advice, NgramDBError
from ngramdb.base.numbers import Count, check_order
from ngramdb.base.resources import Resources
from ngramdb.base.settings import DEFAULTS, PAUSE, Name, Reading, SettingsOptions
from ngramdb.commands import options as opt
from ngramdb.commands.output import data_output, write_lines
from ngramdb.lm.options import Method, Recipe, Smoothing

if TYPE_CHECKING:
    from ngramdb.operations.one_off import Counted, OneOff

app = Typer()

_ORDER = r"(?:[1-9]|[12][0-9]|30)"
_SWITCHES = re.compile(
    "-(?:text-has-weights|text-has-weights-last|no-sos|no-eos|tolower|float-counts|limit-vocab|unk|sort|recompute|memuse"
    f"|(?:kndiscount|ukndiscount|wbdiscount|interpolate){_ORDER}?)"
)
_WITH_VALUE = re.compile(
    "-(?:order|text|read|intersect|vocab|vocab-aliases|map-unk|write-vocab|write-binary|write-order|lm|debug"
    f"|(?:write|cdiscount){_ORDER}?|gt{_ORDER}(?:min|max))"
)
_METHODS: dict[str, Method] = {
    "-kndiscount": "modified-kn",
    "-ukndiscount": "kn",
    "-wbdiscount": "witten-bell",
    "-cdiscount": "absolute",
}
_WEIGHTS: dict[str, Literal["first", "last"]] = {"-text-has-weights": "first", "-text-has-weights-last": "last"}
_INPUTS = ("-text", "-read", "-intersect", "-vocab", "-vocab-aliases")
_ADVICE = {
    Advice.ENCODING: "convert it to UTF-8, as iconv does",
    Advice.FRACTIONAL: "fractional counts need -float-counts",
    Advice.SMOOTHING: "use -wbdiscount or -cdiscount D",
    Advice.SUM: "add -recompute",
    Advice.CUT_THE_MODEL: "-gt3min and its like cut a model safely",
    Advice.ALIAS_THE_MARKS: "give -vocab-aliases a file of the lines '<S> <s>' and '</S> </s>'",
    Advice.NAME_AN_OUTPUT: "name a file after -write-binary",
    Advice.ALLOW_COMMANDS: "run it yourself, and name its output",
    Advice.SYMBOLS: "turn word ids into words first",
}


class _Flags(dict[str, str]):
    def __init__(self, arguments: list[str]) -> None:
        rest = iter(arguments)
        for flag in rest:
            if _SWITCHES.fullmatch(flag):
                self[flag] = ""
            elif not _WITH_VALUE.fullmatch(flag):
                raise BadParameter(f"{flag} is not supported; 'ngramdb ngram-count --help' lists the flags that are")
            elif (value := next(rest, None)) is None:
                raise BadParameter(f"{flag} needs a value")
            else:
                self[flag] = value

    def number(self, flag: str, default: Count) -> Count:
        return opt.number(self.get(flag, default))

    def whole(self, flag: str, default: int) -> int:
        value = self.number(flag, default)
        if not isinstance(value, int):
            raise BadParameter(f"{flag} needs a whole number, not {self[flag]}")
        return value

    def outputs(self) -> dict[str, str]:
        named = {flag: name for flag, name in self.items() if re.fullmatch("-lm|-write(?!-order).*", flag)}
        return named or {"-write": "-"}

    def smoothing(self, order: int) -> Smoothing:
        own, general = ([flag + suffix for flag in _METHODS if flag + suffix in self] for suffix in (str(order), ""))
        for chosen in own, general:
            if len(chosen) > 1:
                raise BadParameter(f"{' and '.join(chosen)} cannot be used at once")
        flag = next(iter(own or general), "")
        method = _METHODS.get(flag.rstrip("0123456789"), "good-turing")
        return Smoothing(
            method,
            interpolate="-interpolate" in self or f"-interpolate{order}" in self,
            min_count=self.number(f"-gt{order}min", 1 if order <= 2 else 2),
            discount=self.number(flag, 0) if method == "absolute" else 0,
            max_discounted=self.whole(f"-gt{order}max", 0) if f"-gt{order}max" in self else None,
        )


@app.command(
    "ngram-count", context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, options_metavar="FLAGS"
)
def ngram_count(context: Context) -> None:
    """Stand in for SRILM's ngram-count, with its flags and its defaults.

    \b
    Input:       -order N  -text FILE  -text-has-weights  -text-has-weights-last  -no-sos  -no-eos
                 -tolower  -read FILE  -intersect FILE  -float-counts
    Vocabulary:  -vocab FILE  -vocab-aliases FILE  -limit-vocab  -unk  -map-unk WORD  -write-vocab FILE
    Counts:      -write FILE  -write-binary FILE  -write-order N  -writeN FILE  -recompute
    Model:       -lm FILE  -gtNmin COUNT  -gtNmax COUNT, and for all orders or with one appended:
                 -kndiscount  -ukndiscount  -wbdiscount  -cdiscount D  -interpolate
    No effect:   -sort  -debug N  -memuse

    \b
    Example:
      ngramdb ngram-count -order 3 -text train.txt -kndiscount -interpolate -lm model.arpa.gz
    """
    flags = _Flags(context.args)
    if "-text-has-weights" in flags and "-text-has-weights-last" in flags:
        raise BadParameter("-text-has-weights and -text-has-weights-last cannot be used at once")
    if "-intersect" in flags and "-read" not in flags:
        raise BadParameter("-intersect filters the counts of -read, which is missing")
    if len(set(flags.outputs().values())) < len(flags.outputs()):
        raise BadParameter("two outputs have the same name")
    with _advising_in_srilms_flags():
        job = _job(flags)
        # These flags ask for filtered or summed counts by name, so they bring a warning and not a refusal.
        force = job.recompute or (job.count_file is not None and ("-limit-vocab" in flags or "-intersect" in flags))
        smoothings = [flags.smoothing(order) for order in range(1, job.settings.order + 1)]
        recipe = Recipe(smoothings, "-unk" in flags, like_srilm=True, force=force)
        with job.counted(len(flags.outputs())) as counted:
            _write_outputs(counted, flags, recipe)


@contextmanager
def _advising_in_srilms_flags() -> Iterator[None]:
    try:
        yield
    except NgramDBError as error:
        for ours, theirs in _ADVICE.items():
            error.args = (str(error).replace(ours, theirs),)
        raise


def _job(flags: _Flags) -> "OneOff":
    from ngramdb.operations.one_off import OneOff
    from ngramdb.text.choices import Choices

    weights = (where for flag, where in _WEIGHTS.items() if flag in flags)
    reading = Reading(weights=next(weights, None), as_is=True, allow_commands=opt.TYPED_COMMANDS)
    chosen = SettingsOptions(
        order=flags.whole("-order", 3),
        verbatim=True,
        lower="-tolower" in flags,
        sos="-no-sos" not in flags,
        eos="-no-eos" not in flags,
        fractional="-float-counts" in flags,
        unk=flags.get("-map-unk"),
        vocab=flags.get("-vocab"),
        aliases=flags.get("-vocab-aliases"),
    )
    settings = Choices(chosen).over(DEFAULTS, reading)
    if settings.vocab is not None:
        settings = replace(settings, vocab=tuple(sorted({PAUSE, *settings.vocab})))
    return OneOff(
        settings,
        reading,
        Resources(),
        text=flags.get("-text"),
        count_file=flags.get("-read"),
        intersect=flags.get("-intersect"),
        limit_vocab="-limit-vocab" in flags and "-vocab" in flags,
        recompute="-recompute" in flags,
    )


def _write_outputs(counted: "Counted", flags: _Flags, recipe: Recipe) -> None:
    inputs: list[Name] = [flags[flag] for flag in _INPUTS if flag in flags]
    # Files first: a reader that closes its pipe early ends the command.
    for flag, name in sorted(flags.outputs().items(), key=lambda output: output[1] == "-"):
        with data_output(name, inputs=inputs) as stream:
            if flag == "-lm":
                counted.write_model(stream, recipe)
            elif flag == "-write-vocab":
                write_lines(stream, counted.vocabulary())
            else:
                order = int(flag[6:]) if flag[6:].isdigit() else flags.whole("-write-order", 0)
                write = counted.write_binary if flag == "-write-binary" else counted.write_text
                write(stream, check_order(order, recipe.order) if order else None)
