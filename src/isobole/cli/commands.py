"""Making a command from a verb of the library: its options are the verb's described keywords."""

import inspect
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import date
from functools import partial
from glob import glob
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import click

import isobole
from isobole.loading import collector_paused, defer_numpys_tools
from isobole.notices import collected
from isobole.options import About, described, from_typed
from isobole.remedies import CommandLine

Run = partial[Any]
"""The verb, with the user's options filled in."""
Show = Callable[..., None]
"""Takes a `Run`, and what else it names: options of its own, or the values of the verb's.

One that takes no `Run` is a command with no verb.
"""

SHOWS: dict[str, Show] = {}

OutputTable = Annotated[Path, About("A .csv, .xlsx or .parquet file.", "TABLE")]
OutputFolder = Annotated[Path, About("The folder for the results.", "DIR")]

_DATE = click.DateTime(["%Y-%m-%d"])
_METAVARS = {int: "N", float: "NUMBER"}
_SCHEDULER = inspect.Parameter(
    "scheduler",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[str | None, About("Run on the Dask cluster at this address.", "ADDRESS")],
)


def command(show: Show) -> Show:
    """Register the command for the library's verb of the same name."""
    SHOWS[show.__name__.replace("_", "-")] = show
    return show


def summary(show: Show) -> str:
    return inspect.cleandoc(show.__doc__ or "").partition("\n")[0]


def with_options(show: Show) -> click.Command:
    """This imports the verb, and so the library."""
    has_verb = "run" in inspect.signature(show).parameters
    verb: Any = _verb(show.__name__) if has_verb else lambda: None
    of_verb, of_show = (dict(inspect.signature(one).parameters) for one in (verb, show))
    own = {name: p for name, p in of_show.items() if name not in ("run", *of_verb)}
    own = {name: p.replace(kind=p.KEYWORD_ONLY) if has_verb else p for name, p in own.items()}
    own |= {"scheduler": _SCHEDULER} if "jobs" in of_verb else {}
    offered = {name: p for name, p in (of_verb | own).items() if described(p)}

    def call(**typed: Any) -> None:
        values = {name: from_typed(offered[name], _expanded(one)) for name, one in typed.items()}
        given = {name: value for name, value in values.items() if value is not None}
        with ExitStack() as stack:
            if "output" in given:
                _spare_the_inputs(stack, **given)
            if "scheduler" in given:
                from isobole.numerics.cluster import cluster_executor

                given["jobs"] = stack.enter_context(cluster_executor(given["scheduler"]))
            run = partial(verb, **{name: given[name] for name in given if name in of_verb})
            with collected() as notices:
                show(*[run] * has_verb, **{n: values[n] for n in values if n in of_show})
            if "output" in given:
                from isobole.io.write import write_reading

                write_reading(notices, given["output"])

    parameters = list(map(_for_click, offered.values()))
    return click.Command(show.__name__, callback=call, params=parameters, help=show.__doc__)


def _verb(name: str) -> Any:
    with collector_paused():
        defer_numpys_tools()
        return getattr(isobole, name)


def _for_click(parameter: inspect.Parameter) -> click.Parameter:
    kind, about = described(parameter) or (str, About(""))
    name, default = parameter.name, parameter.default
    is_many = get_origin(kind) in (list, Mapping)
    kind = get_args(kind)[0] if is_many else kind
    special = {Path: click.Path(file_okay=about.metavar != "DIR", path_type=Path), date: _DATE}
    declared: dict[str, Any] = {
        "type": click.IntRange(1) if name == "jobs" else special.get(kind, kind),
        "metavar": about.metavar or _METAVARS.get(kind),
        "help": about.help + (f"  [default: {about.default}]" if about.default else ""),
        "required": default is parameter.empty,
    }
    has_default = isinstance(default, int | float | str)
    declared |= {"default": default} if has_default else {}
    if parameter.kind is not parameter.KEYWORD_ONLY and name != "output":
        return click.Argument([name], nargs=-1 if is_many else 1, **declared)
    flag = CommandLine().flag(name)
    if kind is bool and default is not False:
        flag += f"/{CommandLine().flag(name, on=False)}"
        declared.setdefault("default", None)
    flags = [name, flag, *(["-o"] if name == "output" else [])]
    declared |= {"is_flag": True} if kind is bool else {"multiple": is_many}
    return click.Option(
        flags, show_default=has_default and default != "" and kind is not bool, **declared
    )


def _expanded(typed: Any) -> Any:
    """Windows's shells leave `~` and `*.csv` to the program. A file's own name is no pattern."""
    if isinstance(typed, tuple):
        return [path for one in map(_expanded, typed) for path in _matching(one)]
    return typed.expanduser() if isinstance(typed, Path) and typed.parts[:1] == ("~",) else typed


def _matching(one: Any) -> list[Any]:
    if not isinstance(one, Path) or os.path.lexists(one):
        return [one]
    pattern = str(one).replace("[", "[[]")  # Readers put brackets in names.
    return sorted(map(Path, glob(pattern))) or [one]  # noqa: PTH207


def _spare_the_inputs(stack: ExitStack, output: Path, **given: Any) -> None:
    from isobole.api.sources import input_files
    from isobole.io.write import require_writable, sparing

    values = (one for v in given.values() for one in (v if isinstance(v, list) else [v]))
    stack.enter_context(sparing(input_files([one for one in values if isinstance(one, Path)])))
    require_writable(output)
    if output.is_dir():
        require_writable(output / "results.xlsx")
