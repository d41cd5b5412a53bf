"""The synergy model's tuned constants, with their reasons. The excess is a fraction."""

# Where a matrix can show synergy: cells are left to kill, and both drugs act or are about to.
ROOM, LIVING, ACTING, KILLED = 2.9, 1.1, 0.2, 0.1  # The size of `room`, and the powers in it.
ONSET = 0.75  # A drug acts from the dose that leaves this viability, or else from its highest.
FADING = 0.42  # The log of `room` falls by this for each tenfold dilution below that dose.
# Ordinary interactions. Their usual sizes set proportions; the wells set the overall size.
SHAPES = (0.01, 0.03, 0.012, 0.012, 0.005, 0.005, 0.005)  # Flat; room, its slopes, twist and bends.
MECHANISM_SHAPES = (0.005, 0.025)
TAILS, STRETCH = 5.0, 0.5  # The latter is the spread of the log of each level's overall size.
DRUG_SPREAD, DOSE_SPREAD = 0.4, 0.25  # Some drugs interact often, and at some doses more.
AMPLITUDE, AMPLITUDE_TAILS = 0.2, 4.0  # A borrowed interaction is off by this share of itself.
# Strong synergies. Before any is seen, one kills about a third of the cells that Bliss spares.
STRONG_SHARE, STRONG_SPREAD = 0.04, 0.3  # Of pairs, and of matrices; the spread is of a log.
ODDS_SHAPES = (0.25, 0.5, 1, 2, 4, 8)  # From a few drugs having most of them, to all alike.
FORM = (0.08, 0.02, 0, 0, 0.2, 0)  # Bliss, its slope, twist and bend; room and its slope.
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
NOISE_TAILS = 12.0  # Lighter than for viability, or a lone strong well would pass for a wild one.
WELL_NOISE = 0.04  # Scatter beyond this is taken for a condition's own detail.
LIVING_BAND = 0.6  # Above this Bliss, noise has one size.
BROAD = 0.01  # Synergy with every partner alike, which cannot be told from a shift.
MISFIT = 0.1  # As a share of the synergy.
# Sampling. Shifts and strong pairs go first, or many small effects would stand in for them.
CHAINS, WARM_UP, BROAD_ALONE = 2, 50, 10
