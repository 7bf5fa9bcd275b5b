"""Running `count` again must not double anything."""

import gzip
import os
import re
import shutil
import time
from datetime import datetime
from itertools import count, permutations
from pathlib import Path

import pytest

from helpers import reference
from helpers.reference import assert_holds, prose, text_of, write
from ngramdb import NgramStore, RefusedError

LINES = reference.zipfian(600)
EARLY, LATE = text_of(LINES[:400]), text_of(LINES[400:])


@pytest.fixture(params=[{}, {"memory": 2**18, "keep_text": True}], ids=["plain", "kept"])
def store(request):
    with NgramStore(**request.param) as store:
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
    store.count_files(write("b.txt", EARLY + "two\n"))
    assert store["<s>"] == 802


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("texts", [["a\nc d", "a\nc dog\n"], ["c", "c d", "c d\r", "c d\r\nc", "c d\r\nca\r\n"]])
def test_a_finished_line_replaces_its_fragment(store, encoding, texts):
    for text in texts:
        write("logs/a.txt", text.encode(encoding))
        store.count_files("logs", encoding=encoding)
        assert_holds(store, [line.split() for line in text.splitlines()])


def test_a_finished_weight_replaces_its_fragment(store):
    for text in "a b 3", "a b 35\n":
        store.count_files(write("a.txt", text), weights="last")
    assert (store["a b"], store.info().sentences) == (35, 1)


def test_a_finished_line_of_a_count_file_replaces_its_fragment(store):
    for text in "a\t2\nb\t1", "a\t2\nb\t12\nc\t1\n":
        store.import_files(write("a.counts", text))
    assert dict(store) == {("a",): 2, ("b",): 12, ("c",): 1}


@pytest.mark.parametrize(
    ("text", "reading"), [('{"t": "a"}\n{"t": "é b"}\n', {"field": "t"}), ("a 1\né b 1\n", {"weights": "last"})]
)
def test_a_log_may_be_counted_at_every_byte(store, text, reading):
    data = text.encode()
    for end in range(data.index(b"\n") + 1, len(data) + 1):
        store.count_files(write("app.log", data[:end]), **reading)
    assert_holds(store, [["a"], ["é", "b"]])


def test_a_new_file_that_ends_in_half_a_character_is_an_error(run):
    assert "line 2" in run.fails("count", write("a.txt", b"a\ncaf\xe9"))
    assert "half written" in run("count", "a.txt", "--keep-going").stderr


def rotate(nights):
    for number in range(nights, 0, -1):
        if os.path.exists(f"logs/app.log.{number}.gz"):
            os.rename(f"logs/app.log.{number}.gz", f"logs/app.log.{number + 1}.gz")
    write("logs/app.log.1.gz", gzip.compress(Path("logs/app.log").read_bytes()))
    os.remove("logs/app.log")


