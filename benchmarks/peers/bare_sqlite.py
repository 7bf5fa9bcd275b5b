"""SQLite's own limit: plain multi-row upserts of a store's words and rows, which are prepared beforehand.

bare_sqlite.py STORE OUT    prints the seconds that the write took
"""

import sqlite3
import sys
import time
from contextlib import closing

import numpy as np

ROWS_A_STATEMENT = 2000


def main(store: str, output: str) -> None:
    with closing(sqlite3.connect(store)) as source:
        schema = source.execute("SELECT sql FROM sqlite_master WHERE name IN ('vocab', 'vocab_by_word', 'nodes')")
        statements = [sql for (sql,) in schema]
        words = [value for row in source.execute("SELECT id, word FROM vocab") for value in row]
        nodes = np.fromiter(source.execute("SELECT * FROM nodes"), np.dtype((np.int64, 4)))

    started = time.perf_counter()
    with closing(sqlite3.connect(output, isolation_level=None)) as target:
        target.executescript(";".join(["PRAGMA page_size = 16384", "BEGIN", *statements]))
        for start in range(0, len(words), 2 * ROWS_A_STATEMENT):
            some = words[start : start + 2 * ROWS_A_STATEMENT]
            target.execute(f"INSERT OR FAIL INTO vocab VALUES {','.join(['(?,?)'] * (len(some) // 2))}", some)
        upsert = "INSERT OR FAIL INTO nodes VALUES {} ON CONFLICT DO UPDATE SET count = count + excluded.count"
        full = upsert.format(",".join(["(?,?,?,?)"] * ROWS_A_STATEMENT))
        for start in range(0, len(nodes), ROWS_A_STATEMENT):
            rows = nodes[start : start + ROWS_A_STATEMENT]
            sql = full if len(rows) == ROWS_A_STATEMENT else upsert.format(",".join(["(?,?,?,?)"] * len(rows)))
            target.execute(sql, rows.ravel().tolist())
        target.execute("COMMIT")
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
