"""What the name of an output says of its format. A name never promises one format for a file that has another."""

import os
from collections.abc import Mapping
from typing import BinaryIO

from ngramdb.base.errors import RefusedError, SettingsError
from ngramdb.base.settings import CountFormat, Name
from ngramdb.files.compression import without_compression_suffix
from ngramdb.files.names import is_specifier, parse_filename

_OF_COUNTS: dict[str, CountFormat] = {".csv": "csv", ".parquet": "parquet", ".bin": "binary", ".binary": "binary"}
_WELL_KNOWN = {
    *(".csv", ".parquet", ".json", ".jsonl", ".ndjson", ".arrow", ".feather", ".xlsx", ".xls", ".ods"),
    *(".db", ".sqlite", ".sqlite3", ".html", ".xml", ".pdf", ".svg", ".png"),
    *(".arpa", ".bin", ".binary", ".klm", ".trie", ".fst"),
}


def format_by_name[Format: str](output: Name | BinaryIO, by_suffix: Mapping[str, Format], default: Format) -> Format:
    """The format that an output's suffix stands for. A well-known suffix that is not in `by_suffix` is refused."""
    if not isinstance(output, str | os.PathLike) or is_specifier(output):
        return default
    target = parse_filename(output, writing=True)
    suffix = os.path.splitext(without_compression_suffix(target.text))[1].lower() if target.kind == "file" else ""
    if suffix in _WELL_KNOWN and suffix not in by_suffix:
        choices = ", ".join(dict.fromkeys([".txt", *by_suffix]))
        raise RefusedError(
            f"{target.name} cannot be written as {suffix}; choose another name, such as one with {choices}"
        )
    return by_suffix.get(suffix, default)


def count_format_for(output: Name | BinaryIO, chosen: CountFormat | None, *, binary: bool) -> CountFormat:
    if binary and chosen not in (None, "binary"):
        raise SettingsError(f"--binary does not go with --format {chosen}")
    return "binary" if binary else chosen or format_by_name(output, _OF_COUNTS, "text")
