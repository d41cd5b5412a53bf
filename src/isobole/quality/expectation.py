"""What the other plates of a screen lead one to expect in a well."""

from collections.abc import Iterator

import numpy as np

from isobole.numerics.arrays import Flags, Floats, Integers

FEWEST_IN_A_LAYOUT = 3

_PRIOR_WELLS = 0.3
_PLACES_COMPARED, _LEAST_AGREEMENT = 32, 0.7
_OUTLYING_SPREADS = 2.5


def from_other_plates(
    values: Floats, treatments: Integers, plates: Integers, sound: Flags
) -> tuple[Floats, Flags]:
    """The product of a well's treatments' effects, judged on the `sound` wells of other plates,
    and whether those had all of its treatments."""
    if not len(values):
        return values, sound
    values = np.clip(values, 0, 1.5)
    held = np.where(treatments >= 0, treatments, treatments.max() + 1)
    real = treatments >= 0
    usual = np.sqrt(max(values.mean(), 0.01))
    effects = np.full(treatments.max() + 2, usual)
    for _ in range(8):
        each = np.where(real, effects[held], 1.0)
        partners = each.prod(axis=1, keepdims=True) / each
        terms = [(sound[:, None] * partners * by).ravel() for by in (values[:, None], partners)]
        sums = [np.bincount(held.ravel(), term, len(effects)) for term in terms]
        # Half steps, since the two sides of a product would overshoot together.
        effects = np.sqrt(effects * (sums[0] + _PRIOR_WELLS * usual) / (sums[1] + _PRIOR_WELLS))
    _, own = np.unique((plates[:, None] * len(effects) + held).ravel(), return_inverse=True)
    top, bottom = (
        total[held.ravel()] - np.bincount(own, term)[own]
        for total, term in zip(sums, terms, strict=True)
    )
    elsewhere = ((top + _PRIOR_WELLS * usual) / (bottom + _PRIOR_WELLS)).reshape(held.shape)
    seen = ~real | (bottom > 1).reshape(held.shape)
    return np.where(real, elsewhere, 1.0).prod(axis=1), np.asarray(seen.all(axis=1))


def layouts(contents: Integers) -> Iterator[Integers]:
    """Groups of plates that hold the same in most places, from plate by place `contents`."""
    waiting, by_place = np.count_nonzero(contents, axis=1) > 0, np.ascontiguousarray(contents.T)
    for plate in range(len(contents)):
        if not waiting[plate]:
            continue
        places = np.flatnonzero(contents[plate])
        places = places[np.linspace(0, len(places) - 1, _PLACES_COMPARED).astype(int)]
        agreeing = sum(by_place[place, plate:] == contents[plate, place] for place in places)
        is_alike = waiting[plate:] & (agreeing >= _LEAST_AGREEMENT * _PLACES_COMPARED)
        alike = plate + np.flatnonzero(is_alike)
        if len(alike) >= FEWEST_IN_A_LAYOUT:
            yield alike
        waiting[alike] = False


def reference_plates(values: Floats, patterns: Floats) -> Floats:
    """Plate by place `values` with gaps filled and the plain spatial faults taken out.

    A fault left in would teach the model that such patterns are usual in this layout.
    """
    values = np.clip(values, -0.5, 2)
    values = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)
    centred = values - values.mean(axis=0)
    covariance = centred.T @ centred / len(values) + 1
    covariance.flat[:: len(covariance) + 1] += 0.05 * centred.var(axis=0) + 0.03**2
    weighted = np.linalg.solve(covariance, patterns)
    information = (patterns * weighted).sum(axis=0)
    effects = centred @ weighted / np.maximum(information, 1e-9)
    effects -= np.median(effects, axis=0)
    spread = np.quantile(np.abs(effects), 0.4, axis=0) / 0.524
    outlying = np.abs(effects) > np.maximum(_OUTLYING_SPREADS * spread, 0.05)
    return values - (effects * outlying) @ patterns.T
