"""The words that may come next: by their counts, and as a keyboard would offer them."""

from collections import defaultdict
from itertools import chain

from ngramdb.base.errors import InputError, how_many, quoted
from ngramdb.base.numbers import check_positive
from ngramdb.base.results import Continuation, Suggestion
from ngramdb.base.settings import BOS
from ngramdb.db.snapshot import Snapshot
from ngramdb.text.query_parser import OPEN_END, Ngram, QueryParser

_DISCOUNT = 0.9
_SPARE_CANDIDATES = 5
"""The marks and the unknown word are never offered, and a word that is good in all contexts may be the best in none."""
_LONGEST_CONTEXT = 2000


def continuations(snapshot: Snapshot, context: Ngram, n: int) -> list[Continuation]:
    settings, words = snapshot.settings, snapshot.words_in(context)
    if len(words) >= settings.order:
        size = how_many(len(words), "word")
        raise InputError(f"{quoted(' '.join(words))} has {size}; a context has at most {settings.order - 1}")
    with snapshot.unchanging():
        best, total = snapshot.continuations(words, check_positive(n))
    return [Continuation(word, settings.count_type(count), count / total) for word, count in best]


def suggest(snapshot: Snapshot, text: str, n: int) -> list[Suggestion]:
    """Ranks words by all contexts: each gives up a little of each count, and the next shorter one shares that out."""
    parser = snapshot.parser
    with snapshot.unchanging():
        context, start = _typed(parser, text)
        wanted, unwanted = check_positive(n) + _SPARE_CANDIDATES, parser.settings.special_words
        starts = [start, *parser.tokens_with_capitals(start)]
        levels, weight = [], 1.0
        candidates: dict[str, object] = {}
        for followers in snapshot.followers(context):
            if followers.total:
                is_thorough = len(candidates.keys() - unwanted) < n
                found = (followers.starting_with(form, wanted, is_thorough=is_thorough) for form in starts)
                counts = dict(chain.from_iterable(map(dict.items, found)))
                candidates |= counts
                taken = min(_DISCOUNT, _DISCOUNT * followers.total / followers.kinds)  # Weights may be below 1.
                levels.append((followers, counts, weight / followers.total, taken))
                weight *= taken * followers.kinds / followers.total
    scores: dict[str, float] = defaultdict(float)
    for followers, counts, share, taken in levels:
        for word in candidates.keys() - unwanted:
            if count := counts.get(word) or followers.count_of(word):
                scores[word] += share * (count if followers is levels[-1][0] else max(count - taken, 0))
    return sorted(map(Suggestion._make, scores.items()), key=lambda offer: (-offer.score, offer.word))[:n]


def _typed(parser: QueryParser, text: str) -> tuple[tuple[str, ...], str]:
    """Returns the context, and the start of the word that is being typed."""
    settings = parser.settings
    if not isinstance(text, str):
        raise InputError("suggest takes the text that was typed, as one string")
    text = text[-_LONGEST_CONTEXT:]
    if settings.prose:
        text = parser.sentence_ends.last_sentence(text + OPEN_END).removesuffix(OPEN_END)
    words, start = parser.with_an_open_word(text.rpartition("\n")[2])
    words = [word if settings.has_in_vocabulary(word) else settings.unk for word in words]
    if settings.sos and words[:1] != [BOS]:
        words.insert(0, BOS)
    return tuple(words[max(len(words) - settings.order + 1, 0) :]), start
