"""Scores sentences with a model in any form, by a reader's settings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError, NotUnicodeError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, CAPITAL_UNK, EOS, SURROGATE, UNK, Settings
from ngramdb.base.strings import Strings, as_numpy, strings
from ngramdb.lm.kernels.compiling import for_arguments_like
from ngramdb.lm.kernels.plans import DamageError
from ngramdb.lm.kernels.sentences import score_sentences, score_text
from ngramdb.lm.lookups import Finder, hashes_of
from ngramdb.lm.score.scores import Scores, SentenceScores
from ngramdb.text.sentences import Sentences, from_texts
from ngramdb.text.tables.columns import pieces_of_text
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.vocabulary import in_vocabulary


class Scorer:
    def __init__(self, finder: Finder, settings: Settings, *, like_kenlm: bool = False) -> None:
        """With `like_kenlm`, the model is one of KenLM's, and no word or value is special but the unknown word."""
        self._finder, self._sos, self._eos = finder, settings.sos, settings.eos
        spellings = [UNK, CAPITAL_UNK] if settings.unk == UNK else [settings.unk]
        ids: list[int] = finder.word_ids(strings(spellings)).tolist()
        first_listed = next((index for index, word_id in enumerate(ids) if word_id >= 0), 0)
        self.unknown_word, self._unknown = spellings[first_listed], ids[first_listed]
        if like_kenlm:
            self._unknown = 0
        elif self._unknown < 0 and settings.unk in (UNK, CAPITAL_UNK):
            self._unknown = int(finder.plan.record["unk"])
        self.plan = finder.plan.with_rules(self._unknown, is_literal=like_kenlm)

    def ids_of(self, words: Sequence[str]) -> Array:
        """The id that each word is scored as."""
        ids = self._finder.ids_of(_hashes_of_a_few(words))
        return np.where((ids < 0) & np.array([word not in (BOS, EOS) for word in words], bool), self._unknown, ids)

    @cached_property
    def of_text(self) -> Callable[[str], float]:
        """Gives the log-probability of words with white space between them. It is as quick as Python allows."""
        plan, sos, eos = self.plan.array, self._sos, self._eos
        score = for_arguments_like(score_text, plan, b"", sos, eos)

        def of_text(text: str) -> float:
            try:
                return score(plan, text.encode(), sos, eos)
            except UnicodeEncodeError:
                raise NotUnicodeError(text) from None
            except DamageError as error:
                raise self._finder.damaged(error) from None

        return of_text

    def one(self, words: Sequence[str]) -> tuple[list[str], list[float]]:
        """The scored words of one sentence, and their log-probabilities."""
        places, _, logs, *_ = self._of_hashes(_hashes_of_a_few(words), np.array([len(words)]))
        return list(map([*words, EOS].__getitem__, places.tolist())), logs.tolist()

    def block(self, sentences: Sentences) -> Scores:
        hashes = hashes_of(sentences.words, sentences.ids)
        places, ids, logs, orders, lengths, totals, has_end = self._of_hashes(hashes, sentences.lengths)
        return Scores(sentences, lengths, totals, has_end, places, ids, ids == self._unknown, logs, orders)

    def _of_hashes(self, hashes: Array, lengths: Array) -> tuple[Array, ...]:
        with self._finder.naming_damage():
            return score_sentences(
                self.plan.array, hashes, np.require(lengths, np.int64, ["C", "W"]), self._sos, self._eos
            )


def _hashes_of_a_few(words: Sequence[str]) -> Array:
    try:
        return hashes_of(strings(words))
    except UnicodeEncodeError:
        raise NotUnicodeError(next(filter(SURROGATE.search, words))) from None


def score_many(column: Any, scorer: Scorer, settings: Settings, resources: Resources) -> SentenceScores:
    if isinstance(column, str):
        raise InputError("score_many takes a list or a column of strings, not one string")
    tokenizer = Tokenizer(settings)

    def score(texts: Strings) -> SentenceScores:
        sentences = from_texts(texts.fill_null(""), tokenizer, distinct=False)
        scores = scorer.block(replace(sentences, words=in_vocabulary(sentences.words, settings)[0])).by_sentence()
        if texts.null_count:
            is_null = as_numpy(texts.is_null())
            scores.logprob[is_null], scores.tokens[is_null] = np.nan, 0
        return scores

    nothing = SentenceScores(np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64))
    pieces = resources.map(score, pieces_of_text(column, resources.block_bytes))
    return SentenceScores(*map(np.concatenate, zip(nothing, *pieces, strict=True)))
