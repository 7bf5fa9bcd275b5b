"""--json, --dry-run, --exclude, --keep-going and --errors."""

import gzip
import json
import os
from pathlib import Path

import pytest

from helpers.reference import write


def outcomes(result):
    return {file["name"]: file["outcome"] for file in json.loads(result.stdout)["files"]}


def test_json_says_what_became_of_each_file(run):
    run("count", write("old.txt", "a\n"), write("log.txt", "b\n"))
    result = run("count", "old.txt", write("log.txt", "b\nc d\n"), write("new.txt", "e\nf\n"), "--json")
    report = json.loads(result.stdout)
    assert (report["sentences"], report["words"], report["new_ngrams"]) == (3, 4, 15)
    assert [(file["name"], file["outcome"], file["sentences"], file["words"]) for file in report["files"]] == [
        ("old.txt", "skipped", 0, 0),
        ("log.txt", "grown", 1, 2),
        ("new.txt", "added", 2, 2),
    ]
    assert outcomes(run("import", write("a.counts", "a\t1\n"), "--json")) == {"a.counts": "added"}


@pytest.mark.parametrize("command", ["count", "import"])
def test_a_dry_run_changes_nothing(run, command):
    assert "would add" in run(command, write("a.txt", "a\t1\n"), "--dry-run").stderr
    assert os.listdir() == ["a.txt"]
    run(command, "a.txt")
    before = Path("ngrams.db").read_bytes()
    assert outcomes(run(command, "a.txt", write("b.txt", "b\t1\n"), "--dry-run", "--json")) == {
        "a.txt": "skipped",
        "b.txt": "added",
    }
    assert "bad.txt" in run.fails(command, write("bad.txt", b"\xff\n"), "--dry-run")
    assert Path("ngrams.db").read_bytes() == before


def test_exclude_takes_names_paths_and_folders(run):
    for name in "a.txt", "a.tmp", "old/b.txt", "sub/old/c.txt", "sub/d.txt", "bold/e.txt":
        write(f"d/{name}", "a\n")
    result = run("count", "d", "--json", "--exclude", "*.tmp", "--exclude", "old", "--exclude", "sub/d.*")
    assert list(outcomes(result)) == ["d/a.txt", "d/bold/e.txt"]


def test_keep_going_adds_the_good_files_and_names_the_bad(run):
    run("count", write("d/edited.txt", "one two three four\n"))
    bad = [
        write("d/edited.txt", "one two three five\n"),
        write("d/latin.txt", b"early\n\xe9\n"),
        write("d/cut.gz", gzip.compress(b"early\n" * 9000)[:-9]),
        write("d/data.json", "{}"),
        "missing.txt",
    ]
    for number in range(150):
        write(f"d/good{number}.txt", "good\n")
    for piped in 1, 2:
        result = run.invoke(["count", "-", "d", "missing.txt", "--keep-going", "--json"], "piped\n")
        assert result.exit_code == 1
        assert {name for name, outcome in outcomes(result).items() if outcome == "failed"} == set(bad)
        assert all(name in result.stderr for name in bad)
        counts = run.counts()
        assert (counts["good"], counts["piped"], counts["<s>"]) == (150, piped, 151 + piped)


def test_keep_going_with_count_files(run):
    run("count", "-", "--db", "other.db", stdin="x y z")
    write("cut.bin", run("export", "--db", "other.db", "--binary").stdout_bytes[:-3])
    names = write("a.counts", "a\t1\n"), write("bad.counts", "b\t1\nc\t-1\n"), "cut.bin"
    assert "2 of 3" in run.fails("import", *names, "--keep-going")
    assert run.counts() == {"a": 1}


def test_a_first_run_of_only_bad_files_makes_no_store(run):
    run.fails("count", write("bad.txt", b"\xff\n"), "--keep-going")
    assert os.listdir() == ["bad.txt"]


@pytest.mark.parametrize(
    ("errors", "word"), [("replace", "a\ufffdb"), ("ignore", "ab"), ("backslashreplace", r"a\xffb")]
)
def test_undecodable_bytes(run, errors, word):
    run("count", write("a.txt", b"a\xffb\n"), "--errors", errors)
    run("import", write("a.counts", b"a\xffb\t1\n"), "--errors", errors)
    assert run.counts()[word] == 2
    run("uncount", "a.txt")
    assert run.counts() == {word: 1}
