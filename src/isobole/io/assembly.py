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
from isobole.io.plates.roles import with_standard_roles
from isobole.io.pooling import by_duration, sample_in, with_sheet_titles
from isobole.io.reading import account_of, current
from isobole.io.recognition import parts_of_file
from isobole.io.scales import FOLD, RAW, as_viability, with_scale_stated
from isobole.io.signals import from_signals
from isobole.io.tables.conforming import with_second_slot
from isobole.io.tables.doses import with_vehicle_as_zero
from isobole.io.time_courses import chosen_durations
from isobole.io.tools.databases import read_ncats
from isobole.notices import note, warn
from isobole.remedies import Option
from isobole.wells.names import fold, folded, point_out_names
from isobole.wells.readouts import KIND, readout_in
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
    measured = with_sheet_titles(_without_copies(measured), options)
    samples = _default_samples(measured, options)
    tables = []
    for part, sample in zip(measured, samples, strict=True):
        with in_file(part.origin):
            tables.append(_finished(part, sample, options))
    table = tables[0] if len(tables) == 1 else _concatenated(measured, tables)
    table = by_duration(chosen_durations(table, options))
    first = [n for n in (*CONDITION, "drug3", "dose3", "viability", "value") if n in table.columns]
    table = table.select(*first, *(table[name] for name in table.columns if name not in first))
    limits.check_screen(table)
    current().readout = readout_in(table) if has_doses(table) else None
    point_out_names(table)
    return with_scale_stated(table)


def needs_a_map(place: object) -> InputError:
    return InputError(
        f"{place}: These are plate reads, which do not say what each well holds. "
        "Give a plate map (for gDR, the manifest and its templates) with them.",
        kind="needs-a-map",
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
            account_of(part.origin).layout = "a copy, so not read"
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
        sheet = sample_in(origin.sheet) if paths[origin.path] > 1 else ""
        return (sheet or UNNAMED) if len(paths) == 1 else f"{file} {sheet}".strip()

    if len(set(map(name, nameless))) > 1:
        text = "Each file or sheet that names no sample is a sample of its own. To pool them, give "
        note("unnamed-samples", text, Option("sample_name"))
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
        table = _with_blocks_checked(
            table, apart=not (named or options.sample_name or part.repeats)
        )
    table, kind = with_vehicle_as_zero(table, options), options.scale
    if "viability" in table.columns:
        wells, kind = as_viability(as_wells(with_standard_roles(table)), part.scale, options)
        if wells is not None:
            return wells
        table = table.drop("signal", strict=False).rename({"viability": "signal"})
        table = table.with_columns(pl.col("dose1").fill_null(0.0))
    wells = as_wells(from_signals(table, part.origin, options))
    if kind == FOLD or (kind is None and _is_induced(wells)):
        current().scales.setdefault(FOLD, "signals rise far above the untreated wells")
        return wells.with_columns(pl.lit(FOLD).alias(KIND))
    current().scales.setdefault(RAW, "divided by the untreated wells of each plate or run")
    return wells


def _is_induced(wells: pl.DataFrame) -> bool:
    treated = pl.col("viability").filter(pl.col("drug1").is_not_null())
    return bool(wells.select((treated.quantile(0.9) > 2) & (treated.quantile(0.1) > 0.7)).item())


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
        note(
            "unnamed-samples",
            "Blocks repeat the same drugs and name no sample, so each is a sample of its own. "
            "If they are replicates, give ",
            Option("sample_name"),
        )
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
