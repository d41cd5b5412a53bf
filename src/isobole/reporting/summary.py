"""The workbook's first sheet: the few columns that people read, under headings in plain words."""

from typing import NamedTuple

import polars as pl

from isobole.reporting import hits, indices
from isobole.reporting.contents import Contents
from isobole.reporting.frames import has
from isobole.reporting.plates import ranked_plates
from isobole.synergy.calls import NOT_TESTED


class Heading(NamedTuple):
    column: str
    words: str
    digits: int | None = None
    factor: int = 1


_NAMES = (
    Heading("sample", "Sample"),
    *(Heading(f"drug{n}", f"Drug {n}") for n in (1, 2, 3)),
)
_QUALITY = Heading("qc_class", "Quality of the matrix")
_MATRICES = (
    *_NAMES,
    Heading("call", "Call"),
    Heading("synergy", "Synergy (points of extra killing)", 1),
    Heading("synergy_lower", "95% interval, from", 1),
    Heading("synergy_upper", "95% interval, to", 1),
    Heading("evidence", "Confirmed by repeat runs?"),
    Heading("ci50", "Combination index at 50% (below 1 is synergy)", 2),
    Heading("fici", "FIC index (0.5 or less is synergy)", 2),
    Heading("viability", "Mean viability with both (%)", 0, 100),
    _QUALITY,
)
_SCORES = (
    *_NAMES,
    *(
        Heading(name.lower(), f"Excess over {name} (points)", 1)
        for name in ("Bliss", "Loewe", "HSA")
    ),
    *_MATRICES[-4:],
)
_CLASSES = (*_NAMES, _QUALITY, Heading("qc_reason", "Why"))
_PLATES = (
    Heading("plate", "Plate"),
    Heading("sample", "Sample"),
    Heading("state", "Result"),
    Heading("z_prime", "Z′ (over 0.5 is good)", 2),
    Heading("reason", "Why"),
)
_GROUPS = (
    *_NAMES,
    Heading("group1", "First group"),
    Heading("group2", "Second group"),
    Heading("difference", "Mean of the first minus the second", 2),
    Heading("lower", "95% interval, from", 2),
    Heading("upper", "95% interval, to", 2),
    Heading("differs", "Surely different?"),
)
_REPLAYS = (
    *(Heading(name, name.title()) for name in ("model", "strategy", "design")),
    Heading("known", "Pairs known (%)", 0, 100),
    Heading("share_tested", "Pairs tested (%)", 0, 100),
    Heading("share_measured", "Combinations measured (%)", 0, 100),
    Heading("hits_found", "Hits found (%)", 0, 100),
    Heading("wells", "Wells measured", 0),
    Heading("r2", "R² on held-out data (1 is perfect)", 3),
    Heading("wells_saved", "Wells saved against random choice", 0),
)
_CLUSTERS = (
    Heading("drug", "Drug"),
    Heading("cluster", "Cluster"),
    Heading("nearest", "Most like"),
    Heading("similarity", "Correlation with that one", 2),
)


def summary(contents: Contents) -> tuple[str, pl.DataFrame, list[Heading]] | None:
    """The table whose columns these are, as it is declared; the sheet; and its headings."""
    if (found := _main(contents)) is None:
        return None
    declared, table, headings = found
    known = [heading for heading in headings if has(table, heading.column)]
    shown = (
        pl.col(name) if digits is None else (factor * pl.col(name).cast(float)).round(digits)
        for name, _, digits, factor in known
    )
    return (
        declared,
        table.select(v.alias(h.words) for v, h in zip(shown, known, strict=True)),
        known,
    )


def _main(contents: Contents) -> tuple[str, pl.DataFrame, tuple[Heading, ...]] | None:
    ranked = contents.ranked
    if (ranking := contents.typed_hits) is not None:
        return "hits", ranking, _of_ranking(hits.score_of(ranking))
    if ranked is not None and contents.analysis is not None:
        table = indices.suited(ranked).with_columns(pl.col("call").fill_null(NOT_TESTED))
        return "analyze/matrices", table, _MATRICES if has(ranked, "synergy") else _SCORES
    if contents.plates is not None and has(contents.plates.plates, "z_prime"):
        return "qc/plates", ranked_plates(contents.plates, None), _PLATES
    if ranked is not None and len(ranked):
        return "qc/matrices", ranked, _CLASSES
    if contents.comparison is not None:
        return "compare/comparison", contents.comparison.table, _GROUPS
    if "Summary" in contents.sheets:
        return "simulate/summary", contents.sheets["Summary"], _REPLAYS
    if contents.similarity is not None:
        from isobole.reporting.similarity import ALONE

        cluster = pl.when(pl.len().over("cluster") > 1).then(pl.col("cluster").cast(pl.String))
        table = contents.similarity.drug_map.sort("cluster", maintain_order=True)
        return "similarity/drug_map", table.with_columns(cluster.fill_null(ALONE)), _CLUSTERS
    return None


def _of_ranking(score: hits.Score) -> tuple[Heading, ...]:
    treatments = (
        Heading(f"{field}{n}", words.format(n))
        for n in (1, 2)
        for field, words in (
            ("drug", "Drug {}"),
            ("dose", "Best dose of drug {}"),
            ("unit", "Unit {}"),
        )
    )
    scale = (score.digits, int(score.factor))
    return (
        Heading("rank", "Rank"),
        Heading("sample", "Sample"),
        *treatments,
        Heading("score", f"{score.name.title()} ({score.unit})", *scale),
        Heading("lower", "90% interval, from", *scale),
        Heading("upper", "90% interval, to", *scale),
        Heading("probability", "Chance of being a hit (%)", 0, 100),
        Heading("evidence", "Measured or predicted?"),
    )
