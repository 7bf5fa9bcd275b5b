"""Text in tables: CSV, TSV, Parquet and JSON Lines."""
