"""Columns of text and tables of counts, as people save them."""

import csv
import gzip
import io
import itertools
import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from helpers import reference
from helpers.processes import finished
from helpers.reference import assert_holds, exported, new_store, scratch, write
from ngramdb import InputError, NgramStore, RefusedError
from ngramdb.text.tables.delimited import BrokenQuoteError, cut_into_cells

TEXTS = ["a, b; c", 'say "é"', "two\nlines", "", "last"]
SENTENCES = [line.split() for text in TEXTS for line in text.split("\n")]


def saved(rows, **dialect):
    csv.writer(stream := io.StringIO(), **dialect).writerows(rows)
    return stream.getvalue()


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(stream := io.BytesIO())
    return stream.getvalue()


ROWS = [["id", "text", "more"], *([number, text, "x"] for number, text in enumerate(TEXTS))]
TABLES = {
    "plain.csv": saved(ROWS),
    "semicolons.csv": saved(ROWS, delimiter=";"),
    "excel.CSV": saved(ROWS, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "title.csv": "Text\nsep=,\nMy text, with a comma,\n\n" + saved(ROWS) + ",,\n",
    "capitals.csv": saved(ROWS).replace("text", " TEXT", 1),
    "joined.csv": saved(ROWS[:3]) + saved([ROWS[0], *ROWS[3:]]),
    "joined from excel.csv": "".join(
        "\ufeff" + saved(own, quoting=csv.QUOTE_ALL) for own in (ROWS[:3], [ROWS[0], *ROWS[3:]])
    ),
    "wrapped header.csv": saved([["long\nid", "text", "and\nmore"], *ROWS[1:]]),
    "title with a comma.csv": "Reviews, 2020\n" + saved(row[:2] for row in ROWS),
    "title that names the column.csv": "Survey, text, 2024\n\n" + saved(ROWS),
    "two headers.csv": "Details,,More\n" + saved(ROWS),
    "one column.csv": saved([row[1]] for row in ROWS),
    "one column with semicolons.csv": saved(([row[1]] for row in ROWS), delimiter=";"),
    "quoted.tsv": saved(ROWS, delimiter="\t"),
    "quoted with bars.csv": saved(ROWS, delimiter="|"),
    "joined in capitals.csv": saved([*ROWS[:3], ["ID", "Text", "More"], *ROWS[3:]]),
    "nulls.jsonl": "".join(json.dumps({"Text": text or None}) + "\n" for text in TEXTS),
    "mixed.jsonl": "".join(json.dumps({["text", "TEXT"][at % 2]: text}) + "\n" for at, text in enumerate(TEXTS)),
    "unnamed": saved(ROWS),
    "packed.tsv.gz": gzip.compress(saved(ROWS, delimiter="\t").encode()),
    "nulls.parquet": parquet(id=range(6), Text=[*TEXTS, None]),
    "categories.parquet": parquet(text=pl.Series(TEXTS, dtype=pl.Categorical)),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_column_of_text(store, name):
    store.count_files(write(name, TABLES[name]), field="text")
    assert store.count_files(name, field="TEXT").sentences == 0
    assert_holds(store, SENTENCES)
    store.uncount(name)
    assert_holds(store, [])


@given(st.lists(st.text('aé,"\n', max_size=12).map("{}\n".format), max_size=6), st.booleans())
@example(['"a\n', "\n", "\n", '",""""\n', 'a""\n'], True)
def test_cells_are_cut_as_the_csv_module_cuts_them(blocks, has_quotes):
    quoting = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
    reader, line, expected = csv.reader(io.StringIO("".join(blocks)), strict=True, quoting=quoting), 1, []
    try:
        for row in reader:
            expected.append((line, row or [""]))
            line = reader.line_num + 1
    except csv.Error:
        expected.append(line)
    found = []
    try:
        for cells in cut_into_cells(map(str.encode, blocks), ",", 1, has_quotes=has_quotes):
            for line, first, width in zip(cells.lines[:-1], cells.firsts, cells.widths, strict=True):
                found.append((line, cells.at(np.arange(first, first + width)).to_pylist()))
    except BrokenQuoteError as error:
        found.append(error.line)
    assert found == expected


@given(st.lists(st.sampled_from(["text", "count", "0", "12", *',;\t "\n\n\ufeff']), max_size=25).map("".join))
def test_any_table_is_read_or_refused(content):
    with new_store() as store, scratch() as folder:
        store.count_sentences([])
        table = write(folder / "a.csv", content)
        with suppress(InputError):
            store.count_files(table, field="text")
            store.uncount(table, field="text")
        assert_holds(store, [])
        for layout in "ngram,count", "count,ngram", "-,ngram,count":
            with suppress(InputError):
                store.import_files(table, columns=layout, again=True)


@pytest.mark.parametrize("delimiter", "\t|")
def test_a_file_that_quotes_nothing(store, delimiter):
    store.count_files(write("a.tsv", 'id;text\n1;"open\n2;shut" and "so"\n'.replace(";", delimiter)), field="text")
    assert_holds(store, [['"open'], ['shut"', "and", '"so"']])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", 'id,text\n1,a\n2,"never closed\n3,b\n', 'line 3: a cell starts with "'),
        ("a.csv", "id,text\n1,a, b\n", "line 2: the row has 3 cells"),
        ("a.csv", 'id,text\n1,"a\nb"\nc\n', "line 4: the row has 1 cell,"),
        ("a.csv", "id,body\n1,a\n", "no column named 'text'; its columns are 'id', 'body'"),
        ("a.csv", "id,body\n1,a\n2,text\n3,b\n", "no column named 'text'"),
        ("a.tsv", '"id"\t"text"\n"1"\t"a \\"b\\""\n', 'line 2: a cell starts with "'),
        ("a.csv", "word\na\ntext\nb\n", "no column named 'text'"),
        ("a.csv", "text,text\n1,a\n", "several columns"),
        ("a.csv", b"id,text\n1,\xe9\n", "line 2: the text is not utf-8"),
        ("a.parquet", parquet(text=[1]), "int64"),
        ("a.parquet", parquet(text=["a", "b\0"]), "row 2"),
        ("a.parquet", parquet(text=TEXTS)[:-9], "cannot read a.parquet"),
        ("a.csv", "id,text,note\n1,Hello, world,\n", "line 2: the row has 4 cells"),
        ("a.csv", "id,text\n1,a\ntext,id\nb,2\n", "line 3: the header comes again, with its columns in another"),
        ("a.csv", 'id,text\n1,a\n\ufeff"Text",id\nb,2\n', "line 3: the header comes again"),
        ("a.jsonl", '{"text": "a"}\n{"body": "b"}\n', "line 2: the record has no text"),
        ("a.parquet", parquet(text=[["a"]]), "list"),
    ],
    ids=range(17),
)
def test_a_bad_table(run, name, content, cause):
    assert cause in run.fails("count", write(name, content), "--field", "text")


