"""ngram-count: SRILM's flags, translated into one job that keeps nothing."""

import re
from dataclasses import replace
from typing import Literal

from typer import BadParameter, Context, Typer

from ngramdb.base.numbers import check_order
from ngramdb.base.resources import Resources
from ngramdb.base.settings import DEFAULTS, PAUSE, Name, ReadOptions, SettingsKeywords
from ngramdb.commands import options as opt
from ngramdb.commands.display import say
from ngramdb.commands.output import data_output, write_lines
from ngramdb.lm.options import Method, Recipe, Smoothing
from ngramdb.stand_ins.flags import Flags, advising_in_their_flags, program
lazy from ngramdb.stand_ins.count_job import CountJob, CountOutputs
lazy from ngramdb.text.overrides import SettingsOverrides

app = Typer()

_ORDER = r"(?:[1-9]|[12][0-9]|30)"
_SWITCHES = (
    "-(?:text-has-weights|text-has-weights-last|no-sos|no-eos|tolower|float-counts|limit-vocab|unk|sort|recompute|memuse"
    "|maxent|maxent-convert-to-arpa"
    f"|kn-modify-counts-at-end|(?:kndiscount|ukndiscount|wbdiscount|interpolate){_ORDER}?)"
)
_WITH_VALUE = (
    "-(?:order|text|read|intersect|vocab|vocab-aliases|map-unk|write-vocab|write-binary|write-order|lm|debug"
    f"|prune|minprune|(?:write|cdiscount|addsmooth){_ORDER}?|gt{_ORDER}(?:min|max)|-memory)"
)
_METHODS: dict[str, Method] = {
    "-kndiscount": "modified-kn",
    "-ukndiscount": "kn",
    "-wbdiscount": "witten-bell",
    "-cdiscount": "absolute",
    "-addsmooth": "additive",
}
_WEIGHTS: dict[str, Literal["first", "last"]] = {"-text-has-weights": "first", "-text-has-weights-last": "last"}
_INPUTS = ("-text", "-read", "-intersect", "-vocab", "-vocab-aliases")


class _CountFlags(Flags):
    def outputs(self) -> dict[str, str]:
        named = {flag: name for flag, name in self.items() if re.fullmatch("-lm|-write(?!-order).*", flag)}
        return named or {"-write": "-"}

    def smoothing(self, order: int) -> Smoothing:
        for_order = [f"{flag}{order}" for flag in _METHODS if f"{flag}{order}" in self]
        for_all = [flag for flag in _METHODS if flag in self]
        for chosen in for_order, for_all:
            if len(chosen) > 1:
                raise BadParameter(f"{' and '.join(chosen)} cannot be used at once")
        flag = next(iter(for_order or for_all), "")
        if "-maxent" in self:
            if flag:
                raise BadParameter(f"-maxent and {flag} cannot be used at once")
            return Smoothing(min_count=self.number(f"-gt{order}min", 0))
        method = _METHODS.get(flag.rstrip("0123456789"), "good-turing")
        plain = Smoothing(method)
        has_a_maximum = method == "good-turing" and f"-gt{order}max" in self
        return Smoothing(
            method,
            interpolate="-interpolate" in self or f"-interpolate{order}" in self,
            min_count=self.number(f"-gt{order}min", 1 if order <= 2 else 2),
            discount=self.number(flag, 0) if plain.takes_a_discount else plain.discount,
            max_discounted=self.whole(f"-gt{order}max", 0) if has_a_maximum else None,
            discounts_from_plain_counts=plain.is_kneser_ney and "-kn-modify-counts-at-end" in self,
        )


