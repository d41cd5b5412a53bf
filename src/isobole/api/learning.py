"""The verbs that fit one model to a screen: `fit`, `predict`, `hits`, `recommend`, `similarity`."""

import csv
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl

from isobole.api.opening import Opening, Source
from isobole.errors import InputError, NoRowsError
from isobole.io.options import FilePath
from isobole.io.read import read_conditions
from isobole.io.write import refuse_to_replace
from isobole.models.options import Fitting
from isobole.notices import note
from isobole.options import About, verb
from isobole.ranking.objective import Objective
from isobole.remedies import Option
from isobole.screen.clusters import Clustering, Clusters
from isobole.screen.fit import Fit, Listing
from isobole.screen.recommendation import NextRound
from isobole.screen.screen import Screen
from isobole.wells.requests import standardised
from isobole.wells.schema import CONDITION, MATRIX, Frame, has_doses

if TYPE_CHECKING:
    from isobole.reporting.contents import Contents


@dataclass(frozen=True, repr=False)
class Similarity(Clusters):
    def contents(self) -> "Contents":
        from isobole.reporting.contents import Contents

        sheets = {"Drug clusters": self.drug_map, "Sample clusters": self.sample_map}
        sheets |= {"Drug correlations": self.drugs, "Sample correlations": self.samples}
        scope = f"{len(self.samples):,} samples · {len(self.drugs):,} drugs"
        return Contents(similarity=self, sheets=sheets, scope=scope, notices=self.notices)

    def write(self, folder: FilePath) -> None:
        """Write the tables and `report.html`."""
        from isobole.reporting.report import write_results

        tables = {f"{k}.csv": v for k, v in vars(self).items() if isinstance(v, pl.DataFrame)}
        for path in (Path(folder, name) for name in ("drugs.csv", "samples.csv")):
            if path.is_file() and not _holds_correlations(path):  # A lab's sheets have those names.
                refuse_to_replace(path)
        write_results(folder, "similarity", tables, self.contents())


def _holds_correlations(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        header, *rows = list(csv.reader(file)) or [[]]
    return bool(rows) and [row[:1] for row in rows] == [[name] for name in header[1:]]


def _fit(measured: Source, opening: Opening, fitting: Fitting, start: Fit | None = None) -> Fit:
    screen = opening.screen(measured)
    screen.require_treatments()
    if screen is not measured:  # The user's own screen may go on to other verbs.
        screen.keep_only_verdicts()
    return Fit(screen, fitting, start)


@verb
def fit(measured: Source, *, start: Fit | None = None, fitting: Fitting, opening: Opening) -> Fit:
    """Fit once, to use many times. `start`, the previous round's fit, shortens the warm-up."""
    fitted = _fit(measured, opening, fitting, start)
    _ = fitted.posterior
    return fitted


@verb
def predict(
    measured: Source,
    *,
    at: Annotated[Frame | FilePath, About("The conditions to predict.", "CONDITIONS", typed=Path)],
    fitting: Fitting,
    opening: Opening,
) -> pl.DataFrame:
    """The rows of `at`, in order, with `predicted`, `lower` and `upper` (90%, for one new well).

    With doses there is also `synergy`, in points, and its own 90% interval.
    """
    return _fit(measured, opening, fitting).predict(at)


@verb
def hits(
    measured: Source,
    *,
    objective: Objective,
    listing: Listing,
    fitting: Fitting,
    opening: Opening,
) -> pl.DataFrame:
    """One row a pair at its best doses, best first, with a 90% interval for its `score`.

    `probability` is that of passing `threshold`. A campaign's own targets, controls, `model` and
    `rank_by` are the default.
    """
    return _fit(measured, opening, fitting).hits(**vars(objective), **vars(listing))


@verb
def recommend(
    measured: Source | None = None,
    *,
    wanted: NextRound,
    objective: Objective,
    fitting: Fitting,
    opening: Opening,
) -> pl.DataFrame:
    """The chosen conditions in order, with `plate` and `score`.

    Candidates with a `plate` column are chosen as whole plates; with no candidates, every
    unmeasured condition is one. With nothing measured, the result is a first round. By default a
    round is 3 samples with 3 plates of 315 wells, or as much of that as the candidates allow.
    `by`, `targets` and `controls` tell the `hits` strategy what a hit is. `wells` is a budget,
    shared equally among the samples. With `per_sample` those are the targets, which may be new.

    With one number a pair, a round is 5% of every sample's pairs. A first round is 10%, laid out by
    `design`, and the `hits` strategy seeks values past `threshold`.
    """
    fitted = None
    with nullcontext() if wanted.candidates is None else suppress(NoRowsError):
        fitted = None if measured is None else _fit(measured, opening, fitting)
    if fitted is None:
        if wanted.candidates is None:
            text = "Give the measured wells or, for a first round, "
            raise InputError(text, Option("candidates"), ".")
        note("first-round", "Nothing is measured yet: this is a first round.")
        offered = read_conditions(wanted.candidates, doses=False, **opening.for_reading)
        columns, readout = (CONDITION, "viability") if has_doses(offered) else (MATRIX, "value")
        nothing = standardised(offered, offered[:0]).select(columns)[:0]
        nothing = nothing.with_columns(pl.lit(None, pl.Float64).alias(readout))
        fitted = Fit(Screen(nothing, options=opening), fitting)
        wanted = replace(wanted, candidates=offered)
    return fitted.recommend(**vars(objective), **vars(wanted))


@verb
def similarity(
    measured: Source, *, clustering: Clustering, fitting: Fitting, opening: Opening
) -> Similarity:
    """Correlate drugs, and samples, by a model's predictions. It also takes the result of `fit`."""
    fitted = measured if isinstance(measured, Fit) else _fit(measured, opening, fitting)
    clustering = clustering.completed(fitting.preset or fitted.preset)
    return Similarity(**vars(fitted.similarity(**vars(clustering))))