def parquet_with_bad_bytes():
    pq.write_table(pa.table({"text": pa.array([b"a", b"b\xff"]).view(pa.string()), "n": [1, 1]}), data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.jsonl", '{"text": "a"}\n{"text": "b\\ud83d"}\n'), ("a.parquet", parquet_with_bad_bytes())],
    ids=["JSON", "Parquet"],
)
def test_text_that_is_not_unicode(run, name, content):
    arguments = [write(name, content), "--field", "text"]
    assert " 2: the text is not" in run.fails("count", *arguments)
    assert "1 of 2" in run.fails("count", write("b.csv", "text\nc\n"), *arguments, "--keep-going")
    assert run.counts()["c"] == 1
    assert run("split", *arguments, "--errors", "replace").stdout == "a\nb\ufffd\n"
    assert run("split", *arguments, "--errors", "ignore").stdout == "a\nb\n"


@pytest.mark.slow
def test_a_refused_parquet_file_never_aborts_the_process():
    write("a.parquet", parquet(text=[["a"] * 9] * 50_000))
    results = [finished("count", "a.parquet", "--field", "text") for _ in range(12)]
    assert {(result.returncode, result.stderr.count(b"\n")) for result in results} == {(1, 1)}


def test_a_quote_that_is_never_closed_does_not_fill_the_memory(run):
    lines = itertools.chain([b'1,"open\n'], itertools.repeat(b"2,more\n" * 2**19))
    with pytest.raises(BrokenQuoteError):
        list(cut_into_cells(lines, ",", 1, has_quotes=True))
    table = write("a.csv", 'id,text\n1,"open\n' + "2,more\n" * 2**23)
    assert 'line 2: a cell starts with " and has not ended within the limit of 32 MiB' in run.fails(
        "count", table, "--field", "text"
    )


