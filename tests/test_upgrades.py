import shutil
import sqlite3
from contextlib import closing

import pytest
import reference
from processes import plain_sql
from sqlalchemy import create_engine

from ngramdb import NgramStore, StoreError
from ngramdb.db import schema, upgrade

OLD_STORES = sorted((reference.ROOT / "tests" / "stores").glob("*.sqlite"))
NEXT_REVISION = """
from alembic import op

revision, down_revision = "9999", "{}"

def upgrade():
    op.execute("CREATE TABLE newer (x)")
"""


def test_a_new_store_equals_a_migrated_one(store):
    with store.transaction():
        pass
    with create_engine("sqlite:///migrated.db").begin() as connection:
        upgrade.upgrade(connection)

    def layout(path):
        sql = "SELECT sql FROM sqlite_master WHERE type IN ('table', 'index') AND name NOT LIKE 'sqlite%' ORDER BY name"
        rows = [plain_sql(f"SELECT * FROM {table}", path) for table in ("state", "spans", "alembic_version")]
        return (
            ["".join(text.split()) for (text,) in plain_sql(sql, path)],
            rows,
            plain_sql("PRAGMA application_id", path),
        )

    assert layout("ngrams.db") == layout("migrated.db")


def test_there_is_a_stored_example_of_each_format():
    revisions = [path.name[:4] for path in sorted((upgrade.MIGRATIONS / "versions").glob("*.py"))]
    assert [path.stem for path in OLD_STORES] == revisions
    assert revisions[-1] == schema.REVISION


@pytest.mark.parametrize("path", OLD_STORES, ids=lambda path: path.stem)
def test_a_store_of_each_format_opens_whole(path):
    """Each holds `count --lower` of the lines 'A b' and 'é'."""
    with NgramStore(shutil.copy(path, "old.db")) as store:
        assert dict(store) == reference.count([["a", "b"], ["é"]], 3)
        assert (store.info().sentences, store.info().history[0].action) == (2, "count")
        store.count_sentences(["A c"])
        assert (store["a"], store.check()) == (2, [])


@pytest.fixture
def later_release(store, monkeypatch, tmp_path):
    """A store of today's format, and code that has one more revision, in a folder with awkward characters."""
    store.count_sentences(["a"])
    store.close()
    migrations = shutil.copytree(upgrade.MIGRATIONS, tmp_path / "100% new")
    (migrations / "versions" / "9999_newer.py").write_text(NEXT_REVISION.format(schema.REVISION))
    monkeypatch.setattr(upgrade, "MIGRATIONS", migrations)
    monkeypatch.setattr(schema, "REVISION", "9999")


def test_an_older_store_is_upgraded_in_its_first_writes_transaction(later_release, store):
    def is_upgraded():
        return bool(plain_sql("SELECT 1 FROM sqlite_master WHERE name = 'newer'"))

    assert store["a"] == 1
    with pytest.raises(Exception, match="count must be"):
        store.add("a", -1)
    assert not is_upgraded()
    assert store.add("a") == 2
    assert is_upgraded()
    assert plain_sql("SELECT * FROM alembic_version") == [("9999",)]


def test_a_newer_store_is_refused(store):
    store.add("a")
    store.close()
    with closing(sqlite3.connect("ngrams.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    for use in store.get, store.add:
        with pytest.raises(StoreError, match="upgrade ngramdb"):
            use("a")
