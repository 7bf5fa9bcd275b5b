"""The first format: the trie, its vocabulary and the books beside them."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute(f"PRAGMA application_id = {int.from_bytes(b'NGDB')}")
    op.create_table(
        "vocab",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("word", sa.Text, nullable=False),
    )
    op.create_index("vocab_by_word", "vocab", ["word"], unique=True)
    op.create_table(
        "nodes",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("parent_id", sa.Integer, primary_key=True),
        sa.Column("word_id", sa.Integer, primary_key=True),
        sa.Column("count", sa.Numeric, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "spans",
        sa.Column("n", sa.Integer, primary_key=True),
        sa.Column("first_id", sa.Integer, primary_key=True),
        sa.Column("last_id", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "totals",
        sa.Column("n", sa.Integer, primary_key=True),
        sa.Column("types", sa.Integer, nullable=False),
        sa.Column("tokens", sa.Numeric, nullable=False),
    )
    op.create_table(
        "settings",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("json", sa.Text, nullable=False),
    )
    op.create_table(
        "state",
        sa.Column("next_node_id", sa.Integer, nullable=False),
        sa.Column("next_word_id", sa.Integer, nullable=False),
        sa.Column("sentences", sa.Integer, nullable=False),
        sa.Column("words", sa.Integer, nullable=False),
        sa.Column("oovs", sa.Integer, nullable=False),
        sa.Column("lowest_pruned_order", sa.Integer),
        sa.Column("stale", sa.Integer, nullable=False),
    )
    op.create_table(
        "history",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("time", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("run", sa.Text),
    )
    op.create_table(
        "inputs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("time", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("checkpoints", sa.LargeBinary, nullable=False),
    )
    op.execute("INSERT INTO spans VALUES (0, 0, 0)")
    op.execute("INSERT INTO state VALUES (1, 1, 0, 0, 0, NULL, 0)")
