"""A back-off language model, and scoring text with it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from ngramdb.base.arrays import Array, strings, sums_by
from ngramdb.base.resources import DEFAULT_MEMORY, Progress, Resources, no_progress
from ngramdb.base.settings import BOS, EOS, PAUSE, SETTING_NAMES, UNK, Name, Permission, Reading, Settings, as_names
from ngramdb.counts.from_text import count_inputs
from ngramdb.counts.rows import END
from ngramdb.counts.windows import Marks
from ngramdb.files.opening import display_name, open_input, open_output, read_chunks
from ngramdb.lm.arpa_reader import read_arpa
from ngramdb.lm.arpa_writer import write_arpa
from ngramdb.lm.estimate import estimate
from ngramdb.lm.options import Recipe, Smoothings
from ngramdb.lm.scores import Perplexity, Scores, SentenceScore
from ngramdb.lm.tables import BackoffTables
from ngramdb.lm.words import CAPITAL_UNK, in_model_words
from ngramdb.text.choices import Choices
from ngramdb.text.pipeline import default_settings
from ngramdb.text.reader import TextReader
from ngramdb.text.sentences import Sentences


class LanguageModel:
    """All logarithms are base 10. Text is split by `reader`, and a list of words is taken as it is."""

    def __init__(self, tables: BackoffTables, reader: TextReader, resources: Resources) -> None:
        self._resources = resources
        self._tables = tables
        self.reader = reader

    @classmethod
    def load(
        cls,
        name: Name,
        reader: TextReader | None = None,
        *,
        encoding: str = "utf-8",
        allow_commands: Permission = False,
        threads: int | None = None,
    ) -> "LanguageModel":
        """Reads an ARPA file. Without a reader, text is read verbatim."""
        resources = Resources(most_threads=threads)
        with open_input(name, allow_commands=allow_commands) as stream:
            chunks = read_chunks(stream, display_name(name), resources.block_bytes)
            tables = read_arpa(chunks, display_name(name), encoding, resources)
        return cls(tables, reader or TextReader(verbatim=True), resources)

    @classmethod
    def from_text(
        cls,
        inputs: Name | Iterable[Name],
        smoothing: Smoothings = "modified-kn",
        *,
        predict_unk: bool = True,
        like_srilm: bool = False,
        threads: int | None = None,
        progress: Progress = no_progress,
        **options: Any,
    ) -> "LanguageModel":
        """Estimates a model without a store. The other keywords are those of `NgramStore` and of its `count_files`."""
        names, resources = as_names(inputs), Resources(options.pop("memory", DEFAULT_MEMORY), threads, progress)
        choices = Choices({name: options.pop(name) for name in SETTING_NAMES if name in options})  # type: ignore[arg-type]
        reading = Reading(**options)
        settings = choices.over(default_settings(names), reading)
        recipe = Recipe.of(smoothing, settings.order, predict_unk, like_srilm, force=False)
        with count_inputs(names, settings, reading, resources) as counts:
            model_counts = in_model_words(counts, recipe, resources)
        return cls(estimate(model_counts, recipe, resources, "text"), TextReader(settings), resources)

    @property
    def order(self) -> int:
        return sum(bool(len(entries.word)) for entries in self._tables.orders)

    def write(self, output: Name | BinaryIO, *, allow_commands: Permission = False) -> None:
        """As an ARPA file."""
        with open_output(output, allow_commands=allow_commands) as stream:
            write_arpa(stream, self._tables, self._resources)

    def score(self, sentence: str | Sequence[str]) -> float:
        """The log-probability of the sentence with its marks, without OOVs and zeroprobs."""
        return self.score_words(sentence).logprob

    def score_words(self, sentence: str | Sequence[str]) -> SentenceScore:
        words = self._words(sentence)
        sentences = Sentences(strings(words), np.arange(len(words)), np.array([len(words)]), keys=strings(["1"]))
        (scored,) = self._score(sentences, self.reader.settings_for())
        return scored

    def next_words(self, context: str | Sequence[str], n: int = 10) -> list[tuple[str, float]]:
        """The likeliest words after the context, with their log-probabilities. No mark is added to the context."""
        orders = self._tables.orders
        ids = self._ids_of([word for word in self._words(context) if word != PAUSE], self.reader.settings_for())
        logs = orders[0].log_prob.astype(np.float64)
        for length in range(1, min(len(ids), self.order - 1) + 1):
            (row,) = self._tables.find(list(ids[-length:, None]))
            if row >= 0:
                longer = orders[length]
                children = slice(*np.searchsorted(longer.parent, np.array([row, row + 1], longer.parent.dtype)))
                own, words = longer.log_prob[children], longer.word[children]
                logs += orders[length - 1].log_backoff[row]
                logs[words] = np.where(np.isnan(own), logs[words], own)
        best = np.flatnonzero(np.isfinite(logs))
        if 0 < n < len(best):
            best = best[logs[best] >= np.partition(logs[best], -n)[-n]]
        best = best[np.argsort(-logs[best], kind="stable")][: max(n, 0)]
        return list(zip(self._tables.words.take(best).to_pylist(), logs[best].tolist(), strict=True))

    def ppl(self, inputs: Name | Iterable[Name], **options: Any) -> Perplexity:
        return sum((block.total() for block in self.score_files(inputs, **options)), Perplexity())

    def score_files(self, inputs: Name | Iterable[Name], **options: Any) -> Iterator[Scores]:
        """Blocks of sentences. Each iterates over its sentences' scores, and has their `total()`."""
        names, reading = as_names(inputs), Reading(**options)
        settings = self.reader.settings_for(names, reading)
        blocks = self.reader.read(names, reading, settings, self._resources)
        return self._resources.map(lambda block: self._score(block, settings), blocks)

    def _words(self, sentence: str | Sequence[str]) -> list[str]:
        return self.reader.split(sentence) if isinstance(sentence, str) else list(sentence)

    @cached_property
    def _id_by_word(self) -> dict[str, int]:
        listed = np.flatnonzero(~np.isnan(self._tables.orders[0].log_prob))
        return dict(zip(self._tables.words.take(listed).to_pylist(), listed.tolist(), strict=True))

    def _unknown_id(self, settings: Settings) -> int:
        known = self._id_by_word
        return known.get(settings.unk, known.get(CAPITAL_UNK, -1) if settings.unk == UNK else -1)

    def _ids_of(self, words: list[str], settings: Settings) -> Array:
        known, unknown = self._id_by_word, self._unknown_id(settings)
        return np.array([known.get(word, -1 if word in (BOS, EOS) else unknown) for word in words], np.int64)

    def _score(self, sentences: Sentences, settings: Settings) -> Scores:
        words = pa.concat_arrays([strings([BOS, EOS, PAUSE]), sentences.words]).dictionary_encode()
        bos, eos, pause = range(3)
        ids = words.indices.to_numpy()[3:][sentences.ids]
        rows = len(sentences.lengths)
        lengths = sums_by(np.repeat(np.arange(rows), sentences.lengths), (ids != pause).astype(np.int64), rows)
        marks = Marks.of(settings, bos, eos)
        tokens, bounds = marks.around(replace(sentences, ids=ids[ids != pause], lengths=lengths))

        model_ids = np.append(self._ids_of(words.dictionary.to_pylist(), settings), END)
        logprobs = self._tables.log_probs(model_ids[tokens])
        logprobs[tokens == bos] = -np.inf
        opens = tokens[bounds[:-1]] == bos
        is_scored = tokens != END
        is_scored[bounds[:-1][opens]] = False
        is_sentence_end = (tokens == eos) & (np.roll(tokens, -1) == END)
        weights = np.ones(rows, np.int64) if sentences.weights is None else sentences.weights
        is_unknown = (model_ids == self._unknown_id(settings))[tokens]
        scored = (tokens[is_scored], is_sentence_end[is_scored], is_unknown[is_scored], logprobs[is_scored])
        return Scores(sentences.keys, weights, np.diff(bounds) - 1 - opens, words.dictionary, *scored)
