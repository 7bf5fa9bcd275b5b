"""One SQLite file: connections, the schema, the writer, the readers and the edits. All SQL is here."""
