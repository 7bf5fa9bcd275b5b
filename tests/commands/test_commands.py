"""What all commands share: exit codes, outputs, terminals and start-up."""

import errno
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.main

import ngramdb.kaldi
from helpers import processes, reference
from helpers.processes import NGRAMDB, PATIENCE, finished, plain_sql, started
from helpers.reference import write
from ngramdb.commands.help import STAND_INS
from ngramdb.commands.main import app

NEED_A_STORE = [
    *(["get", "a"], ["get", "-"], ["next", "a"], ["top"], ["sql", "SELECT 1"], ["sql", "--write", "SELECT 1"]),
    *(["info"], ["vocab"], ["dump"], ["check"], ["export", "-o", "out"], ["lm", "-o", "out"], ["sum"]),
    *(["prune", "--min-count", 2], ["set", "a", 1], ["remove", "a"], ["clear", "--yes"]),
]


def on_a_terminal(*arguments, typed=b""):
    return processes.on_a_terminal([*NGRAMDB, *arguments], typed)[1]


@pytest.mark.parametrize("command", NEED_A_STORE, ids=lambda command: command[0])
def test_a_missing_store_is_said_and_nothing_is_created(run, command):
    assert "no store at ngrams.db" in run.fails(*command, stdin="")
    assert os.listdir() == []


@pytest.mark.parametrize("command", [["count", "-"], ["get", "a"], ["clear", "--yes"]], ids=lambda command: command[0])
def test_other_files_are_refused_untouched(run, command):
    write("notes.txt", "my notes\n" * 100)
    plain_sql("CREATE TABLE nodes (x)", "other.db")
    plain_sql("PRAGMA journal_mode = WAL", "other.db")
    for name in "notes.txt", "other.db":
        before = Path(name).read_bytes()
        assert "not an ngramdb store" in run.fails(*command, "--db", name, stdin="a")
        assert Path(name).read_bytes() == before
    assert "manifest.json" in run.fails(*command, "--db", ".", stdin="a")
    assert sorted(os.listdir()) == ["notes.txt", "other.db"]


@pytest.mark.parametrize("name", ["a b?#%20é.db", ":memory:", "file:x"])
def test_any_path_names_a_store(run, monkeypatch, name):
    monkeypatch.setenv("NGRAMDB_PATH", write(name, ""))
    for _ in range(2):
        run("count", "-", stdin="a")
    assert (run.counts()["a"], os.listdir()) == (2, [name])
    assert "No such file" in run.fails("count", "-", "--db", "nowhere/x.db", stdin="a")


@pytest.mark.parametrize("command", [["export"], ["lm"], ["vocab"], ["get", "a"]], ids=lambda command: command[0])
def test_an_output_may_not_be_a_store(run, command):
    run("count", "-", stdin="a")
    run("count", "-", "--db", "other.db", stdin="a")
    os.symlink("ngrams.db", "link")
    for output in "ngrams.db", "link", "ngrams.db-wal", "other.db":
        assert "choose another name" in run.fails(*command, "-o", output)
    assert run.counts() == run.counts("--db", "other.db")


def test_a_users_files_beside_a_new_store_stay(run):
    names = [write(f"counts{suffix}", f"{suffix}\n") for suffix in ("-new", "-lock", ".new", ".lock", ".tmp")]
    for _ in range(2):
        run("count", *names, "--db", "counts")
    assert sorted(os.listdir()) == sorted(["counts", *names])
    assert run.counts("--db", "counts")["<s>"] == len(names)


def test_two_outputs_need_two_names(run):
    run("ngram-count", "-text", write("t", "a b"), "-lm", "m")
    assert "two outputs" in run.fails("ppl", "m", "t", "--scores", "ark:o", "-o", "o")
    assert "two outputs" in run.fails("ngram-count", "-text", "t", "-lm", "o", "-write", "o", status=2)


def test_a_closed_pipe_costs_no_other_output():
    write("t", reference.text_of(reference.zipfian(10_000)))
    for command in "ngram-count -text t -write - -lm m", "ppl m t --each word --scores ark,t:scores":
        subprocess.run(f"ngramdb {command} | head -1", shell=True, check=True, capture_output=True)
    assert len(Path("scores").read_text().splitlines()) == 10_000


def test_an_output_keeps_its_link_and_its_permissions(run):
    run("count", "-", stdin="a")
    os.symlink(write("real", ""), "link")
    os.chmod("real", 0o600)
    run("get", "a", "-o", "link")
    assert (Path("real").read_text(), os.stat("real").st_mode & 0o777) == ("a\t1\n", 0o600)


