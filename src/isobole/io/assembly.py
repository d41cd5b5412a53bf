"""Putting the parts of all files together as one table."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path, PureWindowsPath
from typing import TypeVar

import polars as pl

from isobole.errors import InputError, listed, located
from isobole.io import limits
from isobole.io.options import ReadOptions, column
from isobole.io.parts import Manifest, Measured, NcatsFile, Origin, Part, PlateMap, PlateRead
from isobole.io.plates.maps import mapped, whole_map
from isobole.io.plates.reads_table import plate_names, reads_table
from isobole.io.plates.roles import normalised, with_roles, with_standard_roles
from isobole.io.reading import current
from isobole.io.recognition import parts_of_file
from isobole.io.scales import as_viability, with_scale_stated
from isobole.io.tables.conforming import with_second_slot
from isobole.io.tools.databases import read_ncats
from isobole.notices import note, warn
from isobole.remedies import Option
from isobole.wells.addresses import standard_wells
from isobole.wells.checks import checked, refuse
from isobole.wells.names import fold, folded, unify_names
from isobole.wells.schema import CONDITION, has_doses, slots_of
from isobole.wells.table import as_pairs, as_wells

UNNAMED = "unnamed"
"""The sample of a file that names none."""

_P = TypeVar("_P")


def assembled(parts: Sequence[Part], options: ReadOptions) -> pl.DataFrame:
    """Wells or pairs; or `plate, well, read, signal` from reads alone, or a map from maps alone."""
    measured = _of(Measured, parts) + list(_ncats_exports(_of(NcatsFile, parts), options))
    reads, maps, manifests = _of(PlateRead, parts), _of(PlateMap, parts), _of(Manifest, parts)
    maps += _templates_beside(manifests, maps, options)
    if reads and (maps or manifests):
        measured.append(mapped(reads, maps, manifests, options))
    elif reads and not measured:
        return reads_table(reads, [names[0] for names in plate_names(reads)], options.read)
    elif reads:
        raise needs_a_map(reads[0].origin)
    elif (maps or manifests) and not measured:
        return with_standard_roles(whole_map(maps, manifests, options))
    elif maps or manifests:
        raise needs_reads((maps or manifests)[0].origin)
    measured = _without_copies(measured)
    samples = _default_samples(measured, options)
    tables = []
    for part, sample in zip(measured, samples, strict=True):
        with in_file(part.origin):
            tables.append(_finished(part, sample, options))
    table = tables[0] if len(tables) == 1 else _concatenated(measured, tables)
    first = [n for n in (*CONDITION, "drug3", "dose3", "viability", "value") if n in table.columns]
    table = table.select(*first, *(table[name] for name in table.columns if name not in first))
    limits.check_screen(table)
    return with_scale_stated(table)


def needs_a_map(place: object) -> InputError:
    return InputError(
        f"{place}: These are plate reads, which do not say what each well holds. "
        "Give a plate map (for gDR, the manifest and its templates) with them."
    )


def needs_reads(place: object) -> InputError:
    return InputError(
        f"{place}: There is no column viability or signal, so this is at most a plate map. Give "
        "the plate reader's files with it, or name the response with ",
        column("response"),
    )


def in_file(origin: Origin) -> AbstractContextManager[None]:
    return located(origin) if origin.path else nullcontext()


def _of(kind: type[_P], parts: Sequence[Part]) -> list[_P]:
    return [part for part in parts if isinstance(part, kind)]


def _templates_beside(
    manifests: list[Manifest], maps: list[PlateMap], options: ReadOptions
) -> list[PlateMap]:
    """The templates that a manifest names, that were not given and are in its folder."""
    given = {fold(plate_map.origin.stem) for plate_map in maps}
    paths = {
        manifest.origin.path.parent / PureWindowsPath(name).name
        for manifest in manifests
        if manifest.origin.path
        for name in manifest.table["template"]
    }
    wanted = (path for path in sorted(paths) if fold(path.stem) not in given and path.is_file())
    return _of(PlateMap, [part for path in wanted for part in parts_of_file(path, options)])


def _ncats_exports(files: list[NcatsFile], options: ReadOptions) -> Iterator[Measured]:
    """An export is one folder's files. One that was not given is looked for beside the others."""
    folders: dict[Path, dict[str, NcatsFile]] = defaultdict(dict)
    for file in files:
        folder = folders[(file.origin.path or Path()).parent]
        if folder.setdefault(file.kind, file) is not file:
            raise InputError(f"{file.origin}: Put each NCATS export in a folder of its own.")
    for path, export in folders.items():
        for kind in ("responses", "metadata"):
            if kind not in export and (beside := path / f"{kind}.csv").is_file():
                export |= {f.kind: f for f in _of(NcatsFile, parts_of_file(beside, options))}
            if kind not in export:
                origin = next(iter(export.values())).origin
                raise InputError(f"{origin}: Give the NCATS export's {kind}.csv with it.")
        yield read_ncats(export, options)


