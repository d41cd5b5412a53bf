"""Starting the server for one workspace, on this machine's loopback address alone."""

import logging
import secrets
import socket
import tempfile
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from threading import Thread

from waitress import create_server

from isobole.app.guards import HOST, MOST_UPLOAD_BYTES
from isobole.app.jobs import Jobs
from isobole.app.site import make_site
from isobole.app.workspace import Workspace
from isobole.errors import InputError
from isobole.remedies import Option

_USUAL_PORT = 8471
_THREADS = 12


def serve(
    folder: Path | None, port: int | None, *, browser: bool, announce: Callable[[str], None]
) -> None:
    """Serve until interrupted. `announce` is given the address, once it answers."""
    workspace = Workspace.at(folder)
    with workspace.held(), _listening(port) as listener, closing(Jobs(workspace)) as jobs:
        tempfile.tempdir = str(workspace.scratch)  # Large uploads wait there.
        logging.getLogger("isobole").disabled = True  # The pages show the notices.
        logging.getLogger("waitress.queue").disabled = True
        token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        server = create_server(
            make_site(workspace, jobs, token, port),
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=MOST_UPLOAD_BYTES,
        )
        workspace.record_address(f"http://{HOST}:{port}/")
        jobs.start()
        announce(address := f"http://{HOST}:{port}/?token={token}")
        if browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run()


def _listening(port: int | None) -> socket.socket:
    """The same port each time keeps bookmarks good. If it is taken, any will do."""
    try:
        return socket.create_server((HOST, _USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listening(0)
        reason = getattr(error, "strerror", "a port is a number up to 65535")
        raise InputError(
            f"Port {port} cannot be used ({reason}). Give another ", Option("port"), ", or none."
        ) from None
