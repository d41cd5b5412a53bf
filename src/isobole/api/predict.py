"""`predict`: what conditions would read if they were measured; `fit`: the draws behind that."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from isobole.api.campaign_defaults import own_model
from isobole.api.learning import requested, wells_to_fit
from isobole.io.read import FilePath, Source
from isobole.models.protocol import Draws, Model, Posterior
from isobole.models.registry import fit_model, named_model
from isobole.models.summaries import predictions
from isobole.numerics.tasks import Jobs
from isobole.wells.connections import with_gaps_noted
from isobole.wells.schema import Frame
from isobole.wells.space import Space


@dataclass(frozen=True, repr=False)
class Fit:
    """A model fitted to a screen."""

    name: str
    wells: pl.DataFrame
    posterior: Posterior

    def predict(self, at: Frame | FilePath, *, jobs: Jobs = None) -> pl.DataFrame:
        """See `isobole.predict`."""
        return self._predicted(*requested(at, self.wells), jobs)

    def draws(self, at: Frame | FilePath) -> Draws:
        """Posterior draws: a row for each row of `at`."""
        _, table = requested(at, self.wells)
        return self.posterior.draws(Space.of(self.wells, table).encode(table))

    def _predicted(self, given: pl.DataFrame, table: pl.DataFrame, jobs: Jobs) -> pl.DataFrame:
        conditions = Space.of(self.wells, table).encode(table)
        predicted = given.with_columns(predictions(self.posterior, conditions, jobs=jobs))
        return with_gaps_noted(predicted, self.wells)

    def __repr__(self) -> str:
        diagnostics = getattr(self.posterior, "diagnostics", None)
        return f"The {self.name} model on {len(self.wells):,} rows. {diagnostics or ''}".strip()


def fit(
    measured: Source,
    *,
    model: str | Model | None = None,
    preset: str | None = None,
    start: Fit | None = None,
    keep_plates: Collection[str] = (),
    seed: int = 0,
    jobs: Jobs = None,
) -> Fit:
    """Fit once, to predict many times. `start`, the previous round's fit, shortens the warm-up."""
    model = own_model(measured, model, preset)
    return _fitted(wells_to_fit(measured, keep_plates), model, preset, start, seed, jobs)


def predict(
    measured: Source,
    *,
    at: Frame | FilePath,
    model: str | Model | None = None,
    preset: str | None = None,
    keep_plates: Collection[str] = (),
    seed: int = 0,
    jobs: Jobs = None,
) -> pl.DataFrame:
    """The rows of `at`, in order, with `predicted`, `lower` and `upper` (90%, for one new well).

    With doses there is also `synergy`, in points, and its own 90% interval.
    """
    wells = wells_to_fit(measured, keep_plates)
    given, table = requested(at, wells)
    model = own_model(measured, model, preset)
    return _fitted(wells, model, preset, None, seed, jobs)._predicted(given, table, jobs)


def _fitted(
    wells: pl.DataFrame,
    model: str | Model | None,
    preset: str | None,
    start: Fit | None,
    seed: int,
    jobs: Jobs,
) -> Fit:
    name, chosen = named_model(model, wells, preset=preset)
    earlier = start.posterior if start else None
    return Fit(name, wells, fit_model(chosen, wells, seed=seed, jobs=jobs, start=earlier))
