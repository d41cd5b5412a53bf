"""`Screen`: the wells, how they were understood, and the one rule for which are usable."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import polars as pl

from isobole.design.constraints import Constraints
from isobole.errors import InputError
from isobole.io.options import FilePath, several
from isobole.io.read import read_conditions
from isobole.io.reading import Reading
from isobole.notices import Noted, collected, note, warn
from isobole.quality.controls import on_used_plates, require_wells
from isobole.quality.copies import copied_wells
from isobole.ranking.objective import Objective
from isobole.remedies import Command, Option
from isobole.screen.log import Entry
from isobole.screen.options import ScreenOptions
from isobole.wells.connections import name_the_gaps
from isobole.wells.direction import as_falling
from isobole.wells.matrices import Matrices, group_matrices
from isobole.wells.names import fold, listed_matrices
from isobole.wells.requests import standardised
from isobole.wells.schema import CONTROL, SAMPLE_ROLE, TARGET, Frame, has_doses
from isobole.wells.table import measurements

if TYPE_CHECKING:
    from isobole.quality.matrices import MatrixQuality

T = TypeVar("T")


class Defaults(NamedTuple):
    """What a campaign's settings say, so that every command agrees with its report."""

    model: str | None = None
    rank_by: str | None = None
    seed: int = 0
    mechanisms: Mapping[str, str] = {}


def _once(method: Callable[["Screen"], T]) -> "cached_property[T]":
    """Worked out on first use. What is said on the way is kept in the screen's `notices`."""

    @wraps(method)
    def noted(self: "Screen") -> T:
        with collected(into=self.notices):
            return method(self)

    return cached_property(noted)


