import glob
import gzip
import os
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import assert_holds, memories, prose, sentences, text_of, write
from ngramdb import InputError, NgramStore, RefusedError
from ngramdb.db.access import committing


def without(lines, erased):
    return [["<unk>" if word in erased else word for word in line] for line in lines]


def all_bytes():
    return b"".join(Path(name).read_bytes() for name in glob.glob("ngrams.db*")).lower()


@given(sentences, st.sets(st.sampled_from(["a", "b", "é"]), min_size=1), memories, st.integers(1, 4))
def test_the_words_become_the_unknown_word(lines, erased, memory, order):
    with reference.new_store(memory=memory, order=order) as store:
        store.count_sentences(lines)
        erased |= {"a!"} if "a" in erased else set()
        assert store.erase(erased - {"a!"}) == sum(bool(erased & set(ngram)) for ngram in reference.count(lines, order))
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
        assert_holds(store, [["my", "<unk>"], ["the", "<unk>", "is"], ["my", "secret"]])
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
        store.count_files("d", if_changed="replace")
        assert_holds(store, [["hi"], ["there"], *prose(9)[1:]])
        assert {source.label for source in store.sources()} == {"2021-11"}


def test_the_word_goes_with_any_punctuation_around_it(run, store):
    forms, others = ["Alice", "Alice,", '"Alice"', "Alice's", "to=Alice"], ["alice", "ALICE!", "Alicent", "Alice2"]
    store.count_sentences([forms, others, ["5", "5.", "3.5", "5,000", "राम", "रामायण", "s", "-", "a-b"]])
    said = run("erase", "Alice", "5", "राम", "s", "--", "-").stderr
    assert "capitals differ: 'ALICE!', 'alice'\n" in said
    assert "also erased: '\"Alice\"', '5.', 'Alice's', 'Alice,', 'to=Alice'\n" in said
    unk = "<unk>"
    assert_holds(store, [[unk] * 5, others, [unk, unk, "3.5", "5,000", unk, "रामायण", unk, unk, "a-b"]])


def test_a_token_that_has_the_word_goes_too():
    with NgramStore(tokens=["Alice Smith"], aliases={"Alice's": "hers"}) as store:
        store.count_sentences(["to Alice Smith"])
        store.erase("Alice")
        assert_holds(store, [["to", "<unk>"]])
    assert b"alice" not in all_bytes()


@pytest.mark.parametrize("keep_text", [False, True])
@pytest.mark.parametrize(
    ("name", "before", "more", "options"),
    [
        ("a.txt", "It is swordfish.\nSee you.\n", "Another line.\n", {}),
        ("a.txt", "it is swordfish\nsee you\n", "another line\n", {}),
        ("a.txt", "It is swordfish", "another line\n", {}),
        ("a.csv", "id,text\n1,it is swordfish\n", "2,another line\n", {"field": "text"}),
        ("a.jsonl", '{"text": "it is swordfish"}', '\n{"text": "another line"}', {"field": "text"}),
    ],
)
def test_a_file_that_grows_does_not_bring_the_word_back(keep_text, name, before, more, options):
    with NgramStore(prose=True, keep_text=keep_text) as store:
        store.count_files(write(name, before), **options)
        store.erase("swordfish")
        for times in 1, 2:
            store.count_files(write(name, before + more * times), **options)
            assert (store["is <unk>"], store["line"], b"swordfish" in all_bytes()) == (1, times, False)
        store.uncount(name)
        assert_holds(store, [])


@pytest.mark.parametrize("more", ["\nAlways", "bert Always"])
def test_only_the_word_that_was_half_written_goes_on_being_erased(more):
    with NgramStore(prose=True) as store:
        store.count_files(write("a.txt", "ask Al"))
        store.erase("Al")
        store.count_files(write("a.txt", f"ask Al{more}"))
        assert_holds(store, [["ask", "<unk>", "Always"]])


def test_a_half_written_word_that_ends_as_a_known_one_can_be_taken_out(store):
    store.count_files(write("a.txt", "secret x\nthe sec"))
    store.erase("sec")
    store.count_files(write("a.txt", "secret x\nthe secret\n"))
    assert_holds(store, [["secret", "x"], ["the", "<unk>"]])
    store.uncount("a.txt")
    assert_holds(store, [])


