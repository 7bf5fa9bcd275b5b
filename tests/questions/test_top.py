import pytest

from helpers.reference import SAMPLE, SAMPLE_COUNTS, most_frequent
from ngramdb import NgramStore


@pytest.fixture
def store(sample_store):
    return sample_store


@pytest.mark.parametrize("least", [3, 900])
def test_shares_and_scores_stay_after_a_prune(store, least):
    def answers(store):
        tops = [store.top(3, order=n, min_count=least) for n in (1, 2, 3)]
        best = [store.top(5, by=by, min_count=least) for by in ("pmi", "llr")]
        return [*tops, *best, store.next((), 1), store.next("w0", 1)]

    store.count_sentences([["w0"] * 1000])
    before = answers(store)
    store.prune(2), store.prune(least)
    with NgramStore("merged.db") as merged:
        merged.merge("ngrams.db")
        assert answers(store) == answers(merged) == before
    store.set_all(1)
    assert store.top(1, order=1)[0].score == 1 / store.info().totals[0].types


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("n", [1, 50, 10**6])
def test_top(store, order, n):
    expected = most_frequent([item for item in SAMPLE_COUNTS.items() if len(item[0]) == order], n)
    assert [item[:2] for item in store.top(n, order=order)] == expected


@pytest.mark.parametrize(("by", "measure"), [("pmi", "pmi"), ("llr", "likelihood_ratio")])
def test_collocations_equal_nltks(store, by, measure):
    from nltk.collocations import BigramAssocMeasures, BigramCollocationFinder

    finder = BigramCollocationFinder.from_documents(SAMPLE)
    finder.apply_freq_filter(2)
    scores = dict(finder.score_ngrams(getattr(BigramAssocMeasures, measure)))
    best = store.top(30, by=by, min_count=2)
    assert [item.score for item in best] == pytest.approx(sorted(scores.values(), reverse=True)[:30])
    assert [item.score for item in best] == pytest.approx([scores[item.words] for item in best])
