"""The text in one column of a table."""

from collections.abc import Iterator, Sequence
from functools import partial

from ngramdb.base.errors import InputError, quoted
from ngramdb.base.settings import ReadOptions
from ngramdb.base.strings import Strings, string
from ngramdb.text.inputs.input import Opened
from ngramdb.text.tables.columns import as_text_column
from ngramdb.text.tables.headers import columns_named, find_header, rows_by_delimiter
from ngramdb.text.tables.table import Rows, Table, wanted_rows

_MOST_NAMES = 12


def texts_in_table(opened: Opened, reading: ReadOptions) -> Iterator[Rows]:
    return wanted_rows(opened, reading, partial(rows_of_text, fields=opened.input.fields))


def column_names(table: Table) -> list[str]:
    if table.is_parquet:
        return table.parquet_columns
    shape = find_header(rows_by_delimiter(table.head))
    return shape.header if shape and shape.header else []


def listed_names(names: Sequence[str]) -> str:
    listed = ", ".join(quoted(name.strip()) for name in names[:_MOST_NAMES])
    return f"{listed} and more" if len(names) > _MOST_NAMES else listed


def rows_of_text(table: Table, fields: Sequence[str]) -> Iterator[Rows]:
    shape = None if table.is_parquet else find_header(rows_by_delimiter(table.head), partial(columns_named, fields[0]))
    names = shape.header if shape else column_names(table)
    if not names:
        return
    places = [_place_of(field, names, table.name) for field in fields]
    if shape:
        yield from table.rows(shape, places)
    elif table.is_parquet:
        for rows in table.parquet_rows([names[at] for at in places]):
            yield rows._replace(columns=list(map(partial(_as_text, table.name), fields, rows.columns, strict=True)))


def _place_of(field: str, names: list[str], table_name: str) -> int:
    if len(places := columns_named(field, names)) != 1:
        problem = "several columns" if places else "no column"
        raise InputError(f"{table_name} has {problem} named {quoted(field)}; its columns are {listed_names(names)}")
    return places[0]


def _as_text(table_name: str, field: str, column: Strings) -> Strings:
    try:
        return as_text_column(column).fill_null(string(""))
    except InputError as error:
        raise InputError(f"{table_name}, column {quoted(field)}: {error}") from None
