"""`simulate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from isobole.cli.modelling import (
    DESIGNS,
    HighIsGood,
    Models,
    PairThreshold,
    Ranking,
    RoundSize,
    Strategies,
    names,
)
from isobole.cli.options import Jobs, OutputFolder, Preset, Seed, with_option_groups
from isobole.cli.quality import KeepPlates
from isobole.cli.reading import Reading

commands = typer.Typer()


@commands.command()
@with_option_groups
def simulate(
    screen: Annotated[list[Path], Argument(metavar="SCREEN...", help="A finished screen.")],
    output: OutputFolder,
    size: RoundSize,
    ranking: Ranking,
    reading: Reading,
    model: Models = None,
    strategy: Strategies = None,
    layout: Annotated[
        str | None,
        Option(
            metavar="stamped|free",
            help="Rows crossed with columns, or any pair in any well.  [default: stamped]",
        ),
    ] = None,
    rounds: Annotated[
        int | None,
        Option(metavar="R", help="Rounds after the first batch.  [default: 15; for pairs, all]"),
    ] = None,
    repeats: Annotated[int, Option(metavar="N", help="Seeds to run, from --seed on.")] = 1,
    sample_share: Annotated[
        float, Option(metavar="SHARE", help="Use only this share of the samples.")
    ] = 1.0,
    study: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="With doses, viability or synergy; for pairs, guided, hidden or designs."
            "  [default: viability; synergy for the interaction model; guided]",
        ),
    ] = None,
    full_data: Annotated[bool, Option(help="Also fit all the data, for relative accuracy.")] = True,
    threshold: PairThreshold = None,
    high_is_good: HighIsGood = True,
    design: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"Repeatable, for pairs: {DESIGNS}")
    ] = None,
    known: Annotated[
        list[float] | None,
        Option(metavar="SHARE", help="Repeatable: the share of pairs known at the start."),
    ] = None,
    step: Annotated[
        float | None, Option(metavar="SHARE", help="Pairs tested each round.  [default: 0.05]")
    ] = None,
    preset: Preset = None,
    keep_plates: KeepPlates = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Replay a finished screen, to see how fast models and strategies learn it.

    A stamped round takes a tenth of the samples with 3 plates each, as in BATCHIE's study. A free
    round takes one small plate for every sample, about 624 wells in all.

    With one number a pair, guided screening starts from 10% at random and adds 5% a round.
    """
    from isobole.api.simulate import simulate
    from isobole.cli.terminal import show_table

    result = simulate(
        reading.measured(screen),
        model=names(model),
        strategy=names(strategy),
        layout=layout,
        rounds=rounds,
        **vars(size),
        repeats=repeats,
        sample_share=sample_share,
        study=study,
        full_data=full_data,
        **ranking.options(),
        threshold=threshold,
        high_is_good=high_is_good,
        design=names(design),
        known=known or (),
        step=step,
        preset=preset,
        keep_plates=keep_plates or (),
        checkpoint=output,
        seed=seed,
        jobs=jobs,
    )
    result.write(output)
    show_table(result.summary, "By round" if "design" in result.summary else "At the last round")
    typer.echo(f"The results are in {output}.")
