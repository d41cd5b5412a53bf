"""A campaign's fit, and the ranking that `plan` and `report` take from it."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from isobole.campaign.measured import COMBINATIONS, MEASURED, Measured
from isobole.campaign.store import Change
from isobole.models.options import Fitting
from isobole.notices import collected
from isobole.ranking.objective import Objective
from isobole.screen.fit import Fit
from isobole.wells.space import Space

_HITS_KEPT = 50


class Ranking:
    def __init__(self, measured: Measured, fitting: Fitting) -> None:
        with collected(passed_on=False):  # The campaign's own advice covers failed plates.
            _ = measured.screen.checked
        self.measured, self.fit = measured, Fit(measured.screen, fitting)

    @cached_property
    def objective(self) -> Objective:
        """Over the samples that have data. Selectivity waits for both a target and a control."""
        objective = self.fit.screen.objective(Objective())
        samples = objective.targets or sorted(self.fit.wells["sample"].unique())
        return replace(objective, targets=samples)

    @cached_property
    def hits(self) -> pl.DataFrame:
        return self.fit.hits(targets=self.objective.targets)

    @property
    def conditions_to_rank(self) -> int:
        """Roughly; 0 until a combination has been measured."""
        paired = self.fit.wells.drop_nulls("drug2")
        treatments = Space.of(paired).treatment_count if len(paired) else 0
        return treatments**2 // 2 * self.fit.wells["sample"].n_unique()

    def record(self, change: Change) -> None:
        """Keep the top of the list, with the state of the data that it is true of."""
        record, plates = self.measured.record, self.measured.plates
        if self.fit.name == record.settings.rounds.model:
            rounds = plates.filter(state=MEASURED, kind=COMBINATIONS)["round"].n_unique()
            top = self.hits.head(_HITS_KEPT)
            if record.settings.rounds.goal == "hits" and self.objective.name == "synergy":
                tally = self.fit.strong_synergies(targets=self.objective.targets)
                top = top.with_columns(**tally._asdict())
            change.add("rankings", state=record.state, rounds=rounds, hits=change.store(top))
