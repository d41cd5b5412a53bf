"""Probabilistic matrix factorisation of each sample on its own (Nafshi and Lezon, 2021)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from isobole.errors import require_at_least
from isobole.models.cells import offsets_of
from isobole.models.pairs.entries import Entries, mirrored
from isobole.models.pairs.factorisation import Factorisation, Known, Settings
from isobole.models.protocol import Draws, Posterior, once_per_space
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lookup import positions_in
from isobole.numerics.random import stream
from isobole.numerics.tasks import Jobs, run_tasks
from isobole.wells.space import Conditions, Space

_RANKS = (2, 4, 8, 32)
_PENALTIES = (0.3, 0.8, 2.0, 5.0)
_RATE_A_DRUG = 0.04  # A step averages over all drugs' entries, so the rate grows with them.
_MOMENTUM, _EPOCHS = 0.7, 80
_FOLDS, _ENOUGH_HELD_OUT, _FEWEST_HELD_OUT = 5, 1000, 10
_DRAWS = 40


class _Sample(NamedTuple):
    """One sample's matrix over the drugs that it has, standardised."""

    number: int
    name: str
    treatments: Integers
    known: Known
    centre: float
    spread: float


@dataclass(frozen=True)
class Pmf:
    settings: Settings | None = None
    """By default the rank and penalty are chosen by cross-validation on the given entries."""
    restarts: int = 5

    @classmethod
    def published(cls) -> Self:
        return cls(Settings())

    def fit(
        self, wells: pl.DataFrame, *, seed: int, jobs: Jobs, start: Posterior | None
    ) -> "PmfPosterior":
        require_at_least(1, restarts=self.restarts)
        entries = Entries.of(wells)
        samples = _samples(entries)
        drugs = min((sample.known.size for sample in samples), default=1)
        choices = [self.settings] if self.settings else _choices(drugs)
        settings, noise = _cross_validated(choices, samples, seed, jobs)
        best = partial(_best_of, self.restarts, settings, seed)
        fits = run_tasks(best, samples, jobs=jobs, description="Fitting")
        return PmfPosterior(entries, samples, list(fits), settings, noise, seed)


@dataclass(frozen=True, eq=False)
class PmfPosterior:
    """A point estimate. Its draws add each drug's standard error, for strategies that need one."""

    entries: Entries
    samples: list[_Sample]
    fitted: list[Factorisation]
    settings: Settings
    noise: float
    """Of held-out entries, as a share of their sample's spread."""
    seed: int

    def draws(self, conditions: Conditions) -> Draws:
        sample, treatment, unit = self._numbers(conditions.space)
        count = len(conditions)
        mean, spread, known = np.zeros(count), np.ones(count), np.zeros((2, count))
        for own, fitted in zip(self.samples, self.fitted, strict=True):
            rows = np.flatnonzero(sample[conditions.sample] == own.number)
            if not len(rows):
                continue
            wanted = treatment[np.array([conditions.first[rows], conditions.second[rows]])]
            place = positions_in(own.treatments, wanted)
            seen = place >= 0
            mean[rows] = own.centre + own.spread * fitted.at(*place) * seen.all(axis=0)
            spread[rows], known[:, rows] = own.spread, own.known.counts[place] * seen
        unseen = np.sqrt(max(1 - self.noise**2, 0.1) / 2)
        errors = np.where(known, self.noise / 2 / np.sqrt(1 + known), unseen)[..., None]
        # Each sample reads the drugs' draws at its own offset, so samples err independently.
        ends = np.array([conditions.first, conditions.second])
        error = (errors * unit[ends + conditions.sample]).sum(axis=0)
        centre, scale = self.entries.centre, self.entries.spread
        drawn = centre + scale * (mean[:, None] + spread[:, None] * error)
        noise = scale * np.sqrt((spread * self.noise) ** 2 + self.entries.repeat_variance)
        return Draws(drawn.astype(np.float32), noise.astype(np.float32)[:, None])

    @once_per_space
    def _numbers(self, space: Space) -> tuple[Integers, Integers, Floats]:
        fitted, rng = self.entries.conditions.space, stream(self.seed, "pmf errors")
        unit = mirrored((space.treatment_count + len(space.samples), _DRAWS), rng)
        return fitted.find_samples(space.samples), fitted.find_treatments(space), unit


def _samples(entries: Entries) -> list[_Sample]:
    known, samples = entries.conditions, []
    starts = offsets_of(known.sample, len(known.space.samples))
    for k in np.unique(known.sample).tolist():
        rows = slice(starts[k], starts[k + 1])
        values = entries.standard[rows]
        treatments, places = np.unique([known.first[rows], known.second[rows]], return_inverse=True)
        centre, spread = values.mean(), values.std() if np.ptp(values) else 1.0
        matrix = Known(len(treatments), places[0], places[1], (values - centre) / spread)
        name = known.space.samples[k].lower()
        samples.append(_Sample(k, name, treatments, matrix, centre, spread))
    return samples


def _choices(drugs: int) -> list[Settings]:
    quick = Settings(rate=_RATE_A_DRUG * drugs, momentum=_MOMENTUM, epochs=_EPOCHS)
    return [replace(quick, rank=rank, penalty=penalty) for rank in _RANKS for penalty in _PENALTIES]


def _cross_validated(
    choices: list[Settings], samples: list[_Sample], seed: int, jobs: Jobs
) -> tuple[Settings, float]:
    """The settings with the least held-out error, and a normal scale that covers 90% of it."""
    folds, held_out = [], 0
    wanted = _ENOUGH_HELD_OUT * min(len(samples), 4)
    order = stream(seed, "pmf samples").permutation(len(samples))
    for fold, sample in ((fold, samples[k]) for fold in range(_FOLDS) for k in order):
        size = len(sample.known.values)
        held = stream(seed, "pmf folds", sample.name).permutation(size) % _FOLDS == fold
        if held_out < wanted and 0 < held.sum() < size:
            folds.append((sample.known.where(~held), sample.known.where(held)))
            held_out += held.sum()
    if held_out < _FEWEST_HELD_OUT:
        return choices[len(choices) // 4], 1.0
    misses = list(run_tasks(partial(_misses, folds, seed), choices, jobs=jobs))
    best = int(np.argmin([miss @ miss for miss in misses]))
    return choices[best], max(float(np.quantile(np.abs(misses[best]), 0.9)) / 1.645, 1e-3)


def _misses(folds: list[tuple[Known, Known]], seed: int, settings: Settings) -> Floats:
    rng = stream(seed, "pmf validation")
    return np.concatenate(
        [
            Factorisation.of(kept, settings, rng).at(held.first, held.second) - held.values
            for kept, held in folds
        ]
    )


def _best_of(restarts: int, settings: Settings, seed: int, sample: _Sample) -> Factorisation:
    rng = stream(seed, "pmf", sample.name)
    fits = (Factorisation.of(sample.known, settings, rng) for _ in range(restarts))
    return min(fits, key=lambda fit: fit.loss(sample.known, settings.penalty))
