"""A store object inside someone's program: threads, tasks, forks, signals, and a file that is swapped."""

import asyncio
import io
import multiprocessing
import os
import pickle
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from pathlib import Path, PureWindowsPath

import psutil
import pytest

from helpers import reference
from helpers.processes import (
    PATIENCE,
    contents,
    finished,
    in_a_child,
    plain_sql,
    started,
    wait_until,
    with_imports_from,
)
from ngramdb import InputError, NgramStore, RefusedError, StoreError
from ngramdb.base import errors
from ngramdb.db.access import claims, paths

pytestmark = pytest.mark.slow

LINES = reference.zipfian(3000)
ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def used(store):
    store.count_sentences(["a"])
    store.count_sentences(["b"])
    assert store["a"] == 1
    return store


def another_store(name="new.db", text="new", **settings):
    with NgramStore(name, **settings) as other:
        other.count_sentences([text, *LINES])
    return name


def test_between_calls_the_store_is_one_plain_file_that_holds_every_write(used):
    for write in (lambda: used.add("a")), (lambda: used.count_sentences(["a"])), (lambda: used.prune(2)):
        write()
        assert os.listdir() == ["ngrams.db"]
        assert contents(shutil.copy("ngrams.db", "copy.db"))[0] == reference.exported(used)
        os.remove("copy.db")
    used.close()
    assert not [file for file in psutil.Process().open_files() if file.path.startswith(os.getcwd())]


def test_a_look_up_during_anothers_write_leaves_no_lock_behind(used):
    with started("count", "-") as writer:
        with NgramStore() as other, other.transaction():
            assert used["a"] == 1
        writer.communicate(b"a\n", PATIENCE)
    assert used["a"] == 2
    wait_until(lambda: os.listdir() == ["ngrams.db"])
    assert plain_sql("PRAGMA journal_mode") == [("delete",)]


class TestThreads:
    def test_eight_share_one_object(self, store):
        def work(share):
            for line in share:
                store.count_sentences([line])
                with store.transaction():
                    store.set("edits", store["edits"] + 1)
                assert store[line[:3]] >= 1
                counts = dict(store.ngrams(1))
                assert counts["<s>",] == counts["</s>",]
                assert store.top(1)
                assert store.next("<s>")

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, [LINES[at:80:8] for at in range(8)]))
        assert dict(store) == reference.count(LINES[:80], 3) | {("edits",): 80}

    @pytest.mark.parametrize("read", [lambda store: store["a"], lambda store: list(store), reference.exported])
    def test_readers_that_never_pause_do_not_starve_a_writer(self, used, read):
        def keep_reading():
            while not done.is_set():
                read(used)

        used.count_sentences(LINES[:300])
        done = threading.Event()
        with ThreadPoolExecutor(5) as pool:
            readers = [pool.submit(keep_reading) for _ in range(4)]
            try:
                for _ in range(3):
                    pool.submit(used.add, "a").result(PATIENCE)
                    pool.submit(used.count_sentences, ["a"]).result(PATIENCE)
            finally:
                done.set()
        assert [reader.result() for reader in readers] == [None] * 4
        assert used["a"] == 7

    def test_anothers_call_never_joins_a_transaction(self, used):
        with ThreadPoolExecutor(1) as pool:

            def fail():
                with used.transaction():
                    used.add("mine")
                    assert pool.submit(used.get, "mine").result(PATIENCE) == 0
                    pool.submit(used.add, "theirs")
                    time.sleep(0.2)
                    raise KeyError

            with pytest.raises(KeyError):
                fail()
        assert used.get_many(["mine", "theirs"]) == [0, 1]

    @pytest.mark.parametrize("holding", [lambda store: store.transaction(), lambda store: store.sql(ENDLESS)])
    def test_a_write_that_the_holder_waits_for_is_refused_in_the_end(self, used, monkeypatch, holding):
        monkeypatch.setattr(claims, "_STALLED_SECONDS", 0.2)
        with ThreadPoolExecutor(1) as pool, holding(used):
            assert isinstance(pool.submit(used.add, "x").exception(PATIENCE), RefusedError)

    def test_an_unfinished_iterator_leaves_no_thread(self):
        with NgramStore(memory=2**20) as store:
            store.count_sentences(LINES)
            threads, ngrams = threading.active_count(), store.ngrams()
            assert len(list(islice(ngrams, 5000))) == 5000
            assert threading.active_count() <= threads


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_object_does_not_wait_for_its_own_thread(store, exists):
    if exists:
        store.add("z")
    with NgramStore("./ngrams.db") as second, store.transaction():
        store.add("x")
        with pytest.raises(RefusedError, match="transaction"):
            second.add("y")
    assert store.get_many(["x", "y"]) == [1, 0]


