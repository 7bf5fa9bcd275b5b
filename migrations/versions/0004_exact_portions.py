"""Records the byte at which each portion's text starts, and whether the file still has traces of what was taken out."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("inputs", sa.Column("text_start", sa.Integer))
    op.add_column("inputs", sa.Column("later_words", sa.Text))
    op.add_column("inputs", sa.Column("lost_its_end", sa.Integer))
    op.add_column("state", sa.Column("has_traces", sa.Integer))
    # Earlier releases left what they took out in the file's unused space.
    op.execute("UPDATE state SET has_traces = 1 WHERE EXISTS (SELECT 1 FROM inputs WHERE removal IS NOT NULL)")
    op.execute("UPDATE state SET has_traces = 1 WHERE 'uncount' IN (SELECT action FROM history)")
    op.execute("UPDATE inputs SET checkpoints = x'' WHERE removal = 'uncounted'")
