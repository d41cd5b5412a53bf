"""Clusters and maps of a screen's drugs and samples."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import polars as pl

from isobole.errors import choose, counted, listed, require_at_least
from isobole.models.protocol import Posterior
from isobole.models.registry import is_paper
from isobole.notices import Noted, warn
from isobole.numerics.tasks import Jobs
from isobole.options import About
from isobole.ranking.similarity import MAPS, Profiles, clustered
from isobole.wells.space import Space


@dataclass(frozen=True, repr=False)
class Clusters(Noted):
    drugs: pl.DataFrame
    """Correlations, a row and a column a drug, with similar drugs side by side."""
    samples: pl.DataFrame
    drug_map: pl.DataFrame
    """In the same order: each drug's `cluster`, its place `x, y`, and the `nearest` drug."""
    sample_map: pl.DataFrame

    def __repr__(self) -> str:
        lines = []
        for kind, table in (("drug", self.drug_map), ("sample", self.sample_map)):
            groups = [own[kind] for own in clusters_in(table)]
            if len(table) > 1:
                lines.append(
                    f"Of {len(table):,} {kind}s, {sum(map(len, groups)):,} are in "
                    f"{counted(len(groups), 'cluster')}."
                )
                lines += [f"  {listed(group)}" for group in groups]
        return "\n".join(lines)


def clusters_in(places: pl.DataFrame) -> list[pl.DataFrame]:
    """The rows of each cluster of a map. One drug or sample alone is no cluster."""
    return [rows for rows in places.sort("cluster").partition_by("cluster") if len(rows) > 1]


@dataclass(frozen=True, kw_only=True)
class Clustering:
    clusters: Annotated[
        int | None, About("Clusters of drugs.", "N", "those that correlate by 0.4")
    ] = None
    projection: Annotated[
        str | None, About("How the map is drawn.", "mds|tsne", "mds; tsne in the paper")
    ] = None
    adjusted: Annotated[
        bool | None,
        About("Whether to remove what all profiles share.", None, "yes; no in the paper"),
    ] = None

    def completed(self, preset: str | None) -> "Clustering":
        require_at_least(1, clusters=self.clusters)
        paper = is_paper(preset)
        projection = self.projection or ("tsne" if paper else "mds")
        choose("projection", projection, MAPS)
        adjusted = not paper if self.adjusted is None else self.adjusted
        return Clustering(clusters=self.clusters, projection=projection, adjusted=adjusted)


def clusters_of(
    wells: pl.DataFrame, posterior: Posterior, clustering: Clustering, seed: int, jobs: Jobs
) -> Clusters:
    """`clustering` is completed."""
    space, place = Space.of(wells), MAPS[str(clustering.projection)]
    profiles = Profiles.of(posterior, space.encode(wells), seed, jobs)
    names = [space.drugs[drug] for drug in profiles.drugs]
    if alone := sorted(set(space.drugs) - set(names)):
        warn("uncombined", f"Left out drugs that are in no combination: {listed(alone)}.")
    tables = partial(
        clustered,
        adjusted=bool(clustering.adjusted),
        place=lambda distances: place(distances, seed),
    )
    drugs, drug_map = tables("drug", names, profiles.by_drug, clusters=clustering.clusters)
    samples, sample_map = tables("sample", space.samples, profiles.by_sample, clusters=None)
    return Clusters(drugs, samples, drug_map, sample_map)
