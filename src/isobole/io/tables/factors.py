"""Columns outside the schema that tell wells apart: days, times, operators and conditions."""

import re
from collections.abc import Sequence

import polars as pl

from isobole.errors import Answer, Question, listed
from isobole.io.options import ReadOptions, several
from isobole.io.reading import account, current
from isobole.io.tables.headers import FACTORS, key, split_unit
from isobole.io.trends import with_load
from isobole.notices import note
from isobole.remedies import Option
from isobole.wells.checks import as_text
from isobole.wells.schema import slots_of

_NUMBERED = "(?:id|no|nr|num|number|name)?"
_BATCH = re.compile(f"(?:screener|site|exp|expt|experiment){_NUMBERED}")
_BLOCK = re.compile(f"bio(?:logical)?(?:rep|replicate|repeat){_NUMBERED}")
RUN = re.compile(
    f"(?:day|run|trial|repeat|session|week|passage|operator|user|technician|experimenter|"
    f"(?:assay|exp|experiment|test|run|read|plating)?(?:date|day)){_NUMBERED}"
)
_TIME = re.compile(
    "(?:treatment|elapsed)?(?:time|t|h|hrs?|hours?|days)|elapsed|exposure|incubation"
)
_LENGTH_OF_TIME = r"(?i)^\d+([.,]\d+)? ?(h|hrs?|hours?|d|days?|min)?$"
INCIDENTAL = re.compile(
    r"(?:well|plate)?(?:row|col|column)(?:id|no|index|number)?|[rcxy]|field|index|id|no|n|unnamed\d*|"
    r"column\d+|notes?|comments?|remarks?|flags?|qc.*|tech(?:nical)?rep.*|sd|sem|std.*|mean|cv|"
    "temp(?:erature)?c?"
)
_MOST_LEVELS = 24
_ROWS_LOOKED_AT = 30_000


def with_factors(
    table: pl.DataFrame, spare: Sequence[str], options: ReadOptions, *, blocks_pool: bool = False
) -> pl.DataFrame:
    """Use, name or ask about each of the `spare` columns. Blocks are runs unless they pool."""
    told = {
        header: name
        for name in FACTORS
        for wanted in several(options.columns.get(name, ()))
        for header in spare
        if key(header) == key(wanted)
    }
    for header, name in told.items():
        table = _used_as(name, table, header, options)
    rest = []
    for header in (header for header in spare if header not in told):
        if meant := _by_name(table, header):
            table = _used_as(meant, table, header, options)
        else:
            rest.append(header)
    if {"drug1", "dose1"} <= set(table.columns) and {"viability", "signal"} & set(table.columns):
        table = _with_pooling_checked(table, rest, options, blocks_pool)
        _note_replicates(table, options)
    return table


def is_run(header: str) -> bool:
    word = key(split_unit(header)[0])
    return any(pattern.fullmatch(word) for pattern in (RUN, _BATCH, _BLOCK))


def _by_name(table: pl.DataFrame, header: str) -> str | None:
    word = key(split_unit(header)[0])
    if _BATCH.fullmatch(word) and "batch" not in table.columns:
        return "run"
    if _BLOCK.fullmatch(word) and "block" not in table.columns:
        return "block"
    if not (_TIME.fullmatch(word) or RUN.fullmatch(word)) or table[header].dtype.is_nested():
        return None
    values = as_text(table[header].unique()).drop_nulls()
    if not 0 < len(values) <= max(table.height / 4, 2):  # Each well has its own.
        return None
    if _TIME.fullmatch(word):
        timed = values.str.contains(_LENGTH_OF_TIME).all() and (values != "0").any()
        timed &= "drug1" in table.columns  # Otherwise it says when each plate was read.
        return "duration" if timed and "duration" not in table.columns else None
    if word == "day" and _may_be_times(values):
        starts = values.str.contains(r"^\D*0$").any() and "duration" not in table.columns
        return "duration" if starts else None
    return "run" if len(values) > 1 and "batch" not in table.columns else None


def _may_be_times(days: pl.Series) -> bool:
    """Days 1, 2 and 3 are runs, but days 3 and 7 may be times of exposure."""
    texts = as_text(days.unique()).drop_nulls()
    numbers = texts.str.extract(r"(?i)^(?:d|day)? ?(\d{1,2})$").cast(pl.Int64).sort().to_list()
    counted = list(range(1, len(numbers) + 1))
    return len(numbers) > 1 and None not in numbers and numbers != counted


def _used_as(name: str, table: pl.DataFrame, header: str, options: ReadOptions) -> pl.DataFrame:
    if name == "ignore":
        account().unused[header] = "as you asked"
        return table.drop(header)
    account().columns[header] = name
    values = pl.lit(as_text(table[header]))
    if name == "condition":
        sample = pl.coalesce(pl.col("^sample$"), pl.lit(options.sample_name, pl.String))
        named = pl.coalesce(pl.format("{} ({})", sample, values), sample, values)
        current().design["sample"] = f"each {header} apart"
        return table.with_columns(sample=named)
    if name == "run":
        runs = pl.concat_str(pl.col("^batch$"), values, separator=" ", ignore_nulls=True)
        return table.with_columns(batch=runs.replace("", None))
    return table.with_columns(values.alias(name))


