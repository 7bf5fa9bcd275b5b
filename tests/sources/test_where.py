import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import reference
from helpers.processes import plain_sql
from helpers.reference import memories, sentences, text_of, words, write
from ngramdb import NgramStore, StoreError


@given(st.lists(sentences, min_size=1, max_size=3), st.lists(words, min_size=1, max_size=2), memories)
def test_it_counts_as_the_reference_does(texts, phrase, memory):
    with reference.scratch() as folder, NgramStore(folder / "s.db", order=1, keep_text=True, memory=memory) as store:
        names = [write(folder / f"{number}.txt", text_of(lines)) for number, lines in enumerate(texts)]
        store.count_files(names)
        expected = [reference.count(lines, 2).get(tuple(phrase), 0) for lines in texts]
        found = {own.group: own.count for own in store.where(phrase)}
        assert [found.get(os.path.realpath(name), 0) for name in names] == expected
        assert [line.phrase for line in store.where_lines(phrase)] == [" ".join(phrase)] * sum(expected)


@pytest.fixture
def diary(run):
    for text, label, date in (
        ("The boats came in at dawn\nat dawn\n", "sea", "2020-03-01"),
        ("no boats came\nin at all\n", "sea", "2020-01-31"),
        ("then the boats came in at last\n", "town", "2020-03-02"),
    ):
        run("count", "-", "--keep-text", "--lower", "--label", label, "--date", date, stdin=text)


def test_by_label_and_month(run, diary):
    assert run("where", "Boats came in at", "--by", "month").stdout.splitlines() == [
        "2020-01\t0\t6\t0",
        f"2020-03\t2\t15\t{2e6 / 15}",
    ]
    assert json.loads(run("where", "at dawn", "--by", "label", "--json").stdout) == [
        {"label": "sea", "count": 2, "words": 14, "per_million": 2e6 / 14},
        {"label": "town", "count": 0, "words": 7, "per_million": 0},
    ]
    assert run("where", "zebra").stdout == ""


def test_lines_show_the_context(run, diary):
    assert run("where", "came in", "--lines", "--by", "label").stdout.splitlines() == [
        "sea\tthe boats\tcame in\tat dawn",
        "town\tthen the boats\tcame in\tat last",
    ]


def test_weights_count():
    with NgramStore(keep_text=True, fractional=True) as store:
        store.count_sentences(["a b", "<s> b c d </s>"], [2.5, 1])
        assert store.where("b") == [("a program", store["b"], 8, 3.5e6 / 8)]


def test_damaged_text_is_named():
    with NgramStore(keep_text=True) as store:
        store.count_sentences(["a b"])
        plain_sql("UPDATE kept_text SET words = substr(words, 1, length(words) - 1)")
        with pytest.raises(StoreError, match="kept text is damaged"):
            store.where("a")
