import gzip
import os
import subprocess
import sys
from pathlib import Path

import kaldi_native_io as peer
import numpy as np
import pytest

from helpers.reference import exported, write
from ngramdb import InputError, NgramStore, RefusedError
from ngramdb.kaldi import (
    BoolHolder,
    FloatHolder,
    FloatVectorHolder,
    Int32Holder,
    Int32VectorHolder,
    Int32VectorVectorHolder,
    MatrixHolder,
    RandomAccessTableReader,
    SequentialTableReader,
    TableWriter,
    TokenVectorHolder,
    object_holder,
    open_input,
    open_output,
    read_object,
    write_object,
)

MATRIX = np.array([[1, 2], [3, 4]], np.float32)
TABLES = {
    "TokenVector": (TokenVectorHolder, {"u1": ["a", "é\xa0b"], "u2": []}),
    "Int32Vector": (Int32VectorHolder, {"u1": [1, -300, 2**31 - 1], "u2": []}),
    "Int32": (Int32Holder, {"u1": 5, "u2": -7}),
    "Float": (FloatHolder, {"u1": -1.5, "u2": 0.25}),
    "FloatMatrix": (MatrixHolder, {"u1": MATRIX / 8, "u2": np.ones((1, 3), np.float32)}),
    "FloatVector": (FloatVectorHolder, {"u1": MATRIX[0] / 8, "u2": np.ones(0, np.float32)}),
    "DoubleVector": (FloatVectorHolder, {"u1": np.array([0.5, -3]), "u2": np.ones(1)}),
    "Int32VectorVector": (Int32VectorVectorHolder, {"u1": [[1, -2], [], [3]], "u2": []}),
    "Bool": (BoolHolder, {"u1": True, "u2": False}),
}


def read(rspecifier, holder, **options):
    with SequentialTableReader(rspecifier, holder, **options) as table:
        return list(table)


def write_table(wspecifier, holder, values):
    with TableWriter(wspecifier, holder) as table:
        for key, value in values.items():
            table[key] = value


def plain(pairs):
    return {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in pairs}


@pytest.mark.parametrize(
    ("holder", "value", "text", "binary"),
    [
        (TokenVectorHolder, ["a", "b"], b"a b \n", b"a b \n"),
        (Int32VectorHolder, [1, 300], b"1 300 \n", b"\0B\4\2\0\0\0\4\1\0\0\0\4\x2c\1\0\0"),
        (Int32Holder, 5, b"5 \n", b"\0B\4\5\0\0\0"),
        (FloatHolder, -1.5, b"-1.5 \n", b"\0B\4\0\0\xc0\xbf"),
        (MatrixHolder, MATRIX, b" [\n  1 2 \n  3 4 ]\n", b"\0BFM \4\2\0\0\0\4\2\0\0\0" + MATRIX.tobytes()),
    ],
)
def test_the_bytes_of_each_type(holder, value, text, binary):
    for options, expected in ("ark,t", text), ("ark", binary), ("ark,t,b,f", binary):
        write_table(f"{options}:a.ark", holder, {"key": value})
        assert Path("a.ark").read_bytes() == b"key " + expected
    write("both.ark", b"u1\t" + text + b"u2 " + binary)
    assert plain(read("ark,s,cs,bg,o:both.ark", holder)) == plain([("u1", value), ("u2", value)])


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("mode", "bt")
def test_both_directions_against_kaldi_native_io(kind, mode):
    holder, values = TABLES[kind]
    write_table(f"ark,scp,{mode}:ours.ark,ours.scp", holder, values)
    with getattr(peer, f"{kind}Writer")(f"ark,scp,{mode}:theirs.ark,theirs.scp") as writer:
        for key, value in values.items():
            writer.write(key, value)
    for form in "ark", "scp":
        with getattr(peer, f"Sequential{kind}Reader")(f"{form}:ours.{form}") as reader:
            assert plain(reader) == plain(values.items())
        assert plain(read(f"{form}:theirs.{form}", holder)) == plain(values.items())
        with RandomAccessTableReader(f"{form}:theirs.{form}", holder) as table:
            assert plain((key, table[key]) for key in ("u2", "u1")) == plain(values.items())
            assert ("u1" in table, "u9" in table, len(table)) == (True, False, 2)


