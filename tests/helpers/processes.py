"""Real `ngramdb` processes, for the tests of crashes and of concurrent users."""

import multiprocessing
import os
import pty
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

from helpers.reference import exported
from ngramdb import NgramStore

NGRAMDB = [sys.executable, "-m", "ngramdb"]
PATIENCE = 120


def hear_signals():
    """A test run in the background, or under nohup, would pass its deafness on."""
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


def with_imports_from(*folders):
    """The environment for a process that imports from the tests."""
    paths = [*map(str, folders), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


@contextmanager
def started(*arguments, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*NGRAMDB, *map(str, arguments)], preexec_fn=hear_signals, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(*arguments, **options):
    return subprocess.run([*NGRAMDB, *map(str, arguments)], capture_output=True, timeout=PATIENCE, **options)


@contextmanager
def in_a_child(function):
    """Runs it in a fork beside the block, and then requires that it succeeded."""
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    try:
        yield
        child.join(PATIENCE)
        assert child.exitcode == 0
    finally:
        child.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(module, *arguments, port=None, **options):
    """Runs a Python module beside the block, which begins when the port answers. Its children end with it."""

    def answers():
        assert process.poll() is None
        with socket.socket() as client:
            return not client.connect_ex(("127.0.0.1", port))

    command = [sys.executable, "-m", module, *map(str, arguments)]
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, start_new_session=True, **quiet, **options) as process:
        try:
            wait_until(lambda: port is None or answers())
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def contents(path="ngrams.db"):
    """The counts and statistics of a sound store, or None where there is no store."""
    if not (os.path.isfile(path) or os.path.exists(f"{path}/manifest.json")):
        return None
    with NgramStore(path) as store:
        assert store.check() == []
        info = store.info()
        return exported(store), info.sentences, len(info.history)


def plain_sql(sql, path="ngrams.db"):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


def make_first_format(path):
    """Leaves of a store what release 0.1.0 would have written."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript("""
            DROP TABLE pruned_totals; DROP TABLE counted_files; DROP TABLE kept_text;
            DELETE FROM inputs WHERE NOT is_file; DELETE FROM settings WHERE name IN ('keep_text', 'prose');
            ALTER TABLE state DROP COLUMN has_traces; UPDATE alembic_version SET version_num = '0001'
        """)
        for (column,) in connection.execute("SELECT name FROM pragma_table_info('inputs') WHERE cid > 6").fetchall():
            connection.execute(f"ALTER TABLE inputs DROP COLUMN {column}")


def on_a_terminal(command, typed=b"", kind="xterm"):
    """The exit status, and what the terminal was sent. A dumb one gets no progress bars."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": kind}
    ) as child:
        os.close(theirs)
        os.write(ours, typed)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    return child.returncode, shown.decode().replace("\r\n", "\n")
