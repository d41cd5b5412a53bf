"""Which drugs, or samples, behave alike."""

import polars as pl

from isobole.errors import counted, listed
from isobole.reporting.findings.finding import Finding
from isobole.screen.clusters import clusters_in

_MOST_CLUSTERS = 3


def likeness(places: pl.DataFrame, kind: str) -> list[Finding]:
    """From `kind, cluster, nearest, similarity`."""
    if places.height < 2:
        return []
    question, nearest = f"Which {kind}s behave alike?", places.sort(-pl.col("similarity"), kind)
    one, other, similarity = nearest.select(kind, "nearest", "similarity").row(0)
    groups = [rows[kind] for rows in clusters_in(places)]
    if not groups:
        return [Finding(question, "None forms a cluster.", [f"The nearest are {one} and {other}."])]
    details = [f"{sum(map(len, groups)):,} {kind}s form {counted(len(groups), 'cluster')}, led by:"]
    largest = sorted(groups, key=len, reverse=True)[:_MOST_CLUSTERS]
    details += [f"{listed(names, most=6)}." for names in largest]
    answer = f"{one} and {other} most of all (correlation {similarity:.2f})."
    return [Finding(question, answer, details, links=[("All the members", f"#{kind}-clusters")])]
