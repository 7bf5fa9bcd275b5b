"""Whatever happens to the files, the store equals one count of the text that should be in it."""

import datetime
import gzip
import os
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from helpers import reference
from ngramdb import NgramStore, RefusedError

has_logs = precondition(lambda machine: machine.logs)
which = st.integers(0, 9)
sizes = st.sampled_from([6, 20, 250])


def with_erasures_of(stored, written, finished):
    """A finished unit's words. `written` has those of its beginning, and `stored` what the store made of them."""
    erased = {word for word, kept in zip(written, stored, strict=True) if kept == "<unk>"}
    cut_word = finished[len(written) - 1 :][:1] if written and written[-1] in erased else []
    erased |= {word for word in cut_word if word not in written}
    return ["<unk>" if word in erased else word for word in finished]


@dataclass
class Log:
    path: Path
    text: str = ""
    unwritten: str = ""
    counted: list = field(default_factory=list)
    """Its lines as the store should have them."""
    counted_text: str = ""
    had_an_erased_word: bool = False
    was_rotated: bool = False
    """Since the last count."""


class Files(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.folder = self.root / "logs"
        self.folder.mkdir()
        self.numbers = count()
        self.logs, self.of_deleted_files = [], []
        self.lost_a_rotated_file = False

    def teardown(self):
        shutil.rmtree(self.root)

    @initialize(keep_text=st.booleans(), memory=st.sampled_from([2**19, 2**30]))
    def create(self, keep_text, memory):
        self.store = NgramStore(self.root / "s.db", keep_text=keep_text, memory=memory)
        self.store.count_files(self.folder)

    def pick(self, number):
        return self.logs[number % len(self.logs)]

    def new_path(self):
        return self.folder / f"file{next(self.numbers)}.log"

    def save(self, log):
        log.path.write_bytes(gzip.compress(log.text.encode()) if log.path.suffix == ".gz" else log.text.encode())

    def append(self, log, lines, unwritten):
        text = log.unwritten + reference.text_of(reference.prose(lines, next(self.numbers)))
        log.text, log.unwritten = log.text + text[: len(text) - unwritten], text[len(text) - unwritten :]
        self.save(log)

    @rule(lines=sizes, unwritten=which)
    def start(self, lines, unwritten):
        self.logs.append(log := Log(self.new_path()))
        self.append(log, lines, unwritten)

    @has_logs
    @rule(number=which, lines=sizes, unwritten=which)
    def grow(self, number, lines, unwritten):
        self.append(self.pick(number), lines, unwritten)

    @has_logs
    @rule(number=which, lines=sizes)
    def rotate(self, number, lines):
        old = self.pick(number)
        self.logs.append(new := Log(old.path))
        old.was_rotated = True
        old.path = old.path.rename(
            self.folder
            / f"{old.path.name.split('.')[0]}.log.{next(self.numbers)}{old.path.suffix * (old.path.suffix == '.gz')}"
        )
        self.append(new, lines, 0)

    @has_logs
    @rule(number=which)
    def compress(self, number):
        if (log := self.pick(number)).path.suffix != ".gz":
            log.path.unlink()
            log.path = log.path.with_name(f"{log.path.name}.gz")
            self.save(log)

    @has_logs
    @rule(number=which)
    def rename(self, number):
        log = self.pick(number)
        self.lost_a_rotated_file |= log.was_rotated
        log.path = log.path.rename(f"{self.new_path()}{'.gz' * (log.path.suffix == '.gz')}")

    @rule()
    def rename_the_folder(self):
        self.folder = self.folder.rename(self.root / f"logs{next(self.numbers)}")
        for log in self.logs:
            log.path = self.folder / log.path.name

    @has_logs
    @rule(number=which, lost=st.sampled_from([0, 1, 700]))
    def copy_for_one_run(self, number, lost):
        log = self.pick(number)
        if len(log.text) - lost >= 4096:
            (copy := self.new_path()).write_text(log.text[: len(log.text) - lost])
            self.count()
            copy.unlink()

    @has_logs
    @rule(number=which, place=st.floats(0, 0.9), choice=st.sampled_from(["add", "replace"]))
    def edit(self, number, place, choice):
        self.count()
        log = self.pick(number)
        before, at = log.text, int(place * len(log.text))
        log.text = f"{before[:at]}x{before[at:]}"
        self.save(log)
        with pytest.raises(RefusedError, match=f"{log.path.name} has changed") as refusal:
            self.store.count_files(self.folder)
        self.store.count_files(self.folder, if_changed="skip")
        if choice == "add":
            self.of_deleted_files += log.counted
            self.store.count_files(self.folder, if_changed="add")
        elif "--if-changed replace" in str(refusal.value):
            assert "<unk>" not in chain(*log.counted)
            self.store.count_files(self.folder, if_changed="replace")
        elif self.store.settings.keep_text:
            assert log.had_an_erased_word
            self.store.uncount(log.path)
        else:
            self.store.uncount(reference.write(self.root / f"earlier{next(self.numbers)}", before))
        log.counted, log.counted_text = [], ""
        self.count()

    @has_logs
    @rule(number=which)
    def delete(self, number):
        self.logs.remove(log := self.pick(number))
        self.of_deleted_files += log.counted
        self.lost_a_rotated_file |= log.was_rotated
        os.remove(log.path)

    @rule()
    def count(self):
        """Without its rotated file beside it, a new log looks like a change of the old one."""
        self.store.count_files(self.folder, if_changed="add" if self.lost_a_rotated_file else "refuse")
        self.lost_a_rotated_file = False
        for log in self.logs:
            log.was_rotated = False
            if log.text != log.counted_text:
                finished = log.counted_text.count("\n")
                lines = [line.split() for line in log.text.splitlines()[finished:]]
                if log.counted[finished:]:
                    lines[0] = with_erasures_of(
                        log.counted[finished], log.counted_text.splitlines()[-1].split(), lines[0]
                    )
                log.counted[finished:] = lines
                log.counted_text = log.text

    @has_logs
    @rule(number=which)
    def uncount(self, number):
        if (log := self.pick(number)).counted:
            self.store.uncount(log.path)
            log.counted, log.counted_text = [], ""

    @rule(word=st.sampled_from(["w0", "w1", "w20"]))
    def erase(self, word):
        self.store.erase(word)
        for log in self.logs:
            log.had_an_erased_word |= word in chain(*log.counted)
        for line in self.lines():
            line[:] = ["<unk>" if own == word else own for own in line]

    def lines(self):
        return self.of_deleted_files + [line for log in self.logs for line in log.counted]

    @invariant()
    def equals_one_count(self):
        reference.assert_holds(self.store, self.lines())
        assert sum(source.sentences for source in self.store.sources()) == sum(map(bool, self.lines()))
        if self.store.settings.keep_text:
            assert sum(own.count for own in self.store.where("w0")) == self.store["w0"]


TestFiles = Files.TestCase
TestFiles.settings = settings(stateful_step_count=25)


WORDS = ["boats", "harbour", "secret", "wind", "nets"]
"""None starts like another."""


@dataclass
class Unit:
    """A sentence or a row, and what the store has of it."""

    text: str
    written: int = 0
    day: int = 0
    words: list = field(default_factory=list)
    is_out: bool = False


class Growth(RuleBasedStateMachine):
    """One file that grows by any number of characters. What was counted of it stays as it was counted."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.day = 0

    def teardown(self):
        shutil.rmtree(self.root)

    @initialize(
        is_prose=st.booleans(),
        way=st.sampled_from(["counts only", "kept text", "by a shard"]),
        encoding=st.sampled_from(["utf-8", "utf-16"]),
        newline=st.sampled_from(["\n", "\r\n"]),
        chance=st.randoms(use_true_random=False),
    )
    def create(self, is_prose, way, encoding, newline, chance):
        settings = {"prose": is_prose, "lower": True, "keep_text": way != "counts only"}
        self.store = NgramStore(self.root / "s.db", **settings)
        self.counter = NgramStore(self.root / "shard.db", **settings) if way == "by a shard" else self.store
        self.is_prose, self.encoding = is_prose, encoding
        self.file, self.heading = (
            self.root / "logs" / ("a.txt" if is_prose else "a.csv"),
            "" if is_prose else "id,text\n",
        )
        self.units = []
        for _ in range(40):
            words = " ".join(chance.choices(WORDS, k=chance.randint(2, 4)))
            ending = chance.choice([" ", newline, newline * 2])
            self.units.append(Unit(f"The {words}.{ending}" if is_prose else f"1,{words}{newline}"))
        self.grow(1)

    def words_of(self, unit):
        return unit.text[: unit.written].removeprefix("1,").replace(".", "").lower().split()

    @rule(characters=st.sampled_from([1, 2, 3, 7, 20, 60]))
    def grow(self, characters):
        self.day += 1
        for unit in self.units:
            if characters > 0 and unit.written < len(unit.text):
                before, old_size = self.words_of(unit), unit.written
                unit.day = unit.day or self.day
                unit.written = min(max(unit.written + characters, 0 if self.is_prose else 3), len(unit.text))
                characters -= unit.written - old_size
                if not unit.is_out:
                    unit.words = with_erasures_of(unit.words, before, self.words_of(unit))
        text = self.heading + "".join(unit.text[: unit.written] for unit in self.units)
        reference.write(self.file, text.encode(self.encoding))
        reading = {"encoding": self.encoding, "field": None if self.is_prose else "text"}
        self.counter.count_files(self.file, date=self.date(self.day), label=f"day {self.day}", **reading)
        if self.counter is not self.store:
            self.store.merge(self.root / "shard.db")

    @staticmethod
    def date(day):
        return datetime.date(2027, 1, 1) + datetime.timedelta(day)

    @rule(word=st.sampled_from([*WORDS, "sec", "h"]))
    def erase(self, word):
        self.store.erase(word)
        for unit in self.units:
            unit.words = ["<unk>" if stored == word else stored for stored in unit.words]

    @precondition(lambda machine: machine.store.settings.keep_text)
    @rule(days=st.integers(0, 3))
    def expire(self, days):
        self.store.uncount(before=self.date(self.day + 1 - days))
        for unit in self.units:
            if 0 < unit.day <= self.day - days:
                unit.is_out, unit.words = True, []

    @precondition(lambda machine: not machine.store.settings.keep_text)
    @rule()
    def all_can_be_taken_out(self):
        with NgramStore(shutil.copy(self.root / "s.db", self.root / "copy.db")) as copy:
            copy.uncount(self.file, encoding=self.encoding)
            reference.assert_holds(copy, [])

    @invariant()
    def has_each_unit_as_it_was_counted(self):
        reference.assert_holds(self.store, [unit.words for unit in self.units])
        words_by_label, expected = Counter(), Counter()
        for source in self.store.sources():
            words_by_label[source.label, source.date[:10]] += source.words
        for unit in self.units:
            expected[f"day {unit.day}", str(self.date(unit.day))] += len(unit.words)
        assert +words_by_label == +expected


TestGrowth = Growth.TestCase
TestGrowth.settings = settings(stateful_step_count=20)
