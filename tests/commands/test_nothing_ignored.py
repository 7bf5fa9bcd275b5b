"""No keyword, flag, pattern character or file extension is accepted and then ignored."""

import gzip
import inspect
import json
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pytest
import typer.main

from helpers.reference import EXAMPLE, write
from ngramdb import InputError, LanguageModel, NgramStore, SettingsError, Smoothing, TextReader
from ngramdb.commands.main import app
from ngramdb.lm.formats.kenlm_layout import SIGNATURE


@pytest.fixture
def model(store):
    store.count_files(write("a.txt", EXAMPLE.read_text()))
    (model := store.lm()).write("m.arpa")
    return model


def test_every_public_method_refuses_an_unknown_keyword(store, model):
    arguments = {"inputs": "a.txt", "output": "out", "wspecifier": "ark:out", "models": [model]}
    methods = [NgramStore, TextReader]
    for owner in store, model, TextReader():
        names = (name for name in dir(type(owner)) if not name.startswith("_") and callable(getattr(type(owner), name)))
        methods += [getattr(owner, name) for name in names]
    with_options = 0
    for method in methods:
        parameters = inspect.signature(method).parameters
        if options := [own for own in parameters.values() if own.kind is own.VAR_KEYWORD]:
            assert "Keywords" in str(options[0].annotation)
            with_options += 1
            for keyword in "weigths", "columns":
                with pytest.raises(TypeError, match=keyword):
                    method(**{name: arguments[name] for name in parameters.keys() & arguments.keys()}, **{keyword: 1})
    assert (with_options, os.path.exists("out")) == (12, False)


@pytest.mark.parametrize(
    "call",
    [
        lambda store, model: store.merge("other.db", force=True),
        lambda store, model: store.merge("other.db", subtract=True, again=True),
        lambda store, model: store.export("out", format="csv", binary=True),
        lambda store, model: store.uncount(label="a", field="text"),
        lambda store, model: store.uncount(before="2020-01-01", exclude="*.txt"),
        lambda store, model: store.sql("DELETE FROM nodes", write=True, each_part=True),
        lambda store, model: store.count_files("a.txt", field="text", as_is=True),
        lambda store, model: store.count_files("ark:a.txt", field="text"),
        lambda store, model: store.lm(Smoothing("kn", discount=0.5)),
        lambda store, model: store.lm(Smoothing("kn", max_discounted=5)),
        lambda store, model: model.restrict(order=2, add_words=True),
        lambda store, model: model.prune(low_probs=True, history=model),
        lambda store, model: LanguageModel.mix([model, model], field="text"),
        lambda store, model: LanguageModel.from_text("a.txt", keep_text=True),
    ],
)
def test_a_keyword_that_would_have_no_effect(store, model, call):
    with pytest.raises(SettingsError):
        call(store, model)


