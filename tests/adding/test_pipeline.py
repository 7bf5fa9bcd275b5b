"""The stages between makers and takers of counts."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import reference
from helpers.processes import finished
from helpers.reference import EXAMPLE, exported, text_of, write
from helpers.reference_models import arpa_of
from ngramdb import LanguageModel, NgramStore, SettingsError
from ngramdb.base.resources import Resources
from ngramdb.base.slots import WordSlots
from ngramdb.base.strings import strings

LINES = reference.zipfian(4000)


@pytest.mark.slow
def test_any_number_of_threads_gives_the_same_bytes(monkeypatch):
    monkeypatch.setattr("ngramdb.base.resources._MEMORY_A_THREAD", 1)
    weights = np.random.default_rng(0).random(len(LINES))
    write("a.txt", "".join(f"{weight} {' '.join(line)}\n" for weight, line in zip(weights, LINES, strict=True)))

    def results(threads):
        with (
            NgramStore(f"{threads}.db", fractional=True, memory=2**21, threads=threads) as store,
            NgramStore(f"{threads}-merged.db", memory=2**21, threads=threads) as merged,
        ):
            store.count_files("a.txt", weights="first")
            store.import_files(write("counts", exported(store)))
            merged.merge([f"{threads}.db"] * 3, again=True)
            rows = list(store.sql("SELECT * FROM nodes"))
            return rows, exported(merged), exported(store, binary=True), arpa_of(store.lm("witten-bell"))

    assert results(1) == results(2) == results(7)


def test_threads_follow_the_processors_within_the_memory(monkeypatch):
    monkeypatch.setattr("ngramdb.base.resources._processors", lambda: 32)
    assert [Resources(memory).threads for memory in (2**24, 2**30, 2**33)] == [2, 10, 32]
    assert Resources(most_threads=1).threads == 1
    with pytest.raises(SettingsError, match="threads"):
        NgramStore(threads=0)


@pytest.mark.parametrize("command", ["lm --text TEXT -o m", "ngram-count -text TEXT -write c -write-binary b -lm m"])
def test_a_job_that_keeps_nothing_never_loads_sqlite(command):
    result = finished(*command.replace("TEXT", write("a", "a b\n")).split(), env=os.environ | {"PYTHONVERBOSE": "1"})
    assert b"import 'numpy'" in result.stderr
    assert b"import 'sqlite3'" not in result.stderr
    assert "\ta b" in Path("m").read_text()


@pytest.mark.parametrize("flags", [[], ["--lower", "--order", 4], ["--no-sos", "--no-eos"], ["--chars"]])
def test_a_model_from_text_equals_that_from_a_store(run, flags):
    run("count", EXAMPLE, write("more.txt", text_of(LINES)), *flags)
    assert run("lm", "--text", EXAMPLE, "--text", "more.txt", *flags).stdout == run("lm").stdout


def test_a_model_from_text_in_the_library():
    with NgramStore(order=2, lower=True) as store:
        store.count_files(EXAMPLE)
        model = LanguageModel.from_text(EXAMPLE, "witten-bell", order=2, lower=True, encoding="ascii")
        assert arpa_of(model) == arpa_of(store.lm("witten-bell"))
    assert model.score("The Boats") == model.score("the boats")


def test_flags_for_text_need_a_text(run):
    assert "--text" in run.fails("lm", "--lower", status=2)


@pytest.mark.parametrize("memory", [2**16, 2**20])
def test_one_ngram_that_fills_many_buckets(memory):
    lines = [["a"] * 3000, *LINES[:200], *[["a", "a", f"w{n}"] for n in range(2000)]]
    with NgramStore(memory=memory) as store:
        store.count_sentences(lines)
        assert dict(store) == reference.count(lines, 3)


@given(st.lists(st.text("aé", min_size=1, max_size=40), min_size=1), st.data())
def test_slots_join_words_of_any_length(words, data):
    chosen = data.draw(st.lists(st.integers(0, len(words) - 1)))
    slots = WordSlots(strings(words))
    text, _ = slots.join(slots.slots[chosen])
    assert text.tobytes().decode() == "".join(words[at] + " " for at in chosen)
