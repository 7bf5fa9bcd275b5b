"""Views in plain SQL, so that any SQLite client can ask questions of a store."""

from ngramdb.db.access.connection import Connection

# The shape of a large store, whatever this one's size: by it the planner walks the trie from the top down.
_STATISTICS = [("nodes", "nodes", "1000000000 10 1"), ("vocab", "vocab_by_word", "10000000 1")]


def create_views(connection: Connection, order: int) -> None:
    run = connection.change
    run(_ngrams_view(order))
    for length in range(1, order + 1):
        run(_grams_view(length))
    run("ANALYZE sqlite_master")  # Creates sqlite_stat1, and later loads it.
    for row in _STATISTICS:
        run("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", row)
    run("ANALYZE sqlite_master")


def _ngrams_view(order: int) -> str:
    """The view `ngrams`: a walk for each order, whose rows stream. Words are looked up only if a query uses them.

    Datasette counts all rows before it shows the first. A recursive view, or a UNION, would spell each to count it.
    """
    words, counts, path = "(SELECT word FROM vocab WHERE id = n1.word_id)", "WHEN 1 THEN n1.count", ""
    for i in range(2, order + 1):
        words += f"\n|| iif(column1 >= {i}, (SELECT ' ' || word FROM vocab WHERE id = n{i}.word_id), '')"
        counts += f" WHEN {i} THEN n{i}.count"
        path += f"\nLEFT JOIN nodes n{i} ON n{i}.parent_id = iif(column1 >= {i}, n{i - 1}.id, NULL)"
    return (
        f"CREATE VIEW ngrams (n, ngram, count) AS\nSELECT CAST(column1 AS INTEGER), CAST({words} AS TEXT),"
        f"\nCAST(CASE column1 {counts} END AS NUMERIC)"
        f"\nFROM (VALUES {', '.join(f'({i})' for i in range(1, order + 1))}) CROSS JOIN nodes n1{path}"
        f"\nWHERE n1.parent_id = 0 AND CASE column1 {counts} END IS NOT NULL"
    )


def _grams_view(length: int) -> str:
    places = range(1, length + 1)
    words = ", ".join(f"v{i}.word AS w{i}" for i in places)
    path = "".join(f"\nJOIN nodes n{i} ON n{i}.parent_id = n{i - 1}.id" for i in places[1:])
    spellings = "".join(f"\nJOIN vocab v{i} ON v{i}.id = n{i}.word_id" for i in places)
    return (
        f"CREATE VIEW grams{length} AS\nSELECT {words}, n{length}.count AS count"
        f"\nFROM nodes n1{path}{spellings}\nWHERE n1.parent_id = 0"
    )
