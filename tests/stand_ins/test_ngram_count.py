import gzip
import os
from pathlib import Path

import pytest

from helpers import reference
from helpers.reference import EXAMPLE, write
from helpers.reference_models import arpa_of, assert_same_model, parse_arpa
from ngramdb import Smoothing

REFERENCE_MODELS = reference.ROOT.parent / "shared" / "reference-models"


@pytest.mark.skipif(not REFERENCE_MODELS.is_dir(), reason="the reference models are not beside the checkout")
@pytest.mark.parametrize(
    ("model", "flags"),
    [
        ("republic.arpa.gz", "-order 3 -text republic.txt.gz"),
        ("dickens.arpa", "-order 3 -text dickens.txt -vocab dickens.vocab -unk -ukndiscount -interpolate -gt3min 1"),
        ("tiny.arpa", "-order 5 -text tiny.txt -ukndiscount -interpolate -gt3min 1 -gt4min 1 -gt5min 1"),
    ],
)
def test_models_that_srilm_wrote(run, monkeypatch, model, flags):
    monkeypatch.chdir(REFERENCE_MODELS)
    data = Path(model).read_bytes()
    theirs = parse_arpa((gzip.decompress(data) if model.endswith(".gz") else data).decode())
    assert_same_model(parse_arpa(run("ngram-count", *flags.split(), "-lm", "-").stdout), theirs, 1e-5)


def test_counts_go_to_stdout_and_no_store_stays(run):
    result = run("ngram-count", "-text", "-", "-order", 1, "-tolower", "-no-eos", "-sort", "-debug", 2, stdin="A\xa0B")
    assert result.stdout == "<s>\t1\na\xa0b\t1\n"
    assert os.listdir() == []


def test_every_output(run):
    write("t", "2 a b\n"), write("v", "a\nq\n")
    flags = "-text t -text-has-weights -vocab v -map-unk <UNK> -write1 one -write c -write-order 3 -write-vocab w"
    assert run("ngram-count", *flags.split(), "-write-binary", "b").stdout == ""
    assert Path("one").read_text() == "</s>\t2\n<UNK>\t2\n<s>\t2\na\t2\n"
    assert Path("c").read_text() == "<s> a <UNK>\t2\na <UNK> </s>\t2\n"
    assert Path("w").read_text() == "-pau-\n</s>\n<UNK>\n<s>\na\nq\n"
    assert run("ngram-count", "-read", "b", "-recompute", "-write1", "-").stdout == "</s>\t0\n<UNK>\t0\n<s>\t2\na\t2\n"


def test_filters_apply_to_count_files_only(run):
    write("c", "a 1\nb 2\nx 4\n"), write("only", "a 9\nx 9\n"), write("v", "a\nb\n"), write("t", "b x\n")
    flags = "-order 1 -no-sos -no-eos -read c -intersect only -vocab v -limit-vocab -text t"
    assert run("ngram-count", *flags.split()).stdout == "<unk>\t1\na\t1\nb\t1\n"


def test_a_method_for_one_order_beats_the_general_one(run, store):
    store.count_files(EXAMPLE)
    smoothings = [
        Smoothing("witten-bell", False),
        Smoothing("absolute", True, discount=0.3),
        Smoothing("witten-bell", False, 2),
    ]
    flags = "-wbdiscount -cdiscount2 0.3 -interpolate2 -lm -"
    expected = arpa_of(store.lm(smoothings, predict_unk=False, like_srilm=True))
    assert run("ngram-count", "-text", EXAMPLE, *flags.split()).stdout == expected


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-maxent-alpha 1", "-maxent-alpha"),
        ("-text other.txt", "-text is given more than once"),
        ("-maxent -wbdiscount", "-maxent and -wbdiscount"),
        ("-kn", "-kn "),
        ("-order", "needs a value"),
        ("-order x", "'x'"),
        ("-kndiscount -wbdiscount", "at once"),
    ],
)
def test_what_we_lack_is_refused_by_name(run, flags, cause):
    assert cause in run.fails("ngram-count", "-text", EXAMPLE, *flags.split(), status=2)
