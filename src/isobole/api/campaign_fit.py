"""One fit to a campaign's wells, and what `plan` and `report` take from it."""

from functools import cached_property

import polars as pl

from isobole.api.campaign_defaults import with_own_roles
from isobole.api.learning import split_off_bad
from isobole.campaign.measured import COMBINATIONS, MEASURED, WELL_COLUMNS, Measured
from isobole.campaign.record import SAMPLE_ROLE
from isobole.campaign.store import Change
from isobole.models.protocol import Model, Posterior
from isobole.models.registry import fit_model, named_model
from isobole.models.summaries import predictions
from isobole.numerics.tasks import Jobs
from isobole.ranking.hits import rank_hits
from isobole.ranking.objective import Objective
from isobole.wells.space import Space

_HITS_KEPT = 50


class CampaignFit:
    """Fitted on first use, to the wells as they are then, and never stored."""

    def __init__(
        self, measured: Measured, model: str | Model | None, seed: int, jobs: Jobs
    ) -> None:
        self.measured, self._seed, self._jobs = measured, seed, jobs
        self._settings = measured.record.settings.rounds
        self.wells = measured.usable.select(*WELL_COLUMNS, SAMPLE_ROLE)
        self.name, self._model = named_model(model or self._settings.model, self.wells)

    @cached_property
    def _sound_and_bad(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        return split_off_bad(self.wells)

    @cached_property
    def posterior(self) -> Posterior:
        return fit_model(self._model, self._sound_and_bad[0], seed=self._seed, jobs=self._jobs)

    @cached_property
    def objective(self) -> Objective:
        """Over the samples that have data. Selectivity waits for both a target and a control."""
        targets, controls = with_own_roles(self.wells)
        targets = targets or sorted(self.wells["sample"].unique())
        return Objective(self._settings.ranking, targets, controls)

    def predict(self, conditions: pl.DataFrame) -> pl.DataFrame:
        encoded = Space.of(self.wells, conditions).encode(conditions)
        return predictions(self.posterior, encoded, jobs=self._jobs)

    @cached_property
    def hits(self) -> pl.DataFrame:
        space = Space.of(self.wells)
        sound, bad = map(space.encode, self._sound_and_bad)
        return rank_hits(self.posterior, sound, self.objective, distrusted=bad, jobs=self._jobs)

    @property
    def conditions_to_rank(self) -> int:
        """Roughly; 0 until a combination has been measured."""
        paired = self.wells.drop_nulls("drug2")
        treatments = Space.of(paired).treatment_count if len(paired) else 0
        return treatments**2 // 2 * self.wells["sample"].n_unique()

    def record_ranking(self, change: Change) -> None:
        """Keep the top of the list, with the state of the data that it is true of."""
        record = self.measured.record
        if self.name == self._settings.model:
            rounds = self.measured.plates.filter(state=MEASURED, kind=COMBINATIONS)[
                "round"
            ].n_unique()
            top = change.store(self.hits.head(_HITS_KEPT))
            change.add("rankings", state=record.state, rounds=rounds, hits=top)
