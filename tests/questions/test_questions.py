"""suggest, find, collocates, compare and the filters of top, in one file and in parts."""

import json
import math
import sqlite3
from collections import Counter
from contextlib import closing
from fnmatch import fnmatchcase

import pytest
from nltk.collocations import BigramAssocMeasures, BigramCollocationFinder

from helpers import reference
from helpers.processes import finished, plain_sql
from helpers.reference import EXAMPLE, SAMPLE, SAMPLE_COUNTS, most_frequent, write, zipfian
from ngramdb import InputError, NgramStore, RefusedError, SettingsError

MARKS = {"<s>", "</s>"}


@pytest.fixture(params=[None, 5], ids=["one file", "in parts"])
def parts(request):
    return request.param


@pytest.fixture
def sample(parts):
    with NgramStore("sample", parts=parts, memory=2**20) as store:
        store.count_sentences(SAMPLE[:500])
        store.count_sentences(SAMPLE[500:])
        yield store


def pairs(ranked):
    return [(own.words, own.count) for own in ranked]


def test_find(sample):
    for pattern in (
        "w0 w1 *",
        "w0 * w1",
        "* w2",
        "* * w3",
        "* w1* *",
        "w1* w0",
        "*",
        "* * *",
        "<s> *",
        "w0",
        "x* *",
        "* x",
    ):
        slots = pattern.split()
        expected = [
            (ngram, count)
            for ngram, count in SAMPLE_COUNTS.items()
            if len(ngram) == len(slots)
            and all(
                fnmatchcase(word, slot) and (word == slot or word not in MARKS)
                for word, slot in zip(ngram, slots, strict=True)
            )
        ]
        for n in 3, 10_000:
            assert pairs(sample.find(pattern, n)) == most_frequent(expected, n)
        assert pairs(sample.find(pattern, 10_000, min_count=3)) == [
            own for own in most_frequent(expected, 10_000) if own[1] > 2
        ]


def test_escapes_and_spelling_in_a_pattern():
    with NgramStore(lower=True) as store:
        store.count_sentences(["* a*b a* a\\ a\\b %"])
        for pattern, words in {
            "\\*": ["*"],
            "A\\*": ["a*"],
            "a\\**": ["a*", "a*b"],
            "a\\\\*": ["a\\", "a\\b"],
            "a\\b": ["a\\b"],
            "_*": [],
        }.items():
            assert [own.words[0] for own in store.find(pattern)] == words
        for wrong in "a*b", "*a", "", "* * * *":
            with pytest.raises(InputError):
                store.find(wrong)


def test_the_filters_of_top(sample):
    def expected(order, is_wanted):
        return most_frequent(
            [own for own in SAMPLE_COUNTS.items() if len(own[0]) == order and is_wanted(set(own[0]))], 20
        )

    stop = {"w0", "w1", "w2"}
    for order in 1, 3:
        assert pairs(sample.top(20, order=order, stop_words=stop)) == expected(order, stop.isdisjoint)
        assert pairs(sample.top(20, order=order, marks=False)) == expected(order, MARKS.isdisjoint)
        assert pairs(sample.top(20, order=order, containing="w1")) == expected(order, lambda words: "w1" in words)
    everything = sample.top(10**6, by="llr")
    assert (
        sample.top(5, by="llr", containing="w7", stop_words=["w0"])
        == [own for own in everything if "w7" in own.words and "w0" not in own.words][:5]
    )


@pytest.mark.parametrize("content", ["a\nB\n", "a, b", "a,b", "| not c\na | as in c\nb\n"])
def test_lists_of_stop_words(content):
    with NgramStore(lower=True) as store:
        store.count_sentences(["a b c"])
        assert pairs(store.top(order=1, marks=False, stop_words=write("stop", content))) == [(("c",), 1)]
        assert len(store.top(order=1, marks=False, stop_words=write("stop", ""))) == 3


def test_more_stop_words_than_rows_to_spare(store):
    store.count_sentences([[f"w{at}"] for at in range(3000)] * 2 + [["rare"]])
    assert pairs(store.top(order=1, marks=False, stop_words=[f"w{at}" for at in range(3000)])) == [(("rare",), 1)]


@pytest.mark.parametrize(
    ("by", "measure", "window"),
    [
        ("pmi", BigramAssocMeasures.pmi, 1),
        ("pmi", BigramAssocMeasures.pmi, 2),
        ("llr", BigramAssocMeasures.likelihood_ratio, 1),
    ],
)
def test_collocates_equal_nltks(parts, window, by, measure):
    text = [word for line in SAMPLE for word in line]
    theirs = dict(BigramCollocationFinder.from_words(text, window + 1).score_ngrams(measure))
    with NgramStore(parts=parts) as store:
        store.count_sentences([text])
        for side, place in ("right", 0), ("left", 1):
            expected = {pair[1 - place]: abs(score) for pair, score in theirs.items() if pair[place] == "w3"}
            found = store.collocates("w3", 1000, window=window, side=side, by=by)
            assert {word: abs(score) for word, _, score in found} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("word", ["w20", "w0"])
