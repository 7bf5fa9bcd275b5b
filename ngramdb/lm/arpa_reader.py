"""Reads ARPA models, from any tool."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ngramdb.base.arrays import Array, Groups, Strings, as_numpy
from ngramdb.base.errors import EncodingError, InputError, quoted
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.resources import Resources
from ngramdb.counts.batch import word_columns
from ngramdb.counts.corpus import Corpus
from ngramdb.files.blocks import Block, Origin, read_blocks
from ngramdb.files.decoding import check_encoding
from ngramdb.files.opening import peeked
from ngramdb.files.spool import Spool, TemporaryBytes
from ngramdb.lm.decimals import LOG_ZERO
from ngramdb.lm.tables import BackoffTables, Entries
from ngramdb.text.fields import Fields
from ngramdb.text.sentences import Sentences, with_short_words

_HEADING = re.compile(rb"^[ \t]*\\(data\\|end\\|[0-9]{1,9}-grams:)[ \t]*\n", re.MULTILINE)
_SIZE = re.compile(rb"\s*ngram\s+([0-9]{1,9})\s*=\s*([0-9]{1,19})\s*")
_FROM_IRSTLM = "convert it with 'compile-lm --text=yes'"
_OTHER_FORMATS = {
    rb"(\xef\xbb\xbf)?\s*iARPA\s": f"IRSTLM's intermediate format, iARPA; {_FROM_IRSTLM}",
    rb"(\xef\xbb\xbf)?\s*qARPA\s": "IRSTLM's quantised format, qARPA; use the model that it was made from",
    rb"Q?blmtI? ": f"IRSTLM's binary format; {_FROM_IRSTLM}",
    rb"Trie Language Model|(?s:.{4})Darpa Trigram LM": "Sphinx's binary format; pocketsphinx_lm_convert converts it",
    rb"mmap lm http://kheafield": "KenLM's binary format; use the model that it was made from",
    rb"SRILM_BINARY_NGRAM": "SRILM's binary format; convert it with 'ngram -write-lm'",
}


class _Lines(NamedTuple):
    ngrams: Array
    log_prob: Array
    log_backoff: Array

    def extended(self, others: "Iterable[_Lines]") -> "_Lines":
        return _Lines(*map(np.concatenate, zip(self, *others, strict=True)))


def read_arpa(chunks: Iterator[bytes], name: str, encoding: str, resources: Resources) -> BackoffTables:
    """A model is UTF-8 if it can be, as ours always are, whatever the encoding of the text that it is to score."""
    head, chunks = peeked(chunks, 64)
    for signature, what in _OTHER_FORMATS.items():
        if re.match(signature, head):
            raise InputError(f"{name} is not an ARPA model, but {what}")
    if codecs.lookup(check_encoding(encoding)).name == "utf-8":
        return _read(read_blocks(chunks, name, encoding), name, resources)
    with TemporaryBytes() as copies:
        copy = copies.copy(chunks)
        with suppress(EncodingError):
            return _read(read_blocks(copy.pieces(), name, "utf-8"), name, resources)
        return _read(read_blocks(copy.pieces(), name, encoding), name, resources)


def _read(blocks: Iterable[Block], name: str, resources: Resources) -> BackoffTables:
    declared: list[int] = []
    with Spool(0) as spool:
        corpus = Corpus(spool, resources)
        numbers = []
        for order, ngrams, log_prob, log_backoff in resources.map(_parse, _sections(blocks, name, declared)):
            corpus.add(ngrams)
            numbers.append((order, log_prob, log_backoff))
        corpus.sort_words()
        pieces: list[list[_Lines]] = [[] for _ in declared]
        for ngrams, (order, log_prob, log_backoff) in zip(corpus, numbers, strict=True):
            pieces[order - 1].append(_Lines(ngrams.ids.reshape(-1, order), log_prob, log_backoff))
    orders = [_unlisted(np.zeros((0, n), np.int32)).extended(own) for n, own in enumerate(pieces, 1)]
    for n, (lines, size) in enumerate(zip(orders, declared, strict=True), 1):
        if len(lines.ngrams) != size:
            raise InputError(f"{name} declares {size:,} {n}-grams, but holds {len(lines.ngrams):,}")
    return _link(corpus.words, orders, name)


def _sections(blocks: Iterable[Block], name: str, declared: list[int]) -> Iterator[tuple[int, Block]]:
    """The lines of each order. Fills in the sizes that the header declares."""
    section: int | str | None = None
    for block in blocks:
        line = block.origins[0].line
        may_have_heading = b"-grams:" in block.data or b"\\data\\" in block.data or b"\\end\\" in block.data
        for index, part in enumerate(_HEADING.split(block.data) if may_have_heading else [block.data]):
            if index % 2:
                if section is not None or part == b"data\\":  # Before that stands prose, which may show the format.
                    section = int(part[:-7]) if part[:1].isdigit() else part.decode()
                if isinstance(section, int) and not 1 <= section <= len(declared):
                    raise InputError(f"{name}, line {line}: the header declares no {section}-grams")
                line += 1
            elif part:
                lines = Block(part, part.count(b"\n"), (Origin(0, name, line),))
                line += lines.lines
                if isinstance(section, int):
                    yield section, lines
                elif section == "data\\":
                    _read_sizes(lines, declared)
    if not declared:
        raise InputError(f"{name} is not an ARPA model: it has no \\data\\ section with sizes")
    if section != "end\\":
        raise InputError(f"{name} is cut short: it has no \\end\\")


def _read_sizes(block: Block, declared: list[int]) -> None:
    for index, line in enumerate(block.data.split(b"\n")):
        if line.strip():
            size = _SIZE.fullmatch(line)
            if not size or int(size[1]) != len(declared) + 1 or len(declared) == MAX_ORDER:
                raise block.error(index, f"'ngram {len(declared) + 1}=COUNT' was expected, up to order {MAX_ORDER}")
            declared.append(int(size[2]))


def _parse(section: tuple[int, Block]) -> tuple[int, Sentences, Array, Array]:
    order, block = section
    fields = Fields.of(block).without_blanks()
    has_backoff = fields.lengths == order + 2
    fields.require(
        has_backoff | (fields.lengths == order + 1), f"a {order}-gram's line has {order + 1} or {order + 2} fields"
    )
    probs, fields = fields.pop(first=True)
    backoffs, fields = fields.pop(first=False, rows=has_backoff)
    log_backoff = np.zeros(len(has_backoff), np.float32)
    log_backoff[has_backoff] = _logs(backoffs, replace(fields, line=fields.line[has_backoff]))
    ngrams = with_short_words(Sentences.encode(fields.values, fields.lengths), fields)
    return order, ngrams, _logs(probs, fields), log_backoff


def _logs(texts: Strings, rows: Fields) -> Array:
    with suppress(pa.ArrowInvalid):
        logs = as_numpy(texts.cast(pa.float32()))
        rows.require(logs < -LOG_ZERO, "a logarithm is not a number, or is too large")
        return np.where(logs <= LOG_ZERO, np.float32(-np.inf), logs)
    row = 0
    with suppress(pa.ArrowInvalid):
        while True:
            texts[row].cast(pa.float32())
            row += 1
    raise rows.error(row, f"{quoted(texts[row].as_py())} stands where a logarithm should be")


def _link(words: Strings, orders: list[_Lines], name: str) -> BackoffTables:
    tables = BackoffTables(words, [])
    is_unigram = np.bincount(orders[0].ngrams[:, 0], minlength=len(words)) > 0
    if not is_unigram.all() or not len(words):
        missing = f"{quoted(words[is_unigram.argmin()].as_py())} has no 1-gram" if len(words) else "it has no words"
        raise InputError(f"{name}: {missing}")
    while (done := len(tables.orders)) < len(orders):
        ngrams, log_prob, log_backoff = orders[done]
        parent = tables.find(list(ngrams.T[:-1])) if done else np.zeros(len(ngrams), np.int32)
        if (parent < 0).any():
            # Pruned models may lack a context. It is put in, unlisted, and the order above is linked again.
            orders[done - 1] = orders[done - 1].extended([_unlisted(np.unique(ngrams[parent < 0, :-1], axis=0))])
            tables = BackoffTables(words, tables.orders[:-1])
            continue
        groups = Groups.by(tables.key(parent, ngrams[:, -1]))
        rows = groups.order
        tables.orders.append(
            Entries(parent[rows].astype(np.int32), ngrams[rows, -1], log_prob[rows], log_backoff[rows])
        )
        if len(groups.starts) < len(rows):
            twice = groups.starts[np.diff(groups.starts, append=len(rows)).argmax()]
            spelled = words.take(np.concatenate(word_columns(tables.orders, np.array([twice])))).to_pylist()
            raise InputError(f"{name} lists {quoted(' '.join(spelled))} twice")
    return tables


def _unlisted(ngrams: Array) -> _Lines:
    return _Lines(ngrams, np.full(len(ngrams), np.nan, np.float32), np.zeros(len(ngrams), np.float32))
