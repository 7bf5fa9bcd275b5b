"""Links from each n-gram to its suffix, the n-gram without its first word, in bounded memory.

Neighbouring n-grams have their suffixes all over the order below. So that order is cut into *shards* of rows, and each
piece of the longer n-grams is *dealt*: sorted by the shard that their suffixes are in. Then one shard at a time is
loaded, and meets its stretch of every piece. An order that fits in memory is one shard, and is not dealt.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import DTypeLike

from ngramdb.base.arrays import Array, run_starts, search, sort_order
from ngramdb.counts.batch import word_columns
from ngramdb.counts.sorting import Ngrams, ngrams_of
from ngramdb.files.columns import Column
from ngramdb.lm.contexts import combine_at, from_contexts, whole_contexts
from ngramdb.lm.levels import CountColumns, added_up
from ngramdb.lm.workspace import Values, Workspace, row_type


@dataclass(frozen=True)
class Suffixes:
    """The links of one order. Values pass along them in both directions."""

    pieces: list[slice]
    """This order's rows, in whole contexts. The `Values` that are handed out serve only these slices."""
    stretches: list[tuple[slice, list[slice]]]
    """Each shard, and its stretch of each dealt piece."""
    dealing: Column | None
    """For each piece, the order into which it is dealt."""
    suffix: Column
    """The row of each n-gram's suffix, as dealt."""
    workspace: Workspace

    def from_suffixes(self, of_suffixes: Column) -> Values:
        """Gives each n-gram its suffix's value."""
        if self.dealing is None:
            all_values, suffix = of_suffixes[:], self.suffix
            return lambda rows: all_values.take(suffix[rows])
        fetched = self.workspace.zeros(len(self.suffix), of_suffixes.dtype)
        for shard, stretches in self.stretches:
            self.workspace.fill(fetched, partial(self._in_shard, shard, of_suffixes[shard]), stretches)
        return partial(_undealt, self.dealing, fetched)

    def to_suffixes(self, combine: np.ufunc, values: Values, dtype: DTypeLike, target: Column) -> None:
        """Combines each n-gram's value, which has this type, into its suffix's in `target`."""
        if self.dealing is not None:
            dealt = partial(_dealt, self.dealing, values)
            values = self.workspace.computed(dealt, len(self.suffix), dtype, self.pieces).__getitem__
        for shard, stretches in self.stretches:
            combined = target[shard]
            for rows, sent in self.workspace.map(partial(self._addressed, shard, values), stretches):
                combine_at(combine, combined, rows, sent)
            target[shard] = combined

    def rows(self) -> Values:
        """Gives the row of each n-gram's suffix."""
        return self.suffix.__getitem__ if self.dealing is None else partial(_undealt, self.dealing, self.suffix)

    def _within(self, shard: slice, stretch: slice) -> Array:
        rows: Array = np.subtract(self.suffix[stretch], shard.start, dtype=np.intp)
        return rows

    def _in_shard(self, shard: slice, of_shard: Array, stretch: slice) -> Array:
        return of_shard.take(self._within(shard, stretch))

    def _addressed(self, shard: slice, values: Values, stretch: slice) -> tuple[Array, Array]:
        return self._within(shard, stretch), values(stretch)


def _dealt(dealing: Column, values: Values, piece: slice) -> Array:
    return values(piece).take(dealing[piece])


def _undealt(dealing: Column, dealt: Column, piece: slice) -> Array:
    values = np.empty(piece.stop - piece.start, dealt.dtype)
    values[dealing[piece].astype(np.intp)] = dealt[piece]
    return values


def link_suffixes(levels: list[CountColumns], workspace: Workspace) -> dict[int, Suffixes]:
    """Links the levels above the first, by their depth. A missing suffix is added to `levels` with a count of 0."""
    links: dict[int, Suffixes] = {}
    lacks_suffixes = False
    for depth, level in enumerate(levels[1:], 1):
        if depth == 1:  # A unigram's row is its word.
            pieces = whole_contexts(level.parent, workspace.resources.piece_rows)
            links[1] = Suffixes(pieces, [(slice(0, levels[0].size), pieces)], None, level.word, workspace)
        else:
            links[depth], missing = _link(levels[: depth + 1], links[depth - 1], workspace)
            lacks_suffixes |= missing > 0
    if not lacks_suffixes:
        return links
    levels[:] = added_up(
        lambda: chain(ngrams_of(levels, workspace.resources), _missing_suffixes(levels, links)),
        len(levels),
        levels[0].size,
        workspace,
    )
    links.clear()
    return link_suffixes(levels, workspace)