def test_a_transaction_belongs_to_its_task(used):
    async def first():
        with used.transaction():
            used.add("first")
            with pytest.raises(RefusedError):
                await asyncio.to_thread(used.add, "in a thread")
            await asyncio.sleep(0.1)
            raise KeyError

    async def second():
        assert used["first"] == 0
        with used.transaction():
            used.add("second")

    async def both():
        return await asyncio.gather(first(), second(), return_exceptions=True)

    assert list(map(type, asyncio.run(both()))) == [KeyError, RefusedError]
    assert used.get_many(["first", "second", "in a thread"]) == [0, 0, 0]


def add_to(store, word="x"):
    return store.add(word) and store.count_sentences([word]).sentences


class TestProcesses:
    def test_a_childs_commits_stay_when_the_parent_closes(self, used):
        def child():
            with NgramStore() as own:
                own.add("x")
                Path("began").touch()
                wait_until(Path("closed").exists)
                own.count_sentences(["x"] * 100)

        with in_a_child(child):
            wait_until(Path("began").exists)
            used.close()
            Path("closed").touch()
        assert (used["x"], used.check()) == (101, [])

    @pytest.mark.parametrize("method", ["fork", "spawn"])
    def test_a_pool_writes_through_the_pickled_object(self, method):
        with NgramStore(lower=True, tokens={"[X]": 1}.keys(), progress=lambda *report: None) as store:
            add_to(store), add_to(store)
            with multiprocessing.get_context(method).Pool(3) as pool:
                assert pool.starmap_async(add_to, [(store, "X")] * 20).get(PATIENCE) == [1] * 20
            assert (store["x"], store.check()) == (44, [])

    def test_a_pickled_object_keeps_its_file_in_another_folder(self, used, monkeypatch):
        pickled = pickle.dumps(used)
        monkeypatch.chdir("..")
        assert pickle.loads(pickled)["a"] == 1

    def test_a_child_locks_for_itself_though_the_parent_was_reading(self, used):
        used.count_sentences(LINES)
        rows, ngrams = used.sql(ENDLESS), used.ngrams()
        next(ngrams)

        def child():
            assert used["a"] == 1
            with pytest.raises(StoreError, match="fork"):
                list(islice(rows, 10_000))
            add_to(used)

        with in_a_child(child):
            assert len(list(islice(rows, 10_000))) == 10_000
            rows.close(), ngrams.close()
        assert (used["x"], used.check()) == (2, [])

    @pytest.mark.parametrize("exists", [False, True])
    def test_a_child_that_inherits_a_transaction_cannot_touch_it(self, exists):
        """It leaves the block and finalises its objects, as no child of `multiprocessing` would."""
        script = """
import os, sys
from helpers import reference
from ngramdb import NgramStore, RefusedError
lines = reference.zipfian(20_000, vocabulary=20_000)
with NgramStore(memory=2**22) as store, store.transaction():
    store.count_sentences(lines)
    if not os.fork():
        try:
            store.add("child")
        except RefusedError as error:
            sys.exit("forked" not in str(error))
    assert os.wait()[1] == 0
    store.count_sentences(lines)
assert (store["<s>"], store["child"], store.check()) == (40_000, 0, [])
"""
        if exists:
            finished("count", "/dev/null")
        environment = with_imports_from(Path(__file__).parents[1])
        command = [sys.executable, "-W", "ignore:This process", "-c", script]  # Python warns of a fork among threads.
        result = subprocess.run(command, capture_output=True, env=environment, timeout=PATIENCE)
        assert (result.returncode, result.stderr) == (0, b"")

    def test_every_error_crosses_to_another_process(self, used):
        for error in errors.DamagedError("why"), errors.CountOverflowError(), errors.NotUnicodeError("\ud800"):
            copy = pickle.loads(pickle.dumps(error))
            assert (type(copy), str(copy)) == (type(error), str(error))
        with ProcessPoolExecutor(1) as pool, pytest.raises(RefusedError, match=r"2\^62"):
            pool.submit(used.add, "a", 2**62 - 1).result(PATIENCE)


