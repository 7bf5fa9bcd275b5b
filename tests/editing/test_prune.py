import os

import pytest

from helpers import reference
from helpers.reference import write


@pytest.mark.parametrize("thresholds", [[3, 3, 3], [1, 2, 4], [1, 1, 1]])
def test_prune(run, thresholds):
    lines = reference.zipfian(3000, vocabulary=3000)
    run("count", write("a.txt", reference.text_of(lines)))
    counts, size = reference.count(lines, 3), os.path.getsize("ngrams.db")
    expected = reference.pruned(counts, thresholds)
    flags = "prune", "--min-count", ",".join(map(str, thresholds))
    assert f"would remove {len(counts) - len(expected):,} " in run(*flags, "--dry-run").stderr
    assert len(run.counts()) == len(counts)
    assert f"removed {len(counts) - len(expected):,} " in run(*flags).stderr
    assert run("export").stdout_bytes == reference.as_text(expected)
    assert len(run("vocab").stdout.splitlines()) == sum(len(key) == 1 for key in expected)
    run("check")
    was_pruned = expected != counts
    assert (os.path.getsize("ngrams.db") < size * 0.7) == was_pruned
    assert ("lower bounds" in run("info").stdout) == was_pruned
    assert ("lower bounds" in run("count", "-", stdin="a").stderr) == was_pruned


def test_prune_refuses_to_take_what_meets_the_threshold(run):
    run("import", write("c", "a b c 9\nd 5\n"))
    message = run.fails("prune", "--min-count", 2)
    assert "sum" in message
    assert "--force" in message
    assert "removed 3 " in run("prune", "--min-count", 2, "--force").stderr
    assert run.counts() == {"d": 5}
    assert "each of the 3 orders" in run.fails("prune", "--min-count", "1,2")
