"""What a report can be made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from isobole.quality.plates import PlateQuality
from isobole.reporting.frames import combination_in_sample
from isobole.screen.clusters import Clusters
from isobole.screen.quality import Quality
from isobole.screen.synergies import Synergies


@dataclass
class Contents:
    """A section of the report appears only if its part is given."""

    title: str = ""
    """By default one that suits the rest."""
    simulated: bool = False
    analysis: Synergies | None = None
    quality: Quality | None = None
    """By default that of `analysis`."""
    plates: PlateQuality | None = None
    """By default those of `quality`."""
    held: Sequence[str] = ()
    """A campaign's plates that are left out until a doubt is settled, each with that doubt."""
    rounds: pl.DataFrame | None = None
    """`plate, round`."""
    hits: pl.DataFrame | None = None
    """A model's ranking, from `hits`."""
    predictions: pl.DataFrame | None = None
    """`predict` on the dose grids of some of `hits`."""
    forecasts: pl.DataFrame | None = None
    """`viability` or `value`, and `predicted`; optionally `lower, upper, round`."""
    accuracy: pl.DataFrame | None = None
    """`round, r2`: how well each round was predicted before it was seen."""
    curve: pl.DataFrame | None = None
    """`model, strategy, seed, wells, r2`, from `simulate`."""
    coverage: pl.DataFrame | None = None
    """`drug1, drug2, measured, possible`, and optionally `sample`: counts of conditions."""
    similarity: Clusters | None = None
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

    def __post_init__(self) -> None:
        if self.quality is None and self.analysis is not None:
            self.quality = self.analysis.quality
        if self.plates is None:
            self.plates = self.quality
        for name, part in vars(self).items():
            if isinstance(part, pl.DataFrame) and part.is_empty():
                setattr(self, name, None)
        self.title = self.title or self._usual_title()

    def _usual_title(self) -> str:
        if self.analysis is not None and (matrices := self.analysis.matrices).height == 1:
            return matrices.select(combination_in_sample(matrices)).item()
        titles = (
            (self.analysis is not None or self.hits is not None, "Drug-combination screen"),
            (self.curve is not None, "Replay of a screen"),
            (self.plates is not None, "Quality control"),
            (self.similarity is not None, "Similar drugs and samples"),
        )
        return next((title for suits, title in titles if suits), "Drug-combination screen")
