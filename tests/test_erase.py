import glob
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_holds, memories, prose, sentences, text_of, write

from ngramdb import InputError, NgramStore


def without(lines, erased):
    return [["<unk>" if word in erased else word for word in line] for line in lines]


def all_bytes():
    return b"".join(Path(name).read_bytes() for name in glob.glob("ngrams.db*")).lower()


@given(sentences, st.sets(st.sampled_from(["a", "b", "é"]), min_size=1), memories, st.integers(1, 4))
def test_the_words_become_the_unknown_word(lines, erased, memory, order):
    with reference.new_store(memory=memory, order=order) as store:
        store.count_sentences(lines)
        assert store.erase(erased) == sum(bool(erased & set(ngram)) for ngram in reference.count(lines, order))
        assert_holds(store, without(lines, erased))


@pytest.mark.parametrize("keep_text", [False, True])
def test_the_word_is_nowhere_in_the_file(run, keep_text):
    lines = [*prose(2000), ["my", "hunter2"], ["hunter2", "is", "it"]]
    lists = {"vocab": {word for line in lines for word in line}, "aliases": {"pw": "hunter2"}, "tokens": ["hunter2"]}
    with NgramStore(lower=True, keep_text=keep_text, **lists) as store:
        store.count_files(write("Hunter2_notes.txt", text_of(lines)), label="of hunter2")
        store.add("hunter2 hunter2")
        store.remove("hunter2 hunter2")
    assert b"hunter2" in all_bytes()
    run("erase", "HUNTER2")
    assert b"hunter2" not in all_bytes()
    with NgramStore() as store:
        assert_holds(store, without(lines, {"hunter2"}))
        assert store.lm().score("my <unk>") < 0
        assert store.count_files("Hunter2_notes.txt").sentences == 0


def test_it_waits_for_a_reader_of_the_old_pages(store):
    store.count_sentences(["my hunter2"])
    store.close()
    with closing(sqlite3.connect("ngrams.db", isolation_level=None, check_same_thread=False)) as reader:
        reader.executescript("PRAGMA journal_mode = WAL; BEGIN; SELECT * FROM vocab")
        threading.Timer(1, reader.rollback).start()
        store.erase("hunter2")
        assert b"hunter2" not in all_bytes()


@pytest.mark.parametrize("keep_text", [False, True])
def test_text_can_still_grow_and_go_after_an_erasure(keep_text):
    with NgramStore(keep_text=keep_text) as store:
        store.count_files(write("a.txt", "my secret\nthe secret i"))
        store.erase("secret")
        store.count_files([write("a.txt", "my secret\nthe secret is\n"), write("b.txt", "my secret\n")])
        assert_holds(store, [["my", "<unk>"], ["the", "secret", "is"], ["my", "secret"]])
        store.uncount("a.txt")
        assert_holds(store, [["my", "secret"]])


def test_what_is_no_single_word_is_refused(run, store):
    store.count_sentences(["a b"])
    for words in "<s>", "<unk>", "a b", "", []:
        with pytest.raises(InputError):
            store.erase(words)
    assert "'c' is not in" in run("erase", "c").stderr
    assert_holds(store, [["a", "b"]])


def test_files_whose_names_have_the_words_stay_known():
    with NgramStore(keep_text=True, tokens=["anna"]) as store:
        store.count_files([write("d/anna.txt", "hi\n"), write("d/ben.txt", text_of(prose(9)))], label="2021-11")
        store.erase(["anna", "ben", "1"])
        assert store.count_files("d").sentences == 0
        assert b"anna" not in all_bytes()
        write("d/anna.txt", "hi\nthere\n")
        write("d/ben.txt", text_of(prose(9)[1:]))
        store.count_files("d")
        assert_holds(store, [["hi"], ["there"], *prose(9)[1:]])
        assert {source.label for source in store.sources()} == {"2021-11"}
