import bz2
import gzip
import lzma
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from helpers import reference
from helpers.reference import exported, memories, new_store, scratch, sentences, text_of, write
from ngramdb import InputError, NgramStore, RefusedError, SettingsError

ODD_WORDS = ["#tag", "##ing", ".", "42", "007", "1e3", "NULL", '"', "'", "%", "[noise]", "\\", "\x01", "a,b"]


@given(sentences, st.integers(1, 5), st.booleans(), st.booleans(), memories, st.data())
def test_any_split_into_runs_files_and_batches_gives_the_same_counts(lines, order, sos, eos, memory, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(lines)), max_size=4)))
    parts = [lines[start:end] for start, end in zip([0, *cuts], [*cuts, len(lines)], strict=True)]
    first_run = data.draw(st.integers(0, len(parts)))
    with scratch() as folder:
        files = [write(folder / f"{at}.txt", text_of(part).removesuffix("\n")) for at, part in enumerate(parts)]
        for run in files[:first_run], files[first_run:]:
            with NgramStore(folder / "s.db", order=order, sos=sos, eos=eos, memory=memory) as store:
                store.count_files(run)
        with store:
            assert exported(store) == reference.as_text(reference.count(lines, order, sos=sos, eos=eos))
            assert store.info().sentences == sum(map(bool, lines))
            assert store.check() == []


@given(sentences, memories, st.data())
def test_sentences_as_strings_words_and_ids_with_weights(lines, memory, data):
    weights = [data.draw(st.integers(0, 2**40)) for _ in lines]
    with new_store(memory=memory) as store:
        forms = [" ".join, tuple, lambda line: [store.word_id(word, add=True) for word in line]]
        store.count_sentences([data.draw(st.sampled_from(forms))(line) for line in lines], weights)
        assert dict(store) == reference.count(lines, 3, weights=weights)


@pytest.mark.parametrize(("order", "memory"), [(3, 2**30), (3, 2**20), (30, 2**22)])
def test_a_larger_text(order, memory):
    lines = reference.zipfian(3000)
    with NgramStore(order=order, memory=memory) as store:
        added = store.count_files(write("a.txt", text_of(lines)))
        expected = reference.count(lines, order)
        assert exported(store) == reference.as_text(expected)
        assert (added.sentences, added.words, added.new_ngrams) == (3000, sum(map(len, lines)), len(expected))


def test_more_words_than_are_sorted_in_one_part(store):
    words = [f"{number * 7919 % 300_007:x}é"[: 3 + number % 9] for number in range(300_000)]
    store.count_sentences(words)
    assert [word for word, _, _ in store.vocab()] == sorted({*words, "<s>", "</s>"})
    assert store[words[5]] == words.count(words[5])


@pytest.mark.parametrize("binary", [[], ["--binary"]])
def test_odd_words_stay_text_through_both_formats(run, binary):
    lines = [[word, "x", word] for word in ODD_WORDS]
    run("count", write("a.txt", text_of(lines)))
    run("export", *binary, "-o", "counts")
    run("import", "counts", "--db", "copy.db")
    assert run("export", "--db", "copy.db").stdout_bytes == reference.as_text(reference.count(lines, 3))
    assert run("get", *ODD_WORDS).stdout == "".join(f"{word}\t2\n" for word in ODD_WORDS)


def test_nothing_spans_two_files(run):
    run("count", write("a.txt", "a b"), write("b.txt", "c d\n"), "--no-sos", "--no-eos")
    assert run.counts() == {"a": 1, "a b": 1, "b": 1, "c": 1, "c d": 1, "d": 1}


def test_marks_are_not_added_twice(run):
    assert "1 sentence, 1 word," in run("count", "-", stdin="<s> a </s>\n").stderr
    assert run.counts("--only-order", 1) == {"</s>": 1, "<s>": 1, "a": 1}


def test_a_line_of_100_megabytes_is_one_sentence(store):
    word, repeats = "x" * 99, 500_000
    added = store.count_files(write("a.txt", f"{word} {word}y " * repeats))
    assert (added.sentences, added.words) == (1, 2 * repeats)
    assert store.get_many(["<s>", f"{word} {word}y {word}", f"{word}y </s>"]) == [1, repeats - 1, 1]


def test_a_closed_vocabulary_with_aliases(run):
    vocab, aliases = write("v.txt", "Color 10\n\nred 11\n"), write("al.txt", "colour color\nhue colour\n")
    text = "Colour hue RED blue <unk> DRUNK\n"
    result = run("count", "-", "--vocab", vocab, "--aliases", aliases, "--lower", "--unk", "UNK", stdin=text)
    assert "6 words (3 outside the vocabulary)" in result.stderr
    assert run.counts("--only-order", 1) == {"</s>": 1, "<s>": 1, "UNK": 3, "color": 2, "red": 1}
    run("count", "-", stdin="UNK green\n")
    assert run("get", "UNK", "zebra", "COLOUR").stdout == "UNK\t5\nzebra\t0\nCOLOUR\t2\n"
    assert run("remove", "zebra").stdout == "zebra\t0\n"
    assert run.counts()["UNK"] == 5
    assert "closed vocabulary" in run.fails("set", "zebra", 1)


