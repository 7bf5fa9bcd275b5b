import gzip
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import exported, memories, new_store, sentences, write
from ngramdb import InputError, NgramStore, format_count_line, parse_count_line

WORKED_TEXT = b"</s>\t2\n<s>\t2\n<s> a\t2\na\t2\na </s>\t1\na b\t1\nb\t1\nb </s>\t1\n"
WORKED_BINARY = b"SRILM_BINARY_COUNTS_001\nmaxorder 2\n0 <unk>\n1 <s>\n2 </s>\n3 a\n4 b\n.\n" + bytes.fromhex(
    "8000002c  0001 0002 0006 0003 0002  0002 0002 0002  0003 0002 000a 0002 0001 0004 0001  0004 0001 0006 0002 0001"
)


def test_the_worked_example():
    with NgramStore(order=2) as store:
        store.count_sentences(["a b", "a"])
        assert exported(store) == WORKED_TEXT
        assert exported(store, binary=True) == WORKED_BINARY == reference.as_binary(dict(store), 2)


@given(sentences, st.integers(1, 6), memories, st.integers(0, 3), st.data())
def test_every_kind_of_export_whatever_the_order_of_arrival(lines, order, memory, min_count, data):
    only = data.draw(st.none() | st.integers(1, order))
    counts = reference.count(lines, order)
    with new_store(order=order, memory=memory) as store:
        store.word_id("stray", add=True)
        for line in data.draw(st.permutations(lines)):
            store.count_sentences([line])
        chosen = {key: value for key, value in counts.items() if value >= min_count and only in (None, len(key))}
        assert exported(store, only_order=only, min_count=min_count) == reference.as_text(chosen)

        assert exported(store, binary=True) == reference.as_binary(counts, order)
        shorter = {key: 0 for key in counts if only and len(key) < only and not min_count}
        words = sorted({word for key in counts for word in key} - {"<unk>", "<s>", "</s>"}, key=str.encode)
        ids = {word: at for at, word in enumerate(["<unk>", "<s>", "</s>", *words])}
        expected = reference.as_binary(reference.added(shorter, chosen), only or order, ids)
        assert exported(store, binary=True, only_order=only, min_count=min_count) == expected


@pytest.mark.parametrize(
    ("count", "written"),
    [
        (0, "0000"),
        (2**15 - 1, "7fff"),
        (2**15, "80008000"),
        (2**30 - 1, "bfffffff"),
        (2**30, "c000000040000000"),
        (2**53 + 1, "c020000000000001"),
        (2**62 - 1, "ffffffffffffffff"),
    ],
)
def test_each_width_of_count(count, written):
    with NgramStore(order=1) as store, NgramStore("copy.db") as copy:
        store.set("a", count)
        assert exported(store, binary=True).hex().endswith(f"{4 + len(written) // 2:04x}0003{written}")
        copy.import_files([write("a", exported(store, binary=True)), write("b", "b 1")])
        assert exported(copy) == f"a\t{count}\nb\t1\n".encode()


@pytest.mark.parametrize("children", [8191, 8192, 33_000])
@pytest.mark.parametrize("memory", [2**30, 2**23])
def test_each_width_of_length_and_id(children, memory):
    counts = reference.added({("a", f"w{number}"): 1 for number in range(children)})
    with NgramStore(memory=memory) as store:
        store.import_files(write("a.txt", reference.as_text(counts)))
        assert exported(store, binary=True) == reference.as_binary(counts, 2)


@given(st.lists(st.floats(0, 2.0**61), min_size=1, max_size=20), st.booleans())
def test_fractional_counts_lose_no_bit(values, binary):
    counts = {(f"w{at}",): value for at, value in enumerate(values)}
    with new_store(fractional=True) as store, new_store(fractional=True) as copy:
        store.import_files(write("a.txt", reference.as_text(counts)))
        copy.import_files(write("b", exported(store, binary=binary)))
        assert dict(copy) == counts
        assert copy.get_many(list(counts)) == values == [copy[key] for key in counts]


def test_order_is_by_bytes_and_by_word(store):
    store.count_sentences(["é B a! a", "a z"])
    assert [words for words, _ in store.ngrams(1)] == [(w,) for w in ["</s>", "<s>", "B", "a", "a!", "z", "é"]]
    text = exported(store).decode()
    assert text.index("\na z\t") < text.index("\na!\t")


def test_a_trie_whose_counts_say_nothing_of_its_size():
    counts = reference.added({key: 1 for key in reference.count(reference.zipfian(1500), 4) if len(key) == 4})
    with NgramStore(memory=2**19) as store:
        store.import_files(write("a.txt", reference.as_text(counts)))
        assert exported(store) == reference.as_text(counts)


def test_to_a_compressed_file_and_a_pipe(run):
    run("count", "-", "--order", 2, stdin="a b\na\n")
    run("export", "-o", "c.GZ")
    run("export", "--binary", "-o", "| cat > piped")
    assert gzip.decompress(Path("c.GZ").read_bytes()) == WORKED_TEXT
    assert Path("piped").read_bytes() == WORKED_BINARY
    assert "exit status 3" in run.fails("export", "-o", "| cat > /dev/null; exit 3")


def test_a_failed_export_keeps_the_earlier_file():
    def fail(*report):
        raise ZeroDivisionError

    with NgramStore() as store:
        store.count_sentences(["a"])
    with NgramStore(progress=fail) as store, pytest.raises(ZeroDivisionError):
        store.export(write("out.txt", "earlier"))
    assert sorted(os.listdir()) == ["ngrams.db", "out.txt"]
    assert Path("out.txt").read_text() == "earlier"


def test_a_first_word_that_starts_like_a_byte_order_mark(run):
    run("count", "-", "--verbatim", "--no-sos", "--no-eos", stdin="\n\ufeffa\n")
    for number, flags in enumerate([[], ["--binary"]]):
        run("import", "-", "--db", f"{number}.db", stdin=run("export", *flags).stdout_bytes)
        assert run("get", "\ufeffa", "--db", f"{number}.db").stdout_bytes.endswith(b"\t1\n")
    for listing in run("vocab"), run("split", "-", "--verbatim", stdin="\n\ufeffa\n"):
        assert run("split", "-", "--verbatim", "--json", stdin=listing.stdout_bytes).stdout.count("\ufeffa") == 1


@pytest.mark.parametrize("weight", [2**53 + 1, 0.1])
def test_one_line_of_a_count_file(weight):
    with NgramStore(verbatim=True, fractional=weight < 1) as store:
        store.count_sentences(["a 007 é\xa0b"], [weight])
        lines = exported(store).decode().splitlines(keepends=True)
        assert [parse_count_line(line) for line in lines] == list(store)
        assert [format_count_line(*pair) for pair in store] == lines
    assert parse_count_line(" a  b 1e3\r\n") == (("a", "b"), 1000)
    for bad in "", "7", "a b", "a -1", "a 1\nb 2":
        with pytest.raises(InputError):
            parse_count_line(bad)
    for words, count in ([], 1), ("ab", 1), (["a b"], 1), (["a"], -1):
        with pytest.raises(InputError):
            format_count_line(words, count)
