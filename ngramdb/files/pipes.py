"""Shell commands as streams."""

import io
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import BinaryIO, cast

lazy import psutil

from ngramdb.base.errors import InputError, recognising_closed_pipes
from ngramdb.files.secrets import text_without_secrets

# `cat big | head` ends with a broken pipe, and that is no failure.
_BROKEN_PIPE = (-signal.SIGPIPE, 128 + signal.SIGPIPE) if hasattr(signal, "SIGPIPE") else ()
# A shell heeds only a pipeline's last stage, so `zcat cut.gz | tr a b` would lose text and seem to succeed. Here bash
# looks at the other stages before each next command. Its `pipefail` would also change what `&&` and `||` do.
_JUDGING_EACH_STAGE = """\
judge_stages() { while (($# > 1)); do case $1 in 0 | 141) shift ;; *) exit "$1" ;; esac; done; }; \
set -T; trap 'judge_stages "${PIPESTATUS[@]}"; ((!BASH_SUBSHELL)) || trap : EXIT' DEBUG; %s
exit"""


@contextmanager
def command_stream(command: str, *, writing: bool) -> Iterator[BinaryIO]:
    """Runs a command, and gives its stdin or stdout. Leaving the block waits for it, and a failure is an error."""
    bash = shutil.which("bash")
    process = subprocess.Popen(
        [bash, "-c", _JUDGING_EACH_STAGE % command] if bash else command,
        shell=not bash,
        env=os.environ,  # Without what the `ngramdb` command has set for its own libraries.
        stdin=subprocess.PIPE if writing else None,
        stdout=None if writing else subprocess.PIPE,
    )
    stream = cast(io.BufferedReader, process.stdin or process.stdout)
    try:
        # A command that stops reading is judged by its exit status.
        with suppress(BrokenPipeError) if writing else nullcontext(), recognising_closed_pipes():
            yield stream
            stream.close()
        status = process.wait()
    except BaseException:
        _kill_with_children(process)
        raise
    finally:
        with suppress(BrokenPipeError), recognising_closed_pipes():
            stream.close()
    if status and status not in _BROKEN_PIPE:
        raise InputError(f"the command '{text_without_secrets(command)}' failed with exit status {status}")


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.NoSuchProcess):
        shell = psutil.Process(process.pid)
        for member in [shell, *shell.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()