def test_a_script_points_just_past_each_key():
    write_table("ark,scp:t.ark,t.scp", TokenVectorHolder, {"u1": ["a", "b"], "u2": []})
    assert Path("t.scp").read_text() == "u1 t.ark:3\nu2 t.ark:11\n"
    write("t.ark.gz", gzip.compress(Path("t.ark").read_bytes())), write("gz.scp", "u1 t.ark.gz:3\nu2 t.ark.gz:11\n")
    for script in "t.scp", "gz.scp":
        assert read(f"scp:{script}", TokenVectorHolder) == [("u1", ["a", "b"]), ("u2", [])]


@pytest.mark.parametrize("method", peer.CompressionMethod.__members__)
@pytest.mark.parametrize("rows", [1, 3, 50])
def test_compressed_matrices(method, rows):
    with peer.CompressedMatrixWriter("ark,scp:c.ark,c.scp") as writer:
        for key in "u1", "u2":
            features = np.random.default_rng(rows).normal(size=(rows, 13)).astype(np.float32) * 20
            writer.write(key, features, getattr(peer.CompressionMethod, method))
    with peer.SequentialFloatMatrixReader("ark:c.ark") as reader:
        expected = [value.copy() for _, value in reader]
    for form in "ark", "scp":
        found = np.array([value for _, value in read(f"{form}:c.{form}", MatrixHolder)])
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("ranges", ["1:2", "2:6", "0:4,1:2", ":,0:0", "0:7", "0:1,0:3", "2:1"])
def test_a_range_is_as_kaldi_reads_it(ranges):
    write_object("m.mat", MatrixHolder(np.arange(12, dtype=np.float32).reshape(4, 3)))
    script = "import kaldi_native_io as k; r = k.RandomAccessFloatMatrixReader('scp:m.scp'); print(r['m'].tolist())"
    write("m.scp", f"m m.mat[{ranges}]\n")
    theirs = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)  # It may abort.
    if theirs.returncode:
        with pytest.raises(InputError, match="does not fit"):
            read_object(f"m.mat[{ranges}]", MatrixHolder())
    else:
        read_object(f"m.mat[{ranges}]", matrix := MatrixHolder())
        assert (
            str(matrix.value.tolist()) == str(read("scp:m.scp", MatrixHolder)[0][1].tolist()) == theirs.stdout.strip()
        )


def test_what_takes_a_range(store):
    write_object("v", FloatVectorHolder([1, 2, 3]))
    read_object("v[1:5]", vector := FloatVectorHolder())
    assert vector.value.tolist() == [2, 3]
    read_object(write("v[0:0]", "7\n"), number := Int32Holder())
    assert number.value == 7
    for target in Int32Holder(), store:
        with pytest.raises(InputError, match="only a matrix"):
            read_object(write("n", "7\n") + "[0:0]", target)


def test_semicolons_and_empty_matrices():
    write("m.ark", "a [ 1 2 ; 3 4 ]\nb [ 1 2;\n 3 4; ]\n")
    with peer.SequentialFloatMatrixReader("ark:m.ark") as reader:
        assert plain(reader) == plain(read("ark:m.ark", MatrixHolder)) == {"a": MATRIX.tolist(), "b": MATRIX.tolist()}
    for mode in "bt":
        write_table(f"ark,{mode}:e.ark", MatrixHolder, {"a": np.ones((0, 3)), "b": np.ones((3, 0), np.float32)})
        with peer.SequentialFloatMatrixReader("ark:e.ark") as reader:
            assert [value.shape for _, value in reader] == [(0, 0)] * 2


