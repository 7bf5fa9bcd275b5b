"""Running `count` again must not double anything."""

import gzip
import os

import pytest
import reference
from reference import text_of, write

from ngramdb import NgramStore, RefusedError

LINES = reference.zipfian(600)
EARLY, LATE = text_of(LINES[:400]), text_of(LINES[400:])


@pytest.fixture(params=[2**30, 2**16])
def store(request):
    with NgramStore(memory=request.param) as store:
        yield store


def test_an_unchanged_file_is_skipped_with_a_line(run):
    run("count", write("a.txt", "a\n"))
    assert "a.txt: already in the store" in run("count", "a.txt").stderr
    assert run.counts()["a"] == 1
    run("count", "a.txt", "--again")
    assert run.counts()["a"] == 2


def test_a_grown_and_rotated_log_is_counted_once(store):
    store.count_files(write("app.log", EARLY))
    write("app.log.1.gz", gzip.compress((EARLY + LATE).encode()))
    write("app.log", "fresh\n")
    for _ in range(2):
        store.count_files(["app.log", "app.log.1.gz"])
        assert dict(store) == reference.count([*LINES, ["fresh"]], 3)


@pytest.mark.parametrize(("size", "expected"), [(4095, 2), (4096, 1)])
def test_small_files_are_known_only_by_their_path(store, size, expected):
    for name in "a.txt", "b.txt":
        store.count_files(write(name, "a".ljust(size - 1) + "\n"))
    assert store["a"] == expected


def test_files_that_share_only_a_start_are_both_counted(store):
    store.count_files(write("a.txt", EARLY + "one\n"))
    store.count_files(write("a.txt", EARLY + "two\n"))
    assert store["<s>"] == 802


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_line_that_has_grown_is_refused(store, encoding):
    store.count_files(write("a.txt", "a\nb".encode(encoding)), encoding=encoding)
    with pytest.raises(RefusedError, match="line 2"):
        store.count_files(write("a.txt", "a\nb c\n".encode(encoding)), encoding=encoding)
    store.count_files(write("a.txt", "a\nb\r\nc\n".encode(encoding)), encoding=encoding)
    assert store.get_many(["a", "b", "c"]) == [1, 1, 1]


def test_errors_in_the_new_part_give_the_files_own_line(run):
    run("count", write("a.txt", "a\nb\n"))
    assert "a.txt, line 4" in run.fails("count", write("a.txt", b"a\nb\nc\n\xff\n"))


def test_stdin_and_pipes_always_count(run):
    write("a.txt", EARLY)
    for name in "a.txt", "-", "cat a.txt |":
        run("count", name, stdin=EARLY)
    assert run.counts()["<s>"] == 1200


def test_a_file_named_twice_is_read_once(run):
    run("count", write("d/a.txt", "a\n"), "d", "./d/a.txt")
    assert run.counts()["a"] == 1


def test_the_store_is_not_its_own_input(run):
    run("count", write("a.txt", "a\n"))
    assert "ngrams.db: left out" in run("count", write("b.txt", "b\n"), *os.listdir()).stderr
    assert run.counts("--only-order", 1) == {"</s>": 2, "<s>": 2, "a": 1, "b": 1}


def test_another_field_of_the_same_file_is_new_text(store):
    write("a.jsonl", '{"title": "a", "body": "b"}\n')
    for field in "title", "body", "body":
        store.count_files("a.jsonl", field=field)
    assert store.get_many(["a", "b"]) == [1, 1]


def test_clear_forgets_the_files(store):
    store.count_files(write("a.txt", "a\n"))
    store.clear()
    store.count_files("a.txt")
    assert (store["a"], store.info().sentences) == (1, 1)
