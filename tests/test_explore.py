import json
import sqlite3
from contextlib import closing

import pytest
import reference
from reference import write

from ngramdb import InputError, NgramStore, RefusedError

LINES = reference.zipfian(800, vocabulary=60)
COUNTS = reference.count(LINES, 3)


@pytest.fixture(params=[2**30, 2**20])
def store(request):
    with NgramStore(memory=request.param) as store:
        store.count_sentences(LINES[:500])
        store.count_sentences(LINES[500:])
        yield store


def most_frequent(items, n):
    return sorted(items, key=lambda item: (-item[1], item[0]))[:n]


def test_views_work_without_ngramdb(store):
    with closing(sqlite3.connect("ngrams.db")) as plain:
        rows = [row for n in (1, 2, 3) for row in plain.execute(f"SELECT * FROM grams{n}")]
        assert {row[:-1]: row[-1] for row in rows} == COUNTS
        assert sorted(plain.execute("SELECT * FROM ngrams")) == sorted(
            (len(k), " ".join(k), v) for k, v in COUNTS.items()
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


@pytest.mark.parametrize("context", [(), ("w0",), ("<s>", "w1"), ("nowhere",)])
def test_next(store, context):
    children = [(key[-1], value) for key, value in COUNTS.items() if key[:-1] == context]
    total = sum(value for _, value in children)
    assert store.next(context, 7) == [(word, value, value / total) for word, value in most_frequent(children, 7)]


def test_next_after_a_context_without_a_count(store):
    store.add("x y a", 3), store.add("x y b")
    assert store.next("x y", 1) == [("a", 3, 0.75)]


def test_a_share_does_not_depend_on_how_many_words_are_asked_for(store):
    store.add("x", 4)
    for number in range(10):
        store.add(f"x y{number}")
    assert {store.next("x", n)[0].share for n in (1, 3, 5, 20)} == {0.1}


@pytest.mark.parametrize("least", [3, 900])
def test_shares_and_scores_stay_after_a_prune(store, least):
    def answers(store):
        tops = [store.top(3, order=n, min_count=least) for n in (1, 2, 3)]
        best = [store.top(5, by=by, min_count=least) for by in ("pmi", "llr")]
        return [*tops, *best, store.next((), 1), store.next("w0", 1)]

    store.count_sentences([["w0"] * 1000])
    before = answers(store)
    store.prune(2), store.prune(least)
    with NgramStore("merged.db") as merged:
        merged.merge("ngrams.db")
        assert answers(store) == answers(merged) == before
    store.set_all(1)
    assert store.top(1, order=1)[0].score == 1 / store.info().totals[0].types


def test_next_refuses_a_context_that_is_too_long(store):
    with pytest.raises(InputError, match="at most 2"):
        store.next("w0 w0 w0")


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("n", [1, 50, 10**6])
def test_top(store, order, n):
    expected = most_frequent([item for item in COUNTS.items() if len(item[0]) == order], n)
    assert [item[:2] for item in store.top(n, order=order)] == expected


@pytest.mark.parametrize(("by", "measure"), [("pmi", "pmi"), ("llr", "likelihood_ratio")])
def test_collocations_equal_nltks(store, by, measure):
    from nltk.collocations import BigramAssocMeasures, BigramCollocationFinder

    finder = BigramCollocationFinder.from_documents(LINES)
    finder.apply_freq_filter(2)
    scores = dict(finder.score_ngrams(getattr(BigramAssocMeasures, measure)))
    best = store.top(30, by=by, min_count=2)
    assert [item.score for item in best] == pytest.approx(sorted(scores.values(), reverse=True)[:30])
    assert [item.score for item in best] == pytest.approx([scores[item.words] for item in best])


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
    assert dict(store) == COUNTS


@pytest.mark.parametrize("query", ["DROP TABLE nodes", "DELETE FROM settings", "COMMIT", "PRAGMA application_id = 1"])
def test_sql_may_not_break_the_format(store, query):
    with pytest.raises(RefusedError):
        store.sql(query, write=True)
    assert store.check() == []


def test_long_results_stream_whole(store):
    expected = sorted((len(key), " ".join(key), value) for key, value in COUNTS.items())
    assert sorted(store.sql("SELECT * FROM ngrams")) == expected
    with store.transaction():
        rows = store.sql("SELECT * FROM ngrams")
        store.add("new")
        assert sorted(rows) == expected


def test_results_reach_pandas_and_polars(store):
    import polars

    table = store.sql("SELECT * FROM grams2 WHERE w1 = ?", ["w3"]).to_arrow()
    assert table.column_names == ["w1", "w2", "count"]
    assert table.to_pandas()["count"].sum() == polars.from_arrow(table)["count"].sum() == COUNTS["w3",]
    assert store.sql("SELECT * FROM grams1 WHERE false").to_arrow().shape == (0, 2)
    assert store.sql("VALUES (1), (1.5), (NULL)").to_arrow()[0].to_pylist() == [1, 1.5, None]


def test_info_vocab_and_dump(run):
    run("count", write("a.txt", "a b\na\n"), "--order", 2)
    info = json.loads(run("info", "--json", "--zipf").stdout)
    assert (info["sentences"], info["words"], info["settings"]["order"]) == (2, 3, 2)
    assert info["totals"] == [{"order": 1, "types": 4, "tokens": 7}, {"order": 2, "types": 4, "tokens": 5}]
    assert info["history"][0]["detail"] == "2 sentences, 3 words from a.txt"
    assert [(point["rank"], point["count"]) for point in info["zipf"]] == [(1, 2), (2, 2), (4, 1)]
    assert run("vocab").stdout == "</s>\t2\t1\n<s>\t2\t2\na\t2\t3\nb\t1\t4\n"
    assert run("dump", "a").stdout == "order 2\na\t2\n  </s>\t1\n  b\t1\n"
    assert run("get", "-", stdin="\ufeffa b\r\n\r\nzebra").stdout == "a b\t1\nzebra\t0\n"
    assert run("next", "a").stdout == "</s>\t1\t0.5\nb\t1\t0.5\n"
