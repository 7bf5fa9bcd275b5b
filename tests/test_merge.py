import os
import shutil

import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from reference import exported, memories, write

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