@pytest.mark.slow
def test_every_flag_that_is_repeated_with_another_value(run):
    commands = dict(typer.main.get_command(app).commands)
    del commands["kenlm"]  # Those programs parse their own flags.
    commands |= {f"model {name}": command for name, command in commands.pop("model").commands.items()}
    repeated = [
        (name, option.opts[0])
        for name, command in commands.items()
        for option in command.params
        if option.param_type_name == "option" and not (option.multiple or option.is_flag)
    ]
    assert len(repeated) > 150
    for name, flag in repeated:
        assert "more than once" in run.fails(*name.split(), flag, 1, flag, 2, status=2)
    run("count", EXAMPLE, "--order", 2, "--order=2", "--lower", "--lower")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("lm --text a.txt --db ngrams.db", "--db is for a store"),
        ("lm --text a.txt --force", "--force is for a store"),
        ("lm --smoothing good-turing --interpolate", "--interpolate does not go"),
        ("lm --interpolate --no-interpolate", "more than once"),
        ("model mix m.arpa m.arpa --lower", "go with --tune"),
        ("split a.txt --json -o ark:out", "--json"),
        ("sql SELECT:a -p a=1 -p a=2", "more than once"),
        ("sql SELECT:a -p a=1 -p b=2", "no :b"),
        ("export --binary --format text", "--binary"),
        ("lm --format trie", "'--format': 'trie' is not one of 'arpa', 'kenlm'"),
    ],
)
def test_a_flag_that_would_have_no_effect(run, model, command, cause):
    assert cause in run.fails(*command.split(), status=2)


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("export -o out.csv", "\ufeffn,ngram".encode()),
        ("export -o out.CSV.gz", "\ufeffn,ngram".encode()),
        ("export -o out.parquet", b"PAR1"),
        ("export -o out.bin", b"SRILM_BINARY"),
        ("export -o out.tsv", b"</s>\t"),
        ("export --format text -o out.csv", b"</s>\t"),
        ("lm -o out.bin", SIGNATURE),
        ("lm --text a.txt -o out.klm", SIGNATURE),
        ("lm -o out.lm", b"\\data\\"),
        ("model restrict m.arpa --order 2 -o out.binary", SIGNATURE),
        ("model convert m.arpa -o out.arpa.gz", b"\\data\\"),
        ("top -o out.json", b'[{"ngram"'),
    ],
)
def test_the_name_of_an_output_chooses_its_format(run, model, command, start):
    run(*command.split())
    data = Path(name := command.split()[-1]).read_bytes()
    assert (gzip.decompress(data) if name.endswith(".gz") else data).startswith(start)


def test_and_does_so_in_the_library(store, model):
    store.export(Path("out.parquet"))
    model.write("out.bin")
    assert (Path("out.parquet").read_bytes()[:4], Path("out.bin").read_bytes()[:4]) == (b"PAR1", SIGNATURE[:4])


@pytest.mark.parametrize(
    "command",
    [
        "export -o out.trie",
        "lm -o out.fst",
        "export -o out.json",
        "export -o out.arpa",
        "export -o out.zip",
        "top -o out.xlsx",
        "dump -o out.json",
    ],
)
def test_a_format_that_we_cannot_write(run, model, command):
    assert "cannot be written as" in run.fails(*command.split())
    assert not os.path.exists(command.split()[-1])


@pytest.mark.parametrize("pattern", ["boat*", "the *", "b?ats", "boats|nets", "b[oa]ats"])
@pytest.mark.parametrize("command", ["get", "where", "collocates", "next", "top --containing", "remove", "erase"])
def test_a_pattern_in_a_prose_store(run, command, pattern):
    run("count", EXAMPLE, "--prose", "--keep-text")
    assert "looks like a pattern" in run.fails(*command.split(), pattern)


def test_a_star_that_is_a_word_or_a_pattern():
    with NgramStore(prose=True, tokens=["A*"]) as store:
        store.count_sentences(["Why use A* here?"])
        assert (store["use A*"], store["here?"], store.find("he*")[0].words) == (1, 1, ("here",))
        with pytest.raises(InputError, match="pattern"):
            store.get_many(["he*"])


def test_files_that_are_not_text_are_named_for_what_they_are(run, model):
    model.write("m.bin")
    pyarrow.feather.write_feather(pa.table({"text": ["a"]}), "t.arrow")
    causes = {"ngrams.db": "SQLite", "t.arrow": "Arrow", "m.bin": "KenLM", "m.arpa": "'ngramdb model'"}
    for name, cause in causes.items():
        assert cause in run.fails("count", name, "--db", "other.db")
        assert cause in run.fails("lm", "--text", "-", stdin=Path(name).read_bytes())
    assert json.loads(run("count", "m.arpa", "--as-is", "--json").stdout)["sentences"] > 100


def test_a_count_is_no_threshold(run, model):
    for command in "lm --prune 1", "lm --text a.txt --prune 2", "model prune m.arpa --threshold 1":
        assert "--min-count" in run.fails(*command.split())


def test_out_of_memory_comes_with_advice(run, monkeypatch):
    def too_large(*_, **__):
        raise MemoryError

    monkeypatch.setattr(LanguageModel, "from_text", too_large)
    assert "lower --memory" in run.fails("lm", "--text", EXAMPLE)
