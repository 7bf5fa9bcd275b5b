"""The words that follow a context, fast enough for each keystroke. No NumPy is needed."""

from bisect import bisect_left
from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

from ngramdb.base.numbers import Count
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables.schema import ROOT
from ngramdb.db.trie import lookup

_MOST_REMEMBERED = 2**13
_LAST_CHARACTER = "\U0010ffff"
_SIZE = "SELECT count(*), total(count) FROM nodes WHERE parent_id = ?"
_BEST = """
SELECT word, count FROM (SELECT word_id, count FROM nodes WHERE parent_id = ? AND count > 0 ORDER BY count DESC LIMIT ?)
CROSS JOIN vocab ON vocab.id = word_id
"""
_WORDS_THAT_START_SO = "SELECT count(*) FROM (SELECT 1 FROM vocab WHERE word BETWEEN ? AND ? LIMIT ?)"
_STARTING_SO = """
SELECT word, count FROM {} CROSS JOIN {} ON vocab.id = word_id
WHERE parent_id = ? AND word BETWEEN ? AND ? AND count > 0 ORDER BY count DESC, word LIMIT ?
"""


class _Node(NamedTuple):
    """A context in one part."""

    connection: Connection
    id: int
    children: int


class Followers:
    """The words after one context. It holds the most frequent, and asks the store only for a start that few have."""

    def __init__(self, parts: Parts, context: Sequence[str]) -> None:
        self.total, self.kinds = 0.0, 0
        self._nodes: list[_Node] = []
        self._best: dict[str, Count] = {}
        self._starting: dict[tuple[str, int], dict[str, Count]] = {}
        for part in parts.cuts.parts_under(context):
            connection = parts[part]
            node = lookup.find_node(connection, context) if context else (ROOT, 0)
            if node:
                ((children, total),) = connection.rows(_SIZE, node[:1])
                self._nodes.append(_Node(connection, node[0], children))
                self._best.update(connection.rows(_BEST, (node[0], 128 + children // 128)))
                self.total, self.kinds = self.total + total, self.kinds + children
        self._words = sorted(self._best)

    @classmethod
    def of(cls, parts: Parts, context: tuple[str, ...]) -> Followers:
        """The context's followers, which are remembered until the store changes."""
        known = parts.remembered
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        if context not in known:
            known[context] = cls(parts, context)
        followers: Followers = known[context]
        return followers

    def count_of(self, word: str) -> Count:
        """How often the word follows, or 0 if it is too rare to be held."""
        return self._best.get(word, 0)

    def starting_with(self, start: str, n: int, *, is_thorough: bool) -> dict[str, Count]:
        """The n most frequent followers that start so. Unless `is_thorough`, only of those that are held."""
        if (start, n) in self._starting:
            return self._starting[start, n]
        first, end = bisect_left(self._words, start), bisect_left(self._words, start + _LAST_CHARACTER)
        found = {word: self._best[word] for word in nlargest(n, self._words[first:end], self._best.__getitem__)}
        if len(found) < n and len(self._best) < self.kinds:
            if not is_thorough:
                return found
            found = {word: count for node in self._nodes for word, count in _from_the_store(node, start, n)}
        if len(self._starting) < len(self._best):
            self._starting[start, n] = found
        return found


def _from_the_store(node: _Node, start: str, n: int) -> list[tuple[str, Count]]:
    """Queries the n most frequent children that start so. It scans the children or such words, whichever are fewer."""
    bounds = start, start + _LAST_CHARACTER
    has_fewer_words = node.connection.value(_WORDS_THAT_START_SO, (*bounds, node.children)) < node.children
    tables = ("vocab", "nodes") if has_fewer_words else ("nodes", "vocab")
    return node.connection.rows(_STARTING_SO.format(*tables), (node.id, *bounds, n))
