"""SRILM's programs for finished models, alone and in Kaldi's own recipes."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import reference
from helpers import reference_models as plain
from helpers.consumers import TEXT
from helpers.reference import EXAMPLE, text_of, write, zipfian
from helpers.reference_models import assert_normalised, assert_same_model, assert_same_probs, parse_arpa

SHARED = reference.ROOT.parent / "shared"
RECIPES = SHARED / "kaldi-recipes"
needs_shared = pytest.mark.skipif(not RECIPES.is_dir(), reason="Kaldi's scripts are not beside the checkout")
TINY = (
    "\\data\\\nngram 1=4\nngram 2=1\n"
    "\\1-grams:\n-99 <s>\n-1 </s>\n-0.5 the\n-99 z\n\\2-grams:\n-0.60206 <s> the\n\\end\\\n"
)


def read_model(path):
    data = Path(path).read_bytes()
    return parse_arpa((gzip.decompress(data) if str(path).endswith(".gz") else data).decode())


@pytest.fixture
def models(run):
    for name, seed in ("a", 0), ("b", 1), ("c", 2):
        text = write(f"{name}.txt", text_of(zipfian(200, seed, vocabulary=10 + seed)))
        run("ngram-count", "-order", 4, "-text", text, "-wbdiscount", "-unk", "-lm", name)
    return list(map(read_model, "abc"))


def test_the_listing_of_each_word(run):
    arguments = "ngram", "-lm", write("m", TINY), "-ppl", write("t", "the zebra\n")
    totals = "1 sentences, 2 words, 1 OOVs\n0 zeroprobs, logprob= -1.60206 ppl= 6.324556 ppl1= 40\n"
    words = (
        "\tp( the | <s> ) \t= [2gram] 0.25 [ -0.60206 ]\n"
        "\tp( <unk> | the ...) \t= [OOV] 0 [ -inf ]\n"
        "\tp( </s> | <unk> ...) \t= [1gram] 0.1 [ -1 ]\n"
    )
    assert run(*arguments).stdout == f"file t: {totals}"
    assert run(*arguments, "-debug", 1).stdout == f"the zebra\n{totals}\nfile t: {totals}"
    assert run(*arguments, "-debug", 2).stdout == f"the zebra\n{words}{totals}\nfile t: {totals}"


def test_flags_for_words_and_text(run):
    def report(*flags, text="THE zebra\n", model=TINY):
        return run("ngram", "-lm", write("m", model), "-ppl", "-", *flags, stdin=text).stdout

    assert "2 OOVs" in report()
    assert "1 OOVs" in report("-tolower", model=TINY.replace("the", "The"))
    assert "0 OOVs" in report("-unk", "-map-unk", "the")
    assert "1 OOVs\n1 zeroprobs" in report("-vocab", write("v", "zebra\n"))
    assert "1 OOVs" in report("-vocab", "v", "-limit-vocab", text="the\n")
    assert "0 sentences, 1 words, 0 OOVs\n0 zeroprobs, logprob= -0.5 " in report("-no-sos", "-no-eos", text="the\n")
    assert "2.5 sentences" in report("-text-has-weights", text="2.5 the\n")
    assert run("ngram", "-lm", "m", "-write-vocab", "-").stdout.split() == ["-pau-", "</s>", "<s>", "<unk>", "the", "z"]


def test_the_order_is_3_unless_it_is_given(run, models):
    assert max(map(len, parse_arpa(run("ngram", "-lm", "a", "-write-lm", "-").stdout))) == 3
    assert (
        run("ngram", "-lm", "-", "-order", 9, "-write-lm", "-", stdin=Path("a").read_text()).stdout
        == Path("a").read_text()
    )


def test_three_models_are_mixed_in_pairs(run, models):
    flags = "-order 4 -lm a -lambda 0.2 -mix-lm b -mix-lm2 c -mix-lambda2 0.5 -write-lm -"
    expected = plain.mixed([plain.mixed(models[:2], [0.4, 0.6]), models[2]], [0.5, 0.5])
    assert_same_model(parse_arpa(run("ngram", *flags.split()).stdout), expected, 1e-4)
    assert "at most 1" in run.fails("ngram", *flags.replace("0.2", "0.6").split(), status=2)


def test_pruning_flags(run, models):
    flags = ["-order", 4, "-prune", 3e-4, "-minprune", 3]
    expected = plain.pruned(models[0], 3e-4, keeps_suffixes=False, min_order=3)
    assert_same_model(parse_arpa(run("ngram", "-lm", "a", *flags, "-write-lm", "-").stdout), expected, 1e-4)
    at_once = run("ngram-count", "-text", "a.txt", "-wbdiscount", "-unk", *flags, "-lm", "-").stdout
    assert_same_model(parse_arpa(at_once), expected, 1e-4)
    judged = run("ngram", "-lm", "a", *flags, "-prune-history-lm", "b", "-prune-lowprobs", "-write-lm", "-").stdout
    expected = plain.pruned(
        models[0], 3e-4, keeps_suffixes=False, min_order=3, context_prob=lambda own: plain.chained(models[1], own)
    )
    assert_same_probs(parse_arpa(judged), plain.without_low_probs(expected))


def test_generating(run, models):
    first, second = (run("ngram", "-lm", "a", "-gen", 7, "-seed", 3).stdout for _ in range(2))
    assert (first, first.count("\n")) == (second, 7)


@pytest.mark.parametrize("flags", [[], ["-subset"], ["-unk"]])
def test_change_lm_vocab(run, models, flags):
    words = ["w0", "w2", "w3", "new"]
    result = run("change-lm-vocab", "-vocab", write("v", "\n".join(words)), *flags, stdin=Path("a").read_text())
    kept = [*words, "<s>", "</s>", *["<unk>"] * ("-unk" in flags)]
    assert_same_probs(
        parse_arpa(result.stdout), plain.restricted(models[0], kept, 4, ["new"] * ("-subset" not in flags))
    )


def test_compute_best_mix(run):
    def listing(name, *logs):
        return write(name, "a sentence\n" + "".join(f"\tp( ] | [ ...) \t= [1gram] 0.1 [ {log} ]\n" for log in logs))

    files = listing("a", -1, -1, "-1e-05", "-inf", "-inf"), listing("b", "-inf", "-inf", "-inf", -3, "-inf")
    expected = "4 non-oov words, best lambda (0.75 0.25)\npairwise cumulative lambda (1 0.25)\n"
    assert run("compute-best-mix", *files).stdout == expected
    assert run("compute-best-mix", "lambda=0.1 0.9", "precision=1e-9", *files).stdout == expected
    assert "same text" in run.fails("compute-best-mix", "a", listing("c", -1))
    assert "-debug 2" in run.fails("compute-best-mix", "a", listing("c"))
    assert "lambda" in run.fails("compute-best-mix", "lambda=1", *files)


def test_additive_smoothing(run):
    entries = parse_arpa(
        run("ngram-count", "-text", "-", "-order", 2, "-addsmooth", 2, "-lm", "-", stdin="a b a\na").stdout
    )
    # There are three words to predict: a, b and </s>.
    assert [10 ** entries[key][0] for key in [("a",), ("a", "</s>")]] == pytest.approx([5 / 12, 4 / 9], 1e-5)
    assert_normalised(entries)


def test_the_scripts_work_from_any_path(run):
    run("srilm-tools", "some folder/bin")
    run("srilm-tools", "some folder/bin")
    write("typer.py", "raise SystemExit(9)")
    for name in "ngram-count", "ngram", "compute-best-mix", "change-lm-vocab":
        for flag, answer in ("-help", "Stand in for SRILM's"), ("-version", "of ngramdb"):
            command = [f"some folder/bin/{name}", flag]
            assert answer in subprocess.run(command, env={"PATH": "/nowhere"}, capture_output=True, text=True).stdout
    write("theirs/ngram", b"\x7fELF")
    assert "another program" in run.fails("srilm-tools", "theirs")
    assert os.listdir("theirs") == ["ngram"]


@pytest.mark.parametrize(
    ("flags", "cause"), [("-lm a -bayes 0", "-bayes"), ("-ppl a", "-lm"), ("-lm - -ppl -", "stdin")]
)
def test_what_we_lack_is_refused_by_name(run, flags, cause):
    assert cause in run.fails("ngram", *flags.split(), status=2)


@needs_shared
def test_pruning_as_srilm_did(run):
    model, theirs = (SHARED / "reference-models" / f"republic.{name}.gz" for name in ("arpa", "pruned.arpa"))
    for command in (
        ["ngram", "-lm", model, "-prune", 1e-5, "-write-lm", "-"],
        ["model", "prune", model, "--threshold", 1e-5, "--like-srilm"],
    ):
        assert_same_model(parse_arpa(run(*command).stdout), read_model(theirs), 1e-5)


@needs_shared
@pytest.mark.parametrize("order", [2, 4])
@pytest.mark.parametrize("text", [EXAMPLE.read_text(), text_of(TEXT)], ids=["example", "generated"])
def test_kaldis_own_kneser_ney(run, order, text):
    command = [sys.executable, RECIPES / "make_kn_lm.py", "-ngram-order", str(order), "-text", write("t", text)]
    theirs = parse_arpa(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    flags = "-kn-modify-counts-at-end -ukndiscount -gt1min 0 -gt2min 0 -gt3min 0 -gt4min 0 -text t -lm -"
    assert_same_model(parse_arpa(run("ngram-count", "-order", order, *flags.split()).stdout), theirs, 1e-5)


@needs_shared
@pytest.mark.slow
class TestRecipes:
    WORDS = tuple(f"w{rank}" for rank in range(280))

    @pytest.fixture(autouse=True)
    def in_a_recipes_folder(self, run):
        run("srilm-tools", "bin")
        for folder, script in ("utils", "parse_options.sh"), ("local", "fisher_map_words.pl"):
            os.chmod(write(f"{folder}/{script}", (RECIPES / script).read_bytes()), 0o755)
        write("path.sh", ""), write("cmd.sh", "")
        write("lexicon.txt", "".join(f"{word} a b\n" for word in self.WORDS))
        write("fisher/data/trans/000/fe_03.txt", self.lines("0.1 0.2 A:", zipfian(3000, 1), reverse=True))

    @staticmethod
    def lines(start, sentences, reverse=False):
        return text_of([start, *sentence[:: -1 if reverse else 1]] for sentence in sentences)

    @staticmethod
    def helper(name, body):
        os.chmod(write(f"bin/{name}", f"#!/bin/sh\n{body}\n"), 0o755)

    @staticmethod
    def recipe(script, *arguments):
        environment = os.environ | {"PATH": f"{os.path.abspath('bin')}:/usr/bin:/bin"}
        result = subprocess.run(["bash", RECIPES / script, *arguments], env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return [float(ppl) for ppl in re.findall(r" ppl= (\S+)", result.stdout)]

    def test_switchboard(self):
        write("text", self.lines("utterance", zipfian(13_000)))
        own, _, other, mixture, *_ = self.recipe("swbd1_train_lms.sh", "text", "lexicon.txt", "lm", "fisher")
        assert mixture < min(own, other)
        assert max(map(len, read_model("lm/sw1_fsh.o4g.kn.gz"))) == 4

    def test_ami(self):
        self.helper("swbd_map_words.pl", "cat")
        write("swbd/sw1-trans.text", self.lines("sw 0.1 0.2", zipfian(3000, 2)))
        for name, seed in ("train", 3), ("dev", 4):
            write(name, self.lines("a b c d e", zipfian(2000, seed)))
        *each, mixture = self.recipe(
            "ami_train_lms.sh", "--swbd", "swbd", "--fisher", "fisher", "train", "dev", "lexicon.txt", "lm"
        )
        assert (len(each), Path("lm/final_lm").read_text()) == (3, "ami_swbd_fsh.o3g.kn\n")
        assert mixture < min(each)

    def test_librispeech_and_then_the_grammar(self):
        os.makedirs("texts/corpus")
        write("norm/1.txt", text_of(zipfian(30_000)).upper())
        self.recipe("train_lm.sh", "--stage", "3", "texts", "tmp", "norm", "lm")
        sizes = [len(read_model(f"lm/lm_{size}.arpa.gz")) for size in ("tgsmall", "tgmed", "tglarge", "fglarge")]
        assert sizes == sorted(set(sizes))

        self.helper("arpa2fst", f'cat > G.arpa && exec {sys.executable} -m kaldilm "$1" "$2" G.arpa "$4" > G.txt')
        self.helper("fstisstochastic", "test -s $1")
        symbols = ["<eps>", *self.WORDS[:100], "<unk>", "#0", "<s>", "</s>"]
        write("lang/words.txt", "".join(f"{word} {number}\n" for number, word in enumerate(symbols)))
        self.recipe("format_lm_sri.sh", "lang", "lm/lm_tgsmall.arpa.gz", "lang_test")
        assert {key[0] for key in read_model("G.arpa")} == set(symbols) - {"<eps>", "#0"}
        assert os.path.getsize("lang_test/G.fst") > 10_000


def test_a_list_of_models_to_mix(run, models):
    flags = "-order 4 -unk -write-lm -"
    run("ngram", "-lm", "b", "-order", 2, "-unk", "-write-lm", "b2")
    expected = run("ngram", *f"-lm a -lambda 0.5 -mix-lm b2 -mix-lm2 c -mix-lambda2 0.25 {flags}".split()).stdout
    listed = write("list", "a -weight 0.5\r\n\r\nb -order 2 -weight 0.25\r\nc -weight 0.25 -type ARPA")
    assert_same_model(
        parse_arpa(run("ngram", "-read-mix-lms", "-lm", listed, *flags.split()).stdout), parse_arpa(expected), 1e-5
    )
    for content, cause in ("a -weight\n", "line 1"), ("a -weight 1\nb\n", "for each"), ("touch>ran|\n", "No such"):
        assert cause in run.fails("ngram", "-read-mix-lms", "-lm", write("list", content))


def test_maxent_in_a_pipe_gives_a_kneser_ney_model(run):
    made = run("ngram-count", "-text", EXAMPLE, "-unk", "-lm", "-", "-sort", "-maxent", "-maxent-convert-to-arpa")
    assert "modified Kneser-Ney" in made.stderr
    assert made.stdout == run("lm", "--text", EXAMPLE, "--verbatim").stdout
    assert_normalised(
        parse_arpa(run("ngram", "-lm", "-", "-prune-lowprobs", "-write-lm", "-", stdin=made.stdout).stdout)
    )


def test_flags_that_srilm_lets_pass_are_named(run, models):
    said = run("ngram", "-lm", "a", "-lambda", 0.3, "-order", 2, "-order", 3).stderr
    assert said == "-order is given more than once; 3 holds\n-lambda has no effect without -mix-lm\n"
