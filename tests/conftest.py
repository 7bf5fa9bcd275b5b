import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings
from typer.testing import CliRunner

from helpers.processes import free_port, serving
from helpers.reference import SAMPLE
from ngramdb import NgramStore
from ngramdb.commands.main import app

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each random search is slow, and so is each test that starts the S3 server."""
    for item in items:
        if is_hypothesis_test(item.obj) or "s3_server" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NGRAMDB_PATH", raising=False)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def store():
    with NgramStore("ngrams.db") as store:
        yield store


@pytest.fixture(params=[2**30, 2**20])
def sample_store(request):
    """Counted in two runs, so that its ids are not in the order of its words."""
    with NgramStore(memory=request.param) as store:
        store.count_sentences(SAMPLE[:500])
        store.count_sentences(SAMPLE[500:])
        yield store


@pytest.fixture(scope="session")
def s3_server():
    """The settings by which any process reaches a local S3 server, and never another host."""
    port = free_port()
    with serving("moto.server", "--host", "127.0.0.1", "--port", port, port=port):
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
        }


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty one, as a URL."""
    import fsspec

    for name, value in s3_server.items():
        monkeypatch.setenv(name, value)
    fsspec.filesystem("s3").mkdir(name := f"bucket-{os.urandom(4).hex()}")
    return f"s3://{name}"


class Commands:
    """Runs commands in this process."""

    def __call__(self, *arguments, stdin=None):
        result = self.invoke(arguments, stdin)
        assert result.exit_code == 0, result.stderr
        return result

    def fails(self, *arguments, stdin=None, status=1):
        """The message, which is one line unless the usage is wrong."""
        result = self.invoke(arguments, stdin)
        assert result.exit_code == status, result.output
        assert status == 2 or result.stderr.count("error: ") == 1
        return result.stderr.splitlines()[-1]

    def counts(self, *arguments):
        lines = self("export", *arguments).stdout_bytes.decode().split("\n")[:-1]
        return {ngram: float(count) if "." in count else int(count) for ngram, count in (x.split("\t") for x in lines)}

    @staticmethod
    def invoke(arguments, stdin):
        return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


@pytest.fixture
def run():
    return Commands()
