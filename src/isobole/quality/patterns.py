"""The spatial faults that a plate is tested for, and the tests."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.quality.faults import COLUMN, DRIFT, EDGE, ROW
from isobole.quality.plate_model import PlateWells, indicators
from isobole.wells.addresses import ROW_NAMES

# Real plates are never perfectly even, so a finding must be this large as well as significant.
_LEAST_EFFECT = 0.0925
_FALSE_ALARMS = 0.02
SMOOTH = [0, 1, 2]
_FEWEST_IN_A_LINE = 3
_CONFOUNDED_FREEDOM = 6
_FEWEST_PEERS, _LEAST_SPREAD = 6, 0.015
_MOST_STRIPES = 12


class Finding(NamedTuple):
    kind: str
    where: str
    points: float | None


class Patterns(NamedTuple):
    """For some wells: a column for each drift, the edge, each row and each column."""

    values: Floats
    kinds: list[str]
    names: list[str]

    def of_kind(self, kind: str) -> Flags:
        return np.array(self.kinds) == kind


def patterns_of(rows: Integers, columns: Integers) -> Patterns:
    """Drifts run across the wells given, and the edge is their outermost ring."""
    drifts = [(axis - axis.min()) / max(np.ptp(axis), 1) - 0.5 for axis in (rows, columns)]
    edge = (np.abs(drifts[0]) == 0.5) | (np.abs(drifts[1]) == 0.5)
    used_rows, used_columns = np.unique(rows), np.unique(columns)
    return Patterns(
        np.column_stack(
            [*drifts, edge, rows[:, None] == used_rows, columns[:, None] == used_columns]
        ),
        [DRIFT, DRIFT, EDGE, *[ROW] * len(used_rows), *[COLUMN] * len(used_columns)],
        ["top to bottom", "left to right", "outer wells"]
        + [ROW_NAMES[row - 1] for row in used_rows]
        + [str(column) for column in used_columns],
    )


def confounded(patterns: Patterns, wells: PlateWells) -> Flags:
    """The patterns that follow a treatment or a dose step, as on a stamped plate or in a series."""
    holds = np.hstack([indicators(held)[0] > 0 for held in (wells.treatments, wells.steps)])
    lines = patterns.values[:, len(SMOOTH) :]
    shared = lines.T @ holds
    follows = (shared >= 0.4 * lines.sum(axis=0)[:, None]) & (shared >= holds.sum(axis=0) / 4)
    flags = np.r_[[False] * len(SMOOTH), follows.any(axis=1)]
    by_row, by_column = (flags[patterns.of_kind(kind)].mean() > 0.5 for kind in (ROW, COLUMN))
    flags[SMOOTH] = by_row, by_column, by_row or by_column
    return flags


def find_patterns(
    patterns: Patterns, information: Floats, score: Floats, doubtful: Flags, foreseen: Flags
) -> list[Finding]:
    """Take stripes one at a time, clearest first, then judge drifts and the edge beside them.

    A `doubtful` pattern could be a drug's effect, and is held to a heavy-tailed bound. A doubtful
    line is tested only if most of its wells were `foreseen` from outside the plate.
    """
    freedom = np.where(doubtful, _CONFOUNDED_FREEDOM, len(patterns.values) // 4)
    tests = [patterns.kinds.count(kind) for kind in patterns.kinds]
    bounds = np.array(list(map(_bound, freedom.tolist(), tests)))
    # A vague prior keeps patterns that coincide, such as a lone row and the mean, apart.
    information = information + np.eye(len(score))
    wells = patterns.values.sum(axis=0)
    testable = (wells >= _FEWEST_IN_A_LINE) & (~doubtful | (foreseen @ patterns.values > wells / 2))
    testable[SMOOTH] = False
    chosen = list(SMOOTH)
    for _ in range(_MOST_STRIPES):
        through = np.linalg.solve(information[np.ix_(chosen, chosen)], information[chosen])
        left = np.maximum(information.diagonal() - (information[chosen] * through).sum(axis=0), 1)
        effects = (score - through.T @ score[chosen]) / left
        clearness = np.abs(effects) * np.sqrt(left)
        for kind in (ROW, COLUMN):
            peers = testable & doubtful & patterns.of_kind(kind)
            clearness[peers] = _among_peers(effects[peers])
        passing = testable & (np.abs(effects) >= _LEAST_EFFECT) & (clearness > bounds)
        if not passing.any():
            break
        chosen.append(int(np.argmax(clearness * passing)))
        testable[chosen[-1]] = False
    covariance = np.linalg.inv(information[np.ix_(chosen, chosen)])
    effects, errors = covariance @ score[chosen], np.sqrt(covariance.diagonal())
    return [
        Finding(patterns.kinds[at], patterns.names[at], 100 * float(effect))
        for at, effect, error in zip(chosen, effects, errors, strict=True)
        if abs(effect) >= _LEAST_EFFECT and (at not in SMOOTH or abs(effect) > bounds[at] * error)
    ]


def _among_peers(effects: Floats) -> Floats:
    """Lines that follow treatments are measured against how far off the other such lines are."""
    if len(effects) < _FEWEST_PEERS:
        return np.zeros(len(effects))
    distances = np.abs(effects - np.median(effects))
    return distances / max(np.quantile(distances, 0.75) / 1.15, _LEAST_SPREAD)


@functools.cache
def _bound(freedom: int, tests: int) -> float:
    return float(stdtrit(freedom, 1 - _FALSE_ALARMS / 2 / tests))
