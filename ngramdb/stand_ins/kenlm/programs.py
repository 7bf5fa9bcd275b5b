"""lmplz, build_binary, query and filter: KenLM's command lines, each translated into one job."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from typer import BadParameter, Context, Exit, Typer
lazy import psutil

from ngramdb.base.errors import Advice
from ngramdb.base.numbers import check_order
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Name
from ngramdb.commands import options as opt
from ngramdb.commands.display import progress_bar, say
from ngramdb.commands.output import data_output
from ngramdb.lm.options import FALLBACK_DISCOUNTS, BinaryFormat, LmplzRules, Recipe, Smoothing
from ngramdb.stand_ins.flags import advising_in_their_flags, program
lazy from ngramdb.lm.formats.arpa_filter import filter_arpa
lazy from ngramdb.stand_ins.kenlm import jobs

app = Typer(no_args_is_help=True)
PROGRAMS = ("lmplz", "build_binary", "query", "filter")
_TRUTH = dict.fromkeys(["1", "true", "yes", "on"], True) | dict.fromkeys(["0", "false", "no", "off"], False)
_QUERY_LEVELS = {"0": ["summary"], "1": ["sentence", "summary"], "2": ["word", "sentence", "summary"]}
_QUERY_LEVELS |= {level: [level] for level in _QUERY_LEVELS["2"]}


@app.callback()
def _kenlm(context: Context) -> None:
    """Stand in for one of KenLM's programs.

    \b
    Example:
      ngramdb kenlm lmplz -o 3 < train.txt > model.arpa
    """
    context.with_resource(advising_in_their_flags({Advice.ENCODING: Advice.CONVERT}))


class _Parser(argparse.ArgumentParser):
    def __init__(self, context: Context) -> None:
        super().__init__(context.info_name, add_help=False)
        self._context = context
        self.add_argument("-h", action="store_true")

    def error(self, message: str) -> NoReturn:
        raise BadParameter(message)

    def parsed(self) -> tuple[argparse.Namespace, list[str]]:
        """The flags, and the words that belong to none."""
        flags, words = self.parse_known_args(self._context.args)
        if flags.h:
            print(self._context.get_help())
            raise Exit
        if unknown := next((word for word in words if word.startswith("-") and word != "-"), None):
            raise BadParameter(f"{unknown} is not supported; '{self.prog} --help' lists the flags that are")
        return flags, words


@program(app, "lmplz")
def lmplz(context: Context) -> None:
    """Stand in for KenLM's lmplz, with its flags.

    \b
    Input and output:  --text FILE  --skip_symbols  --arpa FILE
    Model:             -o, --order N  --prune COUNT...  --limit_vocab_file FILE  --discount_fallback [D...]
                       --interpolate_unigrams 0|1  --vocab_pad N
    Room:              -S, --memory SIZE  -T, --temp_prefix DIR
    No effect:         --vocab_estimate N

    \b
    Example:
      ngramdb kenlm lmplz -o 5 --prune 0 0 1 --text train.txt --arpa model.arpa
    """
    parser = _Parser(context)
    parser.add_argument("-o", "--order", type=int)
    parser.add_argument("-S", "--memory", default="80%")
    parser.add_argument("-T", "--temp_prefix")
    parser.add_argument("--prune", type=int, nargs="+", action="extend")
    parser.add_argument("--discount_fallback", type=float, nargs="*")
    parser.add_argument("--interpolate_unigrams", choices=_TRUTH, type=str.lower, nargs="?", const="1", default="1")
    parser.add_argument("--skip_symbols", action="store_true")
    for flag in "--text", "--arpa", "--limit_vocab_file":
        parser.add_argument(flag, type=lambda name: name if name == "-" else Path(name))
    for flag in "--vocab_pad", "--vocab_estimate":
        parser.add_argument(flag, type=int, default=0)
    context.args = list(filter(None, context.args))  # NeMo gives an empty one in place of a flag.
    flags, _ = parser.parsed()  # Like lmplz, it passes over stray words, which published scripts have.
    recipe, output = _recipe(flags), flags.arpa or "-"
    inputs: list[Name] = [flags.text or "-", *filter(None, [flags.limit_vocab_file])]
    with (
        _temporary_files_in(flags.temp_prefix),
        progress_bar(output == "-" and sys.stdout.isatty()) as progress,
        data_output(output, inputs=inputs) as stream,
    ):
        resources = Resources(_memory(flags.memory), progress=progress)
        jobs.lmplz(inputs[0], stream, recipe, resources, skips_symbols=flags.skip_symbols)


def _recipe(flags: Any) -> Recipe:
    if flags.order is None:
        raise BadParameter("-o is needed, with the model's order")
    order, prune, fallback = check_order(flags.order), flags.prune or [0], flags.discount_fallback
    if len(prune) > order or sorted(prune) != prune or prune[0] < 0:
        raise BadParameter("--prune takes a count for each order at most, and they cannot fall")
    if fallback is not None:
        fallback = [*fallback, *fallback[-1:] * (3 - len(fallback))] or list(FALLBACK_DISCOUNTS)
        if len(fallback) > 3 or not all(0 <= discount <= count for count, discount in enumerate(fallback, 1)):
            raise BadParameter("--discount_fallback takes up to three discounts, of at most 1, 2 and 3")
    interpolates_unigrams = _TRUTH[flags.interpolate_unigrams]
    if flags.vocab_pad and not interpolates_unigrams:
        raise BadParameter("--vocab_pad does not go with --interpolate_unigrams 0")
    smoothings = [
        Smoothing(interpolate=depth > 0 or interpolates_unigrams, min_count=most + 1)
        for depth, most in enumerate(prune + prune[-1:] * (order - len(prune)))
    ]
    only_words = jobs.words_in(flags.limit_vocab_file) if flags.limit_vocab_file else None
    return Recipe(smoothings, lmplz=LmplzRules(fallback, only_words, flags.vocab_pad))


@program(app, "build_binary")
def build_binary(context: Context) -> None:
    """Stand in for KenLM's build_binary, with its flags.

    \b
    Arguments:  [probing|trie] IN.arpa OUT
    Model:      -s  -i  -u LOG  -v
    Probing:    -p MULTIPLIER
    Trie:       -q BITS  -b BITS  -a BITS
    Room:       -S SIZE  -T DIR
    No effect:  -w mmap|after

    \b
    Example:
      ngramdb kenlm build_binary -a 255 -q 8 trie model.arpa model.bin
    """
    parser = _Parser(context)
    for flag in "-s", "-i", "-v":
        parser.add_argument(flag, action="store_true")
    for flag in "-q", "-b", "-a":
        parser.add_argument(flag, type=int)
    parser.add_argument("-p", type=float)
    parser.add_argument("-u", type=float, default=BinaryFormat.log_of_a_missing_unk)
    parser.add_argument("-w", choices=["mmap", "after"])
    parser.add_argument("-S", default="80%")
    parser.add_argument("-T")
    flags, words = parser.parsed()
    if words[:-2] not in ([], ["probing"], ["trie"]) or len(words) < 2:
        raise BadParameter("give probing or trie, if you like, and then the ARPA file and the output")
    model, output = map(Path, words[-2:])
    binary_format = _binary_format(flags, is_trie=words[:-2] == ["trie"])
    with _temporary_files_in(flags.T), data_output(output, inputs=[model]) as stream:
        jobs.build_binary(model, stream, binary_format, Resources(_memory(flags.S)))
    say("SUCCESS")


def _binary_format(flags: Any, *, is_trie: bool) -> BinaryFormat:
    for flag in ("p",) if is_trie else ("q", "b", "a"):
        if getattr(flags, flag) is not None:
            raise BadParameter(f"-{flag} goes with {'probing' if is_trie else 'trie'}")
    if flags.b is not None and flags.q is None:
        raise BadParameter("-b goes with -q")
    return BinaryFormat(
        is_trie,
        bins=None if flags.q is None else (flags.q, flags.q if flags.b is None else flags.b),
        most_carried=flags.a,
        slots_an_ngram=BinaryFormat.slots_an_ngram if flags.p is None else flags.p,
        has_words=not flags.v,
        needs_marks=not flags.s,
        zeroes_positive_logs=flags.i,
        log_of_a_missing_unk=flags.u,
    )


@program(app, "query")
def query(context: Context) -> None:
    """Stand in for KenLM's query, with its flags.

    \b
    Arguments:  MODEL, and the text on stdin
    Flags:      -n  -v word|sentence|summary, which may be repeated

    \b
    Example:
      ngramdb kenlm query -v summary model.bin < test.txt
    """
    parser = _Parser(context)
    parser.add_argument("-n", action="store_true")
    parser.add_argument("-v", action="append", choices=_QUERY_LEVELS)
    flags, words = parser.parsed()
    if len(words) != 1:
        raise BadParameter("give one model, and the text on stdin")
    levels = {level for name in flags.v or ["2"] for level in _QUERY_LEVELS[name]}
    with data_output("-") as stream:
        jobs.query(Path(words[0]), stream, levels, with_marks=not flags.n)


@program(app, "filter")
def filter_(context: Context) -> None:
    """Stand in for KenLM's filter, in its mode for one vocabulary.

    \b
    Arguments:  single model:IN.arpa OUT.arpa, and the words on stdin

    \b
    Example:
      ngramdb kenlm filter single model:big.arpa small.arpa < words.txt
    """
    match [word for word in _Parser(context).parsed()[1] if word != "arpa"]:
        case ["single", source, output] if source.startswith("model:"):
            model = Path(source.removeprefix("model:"))
            with data_output(Path(output), inputs=[model, "-"]) as stream:
                filter_arpa(model, jobs.words_in("-"), stream, Resources())
        case _:
            raise BadParameter("only 'single model:IN.arpa OUT.arpa' is supported, with the words on stdin")


def _memory(size: str) -> int:
    """A size as KenLM takes it: a bare number is in KiB, and a percentage is of the machine's memory."""
    if size.endswith("%"):
        size = f"{opt.number(size[:-1]) / 100 * psutil.virtual_memory().total:.0f}b"
    return opt.size(size + "K" if size[-1:].isdigit() else size)


@contextmanager
def _temporary_files_in(prefix: str | None) -> Iterator[None]:
    """KenLM takes a folder, or the start of the files' names. Ours have no names, so only the folder matters."""
    before = tempfile.tempdir
    if prefix is not None:
        folder = Path(prefix) if Path(prefix).is_dir() or prefix.endswith("/") else Path(prefix).parent
        if not folder.is_dir():
            raise BadParameter(f"-T needs a folder, and there is no {folder}")
        tempfile.tempdir = str(folder)
    try:
        yield
    finally:
        tempfile.tempdir = before
