"""Clears the samples of lines by which an edited file was told from new text."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    # A sample could give away an erased word, or text that has expired, so it must leave the unused space too.
    op.execute(
        "UPDATE state SET has_traces = 1 WHERE EXISTS (SELECT 1 FROM inputs WHERE sketch IS NOT NULL)"
        " AND EXISTS (SELECT 1 FROM history WHERE action IN ('erase', 'uncount', 'subtract', 'drop-text'))"
    )
    op.execute("UPDATE inputs SET sketch = NULL")
