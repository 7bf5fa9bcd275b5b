"""What lmplz, build_binary and query do, with text read as KenLM reads it."""

import math
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.errors import InputError
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, EOS, UNK, Name, Settings
from ngramdb.base.strings import Strings, as_text, concatenated, join_each, positions_in, string, strings
from ngramdb.counts.from_text import count_blocks
from ngramdb.files.blocks import Block, read_blocks
from ngramdb.files.names import display_name
from ngramdb.files.opening import open_input, read_chunks
from ngramdb.files.terminal import write_text
from ngramdb.lm.columns import ModelColumns
from ngramdb.lm.estimate.estimator import estimate_from_text
from ngramdb.lm.formats.arpa_writer import write_arpa
from ngramdb.lm.formats.model_files import read_as_kenlm_does, read_model, write_model
from ngramdb.lm.options import BinaryFormat, Recipe
from ngramdb.lm.score.scores import Scores
from ngramdb.lm.tables import BackoffTables
from ngramdb.text.fields import Fields, split_lines
from ngramdb.text.sentences import Sentences, with_short_words
lazy from ngramdb.lm.score.scoring import Scorer

_SYMBOLS = strings([BOS, EOS, UNK])
_AS_SPACES = bytes.maketrans(b"\0\r", b"  ")


def _blocks(name: Name, resources: Resources, *, cuts_lines: bool = False) -> Generator[Block]:
    """Only a newline ends a line. A NUL or a carriage return is a space."""
    shown, size = display_name(name), resources.block_bytes
    with open_input(name) as stream:
        chunks = read_chunks(stream, shown, size)
        spaced = (chunk.translate(_AS_SPACES) if b"\0" in chunk or b"\r" in chunk else chunk for chunk in chunks)
        yield from read_blocks(spaced, shown, "utf-8", cut_lines_at=size if cuts_lines else None)


def words_in(name: Name) -> list[str]:
    return [word.decode() for block in _blocks(name, Resources()) for word in block.data.split()]


def lmplz(text: Name, stream: BinaryIO, recipe: Recipe, resources: Resources, *, skips_symbols: bool) -> None:
    blocks = _blocks(text, resources, cuts_lines=True)
    sentences = resources.map(partial(_sentences_of, skips_symbols=skips_symbols), blocks)
    counting = count_blocks(sentences, Settings(order=recipe.order, verbatim=True), resources)
    model = estimate_from_text(counting, recipe, resources)
    write_arpa(stream, model.with_sections(recipe.order), like_lmplz=True)


def _sentences_of(block: Block, *, skips_symbols: bool) -> Sentences:
    fields = Fields(*split_lines(block.data, at_form_feeds=False), np.arange(block.lines), block.error)
    sentences = with_short_words(Sentences.encode(fields.values, fields.lengths), fields)
    ids, lengths, are_symbols = sentences.ids, sentences.lengths, positions_in(sentences.words, _SYMBOLS) >= 0
    if are_symbols.any():
        is_symbol = are_symbols.take(ids)
        if not skips_symbols:
            at = int(is_symbol.argmax())
            raise fields.error_at_value(at, f"{fields.values[at]} is a special word; --skip_symbols drops such words")
        ids, lengths = ids[~is_symbol], np.diff(bounds_of(~is_symbol).take(bounds_of(lengths)))
    # A blank line counts too. With an end mark in it, it is no longer blank to our counting.
    is_blank = (lengths == 0) & (not block.unfinished)
    ids = np.insert(ids, bounds_of(lengths)[:-1][is_blank], len(sentences.words))
    words = pa.concat_arrays([sentences.words, strings([EOS])])
    return Sentences(words, ids, lengths + is_blank, unfinished=block.unfinished)


def build_binary(name: Name, stream: BinaryIO, binary_format: BinaryFormat, resources: Resources) -> None:
    tables = read_model(name, "utf-8", False, MAX_ORDER, resources, is_literal=True)
    if not isinstance(tables, BackoffTables):
        raise InputError(f"{display_name(name)} is a binary model already; give the ARPA file")
    write_model(stream, ModelColumns.of(tables, resources), binary_format)


def query(name: Name, stream: BinaryIO, levels: Collection[str], *, with_marks: bool) -> None:
    """Scores stdin. `levels` says which of "word", "sentence" and "summary" to write."""
    settings, resources = Settings(sos=with_marks, eos=with_marks), Resources().for_a_model()
    scorer = Scorer(read_as_kenlm_does(name).finder, settings, like_kenlm=True)

    def score(block: Block) -> tuple[bytes, Array]:
        scores = scorer.block(Sentences(*split_lines(block.data)))
        of_unknown = scores.logprobs[scores.is_unknown]
        return _listing(scores, levels), np.array(
            [scores.sums.sum(), of_unknown.sum(), len(of_unknown), len(scores.ids)]
        )

    def report() -> Iterator[bytes]:
        totals = np.zeros(4)
        with closing(resources.map(score, _blocks("-", resources))) as blocks:
            for listing, block_totals in blocks:
                totals += block_totals
                yield listing
        if "summary" in levels:
            yield _summary(*totals).encode()

    write_text(stream, report())


def _listing(scores: Scores, levels: Collection[str]) -> bytes:
    parts: list[Strings] = []
    if "word" in levels:
        logs, ids, orders = _in_32_bits(scores.logprobs), as_text(scores.ids), as_text(scores.orders)
        parts.append(join_each(_pasted(scores.words, "=", ids, " ", orders, " ", logs, "\t"), scores.lengths, ""))
    if "sentence" in levels:
        unknown = as_text(scores.how_many_in_each(scores.is_unknown))
        parts.append(_pasted("Total: ", _in_32_bits(scores.sums), " OOV: ", unknown, "\n"))
    return bytes(concatenated(_pasted(*parts))) if parts else b""


def _pasted(*columns: Strings | str) -> Strings:
    return pc.binary_join_element_wise(*(string(part) if isinstance(part, str) else part for part in (*columns, "")))


def _in_32_bits(logs: Array) -> Strings:
    return as_text(logs.astype(np.float32))


def _summary(logprob: float, of_unknown: float, unknown: float, tokens: float) -> str:
    with np.errstate(all="ignore"):
        perplexities = 10 ** -(np.array([logprob, logprob - of_unknown]) / [tokens, tokens - unknown])
    including, excluding = ("NaN" if math.isnan(ppl) else repr(ppl).removesuffix(".0") for ppl in perplexities.tolist())
    return (
        f"Perplexity including OOVs:\t{including}\nPerplexity excluding OOVs:\t{excluding}\n"
        f"OOVs:\t{unknown:.0f}\nTokens:\t{tokens:.0f}\n"
    )