def test_an_empty_vocabulary_file_is_refused(run):
    assert "v.txt is empty" in run.fails("count", "-", "--vocab", write("v.txt", "\n"), stdin="a")


@pytest.mark.parametrize(("aliases", "cause"), [("a b c", "line 1"), ("a b\na c", "already"), ("a b\nb a", "circle")])
def test_bad_aliases(run, aliases, cause):
    assert cause in run.fails("count", "-", "--aliases", write("al.txt", aliases), stdin="a")


@pytest.mark.parametrize(("where", "text"), [("first", "2 a b\n\n3.0 a\n7\n"), ("last", "a b 2\na\t3e0\n")])
def test_line_weights(run, where, text):
    run("count", "-", "--weights", where, stdin=text)
    assert run("get", "a", "a b", "<s>").stdout == "a\t5\na b\t2\n<s>\t5\n"


@pytest.mark.parametrize("weight", ["-1", "nan", "inf", "1e999", "x", "0x10", "1_0", str(2**62)])
@pytest.mark.parametrize("flags", [[], ["--float"]])
def test_bad_weights_name_their_line(run, weight, flags):
    files = write("a.txt", "1 a\n"), write("b.txt", f"1 a\n\n{weight} b\n")
    assert "b.txt, line 3" in run.fails("count", *files, "--weights", "first", *flags)
    assert sorted(os.listdir()) == ["a.txt", "b.txt"]


def test_fractional_weights_need_a_fractional_store(run):
    assert "--float" in run.fails("count", "-", "--weights", "first", stdin="0.5 a\n")
    run("count", "-", "--weights", "first", "--float", stdin="0.5 a\n1.5 a b\n")
    assert run("export", "--only-order", 1).stdout == "</s>\t2\n<s>\t2\na\t2\nb\t1.5\n"


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed_input_by_file_and_by_pipe(run, suffix):
    with xopen(f"a{suffix}", "w") as file:
        file.write("a b\n")
    os.rename(f"a{suffix}", f"A{suffix.upper()}")
    run("count", f"A{suffix.upper()}", "-", stdin=Path(f"A{suffix.upper()}").read_bytes())
    assert run.counts()["a b"] == 2


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_a_compressed_file_cut_short_adds_nothing(run, suffix, module):
    run("count", "-", stdin="a\n")
    before = run.counts()
    data = module.compress(text_of(reference.zipfian(500)).encode())
    assert f"cut{suffix}" in run.fails("count", write(f"cut{suffix}", data[:-20]))
    assert run.counts() == before


def test_later_runs_take_the_stored_settings(run):
    run("count", "-", "--order", 2, "--lower", "--no-eos", stdin="A B\n")
    run("count", "-", stdin="a B\n")
    assert run.counts() == {"<s>": 2, "<s> a": 2, "a": 2, "a b": 2, "b": 2}
    assert "order = 2" in run.fails("count", "-", "--order", 3, stdin="a")
    assert "chars = no" in run.fails("count", "-", "--chars", stdin="a")
    assert "vocab = none" in run.fails("count", "-", "--vocab", write("v.txt", "a"), stdin="a")


def test_limits(store):
    with pytest.raises(SettingsError, match="1 to 30"):
        NgramStore(order=31)
    store.count_sentences([["x" * 2**20]], [2**62 - 1])
    with pytest.raises(InputError, match=r"line 2.*1 MiB"):
        store.count_files(write("a.txt", "a\nb " + "x" * (2**20 + 1)))
    for lines, weights in ((["a"], [1]), (["a"] * 5, [2**62 - 1] * 5)):
        with pytest.raises(RefusedError, match=r"2\^62"):
            store.count_sentences(lines, weights)
    assert store["<s>"] == 2**62 - 1
    assert "a" not in store


@pytest.mark.parametrize(
    "bad", [["a b"], [""], ["a\0"], "a\0", ["a", None], ["a", 1], [99], 5, None, "\ud800", b"a", {"text": "a"}, [1.0]]
)
def test_bad_sentences_add_nothing(store, bad):
    with pytest.raises(InputError):
        store.count_sentences(["fine", bad])
    assert os.listdir() == []


def test_the_sentences_may_ask_a_new_store_for_ids(store):
    store.count_sentences([store.word_id(word, add=True) for word in line.split()] for line in ["a b", "c"])
    assert dict(store) == reference.count([["a", "b"], ["c"]], 3)


def test_a_query_that_is_not_unicode(store):
    store.add("a")
    for ask in store.get, store.next, store.dump, store.remove:
        for query in "caf\udce9", ["caf\udce9"]:
            with pytest.raises(InputError, match="Unicode"):
                list(ask(query))


def test_one_string_is_not_a_list_of_sentences(store):
    with pytest.raises(InputError, match="list"):
        store.count_sentences("a b c")
