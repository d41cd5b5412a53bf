"""Writing a report: the page and its workbook."""

from pathlib import Path

from isobole.columns import explanations
from isobole.io.options import FilePath
from isobole.io.write import replacing, write_workbook
from isobole.reporting.contents import Contents
from isobole.reporting.findings import findings
from isobole.reporting.matrices import ranked_matrices
from isobole.reporting.methods import methods
from isobole.reporting.page import render
from isobole.reporting.sections import scope, sections
from isobole.reporting.workbook import declared_as, sheets

PAGE, WORKBOOK = "report.html", "results.xlsx"


def write_report(folder: FilePath, contents: Contents) -> Path:
    """Write `report.html` and `results.xlsx` in `folder`, and return the page's path."""
    quality = contents.quality
    ranked = None if quality is None else ranked_matrices(quality, contents.analysis)
    found, paragraph = findings(contents, ranked), methods(contents)
    page = render(
        sections(contents, ranked),
        title=contents.title,
        simulated=contents.simulated,
        scope=scope(contents),
        findings=found,
        methods=paragraph,
        workbook=WORKBOOK,
    )
    path = Path(folder, PAGE)
    with replacing(path) as scratch:
        scratch.write_bytes(page.encode())
    book = sheets(contents, ranked, found, paragraph)
    notes = {name: explanations(declared_as(name), table.columns) for name, table in book.items()}
    write_workbook(book, Path(folder, WORKBOOK), notes)
    return path
