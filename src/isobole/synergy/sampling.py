"""How long the chains of a matrix run: until they agree on `synergy`, and know it well enough."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from isobole.errors import InputError, require_at_least
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.numerics.diagnostics import convergence
from isobole.numerics.nuts import CHAINS, Effort
from isobole.numerics.random import stream
from isobole.synergy.experiments import Experiment
from isobole.synergy.fit import Axis, pose
from isobole.synergy.model import SurfaceModel
from isobole.synergy.stack import Doses, Fitted, Stack

MOST_DOSES = 48
GOOD_RHAT, GOOD_ESS = 1.05, 400

_MOST_DIVERGENT = 0.05
_NEARLY = 0.75
_NUMBERS_A_STACK = 150_000  # In one of its arrays. More would not stay in the processor's cache.


class Plan(NamedTuple):
    """Efforts to try in turn, and when to stop."""

    efforts: tuple[Effort, ...]
    rhat: float = GOOD_RHAT
    ess: float = GOOD_ESS
    precision: float = 0.0
    """If they may, chains run on to an effective sample size of this times `synergy`'s sd cubed.

    Its square would even out the error of the mean. The cube allows for the error of the sd too,
    which counts for more as the wells make up more of the interval.
    """
    is_short: bool = False
    """Short chains take trajectories of one length, and their fits count as approximate."""

    def with_draws(self, draws: int | None) -> "Plan":
        """A later attempt keeps its own number of draws if that is larger."""
        if draws is None:
            return self
        require_at_least(100, draws=draws)
        each = -(-draws // CHAINS)
        first, *later = self.efforts
        efforts = first._replace(draws=each), *(e._replace(draws=max(each, e.draws)) for e in later)
        return self._replace(efforts=efforts)


QUICK = Plan(
    (
        Effort((14, 40, 6), 64, 0.8, 3, stretches=9),
        Effort((20, 30, 50, 10), 64, 0.85, 4, stretches=5),
    ),
    rhat=1.1,
    ess=40,
    is_short=True,
)
SHORT = QUICK._replace(precision=40.0)
USUAL = Plan(
    (
        Effort((20, 30, 40, 50, 20), 300, 0.85, 5, stretches=8),
        Effort((30, 50, 80, 120, 40), 800, 0.9, 7, stretches=6),
        Effort((40, 80, 120, 200, 60), 2500, 0.95, 9, stretches=3),
    )
)
THOROUGH = Plan(
    (
        Effort((20, 30, 50, 100, 40), 2000, 0.9, 9),
        Effort((40, 80, 120, 200, 60), 3000, 0.95, 10),
        Effort((40, 80, 160, 400, 100), 4000, 0.98, 10),
    )
)


class Layout(NamedTuple):
    experiment: Experiment
    axes: tuple[Axis, Axis]
    scored: Doses
    """The doses among which `synergy` is taken."""
    design: Hashable
    """Matrices of one design can share a stack."""

    @classmethod
    def of(cls, experiment: Experiment, model: SurfaceModel) -> "Layout":
        wells = experiment.pooled()
        axes = Axis.of(wells.dose1, model), Axis.of(wells.dose2, model)
        for drug, axis in zip(experiment.names[1:], axes, strict=True):
            if (count := len(axis.doses)) > MOST_DOSES:
                raise InputError(f"{drug} has {count} doses; the model takes {MOST_DOSES}.")
        first, second = (axis.doses for axis in axes)
        if not model.paper:
            first, second = wells.combined_doses()
        measured = np.array(
            [(first[:, None] == w.dose1) @ (w.dose2[:, None] == second) for w in experiment.runs]
        )
        design = len(axes[0].doses), len(axes[1].doses), measured.shape, measured.tobytes()
        return cls(experiment, axes, (first, second), design)


class Sampled(NamedTuple):
    """Matrices that are finished, at their scored doses."""

    numbers: list[int]
    """Their positions among those that were asked for."""
    stack: Stack
    rhat: Floats
    ess: Floats


def sample_matrices(
    experiments: Sequence[Experiment], model: SurfaceModel, plan: Plan, seed: int
) -> Iterator[Sampled]:
    """Each matrix once, in any order. Its draws do not depend on the others."""
    designs: dict[Hashable, list[tuple[int, Layout]]] = {}
    for number, experiment in enumerate(experiments):
        layout = Layout.of(experiment, model)
        designs.setdefault(layout.design, []).append((number, layout))
    for alike in designs.values():
        experiment, _, (first, second), _ = alike[0][1]
        size = len(experiment.runs) * len(first) * len(second) * plan.efforts[0].draws * CHAINS
        most = max(_NUMBERS_A_STACK // size, 1)
        for start in range(0, len(alike), most):
            yield from _sample_alike(dict(alike[start : start + most]), model, plan, seed)


def _sample_alike(
    waiting: dict[int, Layout], model: SurfaceModel, plan: Plan, seed: int
) -> Iterator[Sampled]:
    problems = {
        n: [pose(run, own.axes, model, own.experiment.noise_ratio) for run in own.experiment.runs]
        for n, own in waiting.items()
    }
    randoms = {n: stream(seed, *own.experiment.names) for n, own in waiting.items()}
    for attempt, effort in enumerate(plan.efforts, 1):
        chains = {
            n: [run.sample(effort, randoms[n], fixed=plan.is_short) for run in problems[n]]
            for n in waiting
        }
        due = dict.fromkeys(chains, 1)  # The stretch after which each is next judged.
        for stretch in range(1, effort.stretches + 1):
            fits = {n: tuple(map(next, chains[n])) for n in due}
            if not (numbers := [n for n in due if due[n] == stretch]):
                continue
            members = [
                Fitted(waiting[n].experiment, model, fits[n], seed, attempt) for n in numbers
            ]
            stack = Stack.of(members, [waiting[n].scored for n in numbers])
            rhat, ess = convergence(stack.synergy.reshape(len(members), -1, CHAINS).T)
            is_good, needed = _judged(stack, rhat, ess, plan, stretch, effort.stretches)
            due = {n: at for n, at in (due | dict(zip(numbers, needed, strict=True))).items() if at}
            done = is_good | ((needed == 0) & (attempt == len(plan.efforts)))
            if finished := list(compress(numbers, done)):
                yield Sampled(finished, stack.only(done), rhat[done], ess[done])
                waiting = {n: own for n, own in waiting.items() if n not in finished}


def _judged(
    stack: Stack, rhat: Floats, ess: Floats, plan: Plan, stretch: int, longest: int
) -> tuple[Flags, Integers]:
    """Whether each fit is good, and the stretch to which its chains should run on, or else 0."""
    divergent = np.array([np.mean([fit.divergences for fit in m.fits]) for m in stack.members])
    is_smooth = divergent <= _MOST_DIVERGENT * stack.synergy.shape[1]
    wanted = np.maximum(plan.precision * stack.synergy.std(axis=1) ** 3, plan.ess)
    # Chains that have run on once are not sent back for a small shortfall.
    least = np.maximum(wanted * (1 if stretch == 1 else _NEARLY * (stretch < longest)), plan.ess)
    is_good = is_smooth & (rhat <= plan.rhat) & (ess >= least)
    # Running on beats starting again, if it can be expected to get there.
    goes_on = ~is_good & is_smooth & (ess * longest / stretch >= plan.ess) & (stretch < longest)
    # Short chains cost less to run than to judge often.
    enough = np.clip(np.round(stretch * wanted / ess) * plan.is_short, stretch + 1, longest)
    return is_good, np.where(goes_on, enough, 0).astype(int)
