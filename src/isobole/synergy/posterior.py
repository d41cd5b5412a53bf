"""The posterior of one matrix: its surfaces, and its summaries draw by draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from isobole.errors import InputError
from isobole.numerics.arrays import Floats
from isobole.numerics.nuts import CHAINS
from isobole.synergy.comparison import log_bayes_factor, log_cpo
from isobole.synergy.experiments import Experiment
from isobole.synergy.model import SurfaceModel
from isobole.synergy.stack import Stack


class Surface(NamedTuple):
    """Draws of viability as a share of the untreated level, of shape (doses, doses, draws)."""

    doses1: Floats
    doses2: Floats
    viability: Floats
    bliss: Floats
    """What the single agents lead one to expect. For a fold change this is by Loewe."""


@dataclass(frozen=True, repr=False)
class Posterior:
    """Each run is fitted apart, and the matrix is their mean. Draws are on an array's last axis."""

    _stack: Stack
    """This matrix alone, at all its doses."""

    def __repr__(self) -> str:
        (sample, *drugs), synergy = self.experiment.names, self.synergy
        return (
            f"<Posterior of {' + '.join(drugs)} on {sample}: {len(synergy):,} draws, synergy "
            f"{synergy.mean():.1f} ± {synergy.std():.1f} points before variation between runs>"
        )

    @property
    def experiment(self) -> Experiment:
        return self._stack.members[0].experiment

    @property
    def model(self) -> SurfaceModel:
        return self._stack.model

    @property
    def synergy(self) -> Floats:
        return np.asarray(self._stack.synergy[0])

    @property
    def untreated(self) -> Floats:
        return np.asarray(self._stack.untreated[0].mean(axis=0))

    def quantities(self) -> dict[str, Floats]:
        """Draws of the summaries, but for Loewe's, and of the parameters."""
        return {name: draws[0] for name, draws in self._stack.quantities().items()}

    def draws(self) -> pl.DataFrame:
        """One row a draw, with the parameters and every summary."""
        chain = np.arange(len(self.synergy)) % CHAINS
        loewe = self._stack.excess(self._stack.loewe)[0]
        return pl.DataFrame({"chain": chain, **self.quantities(), "synergy_loewe": loewe})

    def surface(
        self, doses1: Sequence[float] | None = None, doses2: Sequence[float] | None = None
    ) -> Surface:
        """The surface at any positive doses; by default, at those in the data."""
        first, second = wanted = [
            own[0] if doses is None else np.asarray(doses, float)
            for own, doses in zip(self._stack.doses, (doses1, doses2), strict=True)
        ]
        if not all(d.ndim == 1 and d.size and (np.isfinite(d) & (d > 0)).all() for d in wanted):
            raise InputError("Give each drug a list of doses above 0.")
        (levels1, at1), (levels2, at2) = (np.unique(own, return_inverse=True) for own in wanted)
        stack, at = Stack.of(self._stack.members, [(levels1, levels2)]), np.ix_(at1, at2)
        return Surface(first, second, stack.viability[0][at], stack.expected[0][at])

    def single_agent(self, drug: int, doses: Floats) -> Floats:
        """Draws of the viability under drug 1 or 2 alone: (doses, draws)."""
        return np.asarray(self._stack.curves[drug - 1].at(np.log10(doses)[:, None])[0].mean(axis=0))

    def log_bayes_factor(self) -> float:
        """The natural log of the evidence for an interaction over that for none, in these runs."""
        return log_bayes_factor(self._stack.members[0])

    def cpo(self) -> pl.DataFrame:
        """Each well with the log of its conditional predictive ordinate. Their sum is the LPML."""
        return pl.DataFrame(self.experiment.pooled()._asdict() | {"log_cpo": log_cpo(self._stack)})
