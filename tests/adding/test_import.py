import gzip
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import memories, new_store, words, write
from ngramdb import InputError, NgramStore

count_sets = st.dictionaries(st.lists(words, min_size=1, max_size=4).map(tuple), st.integers(0, 2**56), max_size=20)
COUNTS = reference.count([["a", "b", "c"], ["a", "x"]], 3)
BOTH_FORMATS = pytest.mark.parametrize("data", [reference.as_text(COUNTS), reference.as_binary(COUNTS, 3)], ids="tb")


@given(st.lists(count_sets, max_size=3), memories, st.randoms())
def test_text_in_any_order_with_repeats(parts, memory, chance):
    lines = [f" {'  '.join(key)} \t{value}\r\n" for part in parts for key, value in part.items()]
    chance.shuffle(lines)
    with new_store(order=4, memory=memory) as store:
        store.import_files(write("a.gz", gzip.compress("".join(lines).encode())))
        assert dict(store) == reference.added(*parts)
        assert store.check() == []


@given(count_sets, st.integers(4, 7), memories, st.booleans(), st.randoms())
def test_binary_with_sparse_ids_and_children_in_any_order(counts, order, memory, fractional, chance):
    counts = {key: float(value) if fractional else value for key, value in reference.added(counts).items()}
    spelled = sorted({word for key in counts for word in key} | {"-pau-", "."})
    ids = dict(zip(spelled, chance.sample(range(2**31), len(spelled)), strict=True))
    data = reference.as_binary(counts, order, ids, lambda children: chance.sample(children, len(children)))
    with new_store(memory=memory, fractional=fractional) as store:
        store.import_files(write("a", data))
        assert (dict(store), store.settings.order) == (counts, order)
        assert {word for word, _, _ in store.vocab()} == {word for key in counts for word in key}


def test_a_new_store_takes_the_highest_order_and_is_verbatim(run):
    files = write("1grams", "a 5\n"), write("3grams", "a b e\u0301 1\n"), write("2grams", "a b 2\n")
    run("import", *files)
    assert run.counts() == {"a": 5, "a b": 2, "a b e\u0301": 1}
    assert {"order\t3", "verbatim\tyes"} <= set(run("info").stdout.splitlines())
    assert run("sql", "SELECT count FROM grams3").stdout == "1\n"


@BOTH_FORMATS
def test_longer_ngrams_are_an_error_unless_cut(run, data):
    run("count", "-", "--order", 2, stdin="")
    assert "--order 2" in run.fails("import", write("c", data))
    assert "skipped 5 n-grams: longer than the order" in run("import", "c", "--order", 2).stderr
    assert run("export").stdout_bytes == reference.as_text({k: v for k, v in COUNTS.items() if len(k) < 3})


@BOTH_FORMATS
def test_a_closed_vocabulary_maps_or_skips(run, data):
    write("c", data), write("v", "a\nb\n")
    run("import", "c", "--vocab", "v")
    assert run("export").stdout_bytes == reference.as_text(reference.count([["a", "b", "<unk>"], ["a", "<unk>"]], 3))
    result = run("import", "c", "--vocab", "v", "--limit-vocab", "--db", "b.db")
    known = {key: value for key, value in COUNTS.items() if not {"c", "x"} & set(key)}
    assert f"skipped {len(COUNTS) - len(known)} n-grams" in result.stderr
    assert run("export", "--db", "b.db").stdout_bytes == reference.as_text(known)
    assert "--vocab" in run.fails("import", "c", "--limit-vocab", "--db", "c.db")


@BOTH_FORMATS
def test_intersect_updates_only_what_is_stored(store, data):
    store.count_sentences(["a b z"])
    before = dict(store)
    added = store.import_files(write("c", data), intersect=True)
    assert dict(store) == {key: value + COUNTS.get(key, 0) for key, value in before.items()}
    assert (added.new_ngrams, added.skipped_ngrams) == (0, len(COUNTS.keys() - before.keys()))
    assert store.word_id("x") is None


@BOTH_FORMATS
def test_a_file_is_not_imported_twice_but_a_pipe_is(run, data):
    for name in write("c", data), "c", "-":
        run("import", name, stdin=data)
    assert run.counts()["a"] == 4


def test_words_take_the_stores_spelling():
    with NgramStore(lower=True, aliases={"b": "c"}) as store:
        store.import_files(write("c", "A B 1\na c 2\n"))
        assert dict(store) == {("a",): 0, ("a", "c"): 3}


@pytest.mark.parametrize("line", ["b", "5", "b x", "b -1", "b 1.5", f"b {2**62}", "b " * 31 + "1"])
def test_a_malformed_line_is_named_and_nothing_is_added(run, line):
    assert "c.txt, line 3" in run.fails("import", write("c.txt", f"a 1\n\n{line}\nc 1\n"))
    assert os.listdir() == ["c.txt"]


def test_a_binary_file_cut_anywhere_gives_an_offset(store):
    data = reference.as_binary(COUNTS, 3)
    for size in range(len("SRILM_BINARY_COUNTS_001"), len(data)):
        with pytest.raises(InputError, match=r"cut, byte \d+"):
            store.import_files(write("cut", data[:size]))
    assert os.listdir() == ["cut"]


def test_fractional_binary_counts_need_float(run):
    assert "--float" in run.fails("import", write("c", reference.as_binary({("a",): 0.3, ("a", "b"): 0.3}, 2)))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("size", [1, 2, 5, 10, 17_000])
@pytest.mark.parametrize("count", [0, 1, 3, 16_368, 40_000])
@pytest.mark.slow
def test_a_binary_file_shows_which_kind_of_count_it_holds(size, order, count):
    whole = reference.added({(f"w{n}", "x")[:order]: count for n in range(size)})
    with new_store(fractional=True) as store:
        store.import_files(write("c", reference.as_binary(whole, order)))
        assert dict(store) == whole
    with new_store() as store, pytest.raises(InputError, match="fractional counts"):
        store.import_files(write("c", reference.as_binary({key: own / 2 for key, own in whole.items()}, order)))


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("boat\t1990\t7\t3\nold boat\t1991\t2\t1\n", "Google Books"),
        ("boat\t1990,7,3\t1991,2,1\nsea\t1990,1,1\n", "Google Books"),
        ("101\tboat\t7\n102\t1990\t7\n", "Leipzig"),
        ("101\tboat\tboat\t7\n", "Leipzig"),
    ],
)
def test_tables_with_other_columns_are_named(run, text, layout):
    assert layout in run.fails("import", write("good", "a 1\n"), write("table", text))


def test_tabs_between_words_and_numbers_as_words(run):
    run("import", write("a", "1990\tboat\t7\nold\tboat\t1\n"), write("b", "1\t2\t3\n"), write("c", "1990 7\t3\n"))
    assert run("get", "1990 boat", "1 2", "1990 7").stdout == "1990 boat\t7\n1 2\t3\n1990 7\t3\n"
