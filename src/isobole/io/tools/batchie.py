"""batchie's screen files (.h5), both ways."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from isobole.errors import InputError, missing_extra
from isobole.io import limits
from isobole.io.parts import Measured, Origin
from isobole.wells.schema import SLOTS, slots_of
from isobole.wells.table import measurements

_CONTROL = ""
_DATASETS = (
    "treatment_names",
    "treatment_doses",
    "observations",
    "observation_mask",
    "sample_names",
    "plate_names",
)


def read_batchie(path: Path) -> Measured:
    """Wells that batchie masks as unmeasured get no viability."""
    with _h5py().File(path, "r") as file:
        for name in _DATASETS:
            if not hasattr(file.get(name), "shape"):
                raise InputError(f"There is no dataset {name}. Give a screen saved by batchie.")
            limits.FILE_BYTES.check(file[name].nbytes)
        names, doses, observed, mask, samples, plates = (file[name][()] for name in _DATASETS)
        control = _text(np.array([file.attrs.get("control_treatment_name", _CONTROL)]))[0]
    if names.ndim != 2 or names.shape != doses.shape or names.shape[1] > len(SLOTS):
        raise InputError("Each well needs one to three treatment names, and a dose for each.")
    wells = pl.DataFrame({"sample": _text(samples)})
    for slot in range(1, names.shape[1] + 1):
        drug, dose = _text(names[:, slot - 1]), pl.Series(doses[:, slot - 1], dtype=pl.Float64)
        real = (drug != control) & (dose > 0)
        wells = wells.with_columns(
            pl.when(real).then(drug).alias(f"drug{slot}"),
            pl.when(real).then(dose).otherwise(0.0).alias(f"dose{slot}"),
        )
    viability = pl.Series(np.where(mask, observed, np.nan)).fill_nan(None)
    return Measured(Origin(path), wells.with_columns(viability=viability, plate=_text(plates)))


def save_batchie(wells: pl.DataFrame, path: Path) -> None:
    """Write the measured wells. Those with no plate are put on one plate for each sample."""
    wells = measurements(wells)
    plate = pl.coalesce(pl.col("^plate$"), "sample")
    slots = [
        wells.select(name=pl.col(f"drug{slot}").fill_null(_CONTROL), dose=f"dose{slot}")
        for slot in slots_of(wells)
    ]
    dosed = pl.col("dose") > 0
    mapping = pl.concat(slots).unique().sort("name", "dose")
    mapping = mapping.with_columns(
        id=pl.when(dosed).then(dosed.cast(pl.Int64).cum_sum() - 1).otherwise(-1)
    )
    slots = [s.join(mapping, on=["name", "dose"], maintain_order="left") for s in slots]
    samples, plates = wells["sample"], wells.select(plate).to_series()
    datasets = {
        "treatment_names": np.column_stack([_bytes(slot["name"]) for slot in slots]),
        "treatment_doses": np.column_stack([slot["dose"] for slot in slots]),
        "treatment_ids": np.column_stack([slot["id"] for slot in slots]),
        "treatment_mapping_names": _bytes(mapping["name"]),
        "treatment_mapping_doses": mapping["dose"].to_numpy(),
        "treatment_mapping_ids": mapping["id"].to_numpy(),
        "observations": wells["viability"].to_numpy(),
        "observation_mask": np.ones(wells.height, dtype=bool),
        "sample_mapping_names": _bytes(samples.unique().sort()),
        "sample_mapping_ids": np.arange(samples.n_unique(), dtype=np.int64),
    }
    for kind, names in (("sample", samples), ("plate", plates)):
        datasets[f"{kind}_names"] = _bytes(names)
        datasets[f"{kind}_ids"] = (names.rank("dense").cast(pl.Int64) - 1).to_numpy()
    with _h5py().File(path, "w") as file:
        for name, values in datasets.items():
            file.create_dataset(name, data=values, compression="gzip")
        file.attrs["control_treatment_name"] = _CONTROL


def _h5py() -> Any:
    try:
        import h5py
    except ImportError:
        raise missing_extra("batchie's format", "h5py", "batchie") from None
    return h5py


def _text(values: Any) -> pl.Series:
    return pl.Series(values.tolist()).cast(pl.String)


def _bytes(names: pl.Series) -> Any:
    return np.array(names.cast(pl.Binary).to_list(), dtype=np.bytes_)
