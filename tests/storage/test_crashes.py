"""All or nothing: after any failure the store is as it was before, or as it should be after."""

import glob
import os
import random
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from helpers import reference
from helpers.processes import NGRAMDB, PATIENCE, contents, finished, make_first_format, started, wait_until
from helpers.reference import text_of, write
from ngramdb import NgramStore

pytestmark = pytest.mark.slow

# Each is run on a copy of a store, or on none. A small cache makes SQLite write long before it commits.
WRITING_COMMANDS = [
    (None, "count", "{}/more.txt", "--memory", "16M"),
    ("base.db", "count", "{}/more.txt", "--memory", "16M"),
    ("base.db", "import", "{}/more.counts"),
    (None, "import", "{}/more.bin"),
    ("base.db", "merge", "{}/more.db", "--memory", "16M"),
    ("top.db", "sum", "--memory", "16M"),
    ("base.db", "prune", "--min-count", "1,1,2", "--memory", "16M"),
    ("base.db", "set", "--all", "7", "--yes"),
    ("base.db", "remove", "w0", "w1", "<s>"),
    ("base.db", "clear", "--yes"),
    ("base.db", "sql", "--write", "UPDATE nodes SET count = 5"),
    ("base.db", "set", "new words", "3"),
    ("both.db", "uncount", "{}/more.txt", "--memory", "16M"),
    ("both.db", "merge", "--subtract", "{}/more.db"),
    ("kept.db", "uncount", "--label", "more"),
    ("kept.db", "erase", "w0", "w7"),
    ("kept.db", "drop-text", "--yes"),
    ("first-format.db", "count", "{}/more.txt", "--memory", "16M"),
    (None, "count", "{}/more.txt", "--parts", "3"),
    ("parts", "count", "{}/more.txt"),
    ("parts", "prune", "--min-count", "1,1,2"),
    ("uneven", "count", "{}/more.txt"),
]
KILLS = int(os.environ.get("KILLS", len(WRITING_COMMANDS)))


@pytest.fixture(scope="session")
def materials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("materials")
    with NgramStore(folder / "base.db") as base, NgramStore(folder / "top.db") as top:
        base.count_sentences(reference.zipfian(15_000, vocabulary=20_000))
        top.import_files(write(folder / "top.counts", reference.exported(base, only_order=3)))
    with NgramStore(folder / "more.db") as more:
        more.count_files(write(folder / "more.txt", text_of(reference.zipfian(15_000, seed=1, vocabulary=20_000))))
        more.export(folder / "more.counts")
        more.export(folder / "more.bin", binary=True)
    with NgramStore(shutil.copy(folder / "base.db", folder / "both.db")) as both:
        both.merge(folder / "more.db")
    with NgramStore(folder / "kept.db", keep_text=True) as kept:
        kept.count_sentences(reference.zipfian(5_000, vocabulary=20_000))
        kept.count_files(folder / "more.txt", label="more")
    make_first_format(shutil.copy(folder / "base.db", folder / "first-format.db"))
    NgramStore(folder / "parts", parts=3).merge(folder / "base.db")
    NgramStore(folder / "uneven", parts=3).count_sentences(["zebra zoo"])
    return folder


def prepare(materials, command):
    """Lays out the store that the command starts from, and returns its arguments."""
    start, *arguments = command
    for path in glob.glob("ngrams.db*"):
        (shutil.rmtree if os.path.isdir(path) else os.remove)(path)
    if start:
        (shutil.copy if start.endswith(".db") else shutil.copytree)(materials / start, "ngrams.db")
    return [argument.format(materials) for argument in arguments]


def wait_for_the_write(process):
    signs = "ngrams.db-*", ".ngrams.db*", "ngrams.db/.ngramdb-*"
    wait_until(lambda: any(map(glob.glob, signs)) or process.poll() is not None)


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_kill_at_any_moment(materials, seed):
    chance = random.Random(seed)
    command = WRITING_COMMANDS[seed % len(WRITING_COMMANDS)]
    environment = os.environ | {"TMPDIR": os.getcwd()}
    arguments = prepare(materials, command)
    before = contents()
    with started(*arguments) as process:
        wait_for_the_write(process)
        began = time.monotonic()
        assert process.wait(PATIENCE) == 0
        duration = time.monotonic() - began
    after = contents()
    assert before != after

    prepare(materials, command)
    with started(*arguments, env=environment) as process:
        wait_for_the_write(process)
        time.sleep(chance.random() * duration)
        process.send_signal(chance.choice([signal.SIGKILL] * 4 + [signal.SIGINT, signal.SIGTERM]))
        process.wait(PATIENCE)
    found = contents()
    assert found in (before, after)

    again = finished(*arguments, env=environment)
    assert again.returncode == 0 or (
        found == after and re.search(b"already|no text in the store|not hold", again.stderr)
    )
    assert contents()[:2] == after[:2]
    # A kill can fall between the creation of a temporary file and its unlinking, before it holds any data.
    assert [name for name in os.listdir() if "ngram" in name or os.path.getsize(name) > 4] == ["ngrams.db"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_stops_child_processes_and_leaves_nothing(signal_number):
    with started("count", "echo a; touch ready; sleep 1000 | cat |") as process:
        wait_until(lambda: os.path.exists("ready") and len(psutil.Process(process.pid).children(recursive=True)) >= 3)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal_number)
        assert process.communicate(timeout=PATIENCE) == (b"", b"interrupted\n")
        assert process.returncode == 130
    for child in children:
        with suppress(psutil.NoSuchProcess):
            wait_until(lambda child=child: child.status() == psutil.STATUS_ZOMBIE)
    assert os.listdir() == ["ready"]


