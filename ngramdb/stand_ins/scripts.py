"""srilm-tools: a script for each of SRILM's programs."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from ngramdb.base.errors import RefusedError, explaining_os_errors
from ngramdb.commands.display import say
from ngramdb.files.opening import open_output

app = Typer()

_PROGRAMS = ("ngram-count", "ngram", "compute-best-mix", "change-lm-vocab")
_HEAD = b"#!/bin/sh\n# Written by 'ngramdb srilm-tools'.\n"


@app.command("srilm-tools")
def srilm_tools(folder: Annotated[Path, Argument(metavar="DIR", help="It is made if need be.")]) -> None:
    """Write scripts that stand in for SRILM's programs.

    They are ngram-count, ngram, compute-best-mix and change-lm-vocab. Each names this Python by its full path, so it
    works whatever a recipe does to PATH.

    \b
    Example:
      ngramdb srilm-tools tools/srilm/bin
    """
    with explaining_os_errors(f"write the scripts in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        for path in (folder / name for name in _PROGRAMS):
            if path.exists() and not path.read_bytes().startswith(_HEAD):
                raise RefusedError(f"{path} is another program; remove it, or choose another folder")
        for name in _PROGRAMS:
            with open_output(folder / name) as script:
                # With -P, no file in a recipe's folder is taken for a module.
                script.write(_HEAD + os.fsencode(f'exec {shlex.quote(sys.executable)} -P -m ngramdb {name} "$@"\n'))
            (folder / name).chmod(0o755)
    say(f"wrote {', '.join(_PROGRAMS)}; put {folder.resolve()} first in PATH")
