"""Carrying posterior draws to samples, drugs and doses that were never measured."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from isobole.models.chains import Parameters
from isobole.models.dose_aware import tuning
from isobole.models.dose_aware.doses import CHOICES, correlations, positions
from isobole.models.dose_aware.likeness import Likeness
from isobole.models.mechanisms import numbers_of
from isobole.models.protocol import once_per_space
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.numerics.random import stream
from isobole.wells.names import fold
from isobole.wells.space import Space


@dataclass
class Extended:
    """Draws, along the last axis, for every sample and treatment of a space."""

    alone: Floats
    loadings: Floats
    scale: Floats
    v: Floats
    u: Floats
    sample_effects: Floats
    estimated_alone: Floats
    position: Floats
    place: Floats
    """A treatment's number in the fit: fractional between two doses, and -1 beyond them all."""
    known_sample: Integers
    known_drug: Integers


@dataclass(eq=False)
class Extension:
    """A fit's draws in its own space, from which those in any other follow."""

    known: Space
    drawn: Parameters
    estimated_alone: Floats
    position: Floats
    seed: int
    mechanisms: dict[str, int]
    is_combined: Flags
    """Of each known treatment."""

    @once_per_space
    def to(self, space: Space) -> Extended:
        drawn, treatment = self.drawn, self.known.find_treatments(space)
        extended = Extended(
            alone=drawn["alone"][:, treatment],
            loadings=drawn["loadings"][:, treatment],
            scale=drawn["scale"][treatment],
            v=drawn["v"][treatment],
            u=drawn["u"],
            sample_effects=drawn["sample"],
            estimated_alone=self.estimated_alone[:, treatment],
            position=self.position[treatment],
            place=treatment.astype(np.float64),
            known_sample=self.known.find_samples(space.samples),
            known_drug=self.known.find_drugs(space.drugs),
        )
        for d in np.unique(space.drug[treatment < 0]):
            new = np.flatnonzero((space.drug == d) & (treatment < 0))
            rng = stream(self.seed, "drug", fold(space.drugs[d]))
            self._add_doses(extended, extended.known_drug[d], new, space.log_dose[new], rng)
        self._add_likeness(extended, space)
        self._arrange_samples(extended, space)
        return extended

    def _add_likeness(self, extended: Extended, space: Space) -> None:
        known, drawn = self.known, self.drawn
        is_untried = ~np.isin(extended.known_drug, known.drug[self.is_combined])
        if is_untried.any() and self.is_combined.any():
            own = numbers_of(known.drugs, self.mechanisms)
            like = Likeness(known, own, self.is_combined, self.position, drawn["u"], drawn["v"])
            rows = np.flatnonzero(np.append(is_untried, False)[space.drug])
            mechanism = numbers_of(space.drugs, self.mechanisms)[space.drug]
            like.add(extended.v, rows, mechanism, extended.position)

    def curve_covariance(self, extended: Extended, space: Space) -> Floats:
        """The covariance of a sample's curves before its own wells are seen."""
        loadings, scale = extended.loadings, extended.scale
        factors = loadings[1:].swapaxes(0, 1).reshape(space.treatment_count, -1)
        covariance = (factors @ factors.T).astype(np.float64) / scale.shape[-1]
        for d, known in enumerate(extended.known_drug):
            own = space.treatments_of(d)
            correlation = self._correlation("residual", known, space.log_dose[own])
            spread = scale[own] @ scale[own].T / scale.shape[-1] + self._unseen_variance()
            covariance[own, own] += correlation * spread + np.cov(loadings[0, own])
        return covariance

    def _correlation(self, kind: str, drug: int, log_doses: Floats) -> Floats:
        """Averaged over the drug's draws or, for a new drug, over all drugs'."""
        choices = self.drawn[f"{kind}_choice"]
        chosen = (choices[drug + 1] if drug >= 0 else choices).astype(np.int64).ravel()
        shares = np.bincount(chosen, minlength=CHOICES) / len(chosen)
        return np.tensordot(shares, correlations(log_doses), 1)

    def _unseen_variance(self) -> float:
        """Few samples say little about how much samples differ."""
        return tuning.UNSEEN_SPREAD**2 / max(len(self.known.samples), 1)

    def _add_doses(
        self, extended: Extended, drug: int, new: Integers, log_doses: Floats, rng: Generator
    ) -> None:
        """Gaussian-process draws at `log_doses`, given the drug's curves at its tested doses."""
        drawn = self.drawn
        own = self.known.treatments_of(drug) if drug >= 0 else slice(0)
        tested = self.known.log_dose[own]

        def continued(kind: str, curves: Floats, spread: Floats | float = 1.0) -> Floats:
            joint = self._correlation(kind, drug, np.append(tested, log_doses))
            count = len(tested)
            weights = np.linalg.solve(joint[:count, :count], joint[:count, count:]).T
            root = np.linalg.cholesky(joint[count:, count:] - weights @ joint[:count, count:])
            noise = rng.standard_normal((len(curves), len(new), curves.shape[-1]))
            return weights @ curves + spread * (root @ noise)

        if drug >= 0:
            position = positions(log_doses, tested)
            numbers = np.arange(own.start, own.stop)
            extended.place[new] = np.interp(log_doses, tested, numbers, left=-1, right=-1)
            scale = _interpolation(log_doses, tested) @ drawn["scale"][own]
            mean_spread, v_scale = drawn["mean_spread"][drug + 1], drawn["v_scale"][drug + 1]
        else:
            position = positions(log_doses, log_doses)
            log_scale = rng.normal(drawn["log_scale"], tuning.SCALE_SPREAD)
            scale = np.exp(log_scale).repeat(len(new), axis=0)
            mean_spread = np.full(scale.shape[-1], tuning.USUAL_MEAN_SPREAD)
            v_scale = np.median(drawn["v_scale"], axis=0)

        def trend(at: Floats) -> Floats:
            return drawn["trend"][0] + np.outer(at.clip(-2, 2), drawn["trend"][1])

        old, old_scale, tilt = (
            drawn["loadings"][:, own],
            drawn["scale"][own],
            drawn["tilt"][:, None],
        )
        mean = trend(position) + continued("mean", old[:1] - trend(self.position[own]), mean_spread)
        factors = tilt + continued(
            "loading", old[1:] / old_scale - tilt, drawn["strength"][:, None]
        )
        loadings = np.concatenate([mean, factors * scale])
        residuals = drawn["alone"][:, own] - np.einsum("tis,tks->kis", old, drawn["scores"])
        alone = scale * continued("residual", residuals / old_scale)
        alone += np.einsum("tis,tks->kis", loadings, drawn["scores"])
        if drug >= 0:
            alone += _corrections(alone, log_doses, drawn["alone"][:, own], tested)
            loadings[:1] += _corrections(mean, log_doses, old[:1], tested)

        extended.alone[:, new], extended.estimated_alone[:, new] = alone, alone.mean(axis=-1)
        extended.loadings[:, new], extended.scale[new] = loadings, scale
        extended.v[new] = continued("v", drawn["v"][own].swapaxes(0, 1), v_scale).swapaxes(0, 1)
        extended.position[new] = position

    def _arrange_samples(self, extended: Extended, space: Space) -> None:
        """Put the samples in the order of `space`, drawing new ones from the learned prior."""
        drawn, rows = self.drawn, []
        roots: list[Floats] = []
        for name, k in zip(space.samples, extended.known_sample, strict=True):
            if k >= 0:
                own = extended.alone, extended.estimated_alone, extended.u, extended.sample_effects
                rows.append([values[k] for values in own])
                continue
            roots = roots or [
                np.linalg.cholesky(
                    self._correlation("residual", known, space.log_dose[space.treatments_of(d)])
                )
                for d, known in enumerate(extended.known_drug)
            ]
            rng, loadings = stream(self.seed, "sample", fold(name)), extended.loadings
            scores = rng.standard_normal((len(loadings) - 1, loadings.shape[-1]))
            alone = loadings[0] + np.einsum("tis,ts->is", loadings[1:], scores)
            for d, root in enumerate(roots):
                doses = space.treatments_of(d)
                spread = np.sqrt(extended.scale[doses] ** 2 + self._unseen_variance())
                alone[doses] += spread * (root @ rng.standard_normal(spread.shape))
            effects = [rng.normal(drawn[f"{t}_mean"], drawn[f"{t}_scale"]) for t in ("u", "sample")]
            rows.append([alone, loadings[0].mean(axis=-1), *effects])
        if not rows:
            return
        stacked = [np.array(column, np.float32) for column in zip(*rows, strict=True)]
        extended.alone, extended.estimated_alone, extended.u, extended.sample_effects = stacked


