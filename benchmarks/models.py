"""Language models: estimating them, working on them, and scoring with them."""

import os
import random
from itertools import product
from pathlib import Path

import polars as pl

import ngramdb.kenlm
from benchmarks import texts
from benchmarks.commands import ensure_stores
from benchmarks.harness import NGRAMDB, PYTHON, Bench, Timing, call, is_installed, peer, process, require_equal, shell
from ngramdb import LanguageModel, NgramStore

_LOADING = """
import time
from ngramdb import LanguageModel
started = time.perf_counter()
LanguageModel.load('ours.bin').score('one of the best')
print(time.perf_counter() - started)
"""


def models(bench: Bench) -> None:
    for order in 3, 5:
        ensure_stores(order)
        all_ngrams = " ".join(f"-gt{n}min 1" for n in range(3, order + 1))
        contestants = {
            "ngramdb lm --text": process(f"{NGRAMDB} lm --text text.txt --order {order} -o {order}.arpa"),
            "ngramdb ngram-count -lm": process(
                f"{NGRAMDB} ngram-count -text text.txt -order {order} -kndiscount -interpolate {all_ngrams} -lm s.arpa"
            ),
            "ngramdb lm, from the store": process(f"{NGRAMDB} lm --db {order}.db -o {order}.arpa"),
        }
        if is_installed("lmplz"):
            contestants["KenLM lmplz"] = process(
                f"lmplz -o {order} -S 4G -T . --discount_fallback --text text.txt --arpa kenlm.arpa"
            )
        ours = bench.race(f"model, order {order}", contestants)["ngramdb lm --text"]
        with NgramStore(f"{order}.db") as store:
            print(f"\nlm's peak memory: {ours.megabytes * 2**20 / store.info().ngrams:.0f} bytes an n-gram")
        if "KenLM lmplz" in contestants:
            sizes = [shell(f"head -{order + 1} {model}.arpa") for model in (order, "kenlm")]
            require_equal("the models' sizes", *sizes)


def models_in_little_memory(bench: Bench) -> None:
    _beside_lmplz(bench, "text.txt", "200M")


def large_model(bench: Bench) -> None:
    """Ten times the size."""
    texts.generate("large.txt", 10 * int(shell("wc -w < text.txt")), texts.as_words)
    _beside_lmplz(bench, "large.txt", "1G")


def one_model(bench: Bench) -> None:
    """For a text so large that no peer is waited for."""
    command = f"{NGRAMDB} lm --text text.txt --order 5 --memory 2G -o ours.arpa"
    bench.race("order 5 in 2G", {"ngramdb lm --text": process(command)})
    print(shell("head -6 ours.arpa && wc -c < ours.arpa"))


def _beside_lmplz(bench: Bench, text: str, memory: str) -> None:
    ours = f"{NGRAMDB} lm --text {text} --order 5 --memory {memory} -o ours.arpa"
    contestants = {"ngramdb lm --text": process(ours, before="rm -f ours.arpa")}
    if is_installed("lmplz"):
        theirs = f"lmplz -o 5 -S {memory} -T . --discount_fallback --text {text} --arpa theirs.arpa"
        contestants["KenLM lmplz"] = process(theirs, before="rm -f theirs.arpa")
    bench.race(f"{text} at order 5 in {memory}", contestants)
    if len(contestants) > 1:
        require_equal("the models' sizes", shell("head -6 ours.arpa"), shell("head -6 theirs.arpa"))
    shell("rm -f ours.arpa theirs.arpa")


def model_tools(bench: Bench) -> None:
    """The second model is of the same text with each line backwards, so that the two share little."""
    os.environ["PATH"] += ":/usr/lib/irstlm/bin"  # Where Debian keeps them.
    lines = Path("text.txt").read_text().splitlines()
    Path("backwards.txt").write_text("".join(" ".join(line.split()[::-1]) + "\n" for line in lines))
    for name in "text", "backwards":
        shell(f"{NGRAMDB} lm --text {name}.txt -o {name}.arpa")
    pruners = {"model prune": process(f"{NGRAMDB} model prune text.arpa --threshold 1e-7 -o ours.arpa")}
    mixers = {"model mix": process(f"{NGRAMDB} model mix text.arpa backwards.arpa -o ours.arpa")}
    if is_installed("prune-lm"):
        pruners["IRSTLM prune-lm"] = process("prune-lm --threshold=1e-7,1e-7 text.arpa theirs.arpa")
        Path("list.txt").write_text("LMINTERPOLATION 2\n0.5 text.arpa\n0.5 backwards.arpa\n")
        mixers["IRSTLM interpolate-lm, only loading both"] = process("interpolate-lm list.txt theirs.txt")
    if is_installed("interpolate-ngram"):
        mixers["MITLM"] = process("interpolate-ngram -lm text.arpa,backwards.arpa -write-lm theirs.arpa")
    ngrams = sum(LanguageModel.load("text.arpa").sizes)
    for title, contestants, read in ("pruning", pruners, ngrams), ("mixing", mixers, 2 * ngrams):
        ours, *_ = bench.race(title, contestants).values()
        print(f"\nour peak memory: {ours.megabytes * 2**20 / read:.0f} bytes for each n-gram that is read")

    shell(f"head -n 2000 text.txt > small.txt && {NGRAMDB} lm --text small.txt -o small.arpa")
    small = {
        "ngram -ppl": process(f"{NGRAMDB} ngram -lm small.arpa -ppl small.txt"),
        "importing NumPy, Arrow and Typer": process(f"{PYTHON} -c 'import numpy, pyarrow.compute, typer'"),
    }
    bench.race("a small model", small)


