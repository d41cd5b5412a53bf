"""`validate`: how well models predict what they were not shown."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Annotated

import polars as pl

from isobole.api.opening import Opening, Source
from isobole.errors import require_at_least, require_shares
from isobole.io.checkpoints import run_resumably
from isobole.io.read import FilePath
from isobole.io.write import write_reading, write_tables
from isobole.models.options import Models
from isobole.models.registry import named_model, named_models
from isobole.notices import Noted
from isobole.numerics.tasks import Jobs
from isobole.options import About, Preset, Seed, verb
from isobole.ranking.objective import HighIsGood, Objective
from isobole.reporting.guide import write_guide
from isobole.simulation.validation import has_single_agents, predicted_fold, scores_of, splits
from isobole.wells.space import Space
from isobole.wells.table import readout_of


@dataclass(frozen=True, repr=False)
class Validation(Noted):
    summary: pl.DataFrame
    """One row a model, over all folds."""
    folds: pl.DataFrame
    predictions: pl.DataFrame
    """Every held-out well, for each model."""

    def write(self, folder: FilePath) -> None:
        tables = {"summary.csv": self.summary, "folds.csv": self.folds}
        tables |= {"predictions.parquet": self.predictions}
        write_tables(tables, folder)
        write_reading(self.notices, folder)
        write_guide(folder, "validate", tables)

    def __repr__(self) -> str:
        return repr(self.summary)


@verb
def validate(
    measured: Source,
    *,
    hold_out: Annotated[str, About("wells, matrices, pairs or samples.", "UNIT")] = "matrices",
    model: Models = None,
    folds: Annotated[int, About("Parts, each held out in turn.")] = 5,
    train_share: Annotated[
        float | None, About("Train on only this share of the screen.", "SHARE")
    ] = None,
    high_is_good: HighIsGood = True,
    preset: Preset = None,
    checkpoint: FilePath | None = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    opening: Opening,
) -> Validation:
    """Cross-validate one or more models, beside `bliss` where there are single agents.

    Finished folds wait in the folder `checkpoint`, so that an interrupted run resumes.
    """
    require_at_least(2, folds=folds)
    require_shares(train_share=train_share)
    screen = opening.screen(measured)
    wells, model = screen.require_treatments(), model or (None if preset else screen.defaults.model)
    conditions = Space.of(wells).encode(wells)
    Objective(high_is_good=high_is_good).check(conditions.space)
    models = named_models(model, wells, preset=preset)
    if has_single_agents(conditions):
        models.setdefault(*named_model("bliss", wells))
    divided = splits(conditions, hold_out, folds, train_share, seed)
    runs = list(product(models, enumerate(divided, 1)))
    tasks = [(models[name], *split) for name, (_, split) in runs]
    work = partial(predicted_fold, wells, conditions, seed, 1)
    inputs = conditions, wells[readout_of(wells)].to_numpy(), seed
    results = run_resumably(
        work, tasks, inputs=inputs, checkpoint=checkpoint, jobs=jobs, description="Validating"
    )
    predictions = pl.concat(
        table.select(pl.lit(name).alias("model"), pl.lit(fold).alias("fold"), pl.all())
        for (name, (fold, _)), (table,) in zip(runs, results, strict=True)
    )

    def scored(*by: str) -> pl.DataFrame:
        rows = [
            dict(zip(by, key, strict=True))
            | {"hold_out": hold_out, "wells": len(table)}
            | scores_of(table, high_is_good=high_is_good)
            for key, table in predictions.group_by(by, maintain_order=True)
        ]
        return pl.DataFrame(rows).fill_nan(None)

    return Validation(scored("model"), scored("model", "fold"), predictions)
