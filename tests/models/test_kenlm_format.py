"""KenLM's binary models: ours in its consumers, and theirs in ours."""

import gzip
import io
import os
import pickle
import re
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.consumers import HELD_OUT, TEXT, kenlm_scores
from helpers.reference import EXAMPLE, text_of, write, zipfian
from helpers.reference_models import METHODS, assert_same_model, assert_same_probs
from helpers.sample_models import SMALL_MODEL, entries_of, model_of, models
from ngramdb import InputError, LanguageModel, RefusedError, SettingsError, Smoothing
from ngramdb.base.strings import strings
from ngramdb.lm.kernels import sentences
from ngramdb.lm.kernels.plans import TABLES
from ngramdb.lm.lookups import Finder, hashes_of, word_table

needs_build_binary = pytest.mark.skipif(not shutil.which("build_binary"), reason="build_binary is not on PATH")


LAYOUTS = [{"format": "kenlm"}, {"format": "kenlm-trie"}, {"quantize": 16}]


def binary_of(model, layout=LAYOUTS[0]):
    model.write(stream := io.BytesIO(), **layout)
    return stream.getvalue()


def word_scores(model, lines=HELD_OUT):
    return [score for line in lines for score in model.score_words(line).word_logprobs]


def murmur(data):
    factor, mask = 0xC6A4A7935BD1E995, 2**64 - 1
    state, whole = len(data) * factor & mask, len(data) // 8 * 8
    for (block,) in struct.iter_unpack("<Q", data[:whole]):
        block = block * factor & mask
        state = (state ^ (block ^ block >> 47) * factor & mask) * factor & mask
    if data[whole:]:
        state = (state ^ int.from_bytes(data[whole:], "little")) * factor & mask
    state = (state ^ state >> 47) * factor & mask
    return state ^ state >> 47


@given(st.lists(st.text(max_size=30)))
def test_the_hash_of_a_word(words):
    assert hashes_of(strings(words)).tolist() == [murmur(word.encode()) for word in words]


def test_the_hashes_of_the_special_words():
    known = [
        sentences.BOS_HASH,
        sentences.EOS_HASH,
        sentences.PAUSE_HASH,
        sentences.UNK_HASH,
        sentences.CAPITAL_UNK_HASH,
    ]
    assert known == list(map(murmur, b"<s> </s> -pau- <unk> <UNK>".split()))


@given(st.sets(st.integers(1, 3000), max_size=700), st.integers(1, 50))
def test_a_table_finds_what_it_holds(keys, spare):
    hashes = np.array([*keys], np.uint64)
    finder = Finder(TABLES, word_table(hashes, hashes + 1, len(keys) + spare), 4000)
    assert finder.ids_of(np.arange(3001, dtype=np.uint64)).tolist() == [n + 1 if n in keys else -1 for n in range(3001)]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@given(models(), st.lists(st.lists(st.sampled_from([*"abcdefz", "<s>", "</s>", "<unk>"]), max_size=8), max_size=9))
def test_a_binary_model_scores_as_the_model_that_it_was_made_from(layout, model, lines):
    binary = LanguageModel.load(write(f"{os.urandom(4).hex()}.bin", binary_of(model, layout)))
    assert (binary.order, binary.words) == (model.order, model.words)
    assert word_scores(binary, lines) == pytest.approx(word_scores(model, lines), abs=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS[1:], ids=str)
@given(models())
def test_a_trie_is_listed_back_into_arpa(layout, model):
    trie = LanguageModel.load(write(f"{os.urandom(4).hex()}.trie", binary_of(model, layout)))
    ours, listed = entries_of(model), entries_of(trie)
    assert_same_model({ngram: listed[ngram] for ngram in ours}, ours, 1e-6)
    assert_same_probs(listed, ours)  # The suffixes that were put in change nothing.


def test_the_tools_take_a_trie(run):
    model = model_of(TEXT, order=4)
    model.write("m.arpa")
    run("model", "convert", "m.arpa", "-o", "m.trie")
    for job in ["convert", "--format", "arpa"], ["prune", "--max-ngrams", 900], ["restrict", "--order", 2], ["mix"]:
        assert run("model", *job, "m.trie").stdout == run("model", *job, "m.arpa").stdout != ""
    assert run("model", "sample", "m.trie", "--seed", 1).stdout == run("model", "sample", "m.arpa", "--seed", 1).stdout
    assert LanguageModel.load("m.trie").next_words("w1 w0") == LanguageModel.load("m.arpa").next_words("w1 w0")


