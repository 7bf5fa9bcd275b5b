"""Paragraphs, sentences and words by Unicode's rules."""

import gzip
import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import reference
from helpers.reference import assert_holds, new_store, scratch, write
from ngramdb import InputError, LanguageModel, NgramStore, SettingsError, TextReader

STORY = """Dr. Smith didn’t come. "Why not?" asked the children of
Israel, twice. “He never does. It isn't far!”

  CHAPTER _two_
 \t
नमस्ते दुनिया। It cost $3.50 (or more--who knows) at well-known shops
"""
SENTENCES = [
    line.split()
    for line in (
        "Dr Smith didn't come",
        "Why not asked the children of Israel twice",
        "He never does",
        "It isn't far",
        "CHAPTER two",
        "नमस्ते दुनिया",
        "It cost 3.50 or more who knows at well known shops",
    )
]


def split(content, **options):
    return [words for _, words in TextReader(prose=True, **options).sentences(write("a.txt", content))]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_sentences_and_words(newline):
    assert split(STORY.replace("\n", newline)) == SENTENCES


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("我喜欢你。你好！", [4, 2]),
        ("Ask Dr.\xa0Smith.\u2003It ends.\xa0Here", [3, 2, 1]),
        ("«Почему?» — спросила она. ሰላም።እንዴት።", [3, 1, 1]),
        ("so do i. see you", [3, 2]),
        ("Это, т.е. оно. Да", [3, 1]),
        ("« Quoi ? » Rien. (See J. K. Rowling, p. 5.) It was 1990. Then", [1, 1, 6, 3, 1]),
        ('A stray " quote. It hides no end. ok bye. see you', [3, 4, 2, 2]),
    ],
)
def test_where_sentences_end(text, lengths):
    assert [len(words) for words in split(text) if words] == lengths


def test_with_other_settings():
    text = "I like [CLS]C++ and St.\nLouis. Yahoo! Is <unk> here"
    assert split(text, lower=True, tokens=["[CLS]", "C++", "St. Louis", "Yahoo!"]) == [
        ["i", "like", "[CLS]", "C++", "and", "St._Louis"],
        ["Yahoo!", "is", "<unk>", "here"],
    ]
    assert split("It’s so.", vocab=["it's", "so"], lower=True) == [["it's", "so"]]
    with pytest.raises(SettingsError, match="either prose or verbatim"):
        split("a", verbatim=True)


words = st.sampled_from(["the", "Dr. Who", "boat’s", "said", '"so"', "(far", "sea,", "é"])
sentences = st.lists(words, max_size=8).map(lambda own: " ".join(["Then", *own, "ends."]))
paragraphs = st.lists(st.lists(sentences, min_size=1, max_size=4).map(" ".join), max_size=5)


@given(paragraphs, st.integers(10, 90), st.sampled_from(["\n\n", "\n \n\n", "\r\n\r\n"]), reference.memories)
def test_wrapping_and_block_sizes_change_nothing(texts, width, gap, memory):
    expected = [own for text in texts for own in split(text)]
    assert len(expected) == sum(text.count("ends.") for text in texts)
    with new_store(prose=True, memory=memory) as store, scratch() as folder:
        store.count_files(write(folder / "a.txt", gap.join(textwrap.fill(text, width) for text in texts)))
        assert_holds(store, expected)


@pytest.mark.parametrize("width", [70, 10**9])
def test_a_paragraph_that_is_longer_than_a_block(width):
    lines = [["Then", *line, "ends"] for line in reference.zipfian(4000)]
    with NgramStore(prose=True, memory=2**22) as store:
        store.count_files(write("a.txt", textwrap.fill(" ".join(" ".join(line) + "." for line in lines), width)))
        assert_holds(store, lines)


@pytest.mark.parametrize("gap", ["\n\n", "\n\n\n", " \n\n  "])
def test_many_paragraphs(gap):
    assert split(gap.join([STORY.strip()] * 900)) == SENTENCES * 900


def test_a_paragraph_ends_with_its_file(run):
    write("texts/a.txt", "one two"), write("texts/b.txt", "three\n")
    run("count", "texts", "--prose")
    assert "two three" not in run.counts()
    assert [row["sentences"] for row in json.loads(run("sources", "--json").stdout)] == [1, 1]


