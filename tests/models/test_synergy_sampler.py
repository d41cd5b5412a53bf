"""The synergy model's sampler keeps the joint distribution of its parameters and the wells.

Parameters are drawn from the prior and wells from them, by the formula in
docs/methods/discovery.md. The drugs' odds are held at 1, since their step is approximate.
"""

import numpy as np
import polars as pl
import pytest

from isobole import SimulatedLab
from isobole.models.dose_aware import tuning as noise_tuning
from isobole.models.dose_aware.cells import Cells
from isobole.models.excess import chain as chains
from isobole.models.excess import strong, tuning
from isobole.models.excess.terms import Ends, lanes_of
from isobole.wells.table import as_wells

from .joint_distribution import drifting_or_stuck, spread

RATE = 0.4


@pytest.fixture(scope="module")
def screen():
    """Drug-01 and Drug-02 meet on one sample only, where a strong synergy can change its level."""
    wells = SimulatedLab(drugs=4, samples=2, doses=2, synergies=0).conditions(single_agents=False)
    wells = wells.remove(sample="Normal-1", drug1="Drug-01", drug2="Drug-02")
    cells = Cells.of(as_wells(wells.with_columns(viability=pl.lit(0.5))))
    space, rng = cells.space, np.random.default_rng(0)
    alone = rng.uniform(0.4, 1, (2, space.treatment_count)).astype(np.float32)
    numbers = np.arange(2), np.arange(space.treatment_count), space.drug, space.drug % 2
    tables = Ends(*numbers, alone, cells.axes.position.astype(np.float32), 0 * alone)
    borrowed = rng.normal(0, 0.05, len(cells.viability)).astype(np.float32)
    ends = Ends.of(cells.conditions, tables)
    return chains.Layout(cells, ends, borrowed), ends


@pytest.fixture(autouse=True)
def _fixed_odds(monkeypatch):
    monkeypatch.setattr(chains, "draw_odds", lambda levels, odds, rng: odds)


def stretched_blocks(chain):
    shifts = {
        f"shift of a {level}": b for level, b in zip(tuning.SHIFTS, chain.shifts, strict=True)
    }
    return shifts | chain.mechanisms | {"pair": chain.pair, "matrix": chain.matrix}


def amplitudes(chain):
    return {f"{level} amplitude": block for level, block in chain.amplitudes.items()}


def draw_from_prior(chain, rng):
    for block in stretched_blocks(chain).values():
        block.effects.stretched = rng.lognormal(0, tuning.STRETCH)
    for own, _ in (stretched_blocks(chain) | amplitudes(chain)).values():
        own.scale[0, : own.size] = spread(own.usual_scale * own.stretched, rng, own.size)
        own.group_root[:] = np.sqrt(rng.chisquare(own.tails, len(own.values)) / own.tails)
    blocks = [*stretched_blocks(chain).values(), *chain.amplitudes.values()]
    for own, _ in (*blocks, *chain.propensities.values(), chain.form):
        drawn = rng.normal(own.mean, own.scale / own.group_root[:, None])
        own.values[:, : own.size] = drawn[:, : own.size]
    for level in chain.strong:
        level.rate, count = RATE, len(level.values)
        sizes = rng.lognormal(0, tuning.STRONG_SPREAD, count)
        level.values[:] = (rng.random(count) > np.exp(-RATE)) * sizes

    errors, layout = chain.noise, chain.layout
    errors.overall = spread(noise_tuning.USUAL_NOISE, rng) ** -2
    for factors, shape in (
        (errors.by_band, noise_tuning.BAND_SHAPE),
        (errors.by_sample, noise_tuning.SAMPLE_SHAPE),
    ):
        factors[:] = rng.gamma(shape, 1 / shape, len(factors))
    mixing = rng.chisquare(tuning.NOISE_TAILS, len(layout.excess)) / tuning.NOISE_TAILS
    precision = errors.precisions()[layout.cells.conditions.sample, layout.bands]
    chain.fit.root_weight[:] = np.sqrt(precision * mixing)
    chain.fit.value[:] = rng.normal(0, 1 / chain.fit.root_weight)


def excess_of(chain, ends):
    """The wells that the chain's parameters and residuals stand for."""
    layout, keys = chain.layout, dict(chains._keys_of(ends))

    def places(level):
        return np.searchsorted(layout.groups[level].keys, keys[level])

    def of(block, level, features):
        return np.sum(block.effects.values[places(level)] * features, axis=(0, 2))

    def factor(blocks, level):
        return blocks[level].effects.values[places(level), 0].prod(axis=0)

    propensity = factor(chain.propensities, "drug") * factor(chain.propensities, "treatment")
    of_sample, of_matrix = (factor(chain.amplitudes, level) for level in ("sample", "matrix"))
    pair, matrix = (own.of_cells() * of(chain.form, "screen", layout.forms) for own in chain.strong)
    shared = pair + propensity * of(chain.pair, "pair", layout.shapes)
    shared += sum(of(block, level, layout.shapes) for level, block in chain.mechanisms.items())
    own = matrix + propensity * of(chain.matrix, "matrix", layout.shapes)
    partners = (ends.alone - ends.alone.mean())[::-1].ravel()
    spared = lanes_of(len(partners), 1, partners).reshape(2, len(own), -1)
    spared *= 4 / tuning.DRUGS_TO_SHIFT
    shifts = (
        of(block, level, spared[: len(keys[level])])
        for level, block in zip(tuning.SHIFTS, chain.shifts, strict=True)
    )
    synergy = (1 + of_matrix) * layout.borrowed + (1 + of_matrix + of_sample) * shared + own
    return synergy + sum(shifts) + chain.fit.value


def statistics(chain):
    blocks = stretched_blocks(chain) | amplitudes(chain)
    found = {f"{name} spread": np.log(own.scale[0, 0]) for name, (own, _) in blocks.items()}
    for name, (own, _) in (blocks | chain.propensities | {"form": chain.form}).items():
        apart = ((own.values - own.mean) / own.scale)[:, : own.size]
        found[f"{name} effects"] = np.sum((apart.T * own.group_root) ** 2)
    for name, level in zip(("pairs", "matrices"), chain.strong, strict=True):
        found[f"strong {name}"] = level.values.sum()
    errors = np.sum((chain.fit.value * chain.fit.root_weight) ** 2)
    return found | {"noise": chain.noise.overall, "weighted errors": errors}


def faults(screen, repeats):
    (layout, ends), rng, pairs = screen, np.random.default_rng(0), []
    for _ in range(repeats):
        chain = chains.ExcessChain(layout, rng)
        chain.sweeps = tuning.BROAD_ALONE
        draw_from_prior(chain, rng)
        before, wells = statistics(chain), excess_of(chain, ends)
        chain.advance(4)
        assert np.abs(excess_of(chain, ends) - wells).max() < 1e-4
        pairs.append((before, statistics(chain)))
    return drifting_or_stuck(pairs)


def test_sweeps_keep_the_joint_distribution(screen):
    assert faults(screen, 600) == set()


def test_a_broken_step_is_caught(screen, monkeypatch):
    right = strong.Strong.log_odds
    monkeypatch.setattr(strong.Strong, "log_odds", lambda self, odds: right(self, odds) + 1)
    assert "strong matrices" in faults(screen, 200)
