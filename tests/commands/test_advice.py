"""An error that recommends a flag names one that the command has, and taking the advice works."""

import re
import shlex

import pytest

from helpers import reference
from helpers.reference import write

COUNTS = reference.count(reference.zipfian(300), 3)
FILES = {
    "plain": "a b\n",
    "latin": "café\n".encode("latin-1"),
    "weighted": "0.5 a b\n",
    "a.jsonl": '{"text": "a"}\n',
    "counts": reference.as_text(COUNTS),
    "top": reference.as_text({key: count for key, count in COUNTS.items() if len(key) == 3}),
    "cut": reference.as_text({key: count for key, count in COUNTS.items() if count > 1}),
    "fractions": "a 0.5\n",
    "fractions.bin": reference.as_binary({("a",): 0.5}, 1),
    "capitals": "<S> a </S>\n",
    "marks": "<S> <s>\n</S> </s>\n",
    "symbols": "a 1\nUNK 2\n",
    "ids.ark": b"u \0B\4\1\0\0\0\4\1\0\0\0",
    "commands.scp": "u echo a |\n",
    "latin.arpa": "\\data\\\nngram 1=2\n\\1-grams:\n-0.3 é\n-0.3 </s>\n\\end\\\n".encode("latin-1"),
}


@pytest.mark.parametrize(
    ("before", "command", "mend"),
    [
        ("", "count latin", "--encoding latin-1"),
        ("", "count plain --vocab latin", "--encoding latin-1"),
        ("", "count weighted --weights first", "--float"),
        ("", "count a.jsonl", "--field text"),
        ("", "count a.jsonl", "--as-is"),
        ("", "count ark:ids.ark", "--symbols symbols"),
        ("", "count scp:commands.scp", "--allow-commands"),
        ("", "import fractions", "--float"),
        ("", "import fractions.bin", "--float"),
        ("", "import counts --limit-vocab", "--vocab plain"),
        ("count plain --order 2", "import counts", "--order 2"),
        ("count plain --db a.db", "merge a.db a.db", "--again"),
        ("import cut", "sum", "--force"),
        ("import top", "prune --min-count 1", "--force"),
        ("count plain", "clear", "--yes"),
        ("count plain", "sql 'DELETE FROM nodes'", "--write"),
        ("import cut", "lm", "--smoothing witten-bell"),
        ("count plain", "lm --vocab latin", "--encoding latin-1"),
        ("", "ppl latin.arpa plain", "--encoding latin-1"),
        ("", "split plain --to-ids symbols", "--unk UNK"),
        ("", "ngram-count -text weighted -text-has-weights", "-float-counts"),
        ("", "ngram-count -read fractions.bin", "-float-counts"),
        ("", "ngram-count -read cut -lm -", "-wbdiscount"),
        ("", "ngram-count -read top -lm -", "-recompute -wbdiscount"),
        ("", "ngram-count -read fractions -float-counts -lm -", "-cdiscount 0.1"),
        ("", "ngram-count -text capitals -lm -", "-vocab-aliases marks"),
    ],
)
def test_taking_the_advice_works(run, before, command, mend):
    for name, content in FILES.items():
        write(name, content)
    if before:
        run(*before.split())
    arguments = shlex.split(command)
    flags = re.findall(r"(?<![\w-])--?[a-z][\w-]+", run.fails(*arguments))
    assert mend.split()[0] in flags
    offered = run(arguments[0], "--help").stdout.replace("-gtN", "-gt3")
    assert [flag for flag in flags if flag not in offered] == []
    run(*arguments, *mend.split())


@pytest.mark.parametrize("name", ["latin", "ark:ids.ark", "scp:commands.scp"])
def test_ngram_count_recommends_no_flag_of_the_other_commands(run, name):
    for file, content in FILES.items():
        write(file, content)
    assert " --" not in run.fails("ngram-count", "-text", name)
