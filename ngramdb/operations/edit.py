"""Edits: their checks, and their lines in the history."""

from collections.abc import Sequence

from ngramdb.base.errors import InputError, how_many, quoted
from ngramdb.base.numbers import Count, check_count, check_order, for_each_order
from ngramdb.base.settings import Settings
from ngramdb.db.tables import ledger, totals
from ngramdb.db.trie import edits, one_ngram, pruning, summing
from ngramdb.operations.handle import SMALL_EDITS, Handle, Write
from ngramdb.text.query_parser import Ngram
from ngramdb.text.tokenizer import check_word


def add(store: Handle, ngram: Ngram, prefix: Ngram, count: Count) -> Count:
    with store.editing() as write:
        added = check_count(count, write.settings.fractional)
        place = _place_to_write(write, ngram, prefix)
        one_ngram.put(write.connection, write.settings, place, new := (place.old_count or 0) + added)
        ledger.record(write.connection, "add", f"{' '.join(place.words)} += {count}", adds_counts=True)
        return write.parser.count_type(new)


def set_one(store: Handle, ngram: Ngram, prefix: Ngram, count: Count) -> None:
    with store.editing() as write:
        count = check_count(count, write.settings.fractional)
        place = _place_to_write(write, ngram, prefix)
        one_ngram.put(write.connection, write.settings, place, count)
        ledger.record(write.connection, "set", f"{' '.join(place.words)} = {count}", adds_counts=True)


def add_word(store: Handle, word: str) -> int:
    with store.editing() as write:
        words = write.parser.words(write.connection, [word])
        _require_in_vocabulary(words, write.settings)
        return one_ngram.add_word(write.connection, *words)


def set_all(store: Handle, count: Count) -> None:
    store.database.require_one_file(SMALL_EDITS)
    with store.writing() as write:
        edits.set_all_counts(write.connection, write.settings, check_count(count, write.settings.fractional))
        ledger.record(write.connection, "set", f"all counts = {count}")


def remove(store: Handle, ngram: Ngram, prefix: Ngram) -> Count:
    store.database.require_one_file(SMALL_EDITS)
    with store.writing() as write:
        connection, parser = write.connection, write.parser
        words = parser.ngram(connection, ngram, prefix)
        if not words or (place := one_ngram.locate(connection, words)).old_count is None:
            return parser.count_type()
        removed = edits.remove_subtrie(connection, parser.settings, len(words), *place.key)
        ledger.record(connection, "remove", f"{' '.join(words)}: {how_many(removed, 'n-gram')}")
        return parser.count_type(place.old_count)


def clear(store: Handle) -> None:
    with store.database.writing(needs_sound_trie=False) as parts:
        edits.clear(parts)
        ledger.record(parts.records, "clear", "all n-grams")
        store.database.vacuum_after_commit()


def drop_text(store: Handle) -> None:
    with store.database.writing(needs_sound_trie=False) as parts:
        edits.drop_text(parts.records)
        ledger.record(parts.records, "drop-text", "the counts stay")
        store.database.vacuum_after_commit(must_leave_no_trace=True)
    store.choices.drop("keep_text")


def sum_counts(store: Handle, order: int | None, *, force: bool) -> Count:
    with store.writing() as write:
        order = write.settings.order if order is None else check_order(order, write.settings.order)
        changed = summing.sum_counts(write.parts, order, store.resources, force=force)
        ledger.record(write.connection, "sum", f"from order {order}: {how_many(changed, 'count')} changed")
        return totals.of_store(write.parts)[0].tokens


def prune(store: Handle, min_count: Count | Sequence[Count], *, force: bool, dry_run: bool) -> int:
    if dry_run:
        store.database.refresh_totals()
    with store.database.reading() if dry_run else store.database.writing() as parts:
        thresholds = for_each_order(min_count, store.parser(parts.records).settings.order)
        removed = pruning.prune(parts, thresholds, store.resources, force=force, dry_run=dry_run)
        if not dry_run:
            ledger.record(
                parts.records, "prune", f"below {', '.join(map(str, thresholds))}: {how_many(removed, 'n-gram')}"
            )
            if removed:
                store.database.vacuum_after_commit()
        return removed


def _place_to_write(write: Write, ngram: Ngram, prefix: Ngram) -> one_ngram.NodePath:
    words = write.parser.ngram(write.connection, ngram, prefix)
    if not words:
        raise InputError("an n-gram needs at least one word")
    _require_in_vocabulary(words, write.settings)
    return one_ngram.locate(write.connection, words)


def _require_in_vocabulary(words: list[str], settings: Settings) -> None:
    for word in map(check_word, words):
        if not settings.has_in_vocabulary(word):
            raise InputError(f"{quoted(word)} is outside the store's closed vocabulary")
