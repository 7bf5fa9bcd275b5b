import os
import sqlite3

import numpy as np
import pytest
import reference
from reference import write

from ngramdb import InputError, NgramStore, RefusedError


def test_sum_rebuilds_the_prefixes(run):
    run("import", write("c", "a b c 2\na b d 3\na e 4\nf 7\n"))
    assert "sum to 16" in run("sum").stderr
    assert run.counts() == {"a": 9, "a b": 5, "a b c": 2, "a b d": 3, "a e": 4, "f": 7}


def test_sum_from_a_lower_order(store):
    store.import_files(write("c", "a b c 2\na b 5\n"))
    assert store.sum(2) == 5
    assert store["a b"] == 5


def test_sum_refuses_to_lower_a_count(run):
    run("import", write("c", "a 9\na b c 2\n"))
    assert "--force" in run.fails("sum")
    assert run.counts() == {"a": 9, "a b": 0, "a b c": 2}
    run("sum", "--force")
    assert run.counts()["a"] == 2


def test_sum_takes_rounding_for_no_change():
    with NgramStore(fractional=True) as store:
        store.count_sentences(reference.zipfian(300), [0.1] * 300)
        before = dict(store)
        store.sum()
        assert dict(store) == before


@pytest.mark.parametrize("children", [2, 3])
def test_sum_refuses_to_overflow(store, children):
    store.import_files(write("c", "".join(f"a w{n} {2**62 - 1}\n" for n in range(children))))
    with pytest.raises(RefusedError, match=r"2\^62"):
        store.sum()


@pytest.mark.parametrize("thresholds", [[3, 3, 3], [1, 2, 4], [1, 1, 1]])
def test_prune(run, thresholds):
    lines = reference.zipfian(3000, vocabulary=3000)
    run("count", write("a.txt", reference.text_of(lines)))
    counts, size = reference.count(lines, 3), os.path.getsize("ngrams.db")
    expected = reference.pruned(counts, thresholds)
    flags = "prune", "--min-count", ",".join(map(str, thresholds))
    assert f"would remove {len(counts) - len(expected):,} " in run(*flags, "--dry-run").stderr
    assert len(run.counts()) == len(counts)
    assert f"removed {len(counts) - len(expected):,} " in run(*flags).stderr
    assert run("export").stdout_bytes == reference.as_text(expected)
    assert len(run("vocab").stdout.splitlines()) == sum(len(key) == 1 for key in expected)
    run("check")
    was_pruned = expected != counts
    assert (os.path.getsize("ngrams.db") < size * 0.7) == was_pruned
    assert ("lower bounds" in run("info").stdout) == was_pruned
    assert ("lower bounds" in run("count", "-", stdin="a").stderr) == was_pruned


def test_prune_refuses_to_take_what_meets_the_threshold(run):
    run("import", write("c", "a b c 9\nd 5\n"))
    message = run.fails("prune", "--min-count", 2)
    assert "sum" in message
    assert "--force" in message
    assert "removed 3 " in run("prune", "--min-count", 2, "--force").stderr
    assert run.counts() == {"d": 5}
    assert "each of the 3 orders" in run.fails("prune", "--min-count", "1,2")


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


def test_a_transaction_commits_as_one_and_sees_itself(store):
    with store.transaction():
        store.add("a")
        with pytest.raises(RefusedError):
            store.count_sentences(["b a"], [2**62 - 1])
        store.add("a")
        assert dict(store) == {("a",): 2}
        assert list(store.sql("SELECT * FROM grams1")) == [("a", 2)]
        assert not os.path.exists("ngrams.db")
    assert dict(store) == {("a",): 2}


@pytest.mark.parametrize("error", [KeyError, FileNotFoundError, sqlite3.IntegrityError, KeyboardInterrupt])
def test_an_error_undoes_a_transaction_and_stays_the_callers(store, error):
    def edit():
        with store.transaction():
            store.add("a")
            store.clear()
            raise error

    store.add("a")
    with pytest.raises(error):
        edit()
    assert dict(store) == {("a",): 1}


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