def test_an_interrupt_stops_a_statement_that_would_never_end(run):
    run("count", "-", stdin="a")
    endless = """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
        UPDATE nodes SET count = (SELECT max(i) FROM n)"""
    with started("sql", "--write", endless) as process:
        wait_for_the_write(process)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE) == (b"", b"interrupted\n")
    assert os.listdir() == ["ngrams.db"]
    assert run.counts()["a"] == 1


@pytest.mark.parametrize("command", WRITING_COMMANDS[:8] + WRITING_COMMANDS[-4:-2], ids=lambda command: command[1])
def test_a_file_that_cannot_grow(materials, command):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    arguments = prepare(materials, command)
    before = contents()
    result = finished(*arguments, preexec_fn=limit_file_size)
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
    assert b"full" in result.stderr or b"too large" in result.stderr
    assert contents() == before
    assert os.listdir() == ["ngrams.db"] * bool(before)


def test_a_disk_that_fills(materials):
    """On a real, tiny file system, mounted where only these commands see it."""
    unshare = ["unshare", "--mount", "--map-root-user", "sh", "-c"]
    os.mkdir("disk")
    mount = "mount -t tmpfs -o size=600k none disk"
    if not shutil.which("unshare") or subprocess.run([*unshare, mount], capture_output=True).returncode:
        pytest.skip("this system does not let us mount a private file system")
    ngramdb = " ".join(NGRAMDB)
    script = f"""{mount} && cd disk
        {ngramdb} count {materials}/more.txt; ls -A
        echo a | {ngramdb} count - 2>/dev/null
        {ngramdb} count {materials}/more.txt
        {ngramdb} export --db {materials}/more.db -o counts.txt
        {ngramdb} export --only-order 1; ls -A"""
    result = subprocess.run([*unshare, script], capture_output=True, text=True, timeout=PATIENCE)
    assert ["the disk is full" in line for line in result.stderr.splitlines()] == [True] * 3
    assert result.stdout == "</s>\t1\n<s>\t1\na\t1\nngrams.db\n"


def test_a_failed_first_run_fixes_no_settings(run):
    run.fails("count", write("bad.txt", b"a\n\xff"), "--order", 5)
    assert os.listdir() == ["bad.txt"]
    run("count", "-", "--order", 2, stdin="a")
    assert "order\t2" in run("info").stdout


def test_the_journal_of_a_deleted_store_is_not_played_into_a_new_one(run, store):
    store.count_sentences(["old"])
    with closing(sqlite3.connect("ngrams.db", isolation_level=None)) as other:
        other.executescript("PRAGMA journal_mode = WAL; UPDATE nodes SET count = 5")
        journal = Path("ngrams.db-wal").read_bytes()
    os.remove("ngrams.db")
    write("ngrams.db-wal", journal)
    run("count", "-", "--order", 1, stdin="new")
    assert run.counts() == {"</s>": 1, "<s>": 1, "new": 1}


@pytest.mark.parametrize("stage", ["ngramdb.text.pipeline.tokenize", "ngramdb.counts.buckets.add_up"])
def test_an_error_in_a_worker_thread_reaches_the_caller(store, monkeypatch, stage):
    def fail(*arguments, **keywords):
        assert threading.current_thread() is not threading.main_thread()
        raise ZeroDivisionError

    store.count_sentences(["a"])
    threads = threading.active_count()
    with monkeypatch.context() as patch:
        patch.setattr(stage, fail)
        with pytest.raises(ZeroDivisionError):
            store.count_files(write("a.txt", "a b\n"))
    assert threading.active_count() == threads
    assert store.get_many(["a", "b"]) == [1, 0]


def test_temporary_files_go_where_tmpdir_says(monkeypatch):
    store = NgramStore(memory=2**24)
    monkeypatch.setattr("tempfile.tempdir", "missing")
    with pytest.raises(Exception, match="temporary file in missing"):
        store.count_files(write("a.txt", "a b c\n" * 500_000))


def test_commits_are_durable(store):
    store.count_sentences(["a"])
    with store.transaction():
        assert list(store.sql("SELECT * FROM pragma_synchronous, pragma_fullfsync")) == [(2, 1)]