@pytest.mark.parametrize(
    "command", [["export"], ["export", "--binary"], ["sql", "SELECT * FROM ngrams"], ["lm"], ["dump"]]
)
@pytest.mark.slow
def test_a_closed_pipe_ends_quietly(store, command):
    store.count_sentences(reference.zipfian(15_000, vocabulary=5000))
    with started(*command) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.wait(PATIENCE), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize(
    "arguments", [["count"], ["count", "a", "--order", 31], ["count", "a", "--memory", 5], ["set", "a"]]
)
def test_wrong_usage_exits_with_2(run, arguments):
    assert run.fails(*arguments, status=2).startswith("Error: ")


def test_version_and_the_launcher():
    launched = subprocess.check_output([sys.executable, reference.ROOT / "cli.py", "--version"], text=True)
    assert launched == f"ngramdb {ngramdb.__version__}\n"


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_each_commands_help_has_an_example(run, name):
    shown = run(name, "--help").stdout
    assert f"ngramdb {name}" in shown.partition("Example:")[2]
    assert not re.search(r"<(str|int|float|path|list)|x>=|\{[A-Z]", shown)


def test_the_help_lists_each_command_once_with_its_whole_summary(run):
    lines = [line.split(maxsplit=1) for line in run("--help").stdout.splitlines()]
    for name, command in typer.main.get_command(app).commands.items():
        assert lines.count([name, command.help.partition("\n")[0]]) == (name not in STAND_INS)


def test_shell_completion():
    asking = {"_NGRAMDB_COMPLETE": "complete_bash", "COMP_WORDS": "ngramdb co", "COMP_CWORD": "1"}
    offered = subprocess.check_output(["ngramdb"], env=os.environ | asking, text=True).split()
    assert sorted(offered) == ["collocates", "compare", "compute-best-mix", "count"]


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [(["--help"], {"sqlalchemy", "sqlite3"}), (["get", "a"], set())],
)
def test_short_commands_load_only_what_they_use(store, arguments, unused):
    store.add("a")
    lines = finished(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr.decode().splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in loaded
    assert not loaded & {*unused, "numpy", "pyarrow", "alembic", "rich", "xopen", "psutil", "humanfriendly"}


def test_the_locale_changes_nothing(store):
    store.count_sentences(["a a! B é"])
    for locale in "C", "POSIX", "en_US.UTF-8":
        assert finished("export", env=os.environ | {"LC_ALL": locale}).stdout == reference.exported(store)


@pytest.mark.parametrize(
    "command",
    [
        ["top", "--order", "1"],
        ["next", "<s>"],
        ["vocab"],
        ["vocab", "--json"],
        ["dump"],
        ["export"],
        ["lm"],
        ["split", "a.txt"],
    ],
    ids=lambda command: command[0],
)
@pytest.mark.slow
def test_words_reach_a_terminal_as_text(store, command):
    store.count_files(write("a.txt", "[noise]\n[/bold]\n\x1b[31m\x9bred\n"))
    shown = on_a_terminal(*command)
    assert all(word in shown for word in ("[noise]", "[/bold]", "[31m\\x9bred"))
    assert "\x1b" not in shown


@pytest.mark.slow
def test_what_a_terminal_shows():
    assert "reading" in on_a_terminal("count", write("a.txt", "a b\na b\na 語\n"))
    assert on_a_terminal("next", "a").splitlines() == [
        "word  count   share",
        "────  ─────  ──────",
        "b         2  66.67%  " + "█" * 24,
        "語        1  33.33%  " + "█" * 12,
    ]
    assert "log scale" in on_a_terminal("info", "--zipf")
    assert "not sent to a terminal" in on_a_terminal("export", "--binary")
    assert "\\x9b" in on_a_terminal("split", write("b.txt", "a\x9b"), "-o", "ark,t:-")
    assert "\\x1b" in on_a_terminal("count", "no\x1bfile")


def test_clear_asks_first(run):
    run("count", "-", stdin="a")
    assert "Remove 6 n-grams" in on_a_terminal("clear", typed=b"n\n")
    assert run.counts() != {}
    on_a_terminal("clear", typed=b"y\n")
    assert run.counts() == {}


def test_on_windows_only_the_names_of_inputs_are_expanded(run, monkeypatch):
    write("a", "a ?\n"), write("b", "b\n")
    with monkeypatch.context() as windows:
        windows.setattr("ngramdb.commands.options.sys", SimpleNamespace(platform="win32"))
        assert "2 sentences" in run("count", "?").stderr
    script = """
import os, sys, types, typer.core
from ngramdb.commands.main import main
typer.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
main()"""
    assert subprocess.check_output([sys.executable, "-c", script, "remove", "?"]) == b"?\t1\n"
    assert run.counts()["a"] == 1


def test_on_windows_a_closed_pipe_is_an_invalid_argument(monkeypatch):
    monkeypatch.setattr("ngramdb.base.errors.sys", SimpleNamespace(platform="win32"))
    with pytest.raises(BrokenPipeError), ngramdb.kaldi.open_output("-"):
        raise OSError(errno.EINVAL, "Invalid argument")
