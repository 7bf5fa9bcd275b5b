"""Scores with KenLM's binary model as it lies in memory, which as a rule is a mapped file."""

from functools import partial
from typing import Any

import numpy as np

from ngramdb.base.arrays import Array, bounds_of, equal_slices
from ngramdb.base.errors import InputError, RefusedError
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.resources import Resources
from ngramdb.base.strings import Strings, is_utf8, slices_of, take
from ngramdb.counts.batch import word_columns
from ngramdb.lm.formats import kenlm_layout as layout
from ngramdb.lm.formats.decimals import with_zeros
from ngramdb.lm.formats.listing import Listed, Listing
from ngramdb.lm.kernels import plans
from ngramdb.lm.kernels.fields import list_rows
from ngramdb.lm.lookups import WORD_ENTRY, Finder, word_table
from ngramdb.lm.options import MOST_BIN_BITS, MOST_SLOTS_AN_NGRAM
from ngramdb.lm.tables import UNLISTED, BackoffTables

_BYTE, _FLOAT, _LONG = np.dtype(np.uint8), np.dtype("<f4"), np.dtype("<u8")


class KenlmModel:
    """A model in any of KenLM's layouts, used up to the order `highest`."""

    def __init__(self, data: Array, name: str, highest: int = MAX_ORDER) -> None:
        self.name, self._data, self._highest, self._taken = name, data, highest, 0
        kind, multiplier, self._has_words, self._counts = self._read_header()
        self._is_trie = kind != layout.PROBING
        self.finder, unigrams = self._read_trie(kind) if self._is_trie else self._read_tables(multiplier)
        # Nothing else shows that the parts are where the header says.
        rest = data[self._taken :]
        word_ends, starts_with_unk = len(rest) - np.count_nonzero(rest), rest[:6].tobytes().lower() == b"<unk>\0"
        if word_ends != len(unigrams) * self._has_words or (self._has_words and not starts_with_unk):
            raise InputError(f"{name} is cut short or damaged: it does not end in the list of its words")
        self.sizes = [size for size in self._counts[:highest] if size]
        self._has_unk = abs(unigrams["prob"][0]) != -layout.LOG_OF_A_MISSING_UNK
        plan = self.finder.plan
        plan.record["order"], plan.record["unk"] = min(len(self._counts), highest), 0 if self._has_unk else -1
        for value in "prob", "backoff":
            plan.record["orders"][0][value] = plan.column(unigrams, value)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the file's bytes once. By default, each table would be another copy."""
        return KenlmModel, (self._data, self.name, self._highest)

    @property
    def order(self) -> int:
        return len(self.sizes)

    @property
    def words(self) -> Strings:
        """Its words by their ids, from the unknown word on, which is there even if the model lacks it."""
        if not self._has_words:
            raise RefusedError(f"{self.name} was built without its words, by 'build_binary -v'")
        rest = np.array(self._data[self._taken :])
        ends = np.flatnonzero(rest == 0)
        words_and_zeros = slices_of(rest, np.append(0, np.column_stack([ends, ends + 1])))
        if not is_utf8(words_and_zeros):
            raise InputError(f"{self.name} has words that are not UTF-8")
        return take(words_and_zeros, np.arange(0, 2 * len(ends), 2))

    @property
    def listed_words(self) -> Strings:
        return self.words if self._has_unk else self.words[1:]

    def listed(self, job: str, resources: Resources) -> BackoffTables:
        """Lists a trie's n-grams, or refuses `job`."""
        if not self._is_trie:
            raise RefusedError(
                f"{job} needs the n-grams, and {self.name} is in KenLM's probing format, which has only their"
                " hashes; use the ARPA file that it was made from"
            )
        words, order = self.words, int(self.finder.plan.record["order"])
        _, log_prob, log_backoff, families = self._rows(0, len(words))
        log_prob[0] = log_prob[0] if self._has_unk else UNLISTED
        listing = Listing((words, log_prob, log_backoff), order, self.name, resources)
        listing.tables.never_predict_the_start()
        # The trie as levels of (suffix, first word), so that `word_columns` gives the words from right to left.
        levels = [(np.zeros(len(words), np.int32), listing.ids)]
        for depth, ngrams in enumerate(self._counts[1:order], 1):
            if families.sum() != ngrams:
                raise self._damaged("some n-grams have no suffix")
            suffix = np.repeat(np.arange(len(families), dtype=np.int32), families)
            first_word, log_prob, log_backoff, families = self._rows(depth, ngrams)
            if first_word.max(initial=0) >= len(words):
                raise self._damaged("a word's id is out of range")
            levels.append((suffix, listing.ids.take(first_word)))
            read = partial(_listed, levels, log_prob, log_backoff)
            listing.add_order(read, equal_slices(ngrams, resources.piece_rows), ngrams)
        return listing.done()

    def _rows(self, depth: int, size: int) -> tuple[Array, Array, Array, Array]:
        with self.finder.naming_damage():
            keys, log_prob, log_backoff, families = list_rows(self.finder.plan.array, depth, size)
        return keys, with_zeros(log_prob), with_zeros(log_backoff) + np.float32(0), families  # No -0.0 stays.

    def _read_header(self) -> tuple[int, float, bool, list[int]]:
        if self._take(len(layout.MAGIC)).tobytes() != layout.MAGIC:
            raise InputError(f"{self.name} is of another version of KenLM's format, or was not written to its end")
        if self._take(len(layout.TEST_VALUES)).tobytes() != layout.TEST_VALUES:
            raise self._damaged("or it was built on a machine with other numbers")
        order, multiplier, kind, has_words, _ = layout.PARAMETERS.unpack(self._take(layout.PARAMETERS.size).data)
        if kind == layout.REST_COSTS:
            raise InputError(f"{self.name} has KenLM's layout with rest costs; use the ARPA file that it was made from")
        is_known = layout.PROBING <= kind <= layout.TRIE + layout.QUANTISED + layout.COMPRESSED
        if not (is_known and 2 <= order <= MAX_ORDER and 1 < multiplier <= MOST_SLOTS_AN_NGRAM):
            raise self._damaged("its header makes no sense")
        counts = self._take(order, _LONG).tolist()
        if not counts[0] or max(counts) > 8 * len(self._data):
            raise self._too_short()
        self._taken = layout.header_bytes(order)
        return kind, multiplier, bool(has_words), counts

    def _read_tables(self, multiplier: float) -> tuple[Finder, Array]:
        counts = self._counts
        _, words = layout.VOCABULARY_HEAD.unpack(self._take(layout.VOCABULARY_HEAD.size).data)
        finder = Finder(
            plans.PROBING, self._take(layout.slots_for(counts[0], multiplier), WORD_ENTRY), words, self.name
        )
        unigrams = self._take(counts[0] + 1, layout.UNIGRAM)[:words]
        if not 0 < words == len(unigrams):
            raise self._damaged("the number of its words is wrong")
        finder.plan.record["orders"]["sign"] = plans.NEGATIVE
        for depth, ngrams in enumerate(counts[1:], 1):
            kind = layout.TOP if depth + 1 == len(counts) else layout.MIDDLE
            table = self._take(layout.slots_for(ngrams, multiplier), kind)
            for name in kind.names or ():
                finder.plan.record["orders"][depth][name] = finder.plan.column(table, name)
        return finder, unigrams

    def _read_trie(self, kind: int) -> tuple[Finder, Array]:
        counts = self._counts
        hashes = self._take(counts[0] + 1, _LONG)  # They come after their number, and before a spare one.
        if hashes[0] != counts[0] - 1:
            raise self._damaged("the number of its words is wrong")
        finder = Finder(plans.TRIE, word_table(hashes[1:-1], np.arange(1, counts[0])), counts[0], self.name)
        plan, orders = finder.plan, finder.plan.record["orders"]
        bins = self._read_bins(plan) if kind - layout.TRIE & layout.QUANTISED else None
        unigrams = self._take(counts[0] + 2, layout.TRIE_UNIGRAM)
        orders[0]["first_child"] = plan.column(unigrams, "first_child")
        is_compressed = kind - layout.TRIE & layout.COMPRESSED and len(counts) > 2
        most_carried = int(self._peek(2)[1]) if is_compressed else None  # It stands in the bigrams' part.
        for depth in range(1, len(counts)):
            shape = layout.TrieOrder.of(counts, depth, bins, most_carried)
            if shape.carries:
                before, after = shape.around_carries(self._taken)
                self._take(before)
                carries = np.require(self._take(shape.carries, _LONG), requirements=["A"])
                rows = np.arange(0, shape.ngrams + plans.ROWS_A_SIGNPOST, plans.ROWS_A_SIGNPOST, dtype=_LONG)
                orders[depth]["carries"] = plan.column(carries)
                orders[depth]["signposts"] = plan.column(carries[1:].searchsorted(rows, "right").astype(np.uint32))
                self._take(after)
            records, (*starts, stride) = self._take(shape.record_bytes), bounds_of(np.array([*shape.widths.values()]))
            for (name, bits), start in zip(shape.widths.items(), starts, strict=True):
                orders[depth][name] = plan.field(records, shape.ngrams, int(start), int(stride), bits)
            orders[depth]["sign"] = 0 if bins else plans.NEGATIVE
        return finder, unigrams[: counts[0]]

    def _read_bins(self, plan: plans.Plan) -> tuple[int, int]:
        version, prob_bits, backoff_bits = layout.BINS_HEAD.unpack(self._take(layout.BINS_HEAD.size).data)
        if version != layout.BINS_VERSION or not all(0 < bits <= MOST_BIN_BITS for bits in (prob_bits, backoff_bits)):
            raise self._damaged("its bins make no sense")
        for depth in range(1, len(self._counts)):
            plan.record["orders"][depth]["prob_bins"] = plan.column(self._take(2**prob_bits, _FLOAT))
            if depth + 1 < len(self._counts):
                plan.record["orders"][depth]["backoff_bins"] = plan.column(self._take(2**backoff_bits, _FLOAT))
        return prob_bits, backoff_bits

    def _take(self, items: int, kind: np.dtype[Any] = _BYTE) -> Array:
        taken = self._peek(items * kind.itemsize)
        self._taken += len(taken)
        return taken.view(kind)

    def _peek(self, size: int) -> Array:
        if self._taken + size > len(self._data):
            raise self._too_short()
        return self._data[self._taken : self._taken + size]

    def _too_short(self) -> InputError:
        return InputError(
            f"{self.name} is cut short or damaged: its header asks for more than {len(self._data):,} bytes"
        )

    def _damaged(self, problem: str) -> InputError:
        return InputError(f"{self.name} is damaged ({problem})")


def _listed(levels: list[tuple[Array, Array]], log_prob: Array, log_backoff: Array, rows: slice) -> Listed:
    return Listed(word_columns(levels, np.arange(rows.start, rows.stop))[::-1], log_prob[rows], log_backoff[rows])
