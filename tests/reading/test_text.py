"""Text as users have it."""

import gzip
import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import write
from ngramdb import InputError, NgramStore, TextReader

AS_PEOPLE_SAVE = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": lambda text: text.rstrip("\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \t\n"),
    "trailing space": lambda text: text.replace("\n", " \n"),
}
FILES = {
    "text": "a colour\n[X]b é\n",
    "vocab": "a\ncolor\n[X]\né\n",
    "aliases": "colour color\nhue color\n",
    "tokens": "[X]\n[Y]\n",
    "symbols": "a 1\nb 2\n",
    "ids": "u1 1 2\nu2 2\n",
    "ark": "u1 a b\nu2\nu3 c\n",
    "one": "a b\n",
    "scp": "u1 one\nu2 one\n",
    "json": '{"text": "a b"}\n{"text": "c"}\n',
    "counts": "a 2\na b 1\n",
    "arpa": "\\data\\\nngram 1=3\n\n\\1-grams:\n-99\t<s>\n-0.3\ta\n-0.3\t</s>\n\n\\end\\\n",
}
READING_COMMANDS = [
    ["split", "text", "--vocab", "vocab", "--aliases", "aliases", "--tokens", "tokens"],
    ["split", "ark:ids", "--symbols", "symbols", "--json"],
    ["split", "ark:ark", "ark,p:ark", "scp:scp", "--json"],
    ["split", "json", "--field", "text"],
    ["ngram-count", "-read", "counts"],
    ["ppl", "arpa", "text"],
]


@pytest.mark.parametrize("command", READING_COMMANDS, ids=lambda command: command[1])
@pytest.mark.parametrize("style", AS_PEOPLE_SAVE)
def test_every_kind_of_file_as_people_save_it(run, command, style):
    for name, text in FILES.items():
        write(name, text)
    clean = run(*command).stdout
    for name, text in FILES.items():
        write(name, text if name == "one" and style == "blank lines" else AS_PEOPLE_SAVE[style](text))
    assert run(*command).stdout == clean != ""


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_other_encodings_are_named_not_guessed(run, encoding):
    write("a.txt", "plain\ncafé\n".encode(encoding)), write("v.txt", "café\n".encode(encoding))
    message = run.fails("count", "a.txt")
    assert f"a.txt, line {1 if encoding == 'utf-16' else 2}" in message
    assert "--encoding" in message
    assert run("split", "a.txt", "--encoding", encoding, "--vocab", "v.txt").stdout == "<unk>\ncafé\n"


def test_a_nul_and_an_unknown_encoding(run):
    assert "a.txt, line 2" in run.fails("count", write("a.txt", "a\rb\0\n"))
    assert "not an encoding" in run.fails("count", "a.txt", "--encoding", "rot13")


@pytest.mark.parametrize(
    ("options", "text", "words"),
    [
        ({}, "cafe\u0301\xa0x\u3000y\u2028z\ufeff", ["café", "x", "y", "z"]),
        ({}, "<s>a<unk>b</s>", ["<s>", "a", "<unk>", "b", "</s>"]),
        ({"verbatim": True}, "e\u0301\xa0x <s>a\x0cb", ["e\u0301\xa0x", "<s>a", "b"]),
        ({"lower": True}, "ΟΔΟΣ İ J\u030c", ["οδος", "i\u0307", "ǰ"]),
        ({"lower": True, "verbatim": True, "unk": "<UNK>"}, "A <UNK>", ["a", "<UNK>"]),
        ({"lower": True, "unk": "UNK"}, "DRUNK UNK", ["drunk", "UNK"]),
        ({"lower": True, "tokens": ["[CLS]"]}, "[CLS]Hello [cls]X", ["[CLS]", "hello", "[cls]x"]),
        ({"lower": True, "tokens": ["New York"]}, "In New \xa0York, New_York", ["in", "New_York", ",", "New_York"]),
        (
            {"chars": True, "tokens": ["喜欢", "一起"]},
            "我喜欢你 一起玩<unk>",
            ["我", "喜欢", "你", "一起", "玩", "<unk>"],
        ),
        ({"chars": True}, "e\u0301a", ["é", "a"]),
    ],
)
def test_splitting(options, text, words):
    assert TextReader(**options).split(text) == words
    with NgramStore(order=30, sos=False, eos=False, **options) as store:
        store.count_files(write("a.txt", text))
    with NgramStore() as store:
        assert store[text] == store[words] == store.get_many([text])[0] == store.get_many([words])[0] == 1
        assert list(store.reader.sentences("a.txt")) == [("1", words)]


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from([*"aB é\t\xa0Σ語\ufeff", "\u0301", "<s>", "[X]", "a B", "UNK"])).map("".join)),
    st.fixed_dictionaries(
        {name: st.booleans() for name in ("lower", "chars", "verbatim")}
        | {"tokens": st.sampled_from([[], ["[X]"], ["a B", "é"]]), "unk": st.sampled_from(["<unk>", "UNK"])}
    ),
    reference.memories,
)
def test_bulk_text_is_split_as_one_query_is(lines, options, memory):
    with reference.new_store(memory=memory, **options) as store:
        store.count_files(write("a.txt", "\n" + "\n".join(lines)))
        assert dict(store) == reference.count([store.reader.split(line) for line in lines], 3)


