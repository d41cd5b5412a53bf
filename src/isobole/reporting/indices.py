"""The combination index's figures, and the indices of a matrix in words."""

import polars as pl

from isobole.reporting import style
from isobole.reporting.blocks import FITTED, Chart, Column, Spec, each, ref
from isobole.reporting.style import INK, MUTED, TEAL, axis, dots, figure, line, rounded
from isobole.screen.indices import with_interval
from isobole.screen.synergies import Synergies
from isobole.synergy.indices.combination import HEADLINE_EFFECTS
from isobole.synergy.indices.tables import CHECKERBOARD, CONSTANT_RATIO, Indices
from isobole.synergy.texts import sentences
from isobole.wells.frames import joined
from isobole.wells.typed import Units, as_typed

COLUMNS = (Column("ci50", "CI at 50%", "number", 2), Column("fici", "FIC index", "number", 2))

_MOST_MIXTURES = 40
_CI_TICKS = [0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1000]


def with_index_charts(charts: list[Chart], matrices: pl.DataFrame) -> list[Chart]:
    """They come first in a screen of constant ratios, and otherwise last."""
    if "design" not in matrices.columns:
        return charts
    leading = 2 * (matrices["design"] == CONSTANT_RATIO).sum() > len(matrices)
    return [*_index_charts(), *charts] if leading else [*charts, *_index_charts()]


def _index_charts() -> list[Chart]:
    bars = {"symmetric": False, "array": ref("above"), "arrayminus": ref("below")}
    look = {"thickness": 1, "width": 0, "color": style.FAINT}
    marker = {"color": INK, "size": 6}
    fa_ci = figure(
        each(
            "rays",
            style.band(ref("round_trip"), [], ref("outline"), TEAL)[1]
            | {"fill": "toself", "name": "band"},
        ),
        each(
            "rays", line(ref("effect"), ref("ci"), TEAL, hovertemplate="%{x}%: %{y}", name="fitted")
        ),
        each(
            "mixtures",
            dots(
                ref("effect"),
                ref("ci"),
                "%{x}%: %{y}",
                marker,
                error_y=bars | look,
                name="measured",
            ),
        ),
        x=axis("Effect (% inhibition)", range=[0, 100]),
        y=axis(
            "Combination index",
            type="log",
            tickvals=_CI_TICKS,
            range=ref("ci_range"),
        ),
        shapes=[style.level(1, "additive")],
        showlegend=False,
    )
    group: Spec = {"name": ref("label"), "legendgroup": ref("label")}
    point = {"color": ref("colour"), "size": 9}
    isobologram = figure(
        each("levels", line(ref("ends1"), ref("ends2"), ref("colour"), "dot", **group)),
        each("levels", dots(ref("x"), ref("y"), "%{x} and %{y}", point, **group, showlegend=False)),
        x=axis(ref("axis1"), rangemode="tozero", tickformat=".6~g", nticks=6),
        y=axis(ref("axis2"), rangemode="tozero", tickformat=".6~g", nticks=6),
        showlegend=True,
    )
    curve = (
        "An index below 1 is synergy. Dots are measured mixtures, with 95% intervals. A curve is "
        "added only where a series at one ratio of doses can be fitted."
    )
    points = (
        "Each dot is the mixture that gives one level of inhibition. A dot below the dotted line "
        "of its colour needs less drug than if the doses simply added up."
    )
    return [
        Chart("fa_ci", "Combination index by effect", curve, fa_ci, FITTED, 6, 300, "mixtures"),
        Chart(
            "ci_isobologram", "Doses of equal effect", points, isobologram, FITTED, 6, 300, "levels"
        ),
    ]


def index_records(chosen: pl.DataFrame, indices: Indices, units: Units) -> pl.DataFrame:
    """For each `matrix` of `chosen`, the fields of `_index_charts`."""
    wanted, names = chosen.select("matrix"), chosen.select("matrix", "drug1", "drug2")
    effects, mixtures = (
        as_typed(table.drop_nulls("ci").join(names, "matrix", maintain_order="left"), units)
        for table in (indices.combination_index, indices.mixtures)
    )
    effect, ci, lower, upper = (pl.col(n) for n in ("effect", "ci", "ci_lower", "ci_upper"))
    rays = effects.group_by("matrix", "ray", maintain_order=True).agg(
        effect,
        ci.round_sig_figs(3),
        round_trip=effect.append(effect.reverse()),
        outline=lower.append(upper.reverse()).round_sig_figs(3),
    )
    step = (pl.len() + _MOST_MIXTURES - 1) // _MOST_MIXTURES
    seen = (
        mixtures.filter((pl.int_range(pl.len()) % step == 0).over("matrix"))
        .group_by("matrix")
        .agg(
            rounded(effect, 0),
            ci.round_sig_figs(2),
            above=(upper - ci).clip(upper_bound=9 * ci).round_sig_figs(2).fill_null(9 * ci),
            below=(ci - lower).clip(upper_bound=0.9 * ci).round_sig_figs(2),
        )
    )
    colours = dict(zip(HEADLINE_EFFECTS, (TEAL, style.AMBER, MUTED), strict=True))
    doses = pl.col("^(dose|alone)[12]$").round_sig_figs(3)
    levels = (
        effects.filter(effect.is_in(HEADLINE_EFFECTS))
        .with_columns(doses)
        .group_by("matrix", effect, maintain_order=True)
        .agg(pl.first("alone1", "alone2"), x="dose1", y="dose2")
        .select(
            "matrix",
            "x",
            "y",
            ends1=pl.concat_list("alone1", 0.0),
            ends2=pl.concat_list(0.0, "alone2"),
            label=pl.format("{}%", effect),
            colour=effect.replace_strict(colours, return_dtype=pl.String),
        )
    )
    parts = {"rays": rays, "mixtures": seen, "levels": levels}
    fields = [
        table.group_by("matrix").agg(pl.struct(pl.exclude("matrix")).alias(name))
        for name, table in parts.items()
    ]
    every = pl.concat(t.select("matrix", "ci", "ci_lower", "ci_upper") for t in (effects, mixtures))
    # Plotly cannot be told to include a value on a log axis. Open intervals may run off it.
    low = pl.min_horizontal(ci.min(), lower.min().clip(ci.min() / 10), 0.3).log10() - 0.05
    high = pl.max_horizontal(ci.max(), upper.max().clip(None, ci.max() * 10), 3).log10() + 0.05
    ranges = every.group_by("matrix").agg(low=rounded(low, 2), high=rounded(high, 2))
    fields.append(ranges.select("matrix", ci_range=pl.concat_list("low", "high")))
    return joined(wanted, "matrix", fields).drop("matrix")


