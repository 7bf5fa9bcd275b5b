import math
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import EXAMPLE, write
from helpers.reference_models import METHODS, arpa_of, assert_normalised, assert_same_model, parse_arpa, smoothing_of
from ngramdb import NgramStore, RefusedError, Smoothing
from ngramdb.lm.formats.decimals import decimals


@pytest.mark.skipif(not shutil.which("lmplz"), reason="lmplz is not on PATH")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "cut_offs"), [(2, [0]), (3, [0]), (5, [0]), (3, [0, 0, 1]), (5, [0, 1, 2]), (3, [1, 1, 2]), (4, [2])]
)
def test_the_default_model_equals_lmplz(run, order, cut_offs):
    # The repeated line makes contexts whose unseen words get almost nothing.
    text = reference.text_of(reference.zipfian(20_000, vocabulary=50_000)) + "p q r\n" * 300_000
    command = ["lmplz", "-o", str(order), "-S", "100M", "--discount_fallback", "--prune", *map(str, cut_offs)]
    theirs = parse_arpa(subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout)
    theirs["<s>",] = (-99, theirs["<s>",][1])
    run("count", write("a.txt", text), "--order", order)
    min_count = ",".join(str(most + 1) for most in cut_offs)
    assert_same_model(parse_arpa(run("lm", "--min-count", min_count).stdout), theirs, 1e-4)


@settings(max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from([*"aaaabbcd", "<unk>", "<s>", "</s>", "-pau-"]), min_size=1), min_size=1),
    st.lists(
        st.builds(
            smoothing_of, st.sampled_from(METHODS), st.booleans(), st.integers(0, 3), st.sampled_from([0, 0.4, 1])
        ),
        min_size=1,
        max_size=4,
    ),
    st.fixed_dictionaries(
        {"predict_unk": st.booleans(), "like_srilm": st.booleans(), "vocab": st.sampled_from([None, ["a", "b", "q"]])}
    ),
    st.booleans(),
)
def test_every_context_sums_to_one(lines, smoothings, options, marks):
    with reference.new_store(order=4, sos=marks, eos=marks) as store:
        store.count_sentences(lines)
        assert_normalised(parse_arpa(arpa_of(store.lm(smoothings, order=len(smoothings), **options))))


@given(
    st.dictionaries(
        st.lists(st.sampled_from("abc"), min_size=3, max_size=3).map(tuple), st.floats(0.01, 3), min_size=1
    ),
    st.builds(Smoothing, st.sampled_from(["witten-bell", "absolute"]), st.booleans()),
)
def test_fractional_counts_without_their_suffixes_sum_to_one(counts, smoothing):
    with reference.new_store(fractional=True) as store:
        store.import_files(write("c", reference.as_text(counts)))
        store.sum()
        assert_normalised(parse_arpa(arpa_of(store.lm(smoothing))))


@pytest.mark.parametrize(
    ("smoothing", "unigram", "bigram"),
    [
        # Of 8 tokens in 4 types, 3 are "a"; there are 5 words. After "a" come 3 tokens in 2 types, 2 of them "b".
        (Smoothing("witten-bell"), 3 / 12 + 4 / 12 / 5, lambda p: 2 / 5 + 2 / 5 * p),
        (Smoothing("witten-bell", interpolate=False), 3 / 12, lambda p: 2 / 5),
        (Smoothing("absolute", discount=0.5), 2.5 / 8 + 2 / 8 / 5, lambda p: 1.5 / 3 + 1 / 3 * p),
    ],
)
def test_values_worked_by_hand(smoothing, unigram, bigram):
    with NgramStore(order=2) as store:
        store.count_sentences(["a b a b", "a c"])
        entries = parse_arpa(arpa_of(store.lm(smoothing)))
    assert 10 ** entries["a",][0] == pytest.approx(unigram, rel=1e-5)
    assert 10 ** entries["a", "b"][0] == pytest.approx(bigram(10 ** entries["b",][0]), rel=1e-5)


def test_a_large_vocabulary_gives_the_unknown_word_only_its_even_share():
    """What is left for it is far below the mass at which SRILM stops interpolating."""
    with NgramStore(order=1, sos=False, eos=False) as store:
        store.count_sentences([f"w{n}" for n in range(400_000)], [n % 7 + 1 for n in range(400_000)])
        smoothing = Smoothing("absolute", discount=0.7)
        left = 0.7 * 400_000 / store.info().totals[0].tokens
        assert store.lm(smoothing).score(["<unk>"]) == pytest.approx(math.log10(left / 400_002))
        assert store.lm(smoothing, like_srilm=True).score(["<unk>"]) == pytest.approx(math.log10(left / 2))


