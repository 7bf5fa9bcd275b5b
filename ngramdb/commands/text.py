"""split: text as `count` sees it."""

from dataclasses import replace
from typing import Annotated

from typer import BadParameter, Option, Typer

from ngramdb.base.settings import Name
from ngramdb.commands import options as opt
from ngramdb.commands.output import data_output, write_rows
from ngramdb.commands.text_flags import TextFlags, with_text_flags
from ngramdb.files.names import is_specifier
lazy from ngramdb.text.reader import TextReader

app = Typer()
SettingsFrom = Annotated[str | None, Option("--db", metavar="PATH", help="Read text by this store's settings.")]


@app.command()
@with_text_flags
def split(
    text: TextFlags,
    inputs: opt.Inputs,
    db: SettingsFrom = None,
    output: Annotated[str, opt.file_option("-o", "--output", help="Write here; a wspecifier keeps the keys.")] = "-",
    to_ids: Annotated[str | None, opt.file_option("--to-ids", help="Write the ids of this symbol table.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Show the sentences and words that count would see.

    \b
    Example:
      ngramdb split --lower ark:data/train/text --to-ids words.txt -o ark,t:text.int
    """
    reader, used_files = reader_for(text, db)
    used_files += [*inputs, *filter(None, [to_ids])]
    if is_specifier(output):
        if as_json:
            raise BadParameter("--json does not go with a Kaldi table for the output")
        reader.write_table(inputs, output, to_ids=to_ids, protect=used_files, **text.reading())
        return
    with data_output(output, inputs=used_files) as stream:
        if as_json:
            write_rows(stream, ["key", "words"], reader.sentences(inputs, to_ids=to_ids, **text.reading()), as_json)
        else:
            reader.write_text(inputs, stream, to_ids=to_ids, **text.reading())


def reader_for(text: TextFlags, db: str | None) -> tuple[TextReader, list[Name]]:
    """A reader by the flags or by a store, and the files that these name."""
    if db is None:
        return TextReader(**text.settings()), [*text.files()]
    with opt.open_store(db) as store:
        return TextReader(store.settings, **text.settings()), [*text.files(), *store.files]


def reader_for_a_model(text: TextFlags, db: str | None) -> tuple[TextReader, list[Name]]:
    """As `reader_for`, but verbatim unless the user says how to read: a model's words must be matched exactly."""
    says_how = db is not None or any(value is not None for value in text.settings().values())
    return reader_for(text if says_how else replace(text, verbatim=True), db)
