"""Reads a model in whichever format its file has, and writes one in a chosen format."""

import io
import mmap
from collections.abc import Iterator
from typing import BinaryIO, get_args

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import SettingsError, quoted
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Name, Permission
from ngramdb.files.names import parse_filename
from ngramdb.files.opening import naming_failures, open_input, peeked, read_chunks
from ngramdb.lm.columns import ModelColumns
from ngramdb.lm.formats.arpa_reader import read_arpa
from ngramdb.lm.formats.arpa_writer import write_arpa
from ngramdb.lm.formats.kenlm_layout import SIGNATURE
from ngramdb.lm.formats.kenlm_reader import KenlmModel
from ngramdb.lm.formats.kenlm_writer import write_kenlm
from ngramdb.lm.options import ModelFormat
from ngramdb.lm.tables import BackoffTables


def read_model(
    name: Name, encoding: str, allow_commands: Permission, order: int, resources: Resources
) -> BackoffTables | KenlmModel:
    """Reads an ARPA or KenLM model, up to an order."""
    target, resources = parse_filename(name), resources.for_a_model()
    shown = target.name
    with open_input(target, allow_commands=allow_commands) as stream:
        head, chunks = peeked(read_chunks(stream, shown, resources.block_bytes), len(SIGNATURE))
        if not head.startswith(SIGNATURE):
            return read_arpa(chunks, shown, encoding, resources, order)
        with naming_failures(shown):
            return KenlmModel(_all_bytes(stream, len(head), chunks), shown, order)


def write_model(stream: BinaryIO, model: ModelColumns, model_format: ModelFormat) -> None:
    if model_format not in get_args(ModelFormat):
        raise SettingsError(f"a model's format is arpa or kenlm, not {quoted(model_format)}")
    write = write_kenlm if model_format == "kenlm" else write_arpa
    write(stream, model)


def _all_bytes(stream: BinaryIO, already_read: int, chunks: Iterator[bytes]) -> Array:
    """The stream's bytes. A plain file is mapped, so only what is needed is read, and processes share it."""
    if isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable():
        start = stream.tell() - already_read  # Now, as on Windows mapping a file moves its position.
        return np.frombuffer(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)[start:]
    data = bytearray()
    for chunk in chunks:
        data += chunk
    return np.frombuffer(data, np.uint8)
