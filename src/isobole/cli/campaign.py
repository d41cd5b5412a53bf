"""The commands of a campaign in a folder."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from isobole.cli.modelling import Model, Strategy, names
from isobole.cli.options import Jobs, with_option_groups
from isobole.cli.reading import Reading
from isobole.cli.terminal import show_table
from isobole.errors import InputError

if TYPE_CHECKING:
    from isobole.api.campaign import Campaign, Outcome

commands = typer.Typer()

Folder = Annotated[Path, Argument(metavar="DIR", help="The campaign's folder.")]
Drugs = Annotated[Path | None, Option(metavar="FILE", help="A drug sheet.")]
Samples = Annotated[Path | None, Option(metavar="FILE", help="A sample sheet.")]
OwnSeed = Annotated[int | None, Option(help="In place of the seed in the settings.")]
Results = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="DIR",
        file_okay=False,
        help="The folder for the results.  [default: the campaign's]",
    ),
]
Texts = list[str] | None

_SHOWN = 10


def _campaign(folder: Path) -> "Campaign":
    from isobole.api.campaign import Campaign

    return Campaign(folder)


def _tell(outcome: "Outcome") -> None:
    if len(outcome.plates):
        show_table(outcome.plates, "Plates")
    typer.echo(outcome)


@commands.command()
def init(
    folder: Folder,
    drugs: Drugs = None,
    samples: Samples = None,
    settings: Annotated[Path | None, Option(metavar="FILE", help="A settings file.")] = None,
    templates: Annotated[
        bool, Option("--templates", help="Only write examples of the three files in DIR.")
    ] = False,
) -> None:
    """Start a campaign from a drug sheet, a sample sheet and settings.

    Those not given are DIR's drugs.csv, samples.csv and settings.toml.
    """
    campaign = _campaign(folder)
    if templates:
        written = ", ".join(path.name for path in campaign.write_templates(folder)) or "nothing new"
        typer.echo(f"Wrote {written} in {folder}. Fill them in, then run `isobole init {folder}`.")
        return
    status = campaign.init(folder, drugs=drugs, samples=samples, settings=settings).status()
    typer.echo(status.history["summary"][0])
    typer.echo(f"Check the settings in {folder / 'settings.toml'}. {status.advice[-1]}")


@commands.command()
def plan(
    folder: Folder,
    ready: Annotated[
        Texts, Option(metavar="A,B", help="The samples that can be plated now.  [default: all]")
    ] = None,
    samples: Annotated[int | None, Option(metavar="K", help="Choose this many of them.")] = None,
    plates_per_sample: Annotated[int | None, Option(metavar="N", help="Plates for each.")] = None,
    kind: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="combinations, single-agents, vehicle or day-0.  [default: combinations]",
        ),
    ] = None,
    layout: Annotated[
        str | None,
        Option(metavar="free|stamped", help="Any pair in any well, or rows crossed with columns."),
    ] = None,
    replicates: Annotated[
        int | None,
        Option(metavar="N", help="Copies of each plate.  [default: 1; to confirm, 2 days]"),
    ] = None,
    duplicate: Annotated[bool, Option("--duplicate", help="The same as --replicates 2.")] = False,
    force: Annotated[Texts, Option(metavar="A+B", help="A pair to include. Repeatable.")] = None,
    ban: Annotated[Texts, Option(metavar="A+B", help="A pair to leave out. Repeatable.")] = None,
    confirm: Annotated[
        Texts, Option(metavar="A+B", help="Plan its full dose matrix. Repeatable.")
    ] = None,
    confirm_top: Annotated[
        int | None, Option(metavar="N", help="Confirm the best N pairs.")
    ] = None,
    barcodes: Annotated[
        Path | None, Option(metavar="FILE", help="A sheet with a column barcode of your own.")
    ] = None,
    model: Model = None,
    strategy: Strategy = None,
    seed: OwnSeed = None,
    jobs: Jobs = None,
) -> None:
    """Plan a campaign's next round: plate maps, barcodes, pick lists and reagents.

    What is not given comes from the campaign's settings.toml.
    """
    from isobole.campaign.sheets import read_barcodes

    options: dict[str, Any] = {
        "ready": names(ready),
        "samples": samples,
        "plates_per_sample": plates_per_sample,
        "kind": kind,
        "layout": layout,
        "replicates": 2 if duplicate and replicates is None else replicates,
        "force": force,
        "ban": ban,
        "confirm": confirm,
        "confirm_top": confirm_top,
        "barcodes": barcodes and read_barcodes(barcodes),
        "model": model,
        "strategy": strategy,
        "seed": seed,
        "jobs": jobs,
    }
    planned = _campaign(folder).plan(**{k: v for k, v in options.items() if v not in (None, [])})
    show_table(planned.plates.drop("pick_list"), "Plates")
    typer.echo(planned)
    typer.echo(
        f"Its files are in {planned.folder}. Prepare source_plates.csv, then run pick_list.csv."
    )


@commands.command()
@with_option_groups
def add(
    folder: Folder,
    reading: Reading,
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FILE]...", help="Reader files and Echo transfer reports, or folders of them."
        ),
    ] = None,
    plate: Annotated[
        Texts,
        Option(
            metavar="[NAME=]BARCODE",
            help="The plate that a file, or a wrong barcode, is. Repeatable.",
        ),
    ] = None,
    skip_unknown: Annotated[
        bool, Option("--skip-unknown", help="Leave out reads that match no plate.")
    ] = False,
    date: Annotated[
        datetime | None,
        Option(
            formats=["%Y-%m-%d"],
            metavar="YYYY-MM-DD",
            help="The day of the reads.  [default: today]",
        ),
    ] = None,
    drugs: Drugs = None,
    samples: Samples = None,
    screen: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="An earlier screen or campaign to learn from."),
    ] = None,
    refilled: Annotated[
        Texts, Option(metavar="DRUG|all", help="Its source wells are full again.")
    ] = None,
) -> None:
    """Add plate reads, transfer reports, drugs, samples or an earlier screen to a campaign."""
    outcome = _campaign(folder).add(
        files or (),
        plate=dict(text.rpartition("=")[::2] for text in plate or ()),
        skip_unknown=skip_unknown,
        date=date.date() if date else None,
        drugs=drugs,
        samples=samples,
        screen=screen or None,
        refilled=refilled or (),
        **reading.options(),
    )
    _tell(outcome)


@commands.command()
def exclude(
    folder: Folder,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the record.")] = "",
    plate: Annotated[Texts, Option(metavar="BARCODE", help="These plates.")] = None,
    well: Annotated[Texts, Option(metavar="A1,B2", help="These wells of them.")] = None,
    row: Annotated[Texts, Option(metavar="A,B", help="These rows.")] = None,
    column: Annotated[list[int] | None, Option(min=1, metavar="N", help="This column.")] = None,
    drug: Annotated[Texts, Option(metavar="NAME", help="The wells with this drug.")] = None,
    lot: Annotated[Texts, Option(metavar="NAME", help="Those with this lot.")] = None,
    sample: Annotated[Texts, Option(metavar="NAME", help="Those of this sample.")] = None,
    number: Annotated[
        list[int] | None, Option("--round", min=1, metavar="N", help="Those of this round.")
    ] = None,
    date: Annotated[Texts, Option(metavar="YYYY-MM-DD", help="Those read on this day.")] = None,
    undo: Annotated[
        int | None, Option(metavar="CHANGE", help="Take an exclusion back instead.")
    ] = None,
) -> None:
    """Leave out the wells that match all the options, which may be repeated.

    They become candidates again.
    """
    where: dict[str, Any] = {
        "plate": plate or (),
        "well": names(well),
        "row": names(row),
        "column": column or (),
        "drug": drug or (),
        "lot": lot or (),
        "sample": sample or (),
        "round": number or (),
        "date": date or (),
    }
    if undo is not None and any(where.values()):
        raise InputError("Give --undo by itself.")
    campaign = _campaign(folder)
    _tell(campaign.exclude(reason=reason, **where) if undo is None else campaign.undo(undo))


@commands.command()
def amend(
    folder: Folder,
    plate: Annotated[str, Argument(metavar="BARCODE")],
    rotate: Annotated[bool, Option("--rotate", help="It was read turned by 180 degrees.")] = False,
    keep: Annotated[bool, Option("--keep", help="Use it although it failed QC.")] = False,
    use_read: Annotated[
        int | None, Option(metavar="N", help="Use its Nth read, in the order they were added.")
    ] = None,
) -> None:
    """Correct how a campaign uses one plate's read."""
    _tell(_campaign(folder).amend(plate, rotate=rotate, keep=keep, use_read=use_read))


