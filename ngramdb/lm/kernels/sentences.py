"""From words to the tokens that are walked: the marks, the unknown word, and pauses."""

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.lm.kernels.compiling import kernel, part, quick_kernel, small_part
from ngramdb.lm.kernels.fields import log_backoff_at
from ngramdb.lm.kernels.finding import id_at, probe
from ngramdb.lm.kernels.hashing import hash_of
from ngramdb.lm.kernels.plans import LOOKUP, LOOKUPS_AT_ONCE, NEGATIVE, Record
from ngramdb.lm.kernels.walk import added, back_off, find_ngrams

# The hashes of <s>, </s>, -pau-, <unk> and <UNK>.
BOS_HASH, EOS_HASH, PAUSE_HASH = (
    np.uint64(0x00758639BD217E70),
    np.uint64(0x6BE0737DF1F76C0A),
    np.uint64(0x7749D4569BE21265),
)
UNK_HASH, CAPITAL_UNK_HASH = np.uint64(0xEA91E7561F5B392B), np.uint64(0x7E163219007D2F54)

ADDED_END = -1
"""The place of a `</s>` that was not among the words."""
_NOT_SCORED, _GAP = -2, -3
_TOKENS_BESIDE_WORDS = 3


@small_part
def _add(tokens: Array, count: int, word_hash: np.uint64, place: int) -> int:
    tokens[count].key, tokens[count].place, tokens[count].size = word_hash, place, place != _GAP
    return count + 1


@part
def _add_sentence(
    model: Record, hashes: Array, start: int, end: int, sos: bool, eos: bool, tokens: Array, count: int
) -> int:
    """Appends the words from `start` to `end`, with the marks that they lack and a gap. Returns the new count."""
    first, knows_marks = count, not model.is_literal
    if sos:
        count = _add(tokens, count, BOS_HASH, _NOT_SCORED)
    has_begun = False
    for place in range(start, end):
        if knows_marks and hashes[place] == PAUSE_HASH:
            continue
        if knows_marks and not has_begun and hashes[place] == BOS_HASH:
            count = _add(tokens, first, BOS_HASH, _NOT_SCORED)
        else:
            count = _add(tokens, count, hashes[place], place)
        has_begun = True
    if eos and not (knows_marks and has_begun and tokens[count - 1].key == EOS_HASH):
        count = _add(tokens, count, EOS_HASH, ADDED_END)
    return _add(tokens, count, np.uint64(0), _GAP)


@part
def _identify(model: Record, tokens: Array, count: int, ids: Array) -> None:
    """Finds the id of the word whose hash each token has."""
    probe(model.vocabulary.key, tokens, count)
    for at in range(count):
        token = tokens[at]
        ids[at] = id_at(model.vocabulary, token.row)
        if ids[at] < 0 and token.place != _GAP:
            if model.unk >= 0 and (token.key == UNK_HASH or token.key == CAPITAL_UNK_HASH):
                ids[at] = model.unk
            elif model.is_literal or (token.key != BOS_HASH and token.key != EOS_HASH):
                ids[at] = model.unknown


@small_part
def _scored(model: Record, rows: Array, at: int, place: int, hashes: Array) -> tuple[float, int]:
    """As `back_off`, but `<s>` within a sentence has a probability of zero."""
    log_prob, matched = back_off(model, rows, at)
    is_a_start = not model.is_literal and place >= 0 and hashes[place] == BOS_HASH
    return -np.inf if is_a_start else log_prob, matched


@small_part
def _with_one_more(model: Record, total: float, log_prob: float) -> float:
    """Adds a token to its sentence's total, unless it has no probability."""
    return added(model, total, log_prob) if model.is_literal or np.isfinite(log_prob) else total


