"""Results: a table on a terminal, header-less TSV in a pipe, or JSON."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from typing import BinaryIO

from ngramdb.base.numbers import count_text
from ngramdb.commands.display import one_line, table_lines
from ngramdb.commands.options import TYPED_COMMANDS
from ngramdb.files.opening import open_output
from ngramdb.files.terminal import write_text

_LINES_A_WRITE = 1000


data_output = partial(open_output, allow_commands=TYPED_COMMANDS)


def write_lines(stream: BinaryIO, lines: Iterable[str]) -> None:
    pages = batched(lines, _LINES_A_WRITE, strict=False)
    write_text(stream, ("\n".join([*page, ""]).encode(errors="surrogateescape") for page in pages))


def write_rows(stream: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[object]], as_json: bool) -> None:
    if as_json:
        records = (json_text(dict(zip(_distinct(columns), row, strict=True))) for row in rows)
        write_lines(stream, _json_array(records))
    elif stream.isatty():
        write_lines(stream, table_lines(columns, rows))
    else:
        write_lines(stream, ("\t".join(map(_field, row)) for row in rows))


def json_text(value: object) -> str:
    return json.dumps(_plain(value), ensure_ascii=False)


def _json_array(records: Iterator[str]) -> Iterator[str]:
    previous = "[" + next(records, "")
    for record in records:
        yield previous + ","
        previous = " " + record
    yield previous + "]"


def _plain(value: object) -> object:
    """Turns bytes, infinity and NaN into strings, since JSON has none of them."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value.hex() if isinstance(value, bytes) else value


def _distinct(columns: Sequence[str]) -> list[str]:
    return [f"{name}:{at + 1}" if name in columns[:at] else name for at, name in enumerate(columns)]


def _field(value: object) -> str:
    if isinstance(value, str):
        return one_line(value)
    if isinstance(value, int | float):
        return count_text(value)
    return "" if value is None else str(_plain(value))
