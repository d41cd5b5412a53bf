"""`follow-up` and `similarity`."""

from typing import Annotated

import typer
from typer import Option

from isobole.cli.modelling import Controls, Measured, Model, Targets, names
from isobole.cli.options import Files, Jobs, OutputFolder, Preset, Seed, with_option_groups
from isobole.cli.quality import KeepPlates
from isobole.cli.reading import Reading

commands = typer.Typer()

_SHOWN = 12


@commands.command()
@with_option_groups
def follow_up(
    files: Files,
    output: OutputFolder,
    reading: Reading,
    targets: Targets = None,
    controls: Controls = None,
    keep_plates: KeepPlates = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Smooth dense matrices of two or three drugs, and find their best mixtures.

    With --controls the score is the therapeutic index; without, it is efficacy.
    """
    from isobole.api.follow_up import follow_up
    from isobole.cli.terminal import show_table

    result = follow_up(
        reading.wells(files),
        targets=names(targets),
        controls=names(controls),
        keep_plates=keep_plates or (),
        seed=seed,
        jobs=jobs,
    )
    result.write(output)
    best = result.summary.head(_SHOWN)
    shown = best.select("target", "^drug.$", "area", "mean", "best", "^dose.$")
    show_table(shown, f"The best by mean {best['scored_by'][0].replace('_', ' ')}")
    if len(result.third_drug):
        show_table(
            result.third_drug.head(_SHOWN).drop("total"), "What each drug adds to the other two"
        )
    typer.echo(f"The results are in {output}.")


@commands.command()
@with_option_groups
def similarity(
    measured: Measured,
    output: OutputFolder,
    reading: Reading,
    model: Model = None,
    clusters: Annotated[
        int | None,
        Option(metavar="N", help="Clusters of drugs.  [default: those that correlate by 0.4]"),
    ] = None,
    projection: Annotated[
        str | None, Option(metavar="mds|tsne", help="How the map is drawn.  [default: mds]")
    ] = None,
    adjusted: Annotated[
        bool | None,
        Option(
            "--adjusted/--plain",
            help="Whether to remove what all profiles share.  [default: adjusted]",
        ),
    ] = None,
    preset: Preset = None,
    keep_plates: KeepPlates = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Cluster and map the drugs, and the samples, by how they behave in combination."""
    from isobole.api.campaign_defaults import own_model
    from isobole.api.similarity import similarity

    result = similarity(
        reading.measured(measured),
        model=own_model(measured, model, preset),
        clusters=clusters,
        projection=projection,
        adjusted=adjusted,
        preset=preset,
        keep_plates=keep_plates or (),
        seed=seed,
        jobs=jobs,
    )
    result.write(output)
    typer.echo(result)
    typer.echo(f"The results are in {output}.")
