"""Inputs are recognised on a worker, since that reads them."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ngramdb.base.errors import NgramDBError, OnError, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.cluster.workers import Workers
from ngramdb.sources.recognising import recognise
from ngramdb.sources.records import Known
from ngramdb.sources.verdicts import Verdict
from ngramdb.text.inputs.input import Input


@dataclass
class _Judgement:
    """It travels as one object, so that the verdicts still refer to these very inputs."""

    inputs: list[Input]
    verdicts: list[Verdict] = field(default_factory=list)
    errors: list[tuple[str, NgramDBError]] = field(default_factory=list)


def require_within_reach(workers: Workers, inputs: list[Input], store: Path) -> None:
    """Checks that the workers can read the inputs, and see the store's folder."""
    for input_ in inputs:
        if input_.target is None or input_.is_script:
            kind = "a script" if input_.is_script else "a stream"
            raise RefusedError(
                f"{input_.name} is {kind}, which workers cannot read; save its text in a file that they see"
            )
    on_disk = [input_.target.text for input_ in inputs[:1] + inputs[-1:] if input_.target and not input_.target.url]
    workers.require_shared(store if store.is_dir() else store.parent, on_disk)


def recognise_on(workers: Workers, inputs: list[Input], known: Known, on_error: OnError) -> list[Verdict]:
    portions = [portion for source in known.sources.values() for portion in source.portions]
    portable = Known(known.places, partial(list, portions), known.has_expired)
    task = workers.submit(judge, inputs=inputs, known=portable, resources=workers.for_a_task)
    (judgement,) = workers.gather("recognising", [task])
    for name, error in judgement.errors:
        on_error(name, error)
    ours = dict(zip(judgement.inputs, inputs, strict=True))
    return [replace(verdict, input=ours.get(verdict.input, verdict.input)) for verdict in judgement.verdicts]


def judge(inputs: list[Input], known: Known, resources: Resources) -> _Judgement:
    judgement = _Judgement(inputs)
    verdicts = recognise(inputs, known, lambda name, error: judgement.errors.append((name, error)), resources)
    judgement.verdicts = [replace(verdict, content=None) for verdict in verdicts]
    return judgement
