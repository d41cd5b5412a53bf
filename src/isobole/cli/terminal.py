"""Notices, progress bars and tables on the terminal."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

import click

from isobole.numerics.tasks import progress_listener

if TYPE_CHECKING:
    import polars as pl
    from rich.progress import Progress, TaskID


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(label + record.getMessage(), file=sys.stderr)


@contextmanager
def reporting_to_terminal() -> Iterator[None]:
    """Send the library's notices, and its progress if someone is watching, to standard error."""
    logger, handler = logging.getLogger("isobole"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    with ExitStack() as stack:
        stack.callback(logger.removeHandler, handler)
        if sys.stderr.isatty():
            stack.enter_context(_progress_bars())
        yield


@contextmanager
def _progress_bars() -> Iterator[None]:
    bars: dict[tuple[int, str], TaskID] = {}
    lock = threading.Lock()

    @cache
    def display() -> "Progress":
        from rich.console import Console
        from rich.progress import Progress

        return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)

    def show(description: str, done: int, total: int) -> None:
        from rich.markup import escape

        key = threading.get_ident(), description
        with lock:
            progress = display()
            if key not in bars:
                bars[key] = progress.add_task(escape(description))
                progress.start()
            progress.update(bars[key], completed=done, total=total)
            if done == total:
                progress.remove_task(bars.pop(key))
            if not bars:
                progress.stop()

    token = progress_listener.set(show)
    try:
        yield
    finally:
        progress_listener.reset(token)
        if bars:
            display().stop()


def show_table(table: "pl.DataFrame", title: str) -> None:
    """Print a short table. Numbers are rounded for display only."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name, kind in table.schema.items():
        shown.add_column(Text(name), justify="right" if kind.is_numeric() else "left")
    for row in table.iter_rows():
        shown.add_row(*(Text(_cell(value)) for value in row))
    click.echo(title)
    Console(width=None if sys.stdout.isatty() else 200).print(shown)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 999.5 else f"{value:.0f}"
    return "" if value is None else str(value)
