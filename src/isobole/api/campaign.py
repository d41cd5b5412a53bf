"""`Campaign`: a running screen in a folder. What fits a model is imported only where it is used."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from isobole.api.campaign_inputs import Files, Sheet, own_sheet, registered, screen_files
from isobole.api.sources import opened
from isobole.campaign import arrivals, corrections, earlier_screens, library
from isobole.campaign.advice import Step, plate_steps
from isobole.campaign.measured import Measured
from isobole.campaign.progress import Status, status_of
from isobole.campaign.record import Record
from isobole.campaign.settings import SETTINGS_FILE, Settings
from isobole.campaign.sheets import TEMPLATES
from isobole.campaign.store import Change, changing
from isobole.errors import InputError
from isobole.io.options import FilePath, ReadOptions, as_list, several
from isobole.io.read import files_in
from isobole.io.write import replacing
from isobole.numerics.tasks import Jobs
from isobole.wells.schema import Frame

if TYPE_CHECKING:
    from isobole.campaign.planning import Plan
    from isobole.campaign.potency import Potency

Names = str | Sequence[str]


@dataclass(frozen=True, repr=False)
class Outcome:
    """What a command did."""

    change: int | None
    """The number that `undo` takes; None if nothing changed."""
    lines: list[str]
    plates: pl.DataFrame
    """The plates that were checked, with their `state`."""
    advice: list[Step]

    def __repr__(self) -> str:
        end = f"This is change {self.change}." if self.change else "Nothing changed."
        return "\n".join([*self.lines, *map(str, self.advice), end])


class Campaign:
    """Every method reads the folder anew, and every change is all or nothing."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder)

    def __repr__(self) -> str:
        return f"Campaign({str(self.folder)!r})"

    @classmethod
    def init(
        cls,
        folder: FilePath,
        *,
        drugs: Sheet | None = None,
        samples: Sheet | None = None,
        settings: FilePath | Mapping[str, Any] | None = None,
    ) -> Self:
        """Start a campaign. What is not given is the folder's file of that name."""
        folder = Path(folder)
        sheets = [own_sheet(folder, *given) for given in (("drugs", drugs), ("samples", samples))]
        own = folder / SETTINGS_FILE
        settings = own if settings is None and own.is_file() else settings or {}
        is_file = not isinstance(settings, Mapping)
        values = (
            Settings.of(dict(settings))
            if isinstance(settings, Mapping)
            else Settings.read(Path(settings))
        )
        with changing(folder, create=True) as change:
            lines = registered(change, Record(folder, change.before), *sheets)
            if own.is_file() and Settings.read(own) != values:
                raise InputError(f"{own} has other settings than those given. Keep one of the two.")
            text = Path(str(settings)).read_bytes() if is_file else values.as_toml().encode()
            change.put(own, text)
            change.describe("init", " ".join(lines), {}, values.model_dump_json())
        return cls(folder)

    @staticmethod
    def write_templates(folder: FilePath) -> list[Path]:
        """Example sheets and the commented settings, except where the folder has them already."""
        texts = TEMPLATES | {SETTINGS_FILE: Settings().as_toml()}
        new = [Path(folder, name) for name in texts if not Path(folder, name).exists()]
        for path in new:
            with replacing(path) as scratch:
                scratch.write_text(texts[path.name], "utf-8")
        return new

    def plan(self, **options: Any) -> "Plan":
        """Plan the next round and write its files. The options are those of `RoundRequest`."""
        from isobole.api.campaign_rounds import RoundRequest, plan_round

        request = RoundRequest(**options)
        with changing(self.folder) as change:
            record = Record(self.folder, change.before)
            plan = plan_round(change, Measured(record), request)
            options.pop("jobs", None)
            change.describe("plan", str(plan), options, record.settings.model_dump_json())
        return plan

    def add(
        self,
        files: Files = (),
        *,
        plate: str | Mapping[str, str] | None = None,
        skip_unknown: bool = False,
        date: datetime.date | None = None,
        drugs: Sheet | None = None,
        samples: Sheet | None = None,
        screen: Frame | Files | None = None,
        refilled: Names = (),
        **reading: Any,
    ) -> Outcome:
        """Add reader files and Echo reports, later drugs and samples, or an earlier `screen`.

        `plate` is the barcode of the one file given, or maps files' names or wrong barcodes to the
        right ones. `date` is that of the reads, by default today. `refilled` names drugs whose
        source wells are full again, or is `"all"`. The rest are options of `ReadOptions`.
        """
        paths = list(files_in(files)) if files else []
        if not (paths or refilled) and drugs is None and samples is None and screen is None:
            raise InputError("Give reader files or Echo reports, --drugs, --samples or --screen.")
        assigned = {arrivals.ANY_FILE: plate} if isinstance(plate, str) else plate or {}
        if arrivals.ANY_FILE in assigned and len(paths) != 1:
            raise InputError("With several files, say which is that plate: --plate FILE=BARCODE.")
        touched: list[str] = []

        def apply(change: Change, record: Record) -> list[str]:
            lines = registered(change, record, drugs, samples)
            record = Record(self.folder, change.so_far())
            lines += library.refill(change, record, several(refilled))
            if screen is not None:
                with TemporaryDirectory() as scratch:
                    saved = list(files_in(screen_files(self.folder, screen, Path(scratch))))
                    lines += earlier_screens.import_screen(change, record, saved, reading)
            arriving = arrivals.Arrivals(change, record, assigned, ReadOptions(**reading))
            lines += arriving.take(
                paths, day=date or datetime.date.today(), skip_unknown=skip_unknown
            )
            touched.extend(arriving.plates)
            return lines

        options = {"plate": plate, "skip_unknown": skip_unknown, **reading}
        return self._changed("add", apply, options, touched)

    def exclude(
        self,
        *,
        reason: str,
        plate: Names = (),
        well: Names = (),
        row: Names = (),
        column: int | Sequence[int] = (),
        drug: Names = (),
        lot: Names = (),
        sample: Names = (),
        round: int | Sequence[int] = (),
        date: Names = (),
    ) -> Outcome:
        """Leave out the wells that match all that is given. They can be planned again."""
        where: dict[str, Sequence[Any]] = {
            "plate": as_list(plate),
            "well": as_list(well),
            "row": as_list(row),
            "column": as_list(column),
            "drug": as_list(drug),
            "lot": as_list(lot),
            "sample": as_list(sample),
            "round": as_list(round),
            "date": as_list(date),
        }
        return self._changed(
            "exclude",
            lambda change, record: corrections.exclude(change, Measured(record), where, reason),
            {name: values for name, values in where.items() if values},
        )

    def undo(self, change: int) -> Outcome:
        """Take back an `add`, `exclude`, `cancel`, `amend` or `retire`, by its number."""
        touched: list[str] = []

        def apply(own: Change, record: Record) -> list[str]:
            lines = corrections.undo(own, record, change)
            after = Record(self.folder, own.so_far())  # Another read may now be in use.
            read = after.plates.drop_nulls("digest").cast({"turned": pl.Int64})
            touched.extend(read.join(after["findings"], ["digest", "turned"], "anti")["plate"])
            return lines

        return self._changed("undo", apply, {}, touched)

    def cancel(self, plates: Names = (), *, round: int | None = None) -> Outcome:
        """Give up plates that were planned and will not be run."""
        return self._changed(
            "cancel",
            lambda change, record: corrections.cancel(change, record, as_list(plates), round),
            {},
        )

    def amend(
        self, plate: str, *, rotate: bool = False, keep: bool = False, use_read: int | None = None
    ) -> Outcome:
        """Turn a plate's read by 180 degrees, use the plate despite QC, or use another read."""
        options: dict[str, Any] = {"rotate": rotate, "keep": keep, "use_read": use_read}
        touched: list[str] = []

        def apply(change: Change, record: Record) -> list[str]:
            touched.append(record.plate(plate))
            return corrections.amend(change, record, touched[0], **options)

        return self._changed("amend", apply, options, touched)

    def retire(
        self, *, drug: Names = (), dose: float | Sequence[float] = (), sample: Names = ()
    ) -> Outcome:
        """Plan no more of these drugs, or of these doses of them, or of these samples."""
        return self._changed(
            "retire",
            lambda change, record: library.retire(
                change, record, as_list(drug), as_list(dose), as_list(sample)
            ),
            {},
        )

    def status(self) -> Status:
        return status_of(self._measured())

    def wells(self) -> pl.DataFrame:
        """The table of wells as it stands: what the other commands read in this folder."""
        return self._measured().table()

    def doses(self) -> "Potency":
        """Each single agent's IC50, and a drug sheet with doses proposed for combinations."""
        from isobole.campaign.potency import potency

        return potency(self._measured())

    def report(
        self,
        output: FilePath | None = None,
        *,
        method: str = "nuts",
        seed: int | None = None,
        jobs: Jobs = None,
    ) -> Path:
        """Refit, and write `report.html` and its tables, by default in the campaign's folder.

        `method` is that of `analyze`, for the confirmation matrices.
        """
        from isobole.api.campaign_report import report_campaign

        return report_campaign(self._measured(), Path(output or self.folder), method, seed, jobs)

    def _measured(self) -> Measured:
        return opened(self.folder)

    def _changed(
        self,
        verb: str,
        apply: Callable[[Change, Record], list[str]],
        options: Mapping[str, Any],
        touched: Sequence[str] = (),
    ) -> Outcome:
        """`apply` says what it did. The plates that it leaves in `touched` are checked anew."""
        plates, advice = pl.DataFrame(), list[Step]()
        with changing(self.folder) as change:
            record = Record(self.folder, change.before)
            if not (lines := apply(change, record)):
                return Outcome(None, [], plates, advice)
            change.describe(verb, " ".join(lines), options, record.settings.model_dump_json())
            if touched:
                measured = Measured(Record(self.folder, change.so_far()))
                arrivals.check_on_arrival(change, measured, touched)
                measured.record = Record(self.folder, change.so_far())
                plates = measured.plates.filter(pl.col("plate").is_in(list(touched)))
                advice = plate_steps(measured, plates)
                plates = plates.select("plate", "sample", "state", "z_prime", "reason")
        return Outcome(change.number, lines, plates, advice)
