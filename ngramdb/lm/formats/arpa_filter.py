"""Copies the lines of an ARPA file that have only certain words, as they stand. So the model no longer sums to 1."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Name
from ngramdb.base.strings import concatenated, slices_of, strings, take
from ngramdb.files.blocks import Block, open_blocks
from ngramdb.files.names import display_name
from ngramdb.files.spool import TemporaryBytes
from ngramdb.lm.formats.arpa_lines import NgramLines, sections_of
from ngramdb.lm.formats.arpa_writer import END, header_for, heading_for
from ngramdb.lm.kernels.plans import TABLES
from ngramdb.lm.lookups import Finder, hashes_of, word_table


def filter_arpa(name: Name, words: Iterable[str], stream: BinaryIO, resources: Resources) -> None:
    """Keeps the n-grams whose every word is among `words`, or is a tag such as `<s>`."""
    declared, sizes, spans = list[int](), Counter[int](), dict[int, tuple[int, int]]()
    wanted = [hashes_of(strings(set(words)))]
    with TemporaryBytes() as kept, closing(open_blocks(name, "utf-8")) as blocks:
        for order, sections in groupby(sections_of(blocks, display_name(name), declared), itemgetter(0)):
            if order == 1:
                sections = iter(unigrams := list(sections))
                wanted += (_hashes_of_tags(block) for _, block in unigrams)
            hashes, start = np.unique(np.concatenate(wanted)), kept.size
            finder = Finder(TABLES, word_table(hashes, np.zeros(len(hashes))), 1)
            for size, text in resources.map(partial(_kept_lines, finder), sections):
                sizes[order] += size
                kept.append(text)
            spans[order] = start, kept.size
        stream.write(header_for([sizes[order] for order in range(1, len(declared) + 1)]))
        for order in range(1, len(declared) + 1):
            stream.write(heading_for(order))
            stream.writelines(kept.pieces(*spans.get(order, (0, 0))))
        stream.write(END)


def _hashes_of_tags(unigrams: Block) -> Array:
    words = NgramLines.of(unigrams, 1).words()
    return hashes_of(words.filter(pc.and_(pc.starts_with(words, "<"), pc.ends_with(words, ">"))))


def _kept_lines(finder: Finder, section: tuple[int, Block]) -> tuple[int, memoryview]:
    order, block = section
    ngrams = NgramLines.of(block, order)
    is_kept = (finder.ids_of(ngrams.hashes.ravel()) >= 0).reshape(order, -1).all(axis=0)
    line_ends = np.flatnonzero(np.frombuffer(block.data, np.uint8) == ord("\n")) + 1
    return int(is_kept.sum()), concatenated(take(slices_of(block.data, np.append(0, line_ends)), ngrams.lines[is_kept]))
