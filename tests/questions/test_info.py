import json

from helpers.reference import write


def test_info_vocab_and_dump(run):
    run("count", write("a.txt", "a b\na\n"), "--order", 2)
    info = json.loads(run("info", "--json", "--zipf").stdout)
    assert (info["sentences"], info["words"], info["settings"]["order"]) == (2, 3, 2)
    assert info["totals"] == [{"order": 1, "types": 4, "tokens": 7}, {"order": 2, "types": 4, "tokens": 5}]
    assert info["history"][0]["detail"] == "2 sentences, 3 words from a.txt"
    assert [(point["rank"], point["count"]) for point in info["zipf"]] == [(1, 2), (2, 2), (4, 1)]
    assert run("vocab").stdout == "</s>\t2\t1\n<s>\t2\t2\na\t2\t3\nb\t1\t4\n"
    assert run("dump", "a").stdout == "order 2\na\t2\n  </s>\t1\n  b\t1\n"
    assert run("get", "-", stdin="\ufeffa b\r\n\r\nzebra").stdout == "a b\t1\nzebra\t0\n"
    assert run("next", "a").stdout == "</s>\t1\t0.5\nb\t1\t0.5\n"
