"""lmplz, build_binary, query and filter: against the real ones where they are on PATH, and as recipes call them."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.consumers import HELD_OUT, TEXT
from helpers.reference import EXAMPLE, text_of, write, zipfian
from helpers.reference_models import arpa_of, assert_normalised, assert_same_model, log_prob, parse_arpa
from helpers.sample_models import SMALL_MODEL, model_of
from ngramdb import LanguageModel

ODD_LINES = "\n \t\nw1\0w2\rw3  w1\r\nw1\fw2 w3\v -pau- <UNK> <S> caf\xe9\xa0w1\n-pau- w1\n"
LONG_TEXT = text_of(zipfian(8000, vocabulary=20_000)) + ODD_LINES * 3 + "last1 last2\n"


def real(program, *arguments, stdin=""):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    command = [program, *map(str, arguments)]
    return subprocess.run(command, input=stdin.encode(), capture_output=True, check=True).stdout.decode()


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "-o 3",
        "--order 5 --prune 0 0 1 --discount_fallback",
        "-o 3 --prune 1 1 2",
        "-o 3 --limit_vocab_file words",
        "-o 4 --limit_vocab_file words --prune 0 1 --discount_fallback",
        "-o 2 --interpolate_unigrams false",
        "-o 1",
        "-o 3 --prune 0 --prune 1",
        "-o 4 --prune 0 0 9999 --discount_fallback",
        "-o 3 --vocab_pad 50000",
        "-o 8 --discount_fallback 0.4 0.9",
        "-o 2 --skip_symbols",
    ],
)
def test_lmplz_gives_the_real_ones_model(run, flags):
    write("words", " ".join(f"w{rank}" for rank in range(0, 3000, 2)) + " w1 never")
    text = "w1 <s> w2 <unk>\n</s>\n" * ("skip" in flags) + LONG_TEXT
    theirs = real("lmplz", "-S", "100M", *flags.split(), stdin=text)
    ours = run("kenlm", "lmplz", "-S", "16M", *flags.split(), stdin=text.encode()).stdout_bytes.decode()
    assert_same_model(parse_arpa(ours), parse_arpa(theirs), 1e-4)
    assert (ours.count("\t"), ours.count("\n")) == (theirs.count("\t"), theirs.count("\n"))


def test_lmplz_reads_text_as_kenlm_does(run):
    entries = parse_arpa(run("kenlm", "lmplz", "-o", 2, "--discount_fallback", stdin=ODD_LINES.encode()).stdout)
    assert {("<s>", "</s>"), ("w2", "w3"), ("w1\fw2", "w3\v"), ("<UNK>", "<S>"), ("<s>", "-pau-")} < entries.keys()
    entries["<s>",] = (-99, entries["<s>",][1])
    assert_normalised(entries)


def test_a_long_line_is_read_in_pieces(run):
    text = "".join(" ".join(line) + " " for line in zipfian(9000, vocabulary=9000)) + " " * 200_000
    in_pieces, whole = (run("kenlm", "lmplz", "-o", 3, "-S", size, stdin=text).stdout for size in ("16M", "1G"))
    assert in_pieces == whole == run("kenlm", "lmplz", "-o", 3, stdin=text.strip() + "\n").stdout


@pytest.mark.parametrize(
    ("command", "cause", "status"),
    [
        ("lmplz", "-o is needed", 2),
        ("lmplz -o 3 --renumber", "--renumber is not supported", 2),
        ("lmplz -o 2 --prune 0 0 1", "--prune", 2),
        ("lmplz -o 3 --prune 1 0", "--prune", 2),
        ("lmplz -o 3 --discount_fallback 2", "at most 1", 2),
        ("lmplz -o 3 --vocab_pad 9 --interpolate_unigrams 0", "--vocab_pad", 2),
        ("lmplz -o 3 -T nowhere/tmp", "no nowhere", 2),
        ("lmplz -o 3 -S lots", "size", 2),
        ("lmplz -o 3", "add --discount_fallback", 1),
        ("lmplz -o 3 --text marked", "marked, line 2: <s> is a special word; --skip_symbols", 1),
        ("lmplz -o 3 --text latin", "latin, line 1: the text is not utf-8", 1),
        ("build_binary m.arpa", "and the output", 2),
        ("build_binary -q 8 m.arpa out", "-q goes with trie", 2),
        ("build_binary -p 2 trie m.arpa out", "-p goes with probing", 2),
        ("build_binary -b 8 trie m.arpa out", "-b goes with -q", 2),
        ("build_binary -r low.arpa m.arpa out", "-r is not supported", 2),
        ("build_binary -q 26 trie m.arpa out", "25 bits", 1),
        ("build_binary -p 1 m.arpa out", "from 1.001", 1),
        ("build_binary m.arpa m.arpa", "also an input", 1),
        ("query", "one model", 2),
        ("query -b m.arpa", "-b is not supported", 2),
        ("filter union model:m.arpa out", "only 'single", 2),
    ],
)
def test_what_is_refused(run, command, cause, status):
    write("m.arpa", SMALL_MODEL), write("marked", "a\n<s> b\n"), write("latin", b"caf\xe9\n")
    message = run.fails("kenlm", *command.split(), stdin="a b\n", status=status)
    assert cause in message
    assert "--encoding" not in message
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "flags",
    ["trie", "-q 8 -b 7 trie", "-a 255 trie", "-a 22 -q 8 -b 8 trie", "-a 255 -q 8 -v trie", "-a 3 -q 12 -b 2 trie"],
)
def test_build_binary_gives_the_real_ones_tries(run, flags):
    text = LONG_TEXT.replace("<UNK>", "")
    real("lmplz", "-o", 4, "-S", "100M", "--prune", 0, 0, 1, "--discount_fallback", "--arpa", "m.arpa", stdin=text)
    real("build_binary", *flags.split(), "m.arpa", "theirs")
    assert run("kenlm", "build_binary", *flags.split(), "m.arpa", "ours").stderr.endswith("SUCCESS\n")
    assert Path("ours").read_bytes() == Path("theirs").read_bytes()


@pytest.mark.parametrize("flags", ["probing", "trie", "-a 9 -q 3 trie"])
def test_empty_orders_are_kept_as_by_the_real_programs(run, flags):
    run("kenlm", "lmplz", "-o", 5, "--discount_fallback", "--text", "-", "--arpa", "m.arpa", stdin="a\nb\na\n")
    assert "ngram 4=0\nngram 5=0\n" in Path("m.arpa").read_text()
    run("kenlm", "build_binary", *flags.split(), "m.arpa", "ours")
    assert LanguageModel.load("ours").score("a b") == pytest.approx(LanguageModel.load("m.arpa").score("a b"), abs=1e-5)
    real("build_binary", *flags.split(), "m.arpa", "theirs")
    assert Path("ours").read_bytes() == Path("theirs").read_bytes()


@pytest.mark.parametrize("flags", ["-s -i -u -7", "-s -i -p 3 -v probing", "-s -i -u -7 -w after -S 20% -T . trie"])
def test_build_binary_takes_an_odd_model_as_the_real_one_does(run, flags):
    arpa = arpa_of(model_of(TEXT, predict_unk=False)).replace("<s>", "<r>")
    write("m.arpa", re.sub(r"\n-[\d.]+\tw1\t", "\n0.25\tw1\t", arpa))
    real("build_binary", *flags.split(), "m.arpa", "theirs")
    run("kenlm", "build_binary", *flags.split(), "m.arpa", "ours")
    assert Path("ours").read_bytes() == Path("theirs").read_bytes()


@pytest.mark.parametrize("flags", ["", "-n", "-v word", "-v sentence -v summary", "-v 1"])
@pytest.mark.parametrize("model", ["m.arpa", "m.bin", "m.trie"])
def test_query_prints_what_the_real_one_does(run, model, flags):
    model_of(TEXT, order=4).write(model, quantize=5 if model == "m.trie" else None)
    text = text_of(HELD_OUT) + "\nw1\fw2 <s> w1 </s> -pau- <unk> <UNK> w1\r\n"
    theirs, ours = (
        real("query", *flags.split(), model, stdin=text),
        run("kenlm", "query", *flags.split(), model, stdin=text),
    )
    perplexity = re.compile(r"(?<=OOVs:\t)\d+\.\d+")
    assert perplexity.sub("", ours.stdout) == perplexity.sub("", theirs)
    assert list(map(float, perplexity.findall(ours.stdout))) == pytest.approx(
        list(map(float, perplexity.findall(theirs)))
    )


def test_a_text_with_a_capital_unk_scores_as_through_the_real_programs(run):
    run("kenlm", "lmplz", "-o", 3, "--arpa", "ours.arpa", stdin=LONG_TEXT.encode())
    run("kenlm", "build_binary", "ours.arpa", "ours.bin")
    real("lmplz", "-o", 3, "-S", "100M", "--arpa", "theirs.arpa", stdin=LONG_TEXT)
    totals = (
        real("query", "-v", "sentence", name, stdin="-pau- zebra <S> w1\n") for name in ("ours.bin", "theirs.arpa")
    )
    ours, theirs = (float(total.split()[1]) for total in totals)
    assert ours == pytest.approx(theirs, abs=1e-4)


def test_query_by_hand(run):
    assert run("kenlm", "query", write("m.arpa", SMALL_MODEL), stdin="a q").stdout.startswith(
        "a=3 2 -0.2\tq=0 1 -100.35\t</s>=1 1 -1\tTotal: -101.549995 OOV: 1\nPerplexity including OOVs:\t7.07"
    )
    assert run("kenlm", "query", "m.arpa", stdin="").stdout.endswith("OOVs:\tNaN\nOOVs:\t0\nTokens:\t0\n")


def test_filter_keeps_the_lines_of_the_listed_words_as_they_stand(run):
    arpa = arpa_of(model_of([*TEXT, ["<noise>", "w1", "<w2"]])).replace("\tw1\t", "1234\tw1\t")
    run("kenlm", "filter", "single", f"model:{write('m.arpa', arpa)}", "ours", stdin="w1 w2\nw7\tnever w1\n")
    allowed = {"w1", "w2", "w7", "<s>", "</s>", "<unk>", "<noise>"}
    kept = [line for line in arpa.splitlines() if "\t" in line and set(line.split("\t")[1].split()) <= allowed]
    assert [line for line in Path("ours").read_text().splitlines() if "\t" in line] == kept
    assert sum(LanguageModel.load("ours").sizes) == len(kept)
    real("filter", "single", "model:m.arpa", "theirs", stdin="w1 w2\nw7\tnever w1\n")
    assert Path("ours").read_text().split() == Path("theirs").read_text().split()


RECIPES = {
    "NeMo": """lmplz -o 6 --arpa m.arpa --discount_fallback --prune 0 < t; build_binary trie m.arpa m.bin""",
    "NeMo on characters": """lmplz -o 2 --arpa m.arpa "" --prune 0 < t; build_binary trie m.arpa m.bin""",
    "Coqui": """lmplz --order 5 --temp_prefix . --memory 85% --text t.gz --arpa all.arpa --prune 0 0 1 --disc
        filter single model:all.arpa m.arpa < t; build_binary -a 255 -q 16 -v trie m.arpa m.bin""",
    "wav2letter": """lmplz -T . -S 50G --discount_fallback -o 4 trie < t > m.arpa; build_binary trie m.arpa m.bin""",
    "cc_net": """lmplz -o 5 -S 8G -T ./ --vocab_estimate 65536 --discount_fallback < t > m.arpa
        build_binary m.arpa m.bin""",
    "ESPnet": """lmplz -S 20% --discount_fallback -o 4 - < t > m.arpa; build_binary -s m.arpa m.bin""",
    "shortened flags": """lmplz --ord=3 --disc < t.gz | build_binary /dev/stdin m.bin; lmplz -o3 --disc <t >m.arpa""",
}


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_recipes_run_with_only_our_scripts(run, recipe):
    run("kenlm-tools", "some folder")
    write("t.gz", gzip.compress(Path(write("t", text_of(zipfian(4000, vocabulary=9000)))).read_bytes()))
    scoring = f"'{sys.executable}' -c \"import kenlm; print(kenlm.Model.__module__, kenlm.Model('m.bin').score('w1'))\""
    script = f"{RECIPES[recipe]}; echo w1 | query -v sentence m.bin; {scoring}"
    environment = dict.fromkeys(["PATH", "PYTHONPATH"], os.path.abspath("some folder"))
    result = subprocess.run(["/bin/sh", "-ec", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    _, by_query, _, _, module, by_module = result.stdout.split()
    entries = parse_arpa(Path("m.arpa").read_text())
    expected = pytest.approx(log_prob(entries, ("<s>", "w1")) + log_prob(entries, ("<s>", "w1", "</s>")), abs=1e-4)
    assert (module, float(by_query), float(by_module)) == ("ngramdb.kenlm", expected, expected)


def test_another_program_is_never_replaced(run):
    run("kenlm-tools", "bin"), run("kenlm-tools", "bin"), run("srilm-tools", "bin")
    write("theirs/kenlm.py", EXAMPLE.read_text())
    assert "another program" in run.fails("kenlm-tools", "theirs")
    assert os.listdir("theirs") == ["kenlm.py"]