def test_the_log_likelihood_is_that_of_the_places_in_the_window(sample, word):
    """The windows of w0 cover more than the text."""
    near = Counter(
        other
        for line in SAMPLE
        for at in range(len(line))
        if line[at] == word
        for other in [*line[max(at - 2, 0) : at], *line[at + 1 : at + 3]]
    )
    total = sum(map(len, SAMPLE))
    share = min(1, total / 2 / near.total())
    found = {other: score for other, _, score in sample.collocates(word, 1000)}
    for other in (other for other in near if near[other] * share <= sample[other]):
        margins = near.total() * share, sample[other]
        expected = BigramAssocMeasures.likelihood_ratio(near[other] * share, margins, total)
        assert abs(found[other]) == pytest.approx(expected, abs=1e-6)
        assert (found[other] > 0) == (near[other] / near.total() > sample[other] / total)


def test_collocates_on_both_sides_by_log_dice(sample):
    near = Counter(
        other
        for line in SAMPLE
        for at, word in enumerate(line)
        if word == "w0"
        for other in [*line[max(at - 2, 0) : at], *line[at + 1 : at + 3]]
    )
    scores = {
        word: 14 + math.log2(2 * count / (sample[word] + sample["w0"])) for word, count in near.items() if count > 4
    }
    best = sorted(scores, key=scores.get, reverse=True)[:4]
    assert sample.collocates("w0", 4, by="logdice", min_count=5) == [
        (word, near[word], pytest.approx(scores[word])) for word in best
    ]
    assert sample.collocates("zebra") == []
    with pytest.raises(SettingsError, match="window"):
        sample.collocates("w0", window=3)


@pytest.mark.parametrize("order", [1, 3])
def test_compare(sample, order):
    lines = [[*line, "own"] for line in zipfian(300, 9, vocabulary=30)]
    NgramStore("other.db", order=4).count_sentences(lines)
    ours, theirs = (
        Counter({key: own for key, own in counts.items() if len(key) == order and (order > 1 or key[0] not in MARKS)})
        for counts in (SAMPLE_COUNTS, reference.count(lines, order))
    )

    def row(key):
        seen = [(counts[key], counts.total()) for counts in (ours, theirs)]
        share = (ours[key] + theirs[key]) / (ours.total() + theirs.total())
        score = 2 * sum(count * math.log(count / (share * total)) for count, total in seen if count)
        return (
            key,
            ours[key],
            theirs[key],
            score,
            math.log2((ours[key] or 0.5) / ours.total() / ((theirs[key] or 0.5) / theirs.total())),
        )

    rows = sorted(map(row, sorted(ours | theirs)), key=lambda own: -round(own[3], 9))
    expected = [
        own
        for sign in (1, -1)
        for own in [own for own in rows if sign * (own[1] / ours.total() - own[2] / theirs.total()) > 0][:5]
    ]
    found = sample.compare("other.db", 5, order=order)
    assert [own[:3] for own in found] == [own[:3] for own in expected]
    assert [figure for own in found for figure in own[3:]] == pytest.approx(
        [figure for own in expected for figure in own[3:]]
    )


def test_the_log_ratio_has_the_right_sign_against_a_tiny_store(store):
    store.count_sentences(["a"] * 90 + ["b"] * 10)
    NgramStore("tiny.db").count_sentences(["a"])
    assert [(own.words, own.log_ratio > 0) for own in store.compare("tiny.db")] == [(("b",), True), (("a",), False)]


def test_stores_that_cannot_be_compared(sample):
    NgramStore("lower.db", lower=True).count_sentences(["a"])
    NgramStore("empty.db").count_sentences([])
    with pytest.raises(SettingsError, match="--lower"):
        sample.compare("lower.db")
    with pytest.raises(RefusedError, match="no 1-grams"):
        sample.compare("empty.db")
    assert sample.compare("sample") == []


def offered(store, text, n=3):
    return [word for word, _ in store.suggest(text, n)]


def test_suggest(parts):
    with NgramStore(parts=parts, lower=True) as store:
        store.count_sentences(
            ["see you tomorrow"] * 2 + ["see you tom", "Tomatoes <unk> are red"] + ["to be or not to be"] * 3
        )
        assert offered(store, "See you Tom") == ["tomorrow", "tom", "tomatoes"]
        assert offered(store, "well then I will see you ", 2) == ["tomorrow", "tom"]
        assert offered(store, "never met ", 2) == ["be", "to"]
        assert offered(store, "") == ["to", "see", "be"]
        assert offered(store, "see you\nto be or ", 1) == ["not"]
        assert offered(store, "zebra x") == offered(store, "<") == []
        assert not {*MARKS, "<unk>"} & set(offered(store, "see you tom ", 99))
        assert finished("count", "-", input=b"see you tomb\n" * 5).returncode == 0
        assert offered(store, "see you tom", 1) == ["tomb"]