@given(st.lists(st.integers(1, len(STORY)), max_size=4), st.booleans(), reference.memories)
def test_a_file_that_grows_anywhere(ends, keep_text, memory):
    with new_store(prose=True, keep_text=keep_text, memory=memory) as store, scratch() as folder:
        for run, end in enumerate([*sorted(ends), len(STORY)]):
            store.count_files(write(folder / "log", STORY[:end]), errors=["strict", "replace"][run % 2])
        assert_holds(store, SENTENCES)
        store.uncount(folder / "log")
        assert_holds(store, [])


def test_a_bad_byte_is_named_with_its_line():
    with pytest.raises(InputError, match="line 4"):
        split(b"a\nb\n\nc \xff\n")


def test_records_and_strings_are_split_into_sentences_too():
    with NgramStore(prose=True) as store:
        store.count_files(write("a.jsonl", json.dumps({"t": STORY})), field="t")
        store.count_files(
            write("a.csv.gz", gzip.compress(('t\n"' + STORY.replace('"', '""') + '"').encode())), field="t"
        )
        store.count_sentences([STORY, ["as,", "is"], "Next"])
        store.count_files("ark:" + write("text", "u1 One. Two!\n"))
        assert_holds(store, [*SENTENCES * 3, ["as,", "is"], ["Next"], ["One", "Two"]])
        store.count_sentences(["Big ship. Big ship."], [3])
        assert store["Big ship"] == 6


def test_queries_and_models(run):
    run("count", write("a.txt", STORY), "--prose", "--lower")
    assert run("get", "Children of Israel,", "DIDN’T").stdout == "Children of Israel,\t1\nDIDN’T\t1\n"
    assert run("split", "a.txt", "--db", "ngrams.db").stdout == reference.text_of(SENTENCES).lower()
    run("lm", "-o", "m.arpa")
    assert "7 sentences, 33 words" in run("ppl", "m.arpa", "a.txt", "--db", "ngrams.db").stdout
    model = LanguageModel.from_text("a.txt", prose=True)
    assert (
        model.score("He never does.")
        == model.score(["He", "never", "does"])
        == model.score_many(["He, never does"]).logprob[0]
    )


def test_a_file_that_grows_by_a_line_has_only_that_line_counted():
    old = "".join(f"Message number {number} is here.\n" for number in range(20_000))
    with NgramStore(prose=True, keep_text=True) as store:
        store.count_files(write("chat.txt", old), label="old", date="2026-01-01")
        assert store.count_files(write("chat.txt", old + "A new\n"), label="new", date="2027-01-01").sentences == 1
        assert store.count_files(write("chat.txt", old + "A new\none. More.\n"), label="newest").sentences == 2
        by_label = [(source.label, source.sentences) for source in store.sources()]
        assert by_label == [("old", 20_000), ("new", 1), ("newest", 1)]
        store.uncount(before="2026-06-01")
        assert_holds(store, [["A", "new", "one"], ["More"]])


@pytest.mark.parametrize(("prose", "start"), [(True, "Hi there\n\nmy secret\n"), (False, "Hi there\nmy secret")])
def test_a_last_sentence_that_was_taken_out_by_itself_stays_out(prose, start):
    with NgramStore(prose=prose, keep_text=True) as store:
        store.count_files(write("a.txt", start))
        store.uncount(write("grepped", "my secret\n"))
        store.count_files(write("a.txt", start + (" too\n" * (not prose)) + "unrelated\n"))
        assert_holds(store, [["Hi", "there"], ["unrelated"]])


def test_a_sentence_that_has_expired_does_not_take_new_lines_with_it():
    with NgramStore(prose=True, keep_text=True) as store:
        store.count_files(write("chat.txt", "no full stop\nsee yo"), date="2026-01-01")
        store.uncount(before="2026-06-01")
        store.count_files(write("chat.txt", "no full stop\nsee you\nhello\n"))
        store.count_files(write("chat.txt", "no full stop\nsee you\nhello\nagain\n"))
        assert_holds(store, [["hello", "again"]])


@given(st.lists(st.integers(0, 80), max_size=8))
def test_prose_that_is_counted_as_it_grows_can_be_taken_out(ends):
    """Whether a sentence starts with a word may show only when the word is whole."""
    text = 'He left, i.e. "went." "Why?" "he" asked.\r\n\r\nMr. É。字 Dr. Who! — said one. End.\r'.encode()
    with reference.new_store(prose=True) as store, reference.scratch() as folder:
        for end in [*sorted(ends), None]:
            store.count_files(write(folder / "a.txt", text[:end]), keep_going=True)
        assert store.info().words == sum(len(words) for _, words in store.reader.sentences(folder / "a.txt"))
        store.uncount(folder / "a.txt")
        assert_holds(store, [])
