"""Whole processes on `text.txt`, in the current folder."""

import os
from collections import Counter
from pathlib import Path

import polars as pl

from benchmarks import texts
from benchmarks.harness import (
    NGRAMDB,
    PYTHON,
    Bench,
    Contestant,
    Timing,
    is_installed,
    peer,
    process,
    require_equal,
    shell,
)
from ngramdb import NgramStore

DUCKDB = peer("duckdb_counts")


def count_into(store: str, arguments: str) -> Contestant:
    return process(f"{NGRAMDB} count {arguments} --db {store}", before=f"rm -rf {store}")


def on_a_copy(arguments: str, store: str = "3.db") -> Contestant:
    return process(f"{NGRAMDB} {arguments} --db copy.db", before=f"cp {store} copy.db")


def ensure_stores(order: int = 3) -> None:
    shell(f"test -e {order}.db || {NGRAMDB} count text.txt --order {order} --db {order}.db")
    shell(f"test -e 3.duckdb || {DUCKDB} add 3.duckdb text.txt 3")


def count(bench: Bench, order: int = 3) -> None:
    def bare_write() -> Timing:
        return Timing(float(shell(f"rm -f bare.db && {peer('bare_sqlite')} {order}.db bare.db")))

    contestants = {
        "ngramdb count": count_into(f"{order}.db", f"text.txt --order {order}"),
        "DuckDB, indexed": process(f"{DUCKDB} add {order}.duckdb text.txt {order}", f"rm -f {order}.duckdb"),
        "Polars to Parquet": process(f"{peer('polars_counts')} . text.txt {order}"),
        "bare SQLite write": bare_write,
    }
    if is_installed("ngt"):
        shell("sed 's|.*|<s> & </s>|' text.txt > marked.txt")
        contestants["IRSTLM ngt"] = process(f"ngt -i=marked.txt -n={order} -gooout=y -o=ngt.txt")
    bench.race(f"count, order {order}", contestants)
    ours, theirs = (os.path.getsize(f"{order}.{kind}") / 1e6 for kind in ("db", "duckdb"))
    print(f"\nfile size: {ours:.0f} MB, against DuckDB's {theirs:.0f} MB")
    _check_counts(order, with_ngt="IRSTLM ngt" in contestants)


def one_off(bench: Bench) -> None:
    contestants = {
        "ngramdb ngram-count -write": process(f"{NGRAMDB} ngram-count -text text.txt -write ours.txt"),
        "Polars to Parquet": process(f"{peer('polars_counts')} . text.txt 3"),
    }
    bench.race("counts without a store", contestants)


def count_order_5(bench: Bench) -> None:
    count(bench, 5)


def _check_counts(order: int, *, with_ngt: bool) -> None:
    def digest(grams: pl.LazyFrame) -> tuple[object, ...]:
        checksum = (pl.col("gram").hash() % 2**31 * pl.col("count").cast(pl.UInt64)).sum()
        return grams.select(pl.len(), checksum).collect().row(0)

    def read(path: str) -> pl.LazyFrame:
        schema = {"gram": pl.String, "count": pl.Int64}
        return pl.scan_csv(path, separator="\t", has_header=False, quote_char=None, schema=schema)

    shell(f"{NGRAMDB} export --db {order}.db -o ours.txt && {DUCKDB} export {order}.duckdb theirs.txt")
    ours, gram = digest(read("ours.txt")), pl.concat_str(pl.exclude("count").cast(pl.String), separator=" ")
    require_equal("our counts and DuckDB's", ours, digest(read("theirs.txt")))
    parquet = pl.concat(pl.scan_parquet(f"{n}.parquet").select("count", gram=gram) for n in range(1, order + 1))
    require_equal("our counts and Polars'", ours, digest(parquet))
    if with_ngt:
        # ngt writes only the top order, and lets n-grams run across sentences.
        is_whole = ~pl.col("gram").str.contains("</s> | <s>") & (pl.col("gram").str.count_matches(" ") == order - 1)
        own, other = (digest(read(path).filter(is_whole)) for path in ("ours.txt", "ngt.txt"))
        require_equal("our counts and ngt's", own, other)
    print(f"all sides have the same counts; there are {ours[0]:,} n-grams")


