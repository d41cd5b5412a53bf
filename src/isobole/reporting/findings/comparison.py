"""Which pairs differ between groups of samples."""

from isobole.errors import listed
from isobole.reporting.blocks import address
from isobole.reporting.comparison import GALLERY, Compared, shown_rows
from isobole.reporting.findings.finding import Finding


def finding(compared: Compared) -> Finding:
    sizes = compared.values.unique("sample")["group"].value_counts().sort("group")
    details = [f"Samples: {listed(f'{count:,} {name}' for name, count in sizes.rows())}."]
    first = shown_rows(compared).drop_nulls("story").head(1)
    details += [f"The surest is {a}, where {b}" for a, b in first["combination", "story"].rows()]
    found = int(compared.table["differs"].sum())
    links = [(f"Show the {found:,}", address(GALLERY, result="differs"))] * bool(found)
    return Finding("Do the groups differ?", repr(compared), details, links=links)
