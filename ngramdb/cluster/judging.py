"""Inputs are recognised on a worker, since that reads them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from ngramdb.base.errors import NgramDBError, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.cluster.workers import Workers
from ngramdb.sources.recognising import Verdict, recognise
from ngramdb.sources.records import Known
from ngramdb.text.inputs.input import Input


@dataclass
class _Judgement:
    """It travels as one object, so that the verdicts still refer to these very inputs."""

    inputs: list[Input]
    verdicts: list[Verdict] = field(default_factory=list)
    errors: list[tuple[str, NgramDBError]] = field(default_factory=list)


def require_readable_by_workers(given: Input) -> None:
    if given.target is None or given.is_script:
        kind = "a script" if given.is_script else "a stream"
        raise RefusedError(f"{given.name} is {kind}, which workers cannot read; save its text in a file that they see")


def recognise_on(
    workers: Workers,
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
        inputs=inputs,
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
