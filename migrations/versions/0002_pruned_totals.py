"""Adds the sums of the counts that were pruned, so that the shares of what is left stay as they were."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "pruned",
        sa.Column("n", sa.Integer, primary_key=True),
        sa.Column("tokens", sa.Numeric, nullable=False),
        sa.Column("marks", sa.Numeric, nullable=False),
    )