def test_quantising_makes_a_small_file_that_scores_nearly_the_same(run):
    text = write("t", text_of(zipfian(4000, vocabulary=500)))
    for name, *flags in ["m.bin"], ["m.trie"], ["8.bin", "--quantize", 8]:
        run("lm", "--text", text, "-o", name, *flags)
    probing, trie, quantised = (Path(name).stat().st_size for name in ("m.bin", "m.trie", "8.bin"))
    assert quantised < trie * 0.6 < probing / 3
    assert LanguageModel.load("8.bin").ppl(text).ppl == pytest.approx(LanguageModel.load("m.bin").ppl(text).ppl, 0.01)
    for flags in ["--format", "kenlm"], ["--format", "arpa"], ["-o", "m.arpa"]:
        assert "kenlm-trie" in run.fails("lm", "--text", text, "--quantize", 8, *flags)
    with pytest.raises(SettingsError, match="between 2 and 25"):
        LanguageModel.load("m.trie").write("bad.trie", quantize=1)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_any_order_is_written_and_read(layout, caplog):
    model = model_of([line * 3 for line in TEXT[:60]], "witten-bell", order=12)
    binary = LanguageModel.load(write("m.bin", binary_of(model, layout)))
    assert "KENLM_MAX_ORDER=12" in caplog.text
    lines = [line * 2 for line in HELD_OUT]
    assert (binary.order, word_scores(binary, lines)) == (12, pytest.approx(word_scores(model, lines), abs=1e-5))


@pytest.mark.parametrize("order", range(1, 7))
@pytest.mark.slow
def test_the_kenlm_module_scores_it_as_the_arpa_file(store, order):
    all_models = [
        model_of(TEXT, Smoothing(method, min_count=least), order=order)
        for method in [*METHODS, "additive"]
        for least in (0, 2)
    ]
    other = model_of(zipfian(300, 5), order=2, predict_unk=False)
    for model in *all_models, all_models[0].prune(1e-4), LanguageModel.mix([all_models[0], other]), other:
        model.write("m.arpa")
        for layout in LAYOUTS:
            model.convert("m.bin", **layout)
            assert kenlm_scores("m.bin") == pytest.approx(kenlm_scores("m.arpa"), rel=1e-6, abs=1e-6)


def test_missing_contexts_and_suffixes_are_put_in():
    for model in model_of(TEXT, order=4).prune(1e-4, like_srilm=True), LanguageModel.load(write("m", SMALL_MODEL)):
        lines = [*HELD_OUT, ["b", "b", "a"], ["a", "b"]]
        binary = LanguageModel.load(write("m.bin", binary_of(model)))
        assert word_scores(binary, lines) == pytest.approx(word_scores(model, lines), abs=1e-5)
    write("m.bin", binary_of(model := model_of(TEXT, order=4).prune(1e-4, like_srilm=True)))
    assert kenlm_scores("m.bin") == pytest.approx(word_scores(model), abs=1e-5)


def test_pyctcdecode_decodes_with_it():
    pytest.importorskip("kenlm")
    decoding = pytest.importorskip("pyctcdecode")
    model = model_of([["the", "boat"]] * 9 + [["a", "coat"], ["the", "bat"]], "witten-bell")
    labels = ["", *" abcehot"]
    frames = np.full((8, len(labels)), 1e-4)
    frames[range(8), [labels.index(letter) for letter in "the coat"]] = 0.55
    frames[4, labels.index("b")] = 0.45
    assert decoding.build_ctcdecoder(labels).decode(np.log(frames)) == "the coat"
    decoder = decoding.build_ctcdecoder(labels, write("m.bin", binary_of(model)), ["the", "a", "boat", "coat", "bat"])
    assert decoder.decode(np.log(frames)) == "the boat"


@needs_build_binary
@pytest.mark.parametrize(
    "flags", [[], ["-p", "1.1"], ["-v"], ["trie"], ["-q", "18", "-b", "17", "trie"], ["-a", "3", "-v", "trie"]]
)
@pytest.mark.parametrize("predict_unk", [True, False])
def test_what_build_binary_wrote(flags, predict_unk):
    model = model_of(TEXT, order=4, predict_unk=predict_unk)
    model.write("m.arpa")
    subprocess.run(["build_binary", *flags, "m.arpa", "m.bin"], capture_output=True, check=True)
    assert word_scores(LanguageModel.load("m.bin")) == pytest.approx(word_scores(model), abs=1e-5)


@needs_build_binary
@pytest.mark.parametrize("order", [2, 3, 5])
@pytest.mark.parametrize("predict_unk", [True, False])
def test_we_write_the_bytes_of_build_binary(order, predict_unk):
    model_of(TEXT, order=order, predict_unk=predict_unk).write("m.arpa")
    for layout, flags in zip(
        [*LAYOUTS, {"quantize": 4}], ["", "trie", "-a 255 -q 16 trie", "-a 255 -q 4 trie"], strict=True
    ):
        subprocess.run(["build_binary", *flags.split(), "m.arpa", "m.bin"], capture_output=True, check=True)
        assert binary_of(LanguageModel.load("m.arpa"), layout) == Path("m.bin").read_bytes(), flags


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("-1 </s>", "0.5 </s>", "above 1"), ("</s>", "end", "lacks </s>"), (" z", " <UNK>", "both")],
)
def test_a_model_that_the_format_cannot_hold(run, old, new, cause):
    model = SMALL_MODEL.replace(" b", " <unk>").replace(old, new)
    assert cause in run.fails("model", "convert", write("m", model), "-o", "m.bin")
    assert not Path("m.bin").exists()


