"""`predict`, `recommend`, `hits`, `validate` and `summarise`."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from isobole.cli.modelling import (
    DESIGNS,
    HighIsGood,
    Measured,
    Model,
    Models,
    PairThreshold,
    Ranking,
    RoundSize,
    Strategy,
    names,
)
from isobole.cli.options import Jobs, OutputFolder, OutputTable, Preset, Seed, with_option_groups
from isobole.cli.quality import KeepPlates
from isobole.cli.reading import Reading

if TYPE_CHECKING:
    import polars as pl

commands = typer.Typer()

_SHOWN = 12

KeepBad = Annotated[bool, Option("--keep-bad", help="Use matrices of Bad quality too.")]


def _conditions(file: Path, wells: "pl.DataFrame | None", reading: Reading) -> "pl.DataFrame":
    from isobole.api.learning import only_sample

    named = replace(reading, sample_name=reading.sample_name or only_sample(wells))
    return named.conditions(file, doses=wells is not None and "dose1" in wells)


@commands.command()
@with_option_groups
def predict(
    measured: Measured,
    at: Annotated[Path, Option(metavar="CONDITIONS", help="The conditions to predict.")],
    output: OutputTable,
    reading: Reading,
    model: Model = None,
    preset: Preset = None,
    keep_plates: KeepPlates = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Predict conditions that were not measured, with 90% intervals."""
    from isobole.api.campaign_defaults import own_model
    from isobole.api.predict import predict
    from isobole.io.write import check_output, write_table

    check_output(output)
    wells = reading.measured(measured)
    table = predict(
        wells,
        at=_conditions(at, wells, reading),
        model=own_model(measured, model, preset),
        preset=preset,
        keep_plates=keep_plates or (),
        seed=seed,
        jobs=jobs,
    )
    write_table(table, output)
    typer.echo(f"Wrote {len(table):,} predictions to {output}.")


