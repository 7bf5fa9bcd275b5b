import gzip
import io
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import assert_holds, exported, memories, prose, sentences, text_of, write
from ngramdb import InputError, NgramStore, RefusedError, SettingsError

FIRST, SECOND = prose(400), prose(300, 1)


@pytest.fixture(params=[{}, {"memory": 2**18, "keep_text": True}], ids=["plain", "kept"])
def store(request):
    with NgramStore(**request.param) as store:
        yield store


@pytest.fixture
def kept():
    with NgramStore(keep_text=True) as store:
        yield store


@given(sentences, sentences, memories, st.integers(1, 4), st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_the_rest_is_as_if_counted_alone(stays, goes, memory, order, sos, eos, keep_text, is_a_source):
    settings = {"order": order, "sos": sos, "eos": eos, "keep_text": keep_text}
    with reference.scratch() as folder, NgramStore(folder / "s.db", memory=memory, **settings) as store:
        file = write(folder / "a.txt", text_of(goes))
        store.count_files(file) if is_a_source else store.count_sentences(goes[::-1])
        store.count_sentences(stays)
        assert store.uncount(file).sentences == sum(map(bool, goes))
        assert_holds(store, stays, sos=sos, eos=eos)


def test_the_model_is_that_of_the_rest_and_the_file_counts_again(store):
    def model(store):
        store.lm().write(stream := io.BytesIO())
        return stream.getvalue()

    store.count_files([write("a.txt", text_of(FIRST)), write("b.txt", text_of(SECOND))])
    store.uncount("a.txt")
    with reference.new_store() as other:
        other.count_sentences(SECOND)
        assert (model(store), store.info().totals) == (model(other), other.info().totals)
    assert [os.path.basename(own.name) for own in store.sources()] == ["b.txt"]
    store.count_files(["a.txt", "b.txt"])
    assert_holds(store, FIRST + SECOND)


@pytest.mark.parametrize("text", ["a b\nunseen\n", "a b\na b\n", "b a\n"])
def test_text_that_is_not_held_is_refused(store, text):
    store.count_sentences(["a b", "c"])
    with pytest.raises(RefusedError, match="does not hold"):
        store.uncount(write("a.txt", text))
    assert_holds(store, [["a", "b"], ["c"]])


def test_a_file_is_not_taken_out_twice(store):
    store.count_files([write("a.txt", "yes\n"), write("b.txt", "yes\n")])
    store.uncount("a.txt")
    with pytest.raises(RefusedError, match="already"):
        store.uncount("a.txt")
    assert store["yes"] == 1


def test_what_was_counted_again_goes_once_at_a_time(store):
    for _ in range(2):
        store.count_files(write("a.txt", "yes\n"), again=True)
    for left in 1, 0:
        store.uncount("a.txt")
        assert store["yes"] == left


def test_of_a_file_that_has_grown_and_moved_what_was_counted_goes(store):
    store.count_sentences(SECOND)
    for end in 5003, 7001:
        store.count_files(write("app.log", text_of(FIRST)[:end]))
    os.remove("app.log")
    store.uncount(write("app.log.1.gz", gzip.compress(text_of(FIRST).encode())))
    assert_holds(store, SECOND)


def test_a_file_is_read_as_it_was_counted(store):
    store.count_files(write("a.txt", "2 café\n".encode("latin-1")), weights="first", encoding="latin-1")
    store.uncount("a.txt")
    assert_holds(store, [])


def test_one_users_lines_through_a_pipe(run, store):
    store.count_files(write("all.txt", text_of(FIRST)))
    assert "took out 200 sentences" in run("uncount", "-", stdin=text_of(FIRST[::2])).stderr
    assert_holds(store, FIRST[1::2])


def test_a_file_through_a_pipe_may_be_counted_again(run):
    run("count", write("a.txt", "a\n"))
    run("uncount", "cat a.txt |")
    assert (run.counts(), run("sources").stdout) == ({}, "")
    assert "1 sentence," in run("count", "a.txt").stderr


def test_an_edited_file_is_mended_by_its_earlier_version(run):
    run("count", write("a.txt", text_of(FIRST)))
    shutil.copy("a.txt", "earlier.txt")
    assert "not as it was" in run.fails("uncount", write("a.txt", text_of(FIRST[:-1])), "--force")
    run("uncount", "earlier.txt")
    run("count", "a.txt")
    assert run.counts()["<s>"] == 399


@given(st.lists(st.floats(1e-3, 1e3), min_size=2, max_size=30), st.sampled_from([0.1, 0.3, 2.5, 1e-3]))
def test_fractional_counts_leave_no_dust(weights, remaining):
    with reference.scratch() as folder, NgramStore(folder / "s.db", fractional=True) as store:
        for weight in weights:
            store.count_sentences(["a b"], [weight])
        store.count_sentences(["a c"], [remaining])
        store.uncount(write(folder / "a.txt", "".join(f"{weight!r} a b\n" for weight in weights)), weights="first")
        assert dict(store) == reference.count([["a", "c"]], 3, weights=[remaining])
        assert store.check() == []


def test_a_pruned_store_needs_force(run, store):
    store.count_files([write("a.txt", "a b\na c\n"), write("b.txt", "a b\na b\n")])
    store.prune(2)
    assert "--force" in run.fails("uncount", "a.txt")
    run("uncount", "a.txt", "--force")
    assert_holds(store, [["a", "b"]] * 2)


@pytest.mark.parametrize("keep_text", [False, True])
def test_oovs_go_too(keep_text):
    with NgramStore("closed.db", vocab=["a"], keep_text=keep_text) as closed:
        closed.count_files([write("a.txt", "a x <unk>\n"), write("b.txt", "y z\n")])
        assert (closed.uncount("a.txt").oovs, closed.info().oovs) == (1, 2)


def test_kept_text_goes_by_name_without_its_file(kept):
    kept.count_files([write("d/a.txt", "a\n"), write("d/e/b.txt", "b\n"), write("dd/c.txt", "c\n")])
    shutil.rmtree("d")
    kept.uncount("d/a.txt")
    assert_holds(kept, [["b"], ["c"]])
    kept.uncount("d")
    assert_holds(kept, [["c"]])
    with pytest.raises(InputError, match="no source"):
        kept.uncount("d")


def test_kept_text_goes_by_label(run, kept):
    kept.count_sentences(["a"], label="anna")
    run("count", "-", "--label", "anna", stdin="b\n")
    run("count", write("c.txt", "c\n"), "--label", "anna")
    run("count", write("d.txt", "d\n"), "--label", "ben")
    run("uncount", "--label", "anna")
    assert_holds(kept, [["d"]])
    assert "label 'anna'" in run.fails("uncount", "--label", "anna")
    run("count", "c.txt")
    assert_holds(kept, [["c"], ["d"]])


def test_a_sliding_window_over_a_growing_log_and_daily_files(kept):
    log = ""
    for day in range(1, 7):
        log += f"end{day}\nlog{day}\nstart{day} "
        write("logs/app.log", log)
        write(f"logs/day{day}.txt", f"file{day}\n")
        kept.count_files("logs", date=f"2020-01-0{day}")
        kept.uncount(before=f"2020-01-0{max(day - 1, 1)}")
    lines = ["log5", "file5", "start5 end6", "log6", "start6", "file6"]
    assert_holds(kept, [line.split() for line in lines])
    assert kept.count_files("logs").sentences == 0
    assert kept.count_files("logs/day1.txt").sentences == 1


def test_labels_and_dates_need_kept_text(run):
    run("count", "-", "--label", "a", stdin="a")
    assert "--keep-text" in run.fails("uncount", "--label", "a")
    run.fails("uncount", status=2)


def test_the_text_can_be_dropped(run, kept):
    kept.count_files([write("a.txt", text_of(FIRST)), write("b.txt", text_of(SECOND))])
    before = exported(kept)
    assert "keep_text\tyes" in run("info").stdout
    assert "--yes" in run.fails("drop-text")
    kept.drop_text()
    assert "keep_text\tno" in run("info").stdout
    assert (exported(kept), list(kept.sql("SELECT * FROM kept_text"))) == (before, [])
    with pytest.raises(SettingsError, match="keep-text"):
        kept.where("w0")
    kept.uncount("b.txt")
    assert_holds(kept, FIRST)


def test_kept_text_outlasts_a_prune(kept):
    kept.count_sentences(["a rare", "a"])
    kept.prune(2)
    assert [line.after for line in kept.where_lines("a")] == ["rare", ""]


def test_an_earlier_version_takes_out_its_portions(store):
    store.count_files(write("a.txt", text_of(FIRST)))
    shutil.copy("a.txt", "earlier.txt")
    store.count_files(write("a.txt", text_of(FIRST + SECOND)))
    store.uncount("earlier.txt")
    assert_holds(store, SECOND)
    assert [source.sentences for source in store.sources()] == [300]
    assert "part of it was taken out" in store.count_files("a.txt").files[0].note
    store.uncount("a.txt")
    assert_holds(store, [])


def test_a_folder_takes_no_text_from_other_sources(store):
    store.count_files([write("e/a.txt", "yes\n"), write("d/b.txt", "b\n"), write("d/c.txt", "c\n")])
    write("d/never-counted.txt", "yes\n")
    store.uncount("d/b.txt")
    store.uncount("d")
    assert_holds(store, [["yes"]])


def test_a_file_keeps_its_label_and_goes_without_its_options(kept):
    records = [f'{{"t": "line {number}"}}\n' for number in range(9)]
    kept.count_files(write("a.jsonl", "".join(records)), field="t", label="anna")
    kept.count_files(write("a.jsonl", "".join(records[1:])), field="t", if_changed="replace")
    assert [(source.label, source.sentences) for source in kept.sources()] == [("anna", 8)]
    kept.uncount("a.jsonl")
    assert_holds(kept, [])


def test_an_edit_does_not_bring_back_what_has_left_the_window(kept):
    kept.count_files(write("a.txt", text_of(FIRST)), date="2020-01-01")
    kept.count_files(write("a.txt", text := text_of(FIRST + SECOND)))
    kept.uncount(before="2021-01-01")
    with pytest.raises(RefusedError, match="brings back what was taken out"):
        kept.count_files(write("a.txt", text.replace("w", "v", 1)), if_changed="replace")
