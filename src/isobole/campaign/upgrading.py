"""What a record of format 1 means now, where that differs from what it meant."""

import polars as pl

from isobole.campaign.entries import state_in
from isobole.campaign.library import SHOWN, shown
from isobole.campaign.record import KEEP, Record
from isobole.errors import listed
from isobole.notices import warn
from isobole.wells.names import fold


def say_what_undo_now_means(record: Record) -> None:
    """An undo once left its effect in place if anything was refilled, retired or kept since."""
    if record.always("undone").is_empty() or not record.in_format_1(-1):
        return
    told = []
    for kind in SHOWN:
        latest = {
            fold(row[kind]): state_in(row) for row in record[f"{kind}s"].iter_rows(named=True)
        }
        for name, old in latest.items():
            if not (new := record.entries(kind).by_name.get(name)):
                told.append(f"{old[kind]} is no longer in the campaign")
                continue
            told += [
                f"{old[kind]} has {field} {shown(new, field)}, not {shown(old, field)}"
                for field in SHOWN[kind]
                if field in old and old[field] != new[field]
            ]
    kept = record["decisions"].filter(decision=KEEP)
    lapsed = record.plates.filter(~pl.col("kept")).join(kept, "plate", "semi")["plate"]
    told += [f"{plate} is no longer kept despite its quality" for plate in lapsed]
    if told:
        warn(
            "undo-mended",
            "An earlier version of isobole left part of an undone change in force. It is now fully "
            f"undone: {listed(told, most=20)}. Check any round that was planned after that undo.",
            place=record.folder,
        )
