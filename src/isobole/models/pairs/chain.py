"""One chain of the pairs model, for sample k and drugs i and j.

y = level[k] + (a + b + dominance[k] |a - b|) / 2
    + additive[i, k] + additive[j, k] + u[k] . (v[i] * v[j]) + pair[i, j] . weight[k] + noise

The sides are a = own[i, k] . partner[j] and b = own[j, k] . partner[i].
"""

import numpy as np
from numpy.random import Generator

from isobole.models.block_kernels import Residuals, Term, subtract_term
from isobole.models.blocks import Effects, Grouping, draw_scale
from isobole.models.cells import Visits, unsigned
from isobole.models.chains import Parameters
from isobole.models.mechanisms import mechanism_keys, numbers_of
from isobole.models.pairs.entries import Entries
from isobole.models.pairs.kernels import Sided, draw_noise_factors, draw_sided
from isobole.numerics.bulk_random import bulk_gammas
from isobole.numerics.lanes import WIDTH, table_of_rows

NOISE_TAILS = 10.0
EFFECT_TAILS = 5.0
STRENGTH = 6.0
"""Every partner's last coordinate, so that a drug's plain strength is the largest of its lanes."""

_PARTNER_RANK, _MOST_PAIR_RANK = 5, 8
_ENTRIES_A_LANE = 3  # A pair gets a lane for each this many samples that measured it.
_DRUG_NOISE_SHAPE, _SAMPLE_NOISE_SHAPE = 10.0, 4.0
_USUAL_NOISE = 0.3
_MECHANISM_DOUBT = 1.0  # Of the log of their effects' size: mechanisms may well say nothing.

# Terms join from the broadest to the most particular, so that strengths settle first.
_STRENGTHS_ALONE, _SIDES_ALONE, _SETTLING = 10, 30, 4


class Layout:
    """The entries grouped for each update. Chains share it."""

    def __init__(self, entries: Entries, mechanisms: dict[str, int] | None = None) -> None:
        known, rows = entries.conditions, np.arange(len(entries))
        self.values = entries.standard.astype(np.float32)
        self.samples, self.drugs = len(known.space.samples), known.space.treatment_count
        self.sample, self.first, self.second = map(
            unsigned, (known.sample, known.first, known.second)
        )
        self.visits = Visits.of(known)
        self.drug_offsets = self.visits.offsets[np.arange(self.drugs + 1) * self.samples]
        self.by_sample = Grouping.of(rows, known.sample, count=self.samples)
        # With one sample, a pair's own effect cannot be told from noise.
        shared = rows if self.samples > 1 else rows[:0]
        self.by_pair = Grouping.of(shared, known.pair_keys[shared])
        self.pair = unsigned(np.searchsorted(self.by_pair.keys, known.pair_keys))
        lanes = len(shared) // max(len(self.by_pair.keys), 1) // _ENTRIES_A_LANE
        self.pair_rank = min(lanes, _MOST_PAIR_RANK)
        ends = np.array([known.first, known.second])
        kinds = numbers_of(known.space.drugs, mechanisms or {})[known.space.drug][ends]
        self.by_mechanism = {
            level: Grouping.of(np.nonzero(keys >= 0)[1], keys[keys >= 0])
            for level, keys in mechanism_keys(known.sample, ends, kinds).items()
            if (keys >= 0).any()
        }

    @property
    def parameter_count(self) -> int:
        by_drug = self.drugs * self.samples * (_PARTNER_RANK + 2)
        return by_drug + len(self.by_pair.keys) * (self.pair_rank + 1)


