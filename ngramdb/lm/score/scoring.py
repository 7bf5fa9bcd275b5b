"""From sentences to the tokens that a model scores: the marks, the unknown word, and pauses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.base.allocator import keep_freed_memory
from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.errors import InputError, NotUnicodeError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, EOS, PAUSE, SURROGATE, UNK, Settings
from ngramdb.base.strings import Strings, as_numpy, positions_in, strings
from ngramdb.counts.rows import END
from ngramdb.counts.windows import Marks
from ngramdb.lm.estimate.words import CAPITAL_UNK
from ngramdb.lm.score.backing_off import Scorable, log_probs, matched_orders
from ngramdb.lm.score.scores import Scores, SentenceScores
from ngramdb.text.sentences import Sentences, from_texts
from ngramdb.text.tables.columns import pieces_of_text
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.vocabulary import in_vocabulary

_SPECIAL = strings([BOS, EOS, PAUSE])
_BOS, _EOS, _PAUSE = range(3)
_MOST_REMEMBERED_WORDS = 2**19


class Scorer:
    def __init__(self, model: Scorable, settings: Settings) -> None:
        self._model, self._settings = model, settings
        spellings = [UNK, CAPITAL_UNK] if settings.unk == UNK else [settings.unk]
        ids: list[int] = model.word_ids(strings(spellings)).tolist()
        first_listed = next((index for index, word_id in enumerate(ids) if word_id >= 0), 0)
        self.unknown_word, self._unknown = spellings[first_listed], ids[first_listed]
        self._special_ids = model.word_ids(_SPECIAL)
        self._remembered: dict[str, int] = {}
        keep_freed_memory()

    def ids_of(self, words: Sequence[str]) -> Array:
        """The ids of a few words. They are cached, since hashing them costs more than scoring them."""
        known = self._remembered
        if lacking := [word for word in words if word not in known]:
            if len(known) > _MOST_REMEMBERED_WORDS:
                self._remembered = {}
                return self.ids_of(words)
            if invalid := next(filter(SURROGATE.search, lacking), None):
                raise NotUnicodeError(invalid)
            for word, found in zip(lacking, self._model.word_ids(strings(lacking)).tolist(), strict=True):
                known[word] = self._unknown if found < 0 and word not in (BOS, EOS) else found
        return np.array([known[word] for word in words], np.int64)

    def one(self, sentence: Sequence[str]) -> tuple[list[str], list[float]]:
        """The scored words of one sentence and their log-probabilities, as `block` would give them."""
        words = [word for word in sentence if word != PAUSE]
        if self._settings.sos and words[:1] != [BOS]:
            words.insert(0, BOS)
        if self._settings.eos and words[-1:] != [EOS]:
            words.append(EOS)
        logs = zip(words, log_probs(self._model, self.ids_of(words)).tolist(), strict=True)
        first = 1 if words[:1] == [BOS] else 0
        return words[first:], [-np.inf if word == BOS else log for word, log in logs][first:]

    def block(self, sentences: Sentences, *, with_orders: bool = False) -> Scores:
        special = positions_in(sentences.words, _SPECIAL)
        specials_first = np.where(special < 0, np.arange(len(special), dtype=np.int32) + len(_SPECIAL), special)
        ids, lengths = specials_first.take(sentences.ids), sentences.lengths
        if (special == _PAUSE).any():
            lengths = np.diff(bounds_of(ids != _PAUSE).take(bounds_of(lengths)))
            ids = ids[ids != _PAUSE]
        tokens, bounds = Marks.of(self._settings, _BOS, _EOS).around(replace(sentences, ids=ids, lengths=lengths))

        word_ids = self._model.word_ids(sentences.words)
        model_ids = np.concatenate([self._special_ids, np.where(word_ids < 0, self._unknown, word_ids), [END]])
        model_tokens = model_ids.take(tokens)
        logs = log_probs(self._model, model_tokens)
        opens, ends = tokens.take(bounds[:-1]) == _BOS, bounds[1:] - 1
        is_scored = np.ones(len(tokens), bool)
        is_scored[ends] = is_scored[bounds[:-1][opens]] = False
        scored = np.flatnonzero(is_scored)
        ids, logs, lengths = tokens.take(scored), logs.take(scored), np.diff(bounds) - 1 - opens
        logs[ids == _BOS] = -np.inf
        words: Strings = pa.concat_arrays([_SPECIAL, sentences.words])
        return Scores(
            sentences.keys,
            sentences.weights,
            lengths,
            words,
            ids,
            has_end=(tokens.take(ends - 1) == _EOS) & (lengths > 0),
            is_unknown=(model_ids == self._unknown).take(ids),
            logprobs=logs,
            orders=matched_orders(self._model, model_tokens).take(scored) if with_orders else None,
        )


def score_many(column: Any, scorer: Scorer, settings: Settings, resources: Resources) -> SentenceScores:
    if isinstance(column, str):
        raise InputError("score_many takes a list or a column of strings, not one string")
    tokenizer = Tokenizer(settings)

    def score(texts: Strings) -> SentenceScores:
        sentences = from_texts(texts.fill_null(""), tokenizer)
        scores = scorer.block(replace(sentences, words=in_vocabulary(sentences.words, settings)[0])).by_sentence()
        if texts.null_count:
            is_null = as_numpy(texts.is_null())
            scores.logprob[is_null], scores.tokens[is_null] = np.nan, 0
        return scores

    nothing = SentenceScores(np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64))
    pieces = resources.map(score, pieces_of_text(column, resources.block_bytes))
    return SentenceScores(*map(np.concatenate, zip(nothing, *pieces, strict=True)))
