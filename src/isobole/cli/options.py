"""Options that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Tables or plate reads.")]
OutputTable = Annotated[
    Path, typer.Option("--output", "-o", metavar="TABLE", help="A .csv, .xlsx or .parquet file.")
]
OutputFolder = Annotated[
    Path,
    typer.Option(
        "--output", "-o", metavar="DIR", file_okay=False, help="The folder for the results."
    ),
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Threads to use.  [default: every core]")]
Preset = Annotated[
    str | None, typer.Option(metavar="paper", help="Use the published model and settings.")
]

_SCHEDULER = inspect.Parameter(
    "scheduler",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    ],
)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show each dataclass parameter of `command` to Typer as its fields, one option each.

    A command that has `jobs` also gets `--scheduler`, and then an executor as its `jobs`. One that
    has an `output` cannot write over the files that it was given.
    """
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if dataclasses.is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def regrouped(**options: Any) -> None:
        with ExitStack() as stack:
            if "output" in options:
                stack.enter_context(_inputs_spared(**options))
            if address := options.pop("scheduler", None):
                from isobole.numerics.cluster import cluster_executor

                options["jobs"] = stack.enter_context(cluster_executor(address))
            for name, group in groups.items():
                options[name] = group(**{field: options.pop(field) for field in fields[name]})
            command(**options)

    plain = [parameter for name, parameter in own.items() if name not in groups]
    plain += [_SCHEDULER] if "jobs" in own else []
    grouped = [parameter for group in fields.values() for parameter in group.values()]
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in plain + grouped]
    regrouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    regrouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return regrouped


@contextmanager
def _inputs_spared(output: Path, **options: Any) -> Iterator[None]:
    from isobole.api.sources import input_files
    from isobole.io.write import refuse_if_spared, sparing

    values = (one for v in options.values() for one in (v if isinstance(v, list) else [v]))
    with sparing(input_files([one for one in values if isinstance(one, Path)])):
        refuse_if_spared(output)
        yield
