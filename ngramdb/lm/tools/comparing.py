"""What one model makes of the n-grams of another."""

from collections.abc import Iterator

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.lm.columns import ModelColumns
from ngramdb.lm.tables import BackoffTables, backed_off


def scored_by(judge: BackoffTables, word_ids: Array, model: ModelColumns) -> Iterator[tuple[Array, Array]]:
    """For each order of a linked model: the log-probability and back-off that the judge gives to every row.

    `word_ids` are the judge's for the model's words. One of -1 has a probability of zero.
    """
    rows, (logs, backoffs) = word_ids, judge.orders[0].at(word_ids)
    logs, finder = np.fmax(logs, -np.inf), judge.finder

    def look_up(piece: slice) -> tuple[Array, Array, Array]:
        parent, judges_rows = entries.parent[piece], np.full(piece.stop - piece.start, -1)
        if order <= len(judge.orders):
            judges_rows = finder.children(order, rows.take(parent), word_ids.take(entries.word[piece]))
        log_prob, log_backoff = judge.orders[min(order, len(judge.orders)) - 1].at(judges_rows)
        return judges_rows.astype(np.int32), backed_off(log_prob, backoffs.take(parent), lower(piece)), log_backoff

    for order, entries in enumerate(model.orders, 1):  # noqa: B007
        if order > 1:
            suffixes = model.suffixes[order - 1]
            lower = suffixes.from_suffixes(logs)
            pieces = model.workspace.map(look_up, suffixes.pieces)
            rows, logs, backoffs = map(np.concatenate, zip(*pieces, strict=True))
        yield logs, backoffs
