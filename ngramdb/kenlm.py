"""KenLM's Python module, with no compiler: the same names, and the same values.

import ngramdb.kenlm

ngramdb.kenlm.install()  # From now on, `import kenlm` gives this module.
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import total_ordering
from pathlib import Path
from typing import Any

from ngramdb.base.errors import Advice, NgramDBError
from ngramdb.base.settings import BOS, EOS, UNK, Settings
from ngramdb.lm.formats.model_files import read_as_kenlm_does
from ngramdb.lm.kernels.compiling import for_arguments_like
from ngramdb.lm.kernels.plans import DamageError
from ngramdb.lm.kernels.sentences import score_text, score_word
from ngramdb.lm.score.scoring import Scorer

__all__ = ["ARPALoadComplain", "Config", "FullScoreReturn", "LanguageModel", "LoadMethod", "Model", "State"]

_ID_BYTES = 4
_NUL = 0


def install() -> None:
    """Makes `import kenlm` give this module. Call it before the libraries that use KenLM are imported."""
    sys.modules["kenlm"] = sys.modules[__name__]


class LoadMethod(IntEnum):
    LAZY = 0
    POPULATE_OR_LAZY = 1
    POPULATE_OR_READ = 2
    READ = 3
    PARALLEL_READ = 4


class ARPALoadComplain(IntEnum):
    ALL = 0
    EXPENSIVE = 1
    NONE = 2


@dataclass(slots=True)
class Config:
    """How KenLM would load a model. None of it changes a value, and here a binary file is always mapped, in silence."""

    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


@dataclass(frozen=True, slots=True)
class FullScoreReturn:
    log_prob: float
    ngram_length: int
    oov: bool


@total_ordering
class State:
    """The words of a context that can still matter. A new one has none."""

    __slots__ = ("_ids",)

    def __init__(self) -> None:
        self._ids = b""

    def __eq__(self, other: object) -> bool:
        return self._ids == other._ids if isinstance(other, State) else NotImplemented

    def __lt__(self, other: State) -> bool:
        return (len(self._ids), self._ids) < (len(other._ids), other._ids)

    def __hash__(self) -> int:
        return hash(self._ids)


class Model:
    """An ARPA file, or a binary one in any layout. Scores are base-10 logarithms."""

    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        self.path = os.fsencode(os.path.abspath(path))
        try:
            model = read_as_kenlm_does(Path(os.fsdecode(self.path)))
        except NgramDBError as error:
            cause = str(error).replace(Advice.ENCODING, Advice.CONVERT)
            raise OSError(f"Cannot read model {os.fsdecode(path)!r} ({cause})") from error
        self._finder, self._rules = model.finder, Scorer(model.finder, Settings(), like_kenlm=True).plan
        self._plan = self._rules.array
        self.order = int(self._rules.record["order"])
        self._score_text = for_arguments_like(score_text, self._plan, b"", True, True)
        self._score_word = for_arguments_like(score_word, self._plan, b"", b"")
        self._start = self._step(b"", BOS, State())[1].to_bytes(_ID_BYTES, sys.byteorder)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __contains__(self, word: str | bytes) -> bool:
        return self._step(b"", word, State())[1] != 0

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        text = sentence if isinstance(sentence, bytes) else str.encode(sentence)  # The kernel would take any buffer.
        if _NUL in text:  # KenLM hands the text to C as one string if it has both marks, and otherwise word by word.
            text = (
                _up_to_a_nul(text)
                if bos and eos
                else b" ".join(_up_to_a_nul(word) or UNK.encode() for word in text.split())
            )
        try:
            return self._score_text(self._plan, text, bos, eos)
        except DamageError as error:
            raise OSError(self._finder.damaged(error)) from None

    def perplexity(self, sentence: str | bytes) -> float:
        return float(10 ** (-self.score(sentence) / (len(_words_of(sentence)) + 1)))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """Yields each word's score, the length of the n-gram that it is from, and whether the word is unknown."""
        state = State()
        if bos:
            self.BeginSentenceWrite(state)
        for word in _words_of(sentence):
            log_prob, word_id, matched = self._step(state._ids, word, state)
            yield log_prob, matched, word_id == 0
        if eos:
            log_prob, _, matched = self._step(state._ids, EOS, state)
            yield log_prob, matched, False

    def BeginSentenceWrite(self, state: State) -> None:
        state._ids = self._start

    def NullContextWrite(self, state: State) -> None:
        state._ids = b""

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        """Scores a word after `in_state`, and puts the context that follows it into `out_state`."""
        return self._step(in_state._ids, word, out_state)[0]

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        log_prob, word_id, matched = self._step(in_state._ids, word, out_state)
        return FullScoreReturn(log_prob, matched, word_id == 0)

    def _step(self, context: bytes, word: str | bytes, following: State) -> tuple[float, int, int]:
        """A word's score after these ids, its own id, and the matched length."""
        text = word if isinstance(word, bytes) else str.encode(word)
        try:
            log_prob, word_id, matched, remembered = self._score_word(
                self._plan, context, _up_to_a_nul(text) if _NUL in text else text
            )
        except DamageError as error:
            raise OSError(self._finder.damaged(error)) from None
        ids = context + word_id.to_bytes(_ID_BYTES, sys.byteorder)
        following._ids = ids[len(ids) - _ID_BYTES * remembered :]
        return log_prob, word_id, matched


class LanguageModel(Model):
    """KenLM's older name for `Model`."""


def _words_of(sentence: str | bytes) -> list[bytes]:
    return (sentence if isinstance(sentence, bytes) else str.encode(sentence)).split()


def _up_to_a_nul(text: bytes) -> bytes:
    return text.partition(b"\0")[0]
