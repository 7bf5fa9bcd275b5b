"""Adds what is known of each source, the kept text, and the sums of the counts that were pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "pruned_totals",
        sa.Column("n", sa.Integer, primary_key=True),
        sa.Column("tokens", sa.Numeric, nullable=False),
        sa.Column("marks", sa.Numeric, nullable=False),
    )
    for column in (
        sa.Column("last_byte", sa.Integer),
        sa.Column("sketch", sa.LargeBinary),
        sa.Column("source", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("is_file", sa.Integer),
        sa.Column("label", sa.Text),
        sa.Column("date", sa.Text),
        sa.Column("layout", sa.Text),
        sa.Column("sentences", sa.Integer),
        sa.Column("words", sa.Integer),
        sa.Column("oovs", sa.Integer),
        sa.Column("takes_over", sa.Integer),
        sa.Column("erased_below", sa.Integer),
        sa.Column("removal", sa.Text),
    ):
        op.add_column("inputs", column)
    op.create_table(
        "counted_files",
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("stamp", sa.Text),
        sa.Column("inode", sa.Text),
        sa.Column("modified", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "kept_text",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("parts", sa.LargeBinary, nullable=False),
        sa.Column("lengths", sa.LargeBinary, nullable=False),
        sa.Column("weights", sa.LargeBinary),
        sa.Column("words", sa.LargeBinary, nullable=False),
    )
    # Each file that was added becomes a source, and a path belongs to the last that was added from there.
    op.execute(
        "UPDATE inputs SET source = time || '-' || id || '-' || lower(hex(substr(digest, 1, 4))),"
        " version = 1, is_file = 1"
    )
    op.execute(
        "INSERT OR REPLACE INTO counted_files (path, kind, source, size)"
        " SELECT path, kind, source, size FROM inputs ORDER BY id"
    )
