"""What is known before a screen: the drugs' mechanisms, and a finished screen."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from isobole.errors import InputError, listed, located
from isobole.io.options import FilePath
from isobole.io.read import read_sheet, read_source
from isobole.models.dose_aware.model import DoseAware
from isobole.models.pairs.model import Pairs
from isobole.models.protocol import Model
from isobole.notices import note, warn
from isobole.numerics.arrays import Integers
from isobole.remedies import Option
from isobole.screen.screen import Screen
from isobole.wells.names import fold
from isobole.wells.requests import check_units
from isobole.wells.schema import has_doses
from isobole.wells.space import Conditions, Space

_SHEET = {"drug": ("compound", "name", "drug name"), "mechanism": ("mechanism of action", "moa")}


def read_mechanisms(drugs: Mapping[str, str] | pl.DataFrame | FilePath) -> dict[str, str]:
    if isinstance(drugs, Mapping):
        rows = list(drugs.items())
    elif hasattr(drugs, "columns"):
        if missing := set(_SHEET) - set(drugs.columns):
            raise InputError(Option("drugs"), f" needs the column {listed(sorted(missing))}.")
        rows = list(zip(drugs["drug"], drugs["mechanism"], strict=True))  # type: ignore[index]
    else:
        rows = read_sheet(drugs, _SHEET, required=list(_SHEET)).select(*_SHEET).rows()
    mechanisms: dict[str, str] = {}
    for drug, mechanism in rows:
        kind = fold(mechanism) if drug is not None and isinstance(mechanism, str) else ""
        if kind and mechanisms.setdefault(fold(str(drug)), kind) != kind:
            raise InputError(f"{drug} has two mechanisms in ", Option("drugs"), ". Keep one.")
    return dict(sorted(mechanisms.items()))


def knowing(model: Model, name: str, mechanisms: Mapping[str, str], wells: pl.DataFrame) -> Model:
    """The model with these mechanisms, if it takes any."""
    if not mechanisms:
        return model
    if not isinstance(model, DoseAware | Pairs):
        note("mechanisms-unused", f"The {name} model makes no use of the drugs' mechanisms.")
        return model
    if lacking := [drug for drug in Space.of(wells).drugs if fold(drug) not in mechanisms]:
        note("no-mechanism", f"These drugs have no mechanism given: {listed(lacking)}.")
    return replace(model, mechanisms=mechanisms)


def with_prior(wells: pl.DataFrame, prior: Any) -> pl.DataFrame:
    """`wells`, and the usable ones of a finished screen. Like names are the same sample or drug."""
    with located("The prior screen"):
        screen = prior if isinstance(prior, Screen) else Screen(*read_source(prior))
        earlier = screen.require_treatments()
        if has_doses(earlier) != has_doses(wells):
            raise InputError("Only one of the two screens has doses, so they cannot be joined.")
        check_units(wells, earlier)
    drugs, known = Space.of(wells).drugs, Space.of(earlier)
    shared = int((known.find_drugs(drugs) >= 0).sum())
    text = (
        f"The prior screen adds {len(earlier):,} rows, and has {shared} of the {len(drugs)} drugs."
    )
    (note if shared else warn)("prior", text)
    return pl.concat([wells, earlier], how="diagonal_relaxed")


def name_the_uncombined(measured: Conditions, samples: Integers, drugs: Integers) -> None:
    """Of these samples and drugs. What has no well at all is named elsewhere."""
    space, runs = measured.space, (measured, measured[measured.is_combination])
    for kind, names, wanted, (known, combined) in (
        ("samples", space.samples, samples, [run.sample for run in runs]),
        ("drugs", space.drugs, drugs, [space.drug[np.append(r.first, r.second)] for r in runs]),
    ):
        if len(lone := np.intersect1d(np.setdiff1d(known, combined), wanted)):
            warn(
                "no-combinations",
                f"These {kind} have been in no measured combination, so their synergy is only "
                f"borrowed from the others, and their intervals are wide: "
                f"{listed(names[n] for n in lone)}.",
            )
