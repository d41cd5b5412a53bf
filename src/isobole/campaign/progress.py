"""Where a campaign stands. Nothing here fits a model."""

from dataclasses import dataclass

import polars as pl

from isobole.campaign import bench_files
from isobole.campaign.account import reading_of
from isobole.campaign.accuracy import accuracy_by_round
from isobole.campaign.advice import (
    Step,
    drift_steps,
    next_steps,
    open_findings,
    plate_steps,
    stripes_in_use,
)
from isobole.campaign.coverage import condition_counts, untried
from isobole.campaign.doubts import Finding
from isobole.campaign.library import as_understood
from isobole.campaign.measured import CANCELLED, EXCLUDED, FAILED, HELD, MEASURED, PENDING, Measured
from isobole.campaign.stopping import verdict
from isobole.campaign.store import missing_originals, round_folder
from isobole.campaign.wells import covered_by
from isobole.errors import listed
from isobole.notices import Noted, warn
from isobole.wells.schema import EMPTY


@dataclass(frozen=True, repr=False)
class Status(Noted):
    """The tables are described in docs/campaign.md."""

    rounds: pl.DataFrame
    plates: pl.DataFrame
    stripes: pl.DataFrame
    """`plate, kind, where` of the striped rows and columns that are still in use."""
    accuracy: pl.DataFrame
    conditions: dict[str, int]
    """Combinations that are `measured`, `pending` and still `candidates`."""
    hits: pl.DataFrame | None
    """The top of the latest ranking; None if there is none, or the data have changed since."""
    settled: bool
    is_reported: bool
    """Whether the last report was made from the data as they stand."""
    progress: list[str]
    advice: list[Step]
    history: pl.DataFrame
    findings: list[Finding]
    """What is still open about the plates."""
    exclusions: pl.DataFrame
    """Those in force: `change`, what each matches, its `reason`, and the `wells` that it covers."""
    amendments: pl.DataFrame
    """Those in force: `change, plate, decision`, and the `target` of a read that was moved."""
    drugs: pl.DataFrame
    """As they are understood, in words and units."""
    samples: pl.DataFrame
    units: dict[str, str]
    """Each drug's unit, as it was typed."""

    @property
    def plates_with_findings(self) -> pl.DataFrame:
        """`plates`, with only what is still open as each one's `reason`."""
        rows = [(one.plate, one.detail) for one in self.findings]
        found = pl.DataFrame(rows, dict.fromkeys(("plate", "reason"), pl.String), orient="row")
        reasons = found.group_by("plate").agg(pl.col("reason").str.join("; "))
        return self.plates.drop("reason").join(reasons, "plate", maintain_order="left")

    @property
    def next_step(self) -> Step:
        return self.advice[0]

    def __repr__(self) -> str:
        counts = self.plates["state"].value_counts(sort=True).rows()
        plates = listed(f"{count} {state}" for state, count in counts) or "none"
        conditions = listed(f"{count:,} {state}" for state, count in self.conditions.items())
        lines = [f"Plates: {plates}.", f"Combinations: {conditions}.", *self.progress]
        return "\n".join([*lines, "Next:", *(f"- {line}" for line in self.advice)])


def status_of(measured: Measured) -> Status:
    record, accuracy = measured.record, accuracy_by_round(measured)
    latest = record["rankings"].filter(state=record.state)["hits"]
    hits = record.stored(latest[-1]).drop("found", "unfound", strict=False) if len(latest) else None
    found, findings = verdict(measured, accuracy), open_findings(measured)
    conditions, unseen = condition_counts(measured), untried(measured)
    is_held = measured.plates["state"].is_in(HELD).any()
    settled = found.stop and not unseen and not is_held
    finished = found.reason if settled else ""
    if not conditions["candidates"] and conditions["measured"]:
        finished = "No candidate is left."
    reports = record["rankings"].join(record["changes"].filter(verb="report"), "change", "semi")
    reported = record.state in reports["state"].tail(1)
    is_stale = len(reports) > 0 and not reported
    newest = next(map(record.stored, record["rankings"]["hits"].tail(1)), None)
    columns = ("plate", "round", "kind", "sample", "state", "z_prime", "reads", "read", "date")
    _check_files(measured)
    return Status(
        rounds=_rounds(measured),
        plates=measured.plates.select(*columns, "reason"),
        stripes=stripes_in_use(measured),
        accuracy=accuracy,
        conditions=conditions,
        hits=hits,
        settled=settled,
        is_reported=reported,
        progress=found.lines + ["The last report is out of date."] * is_stale,
        advice=[
            *plate_steps(findings),
            *drift_steps(accuracy),
            *next_steps(
                measured, hits=newest, reported=reported, finished=finished, untried=unseen
            ),
        ],
        history=record.history.select("change", "time", "verb", "summary", "undone"),
        findings=findings,
        exclusions=_exclusions(measured),
        amendments=record["decisions"].drop("value"),
        drugs=as_understood(record, "drug"),
        samples=as_understood(record, "sample"),
        units=reading_of(record).units,
    )


def _check_files(measured: Measured) -> None:
    record = measured.record
    if missing := missing_originals(record.folder, record["inputs"]):
        warn(
            "missing-originals",
            f"The campaign's copies of {listed(missing, most=4)} are gone. Its results stand, but "
            "cannot be traced to those files. Restore the folder from a backup.",
            place=record.folder / "originals",
        )
    for number, off in bench_files.outdated(measured):
        if PENDING in measured.plates.filter(round=number)["state"]:
            warn(
                "outdated-files",
                "These files are out of date: they still fill wells that were cancelled or "
                f"excluded, on {listed(off['plate'].unique().sort(), most=4)}. The next change to "
                "the campaign rewrites them.",
                place=round_folder(record.folder, number),
            )


def _exclusions(measured: Measured) -> pl.DataFrame:
    rules, is_filled = measured.record["exclusions"], pl.col("role").ne_missing(EMPTY)
    counts = ((covered_by(rule) & is_filled).sum() for rule in rules.to_dicts())
    wells = measured.everything.select(count.alias(str(n)) for n, count in enumerate(counts))
    return rules.with_columns(wells=pl.Series(wells.row(0) if len(rules) else [], dtype=pl.Int64))


def _rounds(measured: Measured) -> pl.DataFrame:
    state = pl.col("state").replace(dict.fromkeys(HELD, "held"))
    states = (PENDING, MEASURED, "held", FAILED, EXCLUDED, CANCELLED)
    return measured.plates.group_by("round", "kind", maintain_order=True).agg(
        planned=pl.len(),
        dispensed=pl.col("plate").is_in(list(measured.dispensed.reported)).sum(),
        **{name: (state == name).sum() for name in states},
    )
