"""How many strong synergies a screen has shown, and how many it probably still hides."""

from typing import NamedTuple

import numpy as np

from isobole.models.protocol import Draws
from isobole.numerics.lookup import positions_in
from isobole.numerics.random import stream
from isobole.ranking.matrix_means import WholeMatrices
from isobole.ranking.objective import USUAL_THRESHOLDS, Scoring
from isobole.wells.space import Conditions

_MOST_PAIRS = 4000  # Of the probed and of the others; a sample stands for the rest.


class Tally(NamedTuple):
    found: float
    unfound: float


def strong_synergies(scoring: Scoring, combinations: Conditions, measured: Conditions) -> Tally:
    """Of the pairs in `combinations`, those whose mean score over their doses passes the threshold.

    A pair is found once it has a well on a target and is more likely strong than not. The others'
    chances add up to the number unfound.
    """
    bar, keys = scoring.threshold or USUAL_THRESHOLDS["synergy"], np.sort(combinations.keys)
    pairs = combinations[np.unique(combinations.pair_keys, return_index=True)[1]]
    tried = measured.pair_keys[np.isin(measured.sample, scoring.targets)]
    is_probed, found, unfound = np.isin(pairs.pair_keys, tried), 0.0, 0.0
    for own, can_be_found in ((pairs[is_probed], True), (pairs[~is_probed], False)):
        most = _MOST_PAIRS * (25 if can_be_found else 1)
        some = own[stream(0, "pairs").permutation(len(own))[:most]]
        grid = WholeMatrices.around(some, lambda wells: positions_in(keys, wells.keys) >= 0)
        for _, means, _ in grid.drawn(lambda wells: Draws(scoring.draws(wells), np.zeros(1))):
            chance = (means > bar).mean(axis=1)
            is_found = (chance >= 0.5) & can_be_found
            found += is_found.sum() * len(own) / len(some)
            unfound += chance[~is_found].sum() * len(own) / len(some)
    return Tally(float(found), float(unfound))
