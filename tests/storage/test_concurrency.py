import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from helpers import reference
from helpers.processes import PATIENCE, finished, plain_sql, started
from helpers.reference import text_of, write
from ngramdb import NgramStore
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.lock_file import hold_lock

pytestmark = pytest.mark.slow

LINES = reference.zipfian(3000)


def test_readers_see_the_last_commit_while_a_write_runs(run):
    run("count", "-", stdin="a")
    with NgramStore(memory=2**20) as store, store.transaction():
        store.count_sentences([*LINES, "a"])
        assert finished("get", "a").stdout == b"a\t1\n"
        assert finished("export", "--only-order", 1).stdout == b"</s>\t1\n<s>\t1\na\t1\n"
        assert plain_sql("SELECT count(*) FROM grams1") == [(3,)]
        if shutil.which("sqlite3"):
            assert subprocess.check_output(["sqlite3", "ngrams.db", "SELECT count(*) FROM grams1"]) == b"3\n"
    assert run.counts()["a"] == 2


def test_no_write_begins_while_another_process_checkpoints(store, monkeypatch):
    """SQLite's own lock is free by then, and its older versions can damage the file."""
    store.count_sentences(["a"])
    rows_unless_locked, seen = Connection.rows_unless_locked, []

    def with_a_rival(connection, sql, parameters=()):
        if "wal_checkpoint" in sql:
            seen.append(rival := rivals.enter_context(started("set", "b", 1, text=True)))
            assert "waiting for another writer" in rival.stderr.readline()
        return rows_unless_locked(connection, sql, parameters)

    with ExitStack() as rivals, monkeypatch.context() as patched:
        patched.setattr(Connection, "rows_unless_locked", with_a_rival)
        store.count_sentences(["a"])
        assert [rival.wait(PATIENCE) for rival in seen] == [0]
    assert (store["a"], store["b"], os.listdir()) == (2, 1, ["ngrams.db"])
    assert finished("sql", "PRAGMA wal_checkpoint").returncode == 1


def test_an_export_is_one_snapshot():
    with NgramStore() as writer, NgramStore(memory=2**20) as reader:
        writer.count_sentences(LINES)
        with writer.transaction():
            ngrams = reader.ngrams()
            first = next(ngrams)
            writer.count_sentences(LINES)
        assert dict([first, *ngrams]) == reference.count(LINES, 3)


def test_two_connections_are_not_used_if_a_commit_falls_between_them(monkeypatch):
    begin_reading = Connection.begin_reading
    store = NgramStore(memory=2**20)
    store.count_sentences(LINES)
    with store, closing(sqlite3.connect("ngrams.db")) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("UPDATE nodes SET count = 1")

        def begin_and_commit(connection):
            begin_reading(connection)
            writer.commit()

        monkeypatch.setattr(Connection, "begin_reading", begin_and_commit)
        assert reference.exported(store) == reference.as_text(reference.count(LINES, 3))
        assert store["<s>"] == 1


@pytest.mark.parametrize("exists", [False, True])
def test_a_writer_says_that_it_waits(run, store, exists):
    if exists:
        run("count", "-", stdin="")
    with ExitStack() as later:
        with store.transaction():
            store.add("a")
            waiting = later.enter_context(started("count", write("a.txt", "a")))
            assert b"waiting" in waiting.stderr.readline()
        assert waiting.wait(PATIENCE) == 0
    assert store["a"] == 2


def test_eight_writers_on_a_store_that_does_not_exist_yet(run):
    shared = write("shared.txt", "shared\n")
    with ExitStack() as stack:
        own = [write(f"{n}.txt", text_of(LINES[n::8])) for n in range(8)]
        writers = [stack.enter_context(started("count", name, shared)) for name in own]
        assert [writer.wait(PATIENCE) for writer in writers] == [0] * 8
    assert [name for name in os.listdir() if "ngrams" in name] == ["ngrams.db"]
    assert run("export").stdout_bytes == reference.as_text(reference.count([*LINES, ["shared"]], 3))


def test_whoever_closes_last_leaves_one_plain_file(store):
    store.count_sentences(LINES)
    with NgramStore() as reader, store.transaction():
        rows = reader.sql("SELECT * FROM ngrams")
        store.add("a")
    assert plain_sql("PRAGMA journal_mode") == [("wal",)]
    rows.close()
    assert os.listdir() == ["ngrams.db"]
    assert plain_sql("PRAGMA journal_mode") == [("delete",)]


