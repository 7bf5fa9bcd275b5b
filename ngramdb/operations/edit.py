"""Edits: their checks, and their lines in the history."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from ngramdb.base.errors import InputError, how_many, quoted
from ngramdb.base.numbers import Count, check_count, check_order, for_each_order
from ngramdb.base.settings import DEFAULTS, Settings
from ngramdb.db.store import Store
from ngramdb.db.transaction import Transaction
from ngramdb.text.query_parser import Ngram
from ngramdb.text.tokenizer import check_word

SMALL_EDITS = "add, set, remove or a transaction"


def put(store: Store, ngram: Ngram, prefix: Ngram, count: Count, *, on_top: bool) -> Count:
    """Sets one count, or adds `on_top` of it. Returns the new count."""
    with _brief_write(store) as transaction:
        parser = transaction.parser
        count = check_count(count, parser.settings.fractional)
        if not (words := parser.ngram(ngram, prefix, transaction.word_of)):
            raise InputError("an n-gram needs at least one word")
        _require_in_vocabulary(words, parser.settings)
        new = transaction.put(words, count, on_top=on_top)
        action, sign = ("add", "+=") if on_top else ("set", "=")
        transaction.record(action, f"{' '.join(words)} {sign} {count}", adds_counts=True)
        return parser.count_type(new)


def add_word(store: Store, word: str) -> int:
    with _brief_write(store) as transaction:
        words = transaction.words_in([word])
        _require_in_vocabulary(words, transaction.settings)
        return transaction.add_word(*words)


def set_all(store: Store, count: Count) -> None:
    store.require_one_file(SMALL_EDITS)
    with store.write() as transaction:
        transaction.set_all(check_count(count, transaction.settings.fractional))
        transaction.record("set", f"all counts = {count}")


def remove(store: Store, ngram: Ngram, prefix: Ngram) -> Count:
    store.require_one_file(SMALL_EDITS)
    with store.write() as transaction:
        parser = transaction.parser
        words = parser.ngram(ngram, prefix, transaction.word_of)
        if not (removed := words and transaction.remove(words)):
            return parser.count_type()
        count, ngrams = removed
        transaction.record("remove", f"{' '.join(words)}: {how_many(ngrams, 'n-gram')}")
        return parser.count_type(count)


def clear(store: Store) -> None:
    with store.write(unchecked=True) as transaction:
        transaction.clear()
        transaction.record("clear", "all n-grams")
        transaction.vacuum_after_commit()


def drop_text(store: Store) -> None:
    with store.write(unchecked=True) as transaction:
        transaction.drop_text()
        transaction.record("drop-text", "the counts stay")
        transaction.vacuum_after_commit(must_leave_no_trace=True)
    store.overrides.drop("keep_text")


def sum_counts(store: Store, order: int | None, *, force: bool) -> Count:
    with store.write() as transaction:
        highest = transaction.settings.order
        order = highest if order is None else check_order(order, highest)
        changed, total = transaction.sum(order, force=force)
        transaction.record("sum", f"from order {order}: {how_many(changed, 'count')} changed")
        return total


def prune(store: Store, min_count: Count | Sequence[Count], *, force: bool, dry_run: bool) -> int:
    thresholds = for_each_order(min_count, store.settings.order)
    if dry_run:
        store.refresh_totals()
        with store.read() as snapshot:
            return snapshot.would_prune(thresholds, force=force)
    with store.write() as transaction:
        removed = transaction.prune(thresholds, force=force)
        transaction.record("prune", f"below {', '.join(map(str, thresholds))}: {how_many(removed, 'n-gram')}")
        if removed:
            transaction.vacuum_after_commit()
        return removed


def repair(store: Store) -> int:
    with store.write(unchecked=True) as transaction:
        removed = transaction.repair()
        transaction.record("repair", f"{removed:,} unreachable nodes removed")
        return removed


def _brief_write(store: Store) -> AbstractContextManager[Transaction]:
    """Opens a write of one n-gram, which may make the store."""
    store.require_one_file(SMALL_EDITS)
    return store.write(store.settings_for_run(DEFAULTS) if store.is_new else None, is_brief=True)


def _require_in_vocabulary(words: list[str], settings: Settings) -> None:
    for word in map(check_word, words):
        if not settings.has_in_vocabulary(word):
            raise InputError(f"{quoted(word)} is outside the store's closed vocabulary")