def pruned_perplexity(bench: Bench) -> None:
    shell("awk 'NR % 20' text.txt > train.txt && awk '!(NR % 20)' text.txt > held-out.txt")
    whole = LanguageModel.from_text("train.txt")
    print(f"\nthe whole model has {sum(whole.sizes):,} n-grams; held-out ppl {whole.ppl('held-out.txt').ppl:.1f}")
    for share in 0.25, 0.05:
        size = whole.sizes[0] + int(share * sum(whole.sizes[1:]))
        pruned = LanguageModel.from_text("train.txt", max_ngrams=size), whole.prune(max_ngrams=size)
        by_counts, by_model = (model.ppl("held-out.txt").ppl for model in pruned)
        print(f"at {size:,} n-grams: {by_counts:.1f} by the counts, {by_model:.1f} by the model alone")


def scoring(bench: Bench) -> None:
    """The other text is as large, and has two neighbouring words swapped in each line."""
    if not (is_installed("query") and is_installed("build_binary")):
        return
    lines = Path("text.txt").read_text().splitlines()
    chance = random.Random(0)
    Path("other.txt").write_text("".join(" ".join(_with_a_swap(line.split(), chance)) + "\n" for line in lines))
    for order in 3, 5:
        shell(f"{NGRAMDB} lm --text text.txt --order {order} -o ours.arpa")
        for name, our_flags, their_flags in ("ours.bin", "", ""), ("ours.trie", "--quantize 8", "-a 255 -q 8 trie"):
            converters = {
                "model convert": process(f"{NGRAMDB} model convert ours.arpa {our_flags} -o {name}", f"rm -f {name}"),
                "build_binary": process(f"build_binary {their_flags} ours.arpa theirs", "rm -f theirs"),
            }
            bench.race(f"ARPA to {name}, order {order}", converters)
            print(shell(f"cmp {name} theirs && wc -c {name}"))
        for model, text in *product(["ours.arpa", "ours.trie", "ours.bin"], ["text.txt"]), ("ours.bin", "other.txt"):
            scorers = {
                "ppl": process(f"{NGRAMDB} ppl {model} {text}"),
                "query": process(f"query -v summary {model} < {text}"),
            }
            bench.race(f"scoring {text} with {model}, order {order}", scorers)
        _in_python(bench, lines, order)


def decoding(bench: Bench) -> None:
    """pyctcdecode, on frames that spell some lines of the text with much noise."""
    shell(f"{NGRAMDB} lm --text text.txt --lower -o model.bin")
    decoders = {
        module: process(f"{peer('pyctcdecode_frames')} {module} model.bin text.txt {module}.txt")
        for module in ("ngramdb.kenlm", "kenlm")
    }
    bench.race("decoding 200 lines", decoders)
    require_equal("the decoded texts", shell("cat ngramdb.kenlm.txt"), shell("cat kenlm.txt"))


def _in_python(bench: Bench, lines: list[str], order: int) -> None:
    import kenlm

    ours, theirs, column = LanguageModel.load("ours.bin"), kenlm.Model("ours.bin"), pl.Series(lines)
    many = {
        "score_many, a column": call(lambda: ours.score_many(column)),
        "score_many, a list": call(lambda: ours.score_many(lines)),
        "a loop over the kenlm module": call(lambda: list(map(theirs.score, lines))),
        "query": process("query -v summary ours.bin < text.txt"),
    }
    bench.race(f"all sentences, order {order}", many)
    listed, some = LanguageModel.load("ours.arpa"), random.Random(0).sample(lines, 20_000)
    contexts = [line.split()[: order - 1] for line in some[:2000]]
    stand_in = ngramdb.kenlm.Model("ours.bin")
    listed.next_words(some[0]), listed.score(some[0]), ours.score(some[0])
    list(map(stand_in.score, lines))  # The others have their pages mapped by now.
    one = {
        "the kenlm module": call(lambda: list(map(theirs.score, some)), len(some)),
        "score, from a binary": call(lambda: list(map(ours.score, some)), len(some)),
        "ngramdb.kenlm": call(lambda: list(map(stand_in.score, some)), len(some)),
        "score, from ARPA": call(lambda: list(map(listed.score, some)), len(some)),
        "next_words": call(lambda: list(map(listed.next_words, contexts)), len(contexts)),
        "loading a binary, and a first score": lambda: Timing(float(shell(f'{PYTHON} -c "{_LOADING}"'))),
    }
    bench.race(f"one call, order {order}", one)


def _with_a_swap(words: list[str], chance: random.Random) -> list[str]:
    at = chance.randrange(len(words))
    return [*words[: max(at - 1, 0)], *words[max(at - 1, 0) : at + 1][::-1], *words[at + 1 :]]
