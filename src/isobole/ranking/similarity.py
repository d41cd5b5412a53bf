"""Which drugs, and which samples, a fitted screen predicts to behave alike."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy
from threadpoolctl import threadpool_limits

from isobole.errors import InputError, missing_extra
from isobole.models.protocol import Posterior
from isobole.models.summaries import mean_readout
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.random import stream
from isobole.numerics.tasks import Jobs, local, run_tasks
from isobole.wells.space import Conditions

_MOST_DOSES, _MOST_PREDICTIONS, _FEWEST_PARTNERS = 4, 2_000_000, 20
_FEWEST_TO_ADJUST = 5  # With fewer, removing their mean makes the rest opposites.
_CLUSTER_SIMILARITY = 0.4
_SCALING_STEPS = 100


class Profiles(NamedTuple):
    """Mean predictions by sample, drug and partner. A drug with itself is NaN."""

    drugs: Integers
    values: Floats

    @classmethod
    def of(cls, posterior: Posterior, measured: Conditions, seed: int, jobs: Jobs) -> "Profiles":
        """Over a few doses of each drug that was in a pair. A large screen samples the partners."""
        space, paired = measured.space, measured[measured.is_combination & ~measured.is_sham]
        used = np.union1d(paired.first, paired.second)
        drugs, starts = np.unique(space.drug[used], return_index=True)
        if len(drugs) < 3:
            raise InputError("Similarity needs combinations of at least three drugs.")
        doses = [
            own[np.linspace(0, len(own) - 1, min(len(own), _MOST_DOSES)).round().astype(int)]
            for own in np.split(used, starts[1:])
        ]
        treatments, counts = np.concatenate(doses), [len(own) for own in doses]
        each = len(space.samples) * len(treatments) * max(counts)
        wanted = max(_MOST_PREDICTIONS // each, _FEWEST_PARTNERS)
        partners = np.sort(stream(seed, "partners").permutation(len(drugs))[:wanted])
        samples = np.arange(len(space.samples))[:, None, None]

        def with_partner(partner: int) -> Floats:
            conditions = Conditions.of(space, samples, treatments[:, None], doses[partner])
            predicted = mean_readout(posterior, conditions).reshape(
                len(samples), len(treatments), -1
            )
            means = np.add.reduceat(predicted.mean(axis=2), np.cumsum([0, *counts[:-1]]), axis=1)
            return np.where(np.arange(len(drugs)) == partner, np.nan, means / counts)

        work = run_tasks(
            with_partner, partners.tolist(), jobs=local(jobs), description="Predicting"
        )
        return cls(drugs, np.stack(list(work), axis=-1))

    @property
    def by_drug(self) -> Floats:
        return self.values.swapaxes(0, 1).reshape(len(self.drugs), -1)

    @property
    def by_sample(self) -> Floats:
        flat = self.values.reshape(len(self.values), -1)
        return flat[:, ~np.isnan(flat[0])]


def correlations(profiles: Floats, *, adjusted: bool) -> Floats:
    """Pearson's, between rows, each pair over the columns that both have.

    Every drug does well beside a strong partner, so plain correlations are all high. `adjusted`
    first takes from each row its regression on the mean row.
    """
    known = ~np.isnan(profiles)
    rows = np.nan_to_num(profiles - np.nanmean(profiles, axis=1, keepdims=True))
    if adjusted and len(profiles) >= _FEWEST_TO_ADJUST:
        usual = np.where(known, np.nanmean(profiles, axis=0), np.nan)
        usual = np.nan_to_num(usual - np.nanmean(usual, axis=1, keepdims=True))
        slope = np.vecdot(rows, usual) / np.maximum(np.vecdot(usual, usual), 1e-300)
        rows -= slope[:, None] * usual
    present = known.astype(float)
    count, sums = np.maximum(present @ present.T, 1), rows @ present.T
    variances = np.maximum(rows**2 @ present.T - sums**2 / count, 1e-30)
    found = (rows @ rows.T - sums * sums.T / count) / np.sqrt(variances * variances.T)
    np.fill_diagonal(found, 1)
    return found.clip(-1, 1)


def scaled_map(distances: Floats, seed: int) -> Floats:
    """Metric multidimensional scaling, by majorisation from the classical solution."""
    centring = np.eye(len(distances)) - 1 / len(distances)
    sizes, vectors = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    points = (vectors * np.sqrt(sizes.clip(0)))[:, :-3:-1]
    points *= np.where(np.sum(points**3, axis=0) < 0, -1, 1)
    for _ in range(_SCALING_STEPS):
        apart = np.linalg.norm(points[:, None] - points, axis=-1)
        pull = np.divide(distances, apart, out=np.zeros_like(apart), where=apart > 1e-12)
        points = (pull.sum(axis=1)[:, None] * points - pull @ points) / len(points)
    return points


def tsne_map(distances: Floats, seed: int) -> Floats:
    try:
        from sklearn.manifold import TSNE
    except ImportError:
        raise missing_extra("t-SNE", "scikit-learn", "learn") from None
    start = scaled_map(distances, seed)
    start *= 1e-4 / max(start.std(), 1e-12)
    perplexity = float(np.clip((len(distances) - 1) / 5, 1, 30))
    tsne = TSNE(perplexity=perplexity, metric="precomputed", init=start, random_state=seed % 2**32)
    with threadpool_limits(1):  # So that the map does not depend on the number of cores.
        return tsne.fit_transform(distances).astype(float)


MAPS: dict[str, Callable[[Floats, int], Floats]] = {"mds": scaled_map, "tsne": tsne_map}


def _numbered(clusters: pl.Series) -> pl.Series:
    """From 1, in their order, but with those of a single member last."""
    return (clusters + len(clusters) * clusters.is_unique().cast(pl.UInt32)).rank("dense")


def clustered(
    kind: str,
    names: Sequence[str],
    profiles: Floats,
    *,
    adjusted: bool,
    clusters: int | None,
    place: Callable[[Floats], Floats],
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The square table of correlations and the map, in the order of an average-linkage tree."""
    similar, count = correlations(profiles, adjusted=adjusted), len(names)
    points: Floats
    order, cluster, points = np.zeros(1, int), np.ones(1, int), np.zeros((1, 2))
    if count > 1:
        tree = scipy.cluster.hierarchy.linkage(
            scipy.spatial.distance.squareform(1 - similar, checks=False),
            "average",
            optimal_ordering=True,
        )
        order, points = scipy.cluster.hierarchy.leaves_list(tree), place(np.sqrt(2 * (1 - similar)))
        cluster = (
            scipy.cluster.hierarchy.fcluster(tree, clusters, "maxclust")
            if clusters
            else scipy.cluster.hierarchy.fcluster(tree, 1 - _CLUSTER_SIMILARITY, "distance")
        )
    similar, ordered = similar[np.ix_(order, order)].round(4), [names[n] for n in order]
    header = kind if kind not in ordered else f" {kind}"
    square = pl.DataFrame({header: ordered} | dict(zip(ordered, similar, strict=True)))
    others = np.where(np.eye(count), -np.inf, similar)
    return square, pl.DataFrame(
        {
            kind: ordered,
            "cluster": _numbered(pl.Series(cluster[order]).rle_id()),
            "x": points[order, 0].round(4),
            "y": points[order, 1].round(4),
            "nearest": [ordered[n] for n in others.argmax(axis=1)] if count > 1 else None,
            "similarity": others.max(axis=1) if count > 1 else None,
            "mean_predicted": np.nanmean(profiles, axis=1)[order],
        },
        schema_overrides={"nearest": pl.String, "similarity": pl.Float64},
    ).with_columns(pl.col("mean_predicted").round_sig_figs(4))
