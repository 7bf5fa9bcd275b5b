"""Damage is found and named, and hangs nothing."""

import os

import pytest

from helpers import reference
from helpers.processes import plain_sql
from ngramdb import NgramStore, StoreError

TRIGRAM = "(SELECT max(id) FROM nodes)"
DAMAGE = {
    "duplicate ids": "UPDATE nodes SET id = 1 WHERE parent_id = 0",
    "orphans": "DELETE FROM nodes WHERE parent_id = 0 AND word_id = 3",
    "cycle": "INSERT INTO nodes VALUES (900, 901, 1, 1), (901, 900, 1, 1), (902, 902, 1, 1)",
    "unknown words": "DELETE FROM vocab WHERE word = 'a'",
    "deeper than the order": f"INSERT INTO nodes VALUES (900, {TRIGRAM}, 1, 1)",
    "bad counts": "UPDATE nodes SET count = CASE word_id WHEN 1 THEN -1 WHEN 2 THEN 0.5 WHEN 3 THEN 'x' ELSE 1e30 END",
    "bad ids": "UPDATE nodes SET id = 0",
    "bad words or": "UPDATE vocab SET word = CAST(x'ff41' AS TEXT) WHERE word = 'a'",
    "word ids": "INSERT INTO vocab VALUES (2000000000, 'far')",
    "bad words": "UPDATE vocab SET word = 'two words' WHERE word = 'a'",
}


@pytest.fixture(autouse=True)
def counted(run):
    run("count", "-", stdin="a b c\nb c\n")


@pytest.mark.parametrize("problem", DAMAGE)
@pytest.mark.parametrize("by_ngramdb", [True, False])
@pytest.mark.slow
def test_damage_is_named_and_refused(run, problem, by_ngramdb):
    if by_ngramdb:
        assert "damaged" in run("sql", "--write", DAMAGE[problem]).stderr
    else:
        plain_sql(DAMAGE[problem])
    result = run.invoke(["check"], None)
    assert (result.exit_code, problem in result.stdout) == (1, True)
    for command in ["export"], ["export", "--binary"], ["lm"], ["top"], ["sum"], ["count", "-"], ["dump"]:
        assert "ngramdb check" in run.fails(*command, stdin="a")
    assert "out of date" in run("info").stderr
    run("clear", "--yes")
    run("check")


@pytest.mark.parametrize("problem", ["orphans", "cycle", "unknown words", "deeper than the order"])
def test_repair_deletes_only_what_spells_no_ngram(run, problem):
    run("sql", "--write", DAMAGE[problem])
    reachable = dict(plain_sql("SELECT ngram, count FROM ngrams WHERE ngram IS NOT NULL"))
    run("check", "--repair")
    assert run.counts() == reachable != {}


@pytest.mark.parametrize("by_ngramdb", [True, False])
def test_the_totals_follow_sound_edits_in_sql(store, by_ngramdb):
    edit = (lambda sql: store.sql(sql, write=True)) if by_ngramdb else plain_sql
    edit("INSERT INTO vocab (word) VALUES ('z')")
    edit(f"INSERT INTO nodes SELECT {TRIGRAM} + 1, 0, max(id), 90 FROM vocab")
    edit(f"INSERT INTO nodes SELECT {TRIGRAM} + 1, {TRIGRAM}, max(id), 80 FROM vocab")
    assert store.top(1, order=2)[0][:2] == (("z", "z"), 80)
    store.count_sentences(["y z"])
    expected = reference.count([["a", "b", "c"], ["b", "c"], ["y", "z"]], 3)
    assert dict(store) == reference.added(expected, {("z",): 90, ("z", "z"): 80})
    assert store.check() == []


def test_a_look_up_of_a_bad_count(run):
    plain_sql("UPDATE nodes SET count = 'x'")
    for command in "get", "next":
        assert "damaged" in run.fails(command, "a")


def test_wrong_totals_are_found_and_repaired(store):
    plain_sql("UPDATE totals SET tokens = 1")
    assert "totals" in store.check()[0]
    assert store.check(repair=True) == []


def test_a_cycle_that_no_trigger_saw_does_not_hang_an_export():
    with NgramStore("deep.db", order=30, memory=2**20) as store:
        store.count_sentences(reference.zipfian(20))
    plain_sql("UPDATE nodes SET id = 0", "deep.db")
    plain_sql("UPDATE state SET stale = 0", "deep.db")
    with pytest.raises(StoreError, match="damaged"):
        reference.exported(store)


def test_a_corrupt_file(run):
    run("count", "-", stdin=reference.text_of(reference.zipfian(3000)))
    with open("ngrams.db", "r+b") as file:
        file.seek(os.path.getsize("ngrams.db") - 3 * 16384)
        file.write(b"\xff" * 16384)
    assert "damaged" in run.fails("check")
    assert "damaged" in run.fails("export")
