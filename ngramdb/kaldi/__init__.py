"""Kaldi's input and output: extended filenames, objects on streams, and `ark` and `scp` tables."""

from ngramdb.files.opening import open_input, open_output
from ngramdb.kaldi.holders import (
    BoolHolder,
    FloatHolder,
    Holder,
    Int32Holder,
    Int32VectorHolder,
    Int32VectorVectorHolder,
    TokenVectorHolder,
    object_holder,
)
from ngramdb.kaldi.matrices import FloatVectorHolder, MatrixHolder
from ngramdb.kaldi.objects import InputStream, KaldiObject, read_object, write_object
from ngramdb.kaldi.tables import RandomAccessTableReader, SequentialTableReader, TableWriter

__all__ = [
    "BoolHolder",
    "FloatHolder",
    "FloatVectorHolder",
    "Holder",
    "InputStream",
    "Int32Holder",
    "Int32VectorHolder",
    "Int32VectorVectorHolder",
    "KaldiObject",
    "MatrixHolder",
    "RandomAccessTableReader",
    "SequentialTableReader",
    "TableWriter",
    "TokenVectorHolder",
    "object_holder",
    "open_input",
    "open_output",
    "read_object",
    "write_object",
]
