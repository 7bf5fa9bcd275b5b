import pytest

from helpers.reference import SAMPLE_COUNTS, most_frequent
from ngramdb import InputError


@pytest.fixture
def store(sample_store):
    return sample_store


@pytest.mark.parametrize("context", [(), ("w0",), ("<s>", "w1"), ("nowhere",)])
def test_next(store, context):
    children = [(key[-1], value) for key, value in SAMPLE_COUNTS.items() if key[:-1] == context]
    total = sum(value for _, value in children)
    assert store.next(context, 7) == [(word, value, value / total) for word, value in most_frequent(children, 7)]


def test_next_after_a_context_without_a_count(store):
    store.add("x y a", 3), store.add("x y b")
    assert store.next("x y", 1) == [("a", 3, 0.75)]


def test_a_share_does_not_depend_on_how_many_words_are_asked_for(store):
    store.add("x", 4)
    for number in range(10):
        store.add(f"x y{number}")
    assert {store.next("x", n)[0].share for n in (1, 3, 5, 20)} == {0.1}


def test_next_refuses_a_context_that_is_too_long(store):
    with pytest.raises(InputError, match="at most 2"):
        store.next("w0 w0 w0")