def test_a_tuple_is_never_split_again():
    with NgramStore(chars=True, lower=True) as store:
        store.count_sentences([["AB", "c"]])
        assert (store["Ab", "c"], store["ab c"]) == (1, 0)


def test_a_folder_is_read_in_sorted_order(run):
    write("d/b.txt", "3"), write("d/a/z.txt.gz", gzip.compress(b"2")), write("d/a/y", "1"), write("d/.DS_Store", b"\0")
    result = run("split", "d")
    assert result.stdout == "1\n2\n3\n"
    assert ".DS_Store: left out" in result.stderr
    os.symlink("..", "d/a/up")
    assert "link" in run.fails("split", "d")


def test_a_file_name_need_not_be_utf8(store):
    name = os.fsdecode(b"caf\xe9.txt")
    for _ in range(2):
        store.count_files(write(name, "a"))
    assert store["a"] == 1


def test_json_lines(run):
    records = [{"id": 1, "text": "a é\nb\r\nc"}, {"text": "", "id": "mixed"}, {"meta": {"text": 1}, "text": '"d"'}]
    write("a.jsonl", "\n\n".join(map(json.dumps, records)))
    assert run("split", "a.jsonl", "--field", "text").stdout == 'a é\nb\nc\n"d"\n'
    for name in "a.jsonl", write("c4.JSON.gz", gzip.compress(b"{}")):
        assert "--field" in run.fails("count", name)
    odd_fields = '{"text": "a", "title": "\\udc00", "x": NaN, "y": 1e999}'
    assert run("split", "-", "--field", "text", stdin=odd_fields).stdout == "a\n"


@pytest.mark.parametrize("bad", ['{"text": 1}', "{}", '{"text": "a"', "[]", '{"text": "\\u0000"}', "null"])
def test_a_bad_record_names_its_line(store, bad):
    with pytest.raises(InputError, match=r"a\.jsonl, line 3"):
        store.count_files(write("a.jsonl", f'{{"text": "a\\nb"}}\n\n{bad}\n{{"text": "c"}}\n'), field="text")


def test_split_by_a_stores_settings_leaves_its_input_alone(run):
    run("count", write("a.txt", "Ab\n"), "--lower", "--chars")
    assert run("split", "a.txt", "--db", "ngrams.db").stdout == "a b\n"
    assert run("split", "a.txt").stdout == "Ab\n"
    assert "verbatim = no" in run.fails("split", "a.txt", "--db", "ngrams.db", "--verbatim")
    for output in "./a.txt", "ark:a.txt":
        assert "also an input" in run.fails("split", "a.txt", "-o", output)
    for indirect in ".", "scp:" + write("list.scp", "u a.txt"):
        assert "also an input" in run.fails("split", indirect, "-o", "a.txt")
    assert Path("a.txt").read_text() == "Ab\n"
