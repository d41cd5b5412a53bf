"""`similarity`: clusters and maps of a screen's drugs and samples."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import partial

import polars as pl

from isobole.api.predict import Fit, fit
from isobole.errors import choose, listed, require_at_least
from isobole.io.read import FilePath, Source
from isobole.io.write import write_tables
from isobole.models.protocol import Model
from isobole.models.registry import is_paper
from isobole.numerics.tasks import Jobs
from isobole.ranking.similarity import MAPS, Profiles, clustered
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_report
from isobole.wells.space import Space

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Similarity:
    drugs: pl.DataFrame
    """Correlations, a row and a column a drug, with similar drugs side by side."""
    samples: pl.DataFrame
    drug_map: pl.DataFrame
    """In the same order: each drug's `cluster`, its place `x, y`, and the `nearest` drug."""
    sample_map: pl.DataFrame

    def write(self, folder: FilePath) -> None:
        """Write the tables and `report.html`."""
        write_tables({f"{f.name}.csv": getattr(self, f.name) for f in fields(self)}, folder)
        write_report(folder, Contents(similarity=self))

    def __repr__(self) -> str:
        lines = []
        for kind, table in (("drug", self.drug_map), ("sample", self.sample_map)):
            groups = [own[kind] for own in table.partition_by("cluster") if len(own) > 1]
            if len(table) > 1:
                lines.append(
                    f"Of {len(table):,} {kind}s, {sum(map(len, groups)):,} are in clusters."
                )
                lines += [f"  {listed(group)}" for group in groups]
        return "\n".join(lines)


def similarity(
    measured: Source | Fit,
    *,
    model: str | Model | None = None,
    clusters: int | None = None,
    projection: str | None = None,
    adjusted: bool | None = None,
    preset: str | None = None,
    keep_plates: Collection[str] = (),
    seed: int = 0,
    jobs: Jobs = None,
) -> Similarity:
    """Correlate drugs, and samples, by a model's predictions for all their combinations.

    Args:
        measured: A screen, or the result of `fit`.
        clusters: How many to cut the drugs into. By default, groups that correlate by 0.4.
        projection: `mds`, or `tsne`, the default of the `paper` preset.
        adjusted: First remove what all profiles share. The `paper` preset does not.
    """
    require_at_least(1, clusters=clusters)
    paper = is_paper(preset)
    place = choose("projection", projection or ("tsne" if paper else "mds"), MAPS)
    if not isinstance(measured, Fit):
        measured = fit(
            measured, model=model, preset=preset, keep_plates=keep_plates, seed=seed, jobs=jobs
        )
    space = Space.of(measured.wells)
    profiles = Profiles.of(measured.posterior, space.encode(measured.wells), seed, jobs)
    names = [space.drugs[drug] for drug in profiles.drugs]
    if alone := sorted(set(space.drugs) - set(names)):
        log.warning("Left out drugs that are in no combination: %s.", listed(alone))
    tables = partial(
        clustered,
        adjusted=not paper if adjusted is None else adjusted,
        place=lambda distances: place(distances, seed),
    )
    drugs, drug_map = tables("drug", names, profiles.by_drug, clusters=clusters)
    samples, sample_map = tables("sample", space.samples, profiles.by_sample, clusters=None)
    return Similarity(drugs, samples, drug_map, sample_map)
