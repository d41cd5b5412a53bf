"""The command: parse options, call the library, print.

Only the command that is run imports the library, so that `--help` stays quick.
"""

import os
import sys
from typing import Annotated

import typer

from isobole.cli.terminal import reporting_to_terminal

from isobole.cli import app, screens, campaign  # noqa: F401  # isort: skip
from isobole.cli.commands import SHOWS, with_options
from isobole.cli.interrupts import prompt_interrupts
from isobole.errors import InputError, Question
from isobole.remedies import CommandLine, spelled_for


def application(only: str | None = None) -> typer.Typer:
    """With `only`, the other commands have their names and summaries, but no options."""
    program = typer.Typer(
        callback=_start,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, show in SHOWS.items():
        function = with_options(show) if only in (None, name) else lambda: None
        program.command(name, help=show.__doc__)(function)
    return program


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"isobole {version('isobole')}")
        raise typer.Exit


def _start(
    context: typer.Context,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Drug-combination screens, from plate reads to ranked hits and the next plates."""
    context.with_resource(reporting_to_terminal())


def main() -> None:
    """Run the command. A user's mistake ends with a message and status 2."""
    # Work is shared between cores by task; BLAS's threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with spelled_for(CommandLine()):
        try:
            with prompt_interrupts():
                asked = next((word for word in sys.argv[1:] if not word.startswith("-")), "")
                application(asked)(prog_name="isobole")
        except InputError as error:
            label = "Question" if isinstance(error, Question) else "Error"
            typer.echo(f"{label}: {error}", err=True)
            sys.exit(2)
