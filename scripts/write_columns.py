"""Write docs/columns.md from the declarations in src/isobole/columns."""

from pathlib import Path

from isobole.columns import ANY_TABLE, Group, areas, names_in

PAGE = Path(__file__).parents[1] / "docs" / "columns.md"

_INTRODUCTION = """\
# Columns

Written by `scripts/write_columns.py` from the files in `src/isobole/columns`. The headings of the
report and the workbook show the same words when you point at them.

A table is named here by its command and its file: `analyze/matrices` is the `matrices.csv` that
`analyze` writes, and `*` stands for any. Points are percentage points of viability.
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
