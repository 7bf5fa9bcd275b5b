"""Back-off models in plain dictionaries, written from the formulas alone, as the tests' reference."""

import io
import math
from collections import Counter, defaultdict
from functools import partial

import pytest

from ngramdb import Smoothing

EPSILON = 3e-6
METHODS = ["modified-kn", "kn", "witten-bell", "absolute", "good-turing"]


def parse_arpa(text):
    """Each n-gram's log-probability and back-off weight."""
    entries = {}
    for line in text.split("\n"):
        if "\t" in line:
            prob, ngram, *backoff = line.split("\t")
            entries[tuple(ngram.split(" "))] = float(prob), float(backoff[0]) if backoff else 0.0
    return entries


def arpa_of(model):
    stream = io.BytesIO()
    model.write(stream)
    return stream.getvalue().decode()


def log_prob(entries, ngram):
    if ngram in entries:
        return entries[ngram][0]
    return entries.get(ngram[:-1], (0, 0))[1] + log_prob(entries, ngram[1:])


def assert_same_model(ours, theirs, tolerance):
    assert ours.keys() == theirs.keys()
    assert {
        key: (ours[key], theirs[key]) for key in ours if ours[key] != pytest.approx(theirs[key], abs=tolerance)
    } == {}


def assert_normalised(entries):
    vocabulary = [key for key in entries if len(key) == 1]
    assert all(math.isfinite(value) for pair in entries.values() for value in pair)
    assert all(key[:-1] in entries and key[-1:] in entries for key in entries if len(key) > 1)
    order = max(map(len, entries))
    for context in [(), *(key for key in entries if len(key) < order)]:
        assert sum(10 ** log_prob(entries, context + word) for word in vocabulary) == pytest.approx(1, abs=2e-5)


def estimate(counts, smoothing, *, predict_unk=True, like_srilm=False):
    """What `parse_arpa` should give for a model of these counts."""
    order = max(map(len, counts))
    never = {"<s>", "-pau-"} | (set() if predict_unk else {"<unk>"})
    predicted = ({word for ngram in counts for word in ngram} | {"</s>", "<unk>"}) - never
    probs, backoffs, frequent = {}, {}, None
    if smoothing.is_kneser_ney and smoothing.min_count > 1 and not like_srilm:
        frequent = {ngram for ngram, count in counts.items() if count >= smoothing.min_count} | {("</s>",), ("<unk>",)}
        predicted &= {word for ngram in frequent for word in ngram}

    def prob(ngram):
        if not ngram:
            return 1 / len(predicted)
        if ngram in probs or len(ngram) == 1:
            return probs.get(ngram, 0)
        return backoffs.get(ngram[:-1], 1) * prob(ngram[1:])

    for n in range(1, order + 1):
        own = {ngram: count for ngram, count in counts.items() if len(ngram) == n and ngram[-1] not in never}
        if smoothing.is_kneser_ney and n < order:
            before = Counter(ngram[1:] for ngram in counts if len(ngram) == n + 1)
            own = {ngram: count if ngram[0] in never else before[ngram] for ngram, count in own.items()}
        discount, means_no_discount = _discounts(smoothing, n, Counter(own.values()))
        contexts = defaultdict(dict, {(): {}} if n == 1 else {})
        for ngram, count in own.items():
            if count and ngram[-2:-1] != ("</s>",) and (predict_unk or "<unk>" not in ngram):
                contexts[ngram[:-1]][ngram] = count
        for context, children in contexts.items():
            may_redo = len(children) < len(predicted) and not (means_no_discount and smoothing.min_count <= 1)
            kept = _kept_children(children, smoothing, discount, prob, may_redo, like_srilm, frequent)
            if context:
                backoffs[context] = _backoff(kept, prob, is_exact=_interpolates(smoothing) and not like_srilm)
            else:
                takers = [(word,) for word in predicted if (word,) not in kept] or list(kept)
                left = max(1 - sum(kept.values()), 0)
                kept |= {ngram: kept.get(ngram, 0) + left / len(takers) for ngram in takers}
            probs |= kept

    listed = {("<s>",), *probs}
    for n in range(order, 1, -1):
        longer = [ngram for ngram in listed if len(ngram) == n]
        listed |= {ngram[:-1] for ngram in longer} | {ngram[-1 if like_srilm else 1 :] for ngram in longer}
    return {ngram: (_log(prob(ngram)), _log(backoffs.get(ngram, 1))) for ngram in listed}


