"""Columns of text and tables of counts find their headers by one rule."""

import pytest

from helpers.reference import write


@pytest.mark.parametrize("delimiter", "\t,;|")
@pytest.mark.parametrize("title", ["", "Wortliste\n", "Wortliste, gesprochen\n\n"])
def test_a_title_is_passed_over(run, title, delimiter):
    table = write("a.csv", title + "Wort;Anzahl\nder;7\ndie;3\n".replace(";", delimiter))
    assert run("split", table, "--field", "Wort").stdout == "der\ndie\n"
    run("import", table, "--columns", "ngram,count")
    assert run.counts() == {"der": 7, "die": 3}


def test_a_bad_first_count_is_not_taken_for_the_header(run):
    table = write("a.csv", "Wort,Anzahl\nder,viele\ndie,3\n")
    assert "line 2: 'viele'" in run.fails("import", table, "--columns", "ngram,count")
