"""What scoring text gives back."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, Strings, bounds_of
from ngramdb.base.numbers import Count


@dataclass(frozen=True)
class Perplexity:
    """`sentences` counts the `</s>` that were scored; `words` leaves them out. Weighted lines count by their weight."""

    sentences: Count = 0
    words: Count = 0
    oovs: Count = 0
    zeroprobs: Count = 0
    logprob: float = 0.0
    unknown: Count = 0
    """The words that the model lacks, but that got the probability of its unknown word. They are no OOVs."""
    unknown_logprob: float = 0.0

    @property
    def ppl(self) -> float | None:
        return _perplexity(self.logprob, self._scored_words + self.sentences)

    @property
    def ppl1(self) -> float | None:
        return _perplexity(self.logprob, self._scored_words)

    @property
    def ppl_without_unknown(self) -> float | None:
        return _perplexity(self.logprob - self.unknown_logprob, self._scored_words - self.unknown + self.sentences)

    def report(self, name: str) -> str:
        """The two lines that recipes parse by field number."""
        ppl, ppl1 = _figure(self.ppl), _figure(self.ppl1)
        return (
            f"file {name}: {self.sentences:.15g} sentences, {self.words:.15g} words, {self.oovs:.15g} OOVs\n"
            f"{self.zeroprobs:.15g} zeroprobs, logprob= {self.logprob:.7g} ppl= {ppl} ppl1= {ppl1}\n"
        )

    def note_on_unknown(self) -> str:
        return (
            f"{self.unknown:.15g} of the {self.words:.15g} words were scored as the unknown word;"
            f" without them, ppl= {_figure(self.ppl_without_unknown)}"
        )

    def __add__(self, other: "Perplexity") -> "Perplexity":
        return Perplexity(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def _scored_words(self) -> Count:
        return self.words - self.oovs - self.zeroprobs


def _perplexity(logprob: float, events: Count) -> float | None:
    with np.errstate(over="ignore"):
        return float(np.power(10.0, -logprob / events)) if events > 0 else None


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.7g}"


class SentenceScore(NamedTuple):
    key: str
    logprob: float
    """Without OOVs and zeroprobs."""
    words: list[str]
    word_logprobs: list[float | None]
    """None for an OOV, and minus infinity for a probability of zero."""


@dataclass(frozen=True)
class Scores:
    """The scored words of a block of sentences, end to end."""

    keys: Strings
    weights: Array
    lengths: Array
    words: Strings
    ids: Array
    is_sentence_end: Array
    is_unknown: Array
    logprobs: Array

    def total(self) -> Perplexity:
        weight = np.repeat(self.weights, self.lengths)
        finite = np.isfinite(self.logprobs)
        kinds = (self.is_sentence_end, ~self.is_sentence_end, np.isnan(self.logprobs), np.isinf(self.logprobs))
        sentences, words, oovs, zeroprobs = (weight[kind].sum().item() for kind in kinds)
        unknown = finite & self.is_unknown
        logprob, of_unknown = (float((weight[kind] * self.logprobs[kind]).sum()) for kind in (finite, unknown))
        return Perplexity(sentences, words, oovs, zeroprobs, logprob, weight[unknown].sum().item(), of_unknown)

    def __iter__(self) -> Iterator[SentenceScore]:
        sentence = np.repeat(np.arange(len(self.lengths)), self.lengths)
        sums = np.bincount(sentence, np.where(np.isfinite(self.logprobs), self.logprobs, 0), len(self.lengths))
        words = self.words.take(self.ids).to_pylist()
        logprobs = np.where(np.isnan(self.logprobs), np.array(None), self.logprobs).tolist()
        bounds = bounds_of(self.lengths).tolist()
        for key, logprob, start, end in zip(self.keys.to_pylist(), sums.tolist(), bounds, bounds[1:], strict=False):
            yield SentenceScore(key, logprob, words[start:end], logprobs[start:end])
