"""What kind of model to estimate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, Literal, get_args

from ngramdb.base.errors import SettingsError, quoted
from ngramdb.base.numbers import Count
from ngramdb.base.settings import Name
from ngramdb.files.formats import format_by_name

Method = Literal["modified-kn", "kn", "witten-bell", "absolute", "good-turing", "additive"]
ModelFormat = Literal["arpa", "kenlm", "kenlm-trie"]

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)
MOST_BIN_BITS = 25
MOST_SLOTS_AN_NGRAM = 1000
_MOST_CARRIED_BITS = 255
_BY_SUFFIX: dict[str, ModelFormat] = {
    **dict.fromkeys((".arpa", ".lm"), "arpa"),
    **dict.fromkeys((".bin", ".binary", ".klm"), "kenlm"),
    ".trie": "kenlm-trie",
}


@dataclass(frozen=True)
class BinaryFormat:
    """One of KenLM's layouts, with the choices that `build_binary` offers."""

    is_trie: bool = False
    bins: tuple[int, int] | None = None
    """To quantise a trie: the bits of a probability, and of a back-off."""
    most_carried: int | None = None
    """To compress a trie's pointers: the most bits to cut off each."""
    slots_an_ngram: float = 1.5
    has_words: bool = True
    needs_marks: bool = True
    zeroes_positive_logs: bool = False
    log_of_a_missing_unk: float = -100

    def __post_init__(self) -> None:
        if self.bins and not (self.bins[0] >= 1 and self.bins[1] >= 2 and max(self.bins) <= MOST_BIN_BITS):
            raise SettingsError(f"a model is quantised to between 2 and {MOST_BIN_BITS} bits")
        if not 1.001 <= self.slots_an_ngram <= MOST_SLOTS_AN_NGRAM:
            raise SettingsError(f"a hash table's multiplier is from 1.001 to {MOST_SLOTS_AN_NGRAM}")
        if not 0 <= (self.most_carried or 0) <= _MOST_CARRIED_BITS:
            raise SettingsError(f"from 0 to {_MOST_CARRIED_BITS} bits can be cut off a pointer")
        if not -math.inf < self.log_of_a_missing_unk <= 0:
            raise SettingsError("the unknown word's log-probability is a number of at most 0")


def model_format_for(
    output: Name | BinaryIO, chosen: ModelFormat | None, quantize: int | None = None, default: ModelFormat = "arpa"
) -> ModelFormat:
    """The format that is asked for, by name or by the output's. Only a trie can be quantised, so that asks for one."""
    if chosen and chosen not in get_args(ModelFormat):
        raise SettingsError(f"a model's format is {', '.join(get_args(ModelFormat))}, not {quoted(chosen)}")
    found = chosen or format_by_name(output, _BY_SUFFIX, default if quantize is None else "kenlm-trie")
    if quantize is not None and (found == "arpa" or chosen == "kenlm"):
        raise SettingsError(f"--quantize goes with --format kenlm-trie, and not with {found}")
    return found if quantize is None else "kenlm-trie"


def binary_format_for(model_format: ModelFormat, quantize: int | None) -> BinaryFormat | None:
    if quantize is not None:
        return BinaryFormat(is_trie=True, bins=(quantize, quantize), most_carried=_MOST_CARRIED_BITS)
    return None if model_format == "arpa" else BinaryFormat(is_trie=model_format == "kenlm-trie")


