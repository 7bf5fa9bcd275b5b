"""What an input is to a store."""

from dataclasses import dataclass, field
from typing import Literal

from ngramdb.sources.records import Fingerprint, Source, new_source_name
from ngramdb.text.inputs.input import Input


@dataclass(slots=True)
class Verdict:
    input: Input
    outcome: Literal["added", "grown", "replaced", "skipped", "changed", "doubtful"]
    """The last two are open questions, which `settle_changes` answers as the user has said."""
    source: str | None
    """None for a skipped file of which nothing is to be recorded."""
    earlier: Source | None = None
    """What the store has of that source, unless the file is unchanged or only an older copy.

    For a changed file, it is the source that stood at its path.
    """
    seen: Fingerprint | None = None
    """How the file started when it was judged."""
    note: str = ""
    left: list[str] = field(default_factory=list)
    """The paths that the source has moved away from."""
    content: bytes | None = None
    """All of a short file, so that it need not be opened again."""
    replaces: list[Source] = field(default_factory=list)
    """The sources whose text gives way to this file's."""
    absorbs: Source | None = None
    """Another source that has turned out to be the start of this one, and so was counted twice."""
    is_unlisted: bool = False
    """Whether it is no input of the run, but a rotated file that was found beside one. Only its place is recorded."""

    @classmethod
    def of_new_text(cls, input_: Input) -> Verdict:
        return cls(input_, "added", new_source_name())

    def has_all_of(self, source: Source) -> bool:
        """Whether the file is the whole source, and not only an older copy of it."""
        return self.earlier is not None or any(place.path == self.input.path for place in source.places)
