"""Reads ARPA models, from any tool."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from ngramdb.base.arrays import Array
from ngramdb.base.errors import EncodingError, InputError
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.resources import Resources
from ngramdb.base.settings import CAPITAL_UNK, EOS, UNK
from ngramdb.base.strings import Strings, positions_in, strings
from ngramdb.files.blocks import Block, read_blocks
from ngramdb.files.decoding import check_encoding
from ngramdb.files.opening import peeked
from ngramdb.files.spool import TemporaryBytes
from ngramdb.lm.formats.arpa_lines import NgramLines, sections_of
from ngramdb.lm.formats.decimals import with_zeros
from ngramdb.lm.formats.listing import Listed, Listing
from ngramdb.lm.tables import BackoffTables

_FROM_IRSTLM = "convert it with 'compile-lm --text=yes'"
_OTHER_FORMATS = {
    rb"(\xef\xbb\xbf)?\s*iARPA\s": f"IRSTLM's intermediate format, iARPA; {_FROM_IRSTLM}",
    rb"(\xef\xbb\xbf)?\s*qARPA\s": "IRSTLM's quantised format, qARPA; use the model that it was made from",
    rb"Q?blmtI? ": f"IRSTLM's binary format; {_FROM_IRSTLM}",
    rb"Trie Language Model|(?s:.{4})Darpa Trigram LM": "Sphinx's binary format; pocketsphinx_lm_convert converts it",
    rb"SRILM_BINARY_NGRAM": "SRILM's binary format; convert it with 'ngram -write-lm'",
}


def read_arpa(
    chunks: Iterator[bytes],
    name: str,
    encoding: str,
    resources: Resources,
    order: int = MAX_ORDER,
    *,
    is_literal: bool = False,
) -> BackoffTables:
    """Reads a model up to an order. UTF-8 is tried before `encoding`, since our models are always UTF-8.

    With `is_literal`, no value is taken for a probability of zero, as KenLM has none.
    """
    read = _ArpaReader(name, resources, order, is_literal).read
    head, chunks = peeked(chunks, 64)
    for signature, what in _OTHER_FORMATS.items():
        if re.match(signature, head):
            raise InputError(f"{name} is not an ARPA model, but {what}")
    if codecs.lookup(check_encoding(encoding)).name == "utf-8":
        return read(read_blocks(chunks, name, encoding))
    with TemporaryBytes() as copies:
        copy = copies.copy(chunks)
        with suppress(EncodingError):
            return read(read_blocks(copy.pieces(), name, "utf-8"))
        return read(read_blocks(copy.pieces(), name, encoding))


@dataclass(frozen=True)
class _ArpaReader:
    name: str
    resources: Resources
    highest: int
    is_literal: bool

    def read(self, blocks: Iterable[Block]) -> BackoffTables:
        declared: list[int] = []
        sections = (section for section in sections_of(blocks, self.name, declared) if section[0] <= self.highest)
        listing, held = None, Counter[int]()
        for order, group in groupby(sections, itemgetter(0)):
            lines = map(itemgetter(1), group)
            listing = listing or self._unigrams(lines if order == 1 else (), declared)
            self._add_empty_orders(listing, order - 1)
            if order > 1:
                held[order] = listing.add_order(partial(self._ngrams, listing, order), lines, declared[order - 1])
        listing = listing or self._unigrams((), declared)
        held[1] = len(listing.tables.words)
        for order, size in enumerate(declared[: self.highest], 1):
            if held[order] != size:
                raise InputError(f"{self.name} declares {size:,} {order}-grams, but holds {held[order]:,}")
        if not held[1]:
            raise InputError(f"{self.name}: it has no words")
        self._add_empty_orders(listing, len(declared[: self.highest]))
        return listing.done()

    def _add_empty_orders(self, listing: Listing, up_to: int) -> None:
        for order in range(len(listing.tables.orders) + 1, up_to + 1):
            listing.add_order(partial(self._ngrams, listing, order), (), 0)

    def _unigrams(self, blocks: Iterable[Block], declared: list[int]) -> Listing:
        def parse(block: Block) -> tuple[Strings, Array, Array]:
            lines = NgramLines.of(block, 1)
            return lines.words(), *self._values(lines)

        nothing = strings([]), np.zeros(0, np.float32), np.zeros(0, np.float32)
        words, log_prob, log_backoff = zip(nothing, *self.resources.map(parse, blocks), strict=True)
        unigrams = pa.concat_arrays(words), np.concatenate(log_prob), np.concatenate(log_backoff)
        del words, log_prob, log_backoff
        if self.is_literal:
            unigrams = _without_twins(*unigrams, declared)
        listing = Listing(unigrams, min(len(declared), self.highest), self.name, self.resources)
        if not self.is_literal:
            listing.tables.never_predict_the_start()
        return listing

    def _ngrams(self, listing: Listing, order: int, block: Block) -> Listed:
        lines = NgramLines.of(block, order)
        ids = listing.finder.ids_of(lines.hashes.ravel()).reshape(order, -1)
        if ids.min(initial=0) < 0:
            raise lines.without_a_unigram(*divmod(int(ids.argmin()), len(lines.lines)))
        return Listed(list(ids), *self._values(lines))

    def _values(self, lines: NgramLines) -> tuple[Array, Array]:
        if self.is_literal:
            return lines.log_prob, lines.log_backoff
        return with_zeros(lines.log_prob), with_zeros(lines.log_backoff)


def _without_twins(
    words: Strings, log_prob: Array, log_backoff: Array, declared: list[int]
) -> tuple[Strings, Array, Array]:
    """Drops the unigrams that KenLM takes for another.

    A much-copied recipe adds a second `</s>`, and the first holds. A text with `<UNK>` gives a model with `<unk>` too.
    """
    ends, unknown = (np.flatnonzero(positions_in(words, strings(twins)) >= 0) for twins in ([EOS], [UNK, CAPITAL_UNK]))
    twins = [*ends[1:], *sorted(unknown, key=log_prob.__getitem__)[:-1]]
    if not twins:
        return words, log_prob, log_backoff
    declared[0] -= len(twins)
    rows = np.delete(np.arange(len(words)), twins)
    return words.take(rows), log_prob.take(rows), log_backoff.take(rows)
