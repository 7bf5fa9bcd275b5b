import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import write
from helpers.reference_models import arpa_of, log_prob, parse_arpa
from helpers.sample_models import SMALL_MODEL
from ngramdb import InputError, LanguageModel, Smoothing
from ngramdb.kaldi import FloatHolder, SequentialTableReader
from ngramdb.lm.kernels.arpa import parse_lines


def test_scoring_by_hand():
    model = LanguageModel.load(write("m.arpa", SMALL_MODEL.replace("\n", "\r\n")))
    scored = model.score_words("a -pau- b b a oov a z")
    assert scored.words == ["a", "b", "b", "a", "oov", "a", "z", "</s>"]
    assert scored.word_logprobs == pytest.approx([-0.2, -0.05, -0.75, -0.01, None, -0.5, -math.inf, -1])
    assert model.score(["a"]) == pytest.approx(-0.2 - 0.1 - 0.3)
    assert model.next_words("<s> a", 2) == [("b", pytest.approx(-0.05)), ("</s>", pytest.approx(-0.4))]
    assert model.next_words("never seen", 1) == [("a", -0.5)]


def test_the_report(run):
    write("m.arpa", SMALL_MODEL), write("t.txt", "a oov z\n\n<s> a </s>\n")
    assert run("ppl", "m.arpa", "t.txt").stdout == (
        "file t.txt: 2 sentences, 4 words, 1 OOVs\n1 zeroprobs, logprob= -1.8 ppl= 2.818383 ppl1= 7.943283\n"
    )
    assert run("ppl", "m.arpa", "-", stdin="oov").stdout.endswith("ppl= 10 ppl1= undefined\n")
    assert json.loads(run("ppl", "m.arpa", "t.txt", "--json").stdout)["ppl"] == pytest.approx(10 ** (1.8 / 4))
    assert run("ppl", "m.arpa", "t.txt", "--each", "sentence").stdout == "1\t-1.2\ta oov z </s>\n2\t-0.6\ta </s>\n"
    assert run("ppl", "m.arpa", "t.txt", "--each", "word").stdout.startswith("1\ta\t-0.2\n1\toov\t\n1\tz\t-inf\n")
    assert " 0 OOVs" in run("ppl", "m.arpa", "t.txt", "--unk", "b").stdout
    assert "3 sentences, 3 words" in run("ppl", "m.arpa", "-", "--weights", "last", stdin="a 3").stdout


@pytest.mark.parametrize("unk", ["<unk>", "<UNK>"])
def test_words_that_were_scored_as_unknown_are_reported_beside_the_report(run, unk):
    write("m.arpa", SMALL_MODEL.replace("-99 z", f"-2 {unk}")), write("t.txt", "a A\n")
    result = run("ppl", "m.arpa", "t.txt")
    assert "2 words, 0 OOVs\n0 zeroprobs, logprob= -3.55 " in result.stdout
    assert result.stderr == "the model took 1 of 2 words as unknown; without them, ppl= 3.981072\n"
    record = json.loads(run("ppl", "m.arpa", "t.txt", "--json").stdout)
    assert (record["unknown"], record["ppl_without_unknown"]) == (1, pytest.approx(10**0.6))


def test_prose_before_the_data_may_show_the_format(run):
    prose = "Beginning of data mark: \\data\\\nngram 1=nr\n\n\\1-grams:\np_1 wd_1\n\\2-grams:\n\n\\end\\\n"
    assert LanguageModel.load(write("m.arpa", prose + SMALL_MODEL)).score("a") == pytest.approx(-0.6)


@pytest.mark.parametrize("of_model", ["latin-1", "utf-8"])
def test_a_model_is_in_the_texts_encoding_or_in_utf8(run, of_model):
    model = SMALL_MODEL.replace(" b", " é").encode(of_model)
    write("t.txt", "é\n".encode("latin-1"))
    assert "0 OOVs" in run("ppl", "-", "t.txt", "--encoding", "latin-1", stdin=model).stdout


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"iARPA\n\n", "iARPA"),
        (b"qARPA 3 256 256 256\n", "qARPA"),
        (b"blmt 3 5 2 2\n\xff", "IRSTLM's binary"),
        (b"Qblmt 3 5 2 2\n\xff", "IRSTLM's binary"),
        (b"Trie Language Model\3\0", "Sphinx"),
        (b"\x11\0\0\0Darpa Trigram LM\0", "Sphinx"),
        (b"SRILM_BINARY_NGRAM_002\n", "SRILM's binary"),
    ],
)
def test_other_formats_are_named(run, start, name):
    assert name in run.fails("ppl", write("m", start + SMALL_MODEL.encode()), "-", stdin="a")


