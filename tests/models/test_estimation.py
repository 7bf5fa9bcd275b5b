"""The values of every smoothing, against plain dictionaries and in the programs that use the models."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import reference
from helpers.consumers import TEXT, assert_scored_alike
from helpers.reference import EXAMPLE, write
from helpers.reference_models import (
    METHODS,
    arpa_of,
    assert_normalised,
    assert_same_model,
    conditional_probs,
    estimate,
    parse_arpa,
    smoothing_of,
)
from ngramdb import LanguageModel, NgramStore, RefusedError, Smoothing


@settings(max_examples=settings().max_examples * 10)
@given(
    st.lists(st.lists(st.sampled_from([*"aaaabbcde", "<unk>"]), min_size=1, max_size=6), min_size=1, max_size=25),
    st.builds(smoothing_of, st.sampled_from(METHODS), st.booleans(), st.integers(0, 3), st.sampled_from([0, 0.4, 1])),
    st.integers(1, 4),
    st.fixed_dictionaries({"predict_unk": st.booleans(), "like_srilm": st.booleans()}),
)
def test_small_and_degenerate_texts(lines, smoothing, order, options):
    with reference.new_store(order=order) as store:
        store.count_sentences(lines)
        ours = parse_arpa(arpa_of(store.lm(smoothing, **options)))
    expected = estimate(reference.count(lines, order), smoothing, **options)
    assert ours.keys() == expected.keys()
    assert conditional_probs(ours) == pytest.approx(conditional_probs(expected), rel=1e-4, abs=1e-9)


@pytest.mark.parametrize("min_count", [0, 2])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_a_text_with_enough_data_for_every_discount(method, min_count, caplog):
    lines, smoothing = reference.zipfian(2500, vocabulary=3000), Smoothing(method, min_count=min_count)
    with NgramStore(order=4) as store:
        store.count_sentences(lines)
        assert_same_model(
            parse_arpa(arpa_of(store.lm(smoothing))), estimate(reference.count(lines, 4), smoothing), 1e-5
        )
    assert "fallback" not in caplog.text


def test_good_turing_leaves_something_even_where_it_discounts_nothing(run):
    run("ngram-count", "-order", 2, "-text", write("t", "a b\na\n"), "-lm", "m")
    assert "0 zeroprobs, logprob= -1.255273 " in run("ppl", "m", "-", stdin="b\n").stdout
    run("count", write("long", reference.text_of(reference.zipfian(2500, vocabulary=3000))))
    for command in "ngram-count -text long -unk -lm -", "lm --smoothing good-turing":
        assert -6 < parse_arpa(run(*command.split()).stdout)["<unk>",][0] < -3


@pytest.mark.parametrize("order", range(1, 7))
@pytest.mark.parametrize("consumer", ["kenlm", "pocketsphinx", "kaldilm"])
@pytest.mark.slow
def test_other_programs_load_every_model_and_score_as_we_do(consumer, order):
    if consumer == "pocketsphinx" and order > 5:
        pytest.skip("PocketSphinx loads no model above order 5")
    with NgramStore(order=order) as store:
        store.count_sentences(TEXT)
        for method in METHODS:
            for cut_offs in [0] * order, [2] * order, [1, 3, 1, 2, 1, 1][:order], [1, 1, *[10**6] * 4][:order]:
                assert_scored_alike(consumer, store.lm([Smoothing(method, min_count=least) for least in cut_offs]))
        assert_scored_alike(consumer, store.lm(Smoothing(min_count=10**6)))


@pytest.mark.parametrize("consumer", ["kenlm", "pocketsphinx", "kaldilm"])
def test_suffixes_that_were_never_counted_are_listed_too(consumer):
    top = {key: count for key, count in reference.count(TEXT, 4).items() if len(key) == 4 and count > 1}
    with NgramStore() as store:
        store.import_files(write("c", reference.as_text(top)))
        store.sum()
        assert_scored_alike(consumer, store.lm("witten-bell"))


@pytest.mark.parametrize("also_small", [False, True])
def test_kenlm_takes_a_capital_unk_for_the_unknown_word_and_so_do_we(store, also_small):
    spellings = {"w3": "<UNK>"} | ({"w4": "<unk>"} if also_small else {})
    store.count_sentences([spellings.get(word, word) for word in line] for line in TEXT)
    model = store.lm()
    unigrams = {key[0] for key in parse_arpa(arpa_of(model))}
    assert unigrams & {"<unk>", "<UNK>"} == {"<unk>" if also_small else "<UNK>"}
    assert_scored_alike("kenlm", model)
    assert LanguageModel.load("m.arpa").score("zebra") == pytest.approx(model.score(["<UNK>"]))


def model_of(run, counts, *flags):
    Path("imported.db").unlink(missing_ok=True)
    run("import", "-", "--db", "imported.db", *flags, stdin=reference.as_text(counts))
    return run.invoke(["lm", "--db", "imported.db"], None)


@pytest.mark.parametrize("order", [1, 3])
def test_marks_in_capitals_are_marks(run, order):
    counts = reference.count(TEXT, order)
    capitals = {tuple(word.upper() if "<" in word else word for word in key): own for key, own in counts.items()}
    assert model_of(run, capitals).stdout == model_of(run, counts).stdout != ""


def test_marks_in_capitals_within_text(run):
    run("count", write("a.txt", "<S> a b </S>\n<S> b </S>\n"))
    assert "--aliases" in run.fails("lm")
    run("count", "a.txt", "--aliases", write("marks", "<S> <s>\n</S> </s>\n"), "--db", "marks.db")
    assert "<S>" not in run("lm", "--db", "marks.db").stdout
    run("count", "-", "--db", "html.db", stdin="a <S> struck </S> word\n")
    assert "\t<S>\t" in run("lm", "--db", "html.db").stdout


@pytest.mark.parametrize("order", [1, 2, 3])
def test_counts_without_a_unigram_for_the_end_mark(run, order):
    counts = reference.count(TEXT, 3)
    models = []
    for name, own in ("whole", counts), ("mitlm", {key: own for key, own in counts.items() if key != ("</s>",)}):
        run("import", "-", "--db", name, stdin=reference.as_text(own))
        models.append(run("lm", "--db", name, "--order", order).stdout)
    assert models[0] == models[1]


def test_fractional_counts_that_were_rounded_bring_no_warning(run):
    counts = "<s> 1\n<s> a 0.9999999\na 0.9999999\na </s> 1\n</s> 1\n"
    run("import", "-", "--float", stdin=counts)
    result = run("lm", "--smoothing", "witten-bell")
    assert result.stderr == ""
    assert_normalised(parse_arpa(result.stdout))
    run("sum")


@pytest.mark.parametrize("order", [2, 3, 4])
def test_filtered_counts_are_refused_without_marks_too(run, order):
    counts = reference.count(TEXT, order, sos=False, eos=False)
    assert (
        model_of(run, counts).exit_code == model_of(run, {key: 2 * own for key, own in counts.items()}).exit_code == 0
    )
    for is_kept in (lambda key: counts[key] > 1), (lambda key: counts[key] > 1 or len(key) < order):
        assert "are missing" in model_of(run, {key: counts[key] for key in filter(is_kept, counts)}).stderr


@pytest.mark.parametrize(("order", "ngram"), [(2, "of the"), (3, "one of the")])
def test_one_removed_ngram_is_noticed_without_marks(order, ngram):
    with NgramStore(order=order, sos=False, eos=False) as store:
        store.count_files(EXAMPLE)
        assert store.lm().order == order
        store.remove(ngram)
        with pytest.raises(RefusedError, match="are missing"):
            store.lm()