class TestASwappedFile:
    def test_an_idle_object_does_the_new_file_no_harm(self, used):
        before = Path(another_store()).read_bytes()
        os.replace("new.db", "ngrams.db")
        used.close()
        assert (os.listdir(), Path("ngrams.db").read_bytes()) == (["ngrams.db"], before)

    @pytest.mark.parametrize("swap", [os.replace, shutil.copyfile])
    def test_every_answer_comes_from_the_file_that_is_there(self, used, swap):
        swap(another_store(lower=True, order=2), "ngrams.db")
        assert (used["a"], used["NEW"], used.get_many(["NEW"]), used.settings.order) == (0, 1, [1], 2)
        assert used.add("NEW") == 2
        os.remove("ngrams.db")
        with pytest.raises(StoreError, match="no store"):
            used.get("new")

    @pytest.mark.parametrize("is_replaced", [False, True])
    def test_during_a_write_it_is_an_error(self, used, is_replaced):
        expected = contents(another_store()) if is_replaced else None

        def write():
            with used.transaction():
                used.count_sentences(LINES)
                os.replace("new.db", "ngrams.db") if is_replaced else os.remove("ngrams.db")

        with pytest.raises(StoreError, match="replaced or deleted"):
            write()
        assert contents() == expected

    def test_a_file_that_appears_while_the_store_is_made_stays(self, store):
        with pytest.raises(StoreError, match="another program"), store.transaction():
            Path("ngrams.db").write_text("my notes")
        assert (os.listdir(), Path("ngrams.db").read_text()) == (["ngrams.db"], "my notes")


class Mine(Exception):
    pass


@pytest.mark.parametrize("error", [sqlite3.OperationalError("mine"), UnicodeEncodeError("ascii", "é", 0, 1, "mine")])
def test_the_callers_errors_stay_the_callers(used, error):
    def sentences():
        yield "a"
        raise error

    def fail(*arguments):
        raise error

    stream = io.BytesIO()
    stream.write = fail
    for call in (
        lambda: used.count_sentences(sentences()),
        lambda: used.get_many(sentences()),
        lambda: used.get(sentences()),
        lambda: used.export(stream),
        lambda: NgramStore(progress=fail).count_files(reference.EXAMPLE),
    ):
        with pytest.raises(type(error)) as raised:
            call()
        assert raised.value is error
    assert used["a"] == 1


@pytest.mark.parametrize("write", [False, True])
def test_a_signal_handlers_exception_comes_out_of_long_sql(used, write):
    def handler(*arguments):
        raise Mine

    usual = signal.signal(signal.SIGALRM, handler)
    try:
        for _ in range(5):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            with pytest.raises(Mine):
                used.sql(f"SELECT max(i) FROM ({ENDLESS})", write=write)
    finally:
        signal.signal(signal.SIGALRM, usual)
    assert used.add("a") == 2


def test_a_word_that_is_not_unicode_is_an_input_error(used):
    for call in used.add, used.word_id, used.get, lambda word: list(used.ngrams(prefix=[word])):
        with pytest.raises(InputError, match="Unicode"):
            call("caf\udce9")


def test_an_empty_file_keeps_its_permissions(store):
    Path("ngrams.db").touch(0o600)
    with store.transaction():
        assert {stat.S_IMODE(path.stat().st_mode) for path in store.files if path.name.endswith("new")} == {0o600}
    assert stat.S_IMODE(os.stat("ngrams.db").st_mode) == 0o600


def test_a_path_on_a_windows_share_opens():
    """Here that is an odd name for a file in this folder."""
    path = PureWindowsPath(r"\\server\share\my counts.db")
    Path(str(path)).touch()
    connection = sqlite3.connect(paths.uri(path), uri=True)
    assert connection.execute("PRAGMA database_list").fetchone()[2].endswith(str(path))
    connection.close()
