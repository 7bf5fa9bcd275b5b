"""What a store remembers of the files and streams that were added to it."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple

from ngramdb.base.errors import SettingsError, quoted
from ngramdb.base.results import Statistics
from ngramdb.base.settings import PLAIN_READING, ReadOptions
from ngramdb.sources.hiding import WHOLE_PATH, HiddenNames, shown

COUNTS = "counts"
"""The kind of an imported file. All other kinds are text."""
TEXT = "text"
_IN_A_FIELD = "text in field "
_LAYOUT = ("encoding", "errors", "weights", "columns")


class Fingerprint(NamedTuple):
    """Of some decompressed bytes. Release 0.1.0 recorded only the first three fields."""

    size: int
    digest: bytes
    checkpoints: bytes
    """Short digests of the first 1, 2, 4, 8, ... bytes."""
    last_byte: int | None = None


class Portion(NamedTuple):
    """What one run added of one source: a row of the table `inputs`. A log that grows has a portion for each run."""

    id: int
    time: str
    path: str
    kind: str
    size: int
    """Of the whole file at that time, as is the rest of the fingerprint."""
    digest: bytes
    checkpoints: bytes
    last_byte: int | None = None
    source: str = ""
    """A random name, which stays through renames, edits and merges."""
    version: int = 1
    is_file: bool = True
    label: str | None = None
    date: str | None = None
    layout: str | None = None
    """How it was read, as JSON."""
    sentences: int | None = None
    words: int | None = None
    oovs: int | None = None
    takes_over: int | None = None
    """How many sentences the portion before it lost to it: those of a last unit that was not finished then."""
    erased_below: int | None = None
    """After an `erase`: a word of this text that has no id below this one was erased."""
    removal: Literal["expired", "uncounted"] | None = None
    """Its counts have been taken out. An expired portion, such as one that went by its date, keeps its file known."""
    text_start: int | None = None
    """The byte at which its text starts, and that of the portion before it ends. Formats up to 0003 did not say."""
    later_words: str | None = None
    """The ids from `erased_below` up of its words that were not erased, as JSON. They came with a unit's end."""
    lost_its_end: bool | None = None
    """Whether its last sentence was taken out of the kept text by itself."""

    @property
    def is_last_unit_out(self) -> bool:
        """Whether its last unit was taken out. If so, the end of that unit stays out too, when it is written."""
        return bool(self.removal or self.lost_its_end)

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.size, self.digest, self.checkpoints, self.last_byte)

    @property
    def statistics(self) -> Statistics:
        return Statistics(self.sentences or 0, self.words or 0, self.oovs or 0)

    def at_most(self, found: Statistics) -> Statistics:
        """Caps the OOVs of text that is taken out: erased words and the unknown word were none when it came."""
        return found if self.oovs is None else found._replace(oovs=min(found.oovs, self.oovs))

    @property
    def filter(self) -> str | None:
        """The option by which an import left some of the file out."""
        return json.loads(self.layout).get("filter") if self.layout else None

    @property
    def fields(self) -> tuple[str, ...]:
        return fields_of_kind(self.kind)

    def reading(self, reading: ReadOptions) -> ReadOptions:
        """Returns the caller's way of reading, but with this portion's encoding and weights where they are known."""
        reading = replace(reading, fields=(), as_is=True, is_of_counts=self.kind == COUNTS)
        if self.layout is None:
            return reading
        layout = json.loads(self.layout)
        return replace(reading, **{name: layout.get(name, getattr(PLAIN_READING, name)) for name in _LAYOUT})


class Place(NamedTuple):
    """A path at which the first `size` bytes of a source were last seen: a row of the table `counted_files`."""

    path: str
    kind: str
    source: str
    size: int
    stamp: str | None = None
    inode: str | None = None
    modified: str | None = None


@dataclass(eq=False)
class Source:
    portions: list[Portion]
    places: list[Place]
    """Those that had all of it."""

    @property
    def latest(self) -> Portion:
        return self.portions[-1]

    @property
    def live_portions(self) -> list[Portion]:
        return [portion for portion in self.portions if not portion.removal]

    @property
    def name(self) -> str:
        return shown(self.path)

    @property
    def path(self) -> str:
        """Where it was counted, unless it has since been seen to move."""
        paths = [place.path for place in self.places if not place.path.startswith(WHOLE_PATH)]
        return self.latest.path if self.latest.path in paths or not paths else paths[0]


class Known:
    """The records of a store. The portions are loaded only if they are needed, which unchanged files do not."""

    def __init__(
        self,
        places: Iterable[Place] = (),
        load_portions: Callable[[], Iterable[Portion]] = list,
        has_expired: bool = False,
    ) -> None:
        self.places = list(places)
        self.has_expired = has_expired
        self._load_portions = load_portions
        self._listed_paths: list[str] | None = None

    def reveal(self, paths: Iterable[str]) -> None:
        """Gives the records those names back that `erase` has hidden, where these paths or the disk have them."""
        self._listed_paths = [*(self._listed_paths or ()), *paths]
        self.places = self._revealed(self.places)
        vars(self).pop("sources", None)

    def _revealed[Record: (Portion, Place)](self, records: list[Record]) -> list[Record]:
        if self._listed_paths is None or not (hidden := HiddenNames(record.path for record in records)):
            return records
        real = hidden.real_paths(self._listed_paths)
        return [record._replace(path=real.get(record.path, record.path)) for record in records]

    @cached_property
    def sources(self) -> dict[str, Source]:
        sources: dict[str, Source] = defaultdict(lambda: Source([], []))
        for portion in sorted(self._revealed(list(self._load_portions())), key=lambda portion: portion.version):
            sources[portion.source].portions.append(portion)
        for place in self.places:
            if place.source in sources and place.size == sources[place.source].latest.size:
                sources[place.source].places.append(place)
        return dict(sources)


def new_source_name() -> str:
    return os.urandom(12).hex()


def kind_of_text(fields: Sequence[str]) -> str:
    """Returns the kind for no field, or for one. Each field of a file is a source of its own."""
    return _IN_A_FIELD + fields[0] if fields else TEXT


def fields_of_kind(kind: str) -> tuple[str, ...]:
    return (kind.removeprefix(_IN_A_FIELD),) if kind.startswith(_IN_A_FIELD) else ()


def layout_of(reading: ReadOptions, filter_: str | None = None, *, is_apart: bool = False) -> str:
    layout = {name: value for name in _LAYOUT if (value := getattr(reading, name)) != getattr(PLAIN_READING, name)}
    return json.dumps(layout | ({"filter": filter_} if filter_ else {}) | ({"apart": True} if is_apart else {}))


def time_of_a_file(nanoseconds: int) -> str:
    """As `local_time`. Windows cannot convert a time before 1970, which is then taken as it is in UTC."""
    with suppress(OSError, OverflowError, ValueError):
        return local_time(datetime.fromtimestamp(nanoseconds // 10**9))
    return local_time(datetime(1970, 1, 1) + timedelta(seconds=nanoseconds // 10**9))


def local_time(moment: str | date) -> str:
    """As dates are stored: `2027-01-31T08:00:00` in local time, so that their order is that of the text."""
    try:
        parsed = datetime.fromisoformat(moment if isinstance(moment, str) else moment.isoformat())
        return (parsed.astimezone().replace(tzinfo=None) if parsed.tzinfo else parsed).isoformat(timespec="seconds")
    except ValueError, OverflowError, AttributeError:
        raise SettingsError(f"{quoted(moment)} is not a date; write 2027-01-31 or 2027-01-31T08:00") from None
