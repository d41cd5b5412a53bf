"""The public screens' own tables: ALMANAC, GDSC and NCATS."""

from collections.abc import Mapping, Sequence

import polars as pl

from isobole.errors import Answer, Question, counted, located, unknown
from isobole.io.cells.numbers import with_numbers
from isobole.io.options import ReadOptions
from isobole.io.parts import Measured, NcatsFile, Origin
from isobole.io.scales import Scale
from isobole.io.tables.conforming import in_slots
from isobole.io.tables.long import named_columns
from isobole.notices import warn
from isobole.wells.addresses import PLATE_FORMATS, well_names
from isobole.wells.checks import LINE, MISSING_WORDS, as_text, refuse
from isobole.wells.names import folded
from isobole.wells.schema import EMPTY, NEGATIVE, POSITIVE, TREATED


def picked(
    table: pl.DataFrame,
    options: ReadOptions,
    *,
    text: Sequence[str] = (),
    numbers: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> pl.DataFrame:
    """A format's own columns, found in any case and given their types."""
    names = [*text, *numbers]
    required = [name for name in names if name not in optional]
    table = named_columns(table, dict.fromkeys(names, ()), required)
    absent = (pl.lit(None, pl.String).alias(name) for name in names if name not in table.columns)
    table = table.with_columns(absent).select(*names, pl.col(f"^{LINE}$"))
    table = table.with_columns(as_text(table[name]) for name in text)
    return with_numbers(table, numbers, options.decimal)


def read_almanac(origin: Origin, table: pl.DataFrame, options: ReadOptions) -> Measured:
    """Viability is TESTVALUE / CONTROLVALUE: PERCENTGROWTH is corrected for time zero."""
    labels = ["SCREENER", "STUDY", "PLATE", "VALID"]
    responses = ["TESTVALUE", "CONTROLVALUE", "PERCENTGROWTHNOTZ"]
    table = picked(
        table,
        options,
        text=["CELLNAME", "NSC1", "NSC2", "CONCUNIT1", "CONCUNIT2", *labels],
        numbers=["CONC1", "CONC2", *responses],
        optional=[*labels, *responses, "CONCUNIT1", "CONCUNIT2"],
    )
    invalid = table["VALID"].str.to_uppercase().eq_missing("N")
    if invalid.any():
        warn(
            "invalid-wells",
            f"Left out {counted(int(invalid.sum()), 'row')} that ALMANAC marks as not valid.",
        )
    ratio = pl.col("TESTVALUE") / pl.col("CONTROLVALUE").replace(0.0, None)
    treatments = {}
    for slot in (1, 2):
        drug = pl.when(~folded(f"NSC{slot}").is_in(MISSING_WORDS)).then(f"NSC{slot}")
        treatments[f"drug{slot}"] = drug.str.strip_suffix(".0")
        treatments[f"dose{slot}"] = pl.when(drug.is_not_null()).then(f"CONC{slot}")
        treatments[f"unit{slot}"] = pl.col(f"CONCUNIT{slot}").fill_null("M")
    wells = table.filter(~invalid).select(
        pl.col(f"^{LINE}$"),
        sample=pl.col("CELLNAME").str.replace_all(r"\p{Cc}", ""),
        **treatments,
        viability=pl.coalesce(ratio, pl.col("PERCENTGROWTHNOTZ") / 100),
        plate=pl.concat_str("STUDY", "PLATE", separator="/", ignore_nulls=True),
        batch=pl.coalesce("STUDY", "SCREENER"),
    )
    return Measured(origin, wells)


def read_gdsc(origin: Origin, table: pl.DataFrame, options: ReadOptions) -> Measured:
    """A row is one tag of one well. NC-1 is the negative control and B the blank."""
    table = picked(
        table,
        options,
        text=["BARCODE", "SCAN_ID", "CELL_LINE_NAME", "TAG", "DRUG_ID", "DURATION"],
        numbers=["POSITION", "CONC", "INTENSITY"],
        optional=["DURATION"],
    ).with_columns(tag=pl.col("TAG").str.to_uppercase())
    position, tag, well = pl.col("POSITION"), pl.col("tag"), ["SCAN_ID", "POSITION"]
    wrong = ~position.is_in([float(n) for n in range(1, 1537)]).fill_null(False)
    refuse(table, wrong, "POSITION", "Positions run from 1 to 1536.")
    dosed = tag.str.contains(r"^([LAR]\d+|PC\d+-D)") & (pl.col("CONC") > 0)
    treatments = table.filter(dosed).select(*well, drug="DRUG_ID", dose="CONC", unit=pl.lit("µM"))
    wells = table.group_by(well, maintain_order=True).agg(
        pl.col("BARCODE", "CELL_LINE_NAME", "DURATION", "INTENSITY").first(),
        failed=(tag == "FAIL").any(),
        role=pl.when(dosed.any()).then(pl.lit(TREATED))
        .when((tag == "NC-1").any()).then(pl.lit(NEGATIVE))
        .when((tag == "NC-0").any()).then(pl.lit("untreated"))
        .when((tag == "B").any()).then(pl.lit(POSITIVE))
        .otherwise(pl.lit(EMPTY)),
    )  # fmt: skip
    if failed := wells["failed"].sum():
        warn("invalid-wells", f"Left out {counted(int(failed), 'well')} tagged FAIL.")
    last = position.max().over("SCAN_ID")
    width = pl.coalesce(
        pl.when(last <= size).then(shape.columns) for size, shape in PLATE_FORMATS.items()
    )
    index = position.cast(pl.Int64) - 1
    rescanned = pl.col("SCAN_ID").n_unique().over("BARCODE") > 1
    wells = wells.join(in_slots(treatments, well), on=well, how="left", maintain_order="left")
    wells = wells.select(
        "failed",
        pl.col(r"^(drug|dose|unit)\d$"),
        well_names(index // width + 1, index % width + 1),
        sample="CELL_LINE_NAME",
        plate=pl.when(rescanned)
        .then(pl.format("{} scan {}", "BARCODE", "SCAN_ID"))
        .otherwise("BARCODE"),
        role="role",
        signal="INTENSITY",
        duration=pl.col("DURATION") + " days",
    )
    return Measured(origin, wells.filter(~pl.col("failed")).drop("failed"))


def read_ncats(files: Mapping[str, NcatsFile], options: ReadOptions) -> Measured:
    """Row and Col of each response index the block's lists of doses."""
    with located(files["metadata"].origin):
        blocks = _ncats_blocks(files["metadata"].table, options)
    with located(files["responses"].origin):
        table = _ncats_responses(files["responses"].table, options)
        table = table.join(blocks, on="BlockId", how="left", maintain_order="left")
        refuse(table, pl.col("RowConcs").is_null(), "BlockId", "The metadata has no such block.")
        treatments = {}
        for slot, side in enumerate(("Row", "Col"), 1):
            doses = pl.col(f"{side}Concs")
            inside = pl.col(side).is_between(1, doses.list.len()).fill_null(False)
            refuse(table, ~inside, side, "The metadata lists no such dose.")
            treatments[f"drug{slot}"] = pl.col(f"{side}Name")
            treatments[f"dose{slot}"] = doses.list.get(pl.col(side).cast(pl.Int64) - 1)
            treatments[f"unit{slot}"] = pl.col(f"{side}ConcUnit")
    wells = table.select(
        sample=pl.lit(options.sample_name) if options.sample_name else "assay " + pl.col("AssayId"),
        **treatments,
        viability="Value",
        block="BlockId",
        batch="AssayId",
        replicate="Replicate",
    )
    if "calc" in files:
        with located(files["calc"].origin):
            labels = ["BlockId", "Replicate", "mqcClass"]
            calls = picked(files["calc"].table, options, text=labels, numbers=["mqcConfidence"])
        named = zip(("block", "replicate", "mqc_class"), labels, strict=True)
        calls = calls.select(**dict(named), mqc_confidence="mqcConfidence")
        calls = calls.unique(["block", "replicate"], keep="first")
        wells = wells.join(calls, on=["block", "replicate"], how="left", maintain_order="left")
    return Measured(files["responses"].origin, wells, Scale(percent=True, inhibition=False))


def _ncats_blocks(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    fields = [side + field for side in ("Row", "Col") for field in ("Name", "Concs", "ConcUnit")]
    table = picked(table, options, text=["AssayId", "BlockId", *fields])
    refuse(table, pl.col("BlockId").is_duplicated(), "BlockId", "Give each assay its own folder.")
    dose = pl.element().str.strip_chars().cast(pl.Float64, strict=False)
    for name in ("RowConcs", "ColConcs"):
        doses = pl.col(name).str.split(",").list.eval(dose)
        unread = doses.list.drop_nulls().list.len().ne_missing(doses.list.len())
        refuse(table, unread, name, "List the doses with commas between them.")
        table = table.with_columns(doses)
    return table.drop(LINE, strict=False)


def _ncats_responses(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    labels = ["Replicate", "Layer"]
    table = picked(
        table, options, text=["BlockId", *labels], numbers=["Row", "Col", "Value"], optional=labels
    )
    fused = pl.col("Replicate").str.extract(r"^\d+([A-Za-z].*)$")  # Exported as `1default`.
    table = table.with_columns(
        pl.col("Layer").fill_null(fused), pl.col("Replicate").str.extract(r"^(\d+)").fill_null("1")
    )
    layers = table["Layer"].drop_nulls().unique().sort()
    if len(layers) < 2:
        return table
    if options.read is None:
        answers = [Answer(f"use {layer}", {"read": layer}) for layer in layers]
        raise Question("There are several layers.", kind="which-read", answers=answers)
    if options.read not in layers:
        raise unknown("layer", options.read, layers)
    return table.filter(Layer=options.read)
