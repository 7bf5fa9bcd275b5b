import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ngramdb import InputError, TokenTrie


@pytest.mark.parametrize(
    ("tokens", "pieces"),
    [
        (["abc", "b"], ["a", "b", " cd"]),
        (["red", "e"], ["r", "e", "ad"]),
        (["[CLS]", "extra_id_1", "extra_id_100"], ["[CLS]", " This is a ", "extra_id_100"]),
        (["blowing", "lower"], ["b", "lower"]),
        (["喜欢你一", "一起玩", "你一起玩"], ["我", "喜欢你一", "起玩"]),
        (["喜欢你", "欢"], ["我", "喜欢你", "一起玩"]),
        (["ABC", "B", "CD"], ["ABC", "D"]),
        ([], ["abc"]),
        ([""], ["abc"]),
    ],
)
def test_leftmost_then_longest(tokens, pieces):
    assert TokenTrie(tokens).split("".join(pieces)) == pieces


def naive_split(tokens, text):
    pieces, gap = [], ""
    while text:
        match = max((token for token in tokens if text.startswith(token)), key=len, default="")
        if match:
            pieces, gap = [*pieces, gap, match], ""
        else:
            gap += text[0]
        text = text[len(match) or 1 :]
    return [piece for piece in [*pieces, gap] if piece]


@settings(max_examples=500)
@given(st.lists(st.text("ab 語😀", max_size=4)), st.text("ab 語😀", max_size=30))
def test_equals_a_naive_scan(tokens, text):
    assert TokenTrie(tokens).split(text) == naive_split(tokens, text)


def test_it_is_a_set_of_tokens():
    trie = TokenTrie(["ab"])
    assert trie.split("xaby") == ["x", "ab", "y"]
    trie.add("a")
    trie.update(["ab", "", "y"])
    assert (len(trie), list(trie), "a" in trie, "b" in trie) == (3, ["ab", "a", "y"], True, False)
    assert trie.data == {"a": {"": 1, "b": {"": 1}}, "y": {"": 1}}
    assert pickle.loads(pickle.dumps(trie)).split("xay") == ["x", "a", "y"]


def test_adding_one_at_a_time_builds_once(monkeypatch):
    from ngramdb.text import trie as module

    builds = []
    build = module.AhoCorasick
    monkeypatch.setattr(module, "AhoCorasick", lambda *args, **options: builds.append(1) or build(*args, **options))
    trie = TokenTrie()
    for number in range(1000):
        trie.add(f"<{number}>")
    assert trie.split("<7>x") == trie.split("<7>x") == ["<7>", "x"]
    assert len(builds) == 1


def test_cut_text():
    assert TokenTrie().cut_text("abcdef", []) == TokenTrie().cut_text("abcdef", [6]) == ["abcdef"]
    assert TokenTrie().cut_text("abcdef", [0, 2, 2, 3]) == ["ab", "c", "def"]
    assert TokenTrie().cut_text("abcdef", [4, 1, 5]) == ["abcd", "e", "f"]


def test_update_with_nothing_and_lone_surrogates():
    trie = TokenTrie(["a"])
    trie.update()
    for use in trie.split, trie.add:
        with pytest.raises(InputError, match="not valid Unicode"):
            use("a\udc80")
    assert trie.split("ab") == ["a", "b"]
