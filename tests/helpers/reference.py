"""Plain dictionaries that do what the store does, as the tests' reference; and small helpers."""

import io
import random
import struct
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from hypothesis import strategies as st

from ngramdb import NgramStore

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "harbour.txt"

words = st.sampled_from(["a", "b", "c", "a!", "B", "é", "##x", "42", "<s>", "</s>", "<unk>", "語"])
sentences = st.lists(st.lists(words, max_size=7), max_size=12)
# The smallest make blocks of a few bytes and batches of one row, so that a few lines cross every boundary.
memories = st.sampled_from([1, 5_000, 20_000, 60_000, 2**30])


def count(sentences, order, *, sos=True, eos=True, weights=None):
    counts = defaultdict(int)
    for sentence, weight in zip(sentences, weights or [1] * len(sentences), strict=True):
        if not sentence:
            continue
        marked = ["<s>"] * (sos and sentence[0] != "<s>") + sentence + ["</s>"] * (eos and sentence[-1] != "</s>")
        for start in range(len(marked)):
            for end in range(start + 1, min(start + order, len(marked)) + 1):
                counts[tuple(marked[start:end])] += weight
    return dict(counts)


def added(*parts):
    """The sum of several dictionaries of counts, with missing prefixes at 0."""
    total = {}
    for counts in parts:
        for ngram, value in counts.items():
            for length in range(1, len(ngram)):
                total.setdefault(ngram[:length], 0)
            total[ngram] = total.get(ngram, 0) + value
    return total


def summed(counts, order):
    counts = dict(counts)
    for length in range(order, 1, -1):
        sums = defaultdict(int)
        for ngram, value in counts.items():
            if len(ngram) == length:
                sums[ngram[:-1]] += value
        counts.update(sums)
    return counts


def pruned(counts, thresholds):
    def stays(ngram):
        return all(counts[ngram[:length]] >= thresholds[length - 1] for length in range(1, len(ngram) + 1))

    return {ngram: value for ngram, value in counts.items() if stays(ngram)}


def in_order(counts):
    return sorted(counts.items(), key=lambda item: [word.encode() for word in item[0]])


def as_text(counts):
    return "".join(f"{' '.join(ngram)}\t{value}\n" for ngram, value in in_order(counts)).encode()


def number(value, least=2):
    if isinstance(value, float):
        return struct.pack(">d", value)
    if value < 2**15 and least <= 2:
        return value.to_bytes(2)
    return (value | 2**31).to_bytes(4) if value < 2**30 and least <= 4 else (value | 3 << 62).to_bytes(8)


def as_binary(counts, order, ids=None, arrange=sorted):
    if ids is None:
        special = ["<unk>", "<s>", "</s>"]
        rest = sorted({word for ngram in counts for word in ngram} - set(special), key=str.encode)
        ids = {word: index for index, word in enumerate(special + rest)}
    children = defaultdict(list)
    for ngram in counts:
        children[ngram[:-1]].append((ids[ngram[-1]], ngram))

    def trie(prefix):
        below = order - len(prefix) - 1
        if below < 0:
            return b""
        body = b"".join(number(id_) + number(counts[ngram]) + trie(ngram) for id_, ngram in arrange(children[prefix]))
        width = 2 if below == 0 else 4 if below <= 3 else 8
        while len(number(len(body) + width, width)) > width:
            width *= 2
        return number(len(body) + width, width) + body

    header = "".join(f"{id_} {word}\n" for word, id_ in sorted(ids.items(), key=lambda item: item[1]))
    return f"SRILM_BINARY_COUNTS_001\nmaxorder {order}\n{header}.\n".encode() + trie(())


def zipfian(lines, seed=0, vocabulary=300):
    chance = random.Random(seed)
    choices = [f"w{rank}" for rank in range(vocabulary)]
    weights = list(accumulate(1 / (rank + 1) ** 1.2 for rank in range(vocabulary)))
    return [chance.choices(choices, cum_weights=weights, k=chance.randint(1, 12)) for _ in range(lines)]


SAMPLE = zipfian(800, vocabulary=60)
SAMPLE_COUNTS = count(SAMPLE, 3)


def most_frequent(items, n):
    return sorted(items, key=lambda item: (-item[1], item[0]))[:n]


def text_of(sentences):
    return "".join(" ".join(sentence) + "\n" for sentence in sentences)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(name)


def upload(url, content):
    import fsspec

    with fsspec.open(url, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return url


def exported(store, **options):
    stream = io.BytesIO()
    store.export(stream, **options)
    return stream.getvalue()


@contextmanager
def scratch():
    """A folder for one example of a property test."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def new_store(**options):
    with scratch() as folder, NgramStore(folder / "ngrams.db", **options) as store:
        yield store


def prose(lines, seed=0):
    """Lines that all differ, as most real ones do."""
    return [[*line, f"n{seed}.{at}"] for at, line in enumerate(zipfian(lines, seed))]


def assert_holds(store, sentences, **settings):
    """The store is as one count of these sentences would have made it."""
    expected, info = count(sentences, store.settings.order, **settings), store.info()
    assert dict(store) == expected
    vocabulary = store.sql("SELECT word FROM vocab", each_part=True)
    assert {word for _, word in vocabulary} == {word for ngram in expected for word in ngram}
    words = [word for sentence in sentences for word in sentence if word not in ("<s>", "</s>")]
    assert (info.sentences, info.words) == (sum(map(bool, sentences)), len(words))
    assert store.check() == []
