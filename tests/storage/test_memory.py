"""`--memory` holds for long words and long sentences, in each command that has it."""

import gzip
import os
import subprocess
import sys

import numpy as np
import pytest

from helpers import reference
from helpers.reference import write
from ngramdb import NgramStore

pytestmark = pytest.mark.slow

BUDGET_MB = 64
NOISE_MB = 20
"""The peak of one and the same run varies by so much."""
LONG_WORD = "x" * 2**20
# A child's peak starts from its parent's, so a small process starts each one.
MEASURE = """
import os, subprocess, sys
child = subprocess.Popen([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10))
"""


def peak(*arguments, status=0):
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}  # As the command has it.
    command = [sys.executable, "-S", "-c", MEASURE, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    exit_code, megabytes = map(int, result.stdout.split())
    assert exit_code == status, result.stderr
    return megabytes, result.stderr


@pytest.fixture(scope="module")
def within_budget(tmp_path_factory):
    """Beyond what the libraries take for ten lines."""
    folder = tmp_path_factory.mktemp("idle")
    idle = {
        "-m": peak("-m", "ngramdb", "count", reference.EXAMPLE, "--db", folder / "a.db")[0],
        "-c": peak("-c", f"import ngramdb; ngramdb.NgramStore('{folder}/b.db').count_sentences(['a'])")[0],
    }

    def check(*arguments, status=0, own_megabytes=0):
        if arguments[0] != "-c":
            arguments = ("-m", "ngramdb", *arguments, "--memory", f"{BUDGET_MB}M")
        megabytes, message = peak(*arguments, status=status)
        assert megabytes - idle[arguments[0]] - own_megabytes <= BUDGET_MB + NOISE_MB, arguments
        return message

    return check


def test_lines_that_share_a_long_word(within_budget):
    with open("a.txt", "w") as text:
        text.writelines(f"w{n} {LONG_WORD} v{n}\n" for n in range(100))
    within_budget("count", "a.txt")
    within_budget("export", "-o", "counts.zst")
    within_budget("export", "--binary", "-o", "counts.bin")
    within_budget("import", "counts.zst", "counts.bin", "--db", "copy.db")
    within_budget("merge", "ngrams.db", "--db", "merged.db")
    within_budget("check")
    within_budget("sum")
    within_budget("prune", "--min-count", "2")
    with NgramStore("copy.db") as copy:
        assert copy[LONG_WORD, "v7"] == 2


def test_check_does_not_hold_the_trie(within_budget):
    with NgramStore(order=6) as store:
        store.count_sentences(np.random.default_rng(0).integers(0, 5000, (8000, 100)).astype(str).tolist())
        assert store.info().ngrams > 3_000_000
    within_budget("check")


def test_one_long_line(within_budget):
    within_budget("count", write("a.txt", "some words that go on " * 1_500_000))


@pytest.mark.parametrize(
    "sentences",
    [
        "('some words ' * 1000 for _ in range(3000))",
        "(['x' * 10_000] * 10 for _ in range(1000))",
        "['some words ' * 2_000_000]",
    ],
)
def test_long_sentences_from_a_program(within_budget, sentences):
    program = f"import ngramdb; ngramdb.NgramStore(memory={BUDGET_MB} << 20).count_sentences({sentences})"
    within_budget("-c", program, own_megabytes=21 * sentences.startswith("["))


@pytest.mark.parametrize(
    ("command", "filler", "cause"), [("count", b"a", "1 MiB"), ("import", b"a", "1 MiB"), ("import", b"a ", "30 words")]
)
def test_a_hopeless_line_is_refused_at_once(within_budget, command, filler, cause):
    assert cause in within_budget(command, write("a.gz", gzip.compress(filler * 2**20) * 1000), status=1)


def test_more_long_words_than_fit_one_value_of_sqlite(monkeypatch):
    monkeypatch.setattr("ngramdb.db.tables.vocab._PAGE_BYTES", 2**16)
    monkeypatch.setattr("ngramdb.lm.formats.arpa_writer._BYTES_A_BLOCK", 2**16)
    lines = [[f"{n:04}" * (1000 if 100 < n < 300 else 1), "a"] for n in range(600)]
    with NgramStore(memory=2**22) as store, NgramStore("merged.db") as merged:
        store.count_sentences(lines)
        merged.merge("ngrams.db")
        assert reference.exported(merged) == reference.as_text(reference.count(lines, 3))
        assert len(list(store.ngrams(2, "<s>"))) == 600
        store.lm().write("model.arpa")
    with open("model.arpa") as model:
        assert sum("\t" in line for line in model) == len(reference.count(lines, 3)) + 1


@pytest.mark.parametrize("flags", ["", "--min-count 1,1,2 --vocab words.txt", "--max-ngrams 100000"])
def test_a_model_is_not_held_whole(within_budget, flags):
    """It has 5 million n-grams."""
    lines = np.random.default_rng(0).integers(0, 5000, (13_000, 100)).astype(str).tolist()
    write("words.txt", "".join(f"{word}\n" for word in range(4000)))
    with NgramStore(order=5) as store:
        store.count_files(write("a.txt", reference.text_of(lines)))
    within_budget("lm", *flags.split())
    within_budget("lm", "--text", "a.txt", "--order", "5", *flags.split())
