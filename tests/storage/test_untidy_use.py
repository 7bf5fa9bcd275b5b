"""On a store large enough to keep the reading threads busy. A thread that outlives its connection is a segfault."""

import os
import shutil
import subprocess
import sys

import pytest

from helpers import reference
from helpers.processes import PATIENCE, finished, started
from ngramdb import NgramStore

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("SEEDS", 2))


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    with NgramStore(tmp_path_factory.mktemp("large") / "large.db") as store:
        store.count_sentences(reference.zipfian(150_000, vocabulary=200_000))
        assert store.info().ngrams > 700_000
        return store.files[0]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_threads_forks_early_stops_and_interrupts(large, seed):
    program = reference.ROOT / "tests" / "helpers" / "untidy_program.py"
    result = subprocess.run([sys.executable, program, shutil.copy(large, "ngrams.db"), str(seed)], capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"exact\n"), result.stderr.decode()
    assert [name for name in os.listdir() if "merged" not in name] == ["ngrams.db"]


def test_an_export_whose_reader_stops_or_whose_disk_is_full(large):
    for _ in range(3):
        with started("export", "--db", large, "--memory", "32M") as process:
            process.stdout.readline()
            process.stdout.close()
            assert (process.wait(PATIENCE), process.stderr.read()) == (0, b"")
        result = finished("export", "--db", large, "--memory", "32M", "-o", "/dev/full")
        assert (result.returncode, b"disk is full" in result.stderr) == (1, True)
