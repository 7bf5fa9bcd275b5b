"""The `ngramdb` command: its subcommands, and how it ends."""

import gc
import logging
import os
import signal
import sys
from typing import Annotated, Any

import typer

from ngramdb import __version__
from ngramdb.base.errors import NgramDBError
from ngramdb.commands import adding, changing, inspecting, model_tools, models, questions, text, writing_out
from ngramdb.commands.display import MessageHandler, say
from ngramdb.commands.help import Command, Group
from ngramdb.stand_ins import ngram, ngram_count, scripts
from ngramdb.stand_ins.kenlm import programs as kenlm_programs

_INTERRUPTED = 128 + signal.SIGINT
_OUT_OF_MEMORY = (
    "out of memory; give a lower --memory or fewer --threads. A model that is read must fit whole, unless it is in one"
    " of KenLM's formats"
)
_FOR_OUR_LIBRARIES = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # Arrow's own allocator keeps some 100 MB more.
    "OPENBLAS_NUM_THREADS": "1",  # NumPy would start a thread for each core, which spin for a while and are never used.
}


class _Commands(Group):
    def invoke(self, ctx: Any) -> Any:
        """Runs a command. This is the one place where expected failures become a line and an exit status."""
        log, handler = logging.getLogger("ngramdb"), MessageHandler()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # The reader has all that it wants, as after `| head`.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(0) from None
        except KeyboardInterrupt:
            say("interrupted")
            raise typer.Exit(_INTERRUPTED) from None
        except (NgramDBError, OSError, MemoryError) as error:
            say(f"error: {_OUT_OF_MEMORY if isinstance(error, MemoryError) else error}")
            raise typer.Exit(1) from None
        finally:
            log.removeHandler(handler)


def _with_our_help(topic: typer.Typer) -> typer.Typer:
    for command in topic.registered_commands:
        command.cls = Command
    return topic


app = typer.Typer(
    name="ngramdb",
    cls=_Commands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"max_content_width": 120},
)
for topic in (adding, text, questions, inspecting, changing, writing_out, models, ngram_count, ngram, scripts):
    app.add_typer(_with_our_help(topic.app))
app.add_typer(_with_our_help(model_tools.app), name="model", cls=Group)
app.add_typer(_with_our_help(kenlm_programs.app), name="kenlm", cls=Group)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ngramdb {__version__}")
        raise typer.Exit


@app.callback()
def _ngramdb(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """N-gram counts that live in one SQLite file.

    \b
    Example:
      ngramdb count monday.txt.gz
      ngramdb get "in the beginning"
    """


class _NoNeedlessImports:
    """Blocks pandas and SciPy, which Arrow and Numba would load only to offer features that we do not use."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(name)


def main() -> None:
    """Sets up what only the owner of the process may, and runs the command."""
    sys.meta_path.insert(0, _NoNeedlessImports)
    for name, value in _FOR_OUR_LIBRARIES.items():
        if name not in os.environ:
            os.putenv(name, value)  # Commands in file names are given `os.environ`, which stays as it was.
    for ending in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(ending) == signal.SIG_DFL:  # Not under nohup.
            signal.signal(ending, signal.default_int_handler)
    gc.set_threshold(500_000)  # Collecting while libraries load, and at exit, takes a third of a short command's time.
    try:
        app(prog_name="ngramdb", windows_expand_args=False)  # Or the word "?" would become the names of files.
    finally:
        gc.freeze()
