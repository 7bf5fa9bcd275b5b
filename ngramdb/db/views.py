"""Views in plain SQL, so that any SQLite client can ask questions of a store."""

from ngramdb.db.connection import Connection

_NGRAMS = """
CREATE VIEW ngrams (n, ngram, count) AS
WITH RECURSIVE walk (n, id, ngram, count) AS (
    SELECT 1, nodes.id, vocab.word, nodes.count
    FROM nodes CROSS JOIN vocab ON vocab.id = nodes.word_id
    WHERE nodes.parent_id = 0
    UNION ALL
    SELECT walk.n + 1, nodes.id, walk.ngram || ' ' || vocab.word, nodes.count
    FROM walk CROSS JOIN nodes ON nodes.parent_id = walk.id CROSS JOIN vocab ON vocab.id = nodes.word_id
    WHERE walk.n < {order}
)
SELECT CAST(n AS INTEGER), ngram, count FROM walk
"""

# The shape of a large store, whatever this one's size: by it the planner walks the trie from the top down.
_STATISTICS = [("nodes", "nodes", "1000000000 10 1"), ("vocab", "vocab_by_word", "10000000 1")]


def create_views(connection: Connection, order: int) -> None:
    run = connection.change
    run(_NGRAMS.format(order=order))
    for length in range(1, order + 1):
        run(_grams_view(length))
    run("ANALYZE sqlite_master")  # Creates sqlite_stat1, and later loads it.
    for row in _STATISTICS:
        run("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", row)
    run("ANALYZE sqlite_master")


def _grams_view(length: int) -> str:
    places = range(1, length + 1)
    words = ", ".join(f"v{i}.word AS w{i}" for i in places)
    path = "".join(f"\nJOIN nodes n{i} ON n{i}.parent_id = n{i - 1}.id" for i in places[1:])
    spellings = "".join(f"\nJOIN vocab v{i} ON v{i}.id = n{i}.word_id" for i in places)
    return (
        f"CREATE VIEW grams{length} AS\nSELECT {words}, n{length}.count AS count"
        f"\nFROM nodes n1{path}{spellings}\nWHERE n1.parent_id = 0"
    )
