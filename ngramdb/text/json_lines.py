"""The text in one field of JSON Lines."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ngramdb.base.arrays import Strings, as_numpy, joined, strings
from ngramdb.base.errors import quoted
from ngramdb.files.blocks import Block
from ngramdb.text.fields import Fields, split_lines


def json_fields(block: Block, field: str) -> Fields:
    """Each line of each record's text is a row."""
    records = block.data.split(b"\n")[:-1]
    line = np.flatnonzero(np.fromiter(map(len, map(bytes.strip, records)), np.int64, len(records)))
    texts = _read_column(block.data, field)
    if texts is None or texts.null_count or len(texts) != len(line):
        # Arrow does not say which line it failed on, and is strict about fields that we do not read.
        texts = strings([_text_of(block, index, records[index], field) for index in line.tolist()])
    if not len(texts):
        return Fields(texts, line, line, line, block.error)
    if b"\\r" in block.data or b"\\u000" in block.data:
        if (row := pc.index(pc.match_substring(texts, "\0"), True).as_py()) >= 0:
            raise block.error(int(line[row]), "the text has a NUL")
        texts = pc.replace_substring(texts, "\r", "\n")
    line = np.repeat(line, as_numpy(pc.count_substring(texts, "\n")) + 1)
    return Fields(*split_lines(joined(texts, "\n").encode() + b"\n"), line, block.error)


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
