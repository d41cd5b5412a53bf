"""The criteria of Chen et al. for a whole screen."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from isobole.quality.classifier import BAD, CLASSES, GOOD
from isobole.quality.controls import GOOD_Z_PRIME

_LEAST_GOOD, _LEAST_GOOD_OR_MEDIUM = 0.6, 0.9
FEWEST_FOR_SHARES = 10


@dataclass(frozen=True)
class Criteria:
    """A figure is None where the screen has no controls, or no matrices, to give it."""

    passed: bool | None
    z_prime: float | None
    """The median over plates."""
    good: float | None
    good_or_medium: float | None
    text: str


def screen_verdict(plates: pl.DataFrame, matrices: pl.DataFrame) -> Criteria:
    """A screen passes with Z' over 0.5, over 60% of matrices Good and over 90% Good or Medium.

    Of a few matrices, none may be Bad. Their share of Good ones says too little.
    """
    z_primes, classes = plates["z_prime"].drop_nulls(), matrices["qc_class"].drop_nulls()
    z_prime = good = usable = controls_pass = matrices_pass = None
    facts = []
    if len(z_primes):
        z_prime = float(np.median(z_primes))
        controls_pass = z_prime > GOOD_Z_PRIME
        facts.append(f"the median Z' is {z_prime:.2f} (over {GOOD_Z_PRIME} passes)")
    if len(classes):
        good, usable = float((classes == GOOD).sum()), float((classes != BAD).sum())
        good, usable = good / len(classes), usable / len(classes)
        matrices_pass = usable > _LEAST_GOOD_OR_MEDIUM
        if len(classes) < FEWEST_FOR_SHARES:
            facts.append(
                "no matrix is Bad" if matrices_pass else "one Bad matrix fails so small a screen"
            )
        else:
            matrices_pass &= good > _LEAST_GOOD
            facts.append(
                f"{good:.0%} of matrices are Good (over {_LEAST_GOOD:.0%} passes) and "
                f"{usable:.0%} Good or Medium (over {_LEAST_GOOD_OR_MEDIUM:.0%})"
            )
    if not facts:
        return Criteria(None, None, None, None, "It has no Z' and no matrix that can be classed.")
    text = "; ".join(facts)
    text = f"{text[0].upper()}{text[1:]}.{_advice(controls_pass, matrices_pass)}"
    return Criteria(False not in (controls_pass, matrices_pass), z_prime, good, usable, text)


def _advice(controls_pass: bool | None, matrices_pass: bool | None) -> str:
    if controls_pass is None:
        return " There is no Z', which needs plates with both kinds of control."
    if controls_pass and matrices_pass is False:
        return " The controls work, so look at the cells, the timing and the dispensing."
    if matrices_pass and not controls_pass:
        return " The matrices are sound, so look at the controls and their place on the plate."
    return ""


def bliss_by_class(matrices: pl.DataFrame) -> pl.DataFrame:
    """From `qc_class` and `bliss`. If Bad matrices score higher, faults are passing for synergy."""
    bliss = pl.col("bliss")
    return (
        matrices.drop_nulls("qc_class")
        .group_by("qc_class")
        .agg(
            matrices=pl.len(),
            bliss_mean=bliss.mean(),
            bliss_sd=bliss.std(),
            bliss_q05=bliss.quantile(0.05, "linear"),
            bliss_median=bliss.median(),
            bliss_q95=bliss.quantile(0.95, "linear"),
        )
        .sort(pl.col("qc_class").cast(pl.Enum(CLASSES)))
    )
