"""The dose-aware model's tuned constants, with their reasons. Viability is a fraction."""

# Wells.
PLAUSIBLE = (-0.5, 2.5)  # Beyond this a reading is only known to be wild.
SHARED_BY_REPLICATES = 0.3  # The share of a well's variance that its replicates repeat.
REPLICATE_REACH = 0.15  # How far from their median replicates pull on the mean, at least.
# Noise. Real wells have heavy tails, and scatter more where more cells live.
TAILS = 5.0
BAND_EDGES = (0.05, 0.12, 0.25, 0.45, 0.7, 0.9, 1.05)
USUAL_NOISE, LEAST_NOISE = 0.06, 0.004  # The floor keeps clipped readings from ruling the fit.
BAND_SHAPE, SAMPLE_SHAPE = 2.0, 5.0  # Of the Gamma priors, with mean 1, on their factors.
# Single agents. The usual sizes centre weak priors, which a few drugs' wells overrule.
MOST_FACTORS = 15
USUAL_TREND, TREND_SPREAD = (0.8, -0.15), 0.2  # At a drug's middle dose, and up to its top one.
USUAL_MEAN_SPREAD = 0.25  # Of one drug's mean curve about the trend.
USUAL_SCALE, SCALE_SPREAD = 0.08, 0.5  # Of a sample's own curve; the spread is of its log.
USUAL_STRENGTH = 0.25  # Of a factor, relative to the residual.
LENGTHS = (0.4, 0.7, 1.2, 2, 3.5, 6)  # In decades of dose, from a steep curve to a straight line.
NUGGETS = (0.003, 0.02, 0.1, 0.3)  # The share of a dose's variance that is its own.
# Interactions. Most pairs are near Bliss, and heavy tails let a few stand out.
SAMPLE_EFFECT, PAIR_EFFECT, LOW_RANK_EFFECT, EFFECT_TAILS = 0.015, 0.012, 0.003, 8.0
FURTHEST_POSITION = 1.3  # Polynomials in dose stop growing a little beyond the tested range.
AMPLITUDE_SPREAD = 1 / 3  # An interaction borrowed from other matrices is off by this share.
# Sampling. A cold start adds terms from the broadest to the most particular, at these sweeps, so
# that matrices' own effects do not take up what the curves and the shared interaction explain.
CURVES_ALONE, WITHOUT_MATRICES = 8, 60
COLD_STAGES, WARM_STAGES, SETTLING = (10, 15, 15, 20, 20, 25, 25), (10, 20), 10
MOST_GROWTH = 1.4  # Chains that began on much less data stay in poorer modes, so start afresh.
SPARSE_CELLS, SCORE_STEPS = 40, (0.9, 0.5, 0.25)  # With so few cells, Gibbs steps alone crawl.
# What was not measured.
USUAL_SHARES = (0.01, 0.99)  # An untried pair stays within these quantiles of the wells.
UNSEEN_SPREAD = 0.2  # How much a new sample may differ from a lone measured one.
UNCHECKED = 0.36  # The share of a single agent's variance that only combinations would reveal.
SIGMOID_SHARE, SIGMOID_MARGIN = 2 / 3, 0.03  # Between doses, real curves are nearer a sigmoid.
FADING = 0.3  # Below its lowest dose, a drug's effect falls at least by this power of the dose.
CARRIED_OVER, LARGEST_RESIDUAL = 0.6, 0.3  # The share of a residual that is detail, not noise.
# Plate design.
WELLS_TO_TRUST = 12.0  # With this many wells a treatment, the curves' slopes are half believed.
MISFIT = 1.5  # Room for what a linear model of the curves leaves out.
