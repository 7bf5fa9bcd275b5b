"""Shares one large store among threads, forks, early stops and Ctrl-C: `untidy_program.py STORE SEED`."""

import faulthandler
import io
import os
import random
import signal
import sys
import threading
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice

from ngramdb import NgramStore, RefusedError

ROUNDS = 8
store = NgramStore(sys.argv[1], memory=2**25)


class Enough(Exception):
    pass


class FailingStream(io.BytesIO):
    def write(self, data):
        raise Enough


def export_and_fail(chance):
    with suppress(Enough):
        store.export(FailingStream(), binary=chance.random() < 0.2)


def iterate_a_little(chance):
    with closing(store.ngrams()) as ngrams:
        assert all(count > 0 for _, count in islice(ngrams, chance.randrange(20_000)))


def abandon_a_query(chance):
    assert next(store.sql("SELECT * FROM ngrams"))


def look_up(chance):
    assert all(store["w0"] > 0 for _ in range(200))
    assert store.top(1)[0].count > 0


def undo(chance):
    with suppress(Enough), store.transaction():
        store.count_sentences(["undone"])
        raise Enough


def add(chance):
    store.add("added")
    return "added"


def count(chance):
    store.count_sentences(["counted"])
    return "counted"


def fork(chance):
    if not (child := os.fork()):
        status = 1
        try:
            look_up(chance)
            store.count_sentences(["forked"])
            status = 0
        except RefusedError:  # Another thread's write outlasted the fork's patience.
            status = 2
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 2)
    return None if status else "forked"


def work(seed):
    chance = random.Random(seed)
    actions = [export_and_fail, iterate_a_little, abandon_a_query, look_up, undo, add, count, fork]
    return [chance.choice(actions)(chance) for _ in range(ROUNDS)]


def interrupt_a_long_job(chance):
    def merge():
        with NgramStore(f"{sys.argv[1]}.merged", memory=2**25) as other:
            other.merge(sys.argv[1], again=True)

    job = chance.choice([merge, store.lm, store.check, lambda: store.export(io.BytesIO())])
    with suppress(KeyboardInterrupt):
        threading.Timer(chance.random() / 2, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            job() if job != store.lm else job("witten-bell")


def main(seed):
    faulthandler.enable()
    faulthandler.dump_traceback_later(300, exit=True)
    warnings.simplefilter("ignore", DeprecationWarning)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # A fork or a Ctrl-C in the middle of an import is Python's own trouble.
    export_and_fail(random.Random(0)), iterate_a_little(random.Random(0)), look_up(None), undo(None), store.lm(order=1)
    with NgramStore(f"{sys.argv[1]}.merged") as other:
        other.count_sentences(["a"]), other.check()
    chance = random.Random(seed)
    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(work, chance.random()) for _ in range(4)]
        for _ in range(ROUNDS):
            interrupt_a_long_job(chance)
    written = Counter(word for worker in workers for word in worker.result())
    words = ["added", "counted", "forked", "undone"]
    assert store.get_many(words) == [written[word] for word in words]
    assert store.check() == []
    store.close()
    print("exact")


main(int(sys.argv[2]))