def suited(matrices: pl.DataFrame) -> pl.DataFrame:
    """`matrices`, with the indices of `COLUMNS` only where the design is made for them."""
    if "design" not in matrices.columns:
        return matrices
    designs = {"ci50": CONSTANT_RATIO, "fici": CHECKERBOARD}
    return matrices.with_columns(pl.when(design=own).then(name) for name, own in designs.items())


def index_story(matrices: pl.DataFrame) -> pl.Expr:
    """The indices that suit a matrix's design, or were asked for. It may be null."""
    said = [pl.lit(None, pl.String), pl.col("^musyc_note$")]
    if "emergent" in matrices.columns:
        beyond = "Beyond what its three pairs explain, it kills a further {} points."
        said.append(pl.format(beyond, with_interval("emergent", digits=1)))
    if "design" in matrices.columns:
        said[0] = _suited_story()
    return sentences(said)


def _suited_story() -> pl.Expr:
    levels = (pl.format(f"{{}} at {n}%", with_interval(f"ci{n}")) for n in HEADLINE_EFFECTS)
    known = pl.concat_str(levels, separator=", ", ignore_nulls=True).replace("", None)
    chou = pl.format("The combination index is {} effect; below 1 is synergy.", known)
    mics = (
        pl.concat_str(
            with_interval(f"mic_{n}"), pl.col(f"^unit{n}$"), separator=" ", ignore_nulls=True
        )
        for n in (1, 2)
    )
    verdict = pl.format(": {}", "fici_class").fill_null("")
    fic = pl.format("The lowest FIC index is {}{}.", with_interval("fici"), verdict)
    first, second = mics
    fic = pl.concat_str(
        fic,
        pl.format("The MICs are {} for {} and {} for {}.", first, "drug1", second, "drug2"),
        pl.format("Skipped wells: {}.", "skipped_wells"),
        separator=" ",
        ignore_nulls=True,
    )
    return (
        pl.when(design=CONSTANT_RATIO)
        .then(chou.fill_null(pl.format("It has no combination index. {}", "ci_note")))
        .when(design=CHECKERBOARD)
        .then(fic)
    )


def index_sheets(matrices: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """For the workbook: each kind of index, for the matrices whose design is made for it."""
    if "design" not in matrices.columns:
        return {}
    names = ("sample", "drug1", "drug2")
    sheets = {
        "Combination index": matrices.filter(design=CONSTANT_RATIO).select(*names, r"^ci(\d|_).*$"),
        "MIC and FIC": matrices.filter(design=CHECKERBOARD).select(
            *names, "^unit[12]$", "^(mic_|fici).*$", "skipped_wells"
        ),
    }
    if "musyc_note" in matrices.columns:
        sheets["MuSyC"] = matrices.select(*names, "^musyc_.*$")
    return sheets


def index_methods(analysis: Synergies) -> list[str]:
    if analysis.indices is None:
        return []
    designs, inhibition = analysis.matrices["design"], analysis.settings["mic_inhibition"]
    growth = "Viability was taken per doubling of the untreated cells (Hafner et al. 2016)."
    chou = (
        "Combination indices (Chou and Talalay 1984) come from log-logistic curves of each drug "
        "and of the mixture, with 95% intervals by the delta method."
    )
    fic = (
        f"MICs were read at {inhibition:g}% inhibition, and the FIC index is the least over the "
        "mixtures that reach it."
    )
    musyc = "MuSyC (Meyer et al. 2019) was fitted without cooperativity, by sequential Monte Carlo."
    parts = {
        growth: "endpoint_viability" in analysis.wells.columns,
        chou: CONSTANT_RATIO in designs,
        fic: CHECKERBOARD in designs,
        musyc: analysis.settings["musyc"],
    }
    return [sentence for sentence, applies in parts.items() if applies]
