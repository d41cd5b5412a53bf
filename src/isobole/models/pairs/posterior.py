"""Predictions from the pairs model's draws."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from isobole.models.chains import Diagnostics, Parameters, spread_over
from isobole.models.mechanisms import mechanism_keys, numbers_of
from isobole.models.pairs.chain import NOISE_TAILS, STRENGTH
from isobole.models.pairs.entries import Entries, mirrored
from isobole.models.pairs.kernels import add_products
from isobole.models.products import triple_products
from isobole.models.protocol import Draws, once_per_space
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lookup import positions_in
from isobole.numerics.random import stream
from isobole.wells.space import Conditions, Space

_PRIOR_PAIRS = 509  # Pairs that no sample measured share this many sets of draws.


@dataclass(eq=False)
class PairPosterior:
    entries: Entries
    drawn: Parameters
    pair_keys: Integers
    tails: dict[str, float]
    chains: int
    seed: int
    mechanisms: dict[str, int] = field(default_factory=dict)
    mechanism_groups: dict[str, Integers] = field(default_factory=dict)

    def draws(self, conditions: Conditions) -> Draws:
        tables, entries = self._tables(conditions.space), self.entries
        k, i, j = conditions.sample, conditions.first, conditions.second
        samples = len(conditions.space.samples)
        mean = triple_products(tables["u"], tables["v"], k, i, j)
        sides = np.zeros((2, *mean.shape), np.float32)
        for side, drug, partner in zip(sides, (i, j), (j, i), strict=True):
            add_products(side, tables["own"], drug * samples + k, tables["partner"], partner)
            mean += tables["additive"][drug * samples + k, 0]
        level, dominance = tables["level"][k, 0], tables["level"][k, 1]
        mean += level + (sides[0] + sides[1] + dominance * np.abs(sides[0] - sides[1])) / 2
        if len(self.pair_keys):
            add_products(mean, tables["pair"], self._pair_rows(conditions), tables["weight"], k)
        for level, rows in self._mechanism_rows(conditions):
            mean += tables[level][rows, 0]
        variance = tables["sample_noise"][k] * tables["drug_noise"][i] * tables["drug_noise"][j]
        noise = np.sqrt(variance + entries.repeat_variance)[:, None]
        return Draws(entries.centre + entries.spread * mean, entries.spread * noise, NOISE_TAILS)

    def floored(self, floor: float, sign: int) -> "PairPosterior":
        """Fitted again, with each value whose `sign` times it is below `floor` raised to that."""
        from isobole.models.pairs.model import Pairs

        entries = self.entries
        values = sign * np.maximum(
            sign * (entries.centre + entries.spread * entries.standard), floor
        )
        own = Entries.of_values(entries.conditions, values)
        return Pairs(min(self.chains, 2)).fit_entries(own, self.mechanisms, self.seed, 1)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        fitted = spread_over(self.entries.conditions)
        return Diagnostics.of(self.draws(fitted).mean, self.chains)

    @once_per_space
    def _tables(self, space: Space) -> Parameters:
        """The draws by the numbers of `space`, from the prior for what the fit did not see."""
        fitted, drawn = self.entries.conditions.space, self.drawn
        sample, drug = fitted.find_samples(space.samples), self._fitted_treatments(space)
        both = drug[:, None] * len(fitted.samples) + sample
        both = np.where((drug[:, None] < 0) | (sample < 0), -1, both).ravel()
        pair = np.append(np.arange(len(self.pair_keys)), np.full(_PRIOR_PAIRS, -1))
        rows = dict.fromkeys(("level", "u", "weight"), sample) | {"pair": pair}
        rows |= dict.fromkeys(("usual", "partner", "v"), drug)
        rows |= dict.fromkeys(("deviation", "additive"), both)
        tables = {name: self._extended(name, found) for name, found in rows.items()}
        for level, keys in self.mechanism_groups.items():
            own = self._extended(level, np.append(np.arange(len(keys)), np.full(_PRIOR_PAIRS, -1)))
            tables[level] = np.pad(own, ((0, 1), (0, 0), (0, 0)))
        tables["own"] = tables.pop("deviation")
        tables["own"] += np.repeat(tables.pop("usual"), len(sample), axis=0)
        for name, constant in (("partner", STRENGTH), ("weight", 1)):
            tables[name] = np.pad(tables[name], ((0, 0), (0, 1), (0, 0)), constant_values=constant)
        squared = drawn["noise"] ** 2
        by_sample = np.append(np.mean(squared / drawn["sample_precision"], axis=1), squared.mean())
        by_drug = np.append(np.mean(1 / drawn["drug_precision"], axis=1), np.float32(1))
        return tables | {"sample_noise": by_sample[sample], "drug_noise": by_drug[drug]}

    def _extended(self, name: str, rows: Integers) -> Floats:
        """The draws of `rows`, and of new groups where those are negative."""
        mean, scale = self.drawn[f"{name}_mean"], self.drawn[f"{name}_scale"]
        table, new = np.empty((len(rows), *scale.shape), np.float32), rows < 0
        table[~new] = self.drawn[name][rows[~new]]
        shape, rng = (int(new.sum()), *scale.shape), stream(self.seed, "unseen", name)
        table[new] = np.add(mean, np.multiply(scale, mirrored(shape, rng, self.tails[name])))
        return table

    @once_per_space
    def _fitted_treatments(self, space: Space) -> Integers:
        return self.entries.conditions.space.find_treatments(space)

    def _mechanism_rows(self, conditions: Conditions) -> Iterator[tuple[str, Integers]]:
        """Rows of each level's table: the fitted groups, some from the prior, and a last of 0."""
        if not self.mechanism_groups:
            return
        space, ends = conditions.space, np.array([conditions.first, conditions.second])
        sample, kind = self._numbers(space)
        drug = self._fitted_treatments(space)[ends]
        for level, both in mechanism_keys(sample[conditions.sample], drug, kind[ends]).items():
            for keys in both if level in self.mechanism_groups else ():
                known = self.mechanism_groups[level]
                rows = positions_in(known, keys)
                rows = np.where(rows >= 0, rows, len(known) + keys % _PRIOR_PAIRS)
                yield level, np.where(keys >= 0, rows, -1)

    @once_per_space
    def _numbers(self, space: Space) -> tuple[Integers, Integers]:
        """Each sample's number in the fit, and each treatment's mechanism."""
        sample = self.entries.conditions.space.find_samples(space.samples)
        return sample, numbers_of(space.drugs, self.mechanisms)[space.drug]

    def _pair_rows(self, conditions: Conditions) -> Integers:
        known = self._fitted_treatments(conditions.space)
        first, second = known[conditions.first], known[conditions.second]
        keys = Conditions.of(self.entries.conditions.space, 0 * first, first, second).pair_keys
        rows = positions_in(self.pair_keys, keys)
        measured = (first > 0) & (second > 0) & (rows >= 0)
        unmeasured = len(self.pair_keys) + conditions.pair_keys % _PRIOR_PAIRS
        return np.where(measured, rows, unmeasured).astype(np.int32)
