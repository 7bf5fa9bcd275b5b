"""A store in parts gives what a single file gives."""

import itertools
import json
import os
import pickle
import resource
import shutil
import threading
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import reference
from helpers.processes import contents, finished, in_a_child, plain_sql
from helpers.reference import EXAMPLE, SAMPLE, SAMPLE_COUNTS, exported, prose, scratch, text_of, write, zipfian
from ngramdb import InputError, NgramDBError, NgramStore, RefusedError, SettingsError, StoreError
from ngramdb.db.access import store_file

some_parts = st.sampled_from([1, 2, 3, 7])
some_memory = st.sampled_from([20_000, 2**30])


def answers(store):
    info, ngrams = store.info(), list(store)
    asked = [ngram for ngram, _ in ngrams] + [("a", "nothing"), ("nothing",), ("<s>",), ("a",), ()]
    contexts = [ngram for ngram in dict.fromkeys(own[:2] for own in asked) if len(ngram) < info.settings.order]
    return {
        "check": store.check(),
        "ngrams": ngrams,
        "info": (info.totals, info.sentences, info.words, info.oovs, info.pruned, len(store.sources()), store.zipf()),
        "export": [exported(store, binary=binary, **own) for binary in (False, True) for own in ({}, {"min_count": 2})],
        "get": [(store[ngram], ngram in store) for ngram in asked if len(ngram) <= info.settings.order],
        "get_many": store.get_many([ngram for ngram in asked if len(ngram) <= info.settings.order]),
        "next": [store.next(context, 3) for context in contexts],
        "dump": [list(store.dump(context)) for context in contexts[:6]],
        "top": [store.top(4, order=order) for order in range(1, info.settings.order + 1)],
        "pmi": outcome(store.top, 4, by="pmi"),
    }


def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except NgramDBError as error:
        return type(error)


counts_to_import = st.dictionaries(st.lists(reference.words, min_size=1, max_size=3).map(tuple), st.integers(1, 4))
steps = st.one_of(
    st.tuples(st.just("count"), reference.sentences),
    st.tuples(st.just("import"), counts_to_import, st.booleans(), st.booleans()),
    st.tuples(st.just("uncount"), st.integers(0, 3), st.booleans()),
    st.tuples(st.just("sum"), st.booleans()),
    st.tuples(st.just("prune"), st.lists(st.integers(0, 4), min_size=3, max_size=3), st.booleans()),
    st.tuples(st.just("merge"), reference.sentences, st.booleans(), st.booleans()),
)


def take(step, number, folder, store):
    file = folder / f"{number}.in"
    match step:
        case "count", sentences:
            return store.count_files(write(file, text_of(sentences)), again=True)
        case "import", counts, binary, intersect:
            data = reference.as_binary(reference.added(counts), 3) if binary else reference.as_text(counts)
            return store.import_files(write(file, data), again=True, intersect=intersect).new_ngrams
        case "uncount", earlier, force:
            return store.uncount(folder / f"{earlier}.in", force=force)
        case "sum", force:
            return store.sum(force=force)
        case "prune", thresholds, force:
            return store.prune(thresholds, force=force, dry_run=True), store.prune(thresholds, force=force)
        case "merge", sentences, is_in_parts, subtract:
            if not file.exists():
                NgramStore(file, parts=2 if is_in_parts else None).count_sentences(sentences)
            return store.merge(file, subtract=True, force=True) if subtract else store.merge(file)


