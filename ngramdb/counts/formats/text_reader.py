"""Reads SRILM's text count files: an n-gram's words, a tab and its count on each line."""

import re
from dataclasses import replace

from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.settings import FIELD
from ngramdb.counts.formats.table_reader import ngrams_in_rows
from ngramdb.files.blocks import Block, overlong_word
from ngramdb.text.fields import Fields
from ngramdb.text.sentences import Sentences, with_short_words
from ngramdb.text.tables.table import Rows

_SAMPLE_BYTES = 2**16
_YEARLY_COUNTS = re.compile(rb"\d{4},\d+,\d+")


def parse_lines(lines: Block | Rows, order: int, *, fractional: bool, too_long: str | None) -> tuple[Sentences, int]:
    """Returns the n-grams, weighted by their counts, and how many were longer than `order`.

    Those are skipped, unless `too_long` gives the error to raise for them.
    """
    if isinstance(lines, Block):
        fields = Fields.of(lines).without_blanks()
        fields.require(fields.lengths > 1, "a line of a count file has an n-gram's words and then its count")
        counts, fields = fields.pop_counts(first=False, fractional=fractional)
    else:
        counts, fields = ngrams_in_rows(lines, fractional=fractional)
    fits = fields.lengths <= order
    if too_long:
        fields.require(fits, too_long)
    fields = fields.select(fits)
    ngrams = with_short_words(Sentences.encode(fields.values, fields.lengths), fields)
    return replace(ngrams, weights=counts[fits]), int((~fits).sum())


def refuse_other_tables(block: Block) -> None:
    """Raises if a file's first lines have columns of years or ranks, which would pass for words of the n-gram."""
    rows = [line.strip().split(b"\t") for line in block.data[:_SAMPLE_BYTES].split(b"\n")[:-1] if line.strip()]
    width = len(rows[0]) if rows else 0
    if width < 2:
        return
    if all(_YEARLY_COUNTS.fullmatch(row[-1]) for row in rows):
        layout = "Google Books'; import it with --columns ngram,years"
    elif width > 2 and all(len(row) == width for row in rows):
        is_number = [all(cell.isdigit() for cell in column) for column in zip(*rows, strict=True)]
        if all(is_number) or not any(is_number[:-1]):
            return
        layout = (
            "Leipzig's; import it with --columns=-,ngram,count"
            if is_number[0]
            else "Google Books'; import it with --columns ngram,-,count,-"
        )
    else:
        return
    raise block.error(0, f"the columns look like {layout}")


def fault_in_long_line(text: str) -> str | None:
    too_many = len(FIELD.findall(text)) > MAX_ORDER + 1
    return f"an n-gram has more than {MAX_ORDER} words" if too_many else overlong_word(text)
