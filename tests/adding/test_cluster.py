"""Counting with a real scheduler and two worker processes, which run in another folder than the client."""

import builtins
import gzip
import json
import os
import signal
import socket
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from helpers import reference
from helpers.processes import PATIENCE, contents, finished, free_port, serving, started, wait_until, with_imports_from
from helpers.reference import EXAMPLE, exported, prose, text_of, upload, write, zipfian
from ngramdb import ClusterError, InputError, NgramStore, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.cluster import shuffle, workers

pytestmark = pytest.mark.slow

TEXT = prose(3000)
SMALL_TASKS = 2**18
"""Memory for some 20 KB of text a task."""


@contextmanager
def new_cluster(folder, environment):
    port = free_port()
    address, common = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    sizes = ["--nworkers", 2, "--nthreads", 1, "--memory-limit", "1G", "--local-directory", folder]
    options = {"cwd": folder, "env": with_imports_from(Path(__file__).parent, Path(__file__).parents[1]) | environment}
    web_page = ["--dashboard-address", "127.0.0.1:0"]
    with (
        serving("dask", "scheduler", "--port", port, *common, *web_page, port=port, **options) as scheduler,
        serving("dask", "worker", address, *common, *sizes, **options),
    ):
        with Client(address) as client:
            client.wait_for_workers(2, PATIENCE)
        yield address, scheduler


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3_server):
    with new_cluster(tmp_path_factory.mktemp("workers"), s3_server) as (address, _):
        yield address


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2, PATIENCE)
        yield client


@pytest.fixture
def counts():
    with NgramStore("counts", memory=SMALL_TASKS) as store:
        yield store


def assert_same(store, single):
    ours, theirs = store.info(), single.info()
    assert (ours.totals, ours.sentences, ours.words, ours.oovs) == (
        theirs.totals,
        theirs.sentences,
        theirs.words,
        theirs.oovs,
    )
    assert (exported(store), store.top(), store.check()) == (exported(single), single.top(), [])
    assert (store.sources(), ours.pruned) == (single.sources(), theirs.pruned)


def test_the_command(run, cluster):
    result = finished("count", EXAMPLE, "--cluster", cluster, "--db", "counts", text=True)
    assert result.stderr.startswith("22 sentences, 226 words, 373 new n-grams")
    run("count", EXAMPLE)
    assert run.counts("--db", "counts") == run.counts()
    assert len(json.loads(run("info", "--db", "counts", "--json").stdout)["parts"]) == 2
    assert "already in the store" in run("count", EXAMPLE, "--db", "counts").stderr


LAYOUTS = [
    ("a.txt", text_of(TEXT).encode(), {}, {"order": 4}),
    ("a.txt.gz", gzip.compress(text_of(TEXT).encode()), {}, {"vocab": ["w0", "w3"], "order": 1}),
    ("a.txt", text_of(TEXT).replace("\n", "\r\n\ufeff").encode("utf-8-sig"), {}, {"verbatim": True}),
    ("a.txt", text_of(TEXT).encode("utf-16"), {"encoding": "utf-16"}, {}),
    ("a.txt", text_of(TEXT).replace("\n", " ").encode(), {}, {}),
    ("a.txt", text_of(["0.5", *line] for line in TEXT).encode(), {"weights": "first"}, {"fractional": True}),
    ("a.jsonl", "\n".join(json.dumps({"t": " ".join(line)}) for line in TEXT).encode(), {"field": "t"}, {}),
    ("a.csv", text_of([["t"], *(['"a\n', *line, '"'] for line in TEXT)]).encode(), {"field": "t"}, {}),
    ("a.txt", text_of(["A", *line, ".\n" * (len(line) % 2)] for line in TEXT).encode(), {}, {"prose": True}),
    ("ark:a.txt", text_of(TEXT).encode(), {}, {}),
    ("a.txt:7000", text_of(TEXT).encode(), {}, {}),
    ("a.txt", text_of(TEXT).encode(), {"min_count": [1, 2, 3]}, {}),
    ("a.txt", text_of(TEXT).encode(), {"min_count": 10**6}, {}),
    ("a.txt", b"\n", {}, {}),
]


@pytest.mark.parametrize(("name", "data", "options", "settings"), LAYOUTS, ids=range(len(LAYOUTS)))
def test_one_file_is_split_among_the_workers(client, name, data, options, settings):
    write(name.removeprefix("ark:").partition(":")[0], data)
    with NgramStore("counts", parts=5, memory=SMALL_TASKS, **settings) as store, NgramStore(**settings) as single:
        assert store.count_files(name, cluster=client, **options) == single.count_files(name, **options)
        assert_same(store, single)