def _with_pooling_checked(
    table: pl.DataFrame, spare: Sequence[str], options: ReadOptions, blocks_pool: bool
) -> pl.DataFrame:
    """A column that changes among wells of one condition may mean that they are not repeats."""
    spare = [header for header in spare if not table[header].dtype.is_nested()]
    _ask_if_another_column_responds(table, spare, options)
    labels = ["sample", "duration", "batch", "round", *([] if blocks_pool else ["block"])]
    treatments = [f"{field}{slot}" for slot in slots_of(table) for field in ("drug", "dose")]
    for header in spare:
        condition = [name for name in (*labels, *treatments) if name in table.columns]
        some = _whole_conditions(table).filter(pl.col("dose1") > 0)
        groups = some.group_by(condition).agg(
            _wells=pl.len(), _levels=pl.col(header).drop_nulls().n_unique()
        )
        groups = groups.filter(pl.col("_wells") > 1)
        if not (changing := groups.filter(pl.col("_levels") > 1)).height:
            continue
        account().unused[header] = "differs among wells pooled as repeats"
        word, values = key(split_unit(header)[0]), some[header].drop_nulls().unique().sort()
        few = len(values) <= min(2 * max(changing["_levels"]), _MOST_LEVELS)
        few |= is_run(header) and len(values) <= some.height / 4
        if not few or 2 * changing.height < groups.height or INCIDENTAL.fullmatch(word):
            continue
        if is_run(header) and (word != "day" or not _may_be_times(table[header])):
            del account().unused[header]
            table = table if blocks_pool else _used_as("run", table, header, options)
        elif not _names_the_replicates(some, header, condition):
            answers = {
                "they are different conditions, to keep apart": "condition",
                "they are separate runs of one experiment": "run",
                "it makes no difference": "ignore",
            }
            raise Question(
                f"Wells of the same drugs and doses differ in {header}: {listed(values, most=4)}.",
                kind="pooled-column",
                answers=[Answer(a, options.naming(name, header)) for a, name in answers.items()],
            )
    return table


def _whole_conditions(table: pl.DataFrame) -> pl.DataFrame:
    """Some rows of a large table, with all the repeats of each."""
    if (share := table.height // _ROWS_LOOKED_AT) < 2:
        return table
    mixed = pl.col("dose1").hash() ^ pl.col("^(sample|dose2)$").hash(1)
    return table.filter(pl.sum_horizontal(mixed // 4) % share == 0)


def _names_the_replicates(table: pl.DataFrame, header: str, condition: list[str]) -> bool:
    """Whether the user has said that the wells which it tells apart are replicates."""
    if "replicate" not in table.columns:
        return False
    levels = table.group_by(*condition, "replicate").agg(_levels=pl.col(header).n_unique())
    return bool((levels["_levels"] == 1).all())


def _ask_if_another_column_responds(
    table: pl.DataFrame, spare: Sequence[str], options: ReadOptions
) -> None:
    """A count at seeding can be headed like a signal, and the real result like nothing known."""
    if "viability" in table.columns or "signal" in options.columns or not spare:
        return
    loaded = with_load(table.select(pl.exclude("load")))
    numbers = pl.col("signal", *spare).cast(pl.String).str.replace(",", ".")
    loaded = loaded.with_columns(numbers.cast(pl.Float64, strict=False))

    def follows_dose(name: str) -> float:
        if 2 * loaded[name].n_unique() < min(loaded.height, 100):
            return 0.0
        found = loaded.drop_nulls(name).select(pl.corr("load", name, method="spearman")).item()
        return abs(found) if found == found and found else 0.0

    signal = next((h for h, name in account().columns.items() if name == "signal"), "signal")
    clear = max(0.6, follows_dose("signal") + 0.3)
    rivals = [h for h in spare if not INCIDENTAL.fullmatch(key(h)) and follows_dose(h) > clear]
    if rivals:
        raise Question(
            f"Column {signal} hardly changes with dose, but {listed(rivals)} does.",
            kind="response-column",
            answers=[
                *(Answer(f"{h} is the result", options.naming("response", h)) for h in rivals),
                Answer(f"{signal} is the raw signal", options.naming("signal", signal)),
            ],
        )


def _note_replicates(table: pl.DataFrame, options: ReadOptions) -> None:
    """Repeats on separate days can confirm a hit, and wells of one day cannot."""
    if {"batch", "block"} & set(table.columns):
        return
    condition = pl.col(r"^(sample|duration|(drug|dose)\d)$")
    for header, name in account().columns.items():
        if name not in ("replicate", "plate") or name in options.columns:
            continue
        treated = _whole_conditions(table).filter(pl.all_horizontal(pl.col(r"^dose\d$") > 0))
        repeated = treated.group_by(condition).agg(_many=pl.col(name).n_unique() > 1)["_many"]
        if repeated.sum() > len(repeated) / 2:
            note(
                "replicates",
                f"Took column {header} as technical replicates within one run. If they are "
                "separate experiments, give ",
                Option("columns", {"run": header}),
            )