@commands.command()
def cancel(
    folder: Folder,
    plates: Annotated[Texts, Argument(metavar="[BARCODE]...")] = None,
    number: Annotated[
        int | None, Option("--round", metavar="N", help="Every unread plate of this round.")
    ] = None,
) -> None:
    """Give up planned plates. Their conditions become candidates again."""
    _tell(_campaign(folder).cancel(plates or (), round=number))


@commands.command()
def retire(
    folder: Folder,
    drug: Annotated[Texts, Option(metavar="NAME", help="Repeatable.")] = None,
    dose: Annotated[
        list[float] | None, Option(metavar="X", help="Only this dose of it, in µM or µg/mL.")
    ] = None,
    sample: Annotated[Texts, Option(metavar="NAME", help="Repeatable.")] = None,
) -> None:
    """Plan no more of a drug, a dose or a sample. What was measured stays in use."""
    _tell(_campaign(folder).retire(drug=drug or (), dose=dose or (), sample=sample or ()))


@commands.command()
def undo(
    folder: Folder, change: Annotated[int, Argument(metavar="CHANGE", help="Its number.")]
) -> None:
    """Take back an add, exclude, amend, cancel or retire."""
    _tell(_campaign(folder).undo(change))


@commands.command()
def status(
    folder: Folder,
    plates: Annotated[bool, Option("--plates", help="List every plate.")] = False,
    history: Annotated[bool, Option("--history", help="List every change.")] = False,
) -> None:
    """Say where a campaign stands, whether it can stop, and what to do next."""
    found = _campaign(folder).status()
    tables = {
        "Changes": found.history if history else None,
        "Rounds": found.rounds,
        "Plates" if plates else "Plates with a finding": found.plates
        if plates
        else found.plates.drop_nulls("reason").tail(_SHOWN),
        "Each round as predicted before it was seen": found.accuracy,
    }
    if found.hits is not None:
        best = found.hits.head(_SHOWN).drop("ranked_by", "samples_measured")
        tables[f"The best by {found.hits['ranked_by'][0]}"] = best
    for title, table in tables.items():
        if table is not None and len(table):
            show_table(table, title)
    typer.echo(found)


@commands.command()
def doses(folder: Folder, output: Results = None) -> None:
    """Give a campaign's single-agent IC50s, and propose doses for combinations."""
    found, output = _campaign(folder).doses(), output or folder
    found.write(output)
    show_table(found.drugs.select("drug", "doses", "unit", "note"), "Proposed doses")
    typer.echo(f"{found} They are in {output / 'ic50.csv'}.")
    typer.echo(
        f"To use these doses: `isobole add {folder} --drugs {output / 'proposed_drugs.csv'}`."
    )


@commands.command()
def report(
    folder: Folder,
    output: Results = None,
    method: Annotated[
        str, Option(metavar="NAME", help="For confirmation matrices: nuts, quick or scores.")
    ] = "nuts",
    seed: OwnSeed = None,
    jobs: Jobs = None,
) -> None:
    """Refit a campaign, rank its hits, and write report.html and a workbook."""
    page = _campaign(folder).report(output, method=method, seed=seed, jobs=jobs)
    typer.echo(f"The report is {page}.")
