"""What holds for every command: no flag and no file extension is accepted and then ignored."""

from copy import copy
from typing import Any

from typer import BadParameter, Context

from ngramdb.files.formats import format_by_name


def refuse_repeats(command: Any, context: Context, arguments: list[str]) -> None:
    """Refuses a flag that is given twice with different values. Typer would keep only the last."""
    parser, single = command.make_parser(context), {}
    for option in command.params:
        if option.param_type_name == "option" and not option.multiple:
            collecting = copy(option)
            collecting.multiple = True
            collecting.add_to_parser(parser, context)
            single[option.name] = option
    for name, values in parser.parse_args(list(arguments))[0].items():
        if name in single and isinstance(values, list) and len(set(values)) > 1:
            flags = "/".join([*single[name].opts, *single[name].secondary_opts])
            raise BadParameter(f"{flags} is given more than once, with different values", context)


def refuse_if_given(context: Context, reason: str, *names: str) -> None:
    """Refuses the named options if they were typed. A default, or an environment variable, is no fault."""
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in names and source and source.name == "COMMANDLINE":
            raise BadParameter(f"{option.opts[-1]} {reason}")


def follow_the_output_name(parameters: dict[str, Any]) -> None:
    """Turns on --json for `-o x.json`, and refuses other formats' suffixes. Commands with --format do it themselves."""
    has_format_flag = "model_format" in parameters or "count_format" in parameters
    if "output" not in parameters or has_format_flag or parameters.get("as_json"):
        return
    by_suffix = {".json": "json"} if "as_json" in parameters else {}
    if format_by_name(parameters["output"], by_suffix, "text") == "json":
        parameters["as_json"] = True
