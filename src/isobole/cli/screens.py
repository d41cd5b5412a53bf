"""The commands that take a screen, and what each prints."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from click import echo

from isobole.cli.commands import OutputFolder, OutputTable, Run, command
from isobole.cli.terminal import show_table
from isobole.errors import counted
from isobole.notices import collected
from isobole.options import About

if TYPE_CHECKING:
    import polars as pl

_SHOWN = 12


def _written(run: Run, output: Path) -> "pl.DataFrame":
    from isobole.io.write import check_output, write_table

    check_output(output)
    table = run()
    write_table(table, output)
    return table


def _saved(result: Any, output: Path) -> Any:
    result.write(output)
    return result


def _fitted(run: Run, output: Path) -> Any:
    from isobole.io.checkpoints import FITS

    return _saved(run(checkpoint=output / FITS), output)


@command
def demo(run: Run) -> None:
    """Run a whole campaign in a simulated lab, and write its report."""
    result = run()
    echo()
    show_table(
        result.curve, "The learning curve: how well all conditions are predicted (simulated)"
    )
    hits = result.hits.drop("unit1", "unit2", "samples_measured", "ranked_by")
    show_table(hits, "The best combinations by synergy, with doses in µM (simulated)")
    echo(result)


@command
def convert(run: Run, output: Path | None) -> None:
    """Turn any supported files into a table of wells, or into another tool's format.

    Give plate reads together with their plate map to get viability. Without a map, the result is
    plate, well, read, signal.
    """
    rows = counted(len(run()), "row")
    echo(f"Wrote {rows} to {output}." if output else f"Read {rows}. -o saves them.")


@command
def qc(run: Run, output: OutputFolder) -> None:
    """Say which plates and matrices to trust."""
    result = _saved(run(), output)
    if result.bliss_by_class["bliss_mean"].count():
        show_table(result.bliss_by_class, "Bliss scores by class")
    echo(result)
    echo(f"Open {output / 'report.html'}. The tables are beside it.")


@command
def train_qc(run: Run, output: Annotated[Path, About("The classifier, as JSON.", "FILE")]) -> None:
    """Train the matrix classifier on your own labels."""
    trained = _saved(run(), output)
    show_table(trained.confusion, "Labels, and the classes given to held-out runs")
    show_table(trained.importance, "Feature importance")
    echo(trained)
    echo(f"Wrote {output}. Use it with --classifier.")


@command
def analyze(run: Run, output: OutputFolder) -> None:
    """Check a screen's quality, measure each matrix's synergy, and call the hits.

    Run it again with the same folder to resume after an interrupt.
    """
    from isobole.screen.indices import featured

    result = _fitted(run, output)
    echo(result)
    for table, title in (result.overview(_SHOWN), *featured(result, _SHOWN)):
        show_table(table, title)
    if len(course := result.over_time):
        show_table(course.drop("matrix").head(2 * _SHOWN), "Over time (all is in over_time.csv)")
    echo(f"Open {output / 'report.html'}. The tables are beside it.")


@command
def compare(run: Run, output: OutputFolder) -> None:
    """Test which pairs differ in synergy or efficacy between groups of samples."""
    result = _fitted(run, output)
    shown = result.table.select("^(drug.|group.|difference|lower|upper|q_value|differs)$")
    show_table(shown.head(_SHOWN), f"Differences in {result.measure}: group1 less group2")
    echo(result)
    echo(f"The results are in {output}.")


@command
def growth(run: Run, output: OutputFolder) -> None:
    """Give GR values, GR50 and GRmax, from a day-0 read or a doubling time."""
    result = _saved(run(), output)
    shown = result.metrics.head(_SHOWN)
    if shown.height:
        show_table(
            shown.select(c for c in shown if c.count()), "Each drug alone, with 95% intervals"
        )
    echo(f"Wrote {len(result.values):,} GR values and {len(result.metrics):,} curves to {output}.")


@command
def figure(run: Run, output: Path | None) -> None:
    """Save a figure of a report for a paper, as SVG, PDF or PNG, with the numbers behind it."""
    numbers = run()
    if output is None:
        show_table(numbers.head(_SHOWN), f"The first of its {len(numbers):,} rows; -o saves it")
    else:
        echo(
            f"Wrote {output}" + ("." if output.suffix == ".csv" else ", and its numbers beside it.")
        )


@command
def predict(run: Run, output: OutputTable) -> None:
    """Predict conditions that were not measured, with 90% intervals."""
    echo(f"Wrote {counted(len(_written(run, output)), 'prediction')} to {output}.")


@command
def recommend(run: Run, output: OutputTable) -> None:
    """Choose the next plates: by default 3 samples with 3 plates of 315 wells each.

    With one number a pair, a round is 5% of every sample's pairs, and a first round 10%. For a
    first round, give the candidates and no measured wells.
    """
    from isobole.screen.recommendation import plates_of

    table = _written(run, output)
    show_table(plates_of(table).head(50), "Chosen plates")
    echo(f"Wrote {counted(len(table), 'condition')} to {output}.")


@command
def hits(run: Run, output: OutputTable) -> None:
    """Rank combinations, measured or predicted, by efficacy, synergy or selectivity."""
    from isobole.io.reading import reading_in
    from isobole.wells.typed import as_typed

    with collected() as notices:
        table = _written(run, output)
    best = as_typed(table.head(_SHOWN), reading_in(notices).units)
    best = best.drop("ranked_by", "samples_measured")
    show_table(best, f"The best by {table['ranked_by'][0]}")
    echo(f"Wrote {counted(len(table), 'row')} to {output}.")


@command
def validate(run: Run, output: OutputFolder, hold_out: str) -> None:
    """Cross-validate models on your screen, beside the Bliss baseline."""
    result = _saved(run(checkpoint=output), output)
    show_table(result.summary.drop("hold_out"), f"With {hold_out} held out")
    echo(f"The results are in {output}.")


@command
def summarise(run: Run, output: OutputTable) -> None:
    """Reduce dose matrices to one number a pair, for the pairs and pmf models."""
    echo(f"Wrote {counted(len(_written(run, output)), 'pair')} to {output}.")


@command
def follow_up(run: Run, output: OutputFolder) -> None:
    """Smooth dense matrices of two or three drugs, and find their best mixtures.

    With --controls the score is the therapeutic index; without, it is efficacy.
    """
    result = _saved(run(), output)
    best = result.summary.head(_SHOWN)
    shown = best.select("target", "^drug.$", "area", "mean", "best", "^dose.$")
    show_table(shown, f"The best by mean {best['scored_by'][0].replace('_', ' ')}")
    if len(third := result.third_drug):
        show_table(third.head(_SHOWN).drop("total"), "What each drug adds to the other two")
    echo(f"The results are in {output}.")


@command
def similarity(run: Run, output: OutputFolder) -> None:
    """Cluster and map the drugs, and the samples, by how they behave in combination."""
    echo(_saved(run(), output))
    echo(f"The results are in {output}.")


@command
def simulate(run: Run, output: OutputFolder) -> None:
    """Replay a finished screen, to see how fast models and strategies learn it.

    The discovery study counts the strongest synergies that few wells find. Otherwise it is about
    accuracy.

    A stamped round takes a tenth of the samples with 3 plates each, as in BATCHIE's study. A free
    round takes one small plate for every sample, about 624 wells in all.

    With one number a pair, guided screening starts from 10% at random and adds 5% a round.
    """
    result = _saved(run(checkpoint=output), output)
    show_table(
        result.summary,
        "By round"
        if "hits_found" in result.summary or "design" in result.summary
        else "At the last round",
    )
    echo(f"The results are in {output}.")
