"""SRILM's listing of each sentence and word that was scored: writing it, and finding a mixture's weights from it."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError, SettingsError
from ngramdb.base.settings import BOS, Name
from ngramdb.files.blocks import open_blocks
from ngramdb.files.names import display_name
from ngramdb.lm.score.scores import Perplexity, Scores
from ngramdb.lm.tables import from_logs
from ngramdb.lm.tools.mixing import best_weights

_LOG_OF_A_TOKEN = re.compile(rb"^\tp\( .* \[ (-?(?:[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?|inf)) \]", re.MULTILINE | re.I)


def listing_of(scores: Scores, unknown_word: str, has_start_marks: bool, *, with_words: bool) -> Iterator[str]:
    """Yields each sentence and its totals, and maybe a line for each word."""
    are_unknown, orders = iter(scores.is_unknown.tolist()), iter(scores.orders.tolist())
    for (_, logprob, words, logs), has_end in zip(scores, scores.has_end.tolist(), strict=True):
        yield " ".join(words[: len(words) - has_end])
        if with_words:
            context = f"{BOS} " if has_start_marks else ""
            for word, log, is_unknown, order in zip(words, logs, are_unknown, orders, strict=False):
                word, kind = unknown_word if is_unknown else word, "OOV" if log is None else f"{order or 1}gram"
                log = -math.inf if log is None else log
                yield f"\tp( {word} | {context}) \t= [{kind}] {10**log:.7g} [ {log:.7g} ]"
                context = f"{word} ..." if context else f"{word} "
        total = Perplexity(int(has_end), len(words) - has_end, logs.count(None), logs.count(-math.inf), logprob)
        yield total.report(None)


def best_mix_report(names: Sequence[Name], start: Sequence[float], precision: float) -> list[str]:
    """Finds and reports the best weights for these listings. An empty `start` means equal weights."""
    probs = list(map(_probs_in, names))
    for name, file_probs in zip(names, probs, strict=True):
        if not len(file_probs):
            raise InputError(f"{display_name(name)} lists no words; it must come from 'ngram -debug 2 -ppl'")
        if len(file_probs) != len(probs[0]):
            raise InputError(
                f"{display_name(names[0])} lists {len(probs[0]):,} tokens,"
                f" but {display_name(name)} {len(file_probs):,}; all must be of the same text"
            )
    weights = np.array(start or [1] * len(names), float)
    if len(weights) != len(names) or not (weights >= 0).all() or not 0 < weights.sum() < math.inf:
        raise SettingsError(f"lambda needs a weight of 0 or more for each of the {len(names)} files")
    weights = best_weights(np.array(probs), weights / weights.sum(), precision)
    cumulative = np.divide(weights, np.cumsum(weights), out=np.zeros(len(weights)), where=weights > 0)
    return [
        f"{np.any(probs, axis=0).sum()} non-oov words, best lambda ({_figures(weights)})",
        f"pairwise cumulative lambda ({_figures(cumulative)})",
    ]


def _probs_in(name: Name) -> Array:
    blocks = open_blocks(name, "latin-1", allow_commands="named")  # The words do not matter.
    return from_logs(np.array([float(log) for block in blocks for log in _LOG_OF_A_TOKEN.findall(block.data)]))


def _figures(numbers: Array) -> str:
    return " ".join(f"{number:.6g}" for number in numbers)
