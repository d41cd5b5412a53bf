"""`Fit`: a model fitted to a screen, and what it predicts, ranks and recommends."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, cast

import numpy as np
import polars as pl

from isobole.design.candidates import is_anchored
from isobole.errors import require_at_least
from isobole.io.options import FilePath
from isobole.models.dose_aware.posterior import DoseAwarePosterior
from isobole.models.options import Fitting
from isobole.models.protocol import Draws, Posterior
from isobole.models.registry import named_model
from isobole.models.summaries import predictions
from isobole.notices import Noted, collected, note, warn
from isobole.numerics.arrays import Integers
from isobole.numerics.tasks import Jobs
from isobole.options import About, verb
from isobole.ranking.hits import every_combination, rank_hits
from isobole.ranking.objective import Objective, Scoring
from isobole.ranking.unfound import Tally, strong_synergies
from isobole.remedies import Option
from isobole.screen.cache import KeptFit
from isobole.screen.clusters import Clustering, Clusters, clusters_of
from isobole.screen.knowledge import knowing, name_the_uncombined, read_mechanisms, with_prior
from isobole.screen.recommendation import NextRound, recommended
from isobole.screen.screen import Screen
from isobole.wells.connections import with_gaps_noted, with_measured_values
from isobole.wells.schema import Frame, has_doses
from isobole.wells.space import Conditions, Space

_SYNERGY = Objective("synergy")


@dataclass(frozen=True, kw_only=True)
class Listing:
    candidates: Annotated[
        Frame | FilePath | None, About("Rank only these drugs and doses.", "TABLE", typed=Path)
    ] = None
    all_doses: Annotated[bool, About("A row for every dose of a pair.")] = False
    per_sample: Annotated[bool, About("A row for every target.")] = False
    top: Annotated[int | None, About("Keep only the best N rows.", "N")] = None


class Fit(Noted):
    """A model fitted to a screen's usable wells: on first use, unless the cache has it."""

    def __init__(self, screen: Screen, fitting: Fitting, start: "Fit | None" = None) -> None:
        super().__init__()
        self.screen, self.wells, self._start = screen, screen.modelled, start
        self._is_kept = self._is_warm = self._lacks_synergy = False
        self.preset, self.jobs = fitting.preset, fitting.jobs
        self.seed = screen.defaults.seed if fitting.seed is None else fitting.seed
        model = fitting.model or (None if self.preset else screen.defaults.model)
        self.name, self.model = named_model(model, self.wells, preset=self.preset)
        with collected(into=self.notices):
            drugs = screen.defaults.mechanisms if fitting.drugs is None else fitting.drugs
            self.model = knowing(self.model, self.name, read_mechanisms(drugs), self.wells)
            has_prior = fitting.prior is not None
            self._learned = with_prior(self.wells, fitting.prior) if has_prior else self.wells

    @property
    def posterior(self) -> Posterior:
        return self.posterior_for(Objective())

    def posterior_for(self, objective: Objective) -> Posterior:
        """The default model's synergy is fitted, and kept, only once an objective needs it."""
        posterior = self._posterior
        if objective.name == "synergy" and self._lacks_synergy:
            cast(DoseAwarePosterior, posterior).fit_synergy(self.jobs)
            self._lacks_synergy, self._is_kept = False, False
        # A fit that began from an earlier one depends on more than its key says.
        if not self._is_kept and not self._is_warm:
            self._kept.save(posterior)
            self._is_kept = True
        return posterior

    @cached_property
    def _kept(self) -> KeptFit:
        return KeptFit(self.screen.cache, self._learned, self.model, self.seed)

    @cached_property
    def _posterior(self) -> Posterior:
        posterior, start, self._start = self._kept.load(), self._start, None
        self._is_kept = posterior is not None
        self._is_warm = start is not None and not self._is_kept
        with collected(into=self.notices):
            if posterior is None:
                earlier = start.posterior if start else None
                posterior = self.model.fit(
                    self._learned, seed=self.seed, jobs=self.jobs, start=earlier
                )
            if (diagnostics := getattr(posterior, "diagnostics", None)) and len(self.wells):
                done = "Reused the fit to" if self._is_kept else "Fitted"
                note("fit", f"{done} {len(self.wells):,} rows. Predictions: {diagnostics}.")
        self._lacks_synergy = getattr(posterior, "synergy_stage", True) is None
        return posterior

    def predict(self, at: Frame | FilePath, *, jobs: Jobs = None) -> pl.DataFrame:
        """See `isobole.predict`."""
        given, table = self.screen.conditions(at)
        space = Space.of(self._learned, table)
        asked = space.encode(table.drop_nulls("drug2"))
        drugs = space.drug[np.append(asked.first, asked.second)]
        name_the_uncombined(space.encode(self._learned), asked.sample, drugs)
        return with_gaps_noted(given.with_columns(self.predicted(table, jobs)), self.wells)

    def predicted(self, conditions: pl.DataFrame, jobs: Jobs = None) -> pl.DataFrame:
        """Only the predictions, for conditions that are standardised already."""
        encoded = Space.of(self.wells, conditions).encode(conditions)
        return predictions(self.posterior_for(_SYNERGY), encoded, jobs=jobs or self.jobs)

    def draws(self, at: Frame | FilePath) -> Draws:
        """Posterior draws: a row for each row of `at`."""
        _, table = self.screen.conditions(at)
        return self.posterior.draws(Space.of(self.wells, table).encode(table))

    @verb
    def hits(self, *, objective: Objective, listing: Listing) -> pl.DataFrame:
        """See `isobole.hits`."""
        require_at_least(1, top=listing.top)
        if objective.controls and objective.name != "selectivity":
            note(
                "controls",
                f"The ranking is by {objective.name} on the targets. control_score gives the ",
                *(
                    "same on the controls. To rank by what spares them, give ",
                    Option("by", "selectivity"),
                    ".",
                ),
            )
        screen, wells, objective = self.screen, self.wells, self.screen.objective(objective)
        among = [] if listing.candidates is None else [screen.conditions(listing.candidates)[1]]
        space = Space.of(wells, *among)
        targets, _ = objective.check(space)
        if objective.name == "synergy" and has_doses(wells):
            self._warn_of_weak_synergy(space, targets, among)
        table = rank_hits(
            self.posterior_for(objective),
            space.encode(wells),
            objective,
            among=space.encode(among[0]) if among else self._anchored(space),
            all_doses=listing.all_doses,
            per_sample=listing.per_sample,
            top=listing.top,
            jobs=self.jobs,
        )
        return with_gaps_noted(with_measured_values(table, wells), wells)

    def _warn_of_weak_synergy(
        self, ranked: Space, targets: Integers, among: list[pl.DataFrame]
    ) -> None:
        if self.name == "bliss":
            text = "The bliss model has no synergy, so every score is 0. Choose another "
            warn("no-synergy", text, Option("model"), ".")
        if not self.wells["drug2"].null_count():
            text = "There are no single agents, so synergy rests on the model's estimate of them."
            warn("no-single-agents", text)
        space = Space.of(self._learned)
        samples = space.find_samples([ranked.samples[k] for k in targets])
        drugs = space.find_drugs((Space.of(*among) if among else ranked).drugs)
        name_the_uncombined(space.encode(self._learned), samples, drugs[drugs >= 0])

    def _anchored(self, space: Space) -> Conditions | None:
        """In a design with anchors, its combinations and any others that were measured."""
        if (anchors := self.screen.constraints.anchored(space)) is None:
            return None
        every = every_combination(measured := space.encode(self.wells))
        return every[is_anchored(every, anchors) | np.isin(every.pair_keys, measured.pair_keys)]

    @verb
    def strong_synergies(self, *, objective: Objective) -> Tally:
        """How many pairs have shown a strong synergy on the targets, and how many more have one."""
        measured = (space := Space.of(self.wells)).encode(self.wells)
        objective = replace(self.screen.objective(objective), by="synergy")
        scoring = Scoring(objective, self.posterior_for(objective), space)
        return strong_synergies(
            scoring, self._anchored(space) or every_combination(measured), measured
        )

    @verb
    def recommend(self, *, objective: Objective, wanted: NextRound) -> pl.DataFrame:
        """See `isobole.recommend`."""
        screen, seed = self.screen, self.seed
        fit = partial(self.posterior_for, screen.objective(objective))
        return recommended(screen, fit, objective, wanted, self.preset, seed)

    @verb
    def similarity(self, *, clustering: Clustering) -> Clusters:
        """See `isobole.similarity`."""
        clustering = clustering.completed(self.preset)
        return clusters_of(self.wells, self.posterior, clustering, self.seed, self.jobs)

    def __repr__(self) -> str:
        diagnostics = getattr(self.posterior, "diagnostics", None)
        return f"The {self.name} model on {len(self.wells):,} rows. {diagnostics or ''}".strip()
