"""A model is the same however little memory it is made in."""

import io
import os
import pickle
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import EXAMPLE, write
from helpers.reference_models import METHODS, arpa_of, assert_normalised, parse_arpa, smoothing_of
from ngramdb import LanguageModel, NgramStore, RefusedError, Smoothing

TINY = 2**12
"""Pieces of 2 n-grams, shards of 42, and nearly every column on disk."""
SMALL = 2**16

_chance = random.Random(0)
TEXTS = {
    "words": reference.zipfian(60, vocabulary=80),
    "characters": [list("_".join(line.split())) for line in EXAMPLE.read_text().splitlines()],
    "phones": [_chance.choices(["AA", "B", "K", "T", "IY"], k=12) for _ in range(40)],
    "one word dominates": [_chance.choices(["the", *map(str, range(50))], [200, *[1] * 50], k=15) for _ in range(40)],
}


def bytes_of(model, model_format):
    stream = io.BytesIO()
    model.write(stream, model_format)
    return stream.getvalue()


def outcome(memory, *arguments, threads=None, **options):
    """The store's model in both formats, or the reason why it has none."""
    with NgramStore(memory=memory, threads=threads) as store:
        try:
            model = store.lm(*arguments, **options)
        except RefusedError as error:
            return str(error)
    return arpa_of(model), bytes_of(model, "kenlm")


def test_ten_lines_have_many_shards():
    stages = Counter()
    model = LanguageModel.from_text(EXAMPLE, order=4, memory=TINY, progress=lambda stage, *_: stages.update([stage]))
    assert arpa_of(model) == arpa_of(LanguageModel.from_text(EXAMPLE, order=4))
    assert min(stages["linking 3-grams"], stages["linking 4-grams"]) >= 3
    assert min(stages["estimating 4-grams"], stages["writing 4-grams"]) > 30


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"smoothing": Smoothing(min_count=2)},
        {"smoothing": Smoothing("good-turing", min_count=2), "like_srilm": True, "predict_unk": False},
        {"smoothing": "witten-bell", "vocab": ["the", "e", "_", "t", "AA", "B", "w1", "w2", "w3", "never"]},
        {"prune": 1e-4},
        {"max_ngrams": 200},
    ],
    ids=str,
)
def test_the_same_bytes_whatever_the_memory_and_the_threads(text, options):
    with NgramStore(order=5) as store:
        store.count_sentences(TEXTS[text])
    expected = outcome(2**30, **options)
    assert isinstance(expected, tuple)
    assert outcome(2**14, threads=1, **options) == outcome(SMALL, threads=2, **options) == expected


@settings(max_examples=settings().max_examples * 2)
@given(
    st.dictionaries(
        st.lists(st.sampled_from([*"abcde", "<s>", "</s>", "<unk>"]), min_size=1, max_size=4).map(tuple),
        st.sampled_from([1, 1, 2, 3, 2**40]),
        min_size=1,
        max_size=60,
    ),
    st.builds(smoothing_of, st.sampled_from(METHODS), st.booleans(), st.integers(0, 3), st.sampled_from([0, 0.4])),
    st.fixed_dictionaries(
        {
            "predict_unk": st.booleans(),
            "like_srilm": st.booleans(),
            "force": st.booleans(),
            "vocab": st.sampled_from([None, ["a", "b", "q"]]),
            "max_ngrams": st.sampled_from([None, 20]),
        }
    ),
)
def test_any_counts_give_the_same_model_or_the_same_refusal(counts, smoothing, options):
    Path("ngrams.db").unlink(missing_ok=True)
    with NgramStore(order=4) as store:
        store.import_files(write("c", reference.as_text(counts)))
        store.sum(force=True)
    assert outcome(2**10, smoothing, **options) == outcome(2**30, smoothing, **options)


@pytest.mark.parametrize("marks", [{}, {"eos": False}, {"sos": False, "eos": False}])
def test_one_removed_ngram_is_noticed_in_its_shard(marks):
    with NgramStore(order=4, **marks) as store:
        store.count_files(EXAMPLE)
        assert isinstance(outcome(TINY), tuple)
        store.remove("one of the")
    assert "3-grams are missing" in outcome(TINY)


