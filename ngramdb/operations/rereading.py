"""The counts of text that is read a second time, in which the words that were erased meanwhile are the unknown word."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array
from ngramdb.base.settings import ReadOptions
from ngramdb.base.strings import Strings, as_numpy, positions_in, string, strings
from ngramdb.counts.from_files import CountFiles
from ngramdb.counts.from_text import count_blocks
from ngramdb.counts.value import Counts
from ngramdb.db.removal import TextRemoval
from ngramdb.db.snapshot import Snapshot
from ngramdb.sources.reading import Passage, open_passages
from ngramdb.sources.records import COUNTS, Portion
from ngramdb.text.pipeline import read_sentences
from ngramdb.text.tokenizer import Tokenizer


def take_out_passages(removal: TextRemoval, passages: list[Passage], reading: ReadOptions) -> None:
    """Reads them again as they were read when they were counted, and subtracts their counts."""
    alike = defaultdict(list)
    for passage in passages:
        alike[passage.portion.layout, passage.portion.erased_below, passage.portion.later_words].append(passage)
    for group in alike.values():
        with Rereading(removal.transaction, reading).counts_of(group) as all_counts:
            for counts in all_counts:
                if group[0].portion.kind == COUNTS:
                    removal.subtract_counts(counts)
                else:
                    removal.subtract_text(counts, [passage.portion for passage in group])


class Rereading:
    """A store does not know which words it has erased. It tells them by the ids that they have lost."""

    def __init__(self, snapshot: Snapshot, reading: ReadOptions) -> None:
        self._snapshot, self._store, self._reading = snapshot, snapshot.store, reading

    @contextmanager
    def counts_of(
        self, passages: list[Passage], are_erased: Callable[[Strings], Array] | None = None
    ) -> Iterator[Iterable[Counts]]:
        """Counts passages whose portions were read alike. By default, the portions also say which words are erased."""
        portion, settings, resources = passages[0].portion, self._snapshot.settings, self._store.resources
        if portion.erased_below:
            self._store.require_one_file("reading text again from which words were erased")
            are_erased = are_erased or partial(self._erased_from, portion)
        respell = are_erased and (lambda words: pc.if_else(are_erased(words), string(settings.unk), words))
        opened, reading = open_passages(passages, resources), portion.reading(self._reading)
        if reading.is_of_counts:
            files = CountFiles(settings, resources, reading, True, portion.filter == "--limit-vocab", respell)
            with files.read(opened) as all_counts:
                yield all_counts
        else:
            sentences = read_sentences(opened, settings, reading, resources, cut_lines=True)
            with count_blocks(sentences, settings, resources, respell) as counts:
                yield [counts]

    def erased_words_of(self, unfinished: Passage, cut_word: str) -> Callable[[Strings], Array] | None:
        """Tells which words of the finished unit must be unknown, or is None if the unfinished one had none.

        A word that was erased while it was half written stays so, however it goes on.
        """
        old_words = self.words_of(unfinished)
        erased = old_words.filter(self._erased_from(unfinished.portion, old_words))
        cut_word = Tokenizer(self._snapshot.settings).spaced(cut_word)
        beginnings = [word for word in erased.to_pylist() if word in cut_word]

        def are_erased(words: Strings) -> Array:
            found: Array = positions_in(words, erased) >= 0
            is_new = positions_in(words, old_words) < 0
            for beginning in beginnings:
                for at in np.flatnonzero(is_new & as_numpy(pc.starts_with(words, beginning))).tolist():
                    found[at] |= words[at].as_py() in cut_word
            return found

        return are_erased if len(erased) else None

    def words_of(self, passage: Passage) -> Strings:
        """Returns its distinct words, as the file has them."""
        with self.counts_of([passage], lambda words: np.zeros(len(words), bool)) as all_counts:
            return pa.concat_arrays([strings([]), *(counts.words for counts in all_counts)])

    def _erased_from(self, portion: Portion, words: Strings) -> Array:
        ids = self._snapshot.word_ids(words)
        is_old = (ids >= 0) & (ids < (portion.erased_below or 0))
        has_its_id = is_old | np.isin(ids, json.loads(portion.later_words or "[]"))
        return ~has_its_id & (positions_in(words, strings(self._snapshot.settings.special_words)) < 0)
