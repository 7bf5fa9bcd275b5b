import numpy as np
import pytest

from helpers.reference import write
from ngramdb import InputError, NgramStore


def test_numpys_numbers_are_numbers():
    with NgramStore(order=np.int64(3), lower=np.True_) as store:
        store.count_sentences(["a b c", "a b"], np.array([1, 1]))
        assert store.prune(np.int64(1)) == store.prune(np.array([1, 1, 1])) == 0
        assert store.prune(np.float32(2), dry_run=True) == 7
        assert store.top(np.int64(1), order=np.int8(2), min_count=np.int64(1))[0].count == 2
        assert store.next("a", np.int64(1))[0].word == "b"
        assert list(store.sql("SELECT count(*) FROM grams1 WHERE count >= ?", [np.int64(2)])) == [(4,)]
        assert store.word(np.int32(store.word_id("a"))) == "a"
        assert store.add("a", np.int64(2)) == 4
        assert len(store.info(np.int64(1)).history) == 1


def test_set_remove_and_clear(run):
    run("import", write("c", "a b c 2\na b 3\nd 1\n"))
    run("set", "x y", f"{2**53 + 1}.0")
    assert run("remove", "a b", "q").stdout == "a b\t3\nq\t0\n"
    assert run.counts() == {"a": 0, "d": 1, "x": 0, "x y": 2**53 + 1}
    assert "--yes" in run.fails("set", "--all", 4)
    run("set", "--all", 4, "--yes")
    assert set(run.counts().values()) == {4}
    run("check")
    assert "--yes" in run.fails("clear")
    run("clear", "--yes")
    assert run.counts() == {}
    actions = [line.split("\t")[2] for line in run("info").stdout.splitlines() if line.startswith("history")]
    assert actions == ["import", "set", "remove", "set", "clear"]


def test_single_ngrams_by_words_and_ids(store):
    assert store.add("a b") == 1
    a, b = store.word_id("a"), store.word_id("b")
    assert store.add((a, b), 2) == 3
    assert store.add(b, prefix=[a]) == 4
    assert store.add("c", 5, prefix="a b") == 5
    assert (
        store["a b"] == store["a", "b"] == store[a, b] == store.get("b", prefix="a") == store.get_many([(a, b)])[0] == 4
    )
    assert (store["a"], "a" in store, "b" in store, store.word(a)) == (0, True, False, "a")
    assert store.remove(b, prefix=a) == 4
    assert dict(store) == {("a",): 0}


@pytest.mark.parametrize(
    ("ngram", "count"),
    [
        ("a", -1),
        ("a", 0.5),
        ("a", float("nan")),
        ("a", 2**62),
        ("", 1),
        ("a b c d", 1),
        (["a b"], 1),
        ([7], 1),
        ("a", "1"),
    ],
)
def test_bad_edits(store, ngram, count):
    store.add("z")
    with pytest.raises(InputError):
        store.add(ngram, count)
    assert dict(store) == {("z",): 1}


def test_ids_are_never_used_again(store):
    store.count_sentences(["a", "a z"])
    z = store.word_id("z")
    store.prune(2)
    assert store.word_id("new", add=True) > z


@pytest.mark.parametrize("steps", [[], [1e-2, 1e-4, 1e-6, 1e-8, 1e-10, 1e-12]])
def test_a_small_total_is_exact_after_a_large_count_goes(steps):
    with NgramStore(fractional=True) as store:
        store.add("a", 1), store.add("b", 1e-20)
        for lower in steps:
            store.set("a", lower)
        store.remove("a")
        assert store.top(order=1) == [(("b",), 1e-20, 1)]


def test_a_total_that_passed_64_bits_is_exact_again(store):
    for word in "abc":
        store.add(word, 2**62 - 1)
    store.set("a", 5), store.set("b", 6), store.remove("c")
    assert store.info().totals[0].tokens == 11
