"""Inputs are recognised on a worker, since that reads them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from ngramdb.base.errors import NgramDBError, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Reading
from ngramdb.cluster.workers import Workers
from ngramdb.sources.recognising import Verdict, recognise
from ngramdb.sources.records import Known
from ngramdb.text.inputs import Input, file_chunks, table_chunks


@dataclass
class _Judgement:
    """It travels as one object, so that the verdicts still refer to these very inputs."""

    inputs: list[Input]
    verdicts: list[Verdict] = field(default_factory=list)
    errors: list[tuple[str, NgramDBError]] = field(default_factory=list)


def for_workers(given: Input, reading: Reading) -> Input:
    """The same input, for a process in another folder on another machine."""
    if given.full_name is None or given.is_script:
        kind = "a script" if given.is_script else "a stream"
        raise RefusedError(f"{given.name} is {kind}, which workers cannot read; save its text in a file that they see")
    return replace(given, chunks=partial(table_chunks if given.is_table else file_chunks, given.full_name, reading))


def recognise_on(
    workers: Workers,
    reading: Reading,
    inputs: list[Input],
    known: Known,
    on_error: Callable[[str, NgramDBError], None],
    resources: Resources,
    *,
    may_replace: bool,
) -> list[Verdict]:
    """As `recognise`."""
    portions = [portion for source in known.sources.values() for portion in source.portions]
    task = workers.submit(
        judge,
        inputs=[for_workers(given, reading) for given in inputs],
        known=Known(known.places, partial(list, portions), known.has_expired),
        resources=workers.for_a_task,
        may_replace=may_replace,
    )
    (judgement,) = workers.gather("recognising", [task])
    for name, error in judgement.errors:
        on_error(name, error)
    ours = dict(zip(judgement.inputs, inputs, strict=True))
    return [replace(verdict, input=ours[verdict.input]) for verdict in judgement.verdicts]


def judge(inputs: list[Input], known: Known, resources: Resources, may_replace: bool) -> _Judgement:
    judgement = _Judgement(inputs)
    verdicts = recognise(inputs, known, lambda *own: judgement.errors.append(own), resources, may_replace=may_replace)
    judgement.verdicts = [replace(verdict, content=None) for verdict in verdicts]
    return judgement
