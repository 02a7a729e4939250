"""Every level that a measure of a map or a lattice is held to.

The benchmarks of maps measure the error rates that these give, on data with and without a domain.
"""

LEAST_BLOCKS = 6  # held-out blocks; fewer give no usable standard error
LEAST_SITES = 5  # any four points fit some line, ring or square
SIGMAS = 5.0  # standard errors by which a measure must exceed zero
EXACT = 0.1  # asymmetry that counts as none: 1% of the variation between pairs
CLUSTERS = 0.0  # a sheet or volume must predict held-out rows better than a dendrogram does
LOOPS = 0.1  # random trees stay below half of this, and irregular sheets are above twice it
AGAINST_FREE = 0.88  # right sites reach 0.9 or more; a grid forced on a cap does not
ROOMIER = 0.9  # real lines reach this share of their fit in a plane, and sheets 0.75 at most
DOUBT = 1.5  # log odds by which a channel's place must beat every distant one
MOST_DOUBTFUL = 2 / 3  # share of the places in doubt, beyond which a map is no answer
CONFIRMED = 0.75  # share of a large lattice's links that must join the most related pairs
MARGIN = 2.0  # times better that an exact lattice must fit than it fits surrogates
GAP_RISK = 1 / 3  # probability that a channel is on the wrong side of an empty site


def lead_over_chance(n_channels: int) -> float:
    """The least lead of a map's fit over that of surrogates, in Fisher's z.

    The fit of a surrogate scatters by about 1.4 / n_channels, and four times that is asked. Topics,
    hierarchies and tables of measurements follow neither null model, and lead by up to 0.36.
    """
    return max(0.42, 5.6 / n_channels)
