"""The questions whose answers are ranked lists: top, find, collocates and compare."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from itertools import product
from typing import Literal, get_args

import pyarrow.compute as pc

from ngramdb.base.errors import InputError, RefusedError, SettingsError, quoted
from ngramdb.base.numbers import Count, check_order, check_positive, check_threshold
from ngramdb.base.results import Collocate, Keyword, Ranked
from ngramdb.base.settings import BOS, EOS, FIELD, Association, Name, ReadOptions, Side
from ngramdb.base.strings import strings
from ngramdb.counts.keyness import keywords
from ngramdb.counts.value import Counts
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.store import Store
from ngramdb.text.query_parser import ANY_WORD, QueryParser, Slot
from ngramdb.text.wordlists import read_stop_words

_MARKS = frozenset([BOS, EOS])
_SPARE_ROWS = 2000
_TERM = re.compile(r"((?>\\[\\*]|[^*])*)(\*?)")
_SETTINGS_OF_WORDS = ("lower", "chars", "prose")


def top(
    store: Store,
    n: int,
    order: int | None,
    by: Literal["count", "pmi", "llr"],
    min_count: Count,
    stop_words: Name | Iterable[str] | None,
    marks: bool,
    containing: str | None,
    reading: ReadOptions,
) -> list[Ranked]:
    if by not in ("count", "pmi", "llr"):
        raise SettingsError(f"n-grams are ranked by count, pmi or llr, not {quoted(by)}")
    n, min_count, parser = check_positive(n), check_threshold(min_count), _parser_of(store)
    word = None if containing is None else _one_word(parser, containing)
    listed = [] if stop_words is None else read_stop_words(stop_words, parser.tokenizer, reading)
    unwanted = set(parser.stored(list(listed))).union(() if marks else _MARKS) - {word}
    highest = parser.settings.order
    if by != "count" and (order not in (None, 2) or highest < 2):
        raise SettingsError(f"{by} ranks bigrams, so it needs order 2")
    anywhere = [ANY_WORD] * (highest if order is None else check_order(order, highest))
    patterns = (
        [[*anywhere[:at], Slot(word), *anywhere[at + 1 :]] for at in range(len(anywhere))] if word else [anywhere]
    )
    with store.read(in_bulk=True) as snapshot:

        def best(how_many: int) -> list[Ranked]:
            if by == "count":
                return snapshot.most_frequent(patterns, how_many, min_count)
            return snapshot.collocations(by, how_many, min_count, word)

        return _best_that(unwanted.isdisjoint, best, n) if unwanted else best(n)


def find(store: Store, pattern: str, n: int, min_count: Count) -> list[Ranked]:
    parser = _parser_of(store)
    n, min_count, slots = check_positive(n), check_threshold(min_count), _slots_of(parser, pattern)
    choices = (
        [slot, *map(Slot, parser.tokens_with_capitals(slot.text))] if slot.is_start else [slot] for slot in slots
    )
    patterns = list(product(*choices))

    def has_no_mark_for_a_star(words: tuple[str, ...]) -> bool:
        return not any(slot.is_start and word in _MARKS for slot, word in zip(slots, words, strict=True))

    with store.read(in_bulk=True) as snapshot:
        best = partial(snapshot.most_frequent, patterns, min_count=min_count)
        return _best_that(has_no_mark_for_a_star, best, n, _SPARE_ROWS if slots[0] == ANY_WORD else n)


def collocates(
    store: Store, word: str, n: int, window: int | None, side: Side, by: Association, min_count: Count
) -> list[Collocate]:
    if by not in get_args(Association) or side not in get_args(Side):
        raise SettingsError("collocates are ranked by llr, pmi or logdice, and their side is left, right or both")
    parser = _parser_of(store)
    widest = parser.settings.order - 1
    if not 1 <= (window := widest if window is None else window) <= widest:
        raise SettingsError(f"the window must be at least 1, and below the store's order, which is {widest + 1}")
    signs = {"left": [-1], "right": [1], "both": [-1, 1]}[side]
    offsets = [sign * distance for distance in range(1, window + 1) for sign in signs]
    with store.read(in_bulk=True) as snapshot:
        return snapshot.collocates(_one_word(parser, word), offsets, by, check_positive(n), check_threshold(min_count))


def compare(store: Store, other: Name, n: int, order: int, min_count: Count) -> list[Keyword]:
    with (
        store.read(in_bulk=True) as ours,
        closing(Store(other, store.resources)) as other_store,
        other_store.read(in_bulk=True) as theirs,
    ):
        order = check_order(order, min(ours.settings.order, theirs.settings.order))
        totals = _tokens(ours, order), _tokens(theirs, order)
        both = ours.counts(order), theirs.counts(order)
        for name in _SETTINGS_OF_WORDS:
            if not _agree_on(name, *both, is_imported=[not side.state.sentences for side in (ours, theirs)]):
                raise SettingsError(
                    f"only one of the stores was counted with --{name}, so their words are not comparable"
                )
        return keywords(both, totals, order, check_positive(n), check_threshold(min_count), store.resources)


def _agree_on(setting: str, first: Counts, second: Counts, is_imported: list[bool]) -> bool:
    """Another tool has made the words of an imported list, so there the words show what no setting can."""
    has_it = [getattr(counts.settings, setting) for counts in (first, second)]
    if has_it[0] == has_it[1]:
        return True
    without = (first, second)[lacking := has_it.index(False)]
    if not is_imported[lacking]:
        return False
    words = without.words.filter(pc.invert(pc.is_in(without.words, strings(without.settings.special_words))))
    if setting == "lower":
        return bool(words.equals(pc.utf8_lower(words)))
    return setting == "prose" or pc.max(pc.utf8_length(words)).as_py() == 1


def _parser_of(store: Store) -> QueryParser:
    return store.look_up(lambda snapshot: snapshot.parser)


def _tokens(snapshot: Snapshot, order: int) -> float:
    if (tokens := snapshot.tokens(order)) <= 0:
        raise RefusedError(f"{snapshot.store.name} has no {order}-grams to compare")
    return float(tokens)


def _best_that(
    is_wanted: Callable[[tuple[str, ...]], bool], best: Callable[[int], list[Ranked]], n: int, spare: int = _SPARE_ROWS
) -> list[Ranked]:
    """A node does not know its earlier words, so more are fetched and spelled than will be needed."""
    how_many = n + spare
    while True:
        found = best(how_many)
        wanted = [ranked for ranked in found if is_wanted(ranked.words)]
        if len(wanted) >= n or len(found) < how_many:
            return wanted[:n]
        how_many *= 16


def _slots_of(parser: QueryParser, pattern: str) -> list[Slot]:
    """Between the stars, the text is split as any query is."""
    slots, plain = list[Slot](), list[str]()

    def add_plain_words() -> None:
        slots.extend(map(Slot, parser.split(" ".join(plain))))
        plain.clear()

    for term in FIELD.findall(pattern):
        if not (parsed := _TERM.fullmatch(term)):
            raise InputError(f"in {quoted(term)}, a * can stand only at the end; write \\* for a star in a word")
        text = re.sub(r"\\([\\*])", r"\1", parsed[1])
        if not parsed[2]:
            plain.append(text)
            continue
        add_plain_words()
        words, start = parser.with_an_open_word(text)
        slots += [*map(Slot, words), Slot(start, is_start=True)]
    add_plain_words()
    if not slots:
        raise InputError("a pattern needs at least one word or *")
    if len(slots) > parser.settings.order:
        raise parser.too_long([f"{slot.text}*" if slot.is_start else slot.text for slot in slots])
    return slots


def _one_word(parser: QueryParser, text: str) -> str:
    if len(words := parser.split(text)) != 1:
        raise InputError(f"{quoted(text)} is {len(words)} words in this store, and one is needed")
    return words[0]
