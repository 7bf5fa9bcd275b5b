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


def has_paragraphs(settings: Settings, reading: ReadOptions, given: Input) -> bool:
    """A line that has a key or a weight is one sentence, even in prose."""
    return settings.prose and not (given.fields or given.is_kaldi_table or reading.weights or reading.symbols)


def is_json(name: str, head: bytes) -> bool:
    start = head.translate(None, b"\0\xef\xbb\xbf\xfe\xff").lstrip()  # Without a byte order mark, in any UTF.
    suffix = _suffix_of(name)
    return suffix in _JSON_SUFFIXES or (suffix not in _TABLE_SUFFIXES and start[:1] in (b"{", b"[", b""))


def has_columns(given: Input) -> bool:
    """Whether the text is a column of CSV, TSV or Parquet."""
    return bool(given.fields) and not is_json(given.name, _head_of(given))


def refuse_mistaken_text(given: Input, reading: ReadOptions) -> None:
    """Stops a file whose ids, JSON or other columns would be counted as words."""
    if given.is_kaldi_table or given.path is None or given.fields or reading.as_is:
        return
    folder, name = os.path.split(given.name)
    plain = without_compression_suffix(name.lower())
    as_it_is = "--as-is reads it as plain text"
    if given.is_html and _suffix_of(given.name) not in _HTML_SUFFIXES and _head_of(given).lstrip().startswith(b"<"):
        raise RefusedError(
            f"{given.name} is a web page, such as a folder's index; name each file's own URL; {as_it_is}"
        )
    if plain == "text" and any(os.path.exists(os.path.join(folder, other)) for other in ("utt2spk", "wav.scp")):
        raise RefusedError(f"{given.name} is a Kaldi transcript: name it as ark:{given.name}; {as_it_is}")
    if _suffix_of(given.name) in _JSON_SUFFIXES:
        raise RefusedError(f"{given.name} is JSON: name the text's field, as in --field text; {as_it_is}")
    if _suffix_of(given.name) in _TABLE_SUFFIXES and not reading.weights and (columns := _columns_of(given, reading)):
        raise RefusedError(f"{given.name} is a table: name the text's column with --field, from {columns}; {as_it_is}")


def refuse_a_model(name: str, head: bytes) -> None:
    """By the first bytes, as a model often comes through a pipe or has any name."""
    if _START_OF_A_MODEL.match(head):
        raise RefusedError(
            f"{name} is a language model, and not a text; 'ngramdb model' prunes, mixes and converts models,"
            " and --as-is reads it as plain text"
        )


def _suffix_of(name: str) -> str:
    return os.path.splitext(without_compression_suffix(file_name_in(name) if is_url(name) else name))[1].lower()


def _head_of(given: Input) -> bytes:
    with closing(given.chunks(HEAD_BYTES)) as chunks:
        return peeked(chunks, HEAD_BYTES)[0]


def _columns_of(given: Input, reading: ReadOptions) -> str:
    with TemporaryBytes() as copies, closing(given.chunks(HEAD_BYTES)) as chunks:
        head, whole = peeked(chunks, HEAD_BYTES)
        copy = copies.copy(whole if head.startswith(PARQUET_SIGNATURE) else [head])
        return listed_names(column_names(Table(copy, given.name, replace(reading, errors="replace"))))
