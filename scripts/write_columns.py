"""Write docs/columns.md from the declarations in src/isobole/columns."""

from pathlib import Path

from isobole.columns import ANY_TABLE, Group, areas, names_in

PAGE = Path(__file__).parents[1] / "docs" / "columns.md"

_INTRODUCTION = """\
# Columns

This page explains every column of every table that isobole writes. You see the same explanation
when you point at a heading in the report, the workbook or the app.

A table is named by its command and its file. For example, `analyze/matrices` is the `matrices.csv`
that `analyze` writes, and `*` stands for any name.

| word | meaning |
|---|---|
| points | Percentage points of viability. A fall from 50% to 35% is 15 points. |
| fraction | A number on the scale from 0 to 1, so that 0.35 is 35%. |
| the drug's unit | The unit that the table names. CSV files have µM or µg/mL. |
| flag | A column that holds `true` or `false`. |
| `_lower`, `_upper` | The two ends of an interval, in which the true value probably lies. |
| posterior median | The middle of all the values that the fitted model finds plausible. |

<!-- scripts/write_columns.py writes this page from the files in src/isobole/columns. -->
"""


def _group(group: Group) -> list[str]:
    where = "In " + ", ".join(f"`{table}`" for table in group.tables) + "."
    text = f"{'' if ANY_TABLE in group.tables else where} {group.about}".strip()
    rows = (
        f"| {', '.join(f'`{name}`' for name in names_in(written))} | {' | '.join(declared)} |"
        for written, declared in group.columns.items()
    )
    heading = ["| column | type | unit | meaning |", "|---|---|---|---|"]
    return [f"### {group.title}", "", text, "", *heading, *rows, ""]


def page() -> str:
    lines = [_INTRODUCTION]
    for title, groups in areas().items():
        lines += [f"## {title}", "", *(line for group in groups for line in _group(group))]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
