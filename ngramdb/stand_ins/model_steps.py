"""What SRILM's `ngram` does to a model, a step at a time."""

from collections.abc import Iterator, Sequence

from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, EOS, PAUSE, Name, ReadOptions, Settings
from ngramdb.files.names import display_name
from ngramdb.lm.model import LanguageModel
from ngramdb.lm.normalising import renormalised
from ngramdb.lm.options import Pruning
from ngramdb.lm.score.listings import listing_of
from ngramdb.lm.score.scores import Perplexity
from ngramdb.lm.tables import BackoffTables
from ngramdb.lm.tools.mixing import mixed
from ngramdb.lm.tools.mixture_list import Component
from ngramdb.lm.tools.pruning import pruned_by_entropy
from ngramdb.lm.tools.vocabularies import limited_to, respelled_model, with_words
from ngramdb.text.reader import TextReader
from ngramdb.text.sentences import respelled
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.wordlists import read_words


class ModelSteps:
    """After `read`, each step changes the model or tells something of it."""

    model: LanguageModel

    def __init__(self, settings: Settings, reading: ReadOptions) -> None:
        self._settings, self._reading, self._resources = settings, reading, Resources()
        self._only_words: Sequence[str] | None = None
        self._added_words: Sequence[str] = ()

    def use_vocab(self, name: Name, *, limits: bool, adds: bool, keeps_unk: bool) -> None:
        """Sets the vocabulary of the models that are read from now on."""
        words = read_words(name, Tokenizer(self._settings), self._reading)
        special_words = [BOS, EOS, self._settings.unk] if keeps_unk else [BOS, EOS]
        self._only_words = [*words, *special_words] if limits else None
        self._added_words = words if adds else ()

    def read(self, models: Sequence[Component]) -> None:
        """Reads the models, and mixes them by their weights: in pairs, from the left."""
        first, *others = models
        self.model, so_far = self._load(first.name, first.order), first.weight
        for name, weight, order in others:
            share, so_far = weight / (so_far + weight) if weight else 0, so_far + weight
            both = [model.listed("-mix-lm") for model in (self.model, self._load(name, order))]
            self.model = self._model_of(mixed(both, [1 - share, share], self._resources, like_srilm=True))
        if self._added_words:
            self.model = self._model_of(with_words(self.model.listed("-vocab"), self._added_words, self._resources))

    def renormalise(self) -> None:
        self.model = self._model_of(renormalised(self.model.listed("-renorm"), self._resources, like_srilm=True))

    def prune(self, pruning: Pruning, history: Name | None) -> None:
        tables = self.model.listed("-prune")
        history_tables = None if history is None else self._load(history).listed("-prune")
        tables = pruned_by_entropy(tables, pruning, history_tables, self._resources, like_srilm=True)
        self.model = self._model_of(tables)

    def prune_low_probs(self) -> None:
        self.model = self.model.prune(low_probs=True, like_srilm=True)

    def sentences(self, how_many: int, seed: int | None) -> Iterator[str]:
        return map(" ".join, self.model.sample(how_many, seed=seed))

    def report(self, text: Name, detail: int) -> Iterator[str]:
        """Yields the text's perplexity. A `detail` of 1 lists each sentence first, and 2 each word too."""
        scorer, total = self.model.scorer(), Perplexity()
        blocks = TextReader.read([text], self._reading, self._settings, self._resources, distinct=False)
        for scores in self._resources.map(scorer.block, blocks):
            total += scores.total()
            if detail > 0:
                yield from listing_of(scores, scorer.unknown_word, self._settings.sos, with_words=detail > 1)
        yield from total.report(display_name(text)).splitlines()

    def vocabulary(self) -> list[str]:
        return sorted({PAUSE, *self._settings.special_words, *self.model.words})

    def _load(self, name: Name, order: int = MAX_ORDER) -> LanguageModel:
        settings, allow_commands = self._settings, self._reading.allow_commands
        model = LanguageModel.load(
            name, TextReader(settings), order=min(order, settings.order), allow_commands=allow_commands
        )
        if settings.lower:
            tables = model.listed("-tolower")
            lowered = respelled(tables.words, Tokenizer(settings))
            model = self._model_of(respelled_model(tables, lowered, self._resources))
        if self._only_words is not None:
            model = self._model_of(limited_to(model.listed("-vocab"), self._only_words, self._resources))
        return model

    def _model_of(self, tables: BackoffTables) -> LanguageModel:
        return LanguageModel(tables, TextReader(self._settings), self._resources)
