"""`qc` and `train-qc`, and the options by which every command's quality control is overruled."""

from pathlib import Path
from typing import Annotated

import typer

from isobole.cli.options import Files, Jobs, OutputFolder, Preset, Seed, with_option_groups
from isobole.cli.reading import Reading
from isobole.cli.terminal import show_table

commands = typer.Typer()

KeepPlates = Annotated[
    list[str] | None,
    typer.Option(
        "--keep-plate", metavar="NAME|all", help="Use a plate that failed QC. May be repeated."
    ),
]
ClassifierFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A matrix classifier from train-qc.")
]
Rising = Annotated[
    bool | None,
    typer.Option(
        "--rising/--falling",
        help="Whether the readout rises with a drug's effect.  [default: as the data show]",
    ),
]


@commands.command()
@with_option_groups
def qc(
    files: Files,
    output: OutputFolder,
    reading: Reading,
    keep_plates: KeepPlates = None,
    classifier: ClassifierFile = None,
    rising: Rising = None,
    jobs: Jobs = None,
) -> None:
    """Say which plates and matrices to trust."""
    from isobole.api.qc import qc

    result = qc(
        reading.wells(files),
        keep_plates=keep_plates or (),
        classifier=classifier,
        rising=rising,
        jobs=jobs,
    )
    result.write(output)
    if result.bliss_by_class["bliss_mean"].count():
        show_table(result.bliss_by_class, "Bliss scores by class")
    typer.echo(result)
    typer.echo(f"Open {output / 'report.html'}. The tables are beside it.")


@commands.command()
@with_option_groups
def train_qc(
    files: Annotated[list[Path], typer.Argument(metavar="LABELLED...", help="Tables of wells.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The classifier, as JSON.")
    ],
    reading: Reading,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="sample, drug1, drug2, label, if the wells have none."),
    ] = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column that says Good, Medium or Bad.")
    ] = None,
    rising: Rising = None,
    preset: Preset = None,
    seed: Seed = 0,
) -> None:
    """Train the matrix classifier on your own labels."""
    from isobole.api.train_qc import train_qc

    trained = train_qc(
        reading.wells(files),
        labels=labels,
        label_column=label_column,
        rising=rising,
        preset=preset,
        seed=seed,
    )
    trained.write(output)
    show_table(trained.confusion, "Labels, and the classes given to held-out runs")
    show_table(trained.importance, "Feature importance")
    typer.echo(trained)
    typer.echo(f"Wrote {output}. Use it with --classifier.")