def _without_copies(parts: list[Measured]) -> list[Measured]:
    if len(parts) == 1:
        return parts
    kept: dict[tuple[int, ...], Measured] = {}
    for part in parts:
        first = kept.setdefault((*part.table.shape, int(part.table.hash_rows().sum())), part)
        if first is not part:
            warn("copy", f"Left out {part.origin}: it holds the same data as {first.origin}.")
    return list(kept.values())


def _default_samples(parts: list[Measured], options: ReadOptions) -> list[str]:
    """Files that name no sample may be of different ones, so they are not pooled unasked."""
    nameless = [part.origin for part in parts if not _names_samples(part.table)]
    if options.sample_name or len(nameless) < 2:
        return [options.sample_name or UNNAMED] * len(parts)
    stems = Counter(path.stem for path in {origin.path for origin in nameless} if path)
    paths = Counter(origin.path for origin in nameless)

    def name(origin: Origin) -> str:
        file = origin.stem if stems[origin.stem] == 1 else str(origin.path)
        sheet = origin.sheet if paths[origin.path] > 1 else ""
        return sheet if len(paths) == 1 else f"{file} {sheet}".strip()

    note("unnamed", "Each nameless file or sheet is a sample. To pool: ", Option("sample_name"))
    return [name(part.origin) for part in parts]


def _names_samples(table: pl.DataFrame) -> bool:
    return "sample" in table.columns and table["sample"].is_not_null().any()


def _finished(part: Measured, sample: str, options: ReadOptions) -> pl.DataFrame:
    table = part.table
    named = _names_samples(table)
    if not named:
        table = table.with_columns(sample=pl.lit(sample))
    if not {"viability", "signal"} & set(table.columns):
        return as_pairs(table)
    table = with_second_slot(table)
    for slot in (slot for slot in slots_of(table) if f"unit{slot}" in table.columns):
        typed = table.select(f"drug{slot}", f"unit{slot}").unique(maintain_order=True)
        current().units.update(typed.drop_nulls().rows())
    if part.numbered_blocks:
        table = _with_blocks_checked(table, apart=not named and not options.sample_name)
    if "viability" not in table.columns:
        return as_wells(_by_duration(_from_signals(table, part.origin, options)))
    wells = as_wells(_by_duration(with_standard_roles(table)))
    return as_viability(wells, part.scale, options.scale)


