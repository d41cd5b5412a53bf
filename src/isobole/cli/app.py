"""The command that starts the web app."""

from pathlib import Path
from typing import Annotated

from click import echo

from isobole.cli.commands import command
from isobole.options import About


@command
def app(
    folder: Annotated[
        Path | None, About("Where its files are kept.", "FOLDER", "isobole, in your documents")
    ] = None,
    *,
    port: Annotated[int | None, About("The port.", "N", "8471, or any that is free")] = None,
    no_browser: Annotated[bool, About("Only print the address.")] = False,
) -> None:
    """Open isobole in your browser, to work without commands.

    It serves only this computer, until you press Ctrl-C.
    """
    from isobole.app.serving import serve

    def announce(address: str) -> None:
        echo(address)
        echo("isobole is at that address. Leave this window open; Ctrl-C stops it.", err=True)

    serve(folder, port, browser=not no_browser, announce=announce)
