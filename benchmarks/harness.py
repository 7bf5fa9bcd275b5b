"""Runs contestants in turn, so that a noisy machine slows them all alike, and prints their medians."""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

PYTHON = shlex.quote(sys.executable)
NGRAMDB = f"{PYTHON} -m ngramdb"

# A child's peak memory starts from its parent's, so a small process of its own starts and measures each command.
_MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1], shell=True).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(bool(status))
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float = 0


Contestant = Callable[[], Timing]


def peer(name: str) -> str:
    return f"{PYTHON} {shlex.quote(str(Path(__file__).parent / 'peers' / name))}.py"


def shell(command: str) -> str:
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"{command} failed:\n{result.stderr}")
    return result.stdout


def process(command: str, before: str = "true") -> Contestant:
    """A whole process. `before` is not timed."""

    def run() -> Timing:
        shell(before)
        os.sync()
        output = shell(f"{PYTHON} -S -c {shlex.quote(_MEASURE)} {shlex.quote(f'exec {command} >/dev/null')}")
        return Timing(*map(float, output.split()))

    return run


def call(function: Callable[[], object], times: int = 1) -> Contestant:
    """A call in this process that does a thing `times` times; the timing is for once."""

    def run() -> Timing:
        started = time.perf_counter()
        function()
        return Timing((time.perf_counter() - started) / times)

    return run


def is_installed(program: str) -> bool:
    if not shutil.which(program):
        print(f"\n({program} is not on PATH, so it is left out)")
    return bool(shutil.which(program))


def require_equal(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise SystemExit(f"{what} differ: {str(ours)[:200]} against {str(theirs)[:200]}")


@dataclass(frozen=True)
class Bench:
    rounds: int

    def race(self, title: str, contestants: dict[str, Contestant]) -> dict[str, Timing]:
        """Prints a table in which each time is also given as a multiple of the first contestant's."""
        rounds = [[run() for run in contestants.values()] for _ in range(self.rounds)]
        print(f"\n| {title} | time | range | times the first | peak MB |\n| --- | --- | --- | --- | --- |")
        medians: dict[str, Timing] = {}
        for name, timings in zip(contestants, zip(*rounds, strict=True), strict=True):
            seconds, megabytes = zip(*timings, strict=True)
            median = medians[name] = Timing(statistics.median(seconds), max(megabytes))
            ratio = median.seconds / next(iter(medians.values())).seconds
            spread = f"{_readable(min(seconds))} to {_readable(max(seconds))}"
            memory = f"{median.megabytes:.0f}" if median.megabytes else ""
            print(f"| {name} | {_readable(median.seconds)} | {spread} | {ratio:.2f} | {memory} |", flush=True)
        return medians


def _readable(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"
