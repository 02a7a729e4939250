"""Saying what a hidden constant is, and what the data leave open about it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np
from scipy import constants as codata

from symlift._dimensions import rational
from symlift._dimensions.analysis import times
from symlift._dimensions.dimension import Dimension, Monomial
from symlift._dimensions.parsing import parse_unit
from symlift._units.constants.confounding import DECISIVE
from symlift._units.constants.hidden import ConstantSearch
from symlift._units.design.scaling import log_product

_NAMED = (
    ("G", "gravitational constant", codata.G, "m^3/(kg*s^2)"),
    ("h", "Planck constant", codata.h, "J*s"),
    ("c", "speed of light", codata.c, "m/s"),
    ("k_B", "Boltzmann constant", codata.k, "J/K"),
    ("g_0", "standard gravity", codata.g, "m/s^2"),
    ("R", "molar gas constant", codata.R, "J/(mol*K)"),
    ("e", "elementary charge", codata.e, "A*s"),
    ("epsilon_0", "vacuum permittivity", codata.epsilon_0, "farad/m"),
    ("mu_0", "vacuum permeability", codata.mu_0, "H/m"),
    ("sigma", "Stefan-Boltzmann constant", codata.sigma, "W/(m^2*K^4)"),
    ("N_A", "Avogadro constant", codata.N_A, "1/mol"),
    ("F", "Faraday constant", codata.e * codata.N_A, "A*s/mol"),
    ("m_e", "electron mass", codata.m_e, "kg"),
    ("m_p", "proton mass", codata.m_p, "kg"),
)
_MOST_EXPONENT = 6  # of an SI base unit; the rate constant of a third-order reaction has m^6

Constants = Mapping[str, tuple[float, Dimension]]  # values in SI


@dataclass(frozen=True)
class HiddenConstant:
    """A dimensional constant that the data ask for. ``str`` gives it in words.

    Data fix only its *class*: any non-zero power of it, times any powers of the other constants,
    would serve as well. A free function absorbs its size, so ``value`` rests on a convention.

    Attributes
    ----------
    name : str
        Its symbol in the groups and the law.
    dimension : Dimension
        The simplest member of the class.
    value : float
        In SI units. By convention, the median size of ``convention`` over the training rows.
    convention : Monomial
    given : dict
        The dimensions of the other constants, known and hidden.
    named : dict
        The physical constants of this class, each with ``value`` written as a multiple of it.
        Sharing a class is a hint, and no identification.
    evidence : float
        Nats gained over the best model with fewer constants; infinite if there is no such model.
    runners_up : tuple of (str, float)
        Other classes that were tried, each with the nats by which it lost.
    doubts : tuple of str
        Why the data cannot decide the class. Empty if they can.
    """

    name: str
    dimension: Dimension
    value: float
    convention: Monomial
    given: dict[str, Dimension]
    named: dict[str, str]
    evidence: float
    runners_up: tuple[tuple[str, float], ...]
    doubts: tuple[str, ...]

    @property
    def decided(self) -> bool:
        return not self.doubts

    @property
    def verdict(self) -> str:
        """``evidence`` in words."""
        if np.isinf(self.evidence):
            return "No formula exists without it."
        return f"{self.evidence:+.1f} nats over the best model with fewer constants."

    def equivalent_to(self, units: Any) -> bool:
        """Whether a constant with these units is in the same class."""
        return _same_class(parse_unit(units).dimension, self.dimension, list(self.given.values()))

    def __str__(self) -> str:
        factors = f" and factors of {', '.join(self.given)}" if self.given else ""
        lines = [
            f"{self.name} has the dimension {self.dimension}, up to a power{factors}.",
            f"Size: {self.value:.4g} {self.dimension}, by convention the median of "
            f"{self.convention}.",
            f"Evidence: {self.verdict}",
        ]
        lines += [f"Same class: the {title} ({size})." for title, size in self.named.items()]
        if self.runners_up:
            rivals = (f"{rival} ({gap:.1f} nats behind)" for rival, gap in self.runners_up)
            lines.append(f"Runners-up: {'; '.join(rivals)}.")
        lines += [f"The data cannot decide: {doubt}" for doubt in self.doubts]
        return "\n  ".join(lines)


def describe(
    finding: ConstantSearch,
    columns: Mapping[Hashable, Dimension],
    values: np.ndarray,
    known: Constants,
) -> list[HiddenConstant]:
    """``columns`` and ``values`` hold the inputs and then the target, in SI."""
    fixed = [dimension for _, dimension in known.values()]
    inputs, input_dimensions = list(columns)[:-1], list(columns.values())[:-1]
    frozen = [rational.product(input_dimensions, row) for row in finding.frozen]
    lifted = [
        _in_terms_of_varying(d, columns, values, [*fixed, *frozen]) for d in finding.dimensions
    ]
    unused = (name for i in count(1) if (name := f"C{i}") not in {*columns, *known})
    hidden = dict(zip(unused, (_simplest_member(d, fixed) for d in lifted), strict=False))

    rivals = [(list(dimensions), gap) for dimensions, gap in finding.rivals]
    doubts = []
    if rivals and rivals[0][1] < DECISIVE:
        doubts.append("the runner-up fits about as well. Add rows, or widen the inputs' ranges.")
    if finding.gain < DECISIVE:
        doubts.append("they are explained as well with fewer constants.")
    if finding.idle:
        doubts.append("the target shows no clear dependence on any input.")
    if not finding.adequate:
        doubts.append("a model that ignores units fits clearly better, so more is missing.")
    if finding.biased is not None:
        sets = "source" if finding.biased < 0 else f"setting of {inputs[finding.biased]!r}"
        doubts.append(f"a bias in each {sets} would explain the rows as well. Add more of them.")
    if finding.noisy:
        doubts.append(
            "noise in the inputs would let a simpler model explain the rows as well. Widen the "
            "inputs' ranges, or measure them more precisely."
        )
    if len(hidden) == 1 and max(map(abs, next(iter(hidden.values())).exponents)) > _MOST_EXPONENT:
        doubts.append(
            "its exponents are larger than those of familiar constants, so it may only stand for "
            "an empirical power law, or for a small bias."
        )
    if finding.tangled:
        doubts.append("some inputs vary only in step. Vary them independently.")
    if frozen:
        still = ", ".join(str(Monomial.of(inputs, row)) for row in finding.frozen)
        doubts.append(f"{still} never varied, so the constant may hold any power of that. Vary it.")
        rivals = [([twin], 0.0) for twin in _twins(lifted, frozen, fixed)] + rivals
    elif len(lifted) == 1 and len(alike := _namesakes(lifted[0], fixed)) > 2:
        doubts.append(
            f"beside {', '.join(known)}, constants as unlike as {', '.join(alike)} all serve. "
            "If one of the known constants is a condition of the experiment, vary it."
        )
    runners_up = tuple(
        (" and ".join(_label(d, fixed) for d in dimensions), gap) for dimensions, gap in rivals[:5]
    )

    found = []
    for name, dimension in hidden.items():
        given = {n: d for n, (_, d) in known.items()} | {
            n: d for n, d in hidden.items() if n != name
        }
        convention, value = _convention(dimension, columns, values, known)
        named = {
            title: f"{name} = {multiple}"
            for title, multiple in _named(dimension, value, known).items()
        }
        found.append(
            HiddenConstant(
                name,
                dimension,
                value,
                convention,
                given,
                named,
                finding.gain,
                runners_up,
                tuple(doubts),
            )
        )
    return found


def _same_class(a: Dimension, b: Dimension, given: Sequence[Dimension]) -> bool:
    return rational.rank([*given, a]) == rational.rank([*given, a, b]) > rational.rank(given)


def _in_terms_of_varying(
    dimension: Dimension,
    columns: Mapping[Hashable, Dimension],
    values: np.ndarray,
    constant: Sequence[Dimension],
) -> Dimension:
    """The member of a class that is a simple product of the columns that vary."""
    varying = [
        d for d, spread in zip(columns.values(), np.ptp(values, axis=0), strict=True) if spread
    ]
    reduced = [rational.modulo(d, constant) for d in varying]
    powers = next(rational.minimal_solutions(reduced, rational.modulo(dimension, constant)), None)
    return dimension if powers is None else rational.product(varying, powers)


def _simplest_member(dimension: Dimension, known: Sequence[Dimension]) -> Dimension:
    members = [dimension, rational.simplest_modulo(dimension, known)]
    whole = min(
        (rational.primitive(member.exponents) for member in members), key=rational.complexity
    )
    member = rational.product(rational.BASES, whole)
    inverted = member**-1 in [parse_unit(unit).dimension for *_, unit in _NAMED]
    return member**-1 if inverted else member


def _twins(
    hidden: Sequence[Dimension], frozen: Sequence[Dimension], known: Sequence[Dimension]
) -> list[Dimension]:
    """Other classes that differ from a lone hidden one only by what never varied."""
    if len(hidden) > 1:
        return []
    named = [parse_unit(unit).dimension for *_, unit in _NAMED]
    twins = [d for d in named if _same_class(d, hidden[0], [*known, *frozen])]
    twins += [hidden[0] * still**power for still in frozen for power in (1, -1)]
    distinct = [hidden[0]]
    for twin in twins:
        if not any(_same_class(twin, other, known) for other in distinct):
            distinct.append(twin)
    return distinct[1:4]


def _namesakes(dimension: Dimension, known: Sequence[Dimension]) -> list[str]:
    """The symbols of the physical constants in a class, one for each dimension."""
    first: dict[Dimension, str] = {}
    for symbol, _, _, unit in _NAMED:
        first.setdefault(parse_unit(unit).dimension, symbol)
    return [symbol for other, symbol in first.items() if _same_class(other, dimension, known)]


def _label(dimension: Dimension, known: Sequence[Dimension]) -> str:
    alike = _namesakes(dimension, known)
    return f"{_simplest_member(dimension, known)}" + (f", like {alike[0]}" if alike else "")


def _convention(
    dimension: Dimension,
    columns: Mapping[Hashable, Dimension],
    values: np.ndarray,
    known: Constants,
) -> tuple[Monomial, float]:
    """A product of this dimension, without the target if possible, and its median size."""
    names = [*known, *columns]
    dimensions = [*(d for _, d in known.values()), *columns.values()]
    if rational.solve(dimensions[:-1], dimension) is not None:
        dimensions[-1] = Dimension()
    powers = min(
        islice(rational.minimal_solutions(dimensions, dimension), 20), key=rational.complexity
    )
    table = np.hstack([np.tile([value for value, _ in known.values()], (len(values), 1)), values])
    with np.errstate(divide="ignore"):
        logs = log_product(np.log(np.abs(table)), np.array([powers], float))
    finite = logs[np.isfinite(logs)]
    return Monomial.of(names, powers), float(np.exp(np.median(finite))) if finite.size else 1.0


def _named(dimension: Dimension, value: float, known: Constants) -> dict[str, str]:
    """The physical constants of a class, each with ``value`` as a multiple of it."""
    sizes, given = [abs(size) for size, _ in known.values()], [d for _, d in known.values()]
    multiples = {}
    for symbol, title, size, unit in _NAMED:
        if _same_class(other := parse_unit(unit).dimension, dimension, given):
            powers = rational.solve([other, *given], dimension)
            assert powers is not None
            factor = np.exp(np.log(value) - np.log([size, *sizes]) @ np.array(powers, float))
            multiples[title] = times(f"{factor:.4g}", Monomial.of([symbol, *known], powers))
            if abs(np.log10(factor) / powers[0]) > 3:
                multiples[title] += ", so its size is far off"
    return multiples
