"""export: the command that writes the counts out. The rest of its group is in `models` and `model_tools`."""

import sys
from typing import Annotated

from typer import BadParameter, Option, Typer

from ngramdb.base.resources import DEFAULT_MEMORY
from ngramdb.base.settings import CountFormat
from ngramdb.commands import options as opt
from ngramdb.commands.output import data_output
from ngramdb.files.formats import count_format_for

app = Typer()


@app.command()
def export(
    db: opt.Db = opt.DEFAULT_DB,
    output: opt.Output = "-",
    count_format: Annotated[
        CountFormat | None,
        Option("--format", help="SRILM's formats, or a table.  [default: as the output is named, or text]"),
    ] = None,
    binary: Annotated[bool, Option("--binary", help="The same as --format binary.")] = False,
    only_order: Annotated[int | None, opt.order_option(help="Write only the n-grams of this order.")] = None,
    min_count: opt.MinCount = 0,
    memory: opt.Memory = DEFAULT_MEMORY,
    threads: opt.Threads = None,
) -> None:
    """Write the counts as an SRILM count file, or as a table.

    \b
    Example:
      ngramdb export --min-count 2 -o counts.txt.gz
    """
    if binary and count_format not in (None, "binary"):
        raise BadParameter(f"--binary does not go with --format {count_format}")
    count_format = count_format_for(output, count_format, binary=binary)
    shows_data = output == "-" and sys.stdout.isatty()
    with (
        opt.open_store(db, memory=memory, threads=threads, quiet=shows_data) as store,
        data_output(output, inputs=store.files) as stream,
    ):
        store.export(stream, format=count_format, only_order=only_order, min_count=min_count)
