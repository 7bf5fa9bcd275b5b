"""`ngramdb.kenlm` gives the values of the real module, and works where that cannot be built."""

import copy
import os
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ngramdb
from helpers.consumers import HELD_OUT, TEXT
from helpers.reference import write
from helpers.reference_models import arpa_of
from helpers.sample_models import SMALL_MODEL, model_of
from ngramdb import kenlm as ours

SENTENCES = [
    *map(" ".join, HELD_OUT),
    "",
    " w1\fw2\v\n",
    "<s> w1 </s> <s>",
    "<unk> <UNK> -pau- é",
    "w1 w\0 \0w2 w3",
    b"w1 \xff",
]


def walked(module, model, sentence):
    """What each step with a state gives, and which of the states are equal."""
    states, steps = [module.State()], []
    model.BeginSentenceWrite(states[0])
    for word in sentence.split():
        states.append(module.State())
        full = model.BaseFullScore(states[-2], word, module.State())
        steps.append((model.BaseScore(states[-2], word, states[-1]), full.log_prob, full.ngram_length, full.oov))
    return steps, [states.index(state) for state in states], len(set(states))


@pytest.mark.parametrize("name", ["m.arpa", "m.bin", "m.trie", "quantised"])
@pytest.mark.parametrize(
    "options",
    [{"order": 5}, {"order": 2, "predict_unk": False}, {"smoothing": "good-turing", "vocab": ["w0", "w1", "w2"]}],
)
def test_every_value_is_that_of_the_real_module(name, options):
    theirs = pytest.importorskip("kenlm")
    model_of(TEXT, **options).prune(1e-5).write(name, quantize=4 if name == "quantised" else None)
    our_model, their_model = ours.Model(name), theirs.Model(name)
    assert (our_model.order, our_model.path, repr(our_model)) == (
        their_model.order,
        their_model.path,
        repr(their_model),
    )
    for sentence in SENTENCES:
        assert our_model.perplexity(sentence) == their_model.perplexity(sentence)
        for marks in (True, True), (True, False), (False, True), (False, False):
            assert our_model.score(sentence, *marks) == their_model.score(sentence, *marks)
            assert list(our_model.full_scores(sentence, *marks)) == list(their_model.full_scores(sentence, *marks))
        assert [word in our_model for word in sentence.split()] == [word in their_model for word in sentence.split()]
        if isinstance(sentence, str):
            assert walked(ours, our_model, sentence) == walked(theirs, their_model, sentence)


def test_the_names_are_those_of_the_real_module():
    theirs = pytest.importorskip("kenlm")
    model = ours.Model(write("m.arpa", SMALL_MODEL))
    for name in ours.__all__:
        example = model if name.endswith("Model") else getattr(ours, name)
        assert [own for own in dir(getattr(theirs, name)) if own[0] != "_" and not hasattr(example, own)] == []
    assert {name for name in dir(theirs) if name[0].isupper()} == set(ours.__all__)


def test_values_worked_by_hand():
    config = ours.Config()
    config.load_method = ours.LoadMethod.LAZY
    model = pickle.loads(pickle.dumps(ours.LanguageModel(os.fsencode(write("m.arpa", SMALL_MODEL)), config)))
    scores, lengths, unknown = zip(*model.full_scores("a b z q"), strict=True)
    assert (scores, lengths) == (pytest.approx([-0.2, -0.05, -99, -100, -1]), (2, 3, 1, 1, 1))
    assert (unknown.index(True), model.score("a b z q")) == (3, pytest.approx(-200.25))
    assert [word in model for word in ("a", "<s>", "q", "<unk>")] == [True, True, False, False]

    state, after = ours.State(), ours.State()
    model.BeginSentenceWrite(state)
    kept = copy.copy(state)
    assert model.BaseScore(state, "q", after) == -100.5
    assert model.BaseFullScore(state, "z", after) == ours.FullScoreReturn(-99.5, 1, False)
    model.NullContextWrite(state)
    assert state == after == ours.State() != kept


