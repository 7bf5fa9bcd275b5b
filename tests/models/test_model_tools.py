"""Pruning, mixing, restricting and sampling, against plain dictionaries and in the programs that use the models."""

import math
from collections import Counter

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from helpers import reference
from helpers import reference_models as plain
from helpers.consumers import HELD_OUT, TEXT, assert_scored_alike
from helpers.reference import EXAMPLE, text_of, write, zipfian
from helpers.reference_models import (
    arpa_of,
    assert_normalised,
    assert_same_model,
    assert_same_probs,
)
from helpers.sample_models import SMALL_MODEL, entries_of, model_of, models
from ngramdb import LanguageModel, RefusedError, SettingsError, Smoothing

smooth_models = models(["witten-bell", "absolute", "kn"], [0.4])


def assert_whole(entries):
    assert_normalised(entries)
    assert all(key[1:] in entries for key in entries if len(key) > 1)


@given(models(), models(), st.floats(0, 0.1), st.integers(10, 60), st.floats(0, 1))
def test_every_result_sums_to_one_and_lists_its_suffixes(model, other, threshold, size, weight):
    before = arpa_of(model)
    for result in (
        model.prune(threshold),
        model.prune(threshold, history=other, low_probs=True),
        model.prune(low_probs=True),
        LanguageModel.mix([model, other], [weight, 1 - weight]),
        model.restrict(["a", "d", "z"], add_words=True),
        model.restrict(order=2),
        smaller := model.prune(max_ngrams=size),
    ):
        assert_whole(entries_of(result))
    assert min(size, sum(model.sizes)) <= sum(smaller.sizes) <= size
    assert arpa_of(model) == before


@given(smooth_models, st.floats(1e-4, 0.03), st.none() | smooth_models)
def test_pruning_by_entropy(model, threshold, history):
    entries, judge = entries_of(model), history and entries_of(history)

    def by_history(context):
        return plain.chained(judge, tuple(word if (word,) in judge else "<unk>" for word in context))

    context_prob = history and by_history
    assume(all(abs(loss - threshold) > 1e-6 for loss in plain.losses(entries, context_prob).values()))
    expected = plain.pruned(entries, threshold, keeps_suffixes=False, context_prob=context_prob)
    ours = entries_of(model.prune(threshold, history=history, like_srilm=True))
    assert ours.keys() == expected.keys()
    assert_same_probs(ours, expected)


def test_pruning_keeps_suffixes_and_goes_by_size():
    model = model_of(zipfian(300, vocabulary=12), order=4)
    expected = plain.pruned(entries_of(model), 1e-4, keeps_suffixes=True)
    assert expected.keys() != entries_of(model.prune(1e-4, like_srilm=True)).keys()
    for result in model.prune(1e-4), model.prune(max_ngrams=len(expected)):
        assert_same_model(entries_of(result), expected, 1e-4)
    with pytest.raises(RefusedError, match="restrict its vocabulary"):
        model.prune(max_ngrams=5)


def test_pruning_low_probabilities():
    model = model_of(zipfian(300, vocabulary=25), Smoothing("witten-bell", interpolate=False))
    ours, expected = (
        entries_of(model.prune(low_probs=True, like_srilm=True)),
        plain.without_low_probs(entries_of(model)),
    )
    assert len(ours) < sum(model.sizes)
    assert_same_model(ours, expected, 1e-4)


def test_lm_prunes_by_how_often_each_context_was_counted(store):
    store.count_sentences(sentences := zipfian(300, vocabulary=12))
    counts = reference.count(sentences, 3)
    tokens = sum(len(sentence) + 1 for sentence in sentences)
    expected = plain.pruned(
        entries_of(store.lm()), 3e-4, keeps_suffixes=True, context_prob=lambda own: counts[own] / tokens
    )
    for options in {"prune": 3e-4}, {"max_ngrams": len(expected)}:
        assert_same_model(entries_of(store.lm(**options)), expected, 1e-4)
        assert arpa_of(model_of(sentences, **options)) == arpa_of(store.lm(**options))


