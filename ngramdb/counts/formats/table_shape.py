"""Where the rows of a count table start, and what separates their cells."""

import re
from collections.abc import Sequence

from ngramdb.base.errors import InputError
from ngramdb.text.tables.headers import DELIMITERS, Row, Shape, rows_in

WHITE_SPACE = ""
"""In place of a delimiter, where each column is a word, and the n-gram has all the words that the others leave."""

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
    """The delimiter is the one that gives most rows a number for their count."""
    if not any(map(str.strip, head)):
        return None
    at = roles.index("count")
    tables = {
        delimiter: [row for row in _rows(head, delimiter, roles) if len(row.cells) >= len(roles)]
        for delimiter in _possible_delimiters(head, roles)
    }

    def count_in(row: Row) -> str:
        return row.cells[at].strip(' "\n')

    def fit(delimiter: str) -> float:
        """White space also fits a table with tabs, so it must do so far better."""
        numbers = filter(_NUMBER.fullmatch, map(count_in, tables[delimiter]))
        return len(list(numbers)) / (2 if delimiter == WHITE_SPACE else 1)

    rows = tables[delimiter := max(tables, key=fit)]
    if (sound := next((row for row in rows if _NUMBER.fullmatch(count_in(row))), None)) is None:
        raise InputError(f"no line at the start of {name} has the columns {','.join(roles)}")
    # A row that has a bad count is no part of the heading, and must be reported.
    above = [row for row in rows[: rows.index(sound)] if count_in(row) and not _MEANT_AS_A_NUMBER.search(count_in(row))]
    named = [row for row in above if delimiter != WHITE_SPACE and _HEADING_OF_COUNTS.fullmatch(count_in(row))]
    if sound.cells == ["", *map(str, range(len(sound.cells) - 1))]:  # As pandas heads an index and unnamed columns.
        above.append(sound)
    if header := next(iter(named + above[::-1]), None):
        return Shape(delimiter, header.cells, min(len(header.cells), len(sound.cells)), header.end)
    if _HEADER_OR_ROW.fullmatch(head[sound.start]):
        advice = "put a header above it if it is a row, or else head the counts with a word"
        raise InputError(f"{name}, line {sound.start + 1}: this may be a header or a row; {advice}")
    if delimiter == "," and len(roles) == at + 1 and all(_may_be_thousands(row.cells[at : at + 2]) for row in rows):
        raise InputError(
            f"{name}, line {sound.start + 1}: {','.join(sound.cells[at : at + 2])} may be one count or two columns;"
            f" write counts without commas, or name the further column, as in --columns {','.join(roles)},-"
        )
    return Shape(delimiter, None, len(sound.cells), rows[0].start)


def outer_columns(roles: list[str]) -> tuple[int, int]:
    """How many columns stand before the n-gram's, and how many after."""
    return roles.index("ngram"), roles[::-1].index("ngram")


def _may_be_thousands(cells: list[str]) -> bool:
    return bool(re.fullmatch(r"\s*[0-9]{1,3},[0-9]{3}(\.[0-9]+)?\s*", ",".join(cells)))


def _possible_delimiters(head: Sequence[str], roles: list[str]) -> list[str]:
    quotes_all_text = all('"' in line and _AS_R_WRITES_IT.fullmatch(line) for line in head)
    before, after = outer_columns(roles)
    # Where tabs part the columns, a space is within one.
    may_have_spaces = len(roles) == 2 or not any("\t" in line.strip() for line in head)
    is_in_one_piece = set(roles[before : len(roles) - after]) == {"ngram"}
    return [*DELIMITERS, *[" "] * quotes_all_text, *[WHITE_SPACE] * (may_have_spaces and is_in_one_piece)]


def _rows(head: Sequence[str], delimiter: str, roles: list[str]) -> list[Row]:
    if delimiter != WHITE_SPACE:
        return list(rows_in(head, delimiter))
    is_count_first = roles.index("count") < roles.index("ngram")
    return [
        Row(
            line.split(None, len(roles) - 1) if is_count_first else line.rsplit(None, len(roles) - 1),
            number,
            number + 1,
        )
        for number, line in enumerate(head)
        if not line.startswith("#Total")  # AntConc's heading '#Total No. of Types: 12' ends in a number too.
    ]