@program(app, "ngram-count")
def ngram_count(context: Context) -> None:
    """Stand in for SRILM's ngram-count, with its flags.

    \b
    Input:       -order N  -text FILE  -text-has-weights  -text-has-weights-last  -no-sos  -no-eos
                 -tolower  -read FILE  -intersect FILE  -float-counts
    Vocabulary:  -vocab FILE  -vocab-aliases FILE  -limit-vocab  -unk  -map-unk WORD  -write-vocab FILE
    Counts:      -write FILE  -write-binary FILE  -write-order N  -writeN FILE  -recompute
    Model:       -lm FILE  -gtNmin COUNT  -gtNmax COUNT  -kn-modify-counts-at-end  -prune T  -minprune N
    Smoothing, for all orders or with one appended:
                 -kndiscount  -ukndiscount  -wbdiscount  -cdiscount D  -addsmooth D  -interpolate
    In place of a maximum entropy model, modified Kneser-Ney:  -maxent  -maxent-convert-to-arpa
    Not SRILM's: --memory SIZE, for buffers  [default: 1G]
    No effect:   -sort  -debug N  -memuse

    \b
    Example:
      ngramdb ngram-count -order 3 -text train.txt -kndiscount -interpolate -lm model.arpa.gz
    """
    flags = _CountFlags(context, _SWITCHES, _WITH_VALUE)
    if "-text-has-weights" in flags and "-text-has-weights-last" in flags:
        raise BadParameter("-text-has-weights and -text-has-weights-last cannot be used at once")
    if "-intersect" in flags and "-read" not in flags:
        raise BadParameter("-intersect filters the counts of -read, which is missing")
    if len(set(flags.outputs().values())) < len(flags.outputs()):
        raise BadParameter("two outputs have the same name")
    for flag, partner in ("-limit-vocab", "-vocab"), ("-maxent-convert-to-arpa", "-maxent"), ("-prune", "-lm"):
        flags.note_if_alone(flag, partner)
    is_maxent = "-maxent" in flags
    if is_maxent:
        say("-maxent: ngramdb has no maximum entropy models, and makes a modified Kneser-Ney model instead")
    with advising_in_their_flags():
        job = _job(flags)
        # These flags ask for filtered or summed counts by name, so they bring a warning and not a refusal.
        force = job.recompute or (job.count_file is not None and ("-limit-vocab" in flags or "-intersect" in flags))
        smoothings = [flags.smoothing(order) for order in range(1, job.settings.order + 1)]
        recipe = Recipe(smoothings, "-unk" in flags, like_srilm=not is_maxent, force=force, pruning=flags.pruning())
        with job.counted(len(flags.outputs())) as counted:
            _write_outputs(counted, flags, recipe)


def _job(flags: _CountFlags) -> CountJob:
    weights = (where for flag, where in _WEIGHTS.items() if flag in flags)
    reading = ReadOptions(weights=next(weights, None), as_is=True, allow_commands=opt.TYPED_COMMANDS)
    chosen = SettingsKeywords(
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
    settings = SettingsOverrides(chosen).over(DEFAULTS, reading)
    if settings.vocab is not None:
        settings = replace(settings, vocab=tuple(sorted({PAUSE, *settings.vocab})))
    return CountJob(
        settings,
        reading,
        Resources(opt.size(flags["--memory"])) if "--memory" in flags else Resources(),
        text=flags.get("-text"),
        count_file=flags.get("-read"),
        intersect=flags.get("-intersect"),
        limit_vocab="-limit-vocab" in flags and "-vocab" in flags,
        recompute="-recompute" in flags,
    )


def _write_outputs(counted: CountOutputs, flags: _CountFlags, recipe: Recipe) -> None:
    inputs: list[Name] = [flags[flag] for flag in _INPUTS if flag in flags]
    # Files first: a reader that closes its pipe early ends the command.
    for flag, name in sorted(flags.outputs().items(), key=lambda output: output[1] == "-"):
        with data_output(name, inputs=inputs) as stream:
            if flag == "-lm":
                counted.write_model(stream, recipe)
            elif flag == "-write-vocab":
                write_lines(stream, counted.vocabulary())
            else:
                suffix = flag.removeprefix("-write")
                order = int(suffix) if suffix.isdigit() else flags.whole("-write-order", 0)
                write = counted.write_binary if flag == "-write-binary" else counted.write_text
                write(stream, check_order(order, recipe.order) if order else None)