def test_a_rest_too_small_for_seven_digits_is_not_made_zero():
    model = LanguageModel.from_text(write("a.txt", "1 a b\n1 c a d\n1 b d\n10000000 p q\n"), weights="first")
    assert model.restrict(order=3).score("p a") == pytest.approx(model.score("p a"), abs=1e-3)


@given(st.lists(st.tuples(smooth_models, st.floats(0.05, 1)), min_size=1, max_size=3))
def test_mixing(given):
    total = sum(weight for _, weight in given)
    models, weights = [model for model, _ in given], [weight / total for _, weight in given]
    assert_same_probs(
        entries_of(LanguageModel.mix(models, weights)), plain.mixed(list(map(entries_of, models)), weights)
    )


def test_the_best_weights_give_the_lowest_perplexity():
    models = [model_of(TEXT[:700]), model_of([[*line[::-1], "own"] for line in TEXT[700:]])]
    text = [*HELD_OUT, *([*line[::-1], "own"] for line in HELD_OUT[:20])]
    each = list(map(entries_of, models))

    def logprob(weight):
        lines = [("<s>", *(w if any((w,) in own for own in each) else "<unk>" for w in line), "</s>") for line in text]
        ngrams = [line[max(end - 3, 0) : end] for line in lines for end in range(2, len(line) + 1)]
        return sum(
            math.log(weight * plain.prob(each[0], own) + (1 - weight) * plain.prob(each[1], own)) for own in ngrams
        )

    best, other = LanguageModel.best_weights(models, write("dev.txt", text_of(text)))
    assert best + other == pytest.approx(1)
    assert logprob(best) > max(logprob(best - 0.005), logprob(best + 0.005))
    assert arpa_of(LanguageModel.mix(models, tune="dev.txt")) == arpa_of(LanguageModel.mix(models, [best, other]))


@pytest.mark.parametrize("weights", [[1], [0.5, 0.6], [1.5, -0.5], [math.nan, 1]])
def test_bad_weights(weights):
    with pytest.raises(SettingsError, match="sum of 1"):
        LanguageModel.mix([model_of(TEXT[:9])] * 2, weights)


@pytest.mark.parametrize("predict_unk", [True, False])
def test_new_words_get_a_probability_where_no_word_is_dropped(predict_unk):
    model = model_of([["a", "b"], ["a"]], predict_unk=predict_unk).restrict(["a", "b", "y", "z"], add_words=True)
    assert_normalised(entries := entries_of(model))
    assert -3 < entries["y",][0] == entries["z",][0] < entries["b",][0]


def test_two_spellings_of_the_unknown_word_become_one():
    mixture = entries_of(LanguageModel.mix([model_of(TEXT[:9], unk="<UNK>"), model_of(TEXT[:9])]))
    assert_same_model(mixture, entries_of(model_of(TEXT[:9], unk="<UNK>")), 1e-4)


@given(smooth_models, st.sets(st.sampled_from("abcdz")), st.integers(1, 4), st.booleans())
def test_restricting(model, words, order, add_words):
    ours = entries_of(model.restrict(words, order=order, add_words=add_words))
    kept = {*words, "<s>", "</s>", "<unk>"}
    assert_same_probs(ours, plain.restricted(entries_of(model), kept, order, words if add_words else ()))


def test_a_model_that_lacks_contexts_and_does_not_sum_to_one():
    model = LanguageModel.load(write("m.arpa", SMALL_MODEL))
    for result in model.prune(1e-9), model.restrict(order=3), LanguageModel.mix([model, model_of(TEXT[:9])]):
        assert_whole(entries_of(result))


@pytest.mark.parametrize("consumer", ["kenlm", "pocketsphinx", "kaldilm"])
def test_other_programs_load_every_result(consumer):
    model, other = (
        model_of(TEXT, order=4),
        model_of(zipfian(500, 7), Smoothing("good-turing", min_count=2), like_srilm=True),
    )
    for result in (
        model.prune(1e-4),
        model.prune(0.99),
        other.prune(low_probs=True),
        model_of(TEXT, order=5, max_ngrams=2000),
        LanguageModel.mix([model, other], [0.3, 0.7]),
        other.restrict([f"w{rank}" for rank in range(50)], order=2),
    ):
        assert_scored_alike(consumer, result)