def test_suggest_knows_a_sentence_at_once_and_finds_rare_words(store):
    store.count_sentences([["the", f"word{at}"] for at in range(2000)] * 2 + [["the", "zebra"]])
    assert offered(store, "the z") == ["zebra"]
    with store.transaction():
        store.count_sentences(["the zoo"] * 2)
        assert offered(store, "the z") == ["zoo", "zebra"]
        store.count_sentences(["the zone"] * 3)
        assert offered(store, "the z", 1) == ["zone"]
    plain_sql("PRAGMA journal_mode = WAL")
    for word in "zeal", "zest":
        plain_sql(f"UPDATE vocab SET word = '{word}' WHERE word IN ('zebra', 'zeal')")
        assert offered(store, "the ze") == [word]


def test_a_token_with_capitals_is_completed():
    with NgramStore(lower=True, tokens=["New York"]) as store:
        store.count_sentences(["in New York"] * 2 + ["in news"])
        assert offered(store, "in Ne") == [own.words[1] for own in store.find("in new*")] == ["New_York", "news"]


def test_suggest_in_prose():
    with NgramStore(prose=True, lower=True) as store:
        store.count_sentences(["Then we didn’t go. Then, of course, rain."])
        assert offered(store, "We didn’") == ["didn't"]
        assert offered(store, "Of course,", 1) == ["rain"]
        assert offered(store, "Of course. ", 1) == ["then"]


def test_suggest_is_about_as_good_as_kneser_ney(store):
    lines = [line.split() for line in EXAMPLE.read_text().splitlines()]
    store.count_sentences(lines[:16] + zipfian(3000))
    model, hits = store.lm(), Counter()
    for line in lines[16:] + zipfian(150, 1):
        for at, word in enumerate(line):
            likeliest = [own for own, _ in model.next_words(["<s>", *line[:at]], 5) if own not in ("</s>", "<unk>")]
            hits.update(all=1, model=word in likeliest[:3], ours=word in offered(store, " ".join([*line[:at], ""])))
    assert hits["ours"] >= hits["model"] - 0.02 * hits["all"]


def test_the_commands(run):
    run("count", EXAMPLE)
    run("count", "-", "--db", "other.db", stdin="the storm\n" * 9)
    assert run("suggest", "the bo").stdout.startswith("boats\t0.")
    assert run("find", "the b*", "-n", 1).stdout.startswith("the boats\t11\t0.")
    assert run(
        "top", "--order", 1, "--no-marks", "--stop-words", write("stop", "the\nin\n"), "-n", 1
    ).stdout.startswith("boats\t")
    assert list(json.loads(run("collocates", "wind", "--by", "pmi", "--json").stdout)[0]) == ["word", "count", "pmi"]
    assert run("compare", "other.db", "-n", 1).stdout.splitlines()[1].startswith("storm\t0\t9\t")


def test_the_view_of_all_ngrams_gives_its_first_rows_at_once(sample_store):
    steps = []
    with closing(sqlite3.connect("ngrams.db")) as connection:
        connection.set_progress_handler(lambda: steps.append(1), 100)
        assert len(connection.execute("SELECT * FROM (SELECT * FROM ngrams) LIMIT 5").fetchall()) == 5
    assert len(steps) < 10
    assert {tuple(ngram.split()): count for _, ngram, count in plain_sql("SELECT * FROM ngrams")} == SAMPLE_COUNTS
    assert plain_sql("SELECT count(*) FROM ngrams WHERE count = '1'") == [(Counter(SAMPLE_COUNTS.values())[1],)]


def test_the_view_of_all_ngrams_is_counted_without_its_words(sample_store):
    plain_sql("DELETE FROM vocab")
    assert plain_sql("SELECT count(*) FROM (SELECT * FROM ngrams)") == [(len(SAMPLE_COUNTS),)]


@pytest.mark.parametrize("prefix", [(), ("<s>",), ("w0", "w1"), ("zebra",)])
def test_iterating_in_the_callers_order(sample, prefix):
    def backwards(word):
        return word[::-1]

    expected = sorted(sample.ngrams(prefix=prefix), key=lambda pair: list(map(backwards, pair[0])))
    assert list(sample.ngrams(prefix=prefix, key=backwards)) == expected
    assert list(sample.ngrams(3, prefix, key=backwards)) == [pair for pair in expected if len(pair[0]) == 3]


def test_prose_is_compared_with_an_imported_list(run):
    run("count", "-", "--prose", "--lower", stdin="The boats, the boats.")
    run("import", "-", "--db", "list.db", stdin="the 50\nsea 40\n")
    assert run("compare", "list.db", "-n", 1).stdout.split()[::5] == ["boats", "sea"]
    run("import", "-", "--db", "list.db", stdin="The 5\n")
    assert "--lower" in run.fails("compare", "list.db")
