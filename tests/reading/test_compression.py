"""A compressed input is read whole or refused."""

import io
import os
import random
from pathlib import Path

import pytest

from helpers import reference
from helpers.reference import text_of, write
from ngramdb import InputError, TextReader
from ngramdb.kaldi import open_input, open_output

SUFFIXES = [".gz", ".bz2", ".xz", ".zst"]
PARTS = [text_of(reference.zipfian(1000, seed)).encode() for seed in range(3)]


def compressed(data, suffix):
    with open_output(f"part{suffix}") as stream:
        stream.write(data)
    return Path(f"part{suffix}").read_bytes()


def text_in(data):
    stream = io.BytesIO()
    TextReader().write_text(write("input", data), stream)
    return stream.getvalue()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_flipped_bit_or_a_cut_in_a_later_stream(suffix):
    first, second, third = (compressed(part, suffix) for part in PARTS)
    assert text_in(first + second + third) == b"".join(PARTS)
    for at in [*range(24), *random.Random(0).sample(range(len(second)), 20), len(second) - 2]:
        flipped = second[:at] + bytes([second[at] ^ 4]) + second[at + 1 :]
        try:
            assert text_in(first + flipped + third) == b"".join(PARTS)  # Not every bit matters.
        except InputError as error:
            assert "input" in str(error)  # noqa: PT017
    for size in 1, 3, 20, len(second) - 1:
        with pytest.raises(InputError, match="input"):
            text_in(first + second[:size])


@pytest.mark.parametrize("padding", [4, 2**17])
def test_xz_may_have_padding_between_and_after_its_streams(padding):
    assert text_in(b"".join(compressed(part, ".xz") + bytes(padding) for part in PARTS)) == b"".join(PARTS)


def test_text_that_starts_like_bzip2():
    assert text_in(b"BZh9 is a word\n") == b"BZh9 is a word\n"


def test_zstd_that_starts_with_a_skippable_frame():
    assert text_in(b"\x50\x2a\x4d\x18\4\0\0\0note" + compressed(b"a b\n", ".zst")) == b"a b\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_empty_text_and_a_damaged_start(run, suffix):
    assert text_in(compressed(b"", suffix)) == b""
    assert f"cannot read a{suffix}" in run.fails("count", write(f"a{suffix}", b"?" + compressed(b"a", suffix)[1:]))
    assert not os.path.exists("ngrams.db")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_offsets_count_decompressed_bytes(suffix):
    whole = b"".join(PARTS)
    with open_input(write("input", b"".join(compressed(part, suffix) for part in PARTS)) + ":40000") as stream:
        assert (stream.tell(), stream.read(10)) == (40_000, whole[40_000:40_010])
        stream.seek(5)
        assert stream.read() == whole[5:]
