"""The synergy model's tuned constants, with their reasons. The excess is a fraction."""

# Where a matrix can show synergy: cells are left to kill, both drugs act, and the doses are high.
LIVING, ACTING, KILLED, HIGH_DOSE = 0.7, 0.2, 0.2, 0.12  # The powers of those in `room`.
# Ordinary interactions. Their usual sizes set proportions; the wells set the overall size.
SHAPES = (0.012, 0.04, 0.01, 0.01, 0.006, 0.006, 0.006)  # Flat; room, its slopes, twist and bends.
MECHANISM_SHAPES = (0.005, 0.025)
TAILS, STRETCH = 5.0, 0.5  # The latter is the spread of the log of each level's overall size.
DRUG_SPREAD, DOSE_SPREAD = 0.4, 0.25  # Some drugs interact often, and at some doses more.
AMPLITUDE, AMPLITUDE_TAILS = 0.3, 4.0  # A borrowed interaction is off by this share of itself.
# Strong synergies. Before any is seen, one kills about two fifths of the cells that Bliss spares.
STRONG_SHARE, STRONG_SPREAD = 0.03, 0.3  # Of pairs, and of matrices; the spread is of a log.
ODDS_SHAPE = 0.5  # So low that one strong synergy trebles the odds of its drugs' other pairs.
FORM = (0.23, 0.08, 0.02, 0, 0.12, 0.02)  # Bliss, its slope, twist and bend; room and its slope.
FORM_DOUBT = (0.12, 0.06, 0.03, 0.03, 0.08, 0.04)
# A wrong single agent shifts its combinations: alike, or by the share that the partner spares.
SHIFTS = {"sample": (0.02,), "drug on a sample": (0.02,), "treatment on a sample": (0.02, 0.04)}
DRUGS_TO_SHIFT = 7  # Among fewer, a shift cannot be told from a synergy, and is expected smaller.
WILD_SINGLE_AGENT = 0.35  # Further than this from its fitted curve, the curve stands in for it.
SHIFT_NOISE = 0.03  # What unknown shifts add to the error of a new well's excess.
# What is borrowed from the dose-aware model. With few wells it has only fitted those very wells.
WELLS_TO_BORROW = 35.0  # It counts half at this many a treatment, over the root of the samples.
BORROWED_DOUBT = 0.3  # The rest of its spread is in the ordinary interactions already.
PARTNERS = 64  # A treatment's usual interaction is its median with this many others.
# What the smooth shapes leave out.
NOISE_TAILS = 8.0  # Lighter than for viability, or a lone strong well would pass for a wild one.
WELL_NOISE = 0.04  # Scatter beyond this is taken for a condition's own detail.
BROAD = 0.01  # Synergy with every partner alike, which cannot be told from a shift.
MISFIT, UNSEEN_MISFIT = 0.08, 0.2  # As a share of the synergy, where measured and where not.
# Sampling. Shifts and strong pairs go first, or many small effects would stand in for them.
CHAINS, WARM_UP, BROAD_ALONE = 2, 50, 10
