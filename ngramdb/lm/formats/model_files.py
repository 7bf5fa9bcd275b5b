"""Reads a model in whichever format its file has, and writes one in a chosen format."""

import io
import mmap
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Name, Permission
from ngramdb.files.names import display_name, parse_filename
from ngramdb.files.opening import naming_failures, open_input, peeked, read_chunks
from ngramdb.lm.columns import ModelColumns
from ngramdb.lm.formats.arpa_writer import write_arpa
from ngramdb.lm.formats.kenlm_layout import SIGNATURE
from ngramdb.lm.options import BinaryFormat
from ngramdb.lm.tables import BackoffTables
lazy from ngramdb.lm.formats.arpa_reader import read_arpa
lazy from ngramdb.lm.formats.kenlm_reader import KenlmModel
lazy from ngramdb.lm.formats.kenlm_writer import warn_of_a_high_order, write_kenlm


def read_model(
    name: Name, encoding: str, allow_commands: Permission, order: int, resources: Resources, *, is_literal: bool = False
) -> BackoffTables | KenlmModel:
    """Reads an ARPA or KenLM model, up to an order."""
    target, resources = parse_filename(name), resources.for_a_model()
    shown = target.name
    with open_input(target, allow_commands=allow_commands) as stream:
        head, chunks = peeked(read_chunks(stream, shown, resources.block_bytes), len(SIGNATURE))
        if not head.startswith(SIGNATURE):
            return read_arpa(chunks, shown, encoding, resources, order, is_literal=is_literal)
        with naming_failures(shown):
            return KenlmModel(_all_bytes(stream, len(head), chunks), shown, order)


def read_as_kenlm_does(name: Name) -> KenlmModel:
    """Maps a binary model, or makes one in memory from an ARPA file. So its values, flags and states are KenLM's."""
    model = read_model(name, "utf-8", False, MAX_ORDER, Resources(), is_literal=True)
    if isinstance(model, KenlmModel):
        return model
    write_kenlm(binary := io.BytesIO(), ModelColumns.of(model, Resources()), BinaryFormat())
    return KenlmModel(np.frombuffer(binary.getbuffer(), np.uint8), display_name(name))


def write_model(stream: BinaryIO, model: ModelColumns, binary_format: BinaryFormat | None) -> None:
    """Writes one of KenLM's formats, or else ARPA."""
    if binary_format is None:
        write_arpa(stream, model)
    else:
        write_kenlm(stream, model, binary_format)
        warn_of_a_high_order(model.order)


def _all_bytes(stream: BinaryIO, already_read: int, chunks: Iterator[bytes]) -> Array:
    """The stream's bytes. A plain file is mapped, so only what is needed is read, and processes share it."""
    if isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable():
        start = stream.tell() - already_read  # Now, as on Windows mapping a file moves its position.
        return np.frombuffer(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)[start:]
    data = bytearray()
    for chunk in chunks:
        data += chunk
    return np.frombuffer(data, np.uint8)
