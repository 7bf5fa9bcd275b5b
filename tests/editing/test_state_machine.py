"""Any sequence of operations leaves the store equal to a plain dictionary."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from helpers import reference
from helpers.reference import exported, memories, sentences, words, write
from ngramdb import NgramStore, RefusedError

ORDER = 3
ngrams = st.lists(words, min_size=1, max_size=ORDER).map(tuple)


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store = NgramStore(self.folder / "s.db", order=ORDER)
        self.counts = {}

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.folder)

    @initialize()
    def create(self):
        self.store.count_sentences([])

    @rule(memory=memories)
    def reopen(self, memory):
        self.store.close()
        self.store = NgramStore(self.folder / "s.db", memory=memory)

    @rule(lines=sentences)
    def count(self, lines):
        self.store.count_files(write(self.folder / "text", reference.text_of(lines)), again=True)
        self.counts = reference.added(self.counts, reference.count(lines, ORDER))

    @rule(counts=st.dictionaries(ngrams, st.integers(0, 5)), binary=st.booleans())
    def import_(self, counts, binary):
        data = reference.as_binary(reference.added(counts), ORDER) if binary else reference.as_text(counts)
        self.store.import_files(write(self.folder / "counts", data), again=True)
        self.counts = reference.added(self.counts, counts)

    @rule(lines=sentences)
    def merge(self, lines):
        with reference.new_store() as other:
            other.count_sentences(lines)
            self.store.merge(other.files[0])
        self.counts = reference.added(self.counts, reference.count(lines, ORDER))

    @rule(force=st.booleans())
    def sum(self, force):
        expected = reference.summed(self.counts, ORDER)
        if not force and any(expected[key] < value for key, value in self.counts.items()):
            with pytest.raises(RefusedError):
                self.store.sum()
        else:
            assert self.store.sum(force=force) == sum(value for key, value in expected.items() if len(key) == 1)
            self.counts = expected

    @rule(thresholds=st.lists(st.integers(0, 3), min_size=ORDER, max_size=ORDER), force=st.booleans())
    def prune(self, thresholds, force):
        expected = reference.pruned(self.counts, thresholds)
        lost = self.counts.keys() - expected.keys()
        if not force and any(self.counts[key] >= thresholds[len(key) - 1] for key in lost):
            with pytest.raises(RefusedError):
                self.store.prune(thresholds)
        else:
            assert self.store.prune(thresholds, force=force) == len(lost)
            self.counts = expected

    @rule(ngram=ngrams, count=st.integers(0, 9))
    def set(self, ngram, count):
        self.store.set(ngram, count)
        self.counts = reference.added(self.counts, {ngram: 0}) | {ngram: count}

    @rule(ngram=ngrams)
    def remove(self, ngram):
        assert self.store.remove(ngram) == self.counts.get(ngram, 0)
        self.counts = {key: value for key, value in self.counts.items() if key[: len(ngram)] != ngram}

    @rule()
    def edit_in_sql(self):
        self.store.sql("UPDATE nodes SET count = count + 1", write=True)
        self.counts = {key: value + 1 for key, value in self.counts.items()}

    @rule()
    def export(self):
        assert exported(self.store, binary=True) == reference.as_binary(self.counts, ORDER)
        assert self.store.check() == []

    @invariant()
    def equals_the_dictionary(self):
        assert exported(self.store) == reference.as_text(self.counts)
        by_order = [[value for key, value in self.counts.items() if len(key) == n] for n in range(1, ORDER + 1)]
        assert [tuple(row[1:]) for row in self.store.info().totals] == [(len(own), sum(own)) for own in by_order]


TestStore = Store.TestCase
TestStore.settings = settings(stateful_step_count=15)
