"""Opening what a user gives, be it a frame, files or a campaign's folder, as a `Screen`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import polars as pl

from isobole.api.sources import FILES, opened_campaign
from isobole.campaign.store import is_campaign
from isobole.errors import InputError
from isobole.io import read
from isobole.io.options import as_list
from isobole.io.read import read_source
from isobole.notices import collected, tell
from isobole.options import verb
from isobole.screen.leaving_out import leave_out
from isobole.screen.options import ScreenOptions
from isobole.screen.screen import Screen

Source = Annotated[read.Source | Screen, FILES]


@dataclass(frozen=True, kw_only=True)
class Opening(ScreenOptions):
    """The options of every verb that takes a screen."""

    def screen(self, source: Source) -> Screen:
        if isinstance(source, Screen):
            if any(_is_set(value, getattr(Opening(), name)) for name, value in vars(self).items()):
                raise InputError("This screen is open already. Give these options to open_screen.")
            for notice in source.notices:
                tell(notice)
            return source
        with collected() as notices:
            screen = self._read(as_list(source))
            if self.leave_out is not None:
                screen = _without(screen, self.leave_out)
        return replace(screen, options=self, notices=notices)

    def _read(self, given: list[Any]) -> Screen:
        """Of several campaigns, the first gives the defaults, and all give their pending wells."""
        campaigns = {n: opened_campaign(one) for n, one in enumerate(given) if is_campaign(one)}
        tables: Any = [
            campaigns[n].table() if n in campaigns else one for n, one in enumerate(given)
        ]
        screens = [campaign.screen for campaign in campaigns.values()]
        if len(given) == len(screens) == 1:
            return screens[0]
        wells, reading = read_source(tables, **self.for_reading)
        if not screens:
            return Screen(wells, reading)
        pending = pl.concat(screen.pending for screen in screens if screen.pending is not None)
        return replace(
            screens[0], wells=wells, reading=reading, pending=pending, cache=None, expected=None
        )


def _is_set(value: Any, default: Any) -> bool:
    """A frame cannot be asked whether it equals the default."""
    return hasattr(value, "columns") or value != default


def _without(screen: Screen, rules: Any) -> Screen:
    wells, entries = leave_out(screen.wells, rules)
    return replace(
        screen, wells=wells, expected=None, history=lambda: [*screen.history(), *entries]
    )


@verb
def open_screen(source: Source, *, opening: Opening) -> Screen:
    """Read a frame, files or a campaign once, to give to any number of verbs."""
    return opening.screen(source)


@verb
def read_measured(source: Source, *, opening: Opening) -> pl.DataFrame:
    """A table of wells or, where there is a `value` and no dose, of one number a pair."""
    return opening.screen(source).wells


@verb
def read_wells(source: Source, *, opening: Opening) -> pl.DataFrame:
    """The table of wells in a frame, a file, a folder, a campaign or several of them."""
    return opening.screen(source).require_doses().wells
