"""The verbs that the app offers on an analysis's data, besides `analyze` and `compare`."""

from collections.abc import Sequence
from typing import NamedTuple


class Extra(NamedTuple):
    title: str
    about: str
    first: Sequence[str]
    """The options that are not folded away."""
    table: str = ""
    """The result's table to show, if it writes no report."""
    declared_as: str = "*"
    file: str = ""
    """Where a result that is only a table goes."""


EXTRAS = {
    "hits": Extra(
        "Rank every pair",
        "A model of the whole screen ranks all the pairs, including those that were not measured.",
        ("by", "targets", "controls"),
        declared_as="hits",
        file="hits.csv",
    ),
    "follow_up": Extra(
        "Find the best mixtures",
        "From whole matrices of two or three drugs, find the doses that kill the most, or that "
        "best spare normal cells.",
        ("targets", "controls"),
        "summary",
        "follow-up/summary",
    ),
    "growth": Extra(
        "Correct for growth rate",
        "Work out GR values, GR50 and GRmax, by which fast and slow growing samples can be "
        "compared. This needs a day-0 read or a doubling time.",
        ("doubling_time", "exposure_hours"),
        "metrics",
        "growth/gr_metrics",
    ),
    "similarity": Extra(
        "Find drugs that behave alike",
        "Cluster and map the drugs, and the samples, by their responses in combination.",
        ("clusters",),
    ),
}
