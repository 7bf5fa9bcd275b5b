"""The text in one field of JSON Lines."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.json

from ngramdb.base.errors import quoted
from ngramdb.base.strings import Strings, strings
from ngramdb.files.blocks import Block
from ngramdb.text.tables import Rows


def json_texts(block: Block, field: str) -> Rows:
    records = block.data.split(b"\n")[:-1]
    line = np.flatnonzero(np.fromiter(map(len, map(bytes.strip, records)), np.int64, len(records)))
    texts = _read_column(block.data, field)
    if texts is None or texts.null_count or len(texts) != len(line):
        # Arrow does not say which line it failed on, and is strict about fields that we do not read.
        texts = strings([_text_of(block, index, records[index], field) for index in line.tolist()])
    return Rows([texts], line, block.error)


def _read_column(data: bytes, field: str) -> Strings | None:
    if data.isspace():
        return strings([])
    schema = pa.schema([(field, pa.large_string())])
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data)),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return table[field].combine_chunks()


def _text_of(block: Block, index: int, record: bytes, field: str) -> str:
    try:
        return str(json.loads(record)[field].encode().decode())
    except UnicodeError:
        raise block.error(index, "the text is not valid Unicode") from None
    except (ValueError, RecursionError):
        raise block.error(index, "the line is not valid JSON; --field needs one object a line") from None
    except (KeyError, TypeError, AttributeError):
        raise block.error(index, f"the record has no text in a field {quoted(field)}") from None
