"""The sheets of the results' workbook."""

import textwrap
from collections.abc import Sequence

import polars as pl

from isobole.columns import explanations
from isobole.reporting import log
from isobole.reporting.contents import Contents
from isobole.reporting.findings.finding import Finding
from isobole.reporting.indices import index_sheets
from isobole.reporting.summary import summary
from isobole.synergy.calls import HITS
from isobole.wells.typed import as_typed

# Excel's format costs about a second for each 200,000 values. The CSV files hold everything.
_MOST_VALUES = 250_000
_MOST_DOSE_VALUES = 30_000
_MAIN = (
    *("sample", "drug1", "drug2", "drug3", "synergy", "synergy_lower", "synergy_upper", "call"),
    *("verdict", "peak_synergy", "peak_dose1", "unit1", "peak_dose2", "unit2"),
    *("evidence", "q_value", "viability", "bliss", "hsa", "loewe", "zip", "css"),
    *("qc_class", "p_bad", "qc_reason", "status", "note", "wells", "runs"),
)
_DECLARED_AS = {
    "Ranked hits": "hits",
    "Doses": "analyze/cells",
    "Over time": "analyze/over_time",
    "Plates": "qc/plates",
    "Accuracy by round": "report/accuracy",
    "Comparison": "compare/comparison",
    "By sample": "compare/by_sample",
    **dict.fromkeys(("Drug clusters", "Sample clusters"), "similarity/drug_map"),
    **dict.fromkeys(
        ("Hits", "Matrices", "Combination index", "MIC and FIC", "MuSyC"), "analyze/matrices"
    ),
    **dict.fromkeys(("Learning curves", "Summary"), "simulate/curve"),
}


def sheets(
    contents: Contents, findings: Sequence[Finding], methods: str
) -> tuple[dict[str, pl.DataFrame], dict[str, dict[str, str]]]:
    """The sheets, and a note for each heading. Doses are in the units that were typed."""
    ranked, planned = contents.ranked, contents.next_plates
    first = summary(contents)
    tables = {
        "Results": first[1] if first else None,
        "Log": log.table(contents.log),
        "Ranked hits": contents.typed_hits,
        **({} if ranked is None else _measured(contents, ranked)),
        "Plates": None if contents.plates is None else contents.plates.plates,
        "Learning curves": contents.curve,
        "Accuracy by round": contents.accuracy,
        "Next round": None if planned is None else as_typed(planned, contents.units),
        **contents.sheets,
    }
    # One column, so that Excel lets each line run on to the right.
    about = [contents.title + " (simulated data)" * contents.simulated]
    for finding in findings:
        about += ["", finding.question, finding.answer, *finding.details]
    if reading := str(contents.reading or "").splitlines():
        about += ["", "How the data were read", *reading]
    about += ["", "Methods", *textwrap.wrap(methods, 140), ""]
    kept = {}
    for title, table in tables.items():
        if table is not None and table.height:
            kept[title] = table.head(_MOST_VALUES // table.width)
            if (count := kept[title].height) < table.height:
                about.append(f"The sheet {title} has the first {count:,} of {len(table):,} rows.")
    notes = {
        title: explanations(_DECLARED_AS.get(title, f"report/{title.lower()}"), table.columns)
        for title, table in kept.items()
    }
    if first:
        meanings = explanations(first[0], (heading.column for heading in first[2]))
        notes["Results"] = {
            words: meanings.get(name, words).partition(" Unit: ")[0] for name, words, *_ in first[2]
        }
    leading = {title: kept.pop(title) for title in ["Results"] if title in kept}
    return leading | {"Findings": pl.DataFrame({"Findings": about})} | kept, notes


def _measured(contents: Contents, ranked: pl.DataFrame) -> dict[str, pl.DataFrame]:
    main = ranked.select(name for name in _MAIN if name in ranked and ranked[name].count())
    if "peak_dose1" not in main.columns:
        main = main.drop("unit1", "unit2", strict=False)
    tables = {"Hits": main.filter(ranked["call"].is_in(HITS)), "Matrices": main}
    tables |= index_sheets(ranked)
    if contents.analysis is not None:
        tables["Over time"] = contents.analysis.over_time.drop("matrix")
        cells = contents.analysis.cells
        if cells.height * cells.width <= _MOST_DOSE_VALUES:
            names = ranked.select("matrix", "sample", "drug1", "drug2", "unit1", "unit2")
            doses = names.join(cells, "matrix", maintain_order="left_right")
            tables["Doses"] = as_typed(doses, contents.units).drop("matrix")
    return tables
