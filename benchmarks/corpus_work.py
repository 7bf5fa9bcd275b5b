"""Prose, tables, and the questions of linguists and keyboard makers."""

import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.commands import count_into, ensure_stores
from benchmarks.harness import NGRAMDB, Bench, peer, process, require_equal, shell
from ngramdb import NgramStore

_HELD_OUT_EVERY = 2000


def prose(bench: Bench) -> None:
    lines = Path("text.txt").read_text().split("\n")
    paragraphs = ("\n".join(lines[start : start + 20]) for start in range(0, len(lines), 20))
    Path("prose.txt").write_text("\n\n".join(paragraphs))
    contestants = {
        "`count --prose --lower`": count_into("prose.db", "prose.txt --prose --lower"),
        "`count --lower`": count_into("copy.db", "prose.txt --lower"),
        "scikit-learn's `CountVectorizer`": process(f"{peer('sklearn_counts')} prose.txt 3"),
    }
    bench.race("prose", contestants)


def tables(bench: Bench) -> None:
    ensure_stores()
    table = pl.DataFrame({"text": Path("text.txt").read_text().split("\n")[:-1]}).with_row_index("id")
    table.write_csv("text.csv")
    table.write_parquet("text.parquet")
    inputs = {"plain": "text.txt", "csv": "text.csv --field text", "parquet": "text.parquet --field text"}
    bench.race("count", {name: count_into(f"{name}.db", given) for name, given in inputs.items()})
    for name in "csv", "parquet":
        require_equal("the totals", NgramStore(f"{name}.db").info().totals, NgramStore("plain.db").info().totals)
    columns = {"text": "", "csv": "--columns=-,ngram,count", "parquet": "--columns=-,ngram,count"}
    bench.race("export", {own: process(f"{NGRAMDB} export --format {own} -o out.{own} --db 3.db") for own in columns})
    imports = {
        name: process(f"{NGRAMDB} import out.{name} {layout} --db copy.db", before="rm -f copy.db")
        for name, layout in columns.items()
    }
    bench.race("import", imports)


def corpus_questions(bench: Bench) -> None:
    ensure_stores()
    shell(f"test -e half.db || sed -n '1~2p' text.txt | {NGRAMDB} count - --db half.db")
    with NgramStore("3.db") as store:
        frequent = [word for (word,), _, _ in store.top(500, order=1) if word.isalpha()]
    Path("stop.txt").write_text("\n".join(frequent[:150]))
    first, second, rare = frequent[0], frequent[1], frequent[-1]
    asked = [
        f"get {first}",
        *(f"find '{own}'" for own in (f"{rare} {second} *", f"{first} * *", f"* {second} *", f"* * {rare}", "* un* *")),
        "top --stop-words stop.txt --no-marks",
        f"top --containing {rare}",
        f"collocates {rare}",
        f"collocates {first}",
        "compare half.db",
        "compare half.db --order 3",
        "export",
    ]
    contestants = {f"`{question}`": process(f"{NGRAMDB} {question} --db 3.db") for question in asked}
    bench.race("question", contestants | {"`export` of half.db": process(f"{NGRAMDB} export --db half.db")})


def ten_lines(bench: Bench) -> None:
    """With so little to do, a command's time is that of loading its libraries."""
    lines = Path("text.txt").read_text().split("\n")[1000:1010]
    Path("ten.txt").write_text("\n".join(lines))
    pl.DataFrame({"text": lines}).write_csv("ten.csv")
    pl.DataFrame({"text": lines}).write_parquet("ten.parquet")
    shell(f"rm -f ten.db && {NGRAMDB} count ten.txt --db ten.db && {NGRAMDB} lm --db ten.db -o ten.arpa")
    counts = ["ten.txt", "ten.txt --prose", "ten.csv --field text", "ten.parquet --field text", "ten.txt --parts 2"]
    questions = ["get a", "suggest a", "find '* a'", "collocates a", "compare ten.db", "export --format parquet -o out"]
    models = ["model prune ten.arpa --threshold 1e-3", "model convert ten.arpa -o ten.bin", "ppl ten.bin ten.txt"]
    contestants = {f"`count {given}`": count_into("ten", given) for given in counts}
    contestants |= {f"`{question}`": process(f"{NGRAMDB} {question} --db ten.db") for question in questions}
    bench.race("ten lines", contestants | {f"`{job}`": process(f"{NGRAMDB} {job}") for job in models})


def suggest(bench: Bench) -> None:
    """Types held-out lines, letter by letter."""
    shell(f"rm -f most.db && sed '1~{_HELD_OUT_EVERY}d' text.txt | {NGRAMDB} count - --db most.db")
    held_out = [line.split() for line in Path("text.txt").read_text().split("\n")[::_HELD_OUT_EVERY]]
    with NgramStore("most.db") as store:
        seconds = []
        for line in map(" ".join, held_out):
            for end in range(len(line)):
                started = time.perf_counter()
                store.suggest(line[:end])
                seconds.append(time.perf_counter() - started)
        median, slow, slowest = np.percentile(seconds, [50, 99, 100]) * 1000
        print(f"\n{len(seconds):,} keystrokes: median {median:.2f} ms, 99% {slow:.1f} ms, slowest {slowest:.0f} ms")
        model, hits = store.lm(), Counter[str]()
        for words in held_out:
            for at, word in enumerate(words):
                likeliest = [
                    own for own, _ in model.next_words(["<s>", *words[:at]], 5) if own not in ("</s>", "<unk>")
                ]
                offered = [own for own, _ in store.suggest(" ".join([*words[:at], ""]))]
                hits.update(words=1, model=word in likeliest[:3], suggest=word in offered)
    ours, theirs = (hits[name] / hits["words"] for name in ("suggest", "model"))
    print(f"of {hits['words']:,} next words, the top three had {ours:.1%}; those of Kneser-Ney had {theirs:.1%}")
