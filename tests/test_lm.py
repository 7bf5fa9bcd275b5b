import gzip
import json
import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import EXAMPLE, write
from reference_models import METHODS, arpa_of, assert_normalised, assert_same_model, log_prob, parse_arpa

from ngramdb import InputError, LanguageModel, NgramStore, RefusedError, Smoothing
from ngramdb.kaldi import FloatHolder, SequentialTableReader
from ngramdb.lm.decimals import decimals

REFERENCE_MODELS = reference.ROOT.parent / "shared" / "reference-models"
SMALL_MODEL = """made by hand
\\data\\
ngram 1=5
ngram 2=2
ngram 3=2

\\1-grams:
-99 <s> -0.5
-1 </s>
-0.5 a -0.25
-0.75 b
-99 z

\\2-grams:
-0.2 <s> a -0.1
-0.3 a </s>

\\3-grams:
-0.05 <s> a b
-0.01 b b a

\\end\\
"""


@pytest.mark.skipif(not REFERENCE_MODELS.is_dir(), reason="the reference models are not beside the checkout")
@pytest.mark.parametrize(
    ("model", "flags"),
    [
        ("republic.arpa.gz", "-order 3 -text republic.txt.gz"),
        ("dickens.arpa", "-order 3 -text dickens.txt -vocab dickens.vocab -unk -ukndiscount -interpolate -gt3min 1"),
        ("tiny.arpa", "-order 5 -text tiny.txt -ukndiscount -interpolate -gt3min 1 -gt4min 1 -gt5min 1"),
    ],
)
def test_models_that_srilm_wrote(run, monkeypatch, model, flags):
    monkeypatch.chdir(REFERENCE_MODELS)
    data = Path(model).read_bytes()
    theirs = parse_arpa((gzip.decompress(data) if model.endswith(".gz") else data).decode())
    assert_same_model(parse_arpa(run("ngram-count", *flags.split(), "-lm", "-").stdout), theirs, 1e-5)


@pytest.mark.skipif(not shutil.which("lmplz"), reason="lmplz is not on PATH")
@pytest.mark.parametrize("order", [2, 3, 5])
def test_the_default_model_equals_lmplz(run, order):
    # The repeated line makes contexts whose unseen words get almost nothing.
    text = reference.text_of(reference.zipfian(20_000, vocabulary=50_000)) + "p q r\n" * 300_000
    command = ["lmplz", "-o", str(order), "-S", "100M", "--discount_fallback"]
    theirs = parse_arpa(subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout)
    theirs["<s>",] = (-99, theirs["<s>",][1])
    run("count", write("a.txt", text), "--order", order)
    assert_same_model(parse_arpa(run("lm").stdout), theirs, 1e-4)


@settings(max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from([*"aaaabbcd", "<unk>", "<s>", "</s>", "-pau-"]), min_size=1), min_size=1),
    st.lists(
        st.builds(Smoothing, st.sampled_from(METHODS), st.booleans(), st.integers(0, 3), st.sampled_from([0, 0.4, 1])),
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
    st.lists(st.floats(max_value=98, allow_nan=False, width=32) | st.sampled_from([-9.9999999, -1, -10, -1e-7, 0.5]))
)
def test_logarithms_are_written_with_seven_digits(values):
    logs = np.array(values, np.float32)
    texts, chosen = decimals(logs, "\t", "\n")
    for text, value in zip(texts.take(chosen).to_pylist(), logs.tolist(), strict=True):
        assert re.fullmatch(r"\t-?(0|[1-9]\d?)(\.\d*[1-9])?\n", text)
        assert float(text) == pytest.approx(max(value, -99), rel=6e-7, abs=1e-12)
        assert len(re.sub(r"\D", "", text).strip("0")) <= 7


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
    assert result.stderr == "1 of the 2 words were scored as the unknown word; without them, ppl= 3.981072\n"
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


class TestNgramCount:
    @pytest.fixture(autouse=True)
    def temporary_files_here(self, tmp_path, monkeypatch):
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def test_counts_go_to_stdout_and_no_store_stays(self, run):
        result = run(
            "ngram-count", "-text", "-", "-order", 1, "-tolower", "-no-eos", "-sort", "-debug", 2, stdin="A\xa0B"
        )
        assert result.stdout == "<s>\t1\na\xa0b\t1\n"
        assert os.listdir() == []

    def test_every_output(self, run):
        write("t", "2 a b\n"), write("v", "a\nq\n")
        flags = "-text t -text-has-weights -vocab v -map-unk <UNK> -write1 one -write c -write-order 3 -write-vocab w"
        assert run("ngram-count", *flags.split(), "-write-binary", "b").stdout == ""
        assert Path("one").read_text() == "</s>\t2\n<UNK>\t2\n<s>\t2\na\t2\n"
        assert Path("c").read_text() == "<s> a <UNK>\t2\na <UNK> </s>\t2\n"
        assert Path("w").read_text() == "-pau-\n</s>\n<UNK>\n<s>\na\nq\n"
        assert (
            run("ngram-count", "-read", "b", "-recompute", "-write1", "-").stdout == "</s>\t0\n<UNK>\t0\n<s>\t2\na\t2\n"
        )

    def test_filters_apply_to_count_files_only(self, run):
        write("c", "a 1\nb 2\nx 4\n"), write("only", "a 9\nx 9\n"), write("v", "a\nb\n"), write("t", "b x\n")
        flags = "-order 1 -no-sos -no-eos -read c -intersect only -vocab v -limit-vocab -text t"
        assert run("ngram-count", *flags.split()).stdout == "<unk>\t1\na\t1\nb\t1\n"

    def test_a_method_for_one_order_beats_the_general_one(self, run, store):
        store.count_files(EXAMPLE)
        smoothings = [
            Smoothing("witten-bell", False),
            Smoothing("absolute", True, discount=0.3),
            Smoothing("witten-bell", False, 2),
        ]
        flags = "-wbdiscount -cdiscount2 0.3 -interpolate2 -lm -"
        expected = arpa_of(store.lm(smoothings, predict_unk=False, like_srilm=True))
        assert run("ngram-count", "-text", EXAMPLE, *flags.split()).stdout == expected

    @pytest.mark.parametrize(
        ("flags", "cause"),
        [
            ("-maxent", "-maxent"),
            ("-prune 1e-7", "-prune"),
            ("-kn", "-kn "),
            ("-order", "needs a value"),
            ("-order x", "'x'"),
            ("-kndiscount -wbdiscount", "at once"),
        ],
    )
    def test_what_we_lack_is_refused_by_name(self, run, flags, cause):
        assert cause in run.fails("ngram-count", "-text", EXAMPLE, *flags.split(), status=2)