@pytest.mark.parametrize("content", ["u1 a\rb\nu2 c\r\n", "u1 a b\r\r\nu2\tc\r", "u1 a b\ru2 c\r"])
def test_a_lone_cr_is_a_space_unless_no_line_ends_otherwise(run, content):
    expected = {"u1": ["a", "b"], "u2": ["c"]}
    assert dict(read("ark:" + write("text", content), TokenVectorHolder)) == expected
    assert run("split", "ark:text", "-o", "ark:-").stdout == "u1 a b \nu2 c \n"
    if content.endswith("\n"):
        with peer.SequentialTokenVectorReader("ark:text") as reader:
            assert plain(reader) == expected


def test_any_object_in_a_table():
    class Name:
        def __init__(self, text=""):
            self.text = text

        def read(self, stream, binary):
            self.text = stream.read_line()

        def write(self, stream, binary):
            stream.write(self.text.encode() + b"\n")

    for mode in "bt":
        write_table(f"ark,scp,{mode}:a.ark,a.scp", object_holder(Name), {"u1": Name("a b"), "u2": Name("c")})
        assert [own.text for _, own in read("scp:a.scp", object_holder(Name))] == ["a b", "c"]
    write_object("name", Name("d"))
    assert Path("name").read_bytes() == b"\0Bd\n"
    with pytest.raises(InputError, match="whole stream"):
        object_holder(NgramStore)


def test_matrix_ranges_and_doubles():
    matrix = np.arange(12.0).reshape(4, 3)
    write_table("ark:m.ark", MatrixHolder, {"m": matrix})
    write("m.scp", "a m.ark:2[1:2]\nb m.ark:2[:,0:1]\nc m.ark:2[3:3,2:2]\n")
    found = read("scp:m.scp", MatrixHolder)
    assert plain(found) == plain([("a", matrix[1:3]), ("b", matrix[:, :2]), ("c", [[11.0]])])
    assert found[0][1].dtype == np.float64
    with pytest.raises(InputError, match="does not fit"):
        read("scp:" + write("bad.scp", "a m.ark:2[4:5]"), MatrixHolder)
    with pytest.raises(InputError, match="cut short"):
        read("ark:" + write("c.ark", b"a \0BCM 123"), MatrixHolder)
    assert read("ark:" + write("d.ark", b"a \0B\x08" + np.float64(0.1).tobytes()), FloatHolder) == [("a", 0.1)]


@pytest.mark.parametrize("specifier", ["a", "ark,scp:a", "ark,ark:a", "ark,:a", "ark,x:a", "t:a", "ark,f:a"])
def test_bad_rspecifiers(specifier):
    with pytest.raises(InputError):
        SequentialTableReader(specifier, Int32Holder)


@pytest.mark.parametrize(
    "specifier",
    ["scp:a", "scp,ark:a,b", "ark,scp:a", "ark,scp:-,b", "ark,scp:a,a", "ark,scp:a.gz,b", "ark,s:a", "ark:a:3"],
)
def test_bad_wspecifiers(specifier):
    with pytest.raises(InputError):
        TableWriter(specifier, Int32Holder)
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("opener", "name"),
    [(open_input, name) for name in ("| cat", " a", "a ", "a|b", "ark:a")]
    + [(open_output, name) for name in ("cat |", "a:12", "a ", "a|b", "ark,t:a")],
)
def test_invalid_filenames(opener, name):
    with pytest.raises(InputError, match="not a valid"), opener(name, allow_commands=True):
        pass


def test_permissive_reading(caplog):
    write("a.ark", b"u1 \0B\4\5\0\0\0u2 \0B\4\5")
    write("a.scp", "u0 missing\nu1 a.ark:3\nu2 a.ark:13\nu3 a.ark:99\n")
    for form in "ark", "scp":
        assert read(f"{form},p:a.{form}", Int32Holder) == [("u1", 5)]
        with RandomAccessTableReader(f"{form},p:a.{form}", Int32Holder) as table:
            assert dict(table) == {"u1": 5}
        with pytest.raises(InputError):
            read(f"{form},p,np:a.{form}", Int32Holder)
    assert "cut short" in caplog.text


