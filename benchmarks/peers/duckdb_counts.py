"""An n-gram table in DuckDB with a unique index, which later runs add to.

duckdb_counts.py add DATABASE TEXT ORDER | export DATABASE OUT
"""

import sys

import duckdb

LINES = "read_csv($text, columns = {'line': 'text'}, sep = chr(1), quote = '', escape = '', auto_detect = false)"
WORDS = f"SELECT list_filter(string_split('<s> ' || replace(line, chr(9), ' ') || ' </s>', ' '), lambda word: word != '') AS words FROM {LINES}"  # noqa: E501


def counts_sql(order: int) -> str:
    selects = []
    for n in range(1, order + 1):
        gram = " || ' ' || ".join(f"unnest(words[{place + 1}:{place - n}])" for place in range(n))
        selects.append(f"SELECT {gram} AS gram FROM sentences WHERE len(words) >= {n}")
    grams = " UNION ALL ".join(selects)
    return f"WITH sentences AS NOT MATERIALIZED ({WORDS}) SELECT gram, count(*) AS count FROM ({grams}) GROUP BY gram"


def main(job: str, database: str, path: str, order: str = "3") -> None:
    with duckdb.connect(database) as connection:
        if job == "export":
            connection.execute("COPY (FROM counts ORDER BY gram) TO ? (SEP '\t', HEADER false, QUOTE '')", [path])
        elif connection.execute("FROM duckdb_tables()").fetchall():
            upsert = "ON CONFLICT DO UPDATE SET count = count + excluded.count"
            connection.execute(f"INSERT INTO counts {counts_sql(int(order))} {upsert}", {"text": path})
        else:
            connection.execute(f"CREATE TABLE counts AS {counts_sql(int(order))}", {"text": path})
            connection.execute("CREATE UNIQUE INDEX counts_by_gram ON counts (gram)")


if __name__ == "__main__":
    main(*sys.argv[1:])
