"""Inputs on a local S3 server and a local web server."""

import gzip
import os
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from helpers import reference
from helpers.processes import free_port, serving
from helpers.reference import assert_holds, prose, text_of, upload, write
from ngramdb import InputError, NgramStore, RefusedError

FIRST, SECOND, THIRD = (prose(300, seed) for seed in range(3))


def outcomes(added):
    return {file.name.rpartition("/")[2]: file.outcome for file in added.files}


def test_a_folder_run_after_run(store, bucket):
    upload(f"{bucket}/text/a.txt", text_of(FIRST))
    upload(f"{bucket}/text/deeper/b.txt.gz", gzip.compress(text_of(SECOND).encode()))
    for left_out in ".hidden/c.txt", "old/d.txt", "e.bak":
        upload(f"{bucket}/text/{left_out}", "left out\n")
    exclude = ["old", "*.bak"]
    assert outcomes(store.count_files(f"{bucket}/text", exclude=exclude)) == {"a.txt": "added", "b.txt.gz": "added"}
    upload(f"{bucket}/text/a.txt", text_of(FIRST + THIRD))
    assert outcomes(store.count_files(f"{bucket}/text/", exclude=exclude)) == {"a.txt": "grown", "b.txt.gz": "skipped"}
    assert outcomes(store.count_files(write("copy.txt", text_of(SECOND)))) == {"copy.txt": "skipped"}
    assert_holds(store, FIRST + SECOND + THIRD)
    store.uncount(f"{bucket}/text/a.txt")
    assert_holds(store, SECOND)


def test_a_pattern_and_a_change(bucket):
    store = NgramStore(keep_text=True)
    upload(f"{bucket}/1.txt", text_of(FIRST))
    upload(f"{bucket}/2.log", text_of(SECOND))
    assert outcomes(store.count_files(f"{bucket}/*.txt")) == {"1.txt": "added"}
    upload(f"{bucket}/1.txt", text_of([["changed"], *FIRST[1:]]))
    with pytest.raises(RefusedError, match="has changed"):
        store.count_files(f"{bucket}/1.txt")
    upload(f"{bucket}/1.txt", text_of(SECOND))
    store.count_files(f"{bucket}/1.txt", if_changed="add")
    upload(f"{bucket}/1.txt", "last\n")
    store.count_files(f"{bucket}/1.txt", if_changed="replace")
    assert_holds(store, [*FIRST, ["last"]])


def test_equal_short_files_are_two_texts(store, bucket):
    for name in "a", "b":
        store.count_files(upload(f"{bucket}/{name}.txt", "yes\n"))
    store.count_files(bucket)
    assert store["yes"] == 2


def test_kept_text_goes_by_the_name_of_a_file_that_is_gone(run, bucket):
    run("count", "--keep-text", url := upload(f"{bucket}/a.txt", text_of(FIRST)))
    fsspec.filesystem("s3").rm(url)
    run("uncount", url)
    assert run.counts() == {}


def test_other_kinds_of_input(run, bucket):
    run("count", "ark:" + upload(f"{bucket}/text", "one a b\n"), "--vocab", upload(f"{bucket}/vocab", "a\n"))
    run("import", upload(f"{bucket}/counts", reference.as_binary({("a",): 2}, 1)))
    assert (run.counts()["a"], run.counts()["a <unk>"]) == (3, 1)


@pytest.mark.parametrize("name", ["{}/missing.txt", "{}/*.none", "{}-missing/a.txt", "nonsense://a/b"])
def test_what_is_not_there(store, bucket, name):
    with pytest.raises(InputError, match="cannot read"):
        store.count_files(name.format(bucket))


def test_a_url_is_no_output(run):
    assert "can only be read" in run.fails("export", "-o", "s3://bucket/counts.txt")


def test_names_that_look_like_offsets_and_patterns_that_match_folders(store, bucket):
    for name, text in ("a1/log-12", "0123456789 a"), ("a1/log-12:10", "b"), ("a2/c", "c"), ("other/d", "d"):
        upload(f"{bucket}/{name}", text)
    store.count_files(f"{bucket}/a?/*:10")
    store.count_files(f"{bucket}/a*")
    assert store.get_many("abcd"[at] for at in range(4)) == [1, 1, 1, 0]


@pytest.mark.parametrize("name", ["x;touch ran|", "x;touch ran |", "a::b", "*", "[ab]"])
def test_the_name_of_an_object_is_only_a_name(run, bucket, name):
    files = fsspec.filesystem("s3")
    files.pipe_file(f"{bucket}/text/{name}", b"the object\n")
    files.pipe_file(f"{bucket}/text/a", b"another\n")
    for _ in range(2):
        run("count", f"{bucket}/text")
    assert (run.counts()["the object"], run.counts()["another"]) == (1, 1)
    run("uncount", f"{bucket}/text")
    assert (run.counts(), os.listdir()) == ({}, ["ngrams.db"])


def test_a_url_that_ends_like_a_command(run, bucket):
    run("count", upload(f"{bucket}/x;touch ran|", "the object\n"))
    assert (run.counts()["the object"], os.listdir()) == (1, ["ngrams.db"])


@pytest.mark.parametrize("name", ["x;touch ran|", "ark:x;touch ran|"])
def test_a_file_that_vanishes_does_not_become_a_command(name):
    path = Path(write("x;touch ran|", "key a b\n"))
    with NgramStore(progress=lambda *_: path.unlink(missing_ok=True)) as store, pytest.raises(InputError):
        store.count_files([write("first.txt", "a\n"), name, "false |"], allow_commands=True)
    assert not os.path.exists("ran")


def test_a_web_server_that_sends_only_whole_files(store):
    write("served/a.txt", " " * 2**23 + "\n" + text_of(FIRST))
    url = f"http://me:secret@127.0.0.1:{(port := free_port())}/a.txt?token=secret"
    with pytest.raises(InputError, match="onnect"):
        store.count_files(url)
    with serving("http.server", "--bind", "127.0.0.1", port, port=port, cwd="served"):
        for _ in range(2):
            store.count_files(url)
    assert_holds(store, FIRST)
    assert b"secret" not in store.files[0].read_bytes()


@pytest.mark.parametrize("marker", ["text", "text/", "text/deeper/", "text/deeper_$folder$"])
@pytest.mark.parametrize("name", ["text", "text/", "te*"])
def test_a_folder_that_has_a_marker_object(store, bucket, marker, name):
    fsspec.filesystem("s3").call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key=marker, Body=b"")
    upload(f"{bucket}/text/deeper/a.txt", "a\n")
    store.count_files(f"{bucket}/{name}")
    assert_holds(store, [["a"]])


def test_unchanged_files_of_a_git_repository_are_not_fetched_again(store):
    """Hugging Face gives no time and no ETag, only Git's id."""
    opened = []

    class Hub(MemoryFileSystem):
        protocol, store, pseudo_dirs = "hub", {}, [""]

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("hub://"))

        def info(self, path, **options):
            return super().info(path, **options) | {"blob_id": "10c66461"}

        def _open(self, path, mode="rb", **options):
            opened.append(mode)
            return super()._open(path, mode, **options)

    fsspec.register_implementation("hub", Hub, clobber=True)
    store.count_files(url := upload("hub://a.txt", text_of(FIRST)))
    opened.clear()
    assert (outcomes(store.count_files(url)), opened) == ({"a.txt": "skipped"}, [])
