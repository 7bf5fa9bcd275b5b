"""Stores in parts, on threads and on Dask workers."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from distributed import Client, LocalCluster

from benchmarks import texts
from benchmarks.commands import DUCKDB, count_into
from benchmarks.harness import (
    NGRAMDB,
    Bench,
    Contestant,
    Timing,
    call,
    is_installed,
    peer,
    process,
    require_equal,
    shell,
)
from ngramdb import NgramStore

_WORKER_MEMORY = "3GiB"
"""Two of them have what Spark is given."""


def parts(bench: Bench) -> None:
    contestants = {
        "count --parts 2": count_into("2", "text.txt --parts 2"),
        "count --parts 16": count_into("16", "text.txt --parts 16"),
        "count": count_into("1", "text.txt"),
        "DuckDB, indexed": process(f"{DUCKDB} add 3.duckdb text.txt 3", "rm -f 3.duckdb"),
    }
    bench.race("count in parts", contestants)
    stores = {"one file": "1", "2 parts": "2", "16 parts": "16"}
    for name, store in stores.items():
        require_equal(f"the counts of {name} and of one file", _digest(store), _digest("1"))
        _print_sizes(store)

    lines = Path("text.txt").read_text().splitlines()
    Path("more.txt").write_text("\n".join(" ".join(reversed(line.split())) for line in lines[::100]))
    Path("ten.txt").write_text("\n".join(lines[1000:1010]))
    for job in "export", "top", "count more.txt", "count ten.txt", "sum", "prune --min-count 2", "check":
        copying = "rm -rf copy && cp -r {} copy"
        runs = {name: process(f"{NGRAMDB} {job} --db copy", copying.format(store)) for name, store in stores.items()}
        bench.race(job, runs)

    trigrams = [
        " ".join(words[1:4]) for line in random.Random(0).sample(lines, 50_000) if len(words := line.split()) > 3
    ]

    def look_ups(store: NgramStore) -> Contestant:
        return call(lambda: list(map(store.get, trigrams)), len(trigrams))

    bench.race("one look-up", {name: look_ups(NgramStore(store)) for name, store in stores.items()})


def cluster(bench: Bench) -> None:
    def spark() -> Timing:
        return Timing(float(shell(f"{peer('spark_counts')} spark text.txt 3").split()[-1]))

    with _workers(2) as two, _workers(1) as one:
        contestants = {"two workers": _counting_on(two, "two"), "one worker": _counting_on(one, "one")}
        if is_installed("java"):
            contestants["Spark local[2]"] = spark
        bench.race("count on a cluster, without its start", contestants)
    shell(f"rm -rf 1 && {NGRAMDB} count text.txt --db 1")
    require_equal("the cluster's counts and those of one file", _digest("two"), _digest("1"))
    _print_sizes("two")


def cluster_scale(bench: Bench) -> None:
    words = int(shell("wc -w < text.txt"))
    for size in words, 10 * words:
        texts.generate("generated.txt", size, texts.as_words)
        with _workers(2) as client:
            ours, before = psutil.Process(), psutil.Process().cpu_times()
            others = [ours, *map(psutil.Process, client.run(lambda: psutil.Process().pid).values())]
            start = sum(sum(own.cpu_times()[:2]) for own in others)
            run = count_into("generated", f"generated.txt --cluster {client.scheduler.address}")
            (timing,) = Bench(1).race(f"{size:,} words; the memory is the client's", {"count --cluster": run}).values()
            of_client = sum(ours.cpu_times()[2:4]) - sum(before[2:4])
            of_cluster = sum(sum(own.cpu_times()[:2]) for own in others) - start
            peak = max(client.run(_peak_megabytes).values())
        ngrams = NgramStore("generated").info().ngrams
        print(f"\n{ngrams:,} n-grams, {timing.seconds / ngrams * 1e9:.0f} ns each; a worker's peak was {peak:.0f} MB")
        print(f"CPU: client {of_client:.1f} s, {of_client / (of_client + of_cluster):.1%}; the rest {of_cluster:.0f} s")
        _print_sizes("generated")


@contextmanager
def _workers(how_many: int) -> Iterator[Any]:
    """Each has one thread, and has loaded ngramdb."""
    options = {
        "threads_per_worker": 1,
        "memory_limit": _WORKER_MEMORY,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=how_many, **options) as local, Client(local, set_as_default=False) as client:
        shell("rm -rf warm && head -n 1000 text.txt > warm.txt")
        NgramStore("warm", memory=2**16).count_files("warm.txt", cluster=client)
        yield client


def _counting_on(client: Any, store: str) -> Contestant:
    def run() -> Timing:
        shell(f"rm -rf {store} && sync")
        started = time.perf_counter()
        NgramStore(store).count_files("text.txt", cluster=client)
        return Timing(time.perf_counter() - started)

    return run


def _peak_megabytes() -> float:
    (line,) = (own for own in Path("/proc/self/status").read_text().splitlines() if own.startswith("VmHWM"))
    return int(line.split()[1]) / 2**10


def _digest(store: str) -> str:
    return shell(f"{NGRAMDB} export --db {store} | cksum")


def _print_sizes(store: str) -> None:
    info = NgramStore(store).info()
    if sizes := [part.ngrams for part in info.parts]:
        skew = max(sizes) * len(sizes) / sum(sizes)
        print(f"\n{len(sizes)} parts take {info.file_size / 1e6:,.0f} MB; the largest has {skew:.2f} times the mean")