@settings(max_examples=settings().max_examples // 2)
@given(reference.sentences, st.lists(steps, max_size=4), some_parts, some_memory)
def test_any_operations(first, later, parts, memory):
    with (
        scratch() as folder,
        NgramStore(folder / "one.db") as single,
        NgramStore(folder / "parts", parts=parts, memory=memory) as store,
    ):
        for number, step in enumerate([("count", first), *later]):
            assert outcome(take, step, number, folder, store) == outcome(take, step, number, folder, single)
        assert answers(store) == answers(single)


@pytest.fixture
def counts():
    with NgramStore("counts", parts=8) as store:
        store.count_files(write("sample.txt", text_of(SAMPLE)))
        yield store


def test_a_divided_word_through_sum_prune_and_uncount(counts):
    assert any(" " in part.start for part in counts.info().parts)
    with NgramStore("top", parts=8) as top:
        top.import_files(write("top.txt", exported(counts, only_order=3)))
        top.sum()
        expected = reference.summed(reference.added({k: v for k, v in SAMPLE_COUNTS.items() if len(k) == 3}), 3)
        assert dict(top) == expected
        for thresholds in [2, 2, 2], [2, 500, 500], [10**6] * 3:
            before, expected = len(expected), reference.pruned(expected, thresholds)
            assert top.prune(thresholds) == before - len(expected)
            assert (dict(top), top.info().ngrams, top.check()) == (expected, len(expected), [])
    assert counts.uncount("sample.txt").ngrams == len(SAMPLE_COUNTS)
    assert [plain_sql("SELECT * FROM vocab", part.file) for part in counts.info().parts] == [[]] * 8


def test_the_commands(run):
    for flags in ["--db", "one.db"], ["--db", "counts/", "--parts", 3]:
        run("count", EXAMPLE, *flags)
        run("count", "-", *flags[:2], stdin=text_of(SAMPLE))
    run("merge", "one.db", "--db", "split", "--parts", 4)
    run("merge", "counts", "--db", "joined.db")
    for command in ["export"], ["lm"], ["get", "the boats", "<s>"], ["next", "<s>"], ["top", "--by", "llr"], ["dump"]:
        assert len({run(*command, "--db", db).stdout for db in ("one.db", "counts", "split", "joined.db")}) == 1
    assert "already" in run("count", EXAMPLE, "--db", "split").stderr
    assert "already in the store" in run.fails("merge", "counts", "--db", "joined.db")

    info = json.loads(run("info", "--db", "counts", "--json").stdout)
    each = run("sql", "SELECT count(*) FROM ngrams", "--each-part", "--db", "counts").stdout
    assert each == "".join(f"{number}\t{part['ngrams']}\n" for number, part in enumerate(info["parts"]))
    assert run("sql", "SELECT min(w1) FROM grams1", "--db", info["parts"][0]["file"]).stdout == "</s>\n"
    run("clear", "--yes", "--db", "counts")
    assert run.counts("--db", "counts") == {}


@pytest.mark.parametrize(
    "command",
    [
        ["set", "a", "1"],
        ["set", "--all", "1", "--yes"],
        ["remove", "w0"],
        ["erase", "w0"],
        ["vocab"],
        ["sql", "SELECT 1"],
        ["sql", "--write", "DELETE FROM nodes"],
    ],
)
def test_other_jobs_are_refused_by_name(run, counts, command):
    message = run.fails(*command, "--db", "counts")
    assert command[0] in message
    assert "ngramdb merge counts" in message
    assert dict(counts) == SAMPLE_COUNTS


def test_kept_text_stays_in_a_single_file(run):
    assert "--keep-text needs" in run.fails("count", EXAMPLE, "--keep-text", "--parts", 2, "--db", "counts")
    run("count", EXAMPLE, "--keep-text")
    run("merge", "ngrams.db", "--parts", 2, "--db", "counts")
    assert run.counts("--db", "counts") == run.counts()


@pytest.mark.parametrize("first_run", [0, 3, 6000])
@pytest.mark.parametrize("vocab", [None, [f"w{rank}" for rank in range(3, 200)]])
@pytest.mark.slow
def test_parts_are_even(first_run, vocab):
    """Also after a first run that is nothing like the rest."""
    text = zipfian(6000, vocabulary=5000) + [[f"0x{at}", f"0y{at}", f"0z{at}"] for at in range(2000)]
    with NgramStore("counts", parts=16, vocab=vocab) as store, NgramStore(vocab=vocab) as single:
        for own in store, single:
            own.count_sentences(text[:first_run])
            own.count_sentences(text[first_run:])
        sizes = [part.ngrams for part in store.info().parts]
        assert max(sizes) <= 2 * sum(sizes) / 16
        assert (exported(store), store.check()) == (exported(single), [])


def test_a_run_copies_only_the_parts_that_it_reaches(counts):
    before = {part.file for part in counts.info().parts}
    counts.import_files(write("one.txt", "zebra 1\n"))
    assert len(before - {part.file for part in counts.info().parts}) == 1
    assert len(os.listdir("counts")) == 8 + 2


def test_a_growing_file(counts):
    counts.clear()
    text = text_of(prose(400))
    for end in 1000, 5001, len(text):
        counts.count_files(write("log.txt", text[:end]))
    assert dict(counts) == reference.count(prose(400), 3)


def test_a_failure_in_one_part_changes_none(counts):
    files = sorted(os.listdir("counts"))
    with pytest.raises(RefusedError, match="limit"):
        counts.import_files(write("large.txt", f"<s> w0 1\nw9 {2**62 - 1}\n"))
    with pytest.raises(RefusedError, match="does not hold"):
        counts.uncount(write("other.txt", "w0 w1\nzebra\n"))
    assert (sorted(os.listdir("counts")), dict(counts)) == (files, SAMPLE_COUNTS)


def test_a_failed_first_run_leaves_no_folder():
    with pytest.raises(InputError):
        NgramStore("counts", parts=2).import_files(write("cut.bin", reference.as_binary(SAMPLE_COUNTS, 3)[:-10]))
    assert os.listdir() == ["cut.bin"]


def test_a_reader_keeps_its_commit_while_the_files_are_replaced(counts):
    pairs = iter(counts)
    first = next(pairs)
    assert finished("count", "sample.txt", "--again", "--db", "counts").returncode == 0
    assert dict([first, *pairs]) == SAMPLE_COUNTS
    assert counts["w0"] == 2 * SAMPLE_COUNTS["w0",]


@pytest.mark.parametrize("ask", [lambda store: store["w5"], lambda store: dict(store)["w5",]])
def test_a_commit_between_reading_the_manifest_and_opening_a_part(counts, monkeypatch, ask):
    connect, commits = store_file.StoreFile.connect, ["count", "sample.txt", "--again", "--db", "counts"]

    def late(self, path, *arguments, **options):
        if path.name.startswith("part") and commits:
            finished(*commits, check=True)
            commits.clear()
        return connect(self, path, *arguments, **options)

    counts.close()
    monkeypatch.setattr(store_file.StoreFile, "connect", late)
    assert ask(counts) == 2 * SAMPLE_COUNTS["w5",]


def test_a_folder_that_appears_while_we_look_is_not_yet_a_store(monkeypatch):
    def stat_and_then_make_the_folder(path, **options):
        try:
            return stat(path, **options)
        finally:
            if str(path).endswith("counts") and next(looks) == moment:
                os.makedirs("counts", exist_ok=True)

    stat = os.stat
    for moment in range(10):  # noqa: B007
        store, looks = NgramStore("counts", parts=2), itertools.count()
        with monkeypatch.context() as patch:
            patch.setattr(os, "stat", stat_and_then_make_the_folder)
            store.count_sentences(["a"])
        assert store["a"] == 1
        shutil.rmtree("counts")


def test_threads_forks_and_copies_of_the_object_take_turns():
    store = NgramStore("counts", parts=3)

    def add(store=store):
        for _ in range(3):
            store.count_sentences(SAMPLE[:50])
            assert sum(totals.tokens for totals in store.info().totals) % sum(once.values()) == 0

    once = reference.count(SAMPLE[:50], 3)
    threads = [threading.Thread(target=add, args=[own]) for own in (store, store, pickle.loads(pickle.dumps(store)))]
    with in_a_child(add):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert dict(store) == {ngram: 12 * count for ngram, count in once.items()}


@pytest.mark.parametrize("is_first_run", [True, False])
@pytest.mark.parametrize("has_committed", [True, False])
def test_a_kill_just_before_or_after_the_commit(is_first_run, has_committed):
    store = NgramStore("counts", parts=3)
    if not is_first_run:
        store.count_sentences(["a b"])
    before = contents("counts")

    def count_and_die():
        replace = os.replace
        os.replace = lambda *names: (has_committed and replace(*names), os._exit(0))
        store.count_files(EXAMPLE)

    with in_a_child(count_and_die):
        pass
    assert (contents("counts") != before) == has_committed
    store.count_files(EXAMPLE)
    store.count_sentences(["a b"])
    assert (store["the boats"], store["a b"], len(os.listdir("counts"))) == (11, 2 - is_first_run, 3 + 2)


def test_the_number_of_parts_is_fixed(run, counts):
    assert "has 8 parts" in run.fails("count", EXAMPLE, "--db", "counts", "--parts", 2)
    run("count", EXAMPLE)
    assert "is one file" in run.fails("count", "-", "--parts", 2, stdin="a")
    with pytest.raises(SettingsError):
        NgramStore(parts=0)


def test_a_new_store_needs_an_empty_folder(run):
    write("texts/a.txt", "a\n")
    assert "empty folder" in run.fails("count", EXAMPLE, "--db", "texts", "--parts", 2)
    os.mkdir("texts/counts")
    assert "--parts" in run.fails("count", EXAMPLE, "--db", "texts/counts")
    run("count", "texts", "--db", "texts/counts", "--parts", 2)
    assert "it is the store" in run("count", "texts", "--db", "texts/counts").stderr
    assert "the store" in run.fails(
        "export", "--db", "texts/counts", "--format", "text", "-o", "texts/counts/manifest.json"
    )
    assert run.counts("--db", "texts/counts")["a"] == 1


def test_a_lost_or_old_manifest_costs_no_counts(run, counts):
    shutil.copy("counts/manifest.json", "old.json")
    counts.count_sentences(["a"])
    os.rename("counts/manifest.json", "new.json")
    run.fails("count", EXAMPLE, "--db", "counts", "--parts", 8)
    shutil.copy("old.json", "counts/manifest.json")
    assert "lacks its file" in run.fails("count", EXAMPLE, "--db", "counts")
    for damaged in "", "[]", '{"ngramdb": 1}', Path("new.json").read_text().replace("part-", "../part-"):
        write("counts/manifest.json", damaged)
        assert "damaged" in run.fails("get", "a", "--db", "counts")
    write("counts/manifest.json", '{"ngramdb": 2}')
    assert "later release" in run.fails("count", EXAMPLE, "--db", "counts")
    shutil.copy("new.json", "counts/manifest.json")
    assert (counts["a"], counts.check()) == (1, [])


def test_a_part_is_written_only_through_its_folder(counts):
    first, *_, last = (part.file for part in counts.info().parts)
    with pytest.raises(RefusedError, match="through its folder"):
        NgramStore(first).count_sentences(["zebra"])
    plain_sql("UPDATE nodes SET count = count + 1 WHERE count > 0", last)
    assert counts.info().totals[2].tokens == sum(count for _, count in counts.ngrams(3))
    plain_sql("UPDATE vocab SET word = 'zebra' WHERE word = '</s>'", first)
    assert counts.check() == ["n-grams that belong in another part: 2, such as 'w0 zebra' (in part 0)"]
    os.remove(first)
    with pytest.raises(StoreError, match="lacks its file"):
        counts.check()


@given(reference.sentences, st.lists(st.integers(0, 3), min_size=3, max_size=3), st.none() | some_parts, some_memory)
def test_min_count_is_a_count_and_then_a_prune(sentences, thresholds, parts, memory):
    with (
        scratch() as folder,
        NgramStore(folder / "one.db") as pruned,
        NgramStore(folder / "cut", parts=parts, memory=memory) as store,
    ):
        pruned.count_files(text := write(folder / "a.txt", text_of(sentences)))
        pruned.prune(sorted(thresholds))
        store.count_files(text, min_count=sorted(thresholds))
        assert answers(store) == answers(pruned)


def test_min_count_is_only_for_a_first_count(run):
    assert "may not fall" in run.fails("count", EXAMPLE, "--min-count", "3,2,1")
    assert "--keep-text" in run.fails("count", EXAMPLE, "--min-count", 2, "--keep-text")
    run("count", EXAMPLE, "--min-count", 2)
    assert min(int(line.split("\t")[1]) for line in run("vocab").stdout.splitlines()) == 2
    assert "already" in run("count", EXAMPLE, "--min-count", 2).stderr
    assert "first count" in run.fails("count", "-", "--min-count", 2, stdin="a")


def test_a_killed_write_does_not_make_a_lost_manifest_look_like_a_first_run(run, counts):
    def count_and_die():
        os.replace = lambda *names: os._exit(0)
        counts.count_sentences(["a"])

    with in_a_child(count_and_die):
        pass
    os.rename("counts/manifest.json", "manifest.json")
    run.fails("count", EXAMPLE, "--db", "counts", "--parts", 8)
    os.rename("manifest.json", "counts/manifest.json")
    assert dict(counts) == SAMPLE_COUNTS


def test_a_private_store_stays_private(counts):
    for path in Path("counts").iterdir():
        path.chmod(0o600)
    counts.clear()
    counts.count_sentences(SAMPLE)
    assert {path.stat().st_mode & 0o777 for path in Path("counts").iterdir()} == {0o600}


@pytest.mark.slow
def test_more_parts_than_the_usual_limit_on_open_files():
    def limited_to(*limits):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits)}

    for command in ["count", EXAMPLE, "--parts", 40], ["prune", "--min-count", 2], ["export"]:
        assert finished(*command, **limited_to(48, 1024)).returncode == 0
    assert b"ulimit -n" in finished("export", **limited_to(48, 48)).stderr
