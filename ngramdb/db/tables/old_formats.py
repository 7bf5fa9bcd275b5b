"""Makes an older store look current to a connection that reads it, without writing to the store.

A temporary view hides the table of the same name, and belongs to its connection alone.
"""

from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import schema

_LAST_CHANGE_OF_TABLES = "0004"
_SOURCE = "time || '-' || id || '-' || lower(hex(substr(digest, 1, 4)))"
# What the migrations fill in. Any other column that a store lacks is NULL, and any other table is empty.
_COLUMNS = {"source": _SOURCE, "version": "1", "is_file": "1"}
_TABLES = {
    "counted_files": f"SELECT path, kind, {_SOURCE}, size, NULL, NULL, NULL FROM main.inputs"
    " WHERE id IN (SELECT max(id) FROM main.inputs GROUP BY path, kind)"
}


def show_as_current(connection: Connection) -> None:
    if schema.format_of(connection) >= _LAST_CHANGE_OF_TABLES:
        return
    # If another process upgrades the store under these views, the change token must still show that they are old.
    connection.rows("CREATE TEMP TABLE alembic_version AS SELECT * FROM main.alembic_version")
    for table in schema.inputs, schema.counted_files, schema.kept_text, schema.pruned:
        names = table.columns.keys()
        stored = {name for (name,) in connection.rows("SELECT name FROM pragma_table_info(?, 'main')", (table.name,))}
        if stored >= set(names):
            continue
        if stored:
            columns = (name if name in stored else _COLUMNS.get(name, "NULL") for name in names)
            rows = f"SELECT {', '.join(columns)} FROM main.{table.name}"
        else:
            rows = _TABLES.get(table.name, f"SELECT {', '.join('NULL' for _ in names)} WHERE false")
        connection.rows(f"CREATE TEMP VIEW {table.name} ({', '.join(names)}) AS {rows}")
