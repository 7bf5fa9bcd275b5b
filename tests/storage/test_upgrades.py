import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import create_engine

from helpers import reference
from helpers.processes import make_first_format, plain_sql
from helpers.reference import assert_holds, text_of, write
from ngramdb import NgramStore, RefusedError, StoreError
from ngramdb.db.access import upgrade
from ngramdb.db.tables import schema

LINES = reference.prose(600)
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


def test_a_stored_example_in_parts_opens_whole():
    with NgramStore(shutil.copytree(OLD_STORES[0].with_name("parts-1"), "old")) as store:
        store.count_sentences(["A c"])
        assert_holds(store, [["a", "b"], ["é"], ["a", "c"]])


@pytest.mark.parametrize("path", OLD_STORES, ids=lambda path: path.stem)
def test_a_store_of_each_format_opens_whole(path):
    """Each holds `count --lower` of the lines 'A b' and 'é'."""
    with NgramStore(shutil.copy(path, "old.db")) as store:
        assert dict(store) == reference.count([["a", "b"], ["é"]], 3)
        assert (store.info().sentences, store.info().history[0].action) == (2, "count")
        store.count_sentences(["A c"])
        assert (store["a"], store.check()) == (2, [])
    NgramStore().count_sentences(["a"])
    views = "SELECT name, sql FROM sqlite_master WHERE type = 'view' ORDER BY name"
    assert plain_sql(views, "old.db") == plain_sql(views)


def test_files_that_grew_in_format_0003_can_be_taken_out():
    """There a portion began with the whole last paragraph or row. 'secret' was erased before these two grew."""
    write("a.txt", "One secret. Two.\n\nThe secret\nboats. The wind fell.\n\nEnd.\n")
    write("a.csv", 'id,text\n1,a secret\n2,"b\nsecret"\n3,c\n')
    with NgramStore(shutil.copy(OLD_STORES[0].with_name("grown-0003.db"), "old.db")) as store:
        assert (store["<unk>"], store["secret"]) == (2, 2)
        store.uncount(["a.txt", "a.csv"])
        assert_holds(store, [])


def test_threads_upgrade_several_stores_at_once():
    stores = [NgramStore(shutil.copy(OLD_STORES[0], f"{number}.db")) for number in range(8)]
    with ThreadPoolExecutor(len(stores)) as pool:
        assert list(pool.map(lambda store: store.add("a"), stores)) == [2] * len(stores)
    assert [store.check() for store in stores] == [[]] * len(stores)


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


@pytest.fixture
def first_format(store):
    """A store of release 0.1.0 that has a log as it was twice, and two short files."""
    for lines in LINES[:200], LINES[:400]:
        store.count_files([write("d/app.log", text_of(lines)), write("d/a.txt", "yes\n"), write("d/b.txt", "yes\n")])
    store.close()
    make_first_format("ngrams.db")
    return store


def test_the_first_format_is_read_unchanged(first_format, run):
    before = Path("ngrams.db").read_bytes()
    assert len(run("sources").stdout.splitlines()) == 3
    run("count", "d", "--dry-run")
    run("merge", "ngrams.db", "--db", "new.db")
    assert Path("ngrams.db").read_bytes() == before
    assert "0 sentences" in run("count", "d", "--db", "new.db").stderr


def test_the_first_format_still_knows_its_files(first_format):
    os.rename(write("d/app.log", text_of(LINES)), "d/app.log.1")
    assert first_format.count_files("d").sentences == 200
    assert_holds(first_format, [*LINES, ["yes"], ["yes"]])
    first_format.uncount(["d/app.log.1", "d/a.txt"])
    assert_holds(first_format, [["yes"]])
    first_format.count_files("d")
    assert_holds(first_format, [*LINES, ["yes"], ["yes"]])


def test_an_edit_of_a_file_of_the_first_format_is_refused(first_format):
    write("d/app.log", text_of([["new"], *LINES[:400]]))
    with pytest.raises(RefusedError, match=r"app\.log"):
        first_format.count_files("d")


def test_short_files_of_the_first_format(store):
    store.count_files([write("d/a.txt", text := text_of(LINES[:20])), write("d/b.txt", text_of(LINES[20:40]))])
    store.close()
    make_first_format("ngrams.db")
    os.rename("d/b.txt", "d/monday")
    write("d/a.txt", text.replace("w", "v", 1))
    assert [file.outcome for file in store.count_files("d", keep_going=True).files] == ["skipped", "failed"]


@pytest.mark.parametrize("parts", [None, 2])
def test_the_samples_of_lines_that_earlier_formats_kept_are_cleared(parts):
    with NgramStore(parts=parts) as store:
        store.count_files([write("a.txt", "a\n"), write("b.txt", "b\n")])
        store.uncount("b.txt")
    (records,) = Path("ngrams.db").glob("records*") if parts else ["ngrams.db"]
    plain_sql("UPDATE inputs SET sketch = CAST('a sample of lines' AS BLOB)", records)
    plain_sql("UPDATE alembic_version SET version_num = '0004'", records)
    plain_sql("CREATE VIEW broken AS SELECT * FROM no_such_table", records)
    store.count_sentences(["c"])
    assert not any(b"a sample of lines" in file.read_bytes() for file in Path().rglob("*") if file.is_file())
    assert store.count_files("a.txt").sentences == 0


def test_each_thread_sees_an_older_store_in_the_current_format(first_format):
    with NgramStore("new.db") as current, NgramStore(threads=2) as old:
        current.merge("ngrams.db")
        assert (old.top(), old.top(by="pmi"), old.compare("new.db")) == (
            current.top(),
            current.top(by="pmi"),
            current.compare("ngrams.db"),
        )
        assert old.collocates("w1") == current.collocates("w1")


def test_sql_sees_an_older_store_in_the_current_format(first_format):
    before = Path("ngrams.db").read_bytes()
    as_read = [list(first_format.sql(f"SELECT * FROM {table}")) for table in ("inputs", "counted_files", "kept_text")]
    assert Path("ngrams.db").read_bytes() == before
    first_format.add("a")
    assert list(map(set, as_read)) == [
        set(plain_sql(f"SELECT * FROM {table}")) for table in ("inputs", "counted_files", "kept_text")
    ]


@pytest.mark.slow
def test_a_kill_during_the_migration(first_format):
    killed = """
import os, sqlalchemy, ngramdb
@sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute")
def kill(connection, cursor, statement, *_):
    if "INTO counted_files" in statement:
        os.kill(os.getpid(), 9)
ngramdb.NgramStore().count_sentences(["lost"])
"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == -9
    assert plain_sql("SELECT * FROM alembic_version") == [("0001",)]
    assert first_format.count_files("d").sentences == 0
    assert_holds(first_format, [*LINES[:400], ["yes"], ["yes"]])
