"""Calls from Python."""

import random
from collections import deque
from itertools import islice
from pathlib import Path

import duckdb

from benchmarks.commands import ensure_stores
from benchmarks.harness import Bench, call, require_equal, shell
from ngramdb import NgramStore, TokenTrie

_LOOK_UP = "SELECT count FROM counts WHERE gram = ?"
_NEXT_WORDS = "SELECT gram, count FROM counts WHERE starts_with(gram, ?) ORDER BY count DESC, gram LIMIT 10"


def library(bench: Bench) -> None:
    ensure_stores()
    lines = Path("text.txt").read_text().split("\n")[:-1]
    chance = random.Random(0)
    sampled = (words for words in map(str.split, chance.choices(lines, k=200_000)) if len(words) >= 3)
    trigrams = [" ".join(words[chance.randrange(len(words) - 2) :][:3]) for words in islice(sampled, 100_000)]
    contexts = [trigram.rpartition(" ")[0] for trigram in trigrams[:200]]
    with NgramStore("3.db") as store, duckdb.connect("3.duckdb", read_only=True) as peer:

        def theirs() -> list[int]:
            return [peer.execute(_LOOK_UP, [trigram]).fetchall()[0][0] for trigram in trigrams[:1000]]

        def their_next(context: str) -> list[int]:
            return [count for _, count in peer.execute(_NEXT_WORDS, [context + " "]).fetchall()]

        require_equal("look-ups", store.get_many(trigrams[:1000]), theirs())
        require_equal("next words", [item.count for item in store.next(contexts[0])], their_next(contexts[0]))
        look_ups = {
            "`store[ngram]`": call(lambda: [store[trigram] for trigram in trigrams], len(trigrams)),
            "`get_many`, for each": call(lambda: store.get_many(trigrams), len(trigrams)),
            "DuckDB, indexed": call(theirs, 1000),
        }
        bench.race("one look-up", look_ups)
        next_words = {
            "`store.next`": call(lambda: [store.next(context) for context in contexts], len(contexts)),
            "`store.next('of the')`": call(lambda: [store.next("of the") for _ in range(20)], 20),
            "DuckDB": call(lambda: [their_next(context) for context in contexts[:20]], 20),
            "DuckDB, after `of the`": call(lambda: their_next("of the")),
        }
        bench.race("ten next words", next_words)
        bench.race(
            "iteration, for each n-gram", {"`store.ngrams()`": call(lambda: deque(store, 0), store.info().ngrams)}
        )
    _adding(bench, lines, trigrams[:5000])


def _adding(bench: Bench, lines: list[str], trigrams: list[str]) -> None:
    def new_store() -> NgramStore:
        shell("rm -f copy.db")
        return NgramStore("copy.db")

    def add_each() -> None:
        with new_store() as store, store.transaction():
            for trigram in trigrams:
                store.add(trigram)

    word_lists = [line.split() for line in lines]
    adding = {
        "`count_files`": call(lambda: new_store().count_files("text.txt")),
        "`count_sentences`, strings": call(lambda: new_store().count_sentences(lines)),
        "`count_sentences`, lists": call(lambda: new_store().count_sentences(word_lists)),
    }
    bench.race("counting", adding)
    bench.race("one edit in a transaction", {"`store.add`": call(add_each, len(trigrams))})


def token_trie(bench: Bench) -> None:
    from transformers.tokenization_python import Trie

    tokens = ["[CLS]", "[SEP]", "[MASK]", *(f"<extra_id_{n}>" for n in range(100))]
    with open("text.txt") as text:
        lines = [f"[CLS] {line} {tokens[n % len(tokens)]}" for n, line in enumerate(islice(text, 20_000))]
    ours, theirs = TokenTrie(tokens), Trie()
    for token in tokens:
        theirs.add(token)
    for title, pieces in ("line by line", lines), ("documents of 100 lines", _joined(lines, 100)):
        require_equal("the pieces", list(map(ours.split, pieces)), list(map(theirs.split, pieces)))
        contestants = {
            name: call(lambda trie=trie, pieces=pieces: list(map(trie.split, pieces)))  # type: ignore[misc]
            for name, trie in (("TokenTrie", ours), ("Transformers' Trie", theirs))
        }
        bench.race(f"split, {title}", contestants)


def _joined(lines: list[str], size: int) -> list[str]:
    return ["".join(lines[start : start + size]) for start in range(0, len(lines), size)]
