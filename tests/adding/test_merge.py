import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import assert_holds, exported, memories, write
from ngramdb import NgramStore, RefusedError, SettingsError


@given(st.lists(reference.sentences, min_size=1, max_size=3), memories)
def test_merged_shards_equal_one_count(shards, memory):
    with reference.scratch() as folder, NgramStore(folder / "all.db", memory=memory) as whole:
        for number, lines in enumerate(shards):
            with NgramStore(folder / f"{number}.db", order=4, eos=False) as shard:
                shard.count_sentences(lines)
        whole.merge([folder / f"{number}.db" for number in range(len(shards))])
        lines = [line for shard in shards for line in shard]
        assert exported(whole) == reference.as_text(reference.count(lines, 4, eos=False))
        assert whole.info().sentences == sum(map(bool, lines))
        assert whole.check() == []


def test_merge_carries_the_history_and_refuses_known_text(run):
    text = reference.text_of(reference.zipfian(400))
    run("count", write("a.txt", text), "--db", "a.db")
    run("count", write("grown.txt", text + "more\n"), "--db", "grown.db")
    run("count", "-", "--db", "piped.db", stdin="z\n")
    run("merge", "a.db", "piped.db")
    assert "from a.txt" in run("info").stdout
    assert "already in the store" in run("count", "a.txt").stderr
    for shard in "a.db", "grown.db", "piped.db", shutil.copy("ngrams.db", "copy.db"):
        assert "--again" in run.fails("merge", shard)
    run("merge", "piped.db", "--again")
    assert run.counts()["z"] == 2


def test_merge_refuses_other_settings_itself_and_missing_stores(store, run):
    store.count_sentences(["a"])
    run("count", "-", "--lower", "--db", "lower.db", stdin="a")
    with pytest.raises(SettingsError, match=r"lower = no, but lower\.db has yes"):
        store.merge("lower.db")
    with pytest.raises(RefusedError, match="itself"):
        store.merge("./ngrams.db")
    assert "no store at none.db" in run.fails("merge", "lower.db", "none.db", "--db", "new.db")
    assert not os.path.exists("new.db")


def test_a_pruned_shard_marks_the_whole(run):
    run("count", "-", "--db", "a.db", stdin="a\na b\n")
    run("prune", "--min-count", 2, "--db", "a.db")
    assert "lower bounds" in run("merge", "a.db").stderr


@given(reference.sentences, reference.sentences, memories, st.booleans())
def test_a_subtracted_store_leaves_the_rest(stays, goes, memory, keep_text):
    with reference.new_store(memory=memory, keep_text=keep_text) as whole, reference.new_store(keep_text=True) as shard:
        whole.count_sentences(stays)
        shard.count_sentences(goes)
        for _ in range(2):
            whole.merge(shard.files[0])
            assert_holds(whole, stays + goes)
            whole.merge(shard.files[0], subtract=True)
            assert_holds(whole, stays)
        assert len(whole.sources()) == any(stays)


def test_a_store_that_is_not_held_cannot_be_subtracted(run):
    run("count", "-", stdin="a\na\n")
    for name in "a", "b":
        run("count", "-", "--db", f"{name}.db", stdin=name)
    assert "does not hold" in run.fails("merge", "--subtract", "a.db", "b.db")
    run("merge", "a.db")
    run("merge", "--subtract", "a.db")
    assert "already been taken out" in run.fails("merge", "--subtract", "a.db")
    assert run.counts()["a"] == 2


def test_a_shard_that_keeps_its_text_adds_only_its_gains():
    with NgramStore("shard.db", keep_text=True) as shard, NgramStore(keep_text=True) as whole:
        whole.count_sentences(["own"])
        for step, (log, page) in enumerate(
            [("a\nb", "1 2 3 4 5"), ("a\nbc\n", "1 2 3 4 5"), ("a\nbc\nd\n", "1 2 3 4 6")]
        ):
            shard.count_files([write("app.log", log), write("page.txt", page)], if_changed="replace")
            shard.count_sentences([f"step{step}"])
            shutil.copy("shard.db", f"{step}.db")
            expected = f"own\n{page}\n{log}".splitlines() + [f"step{earlier}" for earlier in range(step + 1)]
            for name in "shard.db", "shard.db", "0.db":
                whole.merge(name)
                assert_holds(whole, [line.split() for line in expected])
        assert [own.count for own in whole.where("bc")] == [1]
        assert whole.count_files(["app.log", "page.txt"]).sentences == 0

        shard.add("by hand")
        with pytest.raises(RefusedError, match="already in the store"):
            whole.merge("shard.db")


def test_a_store_that_keeps_its_text_takes_none_that_does_not(run):
    run("count", "-", "--keep-text", stdin="a")
    run("count", "-", "--db", "plain.db", stdin="b")
    assert "keep_text = yes" in run.fails("merge", "plain.db")
    run("merge", "ngrams.db", "--db", "plain.db")
    assert run.counts("--db", "plain.db")["<s>"] == 2


def test_what_was_taken_out_does_not_come_back_with_a_shard():
    with NgramStore("shard.db", keep_text=True) as shard, NgramStore() as whole:
        shard.count_files(write("a.txt", "my secret\nc d"))
        shard.count_files(write("spam.txt", "spam\n"), label="spam")
        whole.merge("shard.db")
        whole.erase("secret")
        whole.uncount(label="spam")
        shard.count_files(write("a.txt", "my secret\nc dog\n"))
        whole.merge("shard.db")
        assert_holds(whole, [["my", "<unk>"], ["c", "dog"]])
        shard.count_files(write("spam.txt", "spam\nham\n"))
        for _ in range(2):
            whole.merge("shard.db")
            assert_holds(whole, [["my", "<unk>"], ["c", "dog"], ["ham"]])
