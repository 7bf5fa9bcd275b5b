"""Where the rows of a count table start, and what separates their cells."""

import re
from collections.abc import Sequence

from ngramdb.base.errors import InputError
from ngramdb.text.tables.headers import DELIMITERS, Row, Shape, find_header, rows_by_delimiter

WHITE_SPACE = ""
"""Stands for the delimiter where each column is a word, and the n-gram has all the words that the others leave."""

_NUMBER = re.compile(r"\s*[-+]?[0-9]([-+0-9.,eE]|['\u2019\s][0-9]{3})*\s*")
_MEANT_AS_A_NUMBER = re.compile(
    r"^(?!freq|count).*\b\d|^(nan|n/?a|-?inf(inity)?|null|none|#.+[!?]|#n/a|[-?])$", re.IGNORECASE
)
_HEADING_OF_COUNTS = re.compile(r"freq\w*|counts?|n|occurrences", re.IGNORECASE)
_HEADER_OR_ROW = re.compile(
    r"\W*(word|(n-?|uni|bi|tri)gram|token|term|type|phrase)s?(\W+(19|20)\d\d)+\W*|0[\t,;|]1\n", re.IGNORECASE
)
"""Counts may be headed by their year, and pandas heads columns that have no names by their numbers."""
_AS_R_WRITES_IT = re.compile(r'("[^"]*"|[-+.e0-9]+)( "[^"]*"| [-+.e0-9]+)+\n')


def shape_of(head: Sequence[str], roles: list[str], name: str) -> Shape | None:
    """Finds the shape of a count table, whose delimiter gives most rows a number for their count."""
    if not any(map(str.strip, head)):
        return None
    at, tables = roles.index("count"), _possible_tables(head, roles)

    def count_in(row: Row) -> str:
        return row.cells[at].strip(' "\n')

    with_counts = {key: [row for row in rows if _NUMBER.fullmatch(count_in(row))] for key, rows in tables.items()}
    # White space also fits a table with tabs, so it must do so far better.
    delimiter = max(tables, key=lambda key: len(with_counts[key]) / (2 if key == WHITE_SPACE else 1))
    if not with_counts[delimiter]:
        raise InputError(f"no line at the start of {name} has the columns {','.join(roles)}")
    rows, first = tables[delimiter], with_counts[delimiter][0]
    # A row that has a bad count is no part of the heading, and must be reported.
    above = [row for row in rows[: rows.index(first)] if count_in(row) and not _MEANT_AS_A_NUMBER.search(count_in(row))]
    if first.cells == ["", *map(str, range(len(first.cells) - 1))]:  # As pandas heads an index and unnamed columns.
        above = [first]
    if delimiter == WHITE_SPACE:  # It cuts any title into cells.
        del above[:-1]
    headings = [row for row in above if _HEADING_OF_COUNTS.fullmatch(count_in(row))] or above
    table = {delimiter: headings + with_counts[delimiter]}
    if shape := find_header(table, lambda cells: any(cells == row.cells for row in headings)):
        return shape._replace(width=min(shape.width, len(first.cells)))
    if _HEADER_OR_ROW.fullmatch(head[first.start]):
        advice = "put a header above it if it is a row, or else head the counts with a word"
        raise InputError(f"{name}, line {first.start + 1}: this may be a header or a row; {advice}")
    if delimiter == "," and len(roles) == at + 1 and all(_may_be_thousands(row.cells[at : at + 2]) for row in rows):
        raise InputError(
            f"{name}, line {first.start + 1}: {','.join(first.cells[at : at + 2])} may be one count or two columns;"
            f" write counts without commas, or name the further column, as in --columns {','.join(roles)},-"
        )
    return Shape(delimiter, None, len(first.cells), rows[0].start)


def outer_columns(roles: list[str]) -> tuple[int, int]:
    """How many columns stand before the n-gram's, and how many after."""
    return roles.index("ngram"), roles[::-1].index("ngram")


def _may_be_thousands(cells: list[str]) -> bool:
    return bool(re.fullmatch(r"\s*[0-9]{1,3},[0-9]{3}(\.[0-9]+)?\s*", ",".join(cells)))


def _possible_tables(head: Sequence[str], roles: list[str]) -> dict[str, list[Row]]:
    """For each delimiter that the table may have, the rows that have a cell for each role."""
    quotes_all_text = all('"' in line and _AS_R_WRITES_IT.fullmatch(line) for line in head)
    tables = rows_by_delimiter(head, DELIMITERS + " " if quotes_all_text else DELIMITERS)
    before, after = outer_columns(roles)
    # Where tabs separate the columns, a space is within one.
    may_have_spaces = len(roles) == 2 or not any("\t" in line.strip() for line in head)
    if may_have_spaces and set(roles[before : len(roles) - after]) == {"ngram"}:
        split = str.split if roles.index("count") < before else str.rsplit
        tables[WHITE_SPACE] = [
            Row(split(line, None, len(roles) - 1), number, number + 1)
            for number, line in enumerate(head)
            if not line.startswith("#Total")  # AntConc's heading '#Total No. of Types: 12' ends in a number too.
        ]
    return {delimiter: [row for row in rows if len(row.cells) >= len(roles)] for delimiter, rows in tables.items()}
