"""What makes a combination a hit: efficacy, synergy or selectivity, computed draw by draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from isobole.errors import InputError, choose, listed, unknown
from isobole.io.options import several
from isobole.models.protocol import Posterior
from isobole.models.summaries import Synergy
from isobole.numerics.arrays import Floats, Integers
from isobole.options import About
from isobole.remedies import Option
from isobole.wells.space import Conditions, Space

USUAL_THRESHOLDS = {"efficacy": 0.7, "synergy": 10.0, "selectivity": 0.2}
PAIR_HIT_SHARE = 0.25
"""With one number a pair and no threshold, a search is for this share of each sample's pairs."""

_CONDITIONS_AT_A_TIME = 2048

Targets = Annotated[
    Sequence[str], About("The samples to kill.", "A,B", "all but the controls", list[str], True)
]
Controls = Annotated[Sequence[str], About("The samples to spare.", "A,B", None, list[str], True)]
HighIsGood = Annotated[bool, About("With one number a pair, which values are hits.")]


@dataclass(frozen=True)
class Objective:
    """Efficacy and selectivity are fractions, like viability; synergy is in points."""

    by: Annotated[
        str | None,
        About(
            "What makes a hit: efficacy, synergy or selectivity.",
            "NAME",
            "selectivity where there are controls, or else efficacy",
            choices=("efficacy", "synergy", "selectivity"),
        ),
    ] = None
    targets: Targets = ()
    controls: Controls = ()
    threshold: Annotated[
        float | None,
        About(
            "What a hit must pass.",
            default="efficacy 0.7, synergy 10, selectivity 0.2; of pairs, the best quarter",
        ),
    ] = None
    high_is_good: HighIsGood = True

    @property
    def name(self) -> str:
        return self.by or ("selectivity" if self.controls else "efficacy")

    @property
    def pair_sign(self) -> int:
        """Turns the value of a pair so that high is good."""
        return 1 if self.high_is_good else -1

    def check(self, space: Space) -> tuple[Integers, Integers]:
        """The numbers of the targets, and of the controls if the score uses them."""
        choose("ranking", self.name, USUAL_THRESHOLDS)
        self._check_options(space)
        targets, controls = _numbered(self.targets, space), _numbered(self.controls, space)
        if not len(targets):
            targets = np.setdiff1d(np.arange(len(space.samples)), controls)
        if both := [space.samples[k] for k in np.intersect1d(targets, controls)]:
            raise InputError(f"{listed(both)} cannot be both a target and a control.")
        if not len(targets):
            raise InputError("Every sample is a control. Leave at least one as a target.")
        if self.name == "selectivity" and not len(controls):
            raise InputError(
                "Selectivity compares with control samples: name them in ", Option("controls"), "."
            )
        return targets, controls if self.name == "selectivity" else controls[:0]

    def _check_options(self, space: Space) -> None:
        if space.has_doses and not self.high_is_good:
            raise InputError(
                Option("high_is_good", False),
                " is for one number a pair, and this screen has doses.",
            )
        if self.threshold is None:
            return
        if not np.isfinite(self.threshold):
            raise InputError(f"threshold must be a number, not {self.threshold}.")
        if space.has_doses and self.name != "synergy" and abs(self.threshold) > 1:
            raise InputError(
                f"A threshold of {self.name} is a fraction, such as "
                f"{USUAL_THRESHOLDS[self.name]}, not {self.threshold:g}."
            )


def _numbered(names: Sequence[str], space: Space) -> Integers:
    names = several(names)
    found = space.find_samples(names)
    if (found < 0).any():
        raise unknown("sample", names[found.argmin()], space.samples)
    return np.unique(found)


class Scoring:
    """An objective applied to one posterior. Higher scores are better."""

    def __init__(self, objective: Objective, posterior: Posterior, space: Space) -> None:
        self.objective, self.posterior, self.space = objective, posterior, space
        self.targets, self.controls = objective.check(space)
        self.samples = np.append(self.targets, self.controls)
        by_synergy = objective.name == "synergy" and space.has_doses
        self._synergy = Synergy(posterior, space) if by_synergy else None

    @property
    def sign(self) -> int:
        """Turns a score into the number that the user reads, and back."""
        plain_value = not self.space.has_doses and not len(self.controls)
        return self.objective.pair_sign if plain_value else 1

    @property
    def threshold(self) -> float | None:
        """As a score. Values of pairs have no usual threshold."""
        if self.objective.threshold is not None:
            return self.sign * self.objective.threshold
        return USUAL_THRESHOLDS[self.objective.name] if self.space.has_doses else None

    def batches(self, count: int) -> list[slice]:
        """Runs of combinations whose draws on all the samples take little memory."""
        size = max(64, _CONDITIONS_AT_A_TIME // len(self.samples))
        return [slice(start, start + size) for start in range(0, count, size)]

    def draws(self, combinations: Conditions) -> Floats:
        """A row for each combination, whose own sample is ignored, and a column a draw."""
        samples = self.samples[:, None]
        conditions = Conditions.of(self.space, samples, combinations.first, combinations.second)
        benefit = self._benefit(conditions).reshape(len(samples), len(combinations), -1)
        score = _median(list(benefit[: len(self.targets)]))
        return score - benefit[len(self.targets) :].max(axis=0) if len(self.controls) else score

    def _benefit(self, conditions: Conditions) -> Floats:
        if self._synergy:
            return self._synergy(conditions).mean
        readout = self.posterior.draws(conditions).readout
        if self.space.has_doses:
            return 1 - readout
        return self.objective.pair_sign * readout


def _median(layers: list[Floats]) -> Floats:
    """Elementwise, by Batcher's merge exchange: many times quicker than sorting short columns."""
    count = len(layers)
    top = 1 << max(count - 1, 1).bit_length() - 1
    stride = top
    while stride:
        span, phase, distance = top, 0, stride
        while distance:
            for i in range(count - distance):
                if i & stride == phase:
                    one, other = layers[i], layers[i + distance]
                    layers[i], layers[i + distance] = np.minimum(one, other), np.maximum(one, other)
            span, phase, distance = span // 2, stride, span - stride
        stride //= 2
    return (layers[(count - 1) // 2] + layers[count // 2]) / 2
