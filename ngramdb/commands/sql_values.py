"""Values for a query, as typed on the command line, where `7` may be a number or a word.

SQLite converts a value that is compared with a column. An expression has no type to go by: `sum(count) >= '7'` and
`lower(w1) = 7` are both always false. So each value takes the form that is right where it stands in the query.
"""

import re
from collections.abc import Mapping, Sequence

_TOKEN = re.compile(
    r"""--[^\n]* | /\*.*?\*/ | '[^']*' | "[^"]*" | `[^`]*` | \[[^]]*] | [?:@$]\w* | \w+ | [<>=!]+ | \S""",
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_EQUALITY = {"=", "==", "!=", "<>", "IS", "NOT", "WHEN"}
_ORDERING = {"<", "<=", ">", ">=", "BETWEEN", "AND"}


def named_placeholders(query: str) -> set[str]:
    return {token[1:] for token in _TOKEN.findall(query) if token[0] in ":@$"}


def with_typed_values(query: str, values: Sequence[str] | Mapping[str, str]) -> str:
    """The query, with an expression around each placeholder whose value is spelled like a number."""
    tokens = [token for token in _TOKEN.finditer(query) if not token[0].startswith(("--", "/*"))]
    texts = ["", *(token[0].upper() for token in tokens), ""]
    pieces: list[str] = []
    done = highest = 0
    is_in_list = [False]
    for token, before, after in zip(tokens, texts, texts[2:], strict=False):
        placeholder, value = token[0], None
        if placeholder == "(":
            is_in_list.append(before == "IN")
        elif placeholder == ")" and len(is_in_list) > 1:
            is_in_list.pop()
        elif isinstance(values, Mapping):
            value = values.get(placeholder[1:]) if placeholder[0] in ":@$" else None
        elif re.fullmatch(r"\?[0-9]*", placeholder):
            number = int(placeholder[1:] or highest + 1)
            highest, value = max(highest, number), dict(enumerate(values, 1)).get(number)
        if value is not None and _NUMBER.fullmatch(value):
            is_listed = is_in_list[-1] and before in "(," and after in ",)"
            pieces += query[done : token.start()], _typed(placeholder, value, {before, after}, is_listed)
            done = token.end()
    return "".join([*pieces, query[done:]])


def _typed(placeholder: str, value: str, neighbours: set[str], is_listed: bool) -> str:
    if is_listed:
        return f"{placeholder}, {value}" if _reads_back(value) else placeholder
    if neighbours & _EQUALITY and not neighbours & (_ORDERING - {"AND"}):
        return f"CAST({placeholder} AS TEXT)"  # This has a type, so SQLite spells a number out to compare it.
    return f"({placeholder} + 0)" if neighbours & _ORDERING or _reads_back(value) else placeholder


def _reads_back(value: str) -> bool:
    """Whether SQLite would spell the number as it was typed, so that it still matches a word such as `7`."""
    return value == f"{float(value):.15g}" and "e" not in value and value != "-0"
