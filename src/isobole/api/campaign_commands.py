"""A function for each command of a campaign. The options are those of `Campaign`'s methods."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from isobole.api.campaign import Campaign, Names, Outcome
from isobole.api.campaign_inputs import Files
from isobole.campaign.progress import Status
from isobole.io.options import FilePath

if TYPE_CHECKING:
    from isobole.campaign.planning import Plan
    from isobole.campaign.potency import Potency

init = Campaign.init


def plan(folder: FilePath, **options: Any) -> "Plan":
    return Campaign(folder).plan(**options)


def add(folder: FilePath, files: Files = (), **options: Any) -> Outcome:
    return Campaign(folder).add(files, **options)


def exclude(folder: FilePath, **options: Any) -> Outcome:
    return Campaign(folder).exclude(**options)


def undo(folder: FilePath, change: int) -> Outcome:
    return Campaign(folder).undo(change)


def cancel(folder: FilePath, plates: Names = (), **options: Any) -> Outcome:
    return Campaign(folder).cancel(plates, **options)


def amend(folder: FilePath, plate: str, **options: Any) -> Outcome:
    return Campaign(folder).amend(plate, **options)


def retire(folder: FilePath, **options: Any) -> Outcome:
    return Campaign(folder).retire(**options)


def status(folder: FilePath) -> Status:
    return Campaign(folder).status()


def doses(folder: FilePath) -> "Potency":
    return Campaign(folder).doses()


def report(folder: FilePath, output: FilePath | None = None, **options: Any) -> Path:
    return Campaign(folder).report(output, **options)