@dataclass(frozen=True, eq=False, repr=False)
class Screen(Noted):
    """A screen that was read once and is checked once. Every verb takes one in place of files."""

    wells: pl.DataFrame
    """Every row that was read, with doses or with one number a pair."""
    reading: Reading = field(default_factory=Reading)
    options: ScreenOptions = field(default_factory=ScreenOptions)
    pending: pl.DataFrame | None = None
    """The conditions on plates that are planned but not yet read."""
    constraints: Constraints = field(default_factory=Constraints)
    defaults: Defaults = field(default_factory=Defaults)
    cache: Path | None = None
    """The folder for its fits, if not the user's own."""
    expected: pl.Series | None = None
    """A model's viability for each well, from before it was read. It sharpens the plate checks."""
    history: Callable[[], list[Entry]] = list
    """What a campaign found and did, or a user left out, before its wells came to be these."""

    @_once
    def checked(self) -> pl.DataFrame:
        """The wells of the plates that passed, or were kept. Matrices are judged on these.

        A readout that rises with effect is turned over here, for everything that follows.
        """
        wells = on_used_plates(self.wells, self.options.keep_plates)
        if self.options.correct_position and has_doses(wells):
            from isobole.quality.position import corrected_for_position

            wells, said = corrected_for_position(wells)
            self.reading.design["correction"] = said
            note("position", f"Corrections: {said}.")
        return as_falling(wells, self.options.rising) if has_doses(wells) else wells

    @_once
    def grouped(self) -> Matrices:
        """`checked` as matrices."""
        return group_matrices(self.checked)

    @_once
    def matrix_quality(self) -> "MatrixQuality":
        from isobole.quality.matrices import check_matrices

        return check_matrices(self.grouped, classifier=self.options.classifier)

    @_once
    def judged_matrices(self) -> pl.DataFrame:
        """The classes that the verdict rests on: those of matrices that were measured as such."""
        from isobole.quality.matrices import check_matrices

        wells = self.checked.filter(~_chosen_singly(self.checked) | pl.col("drug1").is_null())
        if len(wells) == len(self.checked):
            return self.matrix_quality.matrices
        classifier = self.options.classifier
        return check_matrices(group_matrices(wells), classifier=classifier).matrices

    @_once
    def withheld_runs(self) -> pl.DataFrame:
        """The rows of `grouped.runs` that nothing may learn from or rank."""
        wells = self.checked
        judged = wells.filter(~_chosen_singly(wells))["drug2"].count() if has_doses(wells) else 0
        if self.options.keep_bad or not judged:
            return pl.DataFrame(schema={"run": pl.UInt32, "matrix": pl.UInt32})
        combinations = self.grouped.combinations
        singly = wells.with_columns(singly=_chosen_singly(wells))["singly"]
        scattered = combinations.filter(singly.gather(combinations["row"]))
        runs = self.grouped.runs.filter(self.matrix_quality.runs["broken"])
        runs = runs.join(scattered, "run", "anti")
        if len(matrices := self.grouped.matrices.join(runs, "matrix", "semi")):
            sound = self.grouped.runs.join(runs, "run", "anti").join(runs, "matrix", "semi")
            noun, its = ("matrix", "its") if len(matrices) == 1 else ("matrices", "their")
            warn(
                "broken-matrices",
                f"Left out {len(matrices):,} Bad {noun} ({listed_matrices(matrices)})",
                f", but for {its} sound runs. " if len(sound) else ". ",
                *(Command("qc"), " says why, and ", Option("keep_bad", True), " keeps them."),
            )
        return runs

    @_once
    def copies(self) -> pl.Series:
        """The rows of `checked` that only repeat another run or replicate."""
        if not has_doses(self.checked) or not self.checked["drug2"].count():
            return pl.Series(dtype=pl.UInt32)
        copied = copied_wells(self.grouped)
        if len(matrices := self.grouped.matrices.join(copied, "matrix", "semi")):
            warn(
                "copied-repeats",
                f"The repeats of {listed_matrices(matrices)} are copies of one experiment, exact "
                "or rounded, so they count once.",
            )
        return copied["row"]

    def without(self, runs: pl.DataFrame) -> pl.DataFrame:
        """`checked`, less its `copies` and the combinations of these runs."""
        return _less(self.checked, self._rows_with(runs))

    def _rows_with(self, runs: pl.DataFrame) -> pl.Series:
        if runs.is_empty():
            return self.copies
        return pl.concat([self.copies, self.grouped.combinations.join(runs, "run", "semi")["row"]])

    @_once
    def _unusable_rows(self) -> pl.Series:
        return self._rows_with(self.withheld_runs)

    def keep_only_verdicts(self) -> None:
        """Free the tables behind the checks, for a job that has no more use for them."""
        _ = self._unusable_rows
        for name in ("grouped", "matrix_quality"):
            vars(self).pop(name, None)

    @property
    def usable(self) -> pl.DataFrame:
        """The wells that every fit and every ranking uses. A large copy, so it is not kept."""
        return _less(self.checked, self._unusable_rows)

    @_once
    def modelled(self) -> pl.DataFrame:
        """The usable readings that a whole-screen model takes: those of one or two drugs."""
        wells = measurements(self.usable)
        if not has_doses(wells) and len(wells):
            name_the_gaps(self.usable)
        if "drug3" not in wells.columns:
            return wells
        text = f"Left out {wells['drug3'].count():,} wells of three drugs: use "
        warn("three-drugs", text, Command("follow_up"), " for them.")
        return wells.filter(pl.col("drug3").is_null()).drop("drug3", "dose3", "unit3", strict=False)

    def require_doses(self) -> "Screen":
        if not has_doses(self.wells):
            raise InputError(
                "This needs wells with doses, and the table has one number a pair. Give wells, or "
                "name their columns dose1, dose2 and viability with ",
                *(Option("columns"), "."),
            )
        return self

    def require_treatments(self) -> pl.DataFrame:
        """`modelled`, for a verb that has nothing to say without data."""
        require_wells(self.checked)
        if not self.modelled["drug1"].count():
            raise InputError(
                "No well has one or two drugs at a dose above 0: there is nothing to fit."
            )
        return self.modelled

    def conditions(self, source: Frame | FilePath) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A user's table of conditions as it was given, and standardised row for row."""
        wells, options = self.modelled, self.options.for_reading | {"sheet": None}
        if wells["sample"].n_unique() == 1:  # The table need not name the only one.
            options["sample_name"] = options["sample_name"] or wells["sample"][0]
        given = read_conditions(source, doses=has_doses(wells), **options)
        return given, standardised(given, wells)

    def objective(self, asked: Objective) -> Objective:
        """What `asked` leaves open comes from the campaign. Controls ask for selectivity."""
        targets, controls = several(asked.targets), several(asked.controls)
        by = asked.by or (None if controls else self.defaults.rank_by)
        if SAMPLE_ROLE in self.wells.columns:
            named = set(map(fold, [*targets, *controls]))
            treated = self.usable.drop_nulls(["viability", "drug1"])
            roles = treated.select("sample", SAMPLE_ROLE).unique().sort("sample").rows()
            own = [(sample, role) for sample, role in roles if fold(sample) not in named]
            targets = targets or [sample for sample, role in own if role == TARGET]
            controls = controls or [sample for sample, role in own if role == CONTROL and targets]
        return replace(asked, by=by, targets=targets, controls=controls)

    def __repr__(self) -> str:
        return f"A screen of {len(self.wells):,} rows.\n{self.reading}".strip()


def _less(wells: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return wells.filter(~pl.row_index().is_in(rows.implode())) if len(rows) else wells


def _chosen_singly(wells: pl.DataFrame) -> pl.Expr:
    """Wells that a campaign chose one by one, over plates and weeks, form no matrix to judge."""
    if not {SAMPLE_ROLE, "round"} <= set(wells.columns):
        return pl.lit(False)
    alone = pl.col("block").is_null() if "block" in wells.columns else pl.lit(True)
    return pl.col("round").is_not_null() & alone
