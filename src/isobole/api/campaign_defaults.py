"""What a campaign already says, for the commands that are given its folder in place of files."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import polars as pl

from isobole.api.sources import is_campaign, opened
from isobole.campaign.record import CONTROL, SAMPLE_ROLE, TARGET
from isobole.errors import NoRowsError
from isobole.io.options import as_list, several
from isobole.io.read import FilePath, Source, read_conditions
from isobole.wells.names import fold
from isobole.wells.schema import CONDITION, TREATED, Frame

M = TypeVar("M")


def own_ranking(source: Source | None, by: str | None, controls: Sequence[str]) -> str | None:
    """By default the first campaign's `rank_by`. Naming controls asks for selectivity."""
    if by or controls or not (folders := _campaigns_in(source)):
        return by
    return opened(folders[0]).record.settings.rounds.ranking


def own_model(source: Source | None, model: M, preset: str | None) -> M | str:
    """By default the first campaign's `model`, so that every command agrees with its report."""
    if model or preset or not (folders := _campaigns_in(source)):
        return model
    return opened(folders[0]).record.settings.rounds.model


def with_own_pending(
    source: Source | None, pending: Frame | FilePath | None
) -> Frame | FilePath | None:
    """`pending`, and the conditions on plates that the campaigns have planned but not read."""
    planned = (opened(folder).pending.filter(role=TREATED) for folder in _campaigns_in(source))
    tables = [wells.select(*CONDITION, "unit1", "unit2") for wells in planned if len(wells)]
    if tables and pending is not None:
        with suppress(NoRowsError):
            tables.append(read_conditions(pending))
    return pl.concat(tables, how="diagonal_relaxed") if tables else pending


def with_own_roles(
    wells: pl.DataFrame, targets: Sequence[str] = (), controls: Sequence[str] = ()
) -> tuple[list[str], list[str]]:
    """The targets and controls, each by default those that a campaign's wells mark as such."""
    targets, controls = several(targets), several(controls)
    if SAMPLE_ROLE not in wells.columns:
        return targets, controls
    named = set(map(fold, [*targets, *controls]))

    def marked(role: str) -> list[str]:
        samples = wells.filter(pl.col(SAMPLE_ROLE) == role)["sample"].unique().sort()
        return [name for name in samples if fold(name) not in named]

    targets = targets or marked(TARGET)
    return targets, controls or (marked(CONTROL) if targets else [])


def _campaigns_in(source: Source | None) -> list[FilePath]:
    return [one for one in as_list(source) if is_campaign(one)]
