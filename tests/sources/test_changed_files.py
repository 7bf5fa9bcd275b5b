"""A file that has changed is never guessed at: it is refused, or `if_changed` decides."""

import csv
import gzip
import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers.reference import assert_holds, prose, text_of, write
from ngramdb import NgramStore, RefusedError, SettingsError

CHANGES = {
    "a letter": lambda text: text.replace("w", "v", 1),
    "the last line": lambda text: text[: text.rindex("\n", 0, -1) + 1],
    "a new first line": lambda text: "title\n" + text,
    "line ends": lambda text: text.replace("\n", "\r\n"),
    "another order": lambda text: "".join(reversed(text.splitlines(keepends=True))),
    "other text": lambda text: text_of(prose(7, 1)),
    "nothing left": lambda text: "",
}


@pytest.fixture
def kept():
    with NgramStore(keep_text=True) as store:
        yield store


def lines_of(text):
    return [line.split() for line in text.splitlines()]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("lines", [3, 400])
@pytest.mark.parametrize("choice", ["add", "replace", "skip"])
def test_each_choice(kept, change, lines, choice):
    old = text_of(prose(lines))
    kept.count_files(write("a.txt", old))
    write("a.txt", new := CHANGES[change](old))
    with pytest.raises(RefusedError, match=r"^a\.txt has changed.*--if-changed add.*--if-changed replace.*skip"):
        kept.count_files("a.txt")
    assert_holds(kept, lines_of(old))

    (report,) = kept.count_files("a.txt", if_changed=choice).files
    assert report.outcome == {"add": "added", "replace": "replaced", "skip": "skipped"}[choice]
    expected = lines_of({"add": old + new, "replace": new, "skip": old}[choice])
    assert_holds(kept, expected)
    kept.count_files("a.txt", if_changed=choice)
    assert_holds(kept, expected)


@pytest.mark.parametrize("options", [{}, {"parts": 2}])
def test_the_advice_can_be_followed_without_kept_text(options):
    with NgramStore(**options) as store:
        store.count_files(write("a.txt", "a b\n"))
        with pytest.raises(RefusedError, match=r"--if-changed add.*uncount a copy") as refusal:
            store.count_files(write("a.txt", "a c\n"))
        assert "replace" not in str(refusal.value)
        with pytest.raises(SettingsError, match="--keep-text"):
            store.count_files("a.txt", if_changed="replace")
        store.uncount(write("copy.txt", "a b\n"))
        store.count_files("a.txt")
        assert_holds(store, [["a", "c"]])


@pytest.mark.parametrize("options", [{}, {"keep_text": True}, {"parts": 2}])
@pytest.mark.parametrize("lines", [1, 400])
def test_after_add_the_old_text_can_be_taken_out(options, lines):
    days = [prose(lines, day) for day in range(3)]
    with NgramStore(**options) as store:
        for day in days:
            store.count_files(write("today.txt", text_of(day)), if_changed="add")
        assert len(store.sources()) == 3
        store.uncount(write("monday.txt", text_of(days[0])))
        assert_holds(store, days[1] + days[2])
        store.uncount("today.txt")
        assert_holds(store, days[1])


def test_replace_takes_out_only_the_last_version(kept):
    for text, choice in ("a\n", "refuse"), ("b\n", "add"), ("c\n", "replace"):
        kept.count_files(write("a.txt", text), if_changed=choice)
    assert_holds(kept, [["a"], ["c"]])


def test_uncount_of_a_changed_file_takes_the_version_that_was_last_there(kept):
    for text, choice in ("a\n", "refuse"), ("b\n", "replace"), ("c\n", "add"):
        kept.count_files(write("a.txt", text), if_changed=choice)
    kept.uncount(write("a.txt", "d\n"))
    assert_holds(kept, [["b"]])


@pytest.mark.parametrize(("name", "saved"), [("a.txt", bytes), ("a.txt.gz", gzip.compress)])
def test_the_advice_for_a_file_with_erased_words_can_be_followed(kept, name, saved):
    kept.count_files(write("a.txt", "a\n"))
    kept.count_files(write("a.txt", "b secret\n"), if_changed="replace")
    kept.erase("secret")
    os.remove("a.txt")
    with pytest.raises(RefusedError, match="uncount it, count it"):
        kept.count_files(write(name, saved(b"a\n")), if_changed="replace")
    kept.uncount(name)
    kept.count_files(name)
    assert_holds(kept, [["a"]])


