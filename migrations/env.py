"""Runs revisions on the connection that ngramdb hands over, inside the transaction that it has begun."""

from alembic import context

from ngramdb.db.tables.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
