"""First rounds for a screen with one number a pair: graphs whose edges are the pairs to measure.

A design puts the pairs on offer in order of preference. The most preferred spanning tree is taken
first, so every design is as connected as the pairs on offer allow. Samples share strength, so where
each has too few tests to join up its own drugs, they join them up together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.random import Generator

from isobole.errors import InputError, choose
from isobole.numerics.arrays import Floats, Integers
from isobole.wells.space import Conditions

FIRST_SHARE, LATER_SHARE = 0.1, 0.05
"""Of a sample's pairs, in the first round and in each later one."""


class _Edges(NamedTuple):
    """Pairs on offer, with the drugs numbered at random from 0."""

    one: Integers
    other: Integers
    drugs: int
    wanted: int


def _random(edges: _Edges, _: float | None, rng: Generator) -> Floats:
    return rng.random(len(edges.one))


def _small_world(edges: _Edges, rewired: float | None, rng: Generator) -> Floats:
    """Watts and Strogatz: neighbours on a ring, of which a share is replaced at random."""
    apart, chance = np.abs(edges.one - edges.other), rng.random((3, len(edges.one)))
    ring = np.argsort(np.minimum(apart, edges.drugs - apart) + chance[0])[: edges.wanted]
    chance[1, ring] -= chance[2, ring] >= (0.5 if rewired is None else rewired)
    return chance[1]


def _scale_free(edges: _Edges, exponent: float | None, rng: Generator) -> Floats:
    """The hidden-parameter model: a pair's chance is the product of its drugs' weights."""
    weight = np.arange(1, edges.drugs + 1) ** (-1 / ((exponent or 2.5) - 1))
    return rng.standard_exponential(len(edges.one)) / (weight[edges.one] * weight[edges.other])


def _hub(edges: _Edges, hubs: float | None, rng: Generator) -> Floats:
    """A few drugs with every other, by default in half the pairs, and the rest at random."""
    count = hubs or max(1, edges.wanted // (2 * edges.drugs))
    return np.minimum(np.minimum(edges.one, edges.other), count) + rng.random(len(edges.one))


class _Kind(NamedTuple):
    preference: Callable[[_Edges, float | None, Generator], Floats]
    allows: Callable[[float], bool]
    takes: str


DESIGNS = {
    "random": _Kind(_random, lambda _: False, "no number"),
    "small-world": _Kind(_small_world, lambda x: 0 <= x <= 1, "a share to rewire, from 0 to 1"),
    "scale-free": _Kind(_scale_free, lambda x: 1.5 <= x <= 10, "an exponent, from 1.5 to 10"),
    "hub": _Kind(_hub, lambda x: x >= 1 and x.is_integer(), "a whole number of hubs"),
}
DESIGNS_HELP = "random, small-world[:REWIRED], scale-free[:EXPONENT] or hub[:HUBS]."


@dataclass(frozen=True)
class StartingDesign:
    kind: str
    number: float | None = None

    @classmethod
    def named(cls, text: str) -> Self:
        """From `hub`, `hub:3`, `small-world:0.2` and the like."""
        name, _, given = text.partition(":")
        kind = choose("design", name, DESIGNS)
        try:
            number = float(given) if given else None
        except ValueError:
            number = np.nan
        if number is not None and not kind.allows(number):
            raise InputError(f"The {name} design takes {kind.takes}, not {given!r}.")
        return cls(name, number)

    def rows(self, offered: Conditions, count: int, rng: Generator) -> Integers:
        """`count` of one sample's distinct pairs, or more if so few cannot join up the drugs."""
        drugs, ends = np.unique([offered.first, offered.second], return_inverse=True)
        edges = _Edges(*rng.permutation(len(drugs))[ends], len(drugs), count)  # type: ignore[call-arg]
        order = np.argsort(DESIGNS[self.kind].preference(edges, self.number, rng))
        places = np.arange(len(order))
        graph = scipy.sparse.coo_array(
            (places + 1.0, tuple(ends[:, order])), shape=(len(drugs),) * 2
        )
        tree = scipy.sparse.csgraph.minimum_spanning_tree(graph).data.astype(int) - 1
        rest = np.setdiff1d(places, tree)[: max(count - len(tree), 0)]
        return order[np.union1d(tree, rest)]

    def rows_of_samples(
        self, offered: Sequence[Conditions], counts: Sequence[int], rng: Generator
    ) -> list[Integers]:
        """Like `rows`, for several samples that are tested in one round."""
        own = list(zip(offered, counts, strict=True))
        can_join = (count >= len(np.union1d(p.first, p.second)) - 1 for p, count in own)
        if len(own) == 1 or all(can_join):
            return [self.rows(pairs, count, rng) for pairs, count in own]
        keys = np.unique(np.concatenate([pairs.on(0).keys for pairs in offered]))
        design = self.rows(Conditions.from_keys(offered[0].space, keys), sum(counts), rng)
        uses, chosen = np.ones(len(keys)), list[Integers]()
        uses[design] = 0
        more = -(-max(len(design) - sum(counts), 0) // len(own))
        for pairs, count in own:
            place = np.searchsorted(keys, pairs.on(0).keys)
            chosen.append(np.argsort(uses[place] + rng.random(len(place)))[: count + more])
            uses[place[chosen[-1]]] += 1
        return chosen
