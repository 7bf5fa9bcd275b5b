"""The tables of a store. A change here needs a revision under `migrations/`; a test holds the two equal."""

from sqlalchemy import Column, Index, Integer, LargeBinary, MetaData, Numeric, Table, Text, insert

from ngramdb.base.errors import StoreError
from ngramdb.db.access.connection import Connection

REVISION = "0005"
APPLICATION_ID = int.from_bytes(b"NGDB")
ROOT = 0

metadata = MetaData()

# NUMERIC keeps whole counts as exact integers and fractional ones as doubles.
_COUNT = Numeric(asdecimal=False)

vocab = Table(
    "vocab",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("word", Text, nullable=False),
    Index("vocab_by_word", "word", unique=True),
)

# An n-gram is its parent's words and then its own. `id` has no index, which nearly halves the file and the time
# to write it, so the trie is walked from the top down.
nodes = Table(
    "nodes",
    metadata,
    Column("id", Integer, nullable=False),
    Column("parent_id", Integer, primary_key=True),
    Column("word_id", Integer, primary_key=True),
    Column("count", _COUNT, nullable=False),
    sqlite_with_rowid=False,
)

# The ranges of ids that hold n-grams of order n. Their children, all of the next order, are a few range scans.
spans = Table(
    "spans",
    metadata,
    Column("n", Integer, primary_key=True),
    Column("first_id", Integer, primary_key=True),
    Column("last_id", Integer, nullable=False),
    sqlite_with_rowid=False,
)

totals = Table(
    "totals",
    metadata,
    Column("n", Integer, primary_key=True),
    Column("types", Integer, nullable=False),
    Column("tokens", _COUNT, nullable=False),
)

# The sum of each order's counts that `prune` took, and of that what the unigrams <s> and </s> had.
pruned = Table(
    "pruned_totals",
    metadata,
    Column("n", Integer, primary_key=True),
    Column("tokens", _COUNT, nullable=False),
    Column("marks", _COUNT, nullable=False),
)

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("json", Text, nullable=False),
)

# One row. `stale` says that the trie was edited in SQL since `spans`, `totals` and the next ids were worked out.
# `has_traces` says that something was deleted since the file was last rewritten, and may still be in its unused space.
state = Table(
    "state",
    metadata,
    Column("next_node_id", Integer, nullable=False),
    Column("next_word_id", Integer, nullable=False),
    Column("sentences", Integer, nullable=False),
    Column("words", Integer, nullable=False),
    Column("oovs", Integer, nullable=False),
    Column("lowest_pruned_order", Integer),
    Column("stale", Integer, nullable=False),
    Column("has_traces", Integer),
)

# `run` is a random name for an event whose counts are in the store; by it, a merge knows what it already has.
history = Table(
    "history",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("run", Text),
)

# What each run added of each file or stream. `Portion` explains the columns.
inputs = Table(
    "inputs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("checkpoints", LargeBinary, nullable=False),
    Column("last_byte", Integer),
    Column("sketch", LargeBinary),  # Always NULL. SQLite cannot drop a column while a user's view is broken.
    Column("source", Text),
    Column("version", Integer),
    Column("is_file", Integer),
    Column("label", Text),
    Column("date", Text),
    Column("layout", Text),
    Column("sentences", Integer),
    Column("words", Integer),
    Column("oovs", Integer),
    Column("takes_over", Integer),
    Column("erased_below", Integer),
    Column("removal", Text),
    Column("text_start", Integer),
    Column("later_words", Text),
    Column("lost_its_end", Integer),
)

# Where each source was last seen. `Place` explains the columns.
counted_files = Table(
    "counted_files",
    metadata,
    Column("path", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("source", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("stamp", Text),
    Column("inode", Text),
    Column("modified", Text),
    sqlite_with_rowid=False,
)

# The short columns come first, so that reading them touches none of the others' pages.
kept_text = Table(
    "kept_text",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("parts", LargeBinary, nullable=False),
    Column("lengths", LargeBinary, nullable=False),
    Column("weights", LargeBinary),
    Column("words", LargeBinary, nullable=False),
)

_WATCHED = [(table, event) for table in ("nodes", "vocab") for event in ("insert", "update", "delete")]


def create(connection: Connection) -> None:
    """Makes what the migrations would, without the time that Alembic takes to load."""
    with connection:
        metadata.create_all(connection.sqlalchemy, checkfirst=False)
    connection.execute(insert(spans).values(n=0, first_id=ROOT, last_id=ROOT))
    connection.execute(insert(state).values(next_node_id=1, next_word_id=1, sentences=0, words=0, oovs=0, stale=0))
    run = connection.change
    run(f"PRAGMA application_id = {APPLICATION_ID}")
    run(
        "CREATE TABLE alembic_version"
        " (version_num VARCHAR(32) NOT NULL, CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num))"
    )
    run("INSERT INTO alembic_version VALUES (?)", (REVISION,))


def require_known_format(connection: Connection) -> str:
    """Returns the store's format. Refuses another program's database, and a store from a later release."""
    store = connection.name
    if connection.value("PRAGMA application_id") != APPLICATION_ID:
        raise StoreError(f"{store} is another program's database, not an ngramdb store; check the path")
    version = format_of(connection)
    if version > REVISION:
        raise StoreError(f"{store} has format {version}, newer than this release's {REVISION}; upgrade ngramdb")
    return version


def format_of(connection: Connection) -> str:
    return str(connection.value("SELECT coalesce(max(version_num), '') FROM alembic_version"))


def watch_for_edits(connection: Connection) -> None:
    """Creates the triggers that note any other program's edit, while the store is at rest."""
    for table, event in _WATCHED:
        connection.change(
            f"CREATE TRIGGER IF NOT EXISTS after_{table}_{event} AFTER {event.upper()} ON {table}"
            " BEGIN UPDATE state SET stale = 1 WHERE NOT stale; END"
        )


def stop_watching(connection: Connection) -> None:
    """Drops the triggers. Our own transactions update the totals, and a trigger would double the time of each row."""
    for table, event in _WATCHED:
        connection.change(f"DROP TRIGGER IF EXISTS after_{table}_{event}")
