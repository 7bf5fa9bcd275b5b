"""The text in some fields of JSON Lines."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from ngramdb.base.errors import quoted
from ngramdb.base.settings import SURROGATE, ErrorHandler
from ngramdb.base.strings import Strings, as_numpy, string, strings
from ngramdb.files.blocks import Block
from ngramdb.text.tables.headers import columns_named
from ngramdb.text.tables.table import Rows


def json_texts(block: Block, fields: Sequence[str], errors: ErrorHandler) -> Rows:
    """Reads the fields as columns. As in a table, a null is an empty cell, and a name's case does not matter."""
    records = block.data.split(b"\n")[:-1]
    line = np.flatnonzero(np.fromiter(map(len, map(bytes.strip, records)), np.int64, len(records)))

    def column(field: str) -> Strings:
        def texts_at(indexes: list[int]) -> list[str]:
            return [_text_of(block, index, records[index], field, errors) for index in indexes]

        texts = _read_column(block.data, _key_in(records[line[0]], field)) if len(line) else None
        # Arrow also gives a null for a field that is missing, or is spelled otherwise.
        if (
            texts is not None
            and len(texts) == len(line)
            and not any(texts_at(line[as_numpy(texts.is_null())].tolist()))
        ):
            return texts.fill_null(string(""))
        # Arrow does not say which line it failed on, and is strict about fields that we do not read.
        return strings(texts_at(line.tolist()))

    return Rows(list(map(column, fields)), line, block.error)


def _key_in(record: bytes, field: str) -> str:
    """The field as this record spells it."""
    with suppress(ValueError, RecursionError, TypeError, AttributeError, IndexError):
        keys: list[str] = list(json.loads(record))
        return keys[columns_named(field, keys)[0]]
    return field


def _read_column(data: bytes, key: str) -> Strings | None:
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data)),
            pyarrow.json.ParseOptions(
                explicit_schema=pa.schema([(key, pa.large_string())]), unexpected_field_behavior="ignore"
            ),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return table[key].combine_chunks()


def _text_of(block: Block, index: int, line: bytes, field: str, errors: ErrorHandler) -> str:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        raise block.error(index, "the line is not valid JSON; --field needs one object a line") from None
    keys = list(record) if isinstance(record, dict) else []
    values: list[Any] = [record[keys[at]] for at in columns_named(field, keys)]
    if len(values) > 1:
        raise block.error(index, f"the record has several fields named {quoted(field)}")
    if not values or not isinstance(text := values[0], str | None):
        raise block.error(index, f"the record has no text in a field {quoted(field)}")
    if text and SURROGATE.search(text):
        if errors == "strict":
            raise block.error(index, "the text is not valid Unicode; --errors replace lets it pass")
        return SURROGATE.sub("\ufffd", text) if errors == "replace" else text.encode(errors=errors).decode()
    return text or ""