class PairChain:
    def __init__(self, layout: Layout, rng: Generator) -> None:
        self.layout, self.rng, self.sweeps = layout, rng, 0
        samples, drugs, pairs = layout.samples, layout.drugs, len(layout.by_pair.keys)
        self.effects = {
            "level": Effects(samples, 2, scale=0.15, mean_scale=1),
            "usual": Effects(drugs, _PARTNER_RANK + 1, scale=0.08),
            "deviation": Effects(
                drugs * samples, _PARTNER_RANK + 1, scale=0.09, tails=EFFECT_TAILS
            ),
            "partner": Effects(drugs, _PARTNER_RANK, scale=1),
            "additive": Effects(drugs * samples, 1, scale=0.1),
            "u": Effects(samples, WIDTH, scale=0.03, mean_scale=0.1),
            "v": Effects(drugs, WIDTH, scale=1, mean_scale=0.5, tails=EFFECT_TAILS),
            "pair": Effects(pairs, layout.pair_rank + 1, scale=0.1, tails=EFFECT_TAILS),
            "weight": Effects(samples, layout.pair_rank, scale=1),
        }
        for level, groups in layout.by_mechanism.items():
            self.effects[level] = Effects(len(groups.keys), 1, scale=0.15, tails=EFFECT_TAILS)
        self.own = table_of_rows(drugs * samples)
        self.effects["partner"].values[:, _PARTNER_RANK] = STRENGTH
        self.effects["v"].values[:] = 0.5 * rng.standard_normal((drugs, WIDTH))
        weight, rank = self.effects["weight"].values, layout.pair_rank
        weight[:, :rank], weight[:, rank] = 0.5 * rng.standard_normal((samples, rank)), 1

        count = len(layout.values)
        self.noise = 0.5
        self.drug_precision, self.sample_precision = np.ones(drugs), np.ones(samples)
        self.root_mixing = np.ones(count, np.float32)
        self.fit = Residuals(layout.values.copy(), self.root_mixing / np.float32(self.noise))
        self.level_term = layout.by_sample.term(table_of_rows(count))
        self.level_term.left[:, 0] = 1
        self.terms = self._linear_terms()
        self.own_term, self.partner_term = self._sided_terms()

    def _linear_terms(self) -> dict[str, Term]:
        layout, ones = self.layout, table_of_rows(1, 1)
        visits, gain = layout.visits, np.ones(len(layout.values), np.float32)
        zeros = np.zeros_like(visits.row)
        u, v, pair, weight = (self.effects[name].values for name in ("u", "v", "pair", "weight"))
        samples, pairs = layout.by_sample, layout.by_pair
        terms = {
            "additive": Term(visits.offsets, visits.row, gain, ones, zeros, ones, zeros),
            "u": Term(samples.offsets, samples.cell, gain, v, layout.first, v, layout.second),
            "v": Term(layout.drug_offsets, visits.row, gain, u, visits.sample, v, visits.partner),
        }
        for level, own in layout.by_mechanism.items():
            terms[level] = Term(own.offsets, own.cell, gain, ones, zeros, ones, zeros)
        if len(pairs.keys):
            sample = layout.sample[pairs.cell]
            terms["pair"] = Term(pairs.offsets, pairs.cell, gain, weight, sample, ones, zeros)
        if layout.pair_rank:
            terms["weight"] = Term(
                samples.offsets, samples.cell, gain, pair, layout.pair, ones, zeros
            )
        return terms

    def _sided_terms(self) -> tuple[Sided, Sided]:
        layout, visits = self.layout, self.layout.visits
        side = unsigned(2 * visits.row + (visits.partner == layout.first[visits.row]))
        state = np.zeros(len(side), np.float32), np.zeros_like(layout.values)
        partner_on_sample = unsigned(visits.partner * layout.samples + visits.sample)
        return (
            Sided(visits.offsets, side, self.effects["partner"].values, visits.partner, *state),
            Sided(layout.drug_offsets, side ^ 1, self.own, partner_on_sample, *state),
        )

    def advance(self, sweeps: int) -> None:
        for _ in range(sweeps):
            self._draw_sides()
            for name, term in self.terms.items():
                if self.sweeps >= _SIDES_ALONE or name in self.layout.by_mechanism:
                    self.effects[name].draw(term, self.fit, self.rng)
            if self.sweeps % 2:
                self._draw_priors()
                self._draw_noise()
            self.sweeps += 1

    def _draw_sides(self) -> None:
        effects, fit, rng = self.effects, self.fit, self.rng
        level, partner, deviation = effects["level"], effects["partner"], effects["deviation"]
        sides, dominance = self.own_term.sides, self.own_term.dominance
        dominance[:] = level.values[:, 1].take(self.layout.sample)
        prior = deviation.prior(effects["usual"].values)
        draw_sided(self.own, deviation.size, self.own_term, prior, fit, rng)
        if self.sweeps >= _STRENGTHS_ALONE:
            prior = partner.prior(partner.mean)
            draw_sided(partner.values, partner.size, self.partner_term, prior, fit, rng)
        self.level_term.left[:, 1] = np.abs(sides[::2] - sides[1::2]) / 2
        level.draw(self.level_term, fit, rng)
        self._draw_usual()

    def _draw_usual(self) -> None:
        """What each drug's own coefficients have in common over the samples."""
        usual, deviation = self.effects["usual"], self.effects["deviation"]
        shape, lanes = (self.layout.drugs, self.layout.samples), slice(usual.size)
        own, weights = self.own.reshape(*shape, WIDTH), deviation.group_root.reshape(shape) ** 2
        between, within = usual.scale[:, lanes] ** -2, deviation.scale[:, lanes] ** -2
        precision = between + within * weights.sum(axis=1, keepdims=True)
        shift = within * np.einsum("ik,ikt->it", weights, own[..., lanes])
        noise = self.rng.standard_normal(shift.shape) * np.sqrt(precision)
        usual.values[:, lanes] = (shift + noise) / precision
        deviation.values[:] = (own - usual.values[:, None]).reshape(-1, WIDTH)

    def _draw_priors(self) -> None:
        names = ["level", "usual", "deviation"]
        if self.sweeps >= _STRENGTHS_ALONE + _SETTLING:
            names += ["partner"]
        if self.sweeps >= _SIDES_ALONE + _SETTLING:
            names += self.terms
        for name in names:
            self.effects[name].draw_prior(self.rng)
        for name in self.layout.by_mechanism:
            effects, negative = self.effects[name], np.zeros_like(self.layout.values)
            subtract_term(effects.values, self.terms[name], negative)
            effects.stretch(-negative, _MECHANISM_DOUBT, self.fit, self.rng)

    def _draw_noise(self) -> None:
        """An entry's precision has a factor for each drug, for its sample and of its own."""
        layout, fit, rng = self.layout, self.fit, self.rng
        residual, root_weight = fit
        by_drug, by_sample = (layout.drug_offsets, layout.visits.row), layout.by_sample
        draw_noise_factors(self.drug_precision, *by_drug, _DRUG_NOISE_SHAPE, fit, rng)
        draw_noise_factors(
            self.sample_precision, by_sample.offsets, by_sample.cell, _SAMPLE_NOISE_SHAPE, fit, rng
        )
        root_weight *= self.noise
        squares = float(np.square(residual * root_weight).sum())
        self.noise = float(draw_scale(squares, len(residual), _USUAL_NOISE, rng))
        root_weight /= self.noise * self.root_mixing
        gamma = bulk_gammas(rng, (NOISE_TAILS + 1) / 2, len(residual))
        self.root_mixing = np.sqrt(2 * gamma / (NOISE_TAILS + np.square(residual * root_weight)))
        root_weight *= self.root_mixing

    def parameters(self) -> Parameters:
        drawn: Parameters = {
            "noise": np.array(self.noise),
            "drug_precision": self.drug_precision,
            "sample_precision": self.sample_precision,
        }
        for name, effects in self.effects.items():
            drawn |= effects.parameters(name)
        return {name: values.astype(np.float32) for name, values in drawn.items()}
