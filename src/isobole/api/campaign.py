"""`Campaign`: a running screen in a folder. Readers and models are imported where they are used."""

import datetime
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

import polars as pl

from isobole.campaign import bench_files, corrections, library, undoing
from isobole.campaign.changes import Outcome, make_change, opened_for
from isobole.campaign.corrections import Amendment
from isobole.campaign.measured import Measured
from isobole.campaign.progress import Status, status_of
from isobole.campaign.record import Record
from isobole.campaign.requests import RoundRequest
from isobole.campaign.settings import SETTINGS_FILE, Settings
from isobole.campaign.store import Change, changing
from isobole.errors import InputError, require_at_least
from isobole.io.options import FilePath, Files, ReadOptions, as_list, several
from isobole.notices import note
from isobole.numerics.tasks import Jobs
from isobole.options import About, OwnSeed, verb
from isobole.remedies import Option
from isobole.wells.schema import Frame

if TYPE_CHECKING:
    from isobole.campaign.planning import Plan
    from isobole.campaign.potency import Potency

R = TypeVar("R")

Names = str | Sequence[str]
Folder = Annotated[FilePath, About("The campaign's folder.", "DIR", typed=Path)]
Drugs = Annotated[Frame | FilePath | None, About("A drug sheet.", "FILE", typed=Path)]
Samples = Annotated[Frame | FilePath | None, About("A sample sheet.", "FILE", typed=Path)]


def _names(text: str, metavar: str = "NAME") -> About:
    return About(text, metavar, typed=list[str], commas="," in metavar)


@dataclass(frozen=True, kw_only=True)
class Wells:
    """Those that match all that is given."""

    plate: Annotated[Names, _names("These plates.", "BARCODE")] = ()
    well: Annotated[Names, _names("These wells of them.", "A1,B2")] = ()
    row: Annotated[Names, _names("These rows.", "A,B")] = ()
    column: Annotated[int | Sequence[int], About("This column.", "N", typed=list[int])] = ()
    drug: Annotated[Names, _names("The wells with this drug.")] = ()
    lot: Annotated[Names, _names("Those with this lot.")] = ()
    sample: Annotated[Names, _names("Those of this sample.")] = ()
    round: Annotated[int | Sequence[int], About("Those of this round.", "N", typed=list[int])] = ()
    date: Annotated[Names, _names("Those read on this day.", "YYYY-MM-DD")] = ()

    def __post_init__(self) -> None:
        for name in ("column", "round"):
            require_at_least(1, **{name: min(as_list(getattr(self, name)), default=None)})


