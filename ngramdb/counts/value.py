"""`Counts`: the one value that any maker of counts can give to any taker."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import DTypeLike

from ngramdb.base.arrays import Array, Growing
from ngramdb.base.resources import Progress
from ngramdb.base.results import Statistics
from ngramdb.base.settings import Settings
from ngramdb.base.strings import Strings
from ngramdb.counts.batch import Batch, Level, Path, shared_length
from ngramdb.text.sentences import Sentences


@dataclass(frozen=True)
class Counts:
    """N-grams as a stream of batches, which can be read once.

    As a rule they are *sorted*: the words ascend by their bytes, and the batches are merged and follow each other
    depth first. A node whose subtrie goes on in a later batch comes again there, with a count of 0.
    """

    settings: Settings
    words: Strings
    """The distinct words, which the batches' word ids index; some may stand in no n-gram."""
    batches: Iterable[Batch]
    statistics: Statistics = field(default_factory=Statistics)
    is_sorted: bool = True
    """If not, batches come in any order and add up. A store takes them so; other takers need them sorted first."""
    text: Iterable[Sentences] = ()
    """What was counted, over the same words, if the counts were made from text. It can be read again."""
    by_input: Mapping[int, Statistics] = field(default_factory=dict)
    """The statistics of each input of that text, by its number."""

    def renamed(self, words: Strings, new_ids: Array) -> Counts:
        """The same counts over another list of words. They stay sorted if the new ids ascend."""
        return replace(self, words=words, batches=(batch.renamed(new_ids) for batch in self.batches))

    def with_progress(self, total: int, progress: Progress) -> Counts:
        def batches() -> Iterator[Batch]:
            done = 0
            for batch in self.batches:
                done = min(done + len(batch), total)
                progress("copying", done, total)
                yield batch

        return replace(self, batches=batches())


def with_repeats(batches: Iterable[Batch]) -> Iterator[tuple[Batch, int]]:
    """Yields each sorted batch, and how many of its levels start with a node that came before."""
    last: Path = ()
    for batch in filter(None, batches):
        yield batch, shared_length(last, batch.first_path)
        last = batch.last_path


def new_nodes(batches: Iterable[Batch]) -> Iterator[tuple[int, Level]]:
    """Yields what sorted batches add to each depth of one trie. Parents are rows of that whole trie."""
    sizes = Counter[int]()
    for batch, repeats in with_repeats(batches):
        offset = 0
        for depth, level in enumerate(batch.levels):
            repeated = 1 if depth < repeats else 0
            new = level.select(slice(repeated, None))
            yield depth, new._replace(parent=new.parent + np.int64(offset))
            offset = sizes[depth] - repeated
            sizes[depth] += new.size


def whole_trie(batches: Iterable[Batch], dtype: DTypeLike) -> list[Level]:
    """Joins sorted batches into the levels of one merged trie, in little more memory than the result."""
    columns: list[tuple[Growing, Growing, Growing]] = []
    for depth, nodes in new_nodes(batches):
        if depth == len(columns):
            columns.append((Growing(np.int32), Growing(np.int32), Growing(dtype)))
        for column, values in zip(columns[depth], nodes, strict=True):
            column.extend(values)
    return [Level(*(column.done() for column in level_columns)) for level_columns in columns]
