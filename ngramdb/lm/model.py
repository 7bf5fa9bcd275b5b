"""A back-off language model, and all that can be done with one."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, BinaryIO, Unpack

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import SettingsError
from ngramdb.base.numbers import MAX_ORDER, check_order
from ngramdb.base.resources import DEFAULT_MEMORY, Progress, Resources, no_progress
from ngramdb.base.settings import (
    BOS,
    CAPITAL_UNK,
    EOS,
    PAUSE,
    PLAIN_READING,
    SETTING_NAMES,
    UNK,
    LayoutKeywords,
    Name,
    Permission,
    ReadKeywords,
    ReadOptions,
    Settings,
    SettingsKeywords,
    as_names,
)
from ngramdb.counts.from_text import count_inputs
from ngramdb.files.opening import open_output
from ngramdb.lm.columns import ModelColumns
from ngramdb.lm.estimate.estimator import estimate_from_text
from ngramdb.lm.formats.model_files import read_model, write_model
from ngramdb.lm.normalising import renormalised
from ngramdb.lm.options import ModelFormat, Pruning, Recipe, Smoothings, binary_format_for, model_format_for
from ngramdb.lm.score.scores import Perplexity, Scores, SentenceScore, SentenceScores
from ngramdb.lm.tables import BackoffTables
from ngramdb.text.overrides import SettingsOverrides
from ngramdb.text.pipeline import default_settings
from ngramdb.text.reader import TextReader
from ngramdb.text.sentences import Sentences
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.wordlists import read_vocab
lazy from ngramdb.lm.formats.kenlm_reader import KenlmModel
lazy from ngramdb.lm.score.next_words import Predictor
lazy from ngramdb.lm.score.sampling import sample
lazy from ngramdb.lm.score.scoring import Scorer, score_many
lazy from ngramdb.lm.tools.mixing import checked_weights, mixed, tuned_weights
lazy from ngramdb.lm.tools.pruning import pruned_by_entropy, without_low_probs
lazy from ngramdb.lm.tools.vocabularies import limited_to, with_one_unknown_word, with_room_for_new_words, with_words


class TextKeywords(SettingsKeywords, ReadKeywords):
    """The keywords for counting a text without a store."""


class LanguageModel:
    """A back-off model, with base-10 logarithms. `reader` splits text; a list of words is taken as it is."""

    def __init__(
        self, model: BackoffTables | ModelColumns | KenlmModel, reader: TextReader, resources: Resources
    ) -> None:
        self._resources = resources.for_a_model()
        self._model = model
        self._listed_trie: BackoffTables | None = None
        self._scorers: dict[tuple[str, bool, bool], Scorer] = {}
        self.reader = reader

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out what was prepared for scoring, since that holds addresses."""
        return LanguageModel, (self._model, self.reader, self._resources)

    @classmethod
    def load(
        cls,
        name: Name,
        reader: TextReader | None = None,
        *,
        order: int | None = None,
        encoding: str = "utf-8",
        allow_commands: Permission = False,
        threads: int | None = None,
    ) -> LanguageModel:
        """Reads an ARPA file or maps KenLM's binary one, up to an order. Without a reader, text is read verbatim."""
        resources, highest = Resources(most_threads=threads), MAX_ORDER if order is None else check_order(order)
        model = read_model(name, encoding, allow_commands, highest, resources)
        return cls(model, reader or TextReader(verbatim=True), resources)

    @classmethod
    def from_text(
        cls,
        inputs: Name | Iterable[Name],
        smoothing: Smoothings = "modified-kn",
        *,
        predict_unk: bool = True,
        like_srilm: bool = False,
        prune: float | None = None,
        max_ngrams: int | None = None,
        threads: int | None = None,
        memory: int = DEFAULT_MEMORY,
        progress: Progress = no_progress,
        **options: Unpack[TextKeywords],
    ) -> LanguageModel:
        """Estimates a model without a store. The other keywords are those of `NgramStore` and of its `count_files`."""
        names, resources = as_names(inputs), Resources(memory, threads, progress)
        read_keywords: Any = dict(options)
        settings_keywords: Any = {name: read_keywords.pop(name) for name in SETTING_NAMES if name in read_keywords}
        overrides, reading = SettingsOverrides(settings_keywords), ReadOptions.of(read_keywords)
        if options.get("keep_text"):
            raise SettingsError("a model keeps no text; keep_text is for a store")
        settings = overrides.over(default_settings(names), reading)
        recipe = Recipe.of(smoothing, settings.order, predict_unk, like_srilm, False, Pruning.of(prune, max_ngrams))
        model = estimate_from_text(count_inputs(names, settings, reading, resources), recipe, resources)
        return cls(model, TextReader(settings), resources)

    @property
    def order(self) -> int:
        return self._model.order

    @property
    def sizes(self) -> list[int]:
        """How many n-grams it lists of each order."""
        return self._model.sizes[: self.order]

    @property
    def words(self) -> list[str]:
        """The words that it lists, with the marks and the unknown word, in the order of their bytes."""
        return sorted(self._loaded().listed_words.to_pylist())

    def listed(self, job: str) -> BackoffTables:
        """Returns its n-gram tables, or refuses `job` if it is in KenLM's probing format, which has only hashes."""
        model = self._loaded()
        if isinstance(model, BackoffTables):
            return model
        self._listed_trie = self._listed_trie or model.listed(job, self._resources)
        return self._listed_trie

    def _loaded(self) -> BackoffTables | KenlmModel:
        """The model, ready for look-ups. One that was just estimated waits in TMPDIR until this is first called."""
        model = self._model
        if isinstance(model, ModelColumns):
            self._model = model = model.loaded()
        return model

    def write(
        self,
        output: Name | BinaryIO,
        format: ModelFormat | None = None,
        *,
        quantize: int | None = None,
        allow_commands: Permission = False,
    ) -> None:
        """Writes ARPA or one of KenLM's formats. By default the name says which, as `.bin` does, or else ARPA."""
        model, binary_format = self._model, binary_format_for(model_format_for(output, format, quantize), quantize)
        if not isinstance(model, ModelColumns):
            model = ModelColumns.of(self.listed("writing a model"), self._resources)
        with open_output(output, allow_commands=allow_commands) as stream:
            write_model(stream, model, binary_format)

    convert = write

    # Scoring

    def score(self, sentence: str | Sequence[str]) -> float:
        """The log-probability of the sentence with its marks, without OOVs and zeroprobs."""
        return self._score_text(sentence) if isinstance(sentence, str) else self.score_words(sentence).logprob

    def score_words(self, sentence: str | Sequence[str]) -> SentenceScore:
        words, logs = self.scorer().one(self._words(sentence))
        total = sum(filter(math.isfinite, logs), 0.0)
        return SentenceScore("1", total, words, [None if math.isnan(log) else log for log in logs])

    def score_many(self, sentences: Any) -> SentenceScores:
        """Scores each string of a list, or of an Arrow, pandas or Polars column."""
        return score_many(sentences, self.scorer(), self.reader.settings_for(), self._resources)

    def next_words(self, context: str | Sequence[str], n: int = 10) -> list[tuple[str, float]]:
        """The likeliest words after the context, with their log-probabilities. No mark is added to the context."""
        ids = self._ids_in_tables("next_words", [word for word in self._words(context) if word != PAUSE])
        return self._predictor.best(ids, n) if n > 0 else []

    def ppl(self, inputs: Name | Iterable[Name], **options: Unpack[ReadKeywords]) -> Perplexity:
        return sum((block.total() for block in self.score_files(inputs, **options)), Perplexity())

    def score_files(self, inputs: Name | Iterable[Name], **options: Unpack[ReadKeywords]) -> Iterator[Scores]:
        """Yields scores in blocks. Each block iterates over its sentences' scores, and has their `total()`."""
        settings, blocks = self._read(inputs, options)
        return self._resources.map(self.scorer(settings).block, blocks)

    def sample(
        self, n: int = 1, *, seed: int | None = None, start: str | Sequence[str] = (), max_words: int = 1000
    ) -> Iterator[list[str]]:
        """Random sentences, without their marks. Each begins with `start`, and has at most `max_words` more."""
        if min(n, seed or 0, max_words) < 0:
            raise SettingsError("a number of sentences or words, or a seed, cannot be negative")
        words = self._words(start)
        if words[:1] == [BOS]:
            words = words[1:]
        tables, start_ids = self.listed("sampling"), self._ids_in_tables("sampling", [BOS, *words])
        drawn = sample(tables, n, start_ids, max_words, np.random.default_rng(seed))
        return ([*words, *sentence.to_pylist()] for sentence in drawn)

    # These return a new model that sums to 1 in every context, and leave this one as it is.

    def prune(
        self,
        threshold: float | None = None,
        *,
        max_ngrams: int | None = None,
        low_probs: bool = False,
        history: LanguageModel | None = None,
        like_srilm: bool = False,
    ) -> LanguageModel:
        """Drops the n-grams that matter least. `history` is a model that better judges how likely each context is."""
        tables, pruning = self.listed("pruning"), Pruning.of(threshold, max_ngrams)
        if not (pruning or low_probs):
            raise SettingsError("say what to prune by: a threshold, a number of n-grams, or low probabilities")
        if history and not pruning:
            raise SettingsError("a history model goes with a threshold or a number of n-grams")
        if pruning:
            history_tables = history.listed("a history model") if history else None
            tables = pruned_by_entropy(tables, pruning, history_tables, self._resources, like_srilm=like_srilm)
        if low_probs:
            tables = without_low_probs(tables, self._resources, like_srilm=like_srilm)
        return self._with_tables(tables)

    def restrict(
        self,
        vocab: Name | Iterable[str] | None = None,
        *,
        order: int | None = None,
        add_words: bool = False,
        encoding: str = "utf-8",
        allow_commands: Permission = False,
    ) -> LanguageModel:
        """Drops n-grams above `order` or with words outside `vocab`. `add_words` adds those that the model lacks."""
        if add_words and vocab is None:
            raise SettingsError("add_words needs a vocabulary")
        tables = self.listed("restricting").up_to(self.order if order is None else check_order(order))
        if vocab is not None:
            reading = ReadOptions(encoding, allow_commands=allow_commands)
            words = read_vocab(vocab, Tokenizer(self.reader.settings_for()), reading)
            unknown = self.scorer().unknown_word
            words = tuple(unknown if word in (UNK, CAPITAL_UNK) else word for word in words)
            tables = limited_to(tables, [*words, BOS, EOS, unknown], self._resources)
            if add_words:
                tables = with_room_for_new_words(with_words(tables, words, self._resources), unknown)
        return self._with_tables(renormalised(tables, self._resources, like_srilm=False))

    @staticmethod
    def mix(
        models: Sequence[LanguageModel],
        weights: Sequence[float] | None = None,
        *,
        tune: Name | Iterable[Name] | None = None,
        **options: Unpack[LayoutKeywords],
    ) -> LanguageModel:
        """Mixes models by these weights, by the best ones for the text `tune`, or else by equal ones."""
        if not models or (weights is not None and tune is not None):
            raise SettingsError("give at least one model, and either weights or a text to tune them on")
        reading: ReadKeywords = {"weights": None, **options}
        if ReadOptions.of(reading) != PLAIN_READING and tune is None:
            raise SettingsError("the options for reading text go with a text to tune the weights on")
        if weights is None:
            equal = [1 / len(models)] * len(models)
            weights = equal if tune is None else LanguageModel.best_weights(models, tune, **reading)
        shares = checked_weights(weights, len(models))
        # A model with no weight would bring in words that have no probability.
        models, weights = list(compress(models, shares)), list(filter(None, shares))
        resources, spellings = models[0]._resources, [model.scorer().unknown_word for model in models]
        tables = with_one_unknown_word([model.listed("mixing") for model in models], spellings, resources)
        return models[0]._with_tables(mixed(tables, weights, resources, like_srilm=False))

    @staticmethod
    def best_weights(
        models: Sequence[LanguageModel], inputs: Name | Iterable[Name], **options: Unpack[ReadKeywords]
    ) -> list[float]:
        """Finds the weights that give the text the lowest perplexity. It is read as the first model reads text."""
        if not models:
            raise SettingsError("give at least one model")
        settings, blocks = models[0]._read(inputs, options)
        return tuned_weights([model.scorer(settings).block(block) for model in models] for block in blocks)

    def _with_tables(self, tables: BackoffTables) -> LanguageModel:
        return LanguageModel(tables, self.reader, self._resources)

    def _read(self, inputs: Name | Iterable[Name], options: ReadKeywords) -> tuple[Settings, Iterator[Sentences]]:
        names, reading = as_names(inputs), ReadOptions.of(options)
        settings = self.reader.settings_for(names, reading)
        return settings, self.reader.read(names, reading, settings, self._resources, distinct=False)

    def _ids_in_tables(self, job: str, words: list[str]) -> Array:
        """The words' ids in the `listed` tables. A trie's own ids are others."""
        tables = self.listed(job)
        return (self.scorer() if tables is self._model else self._scorer_of_listed_trie).ids_of(words)

    @cached_property
    def _scorer_of_listed_trie(self) -> Scorer:
        return Scorer(self.listed("scoring").finder, self.reader.settings_for())

    def _words(self, sentence: str | Sequence[str]) -> list[str]:
        return self.reader.split(sentence) if isinstance(sentence, str) else list(sentence)

    def scorer(self, settings: Settings | None = None) -> Scorer:
        settings = settings or self.reader.settings_for()
        key = settings.unk, settings.sos, settings.eos
        if key not in self._scorers:
            self._scorers[key] = Scorer(self._loaded().finder, settings)
        return self._scorers[key]

    @cached_property
    def _score_text(self) -> Callable[[str], float]:
        score, split = self.scorer().of_text, self.reader.split
        return score if self.reader.keeps_text else lambda text: score(" ".join(split(text)))

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.listed("next_words"))
