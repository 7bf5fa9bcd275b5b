"""What becomes of a file that has changed. Only the user can know, and says it with `--if-changed`."""

from collections.abc import Iterator
from dataclasses import replace

from ngramdb.base.errors import OnError, RefusedError, SettingsError, how_many
from ngramdb.base.settings import Settings
from ngramdb.sources.plan import RunOptions
from ngramdb.sources.records import Source
from ngramdb.sources.verdicts import Verdict

_CHANGED = "has changed since it was counted"


def require_text_to_replace(options: RunOptions, settings: Settings) -> None:
    """Refuses `replace` from the first run on, while the user can still make a store that keeps its text."""
    if options.if_changed == "replace" and (options.reading.is_of_counts or not settings.keep_text):
        lack = "imported counts have none" if options.reading.is_of_counts else "only a store made with --keep-text has"
        raise SettingsError(f"--if-changed replace needs the earlier version as kept text, which {lack}")


def settle_changes(
    verdicts: list[Verdict], options: RunOptions, settings: Settings, on_error: OnError, *, is_pruned: bool
) -> list[Verdict]:
    """Returns the verdicts with each open question settled. A file that is refused goes to `on_error` instead."""
    questions = [verdict for verdict in verdicts if verdict.outcome in ("changed", "doubtful")]
    if not questions:
        return verdicts
    answers: dict[str | None, Verdict | None] = {}
    replaced: set[Source] = set()
    others = 0 if options.keep_going else len({verdict.input.name for verdict in questions}) - 1
    also = f" ({how_many(others, 'other file')} too: see --dry-run --keep-going)" if others else ""
    for verdict in questions:
        answers[verdict.source] = None
        if problem := _objection_to(verdict, options, settings, is_pruned):
            on_error(verdict.input.name, RefusedError(f"{verdict.input.name} {problem}{also}"))
        else:
            answers[verdict.source] = _as_asked(verdict, options, replaced)
    # A path that is left out keeps its source, even if that has moved, so that the next run asks again.
    left_out = {
        verdict.input.path for verdict in questions if options.if_changed == "skip" or not answers[verdict.source]
    }
    for verdict in verdicts:
        verdict.left = [path for path in verdict.left if path not in left_out]
    return list(_with_answers(verdicts, answers))


def _objection_to(verdict: Verdict, options: RunOptions, settings: Settings, is_pruned: bool) -> str | None:
    if options.if_changed in ("add", "skip"):
        return None
    if verdict.outcome == "doubtful":
        return f"{verdict.note}; if it is new text, count it with --again or --if-changed add; or use --if-changed skip"
    detour = _detour_to_replace(verdict.replaces, options, settings, is_pruned)
    if options.if_changed == "replace" and not detour:
        return None
    how_to_replace = detour or "use --if-changed replace"
    return (
        f"{_CHANGED}: if it is new text, use --if-changed add; if it is a new version, {how_to_replace};"
        " to leave it out, use --if-changed skip"
    )


def _detour_to_replace(earlier: list[Source], options: RunOptions, settings: Settings, is_pruned: bool) -> str | None:
    """Returns what the user must do to replace these sources, or None if `--if-changed replace` can do it."""
    if options.reading.is_of_counts:
        return "import all files into a new store"
    if is_pruned:
        return "as the store was pruned, count all files into a new one"
    if not settings.keep_text:
        return "uncount a copy of the earlier version first"
    if any(portion.erased_below for source in earlier for portion in source.live_portions):
        return "uncount it, count it, and erase again the words that this brings back"
    if any(0 < len(source.live_portions) < len(source.portions) for source in earlier):
        return "uncount it and count it, which brings back what was taken out of it"
    return None


def _as_asked(verdict: Verdict, options: RunOptions, replaced: set[Source]) -> Verdict:
    """Returns the verdict that `--if-changed` asks for. `replaced` collects sources, as each can go only once."""
    what = verdict.note if verdict.outcome == "doubtful" else _CHANGED
    if options.if_changed == "skip":
        return Verdict(verdict.input, "skipped", None, note=f"{what}; skipped")
    earlier = [source for source in verdict.replaces if source not in replaced]
    if options.if_changed == "add" or not earlier:
        why = "as new text" if options.if_changed == "add" else "beside its old text, which another file has too"
        return replace(verdict, outcome="added", earlier=None, replaces=[], note=f"{what}; added {why}")
    replaced.update(earlier)
    return replace(
        verdict,
        outcome="replaced",
        source=earlier[0].latest.source,
        earlier=earlier[0],
        replaces=earlier,
        left=[place.path for source in earlier for place in source.places],
        note=f"{what}; it replaces its earlier version",
    )


def _with_answers(verdicts: list[Verdict], answers: dict[str | None, Verdict | None]) -> Iterator[Verdict]:
    """Puts each answer in its question's place. A twin or an older copy has the same source, and shares its fate."""
    for verdict in verdicts:
        if verdict.source not in answers:
            yield verdict
        elif not (answer := answers[verdict.source]):
            continue
        elif answer.input is verdict.input:
            yield answer
        else:
            yield replace(
                verdict, source=answer.source, earlier=answer.earlier, seen=verdict.seen if answer.source else None
            )
