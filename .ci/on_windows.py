"""Checks what has gone wrong on Windows, and leaves files in `results/` that must equal those of Linux."""

import os
import random
import subprocess
import sys
from itertools import accumulate
from pathlib import Path

from ngramdb import LanguageModel, NgramStore

RESULTS = Path("results")


def ngramdb(*arguments, typed=b""):
    return subprocess.run(
        [sys.executable, "-m", "ngramdb", *arguments], input=typed, stdout=subprocess.PIPE, check=True
    ).stdout


def the_readme():
    ngramdb("count", "examples/harbour.txt")
    assert sorted(os.listdir()) == ["examples", "ngrams.db", "results"], os.listdir()
    ngramdb("count", "-", typed=b"in the beginning there were no boats\r\n")
    assert ngramdb("get", "in the beginning") == b"in the beginning\t2\n"
    assert ngramdb("next", "of the").startswith(b"boats\t3\t0.6\n")
    assert ngramdb("sql", "SELECT w1, count FROM grams2 WHERE w2 = 'boats' ORDER BY count DESC") == b"the\t11\nno\t1\n"
    ngramdb("export", "-o", "counts.txt.gz")
    ngramdb("export", "-o", os.devnull)
    ngramdb("lm", "--smoothing", "witten-bell", "-o", "results/harbour.arpa")


def a_large_count():
    """With so many words, a node's id and a word's no longer fit 32 bits together."""
    chance, words = random.Random(0), [f"w{rank}" for rank in range(200_000)]
    weights = list(accumulate(1 / (rank + 50) for rank in range(len(words))))
    lines = [" ".join(chance.choices(words, cum_weights=weights, k=10)) for _ in range(30_000)]
    Path("text").mkdir()
    for name, some in ("a.txt", lines[:20_000]), ("b.txt", lines[20_000:]):
        Path("text", name).write_text("\n".join(some))
    Path("text/desktop.ini").write_text("[.ShellClassInfo]", "utf-16")
    os.utime("text/a.txt", (-(10**8), -(10**8)))
    for name, options in ("one", {"keep_text": True}), ("parts", {"parts": 2}):
        with NgramStore(name, **options) as store:
            store.count_files("text/a.txt")
            store.count_files("text")
            store.count_sentences(["w1 w2"], [2**40])
            assert store.check() == []
            store.export(RESULTS / f"{name}.txt")
            store.export(RESULTS / f"{name}.bin")
            trigrams = [line.split()[:3] for line in lines[:5000]]
            answers = store.get_many([*trigrams, "w1 w2"]), store.top(), store.find("w1 *"), store.next("w1")
            (RESULTS / f"{name}.answers").write_bytes(repr(answers).encode())
            store.uncount("text/b.txt")
            store.export(RESULTS / f"{name}.less.txt")
    with NgramStore("imported") as store:
        store.import_files([RESULTS / "one.bin", RESULTS / "one.less.txt"])
        store.export(RESULTS / "imported.txt")


def a_large_kenlm_file():
    model = LanguageModel.from_text("text")
    model.write("model.bin")
    assert os.path.getsize("model.bin") > 2**22
    ours, mapped = (round(scorer.ppl("text/b.txt").ppl, 2) for scorer in (model, LanguageModel.load("model.bin")))
    assert ours == mapped
    (RESULTS / "perplexity").write_bytes(repr([model.sizes, mapped]).encode())


def erasing():
    with NgramStore("one") as store:
        store.count_sentences([[f"{number}swordfish" for number in range(20_000)]], label="secret")
        store.count_sentences(["my hunter2"])
        assert store["my hunter2"] == 1
        store.erase("hunter2")
        assert b"hunter2" not in Path("one").read_bytes()
        assert store["0swordfish"] == 1
        store.uncount(label="secret")
        assert b"swordfish" not in Path("one").read_bytes()
        size = store["w1"] and os.path.getsize("one")
        store.drop_text()
        assert os.path.getsize("one") < size - 2**18


if __name__ == "__main__":
    RESULTS.mkdir()
    for check in the_readme, a_large_count, a_large_kenlm_file, erasing:
        check()
