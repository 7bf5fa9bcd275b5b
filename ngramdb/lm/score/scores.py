"""What scoring text gives back."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.errors import how_many
from ngramdb.base.numbers import Count
from ngramdb.base.settings import EOS
from ngramdb.base.strings import Strings, strings
from ngramdb.text.sentences import Sentences


@dataclass(frozen=True)
class Perplexity:
    """A text's totals. `sentences` counts the scored `</s>`, and `words` the rest. Lines count by their weight."""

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

    def report(self, name: str | None) -> str:
        """The two lines that recipes parse by field number. `name` is None for a single sentence."""
        ppl, ppl1, heading = _figure(self.ppl), _figure(self.ppl1), "" if name is None else f"file {name}: "
        return (
            f"{heading}{self.sentences:.15g} sentences, {self.words:.15g} words, {self.oovs:.15g} OOVs\n"
            f"{self.zeroprobs:.15g} zeroprobs, logprob= {self.logprob:.7g} ppl= {ppl} ppl1= {ppl1}\n"
        )

    def note_on_unknown(self) -> str:
        return (
            f"the model took {self.unknown:,.15g} of {how_many(self.words, 'word')} as unknown;"
            f" without them, ppl= {_figure(self.ppl_without_unknown)}"
        )

    def __add__(self, other: Perplexity) -> Perplexity:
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
    """The sum over the words, without OOVs and zeroprobs."""
    words: list[str]
    word_logprobs: list[float | None]
    """None for an OOV, and minus infinity for a probability of zero."""


class SentenceScores(NamedTuple):
    """An array for each figure, with an item for each sentence. A null has a `logprob` of NaN."""

    logprob: Array
    """Without OOVs and zeroprobs."""
    tokens: Array
    """How many words and sentence ends `logprob` sums."""
    unknown: Array
    """The words that the model lacks, whether or not they were scored as its unknown word."""

    @property
    def ppl(self) -> Array:
        with np.errstate(all="ignore"):
            return np.power(10.0, -self.logprob / self.tokens)


@dataclass(frozen=True)
class Scores:
    """The scored words of a block of sentences, end to end."""

    sentences: Sentences
    lengths: Array
    sums: Array
    """For each sentence: its log-probability, without OOVs and zeroprobs."""
    has_end: Array
    """For each sentence: whether its last token is `</s>`."""
    places: Array
    """Each token's index among the sentences' words, or -1 for a `</s>` that was added."""
    ids: Array
    """The model's."""
    is_unknown: Array
    logprobs: Array
    orders: Array
    """The order of the n-gram that gave each probability."""

    @property
    def weights(self) -> Array | None:
        return self.sentences.weights

    @property
    def words(self) -> Strings:
        with_end = pa.concat_arrays([self.sentences.words, strings([EOS])])
        return with_end.take(np.append(self.sentences.ids, len(with_end) - 1).take(self.places))

    @property
    def token_weights(self) -> Array:
        return np.ones(len(self.ids), np.int8) if self.weights is None else np.repeat(self.weights, self.lengths)

    def total(self) -> Perplexity:
        weight, odd = self.token_weights, np.flatnonzero(~np.isfinite(self.logprobs) | self.is_unknown)
        odd_logs, odd_weights = self.logprobs.take(odd), weight.take(odd)
        finite = np.isfinite(odd_logs)
        oovs, zeroprobs, unknown = (
            odd_weights[mask].sum().item() for mask in (np.isnan(odd_logs), np.isinf(odd_logs), finite)
        )
        sentences = (self.has_end if self.weights is None else self.weights[self.has_end]).sum().item()
        logprob = self.sums if self.weights is None else self.sums * self.weights
        of_unknown = float((odd_weights[finite] * odd_logs[finite]).sum())
        words = weight.sum().item() - sentences
        return Perplexity(sentences, words, oovs, zeroprobs, float(logprob.sum()), unknown, of_unknown)

    def by_sentence(self) -> SentenceScores:
        left_out = self.how_many_in_each(~np.isfinite(self.logprobs))
        return SentenceScores(self.sums, self.lengths - left_out, self.how_many_in_each(self.is_unknown))

    def how_many_in_each(self, is_wanted: Array) -> Array:
        """How many of each sentence's tokens a mask marks."""
        sentence = np.cumsum(self.lengths).searchsorted(np.flatnonzero(is_wanted), "right")
        return np.bincount(sentence, minlength=len(self.lengths))

    def __iter__(self) -> Iterator[SentenceScore]:
        words, sums = self.words.to_pylist(), self.sums.tolist()
        logprobs = np.where(np.isnan(self.logprobs), np.array(None), self.logprobs).tolist()
        bounds = bounds_of(self.lengths).tolist()
        keys = cast(Strings, self.sentences.keys).to_pylist()
        for key, logprob, start, end in zip(keys, sums, bounds, bounds[1:], strict=False):
            yield SentenceScore(key, logprob, words[start:end], logprobs[start:end])