def test_the_commands(run):
    run("count", EXAMPLE)
    run("lm", "-o", "m.arpa")
    data = run("lm", "--format", "kenlm").stdout_bytes
    assert run("model", "convert", "m.arpa").stdout_bytes[:200] == data[:200]
    text, names = (
        write("t", "the boats\nthe zebra came\n"),
        ["m.arpa", write("m.bin", data), write("m.gz", gzip.compress(data))],
    )
    for flags in [], ["--order", 2]:
        assert len({run("ppl", name, text, *flags).stdout[:66] for name in [*names, "cat m.bin |"]}) == 1
    assert len({run("ngram", "-lm", name, "-ppl", text, "-debug", 2).stdout.count("[2gram]") for name in names}) == 1
    for job in ["prune", "--low-probs"], ["mix"], ["restrict", "--order", 1], ["sample"], ["convert"]:
        assert "only their hashes" in run.fails("model", *job, "m.bin")
    with pytest.raises(RefusedError, match="next_words"):
        LanguageModel.load("m.bin").next_words("the")


@pytest.mark.parametrize("layout", [*LAYOUTS[:2], {"quantize": 2}], ids=str)
def test_a_file_that_is_cut_off_anywhere(layout):
    data = binary_of(LanguageModel.load(write("m", SMALL_MODEL)), layout)
    for size in range(len(data)):
        with pytest.raises(InputError):
            LanguageModel.load(write("m.bin", data[:size]))


def test_a_table_without_a_free_slot_is_no_hang():
    data = binary_of(model := model_of(TEXT))
    words, top_table = data.rindex(b"<unk>\0"), model.sizes[-1] * 3 // 2 * 12
    model = LanguageModel.load(write("m.bin", data[: words - top_table] + b"\1" * top_table + data[words:]))
    for score in lambda: model.ppl(write("t", text_of(HELD_OUT))), lambda: model.score("w0 w0 w0"):
        with pytest.raises(InputError, match=r"m\.bin is damaged .*no free slot"):
            score()


@needs_build_binary
def test_a_pruned_model_whose_suffixes_build_binary_fills_in():
    model = model_of(zipfian(20_000, vocabulary=2000))
    model.write("m.arpa")
    head, bigrams, trigrams = re.split(r"\\[23]-grams:\n", Path("m.arpa").read_text())
    contexts = {line.split("\t")[1].rpartition(" ")[0] for line in trigrams.splitlines()[:-2:3]}
    lines = [
        line for at, line in enumerate(bigrams.splitlines()[:-1]) if at % 20 > 10 or line.split("\t")[1] in contexts
    ]
    kept = trigrams.splitlines()[:-2:3]
    head = re.sub(r"2=\d+\nngram 3=\d+", f"2={len(lines)}\nngram 3={len(kept)}", head)
    write("m.arpa", "\n".join([head + "\\2-grams:", *lines, "\n\\3-grams:", *kept, "\n\\end\\\n"]))
    subprocess.run(["build_binary", "-p", "1.2", "m.arpa", "m.bin"], capture_output=True, check=True)
    text = write("t", text_of(zipfian(5000, 1, vocabulary=2000)))
    assert LanguageModel.load("m.bin").ppl(text).logprob == pytest.approx(
        LanguageModel.load("m.arpa").ppl(text).logprob
    )


def test_pyctcdecode_finds_every_word_of_a_pruned_model():
    language_model = pytest.importorskip("pyctcdecode.language_model")
    (model := model_of(TEXT).prune(max_ngrams=300)).write("m.arpa")
    assert len(language_model.load_unigram_set_from_arpa("m.arpa")) == model.sizes[0]


@pytest.mark.parametrize("layout", [*LAYOUTS, {"format": "arpa"}], ids=str)
def test_a_model_is_pickled_after_it_has_scored(layout):
    model = LanguageModel.load(write("m.bin", binary_of(model_of(TEXT), layout)))
    expected, pickled = (word_scores(model), model.score("w1 w2")), pickle.dumps(model)
    del model
    copy = pickle.loads(pickled)
    assert (word_scores(copy), copy.score("w1 w2")) == expected


@pytest.mark.parametrize(("bigrams", "expected"), [("", -3.0), ("-0.25 <s> a -2\n", -3.75)])
def test_back_off_weights_below_an_empty_order(bigrams, expected):
    sizes = f"ngram 1=3\nngram 2={bool(bigrams):d}\nngram 3=0\n"
    sections = f"\\1-grams:\n-99 <s> -1\n-0.5 a -1\n-0.5 </s>\n\\2-grams:\n{bigrams}\\3-grams:\n"
    model = LanguageModel.load(write("m.arpa", f"\\data\\\n{sizes}{sections}\\end\\\n"))
    for number, layout in enumerate(LAYOUTS):
        assert (
            model.score("a") == LanguageModel.load(write(f"{number}", binary_of(model, layout))).score("a") == expected
        )


@pytest.mark.parametrize(("name", "start"), [("b.arpa", b"\\data"), ("b.LM", b"\\data"), ("b.bin", b"mmap")])
def test_convert_goes_by_the_name_of_the_output(run, name, start):
    run("model", "convert", write("a.arpa", SMALL_MODEL), "-o", name)
    assert Path(name).read_bytes().lstrip().startswith(start)
