"""Where a phrase of any length stands in the kept text."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Literal

import numpy as np

from ngramdb.base.arrays import Array, bounds_of, ranges
from ngramdb.base.errors import InputError, SettingsError, quoted
from ngramdb.base.numbers import Count
from ngramdb.base.results import InContext, Occurrences
from ngramdb.base.settings import BOS, EOS
from ngramdb.counts.rows import END
from ngramdb.counts.windows import Marks
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.store import Store
from ngramdb.sources.kept import Kept
from ngramdb.sources.records import COUNTS, Portion
from ngramdb.text.query_parser import Ngram

Grouping = Literal["source", "label", "month"]

_WORDS_OF_CONTEXT = 8
_LINES_A_QUERY = 1024


def where(store: Store, phrase: Ngram, by: Grouping) -> list[Occurrences]:
    with store.read() as snapshot:
        search = _Search(snapshot, phrase, by)
        counts = dict.fromkeys(search.group_of.values(), search.settings.count_type())
        words: dict[str | None, Count] = defaultdict(int)
        for portion in search.portions:
            words[search.group_of[portion.id]] += portion.words or 0
        for tallies in snapshot.text.map(search.tallies, store.resources):
            for portion_id, count, added_by_weights in tallies:
                counts[search.group_of[portion_id]] += count
                words[search.group_of[portion_id]] += added_by_weights
    found = [
        Occurrences(group, count, words[group], count * 1e6 / words[group] if words[group] else 0.0)
        for group, count in counts.items()
        if count or by != "source"
    ]
    return sorted(found, key=lambda row: (0 if by == "month" else -row.count, row.group or ""))


def where_lines(store: Store, phrase: Ngram, by: Grouping) -> Iterator[InContext]:
    with store.read(held_by_caller=True) as snapshot:
        search = _Search(snapshot, phrase, by)
        for block in map(search.marked, snapshot.text.blocks()):
            starts, sentences, bounds = search.find(block)
            for at in range(0, len(starts), _LINES_A_QUERY):
                start, sentence = starts[at : at + _LINES_A_QUERY], sentences[at : at + _LINES_A_QUERY]
                first = np.maximum(start - _WORDS_OF_CONTEXT, bounds.take(sentence))
                end = np.minimum(start + len(search.ids) + _WORDS_OF_CONTEXT, bounds.take(sentence + 1))
                words = iter(snapshot.spell(block.ids.take(ranges(first, end - first)).tolist()))
                before, after = (start - first).tolist(), (end - start - len(search.ids)).tolist()
                for portion, left, right in zip(block.portions.take(sentence).tolist(), before, after, strict=True):
                    texts = (" ".join(islice(words, size)) for size in (left, len(search.ids), right))
                    yield InContext(search.group_of[portion], *texts)


class _Search:
    def __init__(self, snapshot: Snapshot, phrase: Ngram, by: Grouping) -> None:
        self.settings = snapshot.settings
        self.settings.require_kept_text(snapshot.store.name, "where")
        if by not in ("source", "label", "month"):
            raise SettingsError(f"occurrences are grouped by source, label or month, not {quoted(by)}")
        if not (words := snapshot.words_in(phrase)):
            raise InputError("a phrase needs at least one word")
        *self.ids, bos, eos = (snapshot.word_id(word) or -1 for word in [*words, BOS, EOS])
        self._mark_ids = [bos, eos]
        self._marks = Marks.of(self.settings, bos, eos) if {BOS, EOS} & set(words) else None

        sources = snapshot.sources.known().sources
        self.portions = [
            portion for source in sources.values() for portion in source.live_portions if portion.kind != COUNTS
        ]

        def group(portion: Portion) -> str | None:
            if by == "source":
                return sources[portion.source].name
            return portion.label if by == "label" else (portion.date or "")[:7]

        self.group_of = {portion.id: group(portion) for portion in self.portions}

    def marked(self, block: Kept) -> Kept:
        """Puts the marks in, which are not kept, if the phrase has one."""
        if self._marks is None:
            return block
        tokens, bounds = self._marks.around(block.as_sentences())
        return block._replace(ids=tokens[tokens != END], lengths=np.diff(bounds) - 1)

    def find(self, block: Kept) -> tuple[Array, Array, Array]:
        """Returns where each occurrence starts, its sentence, and the bounds of all sentences."""
        starts = np.flatnonzero(block.ids[: max(len(block.ids) - len(self.ids) + 1, 0)] == self.ids[0])
        for offset, word in enumerate(self.ids[1:], 1):
            starts = starts[block.ids.take(starts + offset) == word]
        bounds = bounds_of(block.lengths)
        sentences = np.searchsorted(bounds, starts, "right") - 1
        is_within = starts + len(self.ids) <= bounds.take(sentences + 1)
        return starts[is_within], sentences[is_within], bounds

    def tallies(self, block: Kept) -> list[tuple[int, Count, Count]]:
        """Returns for each portion the occurrences, and how many more words it has when they are weighted."""
        counts = np.bincount(self.find(self.marked(block))[1], minlength=len(block.lengths))
        extra_words = np.zeros_like(counts)
        if block.weights is not None:
            counts = counts * block.weights
            extra_words = (block.lengths - block.tally(self._mark_ids)) * (block.weights - 1)
        return [(portion, count, extra) for portion, (count, extra) in block.sums_by_portion(counts, extra_words)]
