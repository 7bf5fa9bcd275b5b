"""Text into a store in parts, by the stages of `count`. Dask's workers read and add; the client records and commits."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ngramdb.base.errors import Advice, ClusterError
from ngramdb.base.numbers import Count
from ngramdb.base.results import Added, Statistics
from ngramdb.base.settings import Name
from ngramdb.db.store import Store
from ngramdb.operations.count import cut_off_for, record_count, require_first_count
from ngramdb.operations.planning import Planner
from ngramdb.operations.recording import add_put_off_units, names_in, record_sources, take_out_superseded
from ngramdb.sources.plan import Plan, RunOptions
from ngramdb.sources.records import Known
from ngramdb.sources.verdicts import Verdict
from ngramdb.text.inputs.input import Input
from ngramdb.text.pipeline import default_settings

try:
    from ngramdb.cluster.judging import recognise_on, require_within_reach
    from ngramdb.cluster.shuffle import shuffle
    from ngramdb.cluster.splitting import count_on
    from ngramdb.cluster.workers import Workers, connected
    from ngramdb.cluster.writing import in_parts, parts_of, write_on
except ModuleNotFoundError as error:
    raise ClusterError(f"counting on a cluster needs Dask; {Advice.INSTALL_CLUSTER}") from error


def count_on_cluster(
    store: Store, cluster: Any, names: list[Name], options: RunOptions, min_count: Count | Sequence[Count] | None
) -> Added:
    if (symbols := options.reading.symbols) is not None and os.path.exists(symbols):  # Workers run in other folders.
        options = replace(options, reading=replace(options.reading, symbols=Path(symbols).resolve()))
    with connected(cluster, store.resources) as workers, in_parts(store, workers) as folder:
        return _count_with(workers, folder, names, options, min_count)


def _count_with(
    workers: Workers, store: Store, names: list[Name], options: RunOptions, min_count: Count | Sequence[Count] | None
) -> Added:
    planner = _ClusterPlanner(workers, store, names, options)

    def count(plan: Plan) -> Added:
        cut_off = cut_off_for(store, plan, min_count)
        buffers, by_input = count_on(workers, plan.new_text, plan.settings, options.reading)
        statistics = sum(by_input.values(), Statistics())
        if plan.options.dry_run:
            return plan.report(Added(*statistics), plan.portions(by_input))
        ranges = shuffle(workers, buffers, cut_off, parts_of(store))
        with planner.transaction(plan) as transaction:
            if cut_off:
                require_first_count(transaction)
            portions = plan.portions(by_input, transaction.sources.next_portion_id())
            added = write_on(workers, transaction, ranges, statistics)
            added += add_put_off_units(transaction, plan, portions)
            record_sources(transaction, plan, portions)
            take_out_superseded(transaction, plan, portions)
            record_count(transaction, added, names_in(transaction, plan), cut_off)
        return plan.report(added, portions)

    return planner.until_done(count)


class _ClusterPlanner(Planner):
    def __init__(self, workers: Workers, store: Store, names: list[Name], options: RunOptions) -> None:
        super().__init__(store, names, options, default_settings(names))
        self._workers = workers

    def _list(self) -> list[Input]:
        inputs = super()._list()
        require_within_reach(self._workers, inputs, self._store.path)
        return inputs

    def _recognise(self, inputs: list[Input], known: Known) -> list[Verdict]:
        return recognise_on(self._workers, inputs, known, self._fail)
