"""Ten times the size."""

from pathlib import Path

import polars as pl

from benchmarks import texts
from benchmarks.commands import bulk_operations, count_into, on_a_copy
from benchmarks.harness import NGRAMDB, Bench, Contestant, process, shell
from ngramdb import NgramStore


def scale(bench: Bench) -> None:
    words = int(shell("wc -w < text.txt"))
    each_ngram = []
    for name, size in ("small", words), ("large", 10 * words):
        texts.generate(f"{name}.txt", size, texts.as_words)
        timings = bench.race(f"{size:,} words", bulk_operations(f"{name}.txt", f"{name}.db") | _corpus_work(name))
        ngrams = _describe(f"{name}.db")
        each_ngram.append({job: timing.seconds / ngrams for job, timing in timings.items()})
    for job, small in each_ngram[0].items():
        print(f"{job}: {each_ngram[1][job] / small:.2f} times the small run's time for each n-gram")
    shell("rm ours.txt ours.bin")

    texts.generate("second.txt", 10 * words, texts.as_words, seed=1)
    bench.race("a second text as large", {"count": on_a_copy("count second.txt", "large.db")})
    _describe("copy.db")
    bench.race("order 5", {"count --memory 256M": count_into("copy.db", "large.txt --order 5 --memory 256M")})
    _describe("copy.db")


def scale_models(bench: Bench) -> None:
    words = int(shell("wc -w < text.txt"))
    texts.generate("other.txt", words, texts.as_words, seed=1)
    shell(f"{NGRAMDB} lm --text other.txt -o other.arpa")
    jobs = [
        "lm --text generated.txt -o own.arpa",
        "model prune own.arpa --threshold 1e-8 -o ours.arpa",
        "model mix own.arpa other.arpa -o ours.arpa",
        "model convert own.arpa -o own.bin",
        "ppl own.arpa generated.txt",
        "ppl own.bin generated.txt",
    ]
    for size in words, 10 * words:
        texts.generate("generated.txt", size, texts.as_words)
        bench.race(f"models of {size:,} words", {job: process(f"{NGRAMDB} {job}") for job in jobs})
    shell("rm own.arpa own.bin ours.arpa")


def ten_copies(bench: Bench) -> None:
    """Few n-grams are new, so reading is most of the work."""
    text = Path("text.txt").read_text() * 10
    Path("copies.txt").write_text(text)
    pl.DataFrame({"text": text.split("\n")[:-1]}).with_row_index("id").write_csv("copies.csv")
    del text
    inputs = ["copies.txt", "copies.txt --prose", "copies.csv --field text"]
    bench.race("ten copies of the text", {given: count_into("copy.db", given) for given in inputs})


def _corpus_work(name: str) -> dict[str, Contestant]:
    """`ba0` is the most frequent word, and `ken1` a less frequent one."""
    jobs = [
        "export --format parquet -o ours.parquet",
        "find '* ken1 *'",
        "top --containing ken1",
        "collocates ken1",
        "compare small.db",
        "suggest 'ba0 k'",
    ]
    return {job: process(f"{NGRAMDB} {job} --db {name}.db") for job in jobs}


def _describe(path: str) -> int:
    with NgramStore(path) as store:
        info = store.info()
        ((word_bytes,),) = store.sql("SELECT sum(length(CAST(word AS BLOB))) FROM vocab")
    words = f"{info.totals[0].types:,} distinct words of {word_bytes / 1e6:.0f} MB"
    print(f"\n{info.ngrams:,} n-grams in {info.file_size / 1e6:,.0f} MB; {words}")
    return info.ngrams
