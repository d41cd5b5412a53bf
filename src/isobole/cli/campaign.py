"""The commands of a campaign in a folder, and what each prints."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from click import echo

import isobole
from isobole.cli.commands import Run, command
from isobole.cli.terminal import show_table
from isobole.errors import InputError
from isobole.options import About
from isobole.remedies import Command

if TYPE_CHECKING:
    import polars as pl

    from isobole.campaign.changes import Outcome

_SHOWN, _MOST_ENTRIES = 10, 40


def _tell(outcome: "Outcome") -> None:
    _show({"Drugs": outcome.drugs, "Samples": outcome.samples}, _MOST_ENTRIES)
    _show({"Plates": outcome.plates})
    echo(outcome)


def _show(tables: "dict[str, pl.DataFrame | None]", most: int | None = None) -> None:
    for title, table in tables.items():
        if table is not None and len(table):
            is_cut = most is not None and len(table) > most
            show_table(table[:most], title + f" (the first {most} of {len(table):,})" * is_cut)


@command
def init(
    run: Run,
    folder: Path,
    templates: Annotated[bool, About("Only write examples of the three files in DIR.")] = False,
) -> None:
    """Start a campaign from a drug sheet, a sample sheet and settings.

    Those not given are DIR's drugs.csv, samples.csv and settings.toml.
    """
    if templates:
        written = ", ".join(path.name for path in isobole.Campaign.write_templates(folder))
        echo(f"Wrote {written or 'nothing new'} in {folder}. Fill them in, then run ", nl=False)
        echo(f"{Command('init', folder)}.")
        return
    status = run().status()
    _show({"Drugs": status.drugs, "Samples": status.samples}, _MOST_ENTRIES)
    echo(status.history["summary"][0])
    echo(f"Check the settings in {folder / 'settings.toml'}. {status.advice[-1]}")


@command
def plan(
    run: Run,
    replicates: int | None,
    duplicate: Annotated[bool, About("The same as --replicates 2.")] = False,
) -> None:
    """Plan a campaign's next round: a sheet to print, plate maps and the dispenser's files.

    What is not given comes from the campaign's settings.toml.
    """
    if duplicate and replicates not in (None, 2):
        raise InputError("--duplicate is the same as --replicates 2. Give only one of the two.")
    planned = run(replicates=2) if duplicate else run()
    show_table(
        planned.plates.select(c for c in planned.plates.drop("pick_list") if c.count()), "Plates"
    )
    echo(planned)
    echo(f"Its files are in {planned.folder}.")
    echo(f"Print bench.html. {planned.instruction}")


@command
def add(run: Run) -> None:
    """Add plate reads, transfer reports, drugs, samples or an earlier screen to a campaign."""
    _tell(run())


@command
def exclude(
    run: Run,
    folder: Path,
    undo: Annotated[int | None, About("Take an exclusion back instead.", "CHANGE")] = None,
) -> None:
    """Leave out the wells that match all the options, which may be repeated.

    They become candidates again.
    """
    if undo is not None and run.keywords.keys() - {"folder", "reason"}:
        raise InputError("Give --undo by itself.")
    _tell(run() if undo is None else isobole.undo(folder, undo))


@command
def amend(run: Run) -> None:
    """Correct how a campaign uses one plate's read."""
    _tell(run())


@command
def cancel(run: Run) -> None:
    """Give up planned plates. Their conditions become candidates again."""
    _tell(run())


@command
def retire(run: Run) -> None:
    """Plan no more of a drug, a dose or a sample. What was measured stays in use."""
    _tell(run())


@command
def undo(run: Run) -> None:
    """Take back an add, exclude, amend, cancel or retire."""
    _tell(run())


@command
def status(
    run: Run,
    plates: Annotated[bool, About("List every plate.")] = False,
    history: Annotated[bool, About("List every change.")] = False,
    sheets: Annotated[bool, About("List every drug and sample.")] = False,
) -> None:
    """Say where a campaign stands, whether it can stop, and what to do next."""
    found = run()
    listed = found.plates if plates else found.plates_with_findings
    tables = {
        "Changes": found.history if history else None,
        "Drugs": found.drugs if sheets else None,
        "Samples": found.samples if sheets else None,
        "Rounds": found.rounds,
        "Plates" if plates else "Plates with a finding": listed,
        "Each round as predicted before it was seen": found.accuracy,
    }
    if found.hits is not None:
        from isobole.wells.typed import as_typed

        best = as_typed(found.hits.head(_SHOWN), found.units).drop("ranked_by", "samples_measured")
        tables[f"The best by {found.hits['ranked_by'][0]}"] = best
    _show(tables)
    echo(found)


@command
def doses(
    run: Run,
    folder: Path,
    output: Annotated[Path | None, About("The folder for the results.", "DIR", "DIR")] = None,
) -> None:
    """Give a campaign's single-agent IC50s, and propose doses for combinations."""
    found, output = run(), output or folder
    found.write(output)
    show_table(found.drugs.select("drug", "doses", "unit", "note"), "Proposed doses")
    echo(f"{found} They are in {output / 'ic50.csv'}.")
    echo(f"To use these doses: {Command('add', folder, drugs=output / 'proposed_drugs.csv')}.")


@command
def report(run: Run) -> None:
    """Rank a campaign's hits, and write report.html and a workbook."""
    echo(f"The report is {run()}.")