def _from_signals(table: pl.DataFrame, origin: Origin, options: ReadOptions) -> pl.DataFrame:
    table = with_roles(table, options)
    checked(table, ())
    table = unify_names(table, ["sample"])
    if "plate" not in table.columns:
        table = table.with_columns(plate=pl.coalesce(pl.col("^block$"), pl.lit(origin.stem or "1")))
    refuse(table, pl.col("plate").is_null(), "plate", "Name the plate in every row.")
    if "well" in table.columns:
        table = table.with_columns(standard_wells(table["well"]))
        for label in ("sample", "batch", "replicate", None):  # Plates may be counted within these.
            twice = pl.struct("plate", "well").is_duplicated() & pl.col("well").is_not_null()
            if label is None:
                refuse(table, twice, "well", "List each well of a plate once.")
            elif label in table.columns and table.select(twice.any()).item():
                table = table.with_columns(
                    plate=pl.concat_str(label, "plate", separator=" ", ignore_nulls=True)
                )
    if "duration" in table.columns:
        table = _without_day_zero(table)
    return normalised(table)


def _without_day_zero(table: pl.DataFrame) -> pl.DataFrame:
    hours = pl.col("duration").cast(pl.Float64, strict=False)
    at_start = table.select((hours == 0).any().over("plate").fill_null(False)).to_series()
    if at_start.all():
        raise InputError("Every plate was read at time 0. Give the assay plates too.")
    if at_start.any():
        plates = table.filter(at_start)["plate"].unique(maintain_order=True)
        note("day-zero", f"Left out the plates read at time 0: {listed(plates)}.")
    return table.filter(~at_start)


def _by_duration(table: pl.DataFrame) -> pl.DataFrame:
    """A sample exposed for different times must not be pooled with itself."""
    if "duration" not in table.columns:
        return table
    duration = pl.col("duration").cast(pl.String).str.strip_suffix(".0")
    table = table.with_columns(duration)
    varies = (duration.drop_nulls().n_unique().over(folded("sample")) > 1) & duration.is_not_null()
    if table.select(varies.any()).item():
        note("durations", "Each duration of a sample is a sample of its own.")
        named = pl.format("{} ({})", "sample", duration)
        return table.with_columns(sample=pl.when(varies).then(named).otherwise("sample"))
    return table


def _with_blocks_checked(table: pl.DataFrame, *, apart: bool) -> pl.DataFrame:
    """A numbered block is one matrix. Repeats that name no sample may be of different ones."""
    drugs = [f"drug{slot}" for slot in slots_of(table)]
    distinct = table.select("block", "sample", *drugs).unique().drop_nulls("block")
    names = pl.concat_list(folded(drug) for drug in drugs).list.drop_nulls()
    blocks = distinct.group_by("block").agg(
        samples=folded("sample").drop_nulls().n_unique(),
        drugs=names.explode().drop_nulls().unique().sort(),
    )
    mixed = blocks.filter((pl.col("samples") > 1) | (pl.col("drugs").list.len() > len(drugs)))
    if not mixed.is_empty():
        raise InputError(
            f"Block {listed(mixed['block'].sort())} holds several samples or sets of drugs. "
            "Give each matrix a block of its own."
        )
    if apart and blocks["drugs"].is_duplicated().any():
        note("unnamed", "Each repeated block is a sample. To pool them: ", Option("sample_name"))
        return table.with_columns(sample="block " + pl.col("block"))
    return table


def _concatenated(parts: list[Measured], tables: list[pl.DataFrame]) -> pl.DataFrame:
    if len({has_doses(table) for table in tables}) > 1:
        pairs = next(p.origin for p, t in zip(parts, tables, strict=True) if not has_doses(t))
        raise InputError(
            f"{pairs} has one number a pair, and the rest have doses. Give them apart, "
            "or choose a sheet with ",
            Option("sheet"),
        )
    owners = Counter(b for t in tables if "block" in t.columns for b in t["block"].unique())
    for index, (part, table) in enumerate(zip(parts, tables, strict=True)):
        if part.numbered_blocks and any(owners[block] > 1 for block in table["block"].unique()):
            tables[index] = table.with_columns(block=f"{index + 1}." + pl.col("block"))
    table = pl.concat(tables, how="diagonal_relaxed")
    return as_wells(table) if has_doses(table) else as_pairs(table)
