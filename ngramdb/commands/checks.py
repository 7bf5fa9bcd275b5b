"""What holds for every command: no flag and no file extension is accepted and then ignored."""

from copy import copy
from typing import Any

from typer import BadParameter, Context

from ngramdb.files.formats import format_by_name


def refuse_repeats(command: Any, context: Context, arguments: list[str]) -> None:
    """Click would keep only the last value of a flag."""
    parser, single = command.make_parser(context), {}
    for option in command.params:
        if option.param_type_name == "option" and not option.multiple:
            (collecting := copy(option)).multiple = True
            collecting.add_to_parser(parser, context)
            single[option.name] = option
    for name, values in parser.parse_args(list(arguments))[0].items():
        if name in single and isinstance(values, list) and len(set(values)) > 1:
            flags = "/".join([*single[name].opts, *single[name].secondary_opts])
            raise BadParameter(f"{flags} is given more than once, with different values", context)


def refuse_if_given(context: Context, reason: str, *names: str) -> None:
    """For parameters that would have no effect. A default, or an environment variable, is no fault."""
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in names and source and source.name == "COMMANDLINE":
            raise BadParameter(f"{option.opts[-1]} {reason}")


def follow_the_output_name(parameters: dict[str, Any]) -> None:
    """For the commands that write rows or lines. Those with a `--format` have more to choose from."""
    if "output" in parameters and not (
        {"model_format", "count_format"} & parameters.keys() or parameters.get("as_json")
    ):
        by_suffix = {".json": "json"} if "as_json" in parameters else {}
        if format_by_name(parameters["output"], by_suffix, "text") == "json":
            parameters["as_json"] = True
