"""What an input holds, by its name and its first bytes: lines, paragraphs, JSON Lines or a table."""

import os
import re
from contextlib import closing
from dataclasses import replace

from ngramdb.base.errors import RefusedError
from ngramdb.base.settings import ReadOptions, Settings
from ngramdb.files.compression import without_compression_suffix
from ngramdb.files.opening import peeked
from ngramdb.files.spool import TemporaryBytes
from ngramdb.files.urls import file_name_in, is_url
from ngramdb.text.inputs.input import Input
from ngramdb.text.tables.records import column_names, listed_names
from ngramdb.text.tables.table import PARQUET_SIGNATURE, Table

HEAD_BYTES = 2**16
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_START_OF_A_MODEL = re.compile(rb"(\xef\xbb\xbf)?(\s|#[^\n]*\n)*+\\data\\\s+ngram\s+1\s*=")
_HTML_SUFFIXES = (".html", ".htm")
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")


def has_paragraphs(settings: Settings, reading: ReadOptions, input_: Input) -> bool:
    """Whether the input is read as wrapped prose. A line with a key or a weight is always one sentence."""
    return settings.prose and not (input_.fields or input_.is_kaldi_table or reading.weights or reading.symbols)


def is_json(name: str, head: bytes) -> bool:
    start = head.translate(None, b"\0\xef\xbb\xbf\xfe\xff").lstrip()  # Without a byte order mark, in any UTF.
    suffix = _suffix_of(name)
    return suffix in _JSON_SUFFIXES or (suffix not in _TABLE_SUFFIXES and start[:1] in (b"{", b"[", b""))


def has_columns(input_: Input) -> bool:
    """Whether the text is a column of CSV, TSV or Parquet."""
    return bool(input_.fields) and not is_json(input_.name, _head_of(input_))


def refuse_mistaken_text(input_: Input, reading: ReadOptions) -> None:
    """Stops a file whose ids, JSON or other columns would be counted as words."""
    if input_.is_kaldi_table or input_.path is None or input_.fields or reading.as_is:
        return
    folder, name = os.path.split(input_.name)
    plain, suffix = without_compression_suffix(name.lower()), _suffix_of(input_.name)
    unchecked = "--as-is reads it as plain text"
    if input_.is_html and suffix not in _HTML_SUFFIXES and _head_of(input_).lstrip().startswith(b"<"):
        raise RefusedError(
            f"{input_.name} is a web page, such as a folder's index; name each file's own URL; {unchecked}"
        )
    if plain == "text" and any(os.path.exists(os.path.join(folder, other)) for other in ("utt2spk", "wav.scp")):
        raise RefusedError(f"{input_.name} is a Kaldi transcript: name it as ark:{input_.name}; {unchecked}")
    if suffix in _JSON_SUFFIXES:
        raise RefusedError(f"{input_.name} is JSON: name the text's field, as in --field text; {unchecked}")
    if suffix in _TABLE_SUFFIXES and not reading.weights and (columns := _columns_of(input_, reading)):
        raise RefusedError(
            f"{input_.name} is a table: name the text's column with --field, from {columns}; {unchecked}"
        )


def refuse_a_model(name: str, head: bytes) -> None:
    """Raises if the first bytes are an ARPA model's. Its name would not tell, and a pipe has none."""
    if _START_OF_A_MODEL.match(head):
        raise RefusedError(
            f"{name} is a language model, and not a text; 'ngramdb model' prunes, mixes and converts models,"
            " and --as-is reads it as plain text"
        )


def _suffix_of(name: str) -> str:
    return os.path.splitext(without_compression_suffix(file_name_in(name) if is_url(name) else name))[1].lower()


def _head_of(input_: Input) -> bytes:
    with closing(input_.chunks(HEAD_BYTES)) as chunks:
        return peeked(chunks, HEAD_BYTES)[0]


def _columns_of(input_: Input, reading: ReadOptions) -> str:
    with TemporaryBytes() as copies, closing(input_.chunks(HEAD_BYTES)) as chunks:
        head, whole = peeked(chunks, HEAD_BYTES)
        copy = copies.copy(whole if head.startswith(PARQUET_SIGNATURE) else [head])
        return listed_names(column_names(Table(copy, input_.name, replace(reading, errors="replace"))))
