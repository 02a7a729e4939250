"""A fitted sum of monomials as text, in the units of the data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, takewhile
from math import prod
from typing import TYPE_CHECKING

from symlift._dimensions.headers import split_header
from symlift._equivariant.common.signature import RANKS, Signature

if TYPE_CHECKING:
    from symlift._equivariant.nn.coefficients import Term
    from symlift._equivariant.nn.network import EquivariantNetwork

MOST_TERMS = 12  # a longer sum is not read as a formula
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class _Symbol:
    """A scalar or vector of the network is ``factor`` times the one that ``text`` names."""

    text: str
    factor: float
    power: int = 1


def formula(
    network: "EquivariantNetwork", names: Sequence[str], outputs: Sequence[str], offset: float = 0.0
) -> str | None:
    """One line for each of ``outputs``, or None if the network is no short sum of products.

    ``names`` has one for each input. Those of the first two particles end in [i] and [j].
    """
    signature = network.signature
    tensorial = any(RANKS[kind] == 2 for kind in (*signature.inputs, signature.output))
    unwritable = tensorial or (signature.oriented and signature.dim not in (2, 3))
    if unwritable or network.mlp is not None or network.limits.isfinite().any():
        return None
    features, bases = _symbols(network, names)
    sums: list[dict[str, float]] = [{"": offset} for _ in outputs]
    for (b, monomial), weight in zip(network.terms, network.weights.tolist(), strict=True):
        output, basis = divmod(b, len(bases))
        value, text = _term(network, (b, monomial), features, bases[basis])
        share, text = _summed(text, len(signature.particles), signature.per_particle)
        sums[output][text] = sums[output].get(text, 0) + weight * value * share
    if any(len(terms) > MOST_TERMS + 1 for terms in sums):
        return None
    return "\n".join(
        f"{name} = {_joined(terms)}" for name, terms in zip(outputs, sums, strict=True)
    )


def input_names(signature: Signature, columns: Sequence[str] | None) -> list[str]:
    """A name for each input: what the names of its columns start with, or else its index."""
    names = [f"x{i}" for i in range(len(signature.inputs))]
    if columns is not None:
        bare = [str(split_header(column)[0]) for column in columns]
        stems = [_shared_start([bare[c] for c in own]).rstrip("_. ") for own in signature.columns]
        if all(map(str.isidentifier, stems)) and len({*stems, "h", "k"}) == len(stems) + 2:
            names = stems
    for alike in zip(*signature.particles, strict=True):
        stem = names[alike[0]]
        names[alike[0]], names[alike[1]] = f"{stem}[i]", f"{stem}[j]"
    return names


def _shared_start(texts: list[str]) -> str:
    return "".join(
        same[0] for same in takewhile(lambda c: len(set(c)) == 1, zip(*texts, strict=False))
    )


def _symbols(
    network: "EquivariantNetwork", names: Sequence[str]
) -> tuple[list[_Symbol], list[_Symbol]]:
    """The invariants and the basis, in the order in which ``Features`` gives them."""
    features, signature = network.features, network.signature
    scalars, vectors, _ = ([names[i] for i in members] for members in features.members)
    scalars += [f"mean({names[i].removesuffix('[i]')})" for i in features.pooled]
    gaps = [f"({vectors[a]} − {vectors[b]})" for a, b in features.pairs]
    places, shares = [vectors[j] for j in features.positions], [1.0] * features.counts[2]
    for sign, j in zip([1, -1, *places], features.positions, strict=False):
        if len(places) == 2:
            vectors[j], shares[j] = f"({places[0]} − {places[1]})", 0.5 if sign == 1 else -0.5
        else:
            vectors[j] = f"({vectors[j]} − mean({', '.join(places)}))"
    for letter, constants in (("k", network.known), ("h", network.hidden)):
        vectors += [letter + str(i + 1) * (len(constants) > 1) for i in range(len(constants))]
    scales = (part.tolist() for part in network.input_scale.split(features.counts))
    numbers, differences, arrows = (
        [_Symbol(text, 1 / scale) for text, scale in zip(texts, sizes, strict=True)]
        for texts, sizes in zip((scalars, gaps, vectors), scales, strict=False)
    )
    arrows = [_Symbol(v.text, v.factor * share) for v, share in zip(arrows, shares, strict=True)]
    if signature.oriented:
        arrows += [_crossed(some) for some in combinations(arrows, signature.dim - 1)]
    pairs = list(combinations(arrows, 2))
    invariants = [*numbers, *map(_length, [*differences, *(arrows[j] for j in features.rough)])]
    invariants += [_length(v, 2) for v in arrows]
    invariants += [_Symbol(f"({a.text}·{b.text})", a.factor * b.factor) for a, b in pairs]
    invariants += [
        _Symbol(f"cos({a.text}, {b.text})", 1 if a.factor * b.factor > 0 else -1) for a, b in pairs
    ]
    return invariants, arrows + differences if RANKS[signature.output] else [_Symbol("", 1)]


def _length(vector: _Symbol, power: int = 1) -> _Symbol:
    inner = vector.text[1:-1] if vector.text[0] + vector.text[-1] == "()" else vector.text
    return _Symbol(f"|{inner}|", abs(vector.factor) ** power, power)


def _crossed(vectors: Sequence[_Symbol]) -> _Symbol:
    """In the plane, perp(x, y) = (−y, x) turns a vector by a right angle."""
    factor = prod(vector.factor for vector in vectors)
    if len(vectors) == 1:
        return _Symbol(f"perp({vectors[0].text})", -factor)
    return _Symbol(f"({vectors[0].text}×{vectors[1].text})", factor)


def _term(
    network: "EquivariantNetwork", term: "Term", features: list[_Symbol], basis: _Symbol
) -> tuple[float, str]:
    """A term of unit weight, as a number times a product of symbols."""
    value = basis.factor * float(network.output_scale * network.basis_gain[term[0]])
    powers: Counter[str] = Counter()
    for k, power in term[1]:
        feature = features[max(k, ~k)]
        factor = feature.factor * float(network.feature_gain[max(k, ~k)])
        if k >= 0:
            value *= factor**power
            powers[feature.text] += feature.power * power
        else:
            powers[f"√(1 + {factor**2:.6g} {_raised(feature.text, 2 * feature.power)})"] -= power
    above = [_raised(text, n) for text, n in powers.items() if n > 0] + [basis.text]
    below = [f"/ {_raised(text, -n)}" for text, n in powers.items() if n < 0]
    return value, " ".join(filter(None, above + below))


def _raised(text: str, power: int) -> str:
    return text + str(power).translate(_SUPERSCRIPTS) * (power != 1)


def _summed(text: str, n_particles: int, per_particle: bool) -> tuple[float, str]:
    """The mean over views as a multiple of a sum over the particles that a term involves."""
    first, second = (n_particles > 0 and mark in text for mark in ("[i]", "[j]"))
    body = f"1 {text}" if text.startswith("/") else text
    if per_particle:
        return (1 / (n_particles - 1), f"Σ(j≠i) {body}") if second else (1, text)
    if first and second:
        return 1 / (n_particles * (n_particles - 1)), f"Σ(i≠j) {body}"
    if first or second:
        return 1 / n_particles, f"Σ(i) {body.replace('[j]', '[i]')}"
    return 1, text


def _joined(terms: dict[str, float]) -> str:
    parts = [
        f"{'−' if value < 0 else '+'} {abs(value):.6g} {text}".rstrip()
        for text, value in sorted(terms.items(), key=lambda item: (not item[0], len(item[0])))
        if value
    ]
    text = " ".join(parts)
    return "−" + text[2:] if text.startswith("−") else text[2:] or "0"