def test_a_folder_from_spark(run):
    for name in "part-0.parquet", "_temporary/0/part-0.parquet", "_metadata", "_posts/part-1.parquet":
        write(f"out/{name}", parquet(text=[name.split("/")[0]]))
    write("out/_SUCCESS", "")
    assert run("count", "out", "--field", "text", "--order", 1).stderr.count("left out") == 3
    assert run.counts() == {"<s>": 2, "</s>": 2, "part-0.parquet": 1, "_posts": 1}


TWO_FIELDS = {
    "d.csv": "title,body\nT1,b1\nT2,b2\n",
    "d.jsonl": '{"title": "T1", "body": "b1"}\n{"title": "T2", "body": "b2"}\n',
    "d.parquet": parquet(title=["T1", "T2"], body=["b1", "b2"]),
}


@pytest.mark.parametrize("keep_text", [False, True])
@pytest.mark.parametrize("name", TWO_FIELDS)
def test_each_field_is_a_source_of_its_own(run, name, keep_text):
    table, both = write(f"folder/{name}", TWO_FIELDS[name]), ["--field", "title", "--field", "body"]
    titles, bodies, store = [["T1"], ["T2"]], [["b1"], ["b2"]], NgramStore(keep_text=keep_text)
    assert run("split", table, *both).stdout.split() == ["T1", "b1", "T2", "b2"]
    store.count_files(table, field="body")
    assert "field 'body': already in the store" in run("count", table, *both).stderr
    assert_holds(store, titles + bodies)
    run("uncount", "folder", "--field", "title")
    assert_holds(store, bodies)
    run("count", "folder", *both)
    run("uncount", table)
    assert_holds(store, [])
    run("count", "-", *both, stdin=TWO_FIELDS[name])
    assert_holds(store, titles + bodies)
    run("uncount", "-", stdin=TWO_FIELDS[name])
    assert_holds(store, [])


def test_a_table_with_only_a_header_has_no_text(store):
    assert store.count_files([write("a.csv", "id,text\n"), write("a.tsv", "id\ttext")], field="text").sentences == 0


def test_stray_quotes_that_pair_up_across_rows(run):
    run("import", write("a", '1\t"\t50\n2\tthe\t40\n3\t12"\t2\n'), "--columns=-,ngram,count")
    assert run.counts() == {'"': 50, "the": 40, '12"': 2}


@pytest.mark.parametrize(
    "texts",
    [
        ["the", "of", "text", "b", "c", "d", "e"],
        ["fine boats", "send a letter, text, or call", "red, white, blue", "one, two, three"],
        ["first line\nname\tvalue", "c"],
    ],
)
@pytest.mark.parametrize("options", [{}, {"index": False}, {"sep": "\t"}, {"sep": "\t", "index": False}])
def test_rows_that_look_like_a_header_or_like_two_rows(store, texts, options):
    pd.DataFrame({"text": texts}).to_csv("table", **options)
    store.count_files("table", field="text")
    assert_holds(store, [line.split() for text in texts for line in text.split("\n")])


