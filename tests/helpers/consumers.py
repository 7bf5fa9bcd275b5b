"""The programs that use our models."""

import math
from pathlib import Path

import pytest

from helpers import reference
from helpers.reference_models import parse_arpa

TEXT = reference.zipfian(1500, vocabulary=200)
HELD_OUT = [*reference.zipfian(40, seed=1, vocabulary=250), *TEXT[:40]]


def kenlm_scores(path):
    model = pytest.importorskip("kenlm").Model(path)
    return [score for line in HELD_OUT for score, _, _ in model.full_scores(" ".join(line))]


def pocketsphinx_scores(path, order, known):
    pocketsphinx = pytest.importorskip("pocketsphinx")
    logs = pocketsphinx.LogMath()
    model = pocketsphinx.NGramModel(pocketsphinx.Config(), logs, path)
    lines = [["<s>", *(word if word in known else "<unk>" for word in line), "</s>"] for line in HELD_OUT]
    # Given a shorter history than the order allows, PocketSphinx misscores any 5-gram model, KenLM's too.
    ngrams = [[*line[end::-1], *["</s>"] * order][:order] for line in lines for end in range(1, len(line))]
    return [logs.log_to_log10(model.prob(ngram)) for ngram in ngrams]


def kaldilm_scores(path):
    """Walks the grammar, and takes a back-off arc only where the word has no arc."""
    fst = pytest.importorskip("kaldilm").arpa2fst(path, write_symbol_table="words.txt")
    ids = dict(map(str.split, Path("words.txt").read_text().splitlines()))
    rows = [line.split() for line in fst.strip().splitlines()]
    arcs = {(row[0], row[2]): (row[1], float(row[4]) if row[4:] else 0) for row in rows if len(row) > 3}
    scores = []
    for line in HELD_OUT:
        state, _ = arcs[rows[0][0], ids["<s>"]]
        for label in (ids.get(word, ids["<unk>"]) for word in [*line, "</s>"]):
            total = 0
            while (state, label) not in arcs:
                state, cost = arcs[state, "0"]
                total += cost
            state, cost = arcs[state, label]
            scores.append(-(total + cost) / math.log(10))
    return scores


def assert_scored_alike(consumer, model):
    model.write("m.arpa")
    ours = [score for line in HELD_OUT for score in model.score_words(line).word_logprobs]
    if consumer == "pocketsphinx":
        known = {key[0] for key in parse_arpa(Path("m.arpa").read_text())}
        theirs = pocketsphinx_scores("m.arpa", model.order, known)
    else:
        theirs = {"kenlm": kenlm_scores, "kaldilm": kaldilm_scores}[consumer]("m.arpa")
    # The others have no zero, and take -99 at its word.
    assert [max(score, -50) for score in theirs] == pytest.approx([max(score, -50) for score in ours], abs=5e-4)
