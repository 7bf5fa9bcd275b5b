"""Text out of the store: choose the sources, subtract their text as it was kept or from the files, and forget them."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date

from ngramdb.base.errors import RefusedError, how_many, listed, quoted
from ngramdb.base.resources import Resources
from ngramdb.base.results import Removed
from ngramdb.base.settings import Name, ReadOptions
from ngramdb.counts.from_text import count_blocks
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.store import Store
from ngramdb.db.transaction import Transaction
from ngramdb.files.names import Target, display_name, parse_input
from ngramdb.files.opening import naming_failures
from ngramdb.operations.rereading import take_out_passages
from ngramdb.operations.selection import SourceSelection, recorded_form
from ngramdb.sources.records import COUNTS, local_time
from ngramdb.text.inputs.input import Input, Replay, open_each
from ngramdb.text.inputs.kinds import refuse_mistaken_text
from ngramdb.text.inputs.listing import Listing
from ngramdb.text.pipeline import read_sentences


def uncount_inputs(
    store: Store, names: list[Name], reading: ReadOptions, exclude: Sequence[str], *, force: bool
) -> Removed:
    keeps_text, resources = store.settings_for_run(store.settings, reading).keep_text, store.resources
    targets = {name: parse_input(name) for name in names}
    gone = {name for name, target in targets.items() if keeps_text and _is_missing(target)}
    listing = Listing(reading, exclude)
    listing.leave_out(store.files)
    with ExitStack() as copies:
        inputs = listing.inputs(name for name in names if name not in gone)
        inputs = [_read_ahead(input_, copies, resources) for input_ in inputs]
        with store.write(reading=reading) as transaction:
            require_unpruned(transaction, force=force)
            paths = [*map(recorded_form, targets.values()), *(input_.path or "" for input_ in inputs)]
            selection = SourceSelection(transaction, reading, paths)
            selection.find_by_name(
                {name: targets[name] for name in names if name in gone or os.path.isdir(name)}, listing
            )
            selection.find(inputs)

            removal, settings = transaction.begin_removal(force=force), transaction.settings
            if settings.keep_text:
                removal.subtract_kept(selection.portions)
            else:
                take_out_passages(removal, list(selection.passages()), reading)
            if other_text := selection.other_text:
                for input_ in other_text:
                    refuse_mistaken_text(input_, reading)
                sentences = read_sentences(
                    open_each(other_text, resources), settings, reading, resources, cut_lines=True
                )
                with count_blocks(sentences, settings, resources) as counts:
                    removal.subtract_text(counts, [])
            removed = removal.finish()

            transaction.sources.retire(selection.portions, selection.known)
            transaction.sources.forget(selection.shorter_versions())
            hidden = transaction.sources.hidden_names()
            _record(transaction, removed, f"of {listed([hidden.blanked(display_name(name)) for name in names])}")
            return removed


def uncount_kept(store: Store, label: str | None, before: str | date | None, *, force: bool) -> Removed:
    """Takes out text by label or date. What goes by its date stays known, so its folder does not bring it back."""
    limit = None if before is None else local_time(before)
    with store.write() as transaction:
        transaction.settings.require_kept_text(store.name, "uncount by label or date")
        require_unpruned(transaction, force=force)
        known = transaction.sources.known()
        portions = [
            portion for source in known.sources.values() for portion in source.live_portions if portion.kind != COUNTS
        ]
        labelled = [portion for portion in portions if label in (None, portion.label)]
        if label is not None and not labelled:
            raise RefusedError(f"no text in the store has the label {quoted(label)}; 'ngramdb sources' lists them")
        chosen = [portion for portion in labelled if limit is None or (portion.date or "") < limit]
        if not chosen:
            return Removed()

        removal = transaction.begin_removal(force=force)
        removal.subtract_kept(chosen)
        removed = removal.finish()

        if limit is None:
            transaction.sources.retire(chosen, known)
        else:
            transaction.sources.mark_expired(chosen)
        which = [label and f"labelled {label}", limit and f"from before {limit}"]
        _record(transaction, removed, " ".join(filter(None, which)))
        return removed


def require_unpruned(snapshot: Snapshot, *, force: bool) -> None:
    if snapshot.state.lowest_pruned_order and not force:
        raise RefusedError(
            f"{snapshot.store.name} was pruned, so it may lack some of what is to be taken out;"
            " --force takes out what it has"
        )


def _record(transaction: Transaction, removed: Removed, which: str) -> None:
    size = f"{how_many(removed.sentences, 'sentence')}, {how_many(removed.words, 'word')}"
    transaction.record("uncount", f"{size} {which}")


def _read_ahead(input_: Input, copies: ExitStack, resources: Resources) -> Input:
    """Reads a pipe to its end before the lock is taken, as it may be slow."""
    if input_.path:
        return input_
    replay = Replay(input_)
    copies.enter_context(replay)
    for _ in replay.input.chunks(resources.block_bytes):
        pass
    return replay.input


def _is_missing(target: Target) -> bool:
    if target.url:
        with naming_failures(target.name):
            return not target.url.exists()
    return target.kind == "file" and not os.path.exists(target.text)
