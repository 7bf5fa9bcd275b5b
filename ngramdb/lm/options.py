"""What kind of model to estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from ngramdb.base.errors import SettingsError, quoted
from ngramdb.base.numbers import Count

Method: TypeAlias = Literal["modified-kn", "kn", "witten-bell", "absolute", "good-turing"]


@dataclass(frozen=True)
class Smoothing:
    """How one order is smoothed."""

    method: Method = "modified-kn"
    interpolate: bool = True
    """Good-Turing never does."""
    min_count: Count = 0
    """N-grams below it are left out. Kneser-Ney tests its own counts below the top order."""
    discount: float = 0.75
    """For absolute discounting."""
    max_discounted: int | None = None
    """For Good-Turing: the highest count that is discounted. By default 1 for unigrams, and 7 above."""

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise SettingsError(
                f"{quoted(self.method)} is no smoothing method; choose from {', '.join(get_args(Method))}"
            )
        if not 0 <= self.discount <= 1:
            raise SettingsError(f"the discount must be from 0 to 1, not {self.discount}")
        if not (self.min_count >= 0 and (self.max_discounted or 0) >= 0):
            raise SettingsError("a minimum or maximum count cannot be negative")

    @property
    def is_kneser_ney(self) -> bool:
        return self.method in ("modified-kn", "kn")

    @property
    def needs_true_counts(self) -> bool:
        """Whether discounts come from how many n-grams were seen once, twice and so on."""
        return self.is_kneser_ney or self.method == "good-turing"


Smoothings: TypeAlias = Method | Smoothing | Sequence[Smoothing]
"""One for all orders, or one for each."""


@dataclass(frozen=True)
class Recipe:
    smoothings: Sequence[Smoothing]
    """One for each order."""
    predicts_unk: bool = True
    like_srilm: bool = False
    force: bool = False

    @classmethod
    def of(cls, given: Smoothings, order: int, predicts_unk: bool, like_srilm: bool, force: bool) -> "Recipe":
        given = Smoothing(given) if isinstance(given, str) else given
        smoothings = [given] * order if isinstance(given, Smoothing) else given
        if len(smoothings) != order:
            raise SettingsError(f"give one smoothing, or one for each of the {order} orders, not {len(smoothings)}")
        return cls(smoothings, predicts_unk, like_srilm, force)

    @property
    def order(self) -> int:
        return len(self.smoothings)
