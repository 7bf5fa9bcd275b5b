"""The SQL behind the ranked questions, and users' own SQL."""