def test_a_table_whose_fields_are_of_two_versions(kept):
    kept.count_files(write("t.csv", "a,b,c\nx1,y1,z1\n"), field=["a", "b"])
    added = kept.count_files(write("t.csv", "a,b,c\nx2,y2,z2\n"), field=["a", "c"], keep_going=True)
    assert [file.outcome for file in added.files] == ["failed"]
    kept.count_files("t.csv", field="a", if_changed="replace")
    assert_holds(kept, [["x2"], ["y1"]])
    kept.uncount("t.csv")
    assert_holds(kept, [])


@pytest.mark.parametrize("named", ["d", "d/a.txt"])
def test_a_file_that_is_cut_down_is_no_older_copy(kept, named):
    write("d/copy.txt", text := text_of(prose(400)))
    write("d/a.txt", text)
    kept.count_files("d")
    write("d/a.txt", text_of(prose(400)[:300]))
    os.utime("d/copy.txt")
    with pytest.raises(RefusedError, match=r"a\.txt has changed"):
        kept.count_files(named)


def test_a_short_log_that_is_copied_to_another_folder_and_truncated(store):
    store.count_files(write("logs/app.log", "a\n"))
    os.utime(write("logs/old/app.log.1", "a\nb\n"), (1, 1))
    write("logs/app.log", "c\n")
    store.count_files("logs")
    assert_holds(store, [["a"], ["b"], ["c"]])


def as_csv(rows):
    csv.writer(table := io.StringIO()).writerows([["id", "text"], *rows])
    return table.getvalue()


def as_json_lines(rows):
    return "".join(json.dumps({"id": number, "text": text}) + "\n" for number, text in rows)


@pytest.mark.parametrize(("name", "saved"), [("a.csv", as_csv), ("a.jsonl", as_json_lines)])
def test_an_export_that_is_sorted_anew(kept, name, saved):
    rows = list(enumerate(map(" ".join, prose(110))))
    kept.count_files(write(name, saved(rows[:100])), field="text")
    write(name, saved(sorted(rows, key=lambda row: row[1])))
    with pytest.raises(RefusedError, match="--if-changed"):
        kept.count_files(name, field="text")
    kept.count_files(name, field="text", if_changed="replace")
    assert_holds(kept, prose(110))


def test_a_count_file_that_is_refreshed(run):
    run("import", write("a.counts", "a\t1\n"))
    assert "a.counts has changed" in run.fails("import", write("a.counts", "a\t2\n"))
    assert "imported counts have none" in run.fails("import", "a.counts", "--if-changed", "replace")
    run("import", "a.counts", "--if-changed", "skip")
    assert run.counts() == {"a": 1}
    run("import", "a.counts", "--if-changed", "add")
    assert run.counts() == {"a": 3}


def test_a_file_that_takes_a_deleted_ones_inode_is_new(kept):
    old, new = prose(50), prose(50)[:40] + prose(10, 1)
    kept.count_files(write("a.txt", text_of(old)))
    os.rename("a.txt", "b.txt")
    kept.count_files(write("b.txt", text_of(new)), if_changed="replace")
    assert_holds(kept, old + new)


@pytest.mark.parametrize("lines", [2, 400])
@pytest.mark.parametrize("backup", ["a.txt.bak", "old/a.txt"])
def test_a_backup_hides_no_change_and_keeps_its_text(kept, lines, backup):
    kept.count_files(write("d/a.txt", old := text_of(prose(lines))))
    os.renames("d/a.txt", f"d/{backup}")
    write("d/a.txt", new := old.replace("w", "v", 1))
    for _ in range(2):
        assert [file.name for file in kept.count_files("d", keep_going=True).failed] == ["d/a.txt"]
    kept.count_files("d", if_changed="replace")
    assert_holds(kept, lines_of(old + new))


def test_a_change_through_a_hard_link_or_before_compressing(kept):
    kept.count_files([write("a.txt", "a\n"), write("b.txt", "b\n")])
    os.link("a.txt", "link")
    write("link", "c\n")
    os.remove("b.txt")
    write("b.txt.gz", gzip.compress(b"d\n"))
    with pytest.raises(RefusedError, match=r"link has changed.*1 other file too"):
        kept.count_files(["link", "b.txt.gz"])
    kept.count_files(["link", "b.txt.gz"], if_changed="replace")
    assert_holds(kept, [["c"], ["d"]])


