"""Inputs on a web server that misbehaves as real ones do, and the secrets in their URLs."""

import gzip
import io
import json
import threading
import time
import traceback
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from helpers.processes import plain_sql
from helpers.reference import assert_holds, prose, text_of, write
from ngramdb import InputError
from ngramdb.files import downloads
from ngramdb.files.secrets import as_earlier_recorded, without_secrets

TEXT = prose(300)
DATA = text_of(TEXT).encode()
SECRET = "s3cr3t-t0ken"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        files = self.server.files
        file = files.get(self.path) or files.get(self.path.partition("?")[0]) or {"status": 404}
        self.send_response(file.get("status", 200))
        length = {"Content-Length": len(file.get("data", b""))} if self.command == "HEAD" or "sent" not in file else {}
        for name, value in (length | file.get("headers", {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        return file

    def do_GET(self):
        file = self.do_HEAD()
        time.sleep(file.get("pause", 0))
        self.wfile.write(file.get("data", b"")[: file.get("sent")])

    def log_message(self, *_):
        pass


class Web(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests = {}, []

    def serve(self, path, data=b"", user="", **behaviour):
        self.files[path] = {"data": data, **behaviour}
        return f"http://{user}{'@' * bool(user)}127.0.0.1:{self.server_port}{path}"


@pytest.fixture
def web():
    with Web() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def zipped(**files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(f"{name}.txt", content)
    return data.getvalue()


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://TOKEN@host/a.txt", "https://host/a.txt"),
        ("https://me:p@ss@host:8080/a@b.txt?X-Amz-Signature=1&Expires=2", "https://host:8080/a@b.txt"),
        ("s3://key:se/cret@bucket/a.txt", "s3://key@bucket/a.txt"),
        ("abfs://container@account/a.txt?sig=1", "abfs://container@account/a.txt"),
        ("zip://a?.txt::https://TOKEN@host/t.zip?token=1", "zip://a?.txt::https://host/t.zip"),
        ("zip://a.txt::ftp://me:secret@host/t.zip", "zip://a.txt::ftp://me@host/t.zip"),
        ("s3://bucket/a?/*.txt", "s3://bucket/a?/*.txt"),
        ("https://host/get?id=1&sig=2", without_secrets("https://host/get?id=1")),
    ],
)
def test_the_form_that_is_shown(address, shown):
    assert without_secrets(address) == shown


def test_parameters_that_name_a_file_tell_links_apart():
    queries = [f"{name}={value}" for name in ("id", "author", "key", "design", "skip") for value in "ab"]
    assert len({without_secrets(f"https://host/get?{query}") for query in queries}) == len(queries)


@pytest.mark.parametrize("status", [200, 403, 404, 429, 500])
@pytest.mark.parametrize("form", ["{}", "simplecache::{}", "ark:{}", "echo '{}'; false |"])
def test_no_secret_is_shown_or_recorded(run, web, status, form):
    url = web.serve("/a.txt", DATA, user=SECRET, status=status) + f"?token={SECRET}&other={SECRET}"
    result = run.invoke(["count", write("b.txt", "b"), form.format(url), "--keep-going", "--json"], None)
    assert result.exit_code == (status != 200 or "|" in form)
    assert SECRET not in result.stdout + result.stderr + Path("ngrams.db").read_bytes().decode("latin-1")
    assert status in (200, 404) or "|" in form or f"answers {status}" in result.stderr


@pytest.mark.parametrize("status", [200, 403])
@pytest.mark.parametrize(
    "command",
    [
        "count b.txt --vocab {}",
        "count b.txt --db {}",
        "split b.txt --to-ids {}",
        "split b.txt -o ark,scp:{},s",
        "import {}",
        "merge {}",
        "compare {}",
        "uncount {}x",
        "export -o {}",
        "ppl {} b.txt",
        "count ark,x:{}",
        "count scp:{}x",
        "count zip://a.txt::{}",
        "ngram -lm {}",
        "compute-best-mix {}",
        "sql 1 --attach a={}",
    ],
)
def test_no_message_has_a_secret(run, web, status, command):
    run("count", write("b.txt", "b"), "--keep-text")
    data = b"no counts\n" if command.startswith(("import", "uncount", "count scp")) else b""
    url = web.serve("/a.txt", data, user=SECRET, status=status) + f"?token={SECRET}"
    assert SECRET not in run.fails(*command.format(url).split())


def test_no_traceback_has_a_secret(store, web):
    with pytest.raises(InputError) as failure:
        store.count_files(web.serve("/a.txt", status=403) + f"?token={SECRET}")
    assert SECRET not in "".join(traceback.format_exception(failure.value))


@pytest.mark.parametrize("lines", [TEXT, [["yes"]]])
def test_a_link_that_is_signed_anew_is_the_same_file(store, web, lines):
    url = web.serve("/a.txt", text_of(lines).encode(), user="me:pw")
    store.count_files(f"{url}?sig=1")
    store.count_files([f"{url}?sig=2", f"{url}?sig=3"])
    store.count_files(web.serve("/b.txt?sig=4", b"yes\n"))
    assert_holds(store, [*lines, ["yes"]])
    assert set(web.requests) == {"/a.txt?sig=1", "/a.txt?sig=2", "/a.txt?sig=3", "/b.txt?sig=4"}


def test_links_that_differ_only_in_their_queries(store, web):
    same_version = {"headers": {"Last-Modified": "Mon, 04 Jan 2027 00:00:00 GMT"}}
    texts = {"id=1": b"yes\n", "id=2": b"yes\n", "token=a": b"one\n", "token=b": b"two\n"}
    urls = [web.serve(f"/get?{query}", data, **same_version) for query, data in texts.items()]
    for some in urls[:1], urls, urls, urls:
        store.count_files(some)
    assert_holds(store, [["yes"], ["yes"], ["one"], ["two"]])


def test_a_link_that_the_last_release_recorded(store, web):
    store.count_files(url := web.serve("/a.txt?token=1", b"yes\n", user="me:pw"))
    for table in "inputs", "counted_files":
        plain_sql(f"UPDATE {table} SET path = '{as_earlier_recorded(url)}'")
    store.count_files(url)
    assert_holds(store, [["yes"]])


def test_a_query_does_not_hide_the_extension(run, web):
    url = web.serve("/data.jsonl", json.dumps({"text": "a b"}).encode()) + "?download=true"
    assert "--field" in run.fails("count", url)
    assert run("split", url, "--field", "text").stdout == "a b\n"


def test_an_index_page_is_refused(run, web):
    html = {"headers": {"Content-Type": "text/html; charset=utf-8"}}
    for path in "/texts/", "/texts", "/blob/a.txt":
        assert "is a web page" in run.fails("count", web.serve(path, b"<!DOCTYPE HTML>\n<a>a.txt</a>", **html))
    assert run("split", web.serve("/text", b"plain words", **html)).stdout == "plain words\n"
    assert run("split", web.serve("/texts/", b"<a>", **html), "--as-is").stdout == "<a>\n"


@pytest.mark.parametrize("encoding", [{}, {"Content-Encoding": "gzip"}])
def test_a_download_that_breaks_off(store, web, encoding):
    data = gzip.compress(DATA) if encoding else DATA
    with pytest.raises(InputError, match=r"broke off|ended before"):
        store.count_files(web.serve("/a.txt", data, sent=len(data) // 2, headers=encoding))
    store.count_files(web.serve("/a.txt", data, sent=len(data), headers=encoding))
    assert_holds(store, TEXT)


def test_only_silence_ends_a_download(store, web, monkeypatch):
    assert downloads.web_options(keeps_encoding=True)["client_kwargs"]["timeout"].total is None
    monkeypatch.setattr(downloads, "_SECONDS_OF_SILENCE", 0.5)
    with pytest.raises(InputError, match="does not answer"):
        store.count_files(web.serve("/a.txt", DATA, pause=2))


@pytest.mark.parametrize(("name", "times"), [("a.txt", 1), ("a.txt.gz", 1), ("a.txt.gz", 2)])
def test_a_file_that_is_sent_compressed(store, web, name, times):
    data = gzip.compress(gzip.compress(DATA) if times == 2 else DATA)
    store.count_files(web.serve(f"/{name}", data, headers={"Content-Encoding": "gzip"}))
    assert_holds(store, TEXT)


def test_files_in_an_archive(store, web, monkeypatch):
    write("t.zip", archive := zipped(a=DATA, b="yes\n", c="no\n"))
    store.count_files("zip://a.txt::t.zip")
    store.count_files("zip://*.txt::t.zip", exclude="c.txt")
    Path("below").mkdir()
    monkeypatch.chdir("below")
    assert [file.outcome for file in store.count_files("zip://::../t.zip").files] == ["skipped", "skipped", "added"]
    store.count_files("zip://a.txt::simplecache::" + web.serve("/t.zip", archive) + f"?token={SECRET}")
    assert_holds(store, [*TEXT, ["yes"], ["no"]])
