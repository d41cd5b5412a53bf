"""Which plate each read is of, and which way round, by its controls and the model's predictions.

Normalising by the wrong wells rescales a read, and may turn it upside down, so the evidence is
correlation: of the controls with their roles, and of the treated wells with their predictions.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from isobole.campaign.record import Record
from isobole.numerics.arrays import Floats, Integers
from isobole.wells.schema import NEGATIVE, POSITIVE

_SOUND_CONTROLS, _SOUND_TREATED = 0.9, 0.5
"""A read whose correlations with its own map are above both is not compared with other maps."""
_DECISIVE = 8.0  # A log likelihood ratio that chance gives about once in 10,000 maps.
_AS_GOOD = -3.0
_FEWEST_WELLS, _FEWEST_TREATED = 4, 20


class Match(NamedTuple):
    plate: str
    rotated: bool


def misplaced_reads(record: Record, wells: pl.DataFrame) -> dict[str, Match | None]:
    """By digest, the reads that fit their own map badly, each with the map that it does fit."""
    found: dict[str, Match | None] = {}
    if len(record.reads):
        wells = wells.select(
            "round", "plate", "column", "role", "excluded", "corrected", "predicted"
        )
        planned = wells.drop_nulls("round").with_columns(size=pl.len().over("plate"))
        for own in planned.partition_by("size"):
            found |= _Maps(record, own).misplaced()
    return found


class _Maps:
    """The plates of one format. A row of an array is a plate, in the order A1, A2..."""

    def __init__(self, record: Record, wells: pl.DataFrame) -> None:
        self._record, size = record, wells["size"][0]
        self._width = wells.select(pl.max("column")).item()
        in_use = pl.col("excluded").is_null()
        expected = wells.select(
            pl.when(in_use).then(
                pl.col("role").replace_strict({NEGATIVE: 1.0, POSITIVE: 0.0}, default=None)
            ),
            pl.when(in_use, ~pl.col("corrected")).then("predicted"),
        )
        self._roles, self._predicted = (one.to_numpy().reshape(-1, size) for one in expected)
        names = wells.select("plate").gather_every(size).with_row_index("at")
        self._plates = names.join(record.plates, "plate", maintain_order="left")
        self._reads = record.reads.join(names, "plate", maintain_order="left")

    def misplaced(self) -> Iterator[tuple[str, Match | None]]:
        if self._reads.is_empty():
            return
        signals, own = self._signals(), self._reads["at"].to_numpy()
        (controls, _), (treated, count) = (
            _correlation(signals, maps[own]) for maps in (self._roles, self._predicted)
        )
        poor = (count >= _FEWEST_TREATED) & (treated * np.sign(controls) < _SOUND_TREATED)
        doubtful = np.flatnonzero((np.abs(controls) < _SOUND_CONTROLS) | poor)
        unsettled = self._plates["digest"].is_in(self._reads["digest"][doubtful].implode())
        # Of maps that are the same, that of a plate with a doubtful read or none is the likelier.
        wanting = (2 * unsettled.cast(pl.Int64)).fill_null(1).to_numpy()
        for number in doubtful.tolist():
            read = self._reads.row(number, named=True)
            rivals = self._rivals(read["at"], read["change"])
            rivals = rivals[np.argsort(-wanting[rivals], kind="stable")]
            yield read["digest"], self._best(signals[number], np.append(read["at"], rivals))

    def _signals(self) -> Floats:
        reads = self._reads.select("digest", "signals", "turned").with_row_index("read")
        stored = pl.concat(map(self._record.stored, reads["signals"].unique()))
        found = stored.join(reads, "digest").select(
            "read", "signal", place=(pl.col("row") - 1) * self._width + pl.col("column") - 1
        )
        signals = np.full((len(reads), self._roles.shape[1]), np.nan)
        found = found.filter(pl.col("place") < signals.shape[1])
        signals[found["read"].to_numpy(), found["place"].to_numpy()] = found["signal"].to_numpy()
        return np.where(reads["turned"].to_numpy()[:, None], signals[:, ::-1], signals)

    def _rivals(self, own: int, arrival: int) -> Integers:
        """The other plates of its round, and those that were pending when it arrived."""
        waiting = (pl.col("change") < arrival) & (pl.col("arrived").fill_null(arrival) >= arrival)
        same_round = pl.col("round") == self._plates["round"][own]
        rivals = self._plates.filter(
            waiting | same_round, ~pl.col("cancelled"), pl.col("at") != own
        )
        return rivals["at"].to_numpy().astype(np.int64)

    def _best(self, signal: Floats, plates: Integers) -> Match | None:
        """The first of `plates` is the read's own."""
        both_ways = np.stack([signal, signal[::-1]])
        (controls, wells), (treated, count) = (
            map(np.ravel, _correlation(both_ways, maps[plates, None]))
            for maps in (self._roles, self._predicted)
        )
        treated = np.where(count >= _FEWEST_TREATED, treated * np.where(controls < 0, -1, 1), 0)
        gain = _evidence(controls, wells)
        gain -= gain[0]
        contradicted = (treated[0] > _SOUND_TREATED) & (count >= _FEWEST_TREATED) & (treated < 0.2)
        by_controls = (gain > _DECISIVE) & (np.abs(controls) > 0.75) & ~contradicted
        # Plates that share their controls' places can be told apart only by what was predicted.
        lead = (np.arctanh(treated) - np.arctanh(treated[0])) * np.sqrt(count / 2)
        by_treated = (gain > _AS_GOOD) & (lead > 4) & (treated > _SOUND_TREATED)
        by_treated &= treated[0] < 0.6 * treated
        if not (better := by_controls | by_treated).any():
            return None
        near = better & (gain > gain[better].max() + _AS_GOOD)
        total = np.where(near, gain + _evidence(treated.clip(0), count), -np.inf)
        plate, rotated = divmod(int(total.argmax()), 2)
        return Match(self._plates["plate"][int(plates[plate])], bool(rotated))


def _correlation(one: Floats, other: Floats) -> tuple[Floats, Floats]:
    """Along the last axis, over the wells that both have; and how many those are."""
    both = np.isfinite(one) & np.isfinite(other)
    count = both.sum(axis=-1)
    x, y = (np.where(both, values, 0) for values in (one, other))
    x, y = ((v - (v.sum(axis=-1) / count.clip(1))[..., None]) * both for v in (x, y))
    spread = np.sqrt((x * x).sum(axis=-1) * (y * y).sum(axis=-1))
    known = (spread > 0) & (count >= _FEWEST_WELLS)
    r = np.divide((x * y).sum(axis=-1), spread, out=np.zeros(spread.shape), where=known)
    return r.clip(-0.9995, 0.9995), count


def _evidence(r: Floats, count: Floats) -> Floats:
    """The log likelihood ratio of a straight line to no relation."""
    return -(count - 2).clip(0) / 2 * np.log1p(-(r**2))