class Campaign:
    """Every method reads the folder anew, and every change is all or nothing."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder)

    def __repr__(self) -> str:
        return f"Campaign({str(self.folder)!r})"

    @classmethod
    def init(
        cls,
        folder: Folder,
        *,
        drugs: Drugs = None,
        samples: Samples = None,
        settings: Annotated[
            FilePath | Mapping[str, Any] | None, About("A settings file.", "FILE", typed=Path)
        ] = None,
        decimal: Annotated[
            str | None, About("The sheets' decimal mark, where it is unclear.", "point|comma")
        ] = None,
    ) -> Self:
        """Start a campaign. What is not given is the folder's file of that name."""
        from isobole.campaign.inputs import own_sheet, registered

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
            lines = registered(change, sheets[0], sheets[1], ReadOptions(decimal=decimal).decimal)
            if own.is_file() and Settings.read(own) != values:
                raise InputError(f"{own} has other settings than those given. Keep one of the two.")
            text = Path(str(settings)).read_bytes() if is_file else values.as_toml().encode()
            change.put(own, text)
            change.describe("init", " ".join(lines), {}, values.model_dump_json())
        return cls(folder)

    @staticmethod
    def write_templates(folder: FilePath) -> list[Path]:
        """Example sheets and the commented settings, except where the folder has them already."""
        from isobole.campaign.sheets import TEMPLATES
        from isobole.io.write import replacing

        texts = TEMPLATES | {SETTINGS_FILE: Settings().as_toml()}
        new = [Path(folder, name) for name in texts if not Path(folder, name).exists()]
        for path in new:
            with replacing(path) as scratch:
                scratch.write_text(texts[path.name], "utf-8")
        return new

    @verb
    def plan(self, *, request: RoundRequest) -> "Plan":
        """Plan the next round and write its files."""
        from isobole.campaign.rounds import plan_round

        options = {k: v for k, v in vars(request).items() if v not in (None, ()) and k != "jobs"}
        with changing(self.folder) as change:
            record = opened_for(change)
            for line in bench_files.rewrite(change, measured := Measured(record)):
                note("rewritten", line)
            plan = plan_round(change, measured, request)
            change.describe("plan", str(plan), options, record.settings.model_dump_json())
        return replace(plan, folder=change.files_of(plan.round))

    @verb
    def add(
        self,
        files: Annotated[
            Files,
            About(
                "Reader files and dispensers' reports, or folders of them.",
                "[FILE]...",
                typed=list[Path],
            ),
        ] = (),
        *,
        plate: Annotated[
            Mapping[str, str] | str | None,
            About("The plate that a file, or a wrong barcode, is. Repeatable.", "[NAME=]BARCODE"),
        ] = None,
        skip_unknown: Annotated[bool, About("Leave out reads that match no plate.")] = False,
        date: Annotated[
            datetime.date | None, About("The day of the reads.", "YYYY-MM-DD", "today")
        ] = None,
        drugs: Drugs = None,
        samples: Samples = None,
        screen: Annotated[
            Frame | Files | None,
            About("An earlier screen or campaign to learn from.", "FILE", typed=list[Path]),
        ] = None,
        refilled: Annotated[Names, _names("Its source wells are full again.", "DRUG|all")] = (),
        read_options: ReadOptions,
    ) -> Outcome:
        """Add reader files and run reports, later drugs and samples, or an earlier `screen`."""
        from isobole.campaign import arrivals, earlier_screens
        from isobole.campaign.inputs import files_to_add, registered, screen_files

        reading = {name: value for name, value in vars(read_options).items() if value}
        paths = files_to_add(files)
        if not (paths or refilled) and drugs is None and samples is None and screen is None:
            raise InputError(
                "Give reader files or dispensers' reports, ",
                *(Option("drugs"), ", ", Option("samples"), " or ", Option("screen"), "."),
            )
        assigned = {arrivals.ANY_FILE: plate} if isinstance(plate, str) else plate or {}
        if arrivals.ANY_FILE in assigned and len(paths) != 1:
            remedy = Option("plate", {"FILE": "BARCODE"})
            raise InputError("With several files, say which is that plate: ", remedy, ".")

        def apply(change: Change, record: Record) -> list[str]:
            lines = registered(change, drugs, samples, read_options.decimal)
            record = Record.so_far(change)
            lines += library.refill(change, record, several(refilled))
            if screen is not None:
                with TemporaryDirectory() as scratch:
                    saved = screen_files(self.folder, screen, Path(scratch))
                    lines += earlier_screens.import_screen(change, record, saved, reading)
            arriving = arrivals.Arrivals(change, record, assigned, read_options)
            lines += arriving.take(
                paths, day=date or datetime.date.today(), skip_unknown=skip_unknown
            )
            return lines

        options = {"plate": plate, "skip_unknown": skip_unknown, **reading}
        return make_change(self.folder, "add", apply, options)

    @verb
    def exclude(
        self, *, reason: Annotated[str, About("Why, for the record.", "TEXT")] = "", wells: Wells
    ) -> Outcome:
        """Leave out the wells that match all that is given. They can be planned again."""
        where: dict[str, Sequence[Any]] = {name: as_list(own) for name, own in vars(wells).items()}
        return make_change(
            self.folder,
            "exclude",
            lambda change, record: corrections.exclude(change, Measured(record), where, reason),
            {name: values for name, values in where.items() if values},
        )

    @verb
    def undo(self, change: Annotated[int, About("Its number.", "CHANGE")]) -> Outcome:
        """Take back an `add`, `exclude`, `cancel`, `amend` or `retire`, by its number."""
        return make_change(self.folder, "undo", partial(undoing.undo, number=change), {})

    @verb
    def cancel(
        self,
        plates: Annotated[Names, _names("The plates.", "[BARCODE]...")] = (),
        *,
        round: Annotated[int | None, About("Every unread plate of this round.", "N")] = None,
    ) -> Outcome:
        """Give up plates that were planned and will not be run."""
        return make_change(
            self.folder,
            "cancel",
            lambda change, record: corrections.cancel(change, record, as_list(plates), round),
            {},
        )

    @verb
    def amend(
        self, plate: Annotated[str, About("The plate.", "BARCODE")], *, asked: Amendment
    ) -> Outcome:
        """Turn a plate's read, swap it with another's, choose among its reads, or keep it."""
        return make_change(
            self.folder,
            "amend",
            lambda change, record: corrections.amend(change, Measured(record), plate, asked),
            vars(asked),
        )

    @verb
    def retire(
        self,
        *,
        drug: Annotated[Names, _names("This drug. May be repeated.")] = (),
        dose: Annotated[
            float | Sequence[float],
            About("Only this dose of it, in µM or µg/mL.", "X", typed=list[float]),
        ] = (),
        sample: Annotated[Names, _names("This sample. May be repeated.")] = (),
    ) -> Outcome:
        """Plan no more of these drugs, or of these doses of them, or of these samples."""
        return make_change(
            self.folder,
            "retire",
            lambda change, record: library.retire(
                change, record, as_list(drug), as_list(dose), as_list(sample)
            ),
            {},
        )

    @verb
    def status(self) -> Status:
        return status_of(Measured.in_folder(self.folder))

    def wells(self) -> pl.DataFrame:
        """The table of wells as it stands: what the other commands read in this folder."""
        return Measured.in_folder(self.folder).table()

    def doses(self) -> "Potency":
        """Each single agent's IC50, and a drug sheet with doses proposed for combinations."""
        from isobole.campaign.potency import potency

        return potency(Measured.in_folder(self.folder))

    def report(
        self,
        output: Annotated[
            FilePath | None, About("The folder for the results.", "DIR", "the campaign's", Path)
        ] = None,
        *,
        method: Annotated[
            str, About("For confirmation matrices: nuts, quick or scores.", "NAME")
        ] = "nuts",
        seed: OwnSeed = None,
        jobs: Jobs = None,
    ) -> Path:
        """Rank the hits, and write `report.html` and its tables."""
        from isobole.api.report import report_campaign

        return report_campaign(
            Measured.in_folder(self.folder), Path(output or self.folder), method, seed, jobs
        )


def _on_folder(method: Callable[..., R]) -> Callable[..., R]:
    """A method as a function that takes the campaign's folder."""

    @wraps(method)
    def function(folder: FilePath, *data: Any, **options: Any) -> R:
        return method(Campaign(folder), *data, **options)

    signature = inspect.signature(method)
    own, *rest = signature.parameters.values()
    first = own.replace(name="folder", annotation=Folder)
    function.__signature__ = signature.replace(parameters=[first, *rest])  # type: ignore[attr-defined]
    return function


init = Campaign.init
plan = _on_folder(Campaign.plan)
add = _on_folder(Campaign.add)
exclude = _on_folder(Campaign.exclude)
undo = _on_folder(Campaign.undo)
cancel = _on_folder(Campaign.cancel)
amend = _on_folder(Campaign.amend)
retire = _on_folder(Campaign.retire)
status = _on_folder(Campaign.status)
doses = _on_folder(Campaign.doses)
report = _on_folder(Campaign.report)
