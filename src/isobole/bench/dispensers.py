"""Dispensers by name."""

from collections.abc import Callable
from pathlib import Path

from isobole.bench.d300e import D300e
from isobole.bench.echo import Echo
from isobole.bench.hand import Hand
from isobole.bench.idot import Idot
from isobole.bench.protocol import Dispenser, Reports
from isobole.bench.setup import Setup
from isobole.errors import InputError

DISPENSERS: dict[str, Callable[[Setup], Dispenser]] = {
    "echo": Echo,
    "d300e": D300e,
    "idot": Idot,
    "hand": Hand,
}


def dispenser_of(setup: Setup) -> Dispenser:
    dispenser = DISPENSERS[setup.dispenser.kind](setup)
    if setup.plate.wells not in dispenser.formats:
        raise InputError(
            f"Plates of {setup.plate.wells} wells cannot be planned for {dispenser.title}. In the "
            f"settings, set wells to {' or '.join(map(str, dispenser.formats))}.",
            kind="labware",
        )
    return dispenser


def reader_of(path: Path) -> Reports | None:
    """Of whichever instrument made this report: a campaign may have changed its dispenser."""
    readers = (made(Setup()).reports for made in DISPENSERS.values())
    return next((reader for reader in readers if reader and reader.is_report(path)), None)