def test_a_store_in_parts():
    with NgramStore("folder", parts=3, order=4, memory=2**18) as parts, NgramStore(order=4) as whole:
        for store in parts, whole:
            store.count_sentences(TEXTS["words"])
        with NgramStore("folder", memory=TINY) as short_of_memory:
            assert arpa_of(short_of_memory.lm()) == arpa_of(whole.lm())


def test_a_model_on_disk_can_be_scored_pickled_and_pruned():
    small, large = (LanguageModel.from_text(EXAMPLE, memory=memory) for memory in (TINY, 2**30))
    assert (small.order, small.sizes) == (large.order, large.sizes)
    copy = pickle.loads(pickle.dumps(small))
    assert copy.score("one of the boats") == small.score("one of the boats") == large.score("one of the boats")
    assert arpa_of(copy) == arpa_of(small) == arpa_of(large)
    for tool in {"threshold": 1e-3}, {"low_probs": True}, {"max_ngrams": 200, "history": large}:
        assert arpa_of(small.prune(**tool)) == arpa_of(large.prune(**tool))
    assert arpa_of(LanguageModel.mix([small, large.prune(1e-3)])) == arpa_of(
        LanguageModel.mix([large, large.prune(1e-3)])
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_processes_write_one_model_at_once():
    write("a.txt", reference.text_of(reference.zipfian(500)))
    model, children = LanguageModel.from_text("a.txt", memory=SMALL), []
    for number in range(3):
        if not (child := os.fork()):
            try:
                model.write(f"{number}.arpa")
            finally:
                os._exit(0)
        children.append(child)
    expected = arpa_of(model)
    for number, child in enumerate(children):
        os.waitpid(child, 0)
        assert Path(f"{number}.arpa").read_text() == expected


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="open files cannot be listed")
def test_temporary_files_go_with_the_model_or_with_the_failure():
    def fail(stage, done, total):
        if stage == "estimating 3-grams":
            raise KeyboardInterrupt

    before = len(os.listdir("/proc/self/fd"))
    model = LanguageModel.from_text(EXAMPLE, memory=TINY)
    assert len(os.listdir("/proc/self/fd")) > before
    del model
    with pytest.raises(KeyboardInterrupt) as held:  # noqa: F841
        LanguageModel.from_text(EXAMPLE, memory=TINY, progress=fail)
    assert len(os.listdir("/proc/self/fd")) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "need"),
    [
        ("lm -o model.arpa", "this model needs up to 55.34 MB"),
        ("lm --text a.txt -o model.arpa", "this model needs up to 84.46 MB"),
        ("ngram-count -text a.txt -wbdiscount -lm model.arpa", "this model needs up to 84.46 MB"),
    ],
)
def test_a_full_tmpdir_says_how_much_is_needed_and_leaves_the_old_model(command, need):
    resource = pytest.importorskip("resource")
    chance = random.Random(0)
    write("a.txt", reference.text_of(chance.choices(list(map(str, range(5000))), k=100) for _ in range(4600)))
    with NgramStore() as store:
        store.count_files("a.txt")
    write("model.arpa", "the old one")
    result = subprocess.run(
        [sys.executable, "-m", "ngramdb", *command.split(), "--memory", "16M"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "(TMPDIR)" in result.stderr
    assert need in result.stderr
    assert Path("model.arpa").read_text() == "the old one"
    assert not [name for name in os.listdir() if "model" in name and name != "model.arpa"]


def test_ngram_count_adds_up_its_inputs_for_several_outputs(run):
    run("ngram-count", "-text", EXAMPLE, "-write-binary", "c.bin")
    flags = "-write c.txt -write-vocab v.txt -wbdiscount -lm m.arpa --memory 16M"
    run("ngram-count", "-text", EXAMPLE, "-read", "c.bin", *flags.split())
    lines = [line.split() for line in EXAMPLE.read_text().splitlines()]
    assert Path("c.txt").read_bytes() == reference.as_text(reference.count(lines * 2, 3))
    assert set(Path("v.txt").read_text().split()) == {"<s>", "</s>", "<unk>", "-pau-"}.union(*lines)
    assert_normalised(parse_arpa(Path("m.arpa").read_text()))
    assert Path("m.arpa").read_text() == run("ngram-count", "-read", "c.txt", "-wbdiscount", "-lm", "-").stdout
