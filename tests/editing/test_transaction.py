import os
import sqlite3

import pytest

from ngramdb import RefusedError


def test_a_transaction_commits_as_one_and_sees_itself(store):
    with store.transaction():
        store.add("a")
        with pytest.raises(RefusedError):
            store.count_sentences(["b a"], [2**62 - 1])
        store.add("a")
        assert dict(store) == {("a",): 2}
        assert list(store.sql("SELECT * FROM grams1")) == [("a", 2)]
        assert not os.path.exists("ngrams.db")
    assert dict(store) == {("a",): 2}


@pytest.mark.parametrize("error", [KeyError, FileNotFoundError, sqlite3.IntegrityError, KeyboardInterrupt])
def test_an_error_undoes_a_transaction_and_stays_the_callers(store, error):
    def edit():
        with store.transaction():
            store.add("a")
            store.clear()
            raise error

    store.add("a")
    with pytest.raises(error):
        edit()
    assert dict(store) == {("a",): 1}