@dataclass(frozen=True)
class Smoothing:
    """How one order is smoothed."""

    method: Method = "modified-kn"
    interpolate: bool = True
    """Good-Turing and additive smoothing never interpolate."""
    min_count: Count = 0
    """N-grams that were seen less often are left out. With `like_srilm`, Kneser-Ney tests its own counts instead."""
    discount: float = 0.75
    """What absolute discounting takes from each count, or additive smoothing adds to it."""
    max_discounted: int | None = None
    """For Good-Turing: the highest count that is discounted. By default 1 for unigrams, and 7 above."""
    discounts_from_plain_counts: bool = False
    """For Kneser-Ney below the top order, as with SRILM's `-kn-modify-counts-at-end`."""

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise SettingsError(
                f"{quoted(self.method)} is no smoothing method; choose from {', '.join(get_args(Method))}"
            )
        highest = 10**9 if self.method == "additive" else 1
        if not 0 <= self.discount <= highest:
            raise SettingsError(f"the discount must be from 0 to {highest:,}, not {self.discount}")
        if not (self.min_count >= 0 and (self.max_discounted or 0) >= 0):
            raise SettingsError("a minimum or maximum count cannot be negative")
        if self.discount != Smoothing.discount and not self.takes_a_discount:
            raise SettingsError("a discount goes with absolute or additive smoothing")
        if self.max_discounted is not None and self.method != "good-turing":
            raise SettingsError("max_discounted goes with Good-Turing smoothing")
        if self.discounts_from_plain_counts and not self.is_kneser_ney:
            raise SettingsError("discounts_from_plain_counts goes with Kneser-Ney smoothing")

    @property
    def takes_a_discount(self) -> bool:
        return self.method in ("absolute", "additive")

    @property
    def is_kneser_ney(self) -> bool:
        return self.method in ("modified-kn", "kn")

    @property
    def cuts_plain_counts(self) -> bool:
        """Whether it has a cut-off that can be made as `lmplz --prune` makes it."""
        return self.is_kneser_ney and self.min_count > 1

    @property
    def needs_true_counts(self) -> bool:
        """Whether discounts come from how many n-grams were seen once, twice and so on."""
        return self.is_kneser_ney or self.method == "good-turing"


type Smoothings = Method | Smoothing | Sequence[Smoothing]
"""One for all orders, or one for each."""


@dataclass(frozen=True)
class Pruning:
    """The limits of pruning by entropy. An n-gram must pass both to stay."""

    threshold: float | None = None
    """An n-gram stays if the perplexity would rise by at least this share without it."""
    max_ngrams: int | None = None
    """The most n-grams to keep, in all orders together."""
    min_order: int = 2

    def __post_init__(self) -> None:
        if not ((self.threshold or 0) >= 0 and (self.max_ngrams or 0) >= 0):
            raise SettingsError("a threshold or a number of n-grams must be 0 or more")
        if self.min_order < 2:
            raise SettingsError(f"pruning starts at order 2 or higher, not {self.min_order}")

    @classmethod
    def of(cls, threshold: float | None, max_ngrams: int | None) -> Pruning:
        """Checks a user's limits. A threshold of 1 or more is likely meant as a count, as in `lmplz --prune 1`."""
        if (threshold or 0) >= 1:
            raise SettingsError(
                f"a threshold is a small share such as 1e-8, and {threshold:g} would leave only the unigrams;"
                " to drop the n-grams that were seen once, use 'ngramdb lm --min-count 1,2,2'"
            )
        return cls(threshold, max_ngrams)

    def __bool__(self) -> bool:
        return self.threshold is not None or self.max_ngrams is not None


@dataclass(frozen=True)
class LmplzRules:
    """Where `lmplz` differs from our default: only `<s>`, `</s>` and `<unk>` are special words; and these choices."""

    fallback_discounts: Sequence[float] | None = None
    """Without them, counts that give no discounts are an error."""
    only_words: Sequence[str] | None = None
    """N-grams with any other word are dropped, as by a cut-off."""
    least_vocabulary_size: int = 0


@dataclass(frozen=True)
class Recipe:
    smoothings: Sequence[Smoothing]
    """One for each order."""
    predicts_unk: bool = True
    like_srilm: bool = False
    force: bool = False
    pruning: Pruning = field(default_factory=Pruning)
    lmplz: LmplzRules | None = None

    @classmethod
    def of(
        cls, smoothing: Smoothings, order: int, predicts_unk: bool, like_srilm: bool, force: bool, pruning: Pruning
    ) -> Recipe:
        smoothing = Smoothing(smoothing) if isinstance(smoothing, str) else smoothing
        smoothings = [smoothing] * order if isinstance(smoothing, Smoothing) else smoothing
        if len(smoothings) != order:
            raise SettingsError(f"give one smoothing, or one for each of the {order} orders, not {len(smoothings)}")
        return cls(smoothings, predicts_unk, like_srilm, force, pruning)

    @property
    def order(self) -> int:
        return len(self.smoothings)