def test_a_model_does_not_depend_on_how_the_counts_arrived():
    lines = reference.zipfian(12_000, vocabulary=5000)
    with NgramStore("one.db") as one, NgramStore("two.db", memory=2**22) as two:
        one.count_sentences(lines)
        two.count_sentences(lines[6000:])
        two.count_sentences(lines[:6000])
        assert arpa_of(one.lm()) == arpa_of(two.lm())


def test_too_little_data_falls_back_in_one_line(run):
    run("count", "-", "--order", 9, stdin="a b\na c\nb\nc a\n")
    before = Path("ngrams.db").read_bytes()
    result = run("lm")
    assert result.stderr.count("\n") == 1
    assert "3, 4 used the fallback" in result.stderr
    assert max(map(len, parse_arpa(result.stdout))) == 4
    assert Path("ngrams.db").read_bytes() == before


def test_a_cut_off_goes_by_how_often_an_ngram_was_seen(run):
    run("count", write("a.txt", "a b c\n" * 3 + "d e\n"), "--order", 4)
    entries = parse_arpa(run("lm", "--min-count", "1,2").stdout)
    assert (("b", "c") in entries, ("d",) in entries, ("d", "e") in entries) == (True, True, False)
    assert entries == parse_arpa(run("lm", "--min-count", "1,2,2,2").stdout)
    assert_normalised(entries)
    assert ("d",) not in parse_arpa(run("lm", "--min-count", 2).stdout)
    assert ("d",) in parse_arpa(run("lm", "--min-count", 2, "--vocab", write("v", "a\nb\nc\nd\n")).stdout)
    assert_normalised(parse_arpa(run("lm", "--min-count", "2,1").stdout))
    assert "one for each" in run.fails("lm", "--min-count", "1,1,1,1,1")


def test_order_minimum_counts_and_vocabulary(run):
    run("count", EXAMPLE, "--order", 4)
    entries = parse_arpa(
        run("lm", "--order", 3, "--min-count", "1,1,3", "--vocab", write("v", "the\nboats\nzebra")).stdout
    )
    assert {key[0] for key in entries if len(key) == 1} == {"<s>", "</s>", "<unk>", "the", "boats", "zebra"}
    assert ("the", "boats", "<unk>") in entries
    assert ("<s>", "the", "boats") not in entries
    assert_normalised(entries)


@pytest.mark.parametrize("method", ["modified-kn", "kn", "good-turing"])
def test_counts_that_would_give_a_wrong_model_are_refused(run, method):
    def refusal(db):
        return run.fails("lm", "--db", db, "--smoothing", method)

    run("count", EXAMPLE)
    run("import", "-", "--db", "top.db", stdin=run("export", "--only-order", 3).stdout)
    assert "lower orders are missing" in refusal("top.db")
    assert "ngramdb sum" in run.fails("lm", "--db", "top.db", "--smoothing", "witten-bell")
    run("sum", "--db", "top.db")
    assert "re-summed" in refusal("top.db")
    run("import", "-", "--db", "cut.db", stdin=run("export", "--min-count", 2).stdout)
    assert "pruned" in refusal("cut.db")
    run("count", "-", "--float", "--weights", "first", "--db", "float.db", stdin="0.5 a b")
    assert "fractional" in refusal("float.db")
    run("prune", "--min-count", "1,1,2")
    assert "witten-bell" in refusal("ngrams.db")
    run("lm", "--smoothing", method, "--order", 2)
    for db in "top.db", "cut.db", "float.db", "ngrams.db":
        assert_normalised(parse_arpa(run("lm", "--db", db, "--smoothing", "witten-bell").stdout))


@pytest.mark.parametrize("marks", [{}, {"sos": False}, {"eos": False}])
def test_one_removed_ngram_is_noticed(marks):
    with NgramStore(**marks) as store:
        store.count_files(EXAMPLE)
        assert store.lm("kn").order == 3
        store.remove("one of the")
        with pytest.raises(RefusedError, match="3-grams are missing"):
            store.lm("kn")


def test_an_empty_store_has_no_model(store):
    store.count_sentences([])
    with pytest.raises(RefusedError, match="no counts"):
        store.lm()


@settings(max_examples=300)
@given(
    st.lists(
        st.floats(max_value=98, allow_nan=False, width=32)
        | st.sampled_from([-9.9999999, -1, -10, -1e-7, 0.5, -0.01, -0.001, 1e-4])
    )
)
def test_logarithms_are_written_with_seven_digits(values):
    logs = np.array(values, np.float32)
    for slot, value in zip(decimals(logs).tolist(), logs.tolist(), strict=True):
        text = slot[: slot[-1] - 1].decode()
        assert re.fullmatch(r"0|-?(0\.\d*[1-9]|[1-9]\d?(\.\d*[1-9])?)", text)
        assert float(text) == pytest.approx(max(value, -99), rel=6e-7, abs=5e-12)
        assert len(re.sub(r"\D", "", text).strip("0")) <= 7
