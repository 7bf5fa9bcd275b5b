"""The store as a count file: its counts, through the CTE, to a writer."""

from collections.abc import Callable
from typing import BinaryIO

from ngramdb.base.errors import SettingsError, quoted
from ngramdb.base.numbers import Count, check_order, check_threshold
from ngramdb.base.settings import CountFormat, Name, Permission
from ngramdb.counts.formats.binary_writer import write_binary_counts
from ngramdb.counts.formats.table_writer import write_csv_counts, write_parquet_counts
from ngramdb.counts.formats.text_writer import write_text_counts
from ngramdb.db.store import Store
from ngramdb.files.opening import open_output

_WRITERS: dict[CountFormat, Callable[..., None]] = {
    "text": write_text_counts,
    "binary": write_binary_counts,
    "csv": write_csv_counts,
    "parquet": write_parquet_counts,
}


def export(
    store: Store,
    output: Name | BinaryIO,
    *,
    count_format: CountFormat,
    only_order: int | None,
    min_count: Count,
    allow_commands: Permission,
) -> None:
    if count_format not in _WRITERS:
        raise SettingsError(f"the format is one of {', '.join(_WRITERS)}, not {quoted(count_format)}")
    write, min_count = _WRITERS[count_format], check_threshold(min_count)
    with (
        open_output(output, allow_commands=allow_commands, inputs=store.files) as stream,
        store.read(in_bulk=True) as snapshot,
    ):
        only_order = None if only_order is None else check_order(only_order, snapshot.settings.order)
        counts = snapshot.counts(only_order, for_binary=count_format == "binary")
        counts = counts.with_progress(snapshot.ngrams(only_order), store.resources.progress)
        write(stream, counts, store.resources, only_order=only_order, min_count=min_count)