@kernel
def score_sentences(plan: Array, hashes: Array, lengths: Array, sos: bool, eos: bool) -> tuple[Array, ...]:
    """Scores sentences, which come as their words' hashes, end to end.

    Returns each scored token's place, id, log-probability and matched order; and for each sentence, how many such
    tokens it has, their total, and whether the last is `</s>`.
    """
    model, most, longest = plan[0], len(hashes) + len(lengths), 0
    places, ids = np.empty(most, np.int32), np.empty(most, np.int32)
    logs, orders = np.empty(most), np.empty(most, np.uint8)
    sizes, has_end = np.empty(len(lengths), np.int64), np.empty(len(lengths), np.bool_)
    totals = np.zeros(len(lengths))
    for length in lengths:
        longest = max(longest, length)
    tokens = np.empty(LOOKUPS_AT_ONCE + longest + _TOKENS_BESIDE_WORDS, LOOKUP)
    rows = np.empty((model.order, len(tokens)), np.int64)
    start = count = scored = finished = scored_before = 0
    for sentence in range(len(lengths)):
        count = _add_sentence(model, hashes, start, start + lengths[sentence], sos, eos, tokens, count)
        start += lengths[sentence]
        if count < LOOKUPS_AT_ONCE and sentence + 1 < len(lengths):
            continue
        _identify(model, tokens, count, rows[0])
        find_ngrams(model, rows, tokens, count)
        for at in range(count):
            token = tokens[at]
            if token.place == _GAP:
                last = places[scored - 1] if scored > scored_before else _GAP
                has_end[finished] = last == ADDED_END or (last >= 0 and hashes[last] == EOS_HASH)
                sizes[finished], finished, scored_before = scored - scored_before, finished + 1, scored
            elif token.place != _NOT_SCORED:
                places[scored], ids[scored] = token.place, rows[0, at]
                logs[scored], orders[scored] = _scored(model, rows, at, token.place, hashes)
                totals[finished] = _with_one_more(model, totals[finished], logs[scored])
                scored += 1
        count = 0
    return places[:scored], ids[:scored], logs[:scored], orders[:scored], sizes, totals, has_end


@part
def _split(text: Array, hashes: Array) -> int:
    """Hashes the words between ASCII white space, and returns how many there are."""
    words = start = 0
    for at in range(len(text) + 1):
        if at == len(text) or text[at] == ord(" ") or ord("\t") <= text[at] <= ord("\r"):
            if at > start:
                hashes[words], words = hash_of(text, start, at), words + 1
            start = at + 1
    return words


@quick_kernel
def score_text(plan: Array, text: bytes, sos: bool, eos: bool) -> float:
    """The total of a sentence that comes as text."""
    model, hashes = plan[0], np.empty(len(text) // 2 + 1, np.uint64)
    words = _split(np.frombuffer(text, np.uint8), hashes)
    tokens = np.empty(words + _TOKENS_BESIDE_WORDS, LOOKUP)
    count = _add_sentence(model, hashes, 0, words, sos, eos, tokens, 0) - 1
    rows = np.empty((model.order, count), np.int64)
    _identify(model, tokens, count, rows[0])
    find_ngrams(model, rows, tokens, count)
    total = 0.0
    for at in range(count):
        if tokens[at].place != _NOT_SCORED:
            total = _with_one_more(model, total, _scored(model, rows, at, tokens[at].place, hashes)[0])
    return total


@quick_kernel
def score_word(plan: Array, context: bytes, word: bytes) -> tuple[float, int, int, int]:
    """Scores a word after some ids, which are 32-bit integers as bytes.

    Returns its log-probability, its id, the matched order, and how many of the last ids are worth remembering.
    """
    model, ids, text = plan[0], np.frombuffer(context, np.int32), np.frombuffer(word, np.uint8)
    last, tokens, rows = len(ids), np.empty(len(ids) + 1, LOOKUP), np.empty((model.order, len(ids) + 1), np.int64)
    _identify(model, tokens, _add(tokens, 0, hash_of(text, 0, len(text)), 0), rows[0])
    rows[0, last] = rows[0, 0]
    for at in range(last):
        rows[0, at] = ids[at] if 0 <= ids[at] < model.vocabulary.size else 0
    find_ngrams(model, rows, tokens, last + 1)
    remembered = 0
    for depth in range(model.order - 1):
        # KenLM gives a back-off of -0.0 to an n-gram that nothing follows.
        row = rows[depth, last]
        if row >= 0 and np.float32(log_backoff_at(model.orders[depth], row)).view(np.uint32) != NEGATIVE:
            remembered = depth + 1
    log_prob, matched = back_off(model, rows, last)
    return log_prob, rows[0, last], matched, remembered
