"""`demo`."""

from pathlib import Path

import typer

from isobole.cli.options import Jobs, OutputFolder, Seed

commands = typer.Typer()


@commands.command()
def demo(output: OutputFolder = Path("demo"), seed: Seed = 0, jobs: Jobs = None) -> None:
    """Run a whole campaign in a simulated lab, and write its report."""
    from isobole.api.demo import demo
    from isobole.cli.terminal import show_table

    result = demo(output, seed=seed, jobs=jobs)
    typer.echo()
    show_table(
        result.curve, "The learning curve: how well all conditions are predicted (simulated)"
    )
    hits = result.hits.drop("unit1", "unit2", "samples_measured", "ranked_by")
    show_table(hits, "The best combinations by synergy, with doses in µM (simulated)")
    typer.echo(result)
