"""The command: parse options, call the library, print.

Only the command that is run imports the library.
"""

import atexit
import gc
import json
import sys
from pathlib import Path

import click

from isobole.cli import app, screens, campaign  # noqa: F401  # isort: skip
from isobole.cli.commands import SHOWS, summary, with_options
from isobole.cli.interrupts import INTERRUPTED, prompt_interrupts
from isobole.cli.terminal import reporting_to_terminal
from isobole.errors import InputError, Question
from isobole.loading import prepare_libraries
from isobole.remedies import CommandLine, spelled_for

HELP = Path(__file__).with_name("help.json")
"""Each command's help, from `scripts/write_reference.py`. Working it out needs the library."""

_HELP_FLAGS = ["-h", "--help"]
_ABOUT = "Drug-combination screens, from plate reads to ranked hits and the next plates."


def application(only: str | None = None) -> click.Group:
    """With `only`, the other commands have their names and summaries, but no options."""
    settings = {"help_option_names": _HELP_FLAGS, "max_content_width": 100}
    program = _Program("isobole", help=_ABOUT, context_settings=settings)
    for name, show in SHOWS.items():
        command = with_options(show) if only in (None, name) else click.Command(name)
        command.short_help = summary(show)
        program.add_command(command, name)
    return click.version_option(package_name="isobole", message="isobole %(version)s")(program)


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of a user's work, not of the alphabet."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would call it a failure.
            ctx.exit(INTERRUPTED)


def main() -> None:
    """Run the command. A user's mistake ends with a message and status 2."""
    if len(sys.argv) == 3 and sys.argv[1] in SHOWS and sys.argv[2] in _HELP_FLAGS:
        click.echo(json.loads(HELP.read_bytes())[sys.argv[1]])
        sys.exit(0)
    prepare_libraries(sys.argv[1:])
    atexit.register(gc.freeze)  # Spares the collections at the process's end.
    with spelled_for(CommandLine()):
        try:
            with prompt_interrupts(), reporting_to_terminal():
                asked = next((word for word in sys.argv[1:] if not word.startswith("-")), "")
                application(asked)(prog_name="isobole", windows_expand_args=False)
        except InputError as error:
            label = "Question" if isinstance(error, Question) else "Error"
            click.echo(f"{label}: {error}", err=True)
            sys.exit(2)
