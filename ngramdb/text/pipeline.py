"""From inputs to blocks of sentences, split on all cores."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, repeat
from typing import NamedTuple, cast

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array
from ngramdb.base.errors import quoted
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Name, ReadOptions, Settings
from ngramdb.base.strings import as_numpy, strings
from ngramdb.files.blocks import Block, gathered, overlong_word
from ngramdb.files.names import is_specifier
from ngramdb.files.opening import peeked
from ngramdb.text.fields import Fields
from ngramdb.text.inputs.input import Input, Opened
from ngramdb.text.inputs.kinds import HEAD_BYTES, has_paragraphs, is_json, refuse_a_model, refuse_mistaken_text
from ngramdb.text.inputs.listing import Listing
from ngramdb.text.prose import splitter_for
from ngramdb.text.sentences import Sentences, tokenize
from ngramdb.text.tables.columns import fields_of_records
from ngramdb.text.tables.json_lines import json_texts
from ngramdb.text.tables.records import texts_in_table
from ngramdb.text.tables.table import Rows
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.wordlists import read_symbols


def default_settings(names: Iterable[Name]) -> Settings:
    """The settings for these inputs. Kaldi's tables stay verbatim, as their words must match a lexicon."""
    return Settings(verbatim=any(map(is_specifier, names)))


def text_inputs(names: list[Name], reading: ReadOptions) -> list[Input]:
    inputs = Listing(reading).inputs(names)
    for input_ in inputs:
        refuse_mistaken_text(input_, reading)
    return inputs


def read_sentences(
    inputs: Generator[Opened],
    settings: Settings,
    reading: ReadOptions,
    resources: Resources,
    *,
    cut_lines: bool,
    distinct: bool = True,
) -> Generator[Sentences]:
    """Reads and tokenizes the inputs. With `cut_lines`, a very long line may come in pieces, to save memory."""
    stages = _Stages(settings, reading, resources.block_bytes, cut_lines)
    return resources.map(partial(stages.split, distinct=distinct), stages.pieces(inputs))


class _Records(NamedTuple):
    """Texts from one table."""

    rows: Rows
    number: int
    unfinished: bool = False

    def input_numbers(self, lines: Array) -> Array:
        return np.full(len(lines), self.number)


class _Form(NamedTuple):
    """How an input's text is laid out. Only inputs of one form share a block."""

    has_keys: bool
    has_paragraphs: bool
    fields: tuple[str, ...]


class _Stages:
    """The two stages of reading: `pieces` reads the inputs in order, and `split` may then run on any thread."""

    def __init__(self, settings: Settings, reading: ReadOptions, block_bytes: int, cut_lines: bool) -> None:
        self._settings, self._reading, self._block_bytes = settings, reading, block_bytes
        self._tokenizer, self._splitter = Tokenizer(settings), splitter_for(settings)
        symbols = {} if reading.symbols is None else read_symbols(reading.symbols, reading)
        self._symbol_words, self._symbol_ids = strings(symbols), strings(map(str, symbols.values()))
        self._cuts_lines = cut_lines and reading.weights is None and not self._tokenizer.has_phrases

    def pieces(self, inputs: Generator[Opened]) -> Generator[tuple[Block | _Records, _Form]]:
        with closing(inputs):
            for form, files in groupby(inputs, self._form_of):
                for kind, pieces in groupby(chain.from_iterable(map(self._pieces_of, files)), type):
                    if kind is Block:
                        pieces = gathered(cast(Iterator[Block], pieces), self._block_bytes)
                    yield from zip(pieces, repeat(form))

    def split(self, task: tuple[Block | _Records, _Form], *, distinct: bool = True) -> Sentences:
        piece, form = task
        fields, keys, weights = self._fields_of(piece, form), None, None
        if form.has_keys:
            keys, fields = fields.without_blanks().pop(first=True)
        if self._reading.weights:
            keys = None if keys is None else keys.filter(fields.lengths > 0)
            first = self._reading.weights == "first"
            weights, fields = fields.without_blanks().pop_counts(first=first, fractional=self._settings.fractional)
        if self._reading.symbols is not None:
            fields = self._spelled(fields)
        sentences, numbers = tokenize(fields, self._tokenizer, distinct=distinct), piece.input_numbers(fields.line)
        return replace(sentences, weights=weights, keys=keys, inputs=numbers, unfinished=piece.unfinished)

    def _form_of(self, opened: Opened) -> _Form:
        input_ = opened.input
        return _Form(input_.is_kaldi_table, has_paragraphs(self._settings, self._reading, input_), input_.fields)

    def _pieces_of(self, opened: Opened) -> Iterator[Block | _Records]:
        reading, form = self._reading, self._form_of(opened)
        head, chunks = peeked(opened.chunks, HEAD_BYTES)
        opened = opened._replace(chunks=chunks)
        if form.fields:
            if is_json(opened.input.name, head):
                return opened.blocks(reading, lambda _: None)  # The other fields of a record may hold anything.
            return (_Records(rows, opened.number) for rows in texts_in_table(opened, reading))
        if not reading.as_is:
            refuse_a_model(opened.input.name, head)
        limit = self._block_bytes if self._cuts_lines and not form.has_keys else None
        fault_in = partial(overlong_word, split=self._tokenizer.split)
        blocks = opened.blocks(reading, fault_in, cut_lines_at=limit)
        return self._splitter.in_whole_sentences(blocks) if self._splitter and form.has_paragraphs else blocks

    def _fields_of(self, piece: Block | _Records, form: _Form) -> Fields:
        if isinstance(piece, _Records):
            records = piece.rows
        elif form.fields:
            records = json_texts(piece, form.fields, self._reading.errors)
        elif self._splitter and form.has_paragraphs:
            return self._splitter.sentences(piece.data, np.arange(piece.lines), piece.error)
        else:
            return Fields.of(piece)
        return fields_of_records(
            *records.cell_by_cell(), records.blame, None if self._reading.weights else self._splitter
        )

    def _spelled(self, fields: Fields) -> Fields:
        found = pc.index_in(fields.values, value_set=self._symbol_ids)
        if found.null_count:
            at = pc.index(found.is_null(), True).as_py()
            raise fields.error_at_value(at, f"{quoted(fields.values[at].as_py())} is not an id in the symbol table")
        return replace(fields, pool=self._symbol_words, at=as_numpy(found))