@pytest.mark.parametrize("smoothing", ["modified-kn", Smoothing("absolute", interpolate=False, discount=0.9)])
@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.slow
def test_sentences_are_as_likely_as_the_model_says(smoothing, order):
    model, size = model_of(zipfian(60, vocabulary=5), smoothing, order=order), 30_000
    drawn = Counter(map(tuple, model.sample(size, seed=1, start="w1")))
    assert {sentence[0] for sentence in drawn} == {"w1"}
    for sentence, times in drawn.most_common(12):
        expected = size * 10 ** sum(model.score_words(sentence).word_logprobs[1:])
        assert abs(times - expected) < 4.5 * math.sqrt(expected)


def test_a_model_that_never_ends_a_sentence_or_has_a_dead_end():
    endless = LanguageModel.load(write("m", "\\data\\\nngram 1=1\n\\1-grams:\n0 a\n\\end\\\n"))
    assert list(endless.sample(2, max_words=3)) == [["a"] * 3] * 2
    with pytest.raises(RefusedError, match="no word"):
        list(LanguageModel.load(write("m", "\\data\\\nngram 1=1\n\\1-grams:\n-99 a\n\\end\\\n")).sample())


def test_the_commands(run):
    run("lm", "--text", EXAMPLE, "--order", 4, "-o", "a.arpa.gz")
    run("lm", "--text", write("b.txt", text_of(TEXT)), "--max-ngrams", 900, "-o", "b.arpa")
    a, b = map(LanguageModel.load, ["a.arpa.gz", "b.arpa"])
    assert sum(b.sizes) == 900
    tuned = run("model", "mix", "a.arpa.gz", "b.arpa", "--tune", write("dev.txt", "the boats\nw0 w1\n"))
    assert tuned.stdout == arpa_of(LanguageModel.mix([a, b], tune="dev.txt"))
    assert tuned.stderr.startswith("the best weights are 0.")
    for arguments, expected in (
        (["prune", "a.arpa.gz", "--threshold", 1e-3, "--history", "b.arpa"], a.prune(1e-3, history=b)),
        (["mix", "a.arpa.gz", "b.arpa", "--weights", "0.2,0.8"], LanguageModel.mix([a, b], [0.2, 0.8])),
        (["restrict", "a.arpa.gz", "--vocab", write("v", "the\n"), "--order", 2], a.restrict(["the"], order=2)),
    ):
        assert run("model", *arguments).stdout == arpa_of(expected)
    drawn = [run("model", "sample", "b.arpa", "--seed", seed, "--start", "w1 zebra").stdout for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]
    assert [line.split()[:2] for line in drawn[0].splitlines()] == [["w1", "zebra"]] * 10
    bigrams = run("model", "restrict", "b.arpa", "--order", 2).stdout
    reports = run("ppl", "b.arpa", "dev.txt", "--order", 2), run("ppl", "-", "dev.txt", stdin=bigrams)
    assert reports[0].stdout[:80] == reports[1].stdout[:80] != run("ppl", "b.arpa", "dev.txt").stdout[:80]
    assert "also an input" in run.fails("model", "prune", "b.arpa", "--low-probs", "-o", "b.arpa")
    for wrong in ["prune"], ["restrict"], ["mix", "--weights", "1", "--tune", "dev.txt"]:
        run.fails("model", *wrong, "b.arpa", status=2)


def test_a_model_without_weight_brings_no_words():
    first, second = (LanguageModel.from_text(write("a.txt", text), "witten-bell") for text in ("a b", "c d"))
    assert LanguageModel.mix([first, second], [1, 0]).score("a c") == pytest.approx(first.score("a c"), abs=1e-5)


def test_a_vocabulary_brings_no_second_unknown_word():
    model = model_of([["a", "b"]]).restrict(["a", "<UNK>"], order=1, add_words=True)
    assert set(entries_of(model)) == {("<s>",), ("</s>",), ("<unk>",), ("a",)}


def test_a_history_model_that_cannot_score_a_word_does_not_condemn_it():
    model, history = model_of(TEXT, "witten-bell"), model_of([["other", "words"]], "witten-bell", predict_unk=False)
    assert model.prune(1e-14, history=history).sizes == model.sizes
