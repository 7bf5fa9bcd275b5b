"""What the stand-ins share: SRILM's flags with one dash, `-help` and `-version`, and advice in their own words."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from typer import BadParameter, Context, Exit, Typer

from ngramdb import __version__
from ngramdb.base.errors import Advice, NgramDBError
from ngramdb.base.numbers import Count
from ngramdb.commands import options as opt
from ngramdb.commands.display import say
from ngramdb.lm.options import Pruning

_SRILMS_ADVICE = {
    Advice.ENCODING: Advice.CONVERT,
    Advice.FRACTIONAL: "fractional counts need -float-counts",
    Advice.SMOOTHING: "use -wbdiscount or -cdiscount D",
    Advice.SUM: "add -recompute",
    Advice.CUT_THE_MODEL: "-gt3min and its like cut a model safely",
    Advice.ALIAS_THE_MARKS: "give -vocab-aliases a file of the lines '<S> <s>' and '</S> </s>'",
    Advice.NAME_AN_OUTPUT: "name a file after -write-binary",
    Advice.ALLOW_COMMANDS: "run it yourself, and name its output",
    Advice.SYMBOLS: "turn word ids into words first",
}


def program(app: Typer, name: str) -> Callable[[Callable[[Context], None]], Any]:
    """Declares a command that parses its own flags."""
    settings = {"allow_extra_args": True, "ignore_unknown_options": True}
    return app.command(name, context_settings=settings, options_metavar="FLAGS")


def answer_help_or_version(context: Context, flag: str) -> None:
    if flag in ("-help", "-version"):
        print(context.get_help() if flag == "-help" else f"{context.info_name} of ngramdb {__version__}")
        raise Exit


class Flags(dict[str, str]):
    """A command's flags and their values. The patterns match the flags that stand alone, and those with a value."""

    def __init__(self, context: Context, switches: str, with_value: str) -> None:
        rest = iter(context.args)
        for flag in rest:
            answer_help_or_version(context, flag)
            if re.fullmatch(switches, flag):
                self[flag] = ""
            elif not re.fullmatch(with_value, flag):
                raise BadParameter(f"{flag} is not supported; '{context.info_name} -help' lists the flags that are")
            elif (value := next(rest, None)) is None:
                raise BadParameter(f"{flag} needs a value")
            else:
                self._note_repeat(flag, value)
                self[flag] = value

    def note_if_alone(self, flag: str, partner: str) -> None:
        """Says that a flag has no effect without the other. It is no error, since SRILM lets it pass in recipes."""
        if flag in self and partner not in self:
            say(f"{flag} has no effect without {partner}")

    def _note_repeat(self, flag: str, value: str) -> None:
        """Warns of a repeated number (the last holds, as in SRILM). Refuses a second file, as one would be ignored."""
        if self.get(flag, value) != value:
            if not re.fullmatch(r"[-+.0-9e]+", value) or value == "-":
                raise BadParameter(f"{flag} is given more than once, with different values")
            say(f"{flag} is given more than once; {value} holds")

    def number(self, flag: str, default: Count) -> Count:
        return opt.number(self.get(flag, default))

    def whole(self, flag: str, default: int) -> int:
        value = self.number(flag, default)
        if not isinstance(value, int):
            raise BadParameter(f"{flag} needs a whole number, not {self[flag]}")
        return value

    def pruning(self) -> Pruning:
        for flag in "-minprune", "-prune-history-lm":
            self.note_if_alone(flag, "-prune")
        return Pruning(self.number("-prune", 0) or None, min_order=max(self.whole("-minprune", 2), 2))


@contextmanager
def advising_in_their_flags(advice: Mapping[Advice, str] = _SRILMS_ADVICE) -> Iterator[None]:
    """Rewrites the advice in errors, which names our own flags."""
    try:
        yield
    except NgramDBError as error:
        for ours, theirs in advice.items():
            error.args = (str(error).replace(ours, theirs),)
        raise