def test_run_after_run(client, counts, store):
    """The first run is tiny, so the second must cut the parts anew."""
    log = text_of(TEXT)
    write("logs/first.txt", "zebra\n")
    for end in 0, 40_001, 40_002, len(log):
        write("logs/app.log", log[:end])
        write(f"logs/{end}.txt", text_of(zipfian(3, end)))
        ours, theirs = counts.count_files("logs", cluster=client), store.count_files("logs")
        assert (ours, ours.files) == (theirs, theirs.files)
    os.rename("logs/app.log", "logs/app.log.1")
    assert counts.count_files("logs", cluster=client) == store.count_files("logs")
    assert_same(counts, store)


def test_a_changed_file_and_a_rotated_one(client, counts):
    counts.count_files([write("a.txt", "a\n"), write("app.log", "b\n")], cluster=client)
    os.rename("app.log", "app.log.1")
    names = [write("a.txt", "c\n"), write("app.log", "d\n")]
    with pytest.raises(RefusedError, match=r"^a\.txt has changed"):
        counts.count_files(names, cluster=client)
    counts.count_files(names, cluster=client, if_changed="skip")
    reference.assert_holds(counts, [["a"], ["b"], ["d"]])
    counts.count_files([*names, "app.log.1"], cluster=client, if_changed="add")
    reference.assert_holds(counts, [["a"], ["b"], ["c"], ["d"]])


def test_uneven_parts_are_cut_anew(client):
    with NgramStore("counts", parts=8, memory=SMALL_TASKS) as store:
        store.count_sentences(["zebra zoo"])
        store.count_files(write("a.txt", text_of(TEXT)), cluster=client)
        sizes = [part.ngrams for part in store.info().parts]
        assert max(sizes) <= 2 * sum(sizes) / 8
        reference.assert_holds(store, [["zebra", "zoo"], *TEXT])


def test_a_shuffle_in_rounds(client, counts, monkeypatch):
    monkeypatch.setattr(shuffle, "_MOST_PIECES", 2)
    counts.count_files(write("a.txt", text_of(TEXT)), cluster=client)
    reference.assert_holds(counts, TEXT)


def test_urls(client, counts, bucket):
    upload(f"{bucket}/a.txt", text_of(TEXT[:2000]))
    upload(f"{bucket}/b.txt.gz", gzip.compress(text_of(TEXT[2000:]).encode()))
    assert [counts.count_files(bucket, cluster=client).sentences for _ in range(2)] == [3000, 0]
    reference.assert_holds(counts, TEXT)


def test_the_client_opens_no_input(client, counts, monkeypatch):
    opened, real_open = [], open
    write("texts/long.txt", text_of(TEXT))
    write("texts/short.txt", "a b\n")
    monkeypatch.setattr(
        builtins, "open", lambda file, *rest, **own: opened.append(file) or real_open(file, *rest, **own)
    )
    counts.count_files("texts", cluster=client)
    assert opened
    assert not [file for file in opened if ".txt" in str(file)]


@pytest.mark.parametrize(("bad_line", "options"), [(b"1 \xff\n", {}), (b"x y\n", {"weights": "first"})])
def test_a_bad_input_is_named_with_its_line(client, counts, bad_line, options):
    good = text_of(["1", *line] for line in TEXT).encode()
    write("texts/bad.txt", good + bad_line + good)
    write("texts/good.txt", "1 a\n")
    with pytest.raises(InputError, match=r"^texts/bad.txt, line 3001: "):
        counts.count_files("texts", cluster=client, **options)
    assert os.listdir() == ["texts"]
    added = counts.count_files("texts", cluster=client, keep_going=True, **options)
    assert ([file.name for file in added.failed], added.sentences) == (["texts/bad.txt"], 1)


def test_a_file_that_changes_between_two_tasks(client, counts, monkeypatch):
    gather, changed = workers.Workers.gather, [["changed"], *TEXT[::-1]]

    def changing(self, stage, pending):
        results = gather(self, stage, pending)
        if stage == "surveying":
            write("a.txt", text_of(changed))
        return results

    monkeypatch.setattr(workers.Workers, "gather", changing)
    counts.count_files(write("a.txt", text_of(TEXT)), cluster=client)
    reference.assert_holds(counts, changed)


def dying_once(marker, function, *arguments, **keywords):
    """The worker dies when it has done the work, and before it has said so."""
    result = function(*arguments, **keywords)
    if not os.path.exists(marker):
        write(marker, "")
        os.kill(os.getpid(), signal.SIGKILL)
    return result


