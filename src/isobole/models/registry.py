"""Models by name, and the one way they are fitted."""

from collections.abc import Callable, Sequence

import polars as pl

from isobole.errors import InputError, choose
from isobole.models.bliss import Bliss
from isobole.models.dose_aware.model import DoseAware
from isobole.models.options import Models
from isobole.models.pairs.model import Pairs
from isobole.models.pairs.pmf import Pmf
from isobole.models.protocol import Model
from isobole.models.tensor import Interaction, Tensor
from isobole.plugins import installed
from isobole.remedies import Command
from isobole.wells.schema import has_doses

DOSE_MODELS: dict[str, Callable[[], Model]] = {
    "dose-aware": DoseAware,
    "tensor": Tensor,
    "interaction": Interaction,
    "bliss": Bliss,
}
PAIR_MODELS: dict[str, Callable[[], Model]] = {"pairs": Pairs, "pmf": Pmf}


def is_paper(preset: str | None) -> bool:
    return preset is not None and choose("preset", preset, {"paper": True})


def named_model(
    model: str | Model | None, table: pl.DataFrame, *, preset: str | None = None
) -> tuple[str, Model]:
    """The name and the model that an option stands for, on this kind of table."""
    paper, dosed = is_paper(preset), has_doses(table)
    if model is None:
        model = ("tensor" if paper else "dose-aware") if dosed else ("pmf" if paper else "pairs")
    if not isinstance(model, str):
        return type(model).__name__, model
    suited, unsuited = (DOSE_MODELS, PAIR_MODELS) if dosed else (PAIR_MODELS, DOSE_MODELS)
    if model in unsuited:
        kind = "doses and viabilities" if dosed else "one number a pair"
        other = (", or first make one number a pair with ", Command("summarise")) if dosed else ()
        raise InputError(
            f"The {model} model is not for {kind}. Use {' or '.join(suited)}", *other, "."
        )
    maker = suited.get(model) or choose("model", model, suited | installed("isobole.models"))
    return model, getattr(maker, "published", maker)() if paper else maker()


def named_models(models: Models, table: pl.DataFrame, *, preset: str | None) -> dict[str, Model]:
    """`named_model` for an option that may name several."""
    several = [models] if isinstance(models, str) or not isinstance(models, Sequence) else models
    return dict(named_model(model, table, preset=preset) for model in several or [None])