@pytest.mark.parametrize("choice", ["refuse", "add", "replace", "skip"])
def test_two_files_change_into_the_same_text(kept, choice):
    old, new = prose(200, 1) + prose(200, 2), prose(400, 3)
    kept.count_files([write("d/a.txt", text_of(old[:200])), write("d/b.txt", text_of(old[200:]))])
    for name in "d/a.txt", "d/b.txt":
        write(name, text_of(new))
    for _ in range(2):
        kept.count_files("d", if_changed=choice, keep_going=True)
        assert_holds(kept, {"add": old + new, "replace": new}.get(choice, old))


def test_a_pruned_store_replaces_nothing(kept):
    kept.count_files(write("a.txt", "a\na\nb\n"))
    kept.prune(2)
    with pytest.raises(RefusedError, match="was pruned"):
        kept.count_files(write("a.txt", "c\n"), if_changed="replace")


def test_a_dry_run_reports_what_would_be_replaced(kept):
    kept.count_files(write("a.txt", "a\n"))
    assert kept.count_files(write("a.txt", "b\n"), if_changed="replace", dry_run=True).files[0].outcome == "replaced"
    assert_holds(kept, [["a"]])


def test_choices_that_cannot_hold(kept):
    with pytest.raises(SettingsError, match="--again"):
        kept.count_files(write("a.txt", "a\n"), again=True, if_changed="skip")
    with pytest.raises(SettingsError, match="refuse, add, replace, skip"):
        kept.count_files("a.txt", if_changed="guess")


ROTATED = ["app.log.1", "app.log.0.gz", "app.log-20270131", "app.log.2027-01-31_10", "app.1.log.gz", "app.log.1.old"]


@pytest.mark.parametrize("rotated", ROTATED)
@pytest.mark.parametrize("lines", [1, 400])
@pytest.mark.parametrize("named", ["logs", "logs/app.log"])
def test_a_rotated_log_needs_no_flag(store, rotated, lines, named):
    old, late, new = prose(lines), prose(1, 1), prose(lines, 2)
    store.count_files(write("logs/app.log", text_of(old)))
    data = text_of(old + late).encode()
    write(f"logs/{rotated}", gzip.compress(data) if rotated.endswith(".gz") else data)
    write("logs/app.log", text_of(new))
    reports = store.count_files(named).files
    if named != "logs":
        assert [f"{rotated}, which had grown" in report.note for report in reports] == [True]
        assert_holds(store, old + new)
        store.count_files("logs")
    assert_holds(store, old + late + new)


def test_a_short_file_stays_known_when_a_run_misses_its_rotation(store):
    store.count_files([write("app.log", "b\n"), write("app.log.1", "a\n")])
    os.rename("app.log.1", "app.log.2")
    os.rename("app.log", "app.log.1")
    store.count_files([write("app.log", "c\n"), "app.log.1"])
    store.count_files(".")
    assert_holds(store, [["a"], ["b"], ["c"]])


def test_a_numbered_neighbour_is_no_rotation(store):
    store.count_files(write("utterance-1.txt", "yes\n"))
    write("utterance-2.txt", "yes\n")
    with pytest.raises(RefusedError, match="has changed"):
        store.count_files(write("utterance-1.txt", "no\n"))


@pytest.mark.skipif(not shutil.which("logrotate"), reason="logrotate is not installed")
@pytest.mark.parametrize("named", ["logs", "logs/app.log"])
@pytest.mark.parametrize(
    "how",
    [
        "create",
        "create\ncompress\ndelaycompress",
        "copytruncate\ncompress",
        "renamecopy\ncreate\nstart 0",
        "create\nextension .log\ncompress",
        "copytruncate\naddextension .old",
        "create\ndateext\ndateformat -%Y%m%d-{night}\ncompress\ncompresscmd xz\ncompressext .xz",
    ],
)
@pytest.mark.slow
def test_real_logrotate(store, how, named):
    Path("logs").mkdir()
    counted = []
    for night, lines in enumerate([20, 1, 300, 1, 2, 20]):
        day = prose(2 * lines, night)
        with open("logs/app.log", "a") as log:
            print(text_of(day[:lines]), end="", file=log, flush=True)
            store.count_files(named)
            log.write(text_of(day[lines:]))
        counted += day if named == "logs" else day[:lines]
        write("rotate.conf", f"{Path('logs/app.log').absolute()} {{\nrotate 2\n{how.format(night=night)}\n}}\n")
        subprocess.run(["logrotate", "--force", "--state", "state", "rotate.conf"], check=True)
    store.count_files(named)
    assert_holds(store, counted)
