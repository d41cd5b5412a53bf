"""Notices, progress bars and tables on the terminal."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import accumulate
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
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else 200)
    cells = {column.name: list(map(_cell, column)) for column in table}
    widths = {
        name: max(map(cell_len, " ".join([name, *own]).split()), default=1)
        for name, own in cells.items()
    }
    # A name or a number that is cut short could be misread, so whole columns give way.
    ends = accumulate(width + 2 for width in widths.values())
    kept = [name for name, end in zip(cells, ends, strict=True) if end <= console.width]
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in kept:
        is_number, is_prose = table[name].dtype.is_numeric(), any(" " in c for c in cells[name])
        shown.add_column(
            Text(name),
            justify="right" if is_number else "left",
            no_wrap=not is_prose,
            overflow="fold",
        )
    for row in zip(*(cells[name] for name in kept), strict=True):
        shown.add_row(*map(Text, row))
    click.echo(title)
    console.print(shown)
    if hidden := list(cells)[len(kept) :]:
        click.echo(f"A wider window would also show: {', '.join(hidden)}.")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 999.5 else f"{value:.0f}"
    return "" if value is None else str(value)
