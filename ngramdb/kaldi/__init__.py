"""Kaldi's input and output: extended filenames, objects on streams, and `ark` and `scp` tables."""

from ngramdb.files.opening import open_input, open_output
from ngramdb.kaldi.holders import FloatHolder, Holder, Int32Holder, Int32VectorHolder, MatrixHolder, TokenVectorHolder
from ngramdb.kaldi.objects import InputStream, KaldiObject, read_object, write_object
from ngramdb.kaldi.tables import RandomAccessTableReader, SequentialTableReader, TableWriter

__all__ = [
    "FloatHolder",
    "Holder",
    "InputStream",
    "Int32Holder",
    "Int32VectorHolder",
    "KaldiObject",
    "MatrixHolder",
    "RandomAccessTableReader",
    "SequentialTableReader",
    "TableWriter",
    "TokenVectorHolder",
    "open_input",
    "open_output",
    "read_object",
    "write_object",
]