def test_ppl_reads_text_verbatim_by_flags_or_as_a_store_did(run):
    write("m.arpa", SMALL_MODEL), write("t.txt", "A\xa0b\n")
    run("count", "t.txt", "--lower")
    assert "1 words, 1 OOVs" in run("ppl", "m.arpa", "t.txt").stdout
    for flags in ["--lower"], ["--db", "ngrams.db"]:
        assert "2 words, 0 OOVs" in run("ppl", "m.arpa", "t.txt", *flags).stdout


def test_each_utterances_score_goes_to_a_table(run):
    run("ppl", write("m.arpa", SMALL_MODEL), "ark:" + write("text", "u1 a\nu2\n"), "--scores", "ark:s.ark")
    with SequentialTableReader("ark:s.ark", FloatHolder) as table:
        assert dict(table) == pytest.approx({"u1": -0.6, "u2": -1.5})
    assert run("ppl", "m.arpa", "ark:text", "--scores", "ark,t:-").stdout == "u1 -0.6 \nu2 -1.5 \n"


def test_a_model_scores_as_its_file_does(store):
    store.count_sentences(reference.zipfian(500))
    model = store.lm(Smoothing("good-turing", min_count=2))
    model.write("m.arpa.gz")
    loaded, entries = LanguageModel.load("m.arpa.gz"), parse_arpa(arpa_of(model))
    assert arpa_of(loaded) == arpa_of(model)
    for line in reference.zipfian(30, seed=5, vocabulary=20):
        marked = ("<s>", *line, "</s>")
        expected = sum(log_prob(entries, marked[max(0, end - 3) : end]) for end in range(2, len(marked) + 1))
        assert [loaded.score(line), model.score(line)] == pytest.approx([expected] * 2, abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\\end\\", "", "cut short"),
        ("\\data\\", "", "not an ARPA model"),
        ("ngram 2=2", "ngram 2=999999999999999", "declares"),
        ("ngram 3=2", "ngram 999999=2", "line 5"),
        ("-0.3 a </s>", "x a </s>", "line 16"),
        ("-0.3 a </s>", "nan a </s>", "line 16"),
        ("-0.3 a </s>", "-0.3 a", "line 16"),
        ("-0.3 a </s>", "-0.3 a q", "'q' has no 1-gram"),
        ("-0.3 a </s>", "-0.3 <s> a", "'<s> a' twice"),
    ],
)
def test_a_damaged_model(old, new, cause):
    with pytest.raises(InputError, match=cause):
        LanguageModel.load(write("m.arpa", SMALL_MODEL.replace(old, new)))


def test_a_form_feed_is_blank_before_a_line_and_a_letter_within_a_word():
    model = LanguageModel.load(write("m.arpa", SMALL_MODEL.replace("-1 </s>", "\f\n \v-1 </s>").replace(" z", " z\fz")))
    assert model.words == ["</s>", "<s>", "a", "b", "z\fz"]


@given(
    st.from_regex(
        r"[-+]?([0-9]{1,25}\.?[0-9]{0,25}|\.[0-9]{1,25})([eE][-+]?[0-9]{1,3})?|-(inf|INF|Infinity)", fullmatch=True
    )
    | st.text("-+.0e1infx", min_size=1, max_size=5)
)
@settings(max_examples=1000)
def test_numbers_are_read_as_python_reads_them(text):
    fault, _, _, logs, *_ = parse_lines(f"{text} a\n".encode(), 1, 1)
    try:
        with np.errstate(over="ignore"):
            expected = np.float32(float(text))
    except ValueError:
        assert fault
    else:
        assert (fault, logs[0, 0]) == (0, pytest.approx(expected, rel=0 if len(text) < 12 else 2e-7, abs=1e-44))
