"""Whatever the bytes, each parser gives a result or our own error."""

import io
import os
import resource
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import reference
from helpers.processes import finished
from helpers.reference import new_store, write
from helpers.sample_models import SMALL_MODEL
from ngramdb import LanguageModel, NgramDBError, TextReader, kaldi
from ngramdb.files.names import ReadSpecifier, WriteSpecifier, parse_filename

COUNTS = reference.count([["a", "b", "é"], ["a"]], 3)
SCRAPS = [
    b"\0",
    b"\xff\xff",
    b"\n",
    b"\r",
    b" ",
    b"-",
    b"9" * 25,
    b"nan",
    b"\\",
    b"\xc0\0",
    b"\x80",
    b"\0B",
    b"]",
    b".",
]
fuzzing = settings(max_examples=settings().max_examples * 4)


@st.composite
def damaged(draw, *samples):
    data = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 3))):
        at, scrap = draw(st.integers(0, len(data))), draw(st.sampled_from(SCRAPS) | st.binary(max_size=3))
        data = data[:at] + scrap + data[at + draw(st.sampled_from([len(scrap)] * 4 + [0, 1, 4, 1000])) :]
    return data


def record(holder, binary):
    stream = io.BytesIO()
    holder.write(stream, binary)
    return (b"key " + b"\0B" * (binary and holder.marks_binary) + stream.getvalue()) * 2


@pytest.mark.parametrize("fractional", [False, True])
@pytest.mark.parametrize(
    "form", [reference.as_text, lambda counts: reference.as_binary(counts, 3)], ids=["text", "binary"]
)
@fuzzing
@given(data=st.data(), memory=st.sampled_from([2**15, 2**30]))
def test_count_files(fractional, form, data, memory):
    sample = form({key: value / 4 if fractional else value for key, value in COUNTS.items()})
    with new_store(fractional=fractional, memory=memory) as store:
        try:
            store.import_files(write("c", data.draw(damaged(sample))))
        except NgramDBError:
            assert not store.files[0].exists()
        else:
            assert store.check() == []


@fuzzing
@given(damaged(SMALL_MODEL.encode()))
def test_arpa_models(data):
    with suppress(NgramDBError):
        model = LanguageModel.load(write("m", data))
        assert np.isfinite(model.score("a b z q"))
        assert len(model.next_words("a b", 2)) <= 2


def binary_model(**layout):
    with reference.scratch() as folder:
        LanguageModel.load(write(folder / "m", SMALL_MODEL)).write(stream := io.BytesIO(), **layout)
    return stream.getvalue()


@pytest.mark.parametrize("layout", [{"format": "kenlm"}, {"format": "kenlm-trie"}, {"quantize": 2}], ids=str)
@fuzzing
@given(st.data())
def test_binary_models(layout, data):
    with suppress(NgramDBError):
        model = LanguageModel.load(write(os.urandom(4).hex(), data.draw(damaged(binary_model(**layout)))))
        assert np.isfinite([model.score("a b z q"), *model.score_many(["b b a"] * 600).logprob]).all()
        assert len(model.words) <= 6
        model.write(io.BytesIO())


@pytest.mark.parametrize(
    "holder",
    [
        kaldi.TokenVectorHolder(["a", "é"]),
        kaldi.Int32VectorHolder([1, 300]),
        kaldi.Int32Holder(5),
        kaldi.FloatHolder(1.5),
        kaldi.BoolHolder(True),
        kaldi.FloatVectorHolder([1, 2]),
        kaldi.Int32VectorVectorHolder([[1], [2, 3]]),
        kaldi.MatrixHolder(np.ones((2, 2), np.float32)),
    ],
    ids=lambda holder: type(holder).__name__,
)
@fuzzing
@given(data=st.data())
def test_archives_and_scripts(holder, data):
    samples = record(holder, True), record(holder, False), b"key \0BCM " + struct.pack("<ffii", 0, 1, 2, 1) + bytes(10)
    write("good", samples[0]), write("ark", data.draw(damaged(*samples)))
    write("scp", data.draw(damaged(b"a good:4\nb good:4[0:1,:]\n")))
    for specifier in "ark:ark", "scp:scp":
        with suppress(NgramDBError), kaldi.SequentialTableReader(specifier, type(holder)) as table:
            assert all(key.isprintable() or not key.isascii() for key, _ in table)


@pytest.mark.parametrize(
    ("sample", "options", "reading"),
    [
        ("a é <s>b\n", {"lower": True}, {}),
        ("2 a b\n1.5 c\n", {"fractional": True}, {"weights": "first"}),
        ('{"t": "a\\nb", "n": [1]}\n{"t": "\\u00e9"}\n', {"chars": True}, {"field": "t"}),
        ("a 1\nb 2\n", {"vocab": "fuzzed", "aliases": "fuzzed", "tokens": "fuzzed"}, {}),
        ("1 1\n2 2\n", {}, {"symbols": "fuzzed"}),
        ("a b\n", {}, {"encoding": "utf-16"}),
    ],
)
@fuzzing
@given(data=st.data())
def test_text_and_word_lists(sample, options, reading, data):
    write("fuzzed", data.draw(damaged(sample.encode(reading.get("encoding", "utf-8")))))
    with suppress(NgramDBError):
        for _, words in TextReader(**options).sentences("fuzzed", **reading):
            assert all(word.encode().split() == [word.encode()] for word in words)


@fuzzing
@given(st.lists(st.sampled_from(["ark", "scp", ",", ":", "|", " ", "t", "p", "-", "9", "/", "\0", "\n"])).map("".join))
def test_names(name):
    for parse in (
        ReadSpecifier.parse,
        WriteSpecifier.parse,
        parse_filename,
        lambda name: parse_filename(name, writing=True),
    ):
        with suppress(NgramDBError):
            assert parse(name) is not None


BINARY = b"SRILM_BINARY_COUNTS_001\nmaxorder "


@pytest.mark.parametrize(
    ("arguments", "data"),
    [
        (["import", "f"], BINARY + b"999999999\n.\n\0\2"),
        (["import", "f"], BINARY + b"1\n99999999999999 a\n.\n\0\2"),
        (["import", "f"], BINARY + b"2\n0 a\n.\n" + b"\xff" * 8),
        (["import", "f"], BINARY + b"2\n0 a\n.\n\0\x0e\0\0\0\1" + b"\xff" * 7 + b"\xfe"),
        (["import", "f"], BINARY + b"1\n0 a\n.\n\0\x0c" + b"\xff" * 8 + b"\0\1"),
        (["count", "ark:f", "--symbols", "/dev/null"], b"u \0B\4\xff\xff\xff\x7f"),
        (["ppl", "f", "/dev/null"], b"\\data\\\nngram 1=999999999999999999\n\\1-grams:\n-1 a\n\\end\\\n"),
        (["ppl", "f", "/dev/null"], b"\\data\\\nngram 1=1\n\\999999999-grams:\n-1 a\n\\end\\\n"),
    ],
    ids=range(8),
)
@pytest.mark.slow
def test_a_huge_declared_size_is_refused_under_a_cap(arguments, data):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30, 4 * 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    write("f", data)
    result = finished(*arguments, preexec_fn=cap)
    assert (result.returncode, result.stderr[:8], result.stderr.count(b"\n")) == (1, b"error: f", 1)