def test_an_edit_does_not_bring_the_word_back():
    lines = [*prose(30), ["swordfish"]]
    with NgramStore(keep_text=True) as store, NgramStore("shard.db", keep_text=True) as shard:
        shard.count_files([write("a.txt", text_of(lines)), write("b.txt", text_of(prose(30, 1)))])
        store.merge("shard.db")
        store.erase("swordfish")
        store.count_files(write("b.txt", text_of(prose(30, 1)[1:])), if_changed="replace")
        with pytest.raises(RefusedError, match="erase again"):
            store.count_files(write("a.txt", text_of(lines[1:])), if_changed="replace")
        shard.count_files("a.txt", if_changed="replace")
        with pytest.raises(RefusedError, match="erased"):
            store.merge("shard.db")
        assert_holds(store, [*without(lines, {"swordfish"}), *prose(30, 1)[1:]])
        store.uncount("a.txt")
        store.merge("shard.db")
        assert store["swordfish"] == 1


@pytest.mark.parametrize(("start", "columns"), [("word,count\nswordfish,1", "ngram,count"), ("swordfish 1", None)])
@pytest.mark.parametrize(("more", "count"), [("\n", 1), ("2\n", 12)])
def test_nor_does_a_count_file_that_grows(store, start, columns, more, count):
    store.import_files(write("counts", start), columns=columns)
    store.erase("swordfish")
    store.import_files(write("counts", start + more + ("other,3\n" if columns else "other 3\n")), columns=columns)
    assert dict(store) == {("<unk>",): count, ("other",): 3}


@pytest.mark.parametrize("folder", ["alice/notes", "notes/alice-1", "notes"])
def test_paths_that_have_the_word_still_do_their_work(folder):
    with NgramStore(keep_text=True) as store:
        for name, text in ("alice.log", "one\n"), ("gone.txt", "two\n"), ("text", "yes\n"):
            write(f"{folder}/{name}", text)
        store.count_files(folder)
        store.erase("alice")
        write(f"{folder}/alice.log.1.gz", gzip.compress(b"one\n"))
        write(f"{folder}/alice.log", "three\n")
        store.count_files(write("elsewhere/text", "yes\n"))
        store.count_files(folder)
        assert_holds(store, [["one"], ["two"], ["three"], ["yes"], ["yes"]])
        assert b"alice" not in all_bytes()
        assert "<unk>.log.1.gz" in {Path(source.name).name for source in store.sources()}
        shutil.rmtree(folder.split("/")[0]) if folder == "alice/notes" else os.remove(f"{folder}/gone.txt")
        store.uncount(folder)
        assert_holds(store, [["yes"]])
        assert b"alice" not in all_bytes()


TAKING_OUT = {
    "uncount": lambda store: store.uncount("a.txt"),
    "by date": lambda store: store.uncount(before="2001-01-01"),
    "subtract": lambda store: store.merge("shard.db", subtract=True),
    "replace": lambda store: store.count_files(write("a.txt", text_of(prose(900))), if_changed="replace"),
    "prune": lambda store: store.drop_text() or store.prune(2),
    "clear": lambda store: store.clear(),
}


@pytest.mark.parametrize("way", TAKING_OUT)
def test_what_is_taken_out_leaves_the_bytes_of_the_file(way):
    write("a.txt", text_of([*prose(900), [f"{number}swordfish" for number in range(3000)]]))
    NgramStore("shard.db", keep_text=True).count_files("a.txt", date="2000-01-01")
    with NgramStore(keep_text=True) as store:
        store.merge("shard.db")
        store.count_sentences([[f"{number}s" for number in range(3000)]])
        assert store["0swordfish"] == 1
        TAKING_OUT[way](store)
        assert b"swordfish" not in all_bytes()


def test_and_the_files_of_a_store_in_parts():
    with NgramStore("counts", parts=2) as store:
        store.count_files([write("a.txt", " ".join(f"{at}swordfish" for at in range(3000))), reference.EXAMPLE])
        store.uncount("a.txt")
    assert not any(b"swordfish" in file.read_bytes() for file in Path("counts").iterdir())


def test_the_next_write_clears_the_traces_that_a_kill_has_left(store, monkeypatch):
    store.count_files(write("a.txt", " ".join(f"{at}swordfish" for at in range(9000))))
    with monkeypatch.context() as killed:
        killed.setattr(committing, "rewrite", lambda _: None)
        store.uncount("a.txt")
    assert b"swordfish" in all_bytes()
    store.add("a")
    assert b"swordfish" not in all_bytes()
