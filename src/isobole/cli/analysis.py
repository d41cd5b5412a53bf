"""`analyze`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from isobole.cli.options import Files, Jobs, OutputFolder, Preset, Seed, with_option_groups
from isobole.cli.quality import ClassifierFile, KeepPlates, Rising
from isobole.cli.reading import Reading

commands = typer.Typer()

CHECKPOINT = ".isobole-fits.sqlite"
_SHOWN = 12


@dataclass
class ModelOptions:
    kernel: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="matern12, matern32, matern52, squared-exponential or rational-quadratic."
            "  [default: matern32]",
        ),
    ] = None
    likelihood: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="student, normal or robust.  [default: student; normal in the paper]",
        ),
    ] = None
    noise_ratio: Annotated[
        float | None,
        typer.Option(help="Fix lambda: the variance of dead wells over that of untreated ones."),
    ] = None
    heteroscedastic: Annotated[
        bool, typer.Option("--heteroscedastic/--homoscedastic", help="Noise grows with viability.")
    ] = True
    lower_asymptote: Annotated[bool, typer.Option(help="A drug may level off above 0.")] = True
    pc_prior: Annotated[
        bool, typer.Option("--pc-prior", help="Use the penalised-complexity prior.")
    ] = False


@commands.command()
@with_option_groups
def analyze(
    files: Files,
    output: OutputFolder,
    model: ModelOptions,
    reading: Reading,
    preset: Preset = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="nuts; quick, for very large screens; or scores, for the classical scores alone.",
        ),
    ] = "nuts",
    run_sd: Annotated[
        float | None,
        typer.Option(
            metavar="POINTS",
            help="The sd of synergy between runs.  [default: from the data, or else 5]",
        ),
    ] = None,
    fdr: Annotated[float, typer.Option(help="The share of calls that may be false.")] = 0.05,
    min_effect: Annotated[
        float, typer.Option(metavar="POINTS", help="The least synergy that gets a call.")
    ] = 5.0,
    bayes_factor: Annotated[
        bool, typer.Option("--bayes-factor", help="Also weigh interaction against none.")
    ] = False,
    draws: Annotated[
        int | None,
        typer.Option(help="Draws a matrix.  [default: 1200; 8000 with the paper's model]"),
    ] = None,
    keep_plates: KeepPlates = None,
    keep_bad: Annotated[
        bool, typer.Option("--keep-bad", help="Let matrices of Bad quality get a call.")
    ] = False,
    classifier: ClassifierFile = None,
    rising: Rising = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Check a screen's quality, measure each matrix's synergy, and call the hits.

    Run it again with the same folder to resume after an interrupt.
    """
    from isobole.api.analyze import analyze
    from isobole.cli.terminal import show_table
    from isobole.synergy.model import surface_model

    result = analyze(
        reading.measured(files),
        model=surface_model(preset, **vars(model)),
        method=method,
        run_sd=run_sd,
        fdr=fdr,
        min_effect=min_effect,
        bayes_factor=bayes_factor,
        draws=draws,
        keep_plates=keep_plates or (),
        keep_bad=keep_bad,
        classifier=classifier,
        rising=rising,
        checkpoint=output / CHECKPOINT,
        seed=seed,
        jobs=jobs,
    )
    result.write(output)
    typer.echo(result)
    shown, title = result.overview(_SHOWN)
    show_table(shown, title)
    typer.echo(f"Open {output / 'report.html'}. The tables are beside it.")
