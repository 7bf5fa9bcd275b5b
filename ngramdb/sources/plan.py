"""What one run of `count` or `import` will read, skip and replace; and its report."""

import datetime as dt
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

from ngramdb.base.errors import SettingsError, quoted
from ngramdb.base.results import Added, FileReport, Statistics, utc_now
from ngramdb.base.settings import PLAIN_READING, IfChanged, ReadOptions, Settings
from ngramdb.sources.reading import NewText, additions_for
from ngramdb.sources.records import COUNTS, Fingerprint, Portion, kind_of_text, layout_of, local_time, time_of_a_file
from ngramdb.sources.verdicts import Verdict
from ngramdb.text.inputs.input import Input

log = logging.getLogger(__name__)

_MOST_NOTES = 5
_KNOWN = "already in the store, skipped (--again adds it once more)"
_HELD_BACK = "its last line is half written, and waits for a later run"


@dataclass(frozen=True)
class RunOptions:
    """What the user has asked of one run."""

    reading: ReadOptions = PLAIN_READING
    label: str | None = None
    date: str | dt.date | None = None
    """In place of each file's own."""
    again: bool = False
    if_changed: IfChanged = "refuse"
    exclude: Sequence[str] = ()
    dry_run: bool = False
    keep_going: bool = False
    filter: str | None = None
    """An option by which an import may leave n-grams out."""

    def __post_init__(self) -> None:
        if self.label is not None and not (isinstance(self.label, str) and self.label.strip()):
            raise SettingsError("a label must be text, and not blank")
        if self.date is not None:
            local_time(self.date)
        if self.if_changed not in get_args(IfChanged):
            raise SettingsError(f"if_changed is one of {', '.join(get_args(IfChanged))}, not {quoted(self.if_changed)}")
        if self.again and self.if_changed != "refuse":
            raise SettingsError("--again adds every file, changed or not, and so does not go with --if-changed")

    def kind_of(self, fields: Sequence[str]) -> str:
        return COUNTS if self.reading.is_of_counts else kind_of_text(fields)

    def new_portion(self, portion_id: int, path: str, text: Fingerprint, modified: int | None = None) -> Portion:
        """Makes the record of some text, with the run's label and date."""
        if self.date is None and modified is not None:
            date = time_of_a_file(modified)
        else:
            date = local_time(self.date or dt.datetime.now())
        return Portion(portion_id, utc_now(), path, self.kind_of(()), *text, label=self.label, date=date, text_start=0)


@dataclass
class Plan:
    """A verdict for each input of a run, and the text that these call for."""

    options: RunOptions
    settings: Settings
    verdicts: list[Verdict]
    failures: dict[str, str] = field(default_factory=dict)
    """With `keep_going`: why each input cannot be added, by its name."""
    is_for_a_new_store: bool = False

    @cached_property
    def new_text(self) -> NewText:
        """What is to be read."""
        reading = self.options.reading
        additions = [each for verdict in self.verdicts for each in additions_for(verdict, self.settings, reading)]
        # A dry run writes nothing, so it puts nothing off. Nor does `--intersect`, which lets no erased word in.
        if not self.options.dry_run and self.options.filter != "--intersect":
            additions = [addition._replace(is_put_off=addition.may_have_erasures) for addition in additions]
        return NewText(additions, reading, is_lenient=self.options.keep_going)

    @property
    def has_work(self) -> bool:
        """Whether there is text to add, a place to record, or a store to make."""
        makes_the_store = self.is_for_a_new_store and not self.failures
        return bool(self.new_text.additions or any(verdict.seen for verdict in self.verdicts) or makes_the_store)

    def trial(self, verdicts: list[Verdict]) -> Plan:
        """Returns a plan that only reads these inputs."""
        return Plan(replace(self.options, dry_run=True), self.settings, verdicts)

    def portions(
        self, by_addition: Mapping[int, Statistics], first_id: int = 0, *, was_filtered: bool = False
    ) -> list[Portion]:
        """Returns the record of each addition, once the text has been read."""
        portions, previous_input = [], None
        filter_ = self.options.filter if was_filtered else None
        for number, (addition, text) in enumerate(
            zip(self.new_text.additions, self.new_text.fingerprints, strict=True)
        ):
            input_, earlier = addition.verdict.input, addition.verdict.earlier
            modified = input_.status.modified if input_.status else None
            portion = self.options.new_portion(first_id + number, input_.path or input_.name, text, modified)
            portion = portion._replace(
                kind=self.options.kind_of(input_.fields),
                source=addition.verdict.source or "",
                version=earlier.latest.version + (2 if input_ is previous_input else 1) if earlier else 1,
                is_file=bool(input_.path),
                label=portion.label or (earlier.latest.label if earlier else None),
                layout=layout_of(self.options.reading, filter_, is_apart=addition.is_apart),
                text_start=min(addition.start, text.size),
                **by_addition.get(number, Statistics())._asdict(),
            )
            if old := addition.finishes:
                portion = portion._replace(label=old.label, date=old.date)
                if old.is_last_unit_out:
                    portion = portion._replace(removal="expired")
            portions.append(portion)
            previous_input = input_
        return portions

    def report(self, added: Added, portions: Sequence[Portion]) -> Added:
        """Returns the run's result with a line for each input."""
        by_input: dict[Input, Statistics] = defaultdict(Statistics)
        for addition, portion in zip(self.new_text.additions, portions, strict=False):
            by_input[addition.verdict.input] += portion.statistics
        finished = {addition.verdict.input for addition in self.new_text.additions if addition.finishes}
        files = []
        for verdict in self.verdicts:
            assert verdict.outcome not in ("changed", "doubtful")
            if not verdict.is_unlisted:
                sentences, words, _ = by_input.get(verdict.input, Statistics())
                note = self._note_on(verdict, finishes_a_unit=verdict.input in finished)
                files.append(FileReport(verdict.input.name, verdict.outcome, sentences, words, note))
        files += [FileReport(name, "failed", note=message) for name, message in self.failures.items()]
        return replace(added, files=files)

    def _note_on(self, verdict: Verdict, *, finishes_a_unit: bool) -> str:
        notes = [verdict.note or (_KNOWN if verdict.outcome == "skipped" else "")]
        if finishes_a_unit and (self.options.label or self.options.date):
            notes.append("its unfinished end keeps its date and label")
        if verdict.input in self.new_text.held_back:
            notes.append(_HELD_BACK)
        note = "; ".join(filter(None, notes))
        if note and len(self.options.reading.fields) > 1:
            return f"field {quoted(verdict.input.fields[0])}: {note}"
        return note


def log_notes(files: list[FileReport]) -> None:
    """Logs a line for each file that has a note, or one for many that fared alike."""
    alike: dict[str, list[FileReport]] = defaultdict(list)
    for file in sorted(files, key=lambda file: file.outcome):
        if file.note and file.outcome != "failed":
            alike[_of_many(file)].append(file)
    for of_many, noted in alike.items():
        if of_many and len(noted) > _MOST_NOTES:
            log.warning("%s files %s", f"{len(noted):,}", of_many)
        else:
            for file in noted:
                log.warning("%s: %s", file.name, file.note)


def _of_many(file: FileReport) -> str:
    """Returns what is said of many files like this one; or nothing, if each needs its own line."""
    if "changed since" in file.note:
        return f"have changed since they were counted, and are {file.outcome}"
    if file.outcome == "added":
        return "have a last line that is half written; it waits for a later run" if _HELD_BACK in file.note else ""
    if file.outcome == "grown":
        return "have grown; adding the rest"
    return "are already in the store, skipped (--again adds them once more)"
