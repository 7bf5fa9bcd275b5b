import pytest

from helpers import reference
from helpers.reference import write
from ngramdb import NgramStore, RefusedError


def test_sum_rebuilds_the_prefixes(run):
    run("import", write("c", "a b c 2\na b d 3\na e 4\nf 7\n"))
    assert "sum to 16" in run("sum").stderr
    assert run.counts() == {"a": 9, "a b": 5, "a b c": 2, "a b d": 3, "a e": 4, "f": 7}


def test_sum_from_a_lower_order(store):
    store.import_files(write("c", "a b c 2\na b 5\n"))
    assert store.sum(2) == 5
    assert store["a b"] == 5


def test_sum_refuses_to_lower_a_count(run):
    run("import", write("c", "a 9\na b c 2\n"))
    assert "--force" in run.fails("sum")
    assert run.counts() == {"a": 9, "a b": 0, "a b c": 2}
    run("sum", "--force")
    assert run.counts()["a"] == 2


def test_sum_takes_rounding_for_no_change():
    with NgramStore(fractional=True) as store:
        store.count_sentences(reference.zipfian(300), [0.1] * 300)
        before = dict(store)
        store.sum()
        assert dict(store) == before


@pytest.mark.parametrize("children", [2, 3])
def test_sum_refuses_to_overflow(store, children):
    store.import_files(write("c", "".join(f"a w{n} {2**62 - 1}\n" for n in range(children))))
    with pytest.raises(RefusedError, match=r"2\^62"):
        store.sum()