@commands.command()
@with_option_groups
def recommend(
    output: OutputTable,
    size: RoundSize,
    ranking: Ranking,
    reading: Reading,
    measured: Annotated[
        list[Path] | None,
        Argument(metavar="[MEASURED]...", help="Measured wells; none for a first round."),
    ] = None,
    candidates: Annotated[
        Path | None,
        Option(
            metavar="TABLE",
            help="What may be chosen; whole plates if it has a plate column."
            "  [default: every unmeasured condition]",
        ),
    ] = None,
    pending: Annotated[
        Path | None, Option(metavar="TABLE", help="Conditions planned but not yet read.")
    ] = None,
    layout: Annotated[
        str | None,
        Option(
            metavar="free|stamped",
            help="Any pair in any well, or rows crossed with columns.  [default: free]",
        ),
    ] = None,
    model: Model = None,
    strategy: Strategy = None,
    design: Annotated[
        str | None, Option(metavar="NAME", help=f"A first round of pairs: {DESIGNS}")
    ] = None,
    threshold: PairThreshold = None,
    high_is_good: HighIsGood = True,
    preset: Preset = None,
    keep_plates: KeepPlates = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Choose the next plates: by default 3 samples with 3 plates of 315 wells each.

    With one number a pair, a round is 5% of every sample's pairs, and a first round 10%.
    """
    from isobole.api.campaign_defaults import own_model, own_ranking, with_own_pending
    from isobole.api.recommend import plates_of, recommend
    from isobole.cli.terminal import show_table
    from isobole.errors import NoRowsError
    from isobole.io.write import check_output, write_table

    check_output(output)
    wells = waiting = None
    with suppress(NoRowsError) if candidates else nullcontext():
        wells = reading.measured(measured) if measured else None
    with suppress(NoRowsError):
        waiting = _conditions(pending, wells, reading) if pending else None
    ranking.by = own_ranking(measured, ranking.by, names(ranking.controls))
    table = recommend(
        wells,
        candidates=_conditions(candidates, wells, reading) if candidates else None,
        pending=with_own_pending(measured, waiting),
        layout=layout,
        **vars(size),
        model=own_model(measured, model, preset),
        strategy=strategy,
        design=design,
        threshold=threshold,
        **ranking.options(),
        high_is_good=high_is_good,
        preset=preset,
        keep_plates=keep_plates or (),
        seed=seed,
        jobs=jobs,
    )
    write_table(table, output)
    show_table(plates_of(table).head(50), "Chosen plates")
    typer.echo(f"Wrote {len(table):,} conditions to {output}.")


@commands.command()
@with_option_groups
def hits(
    measured: Measured,
    output: OutputTable,
    ranking: Ranking,
    reading: Reading,
    threshold: Annotated[
        float | None,
        Option(help="What a hit must pass.  [default: efficacy 0.7, synergy 10, selectivity 0.2]"),
    ] = None,
    high_is_good: HighIsGood = True,
    candidates: Annotated[
        Path | None, Option(metavar="TABLE", help="Rank only these drugs and doses.")
    ] = None,
    all_doses: Annotated[
        bool, Option("--all-doses", help="A row for every dose of a pair.")
    ] = False,
    per_sample: Annotated[bool, Option("--per-sample", help="A row for every target.")] = False,
    top: Annotated[int | None, Option(metavar="N", help="Keep only the best N rows.")] = None,
    model: Model = None,
    preset: Preset = None,
    keep_plates: KeepPlates = None,
    keep_bad: KeepBad = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Rank combinations, measured or predicted, by efficacy, synergy or selectivity."""
    from isobole.api.campaign_defaults import own_model, own_ranking
    from isobole.api.hits import hits
    from isobole.cli.terminal import show_table
    from isobole.io.write import check_output, write_table

    check_output(output)
    wells = reading.measured(measured)
    ranking.by = own_ranking(measured, ranking.by, names(ranking.controls))
    table = hits(
        wells,
        **ranking.options(),
        threshold=threshold,
        high_is_good=high_is_good,
        candidates=_conditions(candidates, wells, reading) if candidates else None,
        all_doses=all_doses,
        per_sample=per_sample,
        top=top,
        model=own_model(measured, model, preset),
        preset=preset,
        keep_plates=keep_plates or (),
        keep_bad=keep_bad,
        seed=seed,
        jobs=jobs,
    )
    write_table(table, output)
    best = table.head(_SHOWN).drop("ranked_by", "samples_measured")
    show_table(best, f"The best by {table['ranked_by'][0]}")
    typer.echo(f"Wrote {len(table):,} rows to {output}.")


@commands.command()
@with_option_groups
def validate(
    measured: Measured,
    output: OutputFolder,
    reading: Reading,
    hold_out: Annotated[
        str, Option(metavar="UNIT", help="wells, matrices, pairs or samples.")
    ] = "matrices",
    model: Models = None,
    folds: Annotated[int, Option(help="Parts, each held out in turn.")] = 5,
    train_share: Annotated[
        float | None, Option(metavar="SHARE", help="Train on only this share of the screen.")
    ] = None,
    high_is_good: HighIsGood = True,
    preset: Preset = None,
    keep_plates: KeepPlates = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Cross-validate models on your screen, beside the Bliss baseline."""
    from isobole.api.validate import validate
    from isobole.cli.terminal import show_table

    result = validate(
        reading.measured(measured),
        hold_out=hold_out,
        model=names(model),
        folds=folds,
        train_share=train_share,
        checkpoint=output,
        high_is_good=high_is_good,
        preset=preset,
        keep_plates=keep_plates or (),
        seed=seed,
        jobs=jobs,
    )
    result.write(output)
    show_table(result.summary.drop("hold_out"), f"With {hold_out} held out")
    typer.echo(f"The results are in {output}.")


@commands.command()
@with_option_groups
def summarise(
    measured: Measured,
    output: OutputTable,
    reading: Reading,
    value: Annotated[
        str, Option(metavar="NAME", help="efficacy, inhibition, bliss, hsa, loewe, zip or css.")
    ] = "efficacy",
    keep_plates: KeepPlates = None,
    keep_bad: KeepBad = False,
) -> None:
    """Reduce dose matrices to one number a pair, for the pairs and pmf models."""
    from isobole.api.summarise import summarise
    from isobole.io.write import check_output, write_table

    check_output(output)
    table = summarise(
        reading.measured(measured), value=value, keep_plates=keep_plates or (), keep_bad=keep_bad
    )
    write_table(table, output)
    typer.echo(f"Wrote {len(table):,} pairs to {output}.")
