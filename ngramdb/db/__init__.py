"""All SQL. Nothing here knows a file format."""
