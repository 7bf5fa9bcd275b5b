"""Edits: their checks, and their lines in the history."""

from bisect import bisect_left
from collections.abc import Sequence

from ngramdb.base.errors import InputError, quoted
from ngramdb.base.settings import Count, Settings, check_count, check_order, for_each_order
from ngramdb.db import edits, ledger, lookup, totals
from ngramdb.db.schema import ROOT
from ngramdb.operations.job import Job
from ngramdb.text.tokenizer import check_word


def add(job: Job, words: list[str], count: Count) -> Count:
    new = _insert(job, words, check_count(count, job.settings.fractional))
    ledger.record(job.connection, "add", f"{' '.join(words)} += {count}", adds_counts=True)
    return job.settings.count_type(new)


def set_one(job: Job, words: list[str], count: Count) -> None:
    count = check_count(count, job.settings.fractional)
    old = _insert(job, words, job.settings.count_type())
    edits.set_count(job.connection, job.settings, len(words), *_key(job, words), old, count)
    ledger.record(job.connection, "set", f"{' '.join(words)} = {count}", adds_counts=True)


def set_all(job: Job, count: Count) -> None:
    edits.set_all_counts(job.connection, job.settings, check_count(count, job.settings.fractional))
    ledger.record(job.connection, "set", f"all counts = {count}")


def remove(job: Job, words: list[str]) -> Count:
    node = lookup.find_node(job.connection, words)
    if node is None:
        return job.settings.count_type()
    removed = edits.remove_subtrie(job.connection, job.settings, len(words), *_key(job, words))
    ledger.record(job.connection, "remove", f"{' '.join(words)}: {removed:,} n-grams")
    return job.settings.count_type(node[1])


def clear(job: Job) -> None:
    edits.clear(job.connection)
    ledger.record(job.connection, "clear", "all n-grams")
    job.database.vacuum_after_commit()


def sum_counts(job: Job, order: int | None, *, force: bool) -> Count:
    order = job.settings.order if order is None else check_order(order, job.settings.order)
    changed = edits.sum_counts(job.connection, job.settings, order, force=force)
    ledger.record(job.connection, "sum", f"from order {order}: {changed:,} counts changed")
    return totals.load(job.connection, job.settings)[0].tokens


def prune(job: Job, min_count: Count | Sequence[Count], *, force: bool, dry_run: bool) -> int:
    thresholds = for_each_order(min_count, job.settings.order)
    removed = edits.prune(job.connection, job.settings, thresholds, force=force, dry_run=dry_run)
    if not dry_run:
        ledger.record(job.connection, "prune", f"below {', '.join(map(str, thresholds))}: {removed:,} n-grams")
        if removed:
            job.database.vacuum_after_commit()
    return removed


def add_word(job: Job, word: str) -> int:
    from ngramdb.base.arrays import strings
    from ngramdb.db.vocab import add_words

    _require_in_vocabulary([word], job.settings)
    return int(add_words(job.connection, strings([word]))[0])


def _insert(job: Job, words: list[str], count: Count) -> Count:
    """Adds to the n-gram, and returns its count."""
    import numpy as np

    from ngramdb.base.arrays import strings
    from ngramdb.counts.batch import Batch, Counts
    from ngramdb.db.upsert import add_counts

    if not words:
        raise InputError("an n-gram needs at least one word")
    _require_in_vocabulary(words, job.settings)
    distinct = sorted(set(words))
    row = np.array([[distinct.index(word) for word in words]])
    add_counts(job.connection, Counts(strings(distinct), [Batch.of_rows(row, np.array([count]), with_prefixes=False)]))
    return (lookup.find_node(job.connection, words) or (ROOT, 0))[1]


def _key(job: Job, words: list[str]) -> tuple[int, int]:
    """The parent's id and the word's id of a stored n-gram."""
    parent_id, _ = lookup.find_node(job.connection, words[:-1]) or (ROOT, 0)
    return parent_id, lookup.word_id(job.connection, words[-1]) or 0


def _require_in_vocabulary(words: list[str], settings: Settings) -> None:
    for word in map(check_word, words):
        if settings.vocab is not None and word not in settings.special_words:
            at = bisect_left(settings.vocab, word)
            if settings.vocab[at : at + 1] != (word,):
                raise InputError(f"{quoted(word)} is outside the store's closed vocabulary")
