"""Makes the view `ngrams` quick to count and to page through. Stores may now have the setting `prose`."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # A store that is still being made has no settings, and no views.
    for (order,) in op.get_bind().execute(sa.text("SELECT json FROM settings WHERE name = 'order'")).all():
        op.execute("DROP VIEW IF EXISTS ngrams")
        op.execute(_view(range(2, int(order) + 1)))


def _view(later: range) -> str:
    words = "".join(
        f"\n|| iif(column1 >= {i}, (SELECT ' ' || word FROM vocab WHERE id = n{i}.word_id), '')" for i in later
    )
    count = f"CASE column1 WHEN 1 THEN n1.count{''.join(f' WHEN {i} THEN n{i}.count' for i in later)} END"
    path = "".join(f"\nLEFT JOIN nodes n{i} ON n{i}.parent_id = iif(column1 >= {i}, n{i - 1}.id, NULL)" for i in later)
    return f"""CREATE VIEW ngrams (n, ngram, count) AS
SELECT CAST(column1 AS INTEGER), CAST((SELECT word FROM vocab WHERE id = n1.word_id){words} AS TEXT),
CAST({count} AS NUMERIC)
FROM (VALUES (1){"".join(f", ({i})" for i in later)}) CROSS JOIN nodes n1{path}
WHERE n1.parent_id = 0 AND {count} IS NOT NULL"""