def test_a_second_end_mark_is_passed_over():
    arpa = arpa_of(model_of(TEXT))
    start = re.search(r"\n.*\t<s>\t.*", arpa)[0]
    doubled = re.sub(r"1=(\d+)", lambda size: f"1={int(size[1]) + 1}", arpa).replace(
        start, start + start.replace("<s>", "</s>")
    )
    assert ours.Model(write("2.arpa", doubled)).score("q q") == ours.Model(write("1.arpa", arpa)).score("q q")


@pytest.mark.parametrize("wrong", [None, ["a"], np.array(["a"], object), np.broadcast_to(np.uint8(97), 10**8)])
def test_only_text_is_scored(wrong):
    model = ours.Model(write("m.arpa", SMALL_MODEL))
    for call in model.score, model.perplexity, model.__contains__:
        with pytest.raises(TypeError):
            call(wrong)


@pytest.mark.parametrize("content", [None, "", "no model"])
def test_a_model_that_cannot_be_read_is_an_os_error(content):
    with pytest.raises(OSError, match="Cannot read model 'm'"):
        ours.Model("m" if content is None else write("m", content))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_share_a_model():
    model_of(TEXT).write("m.trie")
    model, sentences = ours.Model("m.trie"), SENTENCES * 50
    expected = list(map(model.score, sentences))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.score, sentences)) == expected
    if not (child := os.fork()):
        os._exit(list(map(model.score, sentences)) != expected)
    assert os.waitpid(child, 0)[1] == 0


def python(program, **environment):
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, env=os.environ | environment
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


@pytest.mark.slow
def test_pyctcdecode_decodes_the_same_text_with_it():
    pytest.importorskip("kenlm"), pytest.importorskip("pyctcdecode")
    model_of([[word.replace("w", "") for word in line] for line in TEXT], order=4).write("m.trie", quantize=8)
    program = """
import numpy, pyctcdecode, kenlm
decoder = pyctcdecode.build_ctcdecoder(["", *" 0123456789"], "m.trie", list(map(str, range(2000))))
frames = numpy.random.default_rng(0).dirichlet([0.2, 0.5, *[0.1] * 10], 60) + 1e-6
print(kenlm.__name__, [(text, score) for text, _, _, _, score in decoder.decode_beams(numpy.log(frames))])
"""
    with_ours = python("import ngramdb.kenlm; ngramdb.kenlm.install()" + program)
    assert with_ours == "ngramdb." + python(program)
    assert len(with_ours.split("'")[1].split()) > 5


@pytest.mark.slow
def test_an_installation_that_cannot_be_written_and_no_home_folder():
    package = shutil.copytree(
        Path(ngramdb.__file__).parent, "site/ngramdb", ignore=shutil.ignore_patterns("__pycache__")
    )
    write(f"{package}/lm/kernels/__pycache__", "A file in the folder's place stops even root.")
    ngramdb.LanguageModel.load(write("m.arpa", SMALL_MODEL)).write("m.bin")
    program = "import ngramdb.kenlm as kenlm; print(kenlm.__file__, round(kenlm.Model('m.bin').score('a'), 3))"
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], os.devnull)
    assert python(program, PYTHONPATH="site", **nowhere) == f"{os.path.abspath(package)}/kenlm.py -0.6"


@pytest.mark.slow
def test_only_reading_and_scoring_load_numba():
    write("t", "a b c\n" * 9)
    program = """
import sys
from typer.testing import CliRunner
from ngramdb.commands.main import app
for command in [
    "--help", "count t", "get a", "top", "export", "lm --prune 0.01", "lm --text t -o m", "ngram-count -text t -lm -",
    "kenlm lmplz -o 2 --discount_fallback --text t", "ppl m t",
]:
    assert CliRunner().invoke(app, command).exit_code == 0, command
    print(int("numba" in sys.modules), end="")
"""
    assert python(program) == "0000000001"