def test_new_rows_that_change_how_the_old_ones_are_read(run):
    old = 'id\ttext\n1\t"Yes"\n2\tno\n'
    run("count", write("a.tsv", old), "--field", "text", "--order", 1)
    assert "uncount it" in run.fails("count", write("a.tsv", old + '3\t"Hi" there\n'), "--field", "text")
    run("uncount", "a.tsv", "--field", "text")
    run("count", "a.tsv", "--field", "text")
    assert run.counts() == {'"Yes"': 1, "no": 1, '"Hi"': 1, "there": 1, "<s>": 3, "</s>": 3}


def test_a_row_of_one_column_that_looks_like_a_header(run):
    rows = "Great phone\nBad battery\nHonest, review\nFast, cheap\n"
    assert run("split", write("a.csv", "review\n" + rows), "--field", "review").stdout == rows


@pytest.mark.parametrize("keep_text", [False, True])
@pytest.mark.parametrize("save", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_a_table_that_is_written_again_has_changed(save, keep_text):
    lines = reference.prose(400)
    table = pl.DataFrame({"text": list(map(" ".join, lines))})
    with NgramStore(keep_text=keep_text) as store:
        save(table[:190], "table")
        store.count_files("table", field="text")
        save(table[:200].with_row_index(), "table")
        with pytest.raises(RefusedError, match="has changed"):
            store.count_files("table", field="text")
        store.count_files("table", field="text", if_changed="replace" if keep_text else "skip")
        save(table[200:], "table")
        store.count_files("table", field="text", if_changed="add")
        assert_holds(store, lines if keep_text else lines[:190] + lines[200:])


def test_a_table_without_a_field_is_refused_with_its_columns(run):
    for name in "semicolons.csv", "packed.tsv.gz", "nulls.parquet":
        assert "'id', 'text'" in run.fails("count", write(name, TABLES[name])).lower()
    run("count", "semicolons.csv", "--as-is")
    run("count", write("weighted.tsv", "2\ta b\n"), "--weights", "first")
    assert run("split", "-", "--field", "text", stdin=TABLES["nulls.parquet"]).stdout.startswith("a, b; c\n")


@given(st.lists(st.integers(0, len(saved(ROWS))), max_size=4), st.booleans(), reference.memories)
def test_a_table_that_grows(ends, keep_text, memory):
    with new_store(keep_text=keep_text, memory=memory) as store, scratch() as folder:
        for run, end in enumerate([*sorted(ends), None]):
            table = write(folder / "a.csv", saved(ROWS)[:end])
            store.count_files(table, field="text", keep_going=True, errors=["strict", "replace"][run % 2])
        assert_holds(store, SENTENCES)
        store.uncount(table, field="text")
        assert_holds(store, [])


@pytest.mark.parametrize("column", [pa.array, pd.Series, pl.Series, lambda own: pd.Series(own, dtype=object)])
def test_a_column_from_a_program(store, column):
    store.count_sentences(column(["a b", None, "c"]), [1, 5, 1])
    store.count_sentences(column([["d"], None]))
    assert_holds(store, [["a", "b"], ["c"], ["d"]])
    for table in pl.DataFrame({"a": ["b"]}), pd.DataFrame({"a": ["b", 1]}), pa.table({"a": ["b"]}):
        with pytest.raises(InputError, match="one column"):
            store.count_sentences(table)


COUNTS = {("the",): 7, ("the", "1,2"): 3}


@pytest.mark.parametrize(
    ("layout", "content"),
    [
        ("count,ngram", "      7 the\n      9 \n      3 the 1,2\n"),
        ("ngram,count", 'Counts\nngram,frequency\nthe,7\n"the 1,2",3\n'),
        ("ngram,count", "\ufeffngram;count;share\r\nTHE;7;0,7\r\nthe 1,2;3;0,3\r\n"),
        ("ngram,ngram,count", "the\t\t7\nthe\t1,2\t3\n"),
        ("ngram,-,count,-", "the\t1990\t5\t1\nthe\t1991\t2\t1\nthe 1,2\t1990\t3\t2\n"),
        ("ngram,years", "the\t1990,5,1\t1991,2,1\nthe 1,2\t1990,3,2\n"),
        ("ngram,count", '"the"\t"7"\n"the 1,2"\t"3"\n'),
        ("ngram,count", ',0\nthe,7\n"the 1,2",3\n'),
        ("ngram,count", "word\tFreq 1\nthe\t7\nthe 1,2\t3\n"),
        ("ngram,count", "word count\nthe 7\n\nthe  1,2 3 \n"),
        ("-,ngram,count", "1\tthe\t7\n2\tthe 1,2\t3\n"),
        (
            "-,count,-,ngram",
            "#Total No. of N-Gram Types: 2\n#Total No. of N-Gram Tokens: 10\n1\t7\t1\tthe\n2\t3\t1\tthe 1,2\n",
        ),
        ("ngram,-,count", "Type\tRank\tFreq\tRange\nthe\t1\t7\t1\nthe 1,2\t2\t3\t1\n"),
        ("-,ngram,count", ',0,1\n0,the,7\n1,"the 1,2",3\n'),
        ("-,ngram,count", '"word" "n"\n"1" "the" 7\n"2" "the 1,2" 3\n'),
        ("ngram,count", '"word" "n"\n"the" 7\n"the 1,2" 3\n'),
        ("ngram,count", '"the\n1,2",3\nthe,7\n'),
        ("ngram,count", 'word,count,note,k\nthe,7,"x\ny",1\n"the 1,2",3,,\n'),
        ("ngram,count", parquet(gram=["the", "the 1,2"], n=[7, 3])),
        ("count,ngram,-,-", "7 the at0 41\n3 the 1,2 nn1 9\n"),
        ("-,ngram,count,-", "rank word freq range\n1  the  7  41\n2  the 1,2  3  9\n"),
        ("ngram,count,-", 'the,7,200\n"the 1,2",3,100\n'),
    ],
    ids=range(22),
)
def test_count_tables(run, layout, content):
    run("import", write("table", content), f"--columns={layout}", "--lower")
    assert dict(NgramStore()) == COUNTS
    run("import", "table", f"--columns={layout}")
    assert dict(NgramStore()) == COUNTS


def test_a_count_table_that_grows_and_has_aliases(run):
    for content in "ngram,count\nthe,7\n", "ngram,count\nthe,7\nteh,3\n":
        run("import", write("a.csv", content), "--columns", "ngram,count", "--aliases", write("aliases", "teh the\n"))
    assert run.counts() == {"the": 10}


@pytest.mark.parametrize(
    ("layout", "content", "cause"),
    [
        ("word,count", "a,1\n", "no layout"),
        ("count,ngram", "a,b\n", "no line"),
        ("ngram,count", 'a,1\nb,"1,200"\n', "line 2: '1,200'"),
        ("ngram,count", "a,1\nb,1 200\nc,1\n", "line 2"),
        ("ngram,count", "a,1\nb 5,\nc,1\n", "line 2"),
        ("ngram,years", "a\t1990\n", "line 1"),
        ("ngram,count", "word,count\na,\nb,1\n", "line 2"),
        ("ngram,count", "a 2\nb 1\nTotal 3\n", "line 3: the row is the sum"),
        ("ngram,count", "word;count\na;12.000\n", "line 2: write the count without a point"),
        ("ngram,count", "a,\nb,1\n", "line 1"),
        ("ngram,count", "a 1\nb 1\n7\n", "line 3"),
        pytest.param("ngram,count", parquet(a=[["a"]], n=[1]), "not large_list", id="lists"),
        pytest.param("ngram,count", parquet(a=["a\0"], n=[1]), "row 1: the n-gram has a NUL", id="NUL"),
        ("ngram,count", "word,2019\na,1\n", "line 1: this may be a header"),
        ("ngram,count", "0,1\na,1\n", "line 1: this may be a header"),
        ("ngram,count", "word,count\nthe,many\na,5\n", "line 2: 'many'"),
        ("ngram,count", "word,count\nhello, world,7\na,5\n", "line 2: the row has 3 cells"),
        ("ngram,count", "word,count\na,1,200\nb,2,500\n", "line 2: the row has 3 cells"),
        ("ngram,count", "word\tcount\nthe\t12 500\nof\t8 300\nboat\t40\n", "line 2: '12 500'"),
        ("ngram,count", "a,2\nb,1\nTotal,3\n,\n", "line 3: the row is the sum"),
        ("ngram,count", "the,1,200\n", "line 1: 1,200 may be one count or two columns"),
        ("count,ngram,-,-", "9 a at0 4\n9 b 4\n", "line 2: the row does not have the columns"),
        ("ngram,count", "a,n/a\nb,1\n", "line 1"),
        ("ngram,count", "a\t1 200\nb\t1\nc\t1\n", "line 1"),
        ("ngram,count", "a,2\nb,1\nTotal,3\n", "line 3: the row is the sum"),
    ],
)
def test_a_bad_count_table(run, layout, content, cause):
    assert cause in run.fails("import", write("table", content), "--columns", layout)


ODD_WORDS = [
    "=1+1",
    "007",
    "1e5",
    "TRUE",
    "-a",
    '="x"',
    'a"b,;',
    "é",
    "\ufeff",
    "9" + '"&' * 200,
    "@a",
    "1/2",
    '1\\"+1',
]


@pytest.mark.parametrize("fractional", [False, True])
@pytest.mark.parametrize("table_format", ["csv", "parquet"])
@pytest.mark.slow
def test_an_exported_table_comes_back(table_format, fractional):
    with NgramStore(verbatim=True, fractional=fractional, memory=2**18) as store:
        store.count_sentences([ODD_WORDS, *reference.SAMPLE], [2.5 if fractional else 2] * 801)
        store.export("table", format=table_format)
        table = (pl.read_csv if table_format == "csv" else pl.read_parquet)("table")
        assert table.columns == ["n", "ngram", "count"]
        assert table.select("n", "count").rows() == [(len(words), count) for words, count in store]
        with NgramStore("back.db", fractional=fractional) as back:
            back.import_files("table", columns="-,ngram,count")
            assert exported(back) == exported(store)


def test_the_export_options(run):
    run("count", "-", stdin="a a 007")
    assert (
        run("export", "--format", "csv", "--only-order", 1).stdout
        == '\ufeffn,ngram,count\n1,"=""007""",1\n1,</s>,1\n1,<s>,1\n1,a,2\n'
    )
    assert pl.read_parquet(run("export", "--format", "parquet", "--min-count", 2).stdout_bytes).rows() == [(1, "a", 2)]
    assert pl.read_parquet(run("export", "--format", "parquet", "--min-count", 9).stdout_bytes).rows() == []


@pytest.mark.skipif(not shutil.which("ssconvert"), reason="Gnumeric is not on PATH")
def test_words_stay_text_in_a_spreadsheet():
    with NgramStore(verbatim=True, order=1, sos=False, eos=False) as store:
        store.count_sentences([ODD_WORDS])
        store.export("table.csv", format="csv")
    subprocess.run(["ssconvert", "--recalc", "table.csv", "shown.csv"], check=True, capture_output=True)
    assert {row[1] for row in csv.reader(Path("shown.csv").read_text().splitlines()[1:])} == set(ODD_WORDS)
