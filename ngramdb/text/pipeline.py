"""From inputs to blocks of sentences, split on all cores."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, groupby

import pyarrow.compute as pc

from ngramdb.base.arrays import Strings, as_numpy, strings
from ngramdb.base.errors import quoted
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Name, Reading, Settings
from ngramdb.files.blocks import Block, gathered, overlong_word
from ngramdb.files.names import is_specifier
from ngramdb.text.fields import Fields
from ngramdb.text.inputs import Input, Opened
from ngramdb.text.json_lines import json_fields
from ngramdb.text.listing import Listing, refuse_mistaken_text
from ngramdb.text.sentences import Sentences, tokenize
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.wordlists import read_symbols


def default_settings(names: Iterable[Name]) -> Settings:
    """The words of Kaldi's tables must match a lexicon, so they stay verbatim."""
    return Settings(verbatim=any(map(is_specifier, names)))


def text_inputs(names: list[Name], reading: Reading) -> list[Input]:
    inputs = Listing(reading).inputs(names)
    for given in inputs:
        refuse_mistaken_text(given, reading)
    return inputs


def read_sentences(
    inputs: Generator[Opened, None, None],
    settings: Settings,
    reading: Reading,
    resources: Resources,
    *,
    cut_lines: bool,
) -> Generator[Sentences, None, None]:
    """With `cut_lines`, a very long line may come in several pieces, so that it need not fit in memory."""
    tokenizer = Tokenizer(settings)
    symbols = None if reading.symbols is None else read_symbols(reading.symbols, reading)
    symbol_words = strings(symbols or ())
    symbol_ids = strings(map(str, (symbols or {}).values()))
    has_only_words = reading.weights is None and reading.field is None and not tokenizer.has_phrases

    def fault_in(text: str) -> str | None:
        # The other fields of a record may hold anything.
        return overlong_word(text, tokenizer.split) if reading.field is None else None

    def blocks() -> Iterator[tuple[Block, bool]]:
        with closing(inputs):
            for is_table, group in groupby(inputs, lambda unread: unread.input.is_table):
                limit = resources.block_bytes if cut_lines and has_only_words and not is_table else None
                files = (opened.blocks(reading, fault_in, cut_lines_at=limit) for opened in group)
                yield from ((block, is_table) for block in gathered(chain.from_iterable(files), resources.block_bytes))

    def split(task: tuple[Block, bool]) -> Sentences:
        block, is_table = task
        fields = Fields.of(block) if reading.field is None else json_fields(block, reading.field)
        keys = weights = None
        if is_table:
            keys, fields = fields.without_blanks().pop(first=True)
        if reading.weights:
            keys = None if keys is None else keys.filter(fields.lengths > 0)
            first = reading.weights == "first"
            weights, fields = fields.without_blanks().pop_counts(first=first, fractional=settings.fractional)
        if symbols is not None:
            fields = _spelled(fields, symbol_ids, symbol_words)
        sentences, numbers = tokenize(fields, tokenizer), block.input_numbers(fields.line)
        return replace(sentences, weights=weights, keys=keys, inputs=numbers, unfinished=block.unfinished)

    return resources.map(split, blocks())


def _spelled(fields: Fields, ids: Strings, words: Strings) -> Fields:
    found = pc.index_in(fields.values, value_set=ids)
    if found.null_count:
        at = pc.index(found.is_null(), True).as_py()
        raise fields.error_at_value(at, f"{quoted(fields.values[at].as_py())} is not an id in the symbol table")
    return replace(fields, pool=words, at=as_numpy(found))