def _missing_suffixes(levels: Sequence[CountColumns], links: dict[int, Suffixes]) -> Iterator[Ngrams]:
    """Yields every suffix, however short, of the n-grams that lack their longest one."""
    for depth, suffixes in links.items():
        for piece in suffixes.pieces:
            lacking = piece.start + np.flatnonzero(suffixes.rows()(piece) < 0)
            if len(lacking):
                columns = word_columns(levels[: depth + 1], lacking)
                yield from ((columns[skipped:], np.zeros(len(lacking))) for skipped in range(1, depth))


def _link(levels: Sequence[CountColumns], of_contexts: Suffixes, workspace: Workspace) -> tuple[Suffixes, int]:
    """Links the last level, and counts the suffixes that are missing. A suffix is a child of the context's suffix."""
    *_, shorter, level = levels
    resources, word_bits = workspace.resources, levels[0].size.bit_length()
    pieces = whole_contexts(level.parent, resources.piece_rows)
    shards = whole_contexts(shorter.parent, resources.shard_rows)
    suffix_of_context = of_contexts.suffix
    if of_contexts.dealing is not None:
        rows = of_contexts.rows()
        suffix_of_context = workspace.computed(rows, shorter.size, suffix_of_context.dtype, of_contexts.pieces)
    context_of_suffix = from_contexts(level.parent, suffix_of_context)

    def keys_of_suffixes(rows: slice) -> Array:
        return _keys(context_of_suffix(rows), level.word[rows], word_bits)

    suffix = workspace.zeros(level.size, row_type(shorter.size))
    links = Suffixes(pieces, [(shard, pieces) for shard in shards], None, suffix, workspace)
    wanted: Values = keys_of_suffixes
    if len(shards) > 1:
        links, wanted = _deal(links, wanted, word_bits, shorter.parent)
    missing = 0
    for shard, stretches in links.stretches:
        missing += _find_in_shard(shorter, shard, word_bits, wanted, stretches, suffix, workspace)
        resources.progress(f"linking {len(levels)}-grams", shard.stop, shorter.size)
    return links, missing


def _keys(parent: Array, word: Array, word_bits: int) -> Array:
    """Packs each parent above its word, into a number that sorts as the rows do."""
    keys: Array = np.left_shift(parent, word_bits, dtype=np.int64)
    keys |= word
    return keys


def _deal(links: Suffixes, keys: Values, word_bits: int, parent_of_shorter: Column) -> tuple[Suffixes, Values]:
    """Deals the n-grams by the keys of their suffixes. Also returns the keys as dealt."""
    workspace, shards = links.workspace, [shard for shard, _ in links.stretches]
    first_contexts = np.concatenate([parent_of_shorter[shard.start : shard.start + 1] for shard in shards[1:]])
    dealing, dealt_keys = workspace.zeros(len(links.suffix), np.int32), workspace.zeros(len(links.suffix), np.int64)

    def deal(piece: slice) -> list[int]:
        piece_keys = keys(piece)
        contexts = piece_keys >> word_bits
        dealing[piece] = order = sort_order(contexts)
        dealt_keys[piece] = piece_keys.take(order)
        return [piece.start, *(piece.start + contexts.searchsorted(first_contexts, sorter=order)).tolist(), piece.stop]

    bounds = list(workspace.map(deal, links.pieces))
    stretches = [
        (shard, [slice(cuts[at], cuts[at + 1]) for cuts in bounds if cuts[at] < cuts[at + 1]])
        for at, shard in enumerate(shards)
    ]
    return replace(links, stretches=stretches, dealing=dealing), dealt_keys.__getitem__


def _find_in_shard(
    shorter: CountColumns,
    shard: slice,
    word_bits: int,
    wanted: Values,
    stretches: list[slice],
    found: Column,
    workspace: Workspace,
) -> int:
    """Fills these stretches of `found` with the rows that have the wanted keys, or -1. Returns how many got -1."""
    first, last = (int(shorter.parent[row : row + 1][0]) for row in (shard.start, shard.stop - 1))
    keys, first_child = np.empty(shard.stop - shard.start, np.int64), np.zeros(last - first + 1, np.int32)

    def load(rows: slice) -> None:
        in_order = slice(shard.start + rows.start, shard.start + rows.stop)
        parent = shorter.parent[in_order]
        keys[rows], starts = _keys(parent, shorter.word[in_order], word_bits), run_starts(parent)
        first_child[parent.take(starts) - first] = starts + rows.start

    def find(stretch: slice) -> int:
        wanted_keys = wanted(stretch)
        # At higher orders most contexts have only one child, and no search is needed.
        rows = first_child.take((wanted_keys >> word_bits) - first, mode="clip").astype(np.intp)
        misses = np.flatnonzero(keys.take(rows) != wanted_keys)
        rows[misses] = searched = search(keys, wanted_keys.take(misses))
        lacking = misses[searched < 0]
        rows += shard.start
        rows[lacking] = -1
        found[stretch] = rows
        return len(lacking)

    workspace.for_each(load, workspace.pieces(len(keys)))
    return sum(workspace.map(find, stretches))
