"""Making a command from a verb of the library: its options are the verb's described keywords."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import date, datetime
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

import isobole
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


def with_options(show: Show) -> Show:
    """What Typer calls. This imports the verb, and so the library."""
    has_verb = "run" in inspect.signature(show).parameters
    verb: Any = getattr(isobole, show.__name__) if has_verb else lambda: None
    of_verb, of_show = (dict(inspect.signature(one).parameters) for one in (verb, show))
    own = {name: p for name, p in of_show.items() if name not in ("run", *of_verb)}
    own = {name: p.replace(kind=p.KEYWORD_ONLY) if has_verb else p for name, p in own.items()}
    own |= {"scheduler": _SCHEDULER} if "jobs" in of_verb else {}
    offered = {name: p for name, p in (of_verb | own).items() if described(p)}

    @wraps(show)
    def call(**typed: Any) -> None:
        values = {name: from_typed(offered[name], value) for name, value in typed.items()}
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

    parameters = [_for_typer(p) for p in offered.values()]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in parameters}
    return call


def _for_typer(parameter: inspect.Parameter) -> inspect.Parameter:
    kind, about = described(parameter) or (str, About(""))
    name, default = parameter.name, parameter.default
    text = about.help + (f"  [default: {about.default}]" if about.default else "")
    flags = [CommandLine().flag(name), *(["-o"] if name == "output" else [])]
    if kind is bool and default is not False:
        flags = [f"{flags[0]}/{CommandLine().flag(name, on=False)}"]
    more: dict[str, Any] = {"formats": ["%Y-%m-%d"]} if kind is date else {}
    more |= {"min": 1} if name == "jobs" else {"file_okay": about.metavar != "DIR"}
    if parameter.kind is parameter.KEYWORD_ONLY or name == "output":
        declared = typer.Option(*flags, help=text, metavar=about.metavar, **more)
    else:
        declared = typer.Argument(help=text, metavar=about.metavar)
    kind = list[str] if get_origin(kind) is Mapping else datetime if kind is date else kind
    if default is not parameter.empty and not isinstance(default, int | float | str):
        kind, default = kind | None, None
    return parameter.replace(
        kind=parameter.KEYWORD_ONLY, annotation=Annotated[kind, declared], default=default
    )


def _spare_the_inputs(stack: ExitStack, output: Path, **given: Any) -> None:
    from isobole.api.sources import input_files
    from isobole.io.write import require_writable, sparing

    values = (one for v in given.values() for one in (v if isinstance(v, list) else [v]))
    stack.enter_context(sparing(input_files([one for one in values if isinstance(one, Path)])))
    require_writable(output)
    if output.is_dir():
        require_writable(output / "results.xlsx")