def test_a_store_at_rest_is_read_by_a_user_who_may_not_write():
    script = """
import io, os, sqlite3, sys
from ngramdb import NgramStore, StoreError
with NgramStore("warm-up.db") as store:  # Loads all code while this user can still read it.
    store.count_sentences(["a"]), store.export(io.BytesIO()), store.top(), store.check()
if os.geteuid() == 0:
    os.setuid(65534)
print(sqlite3.connect(sys.argv[1]).execute("SELECT count FROM grams1 WHERE w1 = 'a'").fetchall())
with NgramStore(sys.argv[1]) as store:
    print(store["a"], len(list(store)), len(store.top()), store.check())
    try:
        store.add("a")
    except StoreError as error:
        print("may write" in str(error))
"""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ngrams.db")
        for _ in range(2):
            with NgramStore(path) as store:
                store.count_sentences(["a"])
        path.chmod(0o444), path.parent.chmod(0o555)
        assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "[(2,)]\n2 6 1 []\nTrue\n"


def test_opening_the_store_as_an_input_does_not_drop_its_locks(store):
    store.add("a")
    with store.transaction():
        store.count_files(["ngrams.db", "."])
        probe = "import sqlite3; sqlite3.connect('ngrams.db', timeout=0).execute('BEGIN IMMEDIATE')"
        assert b"locked" in subprocess.run([sys.executable, "-c", probe], capture_output=True).stderr


def test_a_writer_waits_for_a_long_reader_without_shutting_others_out(run):
    run("count", "-", stdin="a")
    with closing(sqlite3.connect("ngrams.db")) as reader, ExitStack() as later:
        reader.execute("BEGIN").execute("SELECT * FROM nodes")
        writer = later.enter_context(started("set", "a", 5))
        assert b"waiting" in writer.stderr.readline()
        assert finished("get", "a").stdout == b"a\t1\n"
        reader.rollback()
        assert writer.wait(PATIENCE) == 0


@pytest.mark.parametrize("exists", [False, True])
def test_a_count_that_waits_for_its_input_blocks_no_other_writer(run, exists):
    if exists:
        run("count", "-", stdin="")
    text = text_of(LINES * 3).encode()
    with started("count", "-") as slow:
        slow.stdin.write(text)  # More than a pipe holds, so it is reading when this returns.
        assert finished("count", write("a.txt", "a\n")).returncode == 0
        assert b"waiting" not in slow.communicate(b"b\n", PATIENCE)[1]
    assert run("export").stdout_bytes == reference.as_text(reference.count([*LINES * 3, ["a"], ["b"]], 3))


def test_a_file_that_another_writer_adds_meanwhile_counts_once(run):
    run("count", "-", stdin="")
    with started("count", write("a.txt", "a\n"), write("b.txt", "b\n"), "-") as slow:
        slow.stdin.write(text_of(LINES * 3).encode())
        run("count", "a.txt")
        slow.communicate(timeout=PATIENCE)
    assert run("export").stdout_bytes == reference.as_text(reference.count([*LINES * 3, ["a"], ["b"]], 3))


@pytest.mark.parametrize(("flags", "expected"), [([], 2), (["--order", 3], 1)])
def test_a_store_that_is_made_meanwhile_brings_its_settings(run, flags, expected):
    with started("count", "-", *flags) as slow:
        slow.stdin.write(text_of(LINES * 3).encode())
        run("count", write("a.txt", "A\n"), "--lower", "--order", 2)
        message = slow.communicate(b"A\n", PATIENCE)[1]
    assert (b"order = 2" in message) == bool(flags)
    assert run.counts()["<s> a"] == expected


def test_a_lock_file_has_one_holder_at_a_time():
    program = """
import contextlib, os, pathlib
from ngramdb.db.access.lock_file import hold_lock
for _ in range(300):
    with contextlib.ExitStack() as cleanup:
        hold_lock(pathlib.Path("a lock?"), cleanup, pathlib.Path("ngrams.db"))
        os.mkdir("inside")
        os.rmdir("inside")
"""
    holders = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(4)]
    assert [holder.wait(PATIENCE) for holder in holders] == [0] * 4
    assert os.listdir() == []


def test_a_lock_file_that_is_replaced_just_after_it_was_opened_is_locked_anew():
    file, connect = Path("lock"), sqlite3.connect

    def connect_and_replace(*arguments, **options):
        monkeypatch.undo()
        connection = connect(*arguments, **options)
        file.unlink()
        file.touch()
        return connection

    with ExitStack() as cleanup, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(sqlite3, "connect", connect_and_replace)
        hold_lock(file, cleanup, Path("ngrams.db"))
        with closing(connect(file, timeout=0)) as other, pytest.raises(sqlite3.OperationalError, match="locked"):
            other.execute("BEGIN IMMEDIATE")


def test_a_waiting_writer_makes_the_folder_that_the_first_took_away():
    def meanwhile(file, cleanup, shared_as):
        monkeypatch.undo()
        file.parent.rmdir()
        hold_lock(file, cleanup, Path("ngrams.db"))

    with NgramStore("counts", parts=2) as store, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("ngramdb.db.folder.rewrite.hold_lock", meanwhile)
        store.count_sentences(["a"])
        assert store["a"] == 1