@pytest.mark.parametrize("task", ["count", "add_up_range", "write_part"])
def test_a_worker_that_dies_changes_no_count(client, counts, monkeypatch, task):
    submit, marker = workers.Workers.submit_long, os.path.abspath("died")

    def with_a_death(self, function, *pending, **arguments):
        if function.__name__ != task:
            return submit(self, function, *pending, **arguments)
        return submit(self, lambda *own, **named: dying_once(marker, function, *own, **named), *pending, **arguments)

    counts.count_files(write("a.txt", text_of(TEXT[:1000])), cluster=client)
    monkeypatch.setattr(workers.Workers, "submit_long", with_a_death)
    counts.count_files(write("b.txt", text_of(TEXT[1000:])), cluster=client)
    assert os.path.exists("died")
    reference.assert_holds(counts, TEXT)
    assert len(os.listdir("counts")) == 2 + 2


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_client_that_is_killed_while_the_workers_write(cluster, signal_number):
    arguments = ["count", write("a.txt", text_of(TEXT)), "--cluster", cluster, "--db", "counts", "--parts", 16]
    with started(*arguments) as process:
        wait_until(lambda: os.path.isdir("counts") and len(os.listdir("counts")) > 3)
        process.send_signal(signal_number)
        process.wait(PATIENCE)
    assert contents("counts") in (None, (reference.as_text(reference.count(TEXT, 3)), 3000, 1))
    assert finished(*arguments).returncode == 0
    reference.assert_holds(NgramStore("counts"), TEXT)


def held_up(marker, function, *arguments, **keywords):
    """The task goes on only when the client has given up."""
    write(f"{marker}.begun", "")
    wait_until(lambda: os.path.exists(marker))
    try:
        return function(*arguments, **keywords)
    finally:
        write(f"{marker}.ended", "")


def test_tasks_that_outlast_ctrl_c_leave_no_drafts(client, monkeypatch):
    submit, gather, marker = workers.Workers.submit_long, workers.Workers.gather, os.path.abspath("go")

    def slowly(self, function, *pending, **arguments):
        task = partial(held_up, marker, function) if function.__name__ == "write_part" else function
        return submit(self, lambda *own, **named: task(*own, **named), *pending, **arguments)

    def interrupted(self, stage, pending):
        if stage == "writing":
            wait_until(lambda: os.path.exists("go.begun"))
            raise KeyboardInterrupt
        return gather(self, stage, pending)

    with NgramStore("counts", parts=1) as store:
        store.count_sentences(["a"])
        before = sorted(os.listdir("counts"))
        monkeypatch.setattr(workers.Workers, "submit_long", slowly)
        monkeypatch.setattr(workers.Workers, "gather", interrupted)
        with pytest.raises(KeyboardInterrupt):
            store.count_files(EXAMPLE, cluster=client)
    write(marker, "")
    wait_until(lambda: os.path.exists("go.ended"))
    assert sorted(os.listdir("counts")) == before


def test_a_cluster_that_adapts_from_no_workers(counts):
    options = {"n_workers": 0, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        counts.count_files(write("a.txt", text_of(TEXT)), cluster=client)
    reference.assert_holds(counts, TEXT)


def test_no_scheduler():
    impatient = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = free_port(), silent.getsockname()[1]
        for address in *(f"tcp://127.0.0.1:{port}" for port in ports), "nonsense://127.0.0.1:1":
            result = finished("count", EXAMPLE, "--cluster", address, env=impatient, text=True)
            assert (result.returncode, result.stderr.count("\n"), os.listdir()) == (1, 1, [])
            assert "no Dask scheduler answers" in result.stderr


def test_a_scheduler_that_dies(tmp_path_factory):
    impatient = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}
    with new_cluster(tmp_path_factory.mktemp("workers"), {}) as (address, scheduler):
        arguments = ["count", EXAMPLE, "--cluster", address, "--db", "counts", "--parts", 200]
        with started(*arguments, env=impatient, text=True) as process:
            wait_until(lambda: os.path.isdir("counts") and len(os.listdir("counts")) > 3)
            scheduler.kill()
            message = process.communicate(timeout=PATIENCE)[1]
    assert message == "error: the scheduler is gone, or has cancelled the run; nothing was added\n"
    assert contents("counts") is None


def test_a_run_says_when_no_worker_is_left(tmp_path_factory, caplog):
    with (
        new_cluster(tmp_path_factory.mktemp("workers"), {}) as (address, _),
        Client(address, set_as_default=False) as client,
        workers.connected(client, Resources()),
    ):
        client.retire_workers(list(client.nthreads()), close_workers=True)
        wait_until(lambda: "all workers are gone" in caplog.text)


def test_what_a_cluster_cannot_do(client, counts, store):
    store.count_sentences(["a"])
    with pytest.raises(RefusedError, match="ngramdb merge"):
        store.count_files(EXAMPLE, cluster=client)
    with pytest.raises(RefusedError, match="stdin is a stream"):
        counts.count_files("-", cluster=client)
    with pytest.raises(ClusterError, match="does not see"), workers.connected(client, Resources()) as own:
        own.require_shared(os.getcwd(), ["/no/such/file"])


def test_tasks_are_sized_by_the_memory_limit(client):
    with workers.connected(client, Resources()) as own:
        assert own.for_a_task.memory == 10**9 // 4
