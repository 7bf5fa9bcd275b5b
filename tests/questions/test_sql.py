import json
import sqlite3
from contextlib import closing

import pytest

from helpers.reference import SAMPLE_COUNTS
from ngramdb import NgramStore, RefusedError


@pytest.fixture
def store(sample_store):
    return sample_store


def test_views_work_without_ngramdb(store):
    with closing(sqlite3.connect("ngrams.db")) as plain:
        rows = [row for n in (1, 2, 3) for row in plain.execute(f"SELECT * FROM grams{n}")]
        assert {row[:-1]: row[-1] for row in rows} == SAMPLE_COUNTS
        assert sorted(plain.execute("SELECT * FROM ngrams")) == sorted(
            (len(k), " ".join(k), v) for k, v in SAMPLE_COUNTS.items()
        )


@pytest.mark.parametrize("order", [2, 3, 5, 12, 30])
def test_query_plans_walk_down_by_the_keys(order):
    with NgramStore(order=order) as store:
        store.count_sentences([[f"w{n}" for n in range(order + 1)]])

        def plan(where):
            return [row[-1] for row in store.sql(f"EXPLAIN QUERY PLAN SELECT * FROM grams{order} WHERE {where}")]

        context = " AND ".join(f"w{n} = 'w{n}'" for n in range(1, order))
        assert sum("parent_id=? AND word_id=?" in step for step in plan(context)) == order - 1
        for where in context, f"w{order} = 'x'", "true":
            assert not [step for step in plan(where) if "SCAN" in step or "AUTOMATIC" in step]
        assert list(store.sql(f"SELECT w{order} FROM grams{order} WHERE {context}")) == [(f"w{order}",)]


def test_sql_takes_parameters_and_words_stay_text(run):
    word = "x';DROP--"
    run("count", "-", stdin=f"{word} 007\n")
    assert run("sql", "SELECT w2 FROM grams2 WHERE w1 = ?", word).stdout == "007\n"
    result = run("sql", "SELECT w1, NULL AS n, 'a\tb' AS t FROM grams1 WHERE w1 = :w", "-p", "w=007", "--json")
    assert json.loads(result.stdout) == [{"w1": "007", "n": None, "t": "a\tb"}]
    assert json.loads(run("sql", "SELECT 1 WHERE false", "--json").stdout) == []
    assert run("sql", "SELECT count(*) FROM ngrams WHERE n = ? AND count = ?", 2, 1).stdout == "3\n"
    assert "no such table" in run.fails("sql", "SELECT * FROM nowhere")


@pytest.mark.parametrize(
    ("condition", "values", "words"),
    [
        ("sum(count) >= ?", ["2"], "7 a"),
        ("? < avg(count)", ["2.50"], "a"),
        ("sum(count) BETWEEN ? AND ?", ["2", "2.0"], "7"),
        ("sum(count) = ?", ["3"], "a"),
        ("sum(count) IN (?, ?)", ["2", "3"], "7 a"),
        ("max(count, ?) = 2 -- ?", ["2"], "007 1.50 7"),
        ("w1 = ?", ["007"], "007"),
        ("w1 = ?", ["7"], "7"),
        ("w1 IN (?, ?) AND '?' != ''", ["1.50", "7"], "1.50 7"),
        ("lower(w1) = ?2 AND sum(count) > ?1", ["0", "7"], "7"),
        ("substr(w1, -1) IN (?)", ["7"], "007 7"),
        ("w1 LIKE ? || '%'", ["1.50"], "1.50"),
        ("lower(w1) = :n AND sum(count) < :n", ["-p", "n=7"], "7"),
    ],
)
def test_a_value_is_a_number_or_a_word_as_the_query_needs(run, condition, values, words):
    run("count", "-", "--no-sos", "--no-eos", stdin="007 7 7 1.50 a a a")
    assert run("sql", f"SELECT w1 FROM grams1 GROUP BY w1 HAVING {condition}", *values).stdout.split() == words.split()


@pytest.mark.parametrize("query", ["DELETE FROM nodes", "CREATE TABLE t (x)", "PRAGMA user_version = 3", "COMMIT"])
def test_sql_is_read_only_by_default(store, query):
    with pytest.raises(RefusedError):
        store.sql(query)
    assert dict(store) == SAMPLE_COUNTS


@pytest.mark.parametrize("query", ["DROP TABLE nodes", "DELETE FROM settings", "COMMIT", "PRAGMA application_id = 1"])
def test_sql_may_not_break_the_format(store, query):
    with pytest.raises(RefusedError):
        store.sql(query, write=True)
    assert store.check() == []


def test_long_results_stream_whole(store):
    expected = sorted((len(key), " ".join(key), value) for key, value in SAMPLE_COUNTS.items())
    assert sorted(store.sql("SELECT * FROM ngrams")) == expected
    with store.transaction():
        rows = store.sql("SELECT * FROM ngrams")
        store.add("new")
        assert sorted(rows) == expected


def test_results_reach_pandas_and_polars(store):
    import polars

    table = store.sql("SELECT * FROM grams2 WHERE w1 = ?", ["w3"]).to_arrow()
    assert table.column_names == ["w1", "w2", "count"]
    assert table.to_pandas()["count"].sum() == polars.from_arrow(table)["count"].sum() == SAMPLE_COUNTS["w3",]
    assert store.sql("SELECT * FROM grams1 WHERE false").to_arrow().shape == (0, 2)
    assert store.sql("VALUES (1), (1.5), (NULL)").to_arrow()[0].to_pylist() == [1, 1.5, None]