def flags(bench: Bench) -> None:
    lines = Path("text.txt").read_text().split("\n")[:-1]
    frequent = Counter(word for line in lines[::10] for word in line.split()).most_common(50_000)
    Path("vocab.txt").write_text("".join(f"{word}\n" for word, _ in frequent))
    Path("tokens.txt").write_text("".join(f"<extra_id_{n}>\n" for n in range(1000)) + "[CLS]\n--\n::\n")
    Path("phrases.txt").write_text("[CLS]\nof the\nUnited States\n")
    Path("weighted.txt").write_text("".join(f"{n % 3 + 1} {line}\n" for n, line in enumerate(lines)))
    Path("keyed.txt").write_text("".join(f"utterance-{n} {line}\n" for n, line in enumerate(lines)))
    pl.DataFrame({"text": lines}).write_ndjson("text.jsonl")
    shell("gzip -1 -c text.txt > text.txt.gz")
    variants = [
        "text.txt",
        "text.txt.gz",
        "text.txt --tokens tokens.txt",
        "text.txt --tokens phrases.txt",
        "text.txt --vocab vocab.txt",
        "text.txt --lower",
        "weighted.txt --weights first",
        "weighted.txt --weights first --float",
        "ark:keyed.txt",
        "text.jsonl --field text",
    ]
    bench.race("count", {f"`{variant}`": count_into("copy.db", variant) for variant in variants})


def update(bench: Bench) -> None:
    ensure_stores()
    shell("awk 'NR % 100 == 0 { $1 = $1 \"x\"; print }' text.txt > more.txt && head more.txt > ten.txt")
    shell(f"rm -f empty.db && {NGRAMDB} count /dev/null --db empty.db")
    theirs = process(f"{DUCKDB} add copy.duckdb more.txt 3", before="cp 3.duckdb copy.duckdb")
    bench.race("adding 1% more text", {"ngramdb": on_a_copy("count more.txt"), "DuckDB": theirs})
    ten_lines = {
        "to an empty store": on_a_copy("count ten.txt", "empty.db"),
        "to the full one": on_a_copy("count ten.txt"),
    }
    bench.race("adding ten lines", ten_lines)


def export(bench: Bench) -> None:
    ensure_stores()
    contestants = {
        "DuckDB, sorted text": process(f"{DUCKDB} export 3.duckdb theirs.txt"),
        "ngramdb, text": process(f"{NGRAMDB} export --db 3.db -o ours.txt"),
        "ngramdb, binary": process(f"{NGRAMDB} export --db 3.db --binary -o ours.bin"),
    }
    bench.race("export", contestants)


def bulk_operations(text: str, store: str) -> dict[str, Contestant]:
    """In this order, each leaves what the next needs."""
    return {
        "count": count_into(store, text),
        "export": process(f"{NGRAMDB} export --db {store} -o ours.txt"),
        "export --binary": process(f"{NGRAMDB} export --db {store} --binary -o ours.bin"),
        "import, text": process(f"{NGRAMDB} import ours.txt --db copy.db", "rm -f copy.db"),
        "import, binary": process(f"{NGRAMDB} import ours.bin --db copy.db", "rm -f copy.db"),
        "merge": process(f"{NGRAMDB} merge {store} --db copy.db", "rm -f copy.db"),
        "sum": process(f"{NGRAMDB} sum --db copy.db"),
        "prune --min-count 2": process(f"{NGRAMDB} prune --min-count 2 --db copy.db"),
    }


def operations(bench: Bench) -> None:
    ensure_stores()
    shell(f"rm -f top.db && {NGRAMDB} export --db 3.db --only-order 3 | {NGRAMDB} import - --db top.db")
    shell("rm -rf shards && mkdir shards && split -n l/30 text.txt shards/")
    shell(f"for text in shards/*; do {NGRAMDB} count $text --db $text.db; done")
    contestants = bulk_operations("text.txt", "3.db") | {
        "merge, 30 small stores": process(f"{NGRAMDB} merge shards/*.db --db copy.db", "rm -f copy.db"),
        "prune --min-count 1,1,2": on_a_copy("prune --min-count 1,1,2"),
        "sum, with only the top order": on_a_copy("sum", "top.db"),
        "set --all": on_a_copy("set --all 1 --yes"),
        "remove `<s>`": on_a_copy("remove '<s>'"),
        "clear": on_a_copy("clear --yes"),
        "check": process(f"{NGRAMDB} check --db 3.db"),
        "split": process(f"{NGRAMDB} split text.txt"),
    }
    bench.race("operation", contestants)


