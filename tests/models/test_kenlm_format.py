"""KenLM's binary models: ours in its consumers, and theirs in ours."""

import gzip
import io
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
from helpers.reference_models import METHODS
from helpers.sample_models import SMALL_MODEL, model_of, models
from ngramdb import InputError, LanguageModel, RefusedError, Smoothing
from ngramdb.base.strings import strings
from ngramdb.lm.probing import ProbingTable
from ngramdb.lm.word_index import WORD_ENTRY, hashes_of

needs_build_binary = pytest.mark.skipif(not shutil.which("build_binary"), reason="build_binary is not on PATH")


def binary_of(model):
    model.write(stream := io.BytesIO(), "kenlm")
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


@given(st.sets(st.integers(1, 3000), max_size=700), st.integers(1, 50), st.sampled_from([3, 3000]))
def test_a_table_finds_what_it_holds(keys, spare, asked):
    entries = np.array([(key, key + 1) for key in keys], WORD_ENTRY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ngramdb.lm.probing._ENTRIES_A_PIECE", 7)
        table = ProbingTable.holding(entries, 3 * len(keys) // 2 + spare)
    found, is_found = table.find(np.arange(1, asked + 1, dtype=np.uint64))
    assert found["id"][is_found].tolist() == sorted(key + 1 for key in keys if key <= asked)


@given(models(), st.lists(st.lists(st.sampled_from([*"abcdefz", "<s>", "</s>", "<unk>"]), max_size=8), max_size=9))
def test_a_binary_model_scores_as_the_model_that_it_was_made_from(model, lines):
    binary = LanguageModel.load(write("m.bin", binary_of(model)))
    assert binary.order == model.order
    assert word_scores(binary, lines) == pytest.approx(word_scores(model, lines), abs=1e-5)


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
        model.convert("m.bin", "kenlm")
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
@pytest.mark.parametrize("flags", [[], ["-p", "1.1"], ["-v"]])
@pytest.mark.parametrize("predict_unk", [True, False])
def test_what_build_binary_wrote(flags, predict_unk):
    model = model_of(TEXT, order=4, predict_unk=predict_unk)
    model.write("m.arpa")
    subprocess.run(["build_binary", *flags, "m.arpa", "m.bin"], capture_output=True, check=True)
    assert word_scores(LanguageModel.load("m.bin")) == pytest.approx(word_scores(model), abs=1e-5)


@needs_build_binary
@pytest.mark.parametrize("flags", [["trie"], ["-q", "8", "trie"], ["-a", "22", "trie"]])
def test_other_layouts_are_named(flags):
    model_of(TEXT).write("m.arpa")
    subprocess.run(["build_binary", *flags, "m.arpa", "m.bin"], capture_output=True, check=True)
    with pytest.raises(InputError, match="trie layout"):
        LanguageModel.load("m.bin")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("-1 </s>", "0.5 </s>", "above 1"), ("</s>", "end", "lacks </s>"), (" z", " <UNK>", "both")],
)
def test_a_model_that_the_format_cannot_hold(run, old, new, cause):
    model = SMALL_MODEL.replace(" b", " <unk>").replace(old, new)
    assert cause in run.fails("model", "convert", write("m", model), "-o", "m.bin")
    assert "above 6" in run.fails("lm", "--text", EXAMPLE, "--order", 7, "--format", "kenlm", "-o", "m.bin")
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


def test_a_file_that_is_cut_off_anywhere():
    data = binary_of(LanguageModel.load(write("m", SMALL_MODEL)))
    for size in range(len(data)):
        with pytest.raises(InputError):
            LanguageModel.load(write("m.bin", data[:size]))


def test_a_table_without_a_free_slot_is_no_hang():
    data = binary_of(model_of(TEXT))
    words = data.rindex(b"<unk>\0")
    model = LanguageModel.load(write("m.bin", data[: words - 10**5] + b"\1" * 10**5 + data[words:]))
    with pytest.raises(InputError, match="no free slot"):
        model.ppl(write("t", text_of(HELD_OUT)))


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


def test_a_table_with_more_entries_than_its_header_says():
    entries = np.zeros(14_000, WORD_ENTRY)
    entries["key"] = np.random.default_rng(0).integers(1, 2**63, len(entries), np.uint64)
    table = ProbingTable(ProbingTable.holding(entries, 15_000).slots, 5000, may_have_more=True)
    assert (table.find(entries["key"])[1].all(), table.find(entries["key"] + np.uint64(1))[1].any()) == (True, False)


def test_pyctcdecode_finds_every_word_of_a_pruned_model():
    language_model = pytest.importorskip("pyctcdecode.language_model")
    (model := model_of(TEXT).prune(max_ngrams=300)).write("m.arpa")
    assert len(language_model.load_unigram_set_from_arpa("m.arpa")) == model.sizes[0]


def test_a_pickled_binary_model():
    model = LanguageModel.load(write("m.bin", binary_of(model_of(TEXT))))
    assert word_scores(pickle.loads(pickle.dumps(model))) == word_scores(model)


@pytest.mark.parametrize(("bigrams", "expected"), [("", -3.0), ("-0.25 <s> a -2\n", -3.75)])
def test_back_off_weights_below_an_empty_order(bigrams, expected):
    sizes = f"ngram 1=3\nngram 2={bool(bigrams):d}\nngram 3=0\n"
    sections = f"\\1-grams:\n-99 <s> -1\n-0.5 a -1\n-0.5 </s>\n\\2-grams:\n{bigrams}\\3-grams:\n"
    model = LanguageModel.load(write("m.arpa", f"\\data\\\n{sizes}{sections}\\end\\\n"))
    assert model.score("a") == LanguageModel.load(write("m.bin", binary_of(model))).score("a") == expected


@pytest.mark.parametrize(("name", "start"), [("b.arpa", b"\\data"), ("b.LM", b"\\data"), ("b.bin", b"mmap")])
def test_convert_goes_by_the_name_of_the_output(run, name, start):
    run("model", "convert", write("a.arpa", SMALL_MODEL), "-o", name)
    assert Path(name).read_bytes().lstrip().startswith(start)
