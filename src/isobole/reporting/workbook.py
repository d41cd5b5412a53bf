"""The sheets of the results' workbook."""

import textwrap
from collections.abc import Sequence

import polars as pl

from isobole.reporting.contents import Contents
from isobole.reporting.findings.finding import Finding
from isobole.reporting.indices import index_sheets
from isobole.synergy.calls import HITS

# Excel's format costs about a second for each 200,000 values. The CSV files hold everything.
_MOST_VALUES = 250_000
_MOST_DOSE_VALUES = 30_000
_MAIN = (
    *("sample", "drug1", "drug2", "drug3", "synergy", "synergy_lower", "synergy_upper", "call"),
    *("verdict", "peak_synergy", "peak_dose1", "peak_dose2"),
    *("evidence", "q_value", "viability", "bliss", "hsa", "loewe", "zip", "css"),
    *("qc_class", "p_bad", "qc_reason", "status", "note", "wells", "runs"),
)
_DECLARED_AS = {
    "Ranked hits": "hits",
    "Doses": "analyze/cells",
    "Plates": "qc/plates",
    "Accuracy by round": "report/accuracy",
    **dict.fromkeys(
        ("Hits", "Matrices", "Combination index", "MIC and FIC", "MuSyC"), "analyze/matrices"
    ),
    **dict.fromkeys(("Learning curves", "Summary"), "simulate/curve"),
}


def declared_as(sheet: str) -> str:
    return _DECLARED_AS.get(sheet, f"report/{sheet.lower()}")


def sheets(
    contents: Contents, ranked: pl.DataFrame | None, findings: Sequence[Finding], methods: str
) -> dict[str, pl.DataFrame]:
    """`ranked` is from `ranked_matrices`."""
    tables = {
        "Ranked hits": contents.hits,
        **({} if ranked is None else _measured(contents, ranked)),
        "Plates": None if contents.plates is None else contents.plates.plates,
        "Learning curves": contents.curve,
        "Accuracy by round": contents.accuracy,
        "Next round": contents.next_plates,
        **contents.sheets,
    }
    # One column, so that Excel lets each line run on to the right.
    about = [contents.title + " (simulated data)" * contents.simulated]
    for finding in findings:
        about += ["", finding.question, finding.answer, *finding.details]
    about += ["", "Methods", *textwrap.wrap(methods, 140), ""]
    kept = {}
    for title, table in tables.items():
        if table is not None and table.height:
            kept[title] = table.head(_MOST_VALUES // table.width)
            if (count := kept[title].height) < table.height:
                about.append(f"The sheet {title} has the first {count:,} of {len(table):,} rows.")
    return {"Findings": pl.DataFrame({"Findings": about}), **kept}


def _measured(contents: Contents, ranked: pl.DataFrame) -> dict[str, pl.DataFrame]:
    main = ranked.select(name for name in _MAIN if name in ranked and ranked[name].count())
    tables = {"Hits": main.filter(ranked["call"].is_in(HITS)), "Matrices": main}
    tables |= index_sheets(ranked)
    if contents.analysis is not None:
        cells = contents.analysis.cells
        if cells.height * cells.width <= _MOST_DOSE_VALUES:
            names = ranked.select("matrix", "sample", "drug1", "drug2")
            doses = names.join(cells, "matrix", maintain_order="left_right")
            tables["Doses"] = doses.drop("matrix")
    return tables
