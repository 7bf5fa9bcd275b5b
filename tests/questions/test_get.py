import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import memories, new_store, sentences
from ngramdb import InputError, NgramStore, RefusedError


@given(sentences, memories, st.lists(reference.words, max_size=3), st.none() | st.integers(1, 3))
def test_iteration_and_lookups(lines, memory, prefix, order):
    counts = reference.count(lines, 3)
    with new_store(memory=memory) as store:
        store.count_sentences(lines)
        expected = [(k, v) for k, v in reference.in_order(counts) if list(k[: len(prefix)]) == prefix]
        assert list(store.ngrams(order, prefix)) == [(k, v) for k, v in expected if order in (None, len(k))]
        queries = [*counts, tuple(prefix), *(tuple(line[:3]) for line in lines), ("a b",), ("",), ()]
        answers = [counts.get(query, 0) for query in queries]
        assert store.get_many(queries) == [store[query] for query in queries] == answers
        assert store.get_many(" ".join(query) for query in queries[:-3]) == answers[:-3]


def test_an_ngram_that_is_longer_than_the_order_has_no_count_to_give(store, run):
    store.count_sentences(["a b c d"])
    for ask in store.get, store.__contains__, store.remove, store.dump, lambda ngram: store.get_many(["a", ngram]):
        with pytest.raises(InputError, match=r"4 words.*order 3"):
            ask("a b c d")
    assert "order 3" in run.fails("get", "-", stdin="a b c d\n")


def test_writing_while_iterating_is_refused_not_a_deadlock(store):
    store.count_sentences(["a b"])
    ngrams = store.ngrams()
    words, count = next(ngrams)
    assert store[words] == count
    for writer in store, NgramStore():
        with pytest.raises(RefusedError, match="iterated"):
            writer.remove(words)
    ngrams.close()
    assert store.remove(words) == count