def _interpolates(smoothing):
    return smoothing.interpolate and smoothing.method != "good-turing"


def _discounts(smoothing, order, n):
    """What is taken from a count; and whether the method asks for no discount at all."""
    if smoothing.method == "witten-bell":
        return lambda count: 0, False
    if smoothing.method == "absolute":
        return lambda count: smoothing.discount, smoothing.discount == 0
    if smoothing.method == "good-turing":
        top = next((m for m in range(1 if order == 1 else 7, 0, -1) if n[1] and n[m + 1]), 0)

        def discount(count):
            if count > top or (common := (top + 1) * n[top + 1] / n[1]) == 1:
                return 0
            ratio = (count + 1) * n[count + 1] / (count * n[count])
            share = (ratio - common) / (1 - common)
            return 0 if ratio > 1 or share <= EPSILON else count * (1 - share)

        return discount, top == 0
    discounts = [0.5, 1, 1.5]
    if all(n[count] for count in ((1, 2) if smoothing.method == "kn" else (1, 2, 3, 4))):
        y = n[1] / (n[1] + 2 * n[2])
        found = [y] * 3 if smoothing.method == "kn" else [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
        discounts = found if all(0 < discount <= k for k, discount in enumerate(found, 1)) else discounts
    return lambda count: discounts[min(count, 3) - 1], False


def _kept_children(children, smoothing, discount, prob, may_redo, like_srilm, frequent):
    """With the `frequent` n-grams, the cut-off is that of `lmplz`."""
    passing = frequent or {ngram for ngram, count in children.items() if count >= smoothing.min_count}
    given_up = sum(
        count if frequent and ngram not in frequent else discount(count) for ngram, count in children.items()
    )
    added = len(children) * (smoothing.method == "witten-bell")
    total, interpolates = sum(children.values()) + added, _interpolates(smoothing)
    while children:
        weight = (given_up + added) / total * interpolates
        kept = {
            ngram: (count - discount(count)) / total + weight * prob(ngram[1:])
            for ngram, count in children.items()
            if ngram in passing and count > discount(count)
        }
        if not may_redo or sum(kept.values()) <= 1 - EPSILON or (weight and not like_srilm):
            return kept
        total, interpolates = total + (not interpolates), False
    return {}


def _backoff(kept, prob, is_exact):
    """May scale the kept children."""
    tolerance = 1e-12 if is_exact else EPSILON
    left, lower_left = 1 - sum(kept.values()), 1 - sum(prob(ngram[1:]) for ngram in kept)
    if lower_left < tolerance:
        if abs(left) >= tolerance:
            kept |= {ngram: own / (1 - left) for ngram, own in kept.items()}
        return 1
    return 0 if left < tolerance else left / lower_left


def _log(value):
    return math.log10(value) if value > 0 else -99


def conditional_probs(entries):
    """Back-off weights that nothing ever backs off through may differ, so models are compared by what they give."""
    words, order = [key for key in entries if len(key) == 1], max(map(len, entries))
    contexts = [(), *(key for key in entries if len(key) < order)]
    return {context + word: 10 ** log_prob(entries, context + word) for context in contexts for word in words}


# Tools for finished models. Each takes and gives what `parse_arpa` does, and lists no suffix that is not asked for.


def prob(entries, ngram):
    """A word that the model lacks has none."""
    return 10 ** log_prob(entries, ngram) if entries.get(ngram[-1:], (-99,))[0] > -99 or ngram in entries else 0


def children_by_context(entries, order):
    children = defaultdict(list)
    for ngram in (own for own in entries if len(own) == order):
        children[ngram[:-1]].append(ngram)
    return children


def renormalised(probs):
    """From each listed n-gram's probability. A context that has children is listed too."""
    words = [key for key in probs if len(key) == 1 and key != ("<s>",)]
    left = 1 - sum(probs[word] for word in words)
    takers = ([word for word in words if not probs[word]] or words) if left > EPSILON else []
    entries = {
        key: (_log(own + (key in takers and left / len(takers))), 0) for key, own in probs.items() if len(key) == 1
    }
    for order in range(2, max(map(len, probs)) + 1):
        for context, children in children_by_context(probs, order).items():
            kept = {ngram: probs[ngram] for ngram in children}
            backoff = _backoff(kept, partial(prob, entries), is_exact=False)
            for length in range(2, order):
                entries.setdefault(context[:length], (_log(prob(entries, context[:length])), 0))
            entries[context] = entries[context][0], _log(backoff)
            entries |= {ngram: (_log(own), 0) for ngram, own in kept.items()}
    return entries


def listed_probs(entries):
    return {ngram: prob(entries, ngram) for ngram in entries}


def losses(entries, context_prob=None):
    """For each n-gram above the unigrams: the share by which the perplexity would rise without it."""
    found = {}
    for order in range(2, max(map(len, entries)) + 1):
        for context, children in children_by_context(entries, order).items():
            of_context = context_prob(context) if context_prob else chained(entries, context)
            left, lower_left = (1 - sum(prob(entries, own[cut:]) for own in children) for cut in (0, 1))
            for ngram in children:
                own, lower = prob(entries, ngram), prob(entries, ngram[1:])
                backoff = math.log10((left + own) / (lower_left + lower))
                change = own * (math.log10(lower / own) + backoff) + left * (backoff - entries[context][1])
                found[ngram] = 10 ** (-of_context * change) - 1
    return found


def chained(entries, context):
    first = prob(entries, ("</s>",) if context[0] == "<s>" else context[:1])
    return first * math.prod(prob(entries, context[:end]) for end in range(2, len(context) + 1))


def pruned(entries, threshold, *, keeps_suffixes, context_prob=None, min_order=2):
    worthy = [own for own, loss in losses(entries, context_prob).items() if loss >= threshold or len(own) < min_order]
    starts = range(len(max(entries, key=len))) if keeps_suffixes else [0]
    stay = {own[start:end] for own in worthy for start in starts for end in range(start + 1, len(own) + 1)}
    return renormalised({key: own for key, own in listed_probs(entries).items() if len(key) == 1 or key in stay})


def without_low_probs(entries):
    probs = listed_probs(entries)
    while low := [
        key
        for key in probs
        if len(key) > 1 and probs[key] < 10 ** (entries[key[:-1]][1] - 2e-6) * prob(entries, key[1:])
    ]:
        probs = {key: own for key, own in probs.items() if key not in low}
        entries = renormalised(probs)
    return entries


def mixed(models, weights):
    ngrams = set().union(*models)
    return renormalised(
        {key: sum(w * prob(own, key) for own, w in zip(models, weights, strict=True)) for key in ngrams}
    )


def restricted(entries, words, order, new_words=()):
    probs = {key: own for key, own in listed_probs(entries).items() if len(key) <= order and set(key) <= set(words)}
    new = [(word,) for word in new_words if not probs.get((word,))]
    unigrams = [own for key, own in probs.items() if len(key) == 1 and own]
    room = max(1 - sum(unigrams), probs.get(("<unk>",)) or min(unigrams))
    probs |= {key: room / len(new) for key in new}
    total = max(sum(own for key, own in probs.items() if len(key) == 1), 1)
    return renormalised({key: own / total if len(key) == 1 else own for key, own in probs.items()})


def assert_same_probs(ours, theirs):
    """In every context of either."""
    words = [key for key in ours if len(key) == 1]
    assert set(words) == {key for key in theirs if len(key) == 1}
    ngrams = [context + word for context in {(), *(key[:-1] for key in [*ours, *theirs])} for word in words]
    assert [prob(ours, own) for own in ngrams] == pytest.approx([prob(theirs, own) for own in ngrams], 1e-3, 1e-5)


def smoothing_of(method, interpolate, min_count, discount):
    """With the discount only if the method takes one."""
    return Smoothing(method, interpolate, min_count, *[discount] * Smoothing(method).takes_a_discount)
