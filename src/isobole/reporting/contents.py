"""What a report can be made from."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from isobole.io.reading import Reading, reading_in
from isobole.notices import Notice
from isobole.quality.plates import PlateQuality
from isobole.reporting.comparison import Compared
from isobole.reporting.frames import combination_in_sample
from isobole.reporting.matrices import ranked_matrices
from isobole.screen.log import Entry, of_notices
from isobole.screen.quality import Quality
from isobole.screen.synergies import Synergies
from isobole.screen.verdict import Verdict
from isobole.wells.typed import Units, as_typed

if TYPE_CHECKING:  # They import the models of whole screens, which an analysis does not need.
    from isobole.screen.clusters import Clusters
    from isobole.screen.evidence import Evidence

of_an_example: ContextVar[bool] = ContextVar("of_an_example", default=False)
"""Whether the reports that are being made are of one of the simulated examples."""


@dataclass
class Contents:
    """A section of the report appears only if its part is given."""

    title: str = ""
    """By default one that suits the rest."""
    simulated: bool = field(default_factory=of_an_example.get)
    analysis: Synergies | None = None
    quality: Quality | None = None
    """By default that of `analysis`."""
    plates: PlateQuality | None = None
    """By default those of `quality`."""
    verdict: Verdict | None = None
    """By default that of `quality`, as are `log` and `reading`."""
    log: Sequence[Entry] = ()
    reading: Reading | None = None
    notices: Sequence[Notice] = ()
    """What was said while the results were made. They join the `log`."""
    rounds: pl.DataFrame | None = None
    """`plate, round`."""
    hits: pl.DataFrame | None = None
    """A model's ranking, from `hits`."""
    evidence: "Evidence | None" = None
    """What lies behind `hits`."""
    forecasts: pl.DataFrame | None = None
    """`viability` or `value`, and `predicted`; optionally `lower, upper, round`."""
    accuracy: pl.DataFrame | None = None
    """`round, r2`: how well each round was predicted before it was seen."""
    curve: pl.DataFrame | None = None
    """`model, strategy, seed, wells, r2`, from `simulate`."""
    coverage: pl.DataFrame | None = None
    """`drug1, drug2, measured, possible`, and optionally `sample`: counts of conditions."""
    similarity: "Clusters | None" = None
    comparison: Compared | None = None
    next_plates: pl.DataFrame | None = None
    """A table of wells, with `plate` and `well` but no viability."""
    advice: Sequence[str] = ()
    """What to run next. The first sentence is the headline."""
    progress: Sequence[str] = ()
    """How well the model predicts. The first sentence is the headline."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """For the methods paragraph."""
    sheets: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """More tables for the workbook."""
    scope: str = ""
    """The size of the screen, where the other parts do not show it."""

    def __post_init__(self) -> None:
        if self.quality is None and self.analysis is not None:
            self.quality = self.analysis.quality
        if self.plates is None:
            self.plates = self.quality
        if self.quality is not None:
            self.verdict = self.verdict or self.quality.verdict
            self.reading = self.reading or self.quality.reading
            self.log = self.log or self.quality.log
        self.reading = self.reading or reading_in(self.notices)
        self.log = list(dict.fromkeys([*self.log, *of_notices(self.notices)]))
        for name, part in vars(self).items():
            if isinstance(part, pl.DataFrame) and part.is_empty():
                setattr(self, name, None)
        self.title = self.title or self._usual_title()

    @property
    def units(self) -> Units:
        return self.reading.units if self.reading else {}

    @cached_property
    def ranked(self) -> pl.DataFrame | None:
        """The measured matrices, as `ranked_matrices` gives them."""
        return None if self.quality is None else ranked_matrices(self.quality, self.analysis)

    @cached_property
    def typed_hits(self) -> pl.DataFrame | None:
        return None if self.hits is None else as_typed(self.hits, self.units)

    def _usual_title(self) -> str:
        if self.analysis is not None and (matrices := self.analysis.matrices).height == 1:
            return matrices.select(combination_in_sample(matrices)).item()
        titles = (
            (self.analysis is not None or self.hits is not None, "Drug-combination screen"),
            (self.curve is not None, "Replay of a screen"),
            (self.plates is not None, "Quality control"),
            (self.similarity is not None, "Similar drugs and samples"),
            (self.comparison is not None, "Groups of samples compared"),
        )
        return next((title for suits, title in titles if suits), "Drug-combination screen")