@pytest.mark.parametrize("lines", [1, 2, 20, 400])
def test_a_log_that_is_rotated_night_after_night(store, lines):
    everything = []
    for night in range(4):
        day = prose(2 * lines, night)
        write("logs/app.log", text_of(day[:lines]))
        store.count_files("logs")
        write("logs/app.log", text_of(day))
        rotate(night)
        everything += day
    store.count_files("logs")
    assert_holds(store, everything)
    assert sorted(Path(own.name).name for own in store.sources()) == [f"app.log.{n}.gz" for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("move", [os.rename, lambda old, new: (shutil.copytree(old, new), shutil.rmtree(old))])
def test_a_folder_of_small_files_is_renamed(store, move):
    for number, text in enumerate(["yes\n", "yes\n", "no\n"]):
        write(f"old/{number}.txt", text)
    store.count_files("old")
    move("old", "new")
    write("new/fresh.txt", "yes\n")
    store.count_files("new")
    assert_holds(store, [["yes"]] * 3 + [["no"]])


def test_a_short_file_that_may_have_moved_is_refused_by_name(run):
    run("count", write("monday/a.txt", "yes\n"))
    os.remove("monday/a.txt")
    os.utime(write("tuesday/a.txt", "yes\n"), (1, 1))
    assert re.match(r"error: tuesday/a.txt .*monday/a.txt.*--again", run.fails("count", "tuesday"))
    run("count", "tuesday", "--again")
    run("count", "tuesday")
    assert run.counts()["yes"] == 2


def test_an_inbox_of_equal_short_files(store):
    for number in range(3):
        os.utime(write(f"inbox/utterance{number}.txt", "yes\n"), (number, number))
        store.count_files("inbox")
        os.remove(f"inbox/utterance{number}.txt")
    assert store["yes"] == 3


@pytest.mark.parametrize("runs", [["d"], ["d/a.log.1", "d"], ["d/a.log.1", "d/link", "d/a.log.1.gz"]])
@pytest.mark.parametrize("text", ["yes\n", EARLY], ids=["short", "long"])
def test_a_compressed_twin_and_a_hard_link_count_once(store, runs, text):
    os.link(write("d/a.log.1", text), "d/link")
    write("d/a.log.1.gz", gzip.compress(text.encode()))
    for name in runs:
        store.count_files(name)
    assert store["<s>"] == text.count("\n")


@pytest.mark.parametrize("order", list(permutations(["short.txt", "middle.txt", "long.txt"])))
@pytest.mark.parametrize("together", [True, False])
@pytest.mark.slow
def test_older_copies_are_not_counted_twice(store, order, together):
    for name, end in ("short.txt", 5000), ("middle.txt", 9001), ("long.txt", None):
        write(name, (EARLY + LATE)[:end])
    for names in [order] if together else order:
        store.count_files(names)
    store.count_files(order)
    assert_holds(store, LINES)


@pytest.mark.parametrize("lines", [20, 400])
@pytest.mark.parametrize("moment", range(1, 5))
def test_files_that_are_rotated_while_they_are_read(lines, moment):
    days = [prose(lines, day) for day in range(3)]
    write("logs/app.log", text_of(days[1]))
    write("logs/app.log.1.gz", gzip.compress(text_of(days[0]).encode()))
    reports = count(1)
    time.sleep(0.05)  # A file that was written just now is always read again.

    def rotate_once(stage, done, total):
        if next(reports) == moment:
            rotate(1)
            write("logs/app.log", text_of(days[2]))

    with NgramStore(progress=rotate_once) as store:
        for _ in range(2):
            store.count_files("logs")
        assert_holds(store, [line for day in days for line in day])


@pytest.mark.parametrize("end", [6000, None])
def test_a_copy_that_was_caught_half_written(store, end):
    write("d/a.txt", EARLY)
    for size in 2001, end, None:
        write("d/copy.txt", EARLY[:size])
        store.count_files("d")
        if size != 2001:
            assert_holds(store, LINES[:400])


def test_only_the_last_text_at_a_path_can_grow_there(store):
    for text in "yes\n", "no\nmaybe\n", "yes\nother\n":
        store.count_files(write("a.txt", text), if_changed="add")
    assert store.info().sentences == 5


@pytest.mark.parametrize("option", ["--intersect", "--limit-vocab"])
def test_a_filtered_import_is_not_taken_as_whole(run, option):
    run("count", "-", "--vocab", write("vocab.txt", "a\n"), stdin="a")
    for _ in range(2):
        run("import", write("a.counts", "a\t1\nb\t1\n"), option)
    assert option in run.fails("import", "a.counts")
    assert run.counts()["a"] == 2


def test_many_known_files_take_one_line(run):
    for number in range(300):
        write(f"d/{number}.txt", EARLY[:5000] + "x " * number + "\n")
    run("count", "d")
    os.rename("d", "e")
    for _ in range(2):
        note, summary = run("count", "e").stderr.splitlines()
        assert note.startswith("300 files are already in the store")
        assert summary.startswith("0 sentences")


def test_sources_lists_what_was_counted(run):
    run("count", write("a.txt", "a b\n"), "--label", "news", "--date", "2020-02-03")
    run("count", write("a.txt", "a b\nc\n"), "--label", "news", "--date", "2020-02-04")
    run("count", "-", "--date", "2020-02-05T06:07", stdin="d\n")
    os.utime(write("b.counts", "e\t1\n"), (0, datetime(2019, 1, 2, 3).timestamp()))
    run("import", "b.counts")
    assert [line.split("\t") for line in run("sources").stdout.splitlines()] == [
        [os.path.realpath("a.txt"), "text", "news", "2020-02-04T00:00:00", "2", "3", "6"],
        ["stdin", "text", "", "2020-02-05T06:07:00", "1", "1", "2"],
        [os.path.realpath("b.counts"), "counts", "", "2019-01-02T03:00:00", "", "", "4"],
    ]
    assert "not a date" in run.fails("count", "a.txt", "--date", "yesterday")


def test_errors_in_the_new_part_give_the_files_own_line(run):
    run("count", write("a.txt", "a\nb\n"))
    assert "a.txt, line 4" in run.fails("count", write("a.txt", b"a\nb\nc\n\xff\n"))


def test_stdin_and_pipes_always_count(run):
    write("a.txt", EARLY)
    for name in "a.txt", "-", "cat a.txt |":
        run("count", name, stdin=EARLY)
    assert run.counts()["<s>"] == 1200


def test_text_from_stdin_is_known_when_it_comes_as_a_file(run):
    run("count", "-", stdin=EARLY)
    assert "already in the store" in run("count", write("a.txt", EARLY)).stderr
    run("count", write("a.txt", EARLY + LATE))
    assert run.counts()["<s>"] == 600
    run("uncount", "a.txt")
    assert run.counts() == {}


def test_a_short_file_is_known_after_another_writer_came_between():
    def write_once(stage, done, total):
        if stage == "reading" and not other["b"]:
            other.count_sentences(["b"])

    with NgramStore() as other, NgramStore(progress=write_once) as store:
        other.count_sentences(["c"])
        store.count_files(write("a.txt", "a\n"))
        store.count_files(write("a.txt", "a\nd\n"))
        assert_holds(store, [["a"], ["b"], ["c"], ["d"]])


@pytest.mark.parametrize("other_counts_it", [True, False])
def test_a_skipped_file_that_grows_while_another_writer_comes_between(other_counts_it):
    readings = []

    def come_between(stage, done, total):
        if stage == "reading":
            readings.append(write("a.log", "one\n" + "more\n" * (len(readings) + 1)))
            other.count_files("a.log") if other_counts_it else other.count_sentences([[]])
            other.add("x", 0)

    with NgramStore() as other, NgramStore(progress=come_between) as store:
        other.count_files(write("a.log", "one\n"))
        store.count_files([write("a.log", "one\n"), write("b.txt", "b\n")])
        other.count_files("a.log")
        assert (len(readings), store.get_many(["one", "more", "b"])) == (1, [1, 1, 1])


@pytest.mark.parametrize("options", [{}, {"parts": 2}])
def test_a_count_that_is_overtaken_holds_the_lock_for_its_second_try(options):
    tries = []

    def overtake(stage, done, total):
        if stage == "reading":
            tries.append(total)
            if len(tries) == 1:
                other.count_files("a.log")
                write("a.log", "a\nb\n")
            elif total != tries[0]:
                with pytest.raises(RefusedError, match="transaction open"):
                    other.count_files("a.log")

    with NgramStore(**options) as other, NgramStore(progress=overtake, threads=1) as store:
        other.count_sentences(["c"])
        assert store.count_files(write("a.log", "a\n")).sentences == 1
        assert tries[-1] != tries[0]
        assert_holds(store, [["a"], ["b"], ["c"]])


def test_a_store_that_another_writer_makes_in_the_counted_folder_is_no_input():
    def overtake(stage, done, total):
        if stage == "reading" and not os.path.exists("ngrams.db"):
            NgramStore().count_files("a.txt")

    write("a.txt", "a\n")
    write("b.txt", "b\n")
    with NgramStore(progress=overtake) as store:
        assert [file.name for file in store.count_files(".").files] == ["a.txt", "b.txt"]
        assert_holds(store, [["a"], ["b"]])


def test_a_path_that_was_left_stays_with_the_file_that_another_writer_found_there():
    def come_between(stage, done, total):
        if stage == "reading" and not other["b"]:
            other.count_files([write("app.log", "b\n"), "app.log.1"])

    with NgramStore() as other, NgramStore(progress=come_between) as store:
        other.count_files(write("app.log", "a\n"))
        os.rename("app.log", "app.log.1")
        store.count_files(["app.log.1", write("c.txt", "c\n")])
        store.count_files(write("app.log", "b\nd\n"))
        assert_holds(store, [["a"], ["b"], ["c"], ["d"]])


def test_a_run_does_not_undo_the_places_that_another_has_recorded_since():
    def come_between(stage, done, total):
        if stage == "reading" and not os.path.exists("logs/app.log.2"):
            os.rename("logs/app.log.1", "logs/app.log.2")
            os.rename("logs/app.log", "logs/app.log.1")
            other.count_files("logs")

    with NgramStore() as other, NgramStore(progress=come_between) as store:
        other.count_files([write("logs/app.log", "b\n"), write("logs/app.log.1", "a\n")])
        store.count_files([write("logs/app.log.1", "a\n"), write("c.txt", "c\n")])
        store.count_files("logs")
        assert_holds(store, [["a"], ["b"], ["c"]])


def test_text_from_stdin_is_not_merged_with_its_file(run):
    run("count", write("a.txt", EARLY))
    for shard in "1.db", "2.db":
        run("count", "-", "--db", shard, stdin=EARLY)
    assert "already in the store" in run.fails("merge", "1.db")
    run("merge", "1.db", "--db", "2.db")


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