def _interpolation(log_doses: Floats, tested: Floats) -> Floats:
    """The weights of linear interpolation: a row a new dose and a column a tested one."""
    return np.transpose([np.interp(log_doses, tested, unit) for unit in np.eye(len(tested))])


def _corrections(new: Floats, log_doses: Floats, old: Floats, tested: Floats) -> Floats:
    """Shifts that make curves, on average, sigmoid between tested doses and monotone beyond."""
    mean, known = new.mean(axis=-1), old.mean(axis=-1)
    top = known.max(axis=1, keepdims=True, initial=1) + tuning.SIGMOID_MARGIN
    bottom = known.min(axis=1, keepdims=True, initial=0) - tuning.SIGMOID_MARGIN
    log_odds = np.log((known - bottom) / (top - known)) @ _interpolation(log_doses, tested).T
    sigmoid = bottom + (top - bottom) / (1 + np.exp(-log_odds))
    between = mean + tuning.SIGMOID_SHARE * (sigmoid - mean)

    lowest, highest = known[:, :1], known[:, -1:]
    faded = 1 - (1 - lowest) * 10 ** (tuning.FADING * (log_doses - tested[0]).clip(max=0))
    below = mean.clip(np.minimum(faded, 1), np.maximum(faded, 1))
    above = mean.clip(np.minimum(highest, 0), highest)
    wanted = np.select([log_doses < tested[0], log_doses > tested[-1]], [below, above], between)
    return (wanted - mean)[..., None]