def sources(bench: Bench) -> None:
    ensure_stores()
    kept = {"count": count_into("3.db", "text.txt"), "count --keep-text": count_into("kept.db", "text.txt --keep-text")}
    bench.race(
        "keeping the text",
        kept
        | {
            "uncount, all of it": on_a_copy("uncount text.txt"),
            "erase": on_a_copy("erase beginning"),
            "where": process(f"{NGRAMDB} where 'in the beginning' --db kept.db"),
        },
    )
    print(f"\nkept text makes the file {os.path.getsize('kept.db') / os.path.getsize('3.db') - 1:.1%} larger")
    for every in 100, 3:
        shell(f"awk 'NR % {every} == 0 {{ $1 = $1 \"x\"; print }}' text.txt > more.txt")
        contestants = {}
        for store in "3.db", "kept.db":
            shell(f"cp {store} more-{store} && {NGRAMDB} count more.txt --db more-{store}")
            contestants[f"count, into {store}"] = on_a_copy("count more.txt", store)
            contestants[f"uncount, from {store}"] = on_a_copy("uncount more.txt", f"more-{store}")
        bench.race(f"1/{every} more text", contestants)
    shell("rm -rf small && mkdir small && split -a 4 -n l/50000 text.txt small/")
    again = process(f"{NGRAMDB} count small --db small.db")
    bench.race("50,000 files", {"first count": count_into("small.db", "small"), "again": again})


def questions(bench: Bench) -> None:
    ensure_stores()
    with NgramStore("3.db") as store:
        first, second = next(item.words for item in store.top(100, order=2) if all(map(str.isalpha, item.words)))
    asked = {
        "--help": "--help",
        "get": f"get '{first} {second}' --db 3.db",
        "next": f"next '{first} {second}' --db 3.db",
        "sql, by the first words": f"sql 'SELECT * FROM grams3 WHERE w1 = ? AND w2 = ?' {first} {second} --db 3.db",
        "sql, by the last word": f"sql 'SELECT * FROM grams3 WHERE w3 = ?' {first} --db 3.db",
        "dump": f"dump '{first} {second}' --db 3.db",
    } | {
        question: f"{question} --db 3.db"
        for question in ("info", "info --zipf", "top", "top --by pmi", "top --by llr", "vocab")
    }
    baseline = {"importing SQLAlchemy and Typer": process(f"{PYTHON} -c 'import sqlalchemy, typer'")}
    bench.race("question", baseline | {name: process(f"{NGRAMDB} {arguments}") for name, arguments in asked.items()})


def shapes(bench: Bench) -> None:
    """Inputs of other kinds, each with about as many tokens as the text."""
    words = int(shell("wc -w < text.txt"))
    texts.generate("chinese.txt", words // 2, texts.as_chinese, separator="")
    texts.generate("phones.txt", words, texts.as_phones)
    shell("tr '\\n' ' ' < text.txt > line.txt && head text.txt > ten.txt")
    shell("rm -rf small && mkdir small && split -a 4 -n l/10000 text.txt small/")
    variants = [
        "text.txt",
        "ten.txt",
        "line.txt",
        "small",
        "phones.txt",
        "phones.txt --order 6",
        "chinese.txt --chars --order 6",
    ]
    timings = bench.race(
        "count", {f"`{variant}`": count_into(f"shape{n}.db", variant) for n, variant in enumerate(variants)}
    )
    for n, name in enumerate(timings):
        with NgramStore(f"shape{n}.db") as store:
            print(f"{name}: {store.info().words:,} words, {store.info().ngrams:,} n-grams")
    for n in 1, 5, 6:
        jobs = {job: process(f"{NGRAMDB} {job} --db shape{n}.db") for job in ("export", "export --binary", "lm", "top")}
        bench.race(f"from `{variants[n]}`", jobs)