def test_threads_and_processes_share_a_random_access_reader():
    with TableWriter("ark,scp:a.ark,a.scp", MatrixHolder) as writer:
        for number in range(100):
            writer[str(number)] = np.full((30, 40), number)
    program = """
import multiprocessing.pool, pickle
from ngramdb.kaldi import MatrixHolder, RandomAccessTableReader
table, wanted = RandomAccessTableReader("scp:a.scp", MatrixHolder), [n * 37 % 100 for n in range(4000)]
def look_up(number):
    return table[str(number)].mean()
assert look_up(1) == 1 == pickle.loads(pickle.dumps(table))["1"].mean()
with multiprocessing.get_context("fork").Pool(2) as forks, multiprocessing.pool.ThreadPool(4) as threads:
    assert forks.map(look_up, wanted) == threads.map(look_up, wanted) == wanted
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_duplicate_keys_are_legal_only_sequentially():
    assert read("ark:" + write("a.ark", "u 1\nu 2\n"), Int32Holder) == [("u", 1), ("u", 2)]
    with pytest.raises(InputError, match="twice"):
        RandomAccessTableReader("ark:a.ark", Int32Holder)


@pytest.mark.parametrize(
    ("holder", "key", "value"),
    [
        (Int32Holder, "a b", 1),
        (Int32Holder, "", 1),
        (Int32Holder, "a", 2**31),
        (TokenVectorHolder, "a", ["x y"]),
        (TokenVectorHolder, "a", "xy"),
    ],
)
def test_a_bad_record_leaves_no_archive(holder, key, value):
    with pytest.raises(InputError):
        write_table("ark,scp:a.ark,a.scp", holder, {key: value})
    assert os.listdir() == []


@pytest.mark.parametrize("binary", [False, True])
def test_several_objects_to_a_stream(binary):
    write_object("o", Int32Holder(3), MatrixHolder(MATRIX), FloatHolder(0.5), binary=binary)
    holders = Int32Holder(), MatrixHolder(), FloatHolder()
    read_object("o", *holders)
    assert [np.asarray(holder.value).tolist() for holder in holders] == [3, MATRIX.tolist(), 0.5]
    assert Path("o").read_bytes().count(b"\0B") == binary


@pytest.mark.parametrize("binary", [False, True])
def test_a_store_is_an_object(store, binary):
    store.count_sentences(["a b"])
    write_object("counts", store, binary=binary)
    assert Path("counts").read_bytes() == exported(store, binary=binary)
    with NgramStore("copy.db") as copy:
        read_object("counts", copy)
        assert dict(copy) == dict(store)
    with pytest.raises(InputError, match="whole stream"):
        write_object("counts", Int32Holder(1), store)


def test_counting_a_transcript(run):
    write("data/text", "u1 a e\u0301\nu2\nu3\tb \n"), write("data/utt2spk", "u1 s\n")
    for name in "data/text", "data":
        assert "ark:data/text" in run.fails("count", name)
    for options in "ark", "ark", "ark,p":
        run("count", f"{options}:data/text")
    assert run.counts("--only-order", 1) == {"</s>": 2, "<s>": 2, "a": 1, "b": 1, "e\u0301": 1}
    assert run("split", "data/text", "--as-is").stdout.startswith("u1 ")
    assert "u1\t1" in run("ngram-count", "-text", "data/text").stdout
    assert "convert it" in run.fails("split", "scp:data/utt2spk", "--encoding", "utf-16")


@pytest.mark.parametrize("mode", "bt")
def test_split_to_ids_and_count_them(run, mode):
    write("text", "u1 A zebra\nu2\nu3 b\n"), write("words.txt", "<eps> 0\na 1\nb 2\n<unk> 3\n")
    run("split", "ark:text", "--lower", "--to-ids", "words.txt", "-o", f"ark,scp,{mode}:i.ark,i.scp")
    assert read("ark:i.ark", Int32VectorHolder) == [("u1", [1, 3]), ("u2", []), ("u3", [2])]
    run("count", "ark:i.ark", "scp:i.scp", "--symbols", "words.txt")
    assert run.counts("--only-order", 1) == {"</s>": 4, "<s>": 4, "<unk>": 2, "a": 2, "b": 2}
    assert run("split", "ark:text", "-o", "ark:-").stdout == "u1 A zebra \nu2 \nu3 b \n"
    assert "'3' is not an id" in run.fails("split", "ark:i.ark", "--symbols", write("few.txt", "a 1\nb 2\n"))


def test_a_binary_archive_needs_symbols(run):
    write_table("ark:i.ark", Int32VectorHolder, {"u": [1]})
    assert "--symbols" in run.fails("count", "ark:i.ark")


def test_a_file_from_an_offset(run):
    assert run("split", write("a.txt", "skip\nkeep\n") + ":5").stdout == "keep\n"
    assert "ends before byte 50" in run.fails("split", "a.txt:50")


class TestWhenACommandMayRun:
    def test_one_typed_on_the_command_line_runs(self, run):
        assert run("split", "echo a b |", "ark:echo u c |").stdout == "a b\nc\n"

    @pytest.mark.parametrize("name", ["touch ran |", "ark:touch ran |", "a.txt:1"])
    def test_an_existing_file_is_always_that_file(self, run, name):
        assert run("split", write(name, "content")).stdout == "content\n"
        assert not os.path.exists("ran")

    def test_one_in_a_script_needs_the_flag(self, run):
        write("a.scp", "u touch ran; echo a |\n")
        for specifier in "scp:a.scp", "scp,p:a.scp", "scp:cat a.scp |":
            assert "--allow-commands" in run.fails("split", specifier)
        assert not os.path.exists("ran")
        assert run("split", "scp:a.scp", "--allow-commands").stdout == "a\n"

    def test_one_given_to_the_library_needs_the_option(self, store):
        store.count_files("echo a |", allow_commands=True)
        for attempt in (
            lambda: store.count_files("touch ran |"),
            lambda: store.count_files("ark:touch ran |"),
            lambda: store.import_files("touch ran |"),
            lambda: store.export("| touch ran"),
            lambda: store.lm(vocab="touch ran |"),
            lambda: read_object("touch ran |", Int32Holder()),
            lambda: TableWriter("ark:| touch ran", Int32Holder),
        ):
            with pytest.raises(RefusedError, match="allow_commands"):
                attempt()
        with pytest.raises(InputError, match="No such file"):
            store.count_files(Path("touch ran |"), allow_commands=True)
        assert not os.path.exists("ran")

    @pytest.mark.parametrize(
        "command",
        [
            "echo half; exit 3 |",
            "(echo half; exit 3) | cat |",
            "echo half; kill -9 $$ |",
            "false | yes | head -1 |",
            "false | cat && echo a |",
            "(false | cat) |",
            "false | cat; echo a |",
        ],
    )
    def test_one_that_fails_adds_nothing(self, run, command):
        assert "exit status" in run.fails("count", command)
        assert os.listdir() == []

    def test_a_pipeline_that_ends_early_on_purpose_is_fine(self, run):
        assert run("split", "yes | head -2 |").stdout == "y\ny\n"

    @pytest.mark.parametrize(
        "command",
        ["seq 1 200000 | head -2 && echo three", "yes | head -1 || echo no", "false || echo a; false; echo $?"],
    )
    def test_lists_of_commands_run_as_in_sh(self, run, command):
        assert run("split", f"{command} |").stdout == subprocess.check_output(command, shell=True, text=True)
