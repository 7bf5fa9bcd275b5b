"""What a keyboard would offer, straight from the counts."""

from collections import defaultdict
from itertools import chain

from ngramdb.base.errors import InputError
from ngramdb.base.results import Suggestion
from ngramdb.base.settings import BOS
from ngramdb.db.access.parts import Parts
from ngramdb.db.search.followers import Followers
from ngramdb.operations.handle import Handle
from ngramdb.queries.look_ups import positive
from ngramdb.text.query_parser import OPEN_END, QueryParser

_DISCOUNT = 0.9
_SPARE_CANDIDATES = 5
"""The marks and the unknown word are never offered, and a word that is good in all contexts may be the best in none."""
_LONGEST_CONTEXT = 2000


def suggest(parts: Parts, store: Handle, text: str, n: int) -> list[Suggestion]:
    """Each context gives up a little of each count, and the next shorter one shares that out."""
    parser = store.parser(parts.records)
    with parts.records.one_state():
        parts.forget_if_changed()
        context, start = _typed(parser, text)
        wanted, unwanted = positive(n) + _SPARE_CANDIDATES, parser.settings.special_words
        starts = [start, *parser.tokens_with_capitals(start)]
        levels, weight = [], 1.0
        candidates: dict[str, object] = {}
        for skipped in range(len(context) + 1):
            followers = Followers.of(parts, context[skipped:])
            if followers.total:
                is_thorough = len(candidates.keys() - unwanted) < n
                found = (followers.starting_with(own, wanted, is_thorough=is_thorough) for own in starts)
                candidates |= (counts := dict(chain.from_iterable(map(dict.items, found))))
                taken = min(_DISCOUNT, _DISCOUNT * followers.total / followers.kinds)  # Weights may be below 1.
                levels.append((followers, counts, weight / followers.total, taken))
                weight *= taken * followers.kinds / followers.total
    scores: dict[str, float] = defaultdict(float)
    for followers, counts, share, taken in levels:
        for word in candidates.keys() - unwanted:
            if count := counts.get(word) or followers.count_of(word):
                scores[word] += share * (count if followers is levels[-1][0] else max(count - taken, 0))
    return sorted(map(Suggestion._make, scores.items()), key=lambda own: (-own.score, own.word))[:n]


def _typed(parser: QueryParser, text: str) -> tuple[tuple[str, ...], str]:
    """The context, and the start of the word that is being typed."""
    settings = parser.settings
    if not isinstance(text, str):
        raise InputError("suggest takes the text that was typed, as one string")
    text = text[-_LONGEST_CONTEXT:]
    if settings.prose:
        text = parser.sentence_ends.last_sentence(text + OPEN_END).removesuffix(OPEN_END)
    words, start = parser.with_an_open_word(text.rpartition("\n")[2])
    words = [word if settings.has_in_vocabulary(word) else settings.unk for word in words]
    words = [BOS] * (settings.sos and words[:1] != [BOS]) + words
    return tuple(words[max(len(words) - settings.order + 1, 0) :]), start
