"""srilm-tools and kenlm-tools: a script for each of the programs that we stand in for."""

import os
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from ngramdb.base.errors import RefusedError, explaining_os_errors
from ngramdb.commands.display import say
from ngramdb.files.opening import open_output
from ngramdb.stand_ins.kenlm.programs import PROGRAMS as KENLM_PROGRAMS

app = Typer()
Folder = Annotated[Path, Argument(metavar="DIR", help="It is made if need be.")]

_SRILM_PROGRAMS = ("ngram-count", "ngram", "compute-best-mix", "change-lm-vocab")


@app.command("srilm-tools")
def srilm_tools(folder: Folder) -> None:
    """Write scripts that stand in for SRILM's programs.

    They are ngram-count, ngram, compute-best-mix and change-lm-vocab. Each names this Python by its full path, so it
    works whatever a recipe does to PATH.

    \b
    Example:
      ngramdb srilm-tools tools/srilm/bin
    """
    _write(folder, "srilm-tools", _scripts(_SRILM_PROGRAMS, "ngramdb"))
    say(f"wrote {', '.join(_SRILM_PROGRAMS)}; put {folder.resolve()} first in PATH")


@app.command("kenlm-tools")
def kenlm_tools(folder: Folder) -> None:
    """Write stand-ins for KenLM's programs and module.

    They are lmplz, build_binary, query, filter and kenlm.py. Each program names this Python by its full path, so it
    works whatever a recipe does to PATH.

    \b
    Example:
      ngramdb kenlm-tools kenlm/build/bin
    """
    files = _scripts(KENLM_PROGRAMS, "ngramdb kenlm") | {"kenlm.py": ("", "from ngramdb.kenlm import *\n")}
    _write(folder, "kenlm-tools", files)
    say(f"wrote {', '.join(files)}; put {folder.resolve()} first in PATH, and in PYTHONPATH")


def _scripts(programs: Iterable[str], command: str) -> dict[str, tuple[str, str]]:
    # With -P, no file in a recipe's folder is taken for a module.
    python = f"{shlex.quote(sys.executable)} -P"
    return {name: ("#!/bin/sh\n", f'exec {python} -m {command} {name} "$@"\n') for name in programs}


def _write(folder: Path, maker: str, files: dict[str, tuple[str, str]]) -> None:
    """Writes each file's first line, a mark, and its body. A file without the mark is never replaced."""
    heads = {name: f"{first_line}# Written by 'ngramdb {maker}'.\n".encode() for name, (first_line, _) in files.items()}
    with explaining_os_errors(f"write the scripts in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        for name, head in heads.items():
            if (path := folder / name).exists() and not path.read_bytes().startswith(head):
                raise RefusedError(f"{path} is another program; remove it, or choose another folder")
        for name, (first_line, body) in files.items():
            with open_output(folder / name) as script:
                script.write(heads[name] + os.fsencode(body))
            if first_line:
                (folder / name).chmod(0o755)
