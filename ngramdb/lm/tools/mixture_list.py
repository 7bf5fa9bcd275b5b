"""SRILM's list of models to mix, with lines such as `news.arpa.gz -weight 0.7 -order 4`."""

import math
from pathlib import Path
from typing import NamedTuple

from ngramdb.base.errors import InputError
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.settings import FIELD, Name, Permission
from ngramdb.files.blocks import open_blocks
from ngramdb.files.names import display_name


class Component(NamedTuple):
    name: Name
    weight: float
    order: int = MAX_ORDER


def read_mixture_list(name: Name, allow_commands: Permission) -> list[Component]:
    """Reads the list. Its names are files, never commands. If no line has a weight, the weights are equal."""
    components = []
    for block in open_blocks(name, "utf-8", allow_commands=allow_commands):
        for index, fields in enumerate(map(FIELD.findall, block.data.decode().split("\n"))):
            if fields and not fields[0].startswith("##"):
                try:
                    components.append(_parsed(fields))
                except ValueError:
                    raise block.error(index, "a line of the list is FILE -weight W -order N") from None
    if components and all(math.isnan(component.weight) for component in components):
        return [component._replace(weight=1) for component in components]
    if not 0 < sum(component.weight for component in components) < math.inf:
        raise InputError(f"{display_name(name)} must list some models, with a -weight for each or for none")
    return components


def _parsed(fields: list[str]) -> Component:
    options = dict(zip(fields[1::2], fields[2::2], strict=True))
    weight, order = float(options.pop("-weight", "nan")), int(options.pop("-order", MAX_ORDER))
    if options.pop("-type", "ARPA").upper() != "ARPA" or options or weight < 0 or order < 1:
        raise ValueError
    return Component(Path(fields[0]), weight, order)
