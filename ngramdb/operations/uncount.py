"""Text out of the store: which sources are meant, their text from the files or as it was kept, and the subtraction."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date

from ngramdb.base.errors import RefusedError, how_many, quoted
from ngramdb.base.results import Removed
from ngramdb.base.settings import Name, ReadOptions
from ngramdb.db.removal import TextRemoval, require_unpruned
from ngramdb.db.tables import ledger, source_records
from ngramdb.files.names import display_name, parse_input
from ngramdb.files.opening import naming_failures
from ngramdb.operations.applying import listed
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.selection import SourceSelection, recorded_form
from ngramdb.sources.records import COUNTS, Known, Portion, local_time
from ngramdb.text.inputs.input import Input, Replay, open_each
from ngramdb.text.inputs.kinds import refuse_mistaken_text
from ngramdb.text.inputs.listing import Listing


def uncount_inputs(
    store: Handle, names: list[Name], reading: ReadOptions, exclude: Sequence[str], *, force: bool
) -> Removed:
    keeps_text = store.settings_for_run(store.settings, reading).keep_text
    present = [name for name in names if not (keeps_text and _is_missing(name))]
    with ExitStack() as copies:
        listing = Listing(reading, store.database.files, exclude)
        inputs = [_read_ahead(given, copies, store) for given in listing.inputs(present)]
        with store.writing(reading=reading) as write:
            taking_out = _begin(store, write, force)
            meant = SourceSelection(
                write, reading, [*map(recorded_form, names), *(given.path or "" for given in inputs)]
            )
            if write.settings.keep_text:
                meant.find_by_name([name for name in names if _is_missing(name) or os.path.isdir(name)], listing)
            meant.find(inputs, store.resources)
            if write.settings.keep_text:
                taking_out.kept_portions(meant.portions)
            else:
                taking_out.passages(list(meant.passages()), reading)
            for given in meant.other_text:
                refuse_mistaken_text(given, reading)
            if meant.other_text:
                taking_out.other_text(open_each(meant.other_text, store.resources), reading)
            retire(write, meant.known, meant.portions)
            source_records.forget(write.connection, meant.shorter_records())
            hidden = source_records.load_hidden_names(write.connection)
            return _finish(taking_out, write, f"of {listed([hidden.blanked(display_name(name)) for name in names])}")


def uncount_kept(store: Handle, label: str | None, before: str | date | None, *, force: bool) -> Removed:
    """What goes by its date stays known, so that a nightly count of its folder does not bring it back."""
    limit = None if before is None else local_time(before)
    with store.writing() as write:
        write.settings.require_kept_text(write.connection.name, "uncount by label or date")
        taking_out, known = _begin(store, write, force), source_records.load_known(write.connection)
        portions = [
            portion for source in known.sources.values() for portion in source.live_portions if portion.kind != COUNTS
        ]
        labelled = [portion for portion in portions if label in (None, portion.label)]
        if label is not None and not labelled:
            raise RefusedError(f"no text in the store has the label {quoted(label)}; 'ngramdb sources' lists them")
        chosen = [portion for portion in labelled if limit is None or (portion.date or "") < limit]
        if not chosen:
            return Removed()
        taking_out.kept_portions(chosen)
        if limit is None:
            retire(write, known, chosen)
        else:
            source_records.mark_expired(write.connection, chosen)
        which = [label and f"labelled {label}", limit and f"from before {limit}"]
        return _finish(taking_out, write, " ".join(filter(None, which)))


def retire(write: Write, known: Known, portions: list[Portion]) -> None:
    """Forgets the sources that have nothing else in the store. The others must stay known, with all their portions."""
    ids = {portion.id for portion in portions}
    sources = {known.sources[portion.source] for portion in portions}
    gone = [source for source in sources if all(portion.id in ids for portion in source.live_portions)]
    source_records.mark_expired(write.connection, portions)
    source_records.forget(write.connection, (portion for source in gone for portion in source.portions))


def _begin(store: Handle, write: Write, force: bool) -> TextRemoval:
    require_unpruned(write.connection.name, ledger.load_state(write.connection).lowest_pruned_order, force=force)
    return TextRemoval(store, write, force=force)


def _finish(taking_out: TextRemoval, write: Write, which: str) -> Removed:
    removed = taking_out.finish()
    ledger.record(
        write.connection,
        "uncount",
        f"{how_many(removed.sentences, 'sentence')}, {how_many(removed.words, 'word')} {which}",
    )
    return removed


def _read_ahead(given: Input, copies: ExitStack, store: Handle) -> Input:
    """A pipe is read to its end before the lock is taken, as it may be slow."""
    if given.path:
        return given
    copies.enter_context(replay := Replay(given))
    for _ in replay.input.chunks(store.resources.block_bytes):
        pass
    return replay.input


def _is_missing(name: Name) -> bool:
    if url := (target := parse_input(name)).url:
        with naming_failures(target.name):
            return not url.exists()
    return target.kind == "file" and not os.path.exists(target.text)
