"""One sentence, many at once and whole files all get the same scores."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.consumers import HELD_OUT, TEXT
from helpers.reference import text_of, write
from helpers.reference_models import log_prob
from helpers.sample_models import entries_of, model_of, models
from ngramdb import InputError, LanguageModel, TextReader

lines = st.lists(st.sampled_from([*"abcdAz", "<s>", "</s>", "<unk>", "-pau-"]), max_size=6)


@given(
    models(),
    st.lists(lines, max_size=6),
    st.fixed_dictionaries({name: st.booleans() for name in ("sos", "eos", "lower")}),
)
def test_all_ways_to_score_agree(model, sentences, settings):
    model.write("m.arpa")
    model = LanguageModel.load("m.arpa", TextReader(aliases={"z": "b"}, **settings))
    texts = [" ".join(sentence) for sentence in sentences]
    alone, many = list(map(model.score_words, texts)), model.score_many(texts)
    table = write("t", "".join(f"1 {text}\n" for text in texts))
    in_file = [own for block in model.score_files(f"ark:{table}") for own in block]
    assert [own[2:] for own in alone] == [own[2:] for own in in_file]
    assert many.logprob.tolist() == pytest.approx([own.logprob for own in alone]) == list(map(model.score, texts))
    assert many.tokens.tolist() == [sum(own not in (None, -math.inf) for own in one.word_logprobs) for one in alone]


@pytest.mark.parametrize(
    "column",
    [
        list,
        iter,
        np.array,
        pa.array,
        pd.Series,
        pl.Series,
        lambda texts: pa.chunked_array([texts[:1], texts[1:]]),
        lambda texts: pd.Series(texts, dtype=object),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pl.Series(texts, dtype=pl.Categorical),
    ],
)
def test_any_column(column):
    model = model_of(TEXT)
    scores = model.score_many(column(["w0 w1", None, "zebra\nw0"]))
    expected = [model.score("w0 w1"), math.nan, model.score("zebra w0")]
    assert scores.logprob.tolist() == pytest.approx(expected, nan_ok=True)
    assert (scores.tokens.tolist(), scores.unknown.tolist()) == ([3, 0, 3], [0, 0, 1])
    assert scores.ppl[0] == pytest.approx(10 ** (-expected[0] / 3))


@pytest.mark.parametrize("wrong", ["a b", [1], pa.array([1]), pl.DataFrame({"a": ["b"]}), ["\ud800"], ["a\0"], 5])
def test_what_is_no_column_of_text(wrong):
    with pytest.raises(InputError):
        model_of(TEXT[:9]).score_many(wrong)


def test_many_blocks_and_a_pickled_model():
    model, texts = pickle.loads(pickle.dumps(model_of(TEXT))), text_of(HELD_OUT).splitlines()
    assert model.score_many(texts * 2000).logprob[-len(texts) :].tolist() == pytest.approx(
        list(map(model.score, texts))
    )
    assert model.score_many([]).logprob.tolist() == []


@given(models(), st.lists(st.sampled_from([*"abcdz", "<s>"]), max_size=5), st.integers(0, 9))
def test_the_next_words(model, context, n):
    entries = entries_of(model)
    known = tuple(word if (word,) in entries else "<unk>" for word in context)[-model.order + 1 :][: model.order - 1]
    logs = [log_prob(entries, known + word) for word in entries if len(word) == 1]
    best = model.next_words(context, n)
    assert [log for _, log in best] == pytest.approx(
        sorted((log for log in logs if log > -90), reverse=True)[:n], abs=1e-5
    )
    assert [log for _, log in best] == pytest.approx([log_prob(entries, (*known, word)) for word, _ in best], abs=1e-5)


def test_the_next_words_after_a_context_that_has_taken_the_likeliest():
    model = model_of(TEXT, "good-turing")
    entries = entries_of(model)
    for context in ("w0",), ("w0", "w0"), ("<s>", "w9"):
        logs = sorted((log_prob(entries, context + word) for word in entries if len(word) == 1), reverse=True)
        assert [log for _, log in model.next_words(context, 150)] == pytest.approx(logs[:150], abs=1e-5)


def test_a_lone_surrogate():
    with pytest.raises(InputError, match="Unicode"):
        model_of(TEXT).score("a \ud800")
