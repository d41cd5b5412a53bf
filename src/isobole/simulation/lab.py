"""A simulated lab. Its pharmacology is of another kind than any model's, so it can test them.

Drugs inhibit pathways, and samples depend on pathways to different degrees. Drugs on one pathway
add by dose; pathways act independently; some cells survive anything. A few planted pairs make
each other more potent in the target samples.
"""

from itertools import combinations

import numpy as np
import polars as pl

from isobole.errors import require_at_least
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.random import stream
from isobole.wells.schema import TREATMENTS, Frame
from isobole.wells.space import Conditions, Space
from isobole.wells.table import as_conditions

_WILD_WELLS = 0.004


class SimulatedLab:
    """Drugs `Drug-01`..., with doses in µM; samples `Tumour-1`... and controls `Normal-1`..."""

    def __init__(
        self,
        *,
        drugs: int = 24,
        samples: int = 6,
        controls: int = 1,
        doses: int = 3,
        synergies: int | None = None,
        seed: int = 0,
    ) -> None:
        require_at_least(2, drugs=drugs)
        require_at_least(1, targets=samples - controls, doses=doses)
        rng, self._noise = stream(seed, "lab"), stream(seed, "noise")
        self.drugs = [f"Drug-{n:0{max(2, len(str(drugs)))}}" for n in range(1, drugs + 1)]
        self.targets = [f"Tumour-{n}" for n in range(1, samples - controls + 1)]
        self.controls = [f"Normal-{n}" for n in range(1, controls + 1)]
        self.samples = self.targets + self.controls

        pathways = max(3, round(np.sqrt(2 * drugs)))
        self.pathway = rng.permutation(drugs) % pathways
        middle = rng.choice([0.1, 0.3, 1.0, 3.0], drugs)
        ladder = 10 ** np.linspace(-0.5, 0.5, doses) if doses > 1 else np.ones(1)
        self.doses = {
            d: [float(f"{x:.1e}") for x in m * ladder]
            for d, m in zip(self.drugs, middle, strict=True)
        }

        lineage = np.append(rng.integers(2, size=len(self.targets)), np.full(controls, 2))
        dependence = rng.normal(size=(3, pathways))[lineage] + rng.normal(
            0, 0.6, (samples, pathways)
        )
        dependence[lineage < 2] += 0.5
        shift = rng.normal(0.55, 0.3, drugs) + rng.normal(0, 0.15, (samples, drugs))
        self._ec50 = middle * 10 ** (shift - 0.3 * dependence[:, self.pathway])
        self._slope = rng.lognormal(0.2, 0.25, pathways)[self.pathway]
        self._kill = 1 / (1 + np.exp(-0.3 - dependence - rng.normal(0, 0.7, pathways)))
        self._survivors = rng.uniform(0.02, 0.12, samples)

        pairs = [p for p in combinations(range(drugs), 2) if np.ptp(self.pathway[list(p)])]
        count = max(1, len(pairs) // 100) if synergies is None else synergies
        planted = sorted(pairs[n] for n in rng.choice(len(pairs), count, replace=False))
        self.synergies = [(self.drugs[a], self.drugs[b]) for a, b in planted]
        self._strength = np.zeros((drugs, drugs), np.float32)
        for a, b in planted:
            self._strength[a, b] = self._strength[b, a] = rng.uniform(0.7, 1)

    def conditions(self, *, single_agents: bool = True) -> pl.DataFrame:
        """Every condition of the screen."""
        rows = [(drug, dose) for drug, doses in self.doses.items() for dose in doses]
        alone = pl.DataFrame(rows, schema=["drug1", "dose1"], orient="row")
        alone = pl.DataFrame({"sample": self.samples}).join(alone, how="cross")
        space = Space.of(alone.with_columns(drug2=pl.lit(None, pl.String), dose2=0.0))
        usable = (space.drug[:, None] < space.drug) & (single_agents | (space.drug >= 0))[:, None]
        samples = np.arange(len(self.samples))[:, None]
        return Conditions.of(space, samples, *np.nonzero(usable)).to_frame()

    def viability(self, conditions: Frame) -> Floats:
        """The truth, without noise, at any doses in µM."""
        table = as_conditions(conditions)
        sample = _numbers(table["sample"], self.samples)
        a, b = (_numbers(table[name], self.drugs) for name in ("drug1", "drug2"))
        dose_a, dose_b = table["dose1"].to_numpy(), table["dose2"].to_numpy()
        load_a, load_b = dose_a / self._ec50[sample, a], dose_b / self._ec50[sample, b]

        def survival(drug: Integers, load: Floats) -> Floats:
            bound = load ** self._slope[drug]
            return 1 - self._kill[sample, self.pathway[drug]] * bound / (1 + bound)

        apart = survival(a, load_a) * survival(b, load_b)
        living = np.where(self.pathway[a] == self.pathway[b], survival(a, load_a + load_b), apart)
        middle = np.array([np.median(doses) for doses in self.doses.values()])
        engaged = dose_a / (dose_a + 0.3 * middle[a]) * dose_b / (dose_b + 0.3 * middle[b])
        living *= 1 - self._strength[a, b] * (sample < len(self.targets)) * engaged
        return self._survivors[sample] + (1 - self._survivors[sample]) * living

    def synergy(self, conditions: pl.DataFrame) -> Floats:
        """The true excess over Bliss, in points."""
        alone = {"drug2": pl.lit(None, pl.String), "dose2": pl.lit(0.0)}
        a, b = (
            self.viability(conditions.with_columns(drug1=f"drug{n}", dose1=f"dose{n}", **alone))
            for n in (1, 2)
        )
        return 100 * (a * b - self.viability(conditions))

    def strong_synergies(self, threshold: float = 10) -> list[tuple[str, str]]:
        """The pairs whose median synergy on the targets passes it, on average over the doses."""
        wells = self.conditions(single_agents=False).filter(pl.col("sample").is_in(self.targets))
        doses = (
            wells.with_columns(synergy=self.synergy(wells))
            .group_by(TREATMENTS)
            .agg(pl.median("synergy"))
        )
        pairs = doses.group_by("drug1", "drug2").agg(pl.mean("synergy"))
        return sorted(pairs.filter(pl.col("synergy") > threshold)["drug1", "drug2"].rows())

    def measure(self, conditions: pl.DataFrame) -> pl.DataFrame:
        """Add `viability`, with noise that grows with it, an error a plate, and rare wild wells."""
        truth, rng = self.viability(conditions), self._noise
        if "plate" in conditions.columns:
            plate = conditions["plate"].rank("dense").fill_null(0).to_numpy()
            truth = truth * rng.normal(1, 0.02, plate.max() + 1)[plate]
        viability = rng.normal(truth, 0.015 + 0.04 * truth)
        wild = rng.random(len(truth)) < _WILD_WELLS
        viability[wild] = rng.uniform(0, 1.3, wild.sum())
        return conditions.with_columns(viability=viability.round(4))


def _numbers(names: pl.Series, known: list[str]) -> Integers:
    """An absent drug counts as the first one, at its dose of 0."""
    return names.cast(pl.Enum(known)).to_physical().fill_null(0).to_numpy().astype(np.int64)
