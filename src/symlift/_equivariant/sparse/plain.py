"""The simplest terms of a network, from which every search sets out."""

from symlift._equivariant.nn.coefficients import Term
from symlift._equivariant.nn.network import EquivariantNetwork


def live_features(network: EquivariantNetwork) -> list[int]:
    """The invariants that vary, and are not the square of another."""
    return [k for k in network.feature_gain.nonzero()[:, 0].tolist() if k not in network.squares]


def plain_terms(network: EquivariantNetwork) -> tuple[list[Term], list[Term]]:
    """Each basis object alone; and each times one invariant, or the square of one magnitude."""
    bases, features = network.basis_gain.nonzero()[:, 0].tolist(), live_features(network)
    factors = [(k, 1) for k in features] + [(k, 2) for k in features if k < network.n_magnitudes]
    return [(b, ()) for b in bases], [(b, (factor,)) for b in bases for factor in factors]
