"""What a model's columns are: scalars, vectors and tensors, and which of them belong together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate, permutations
from numbers import Integral
from typing import Any

from symlift._core.errors import InputError, whole_number
from symlift._dimensions.dimension import Dimension, Unit

RANKS = {"scalar": 0, "vector": 1, "tensor": 2, "pseudoscalar": 0, "pseudovector": 1}
MAX_PARTICLES = 64  # time and memory grow with their pairs


@dataclass(frozen=True)
class Signature:
    """Kinds of input in column order. ``positions`` and ``particles`` hold indices into them.

    There are ``n_outputs`` outputs of the kind ``output``, and with ``per_particle`` that many for
    each particle.
    """

    inputs: tuple[str, ...]
    output: str
    dim: int
    positions: tuple[int, ...] = ()
    particles: tuple[tuple[int, ...], ...] = ()
    per_particle: bool = False
    n_outputs: int = 1

    @classmethod
    def checked(
        cls,
        inputs: Any,
        output: Any,
        dim: Any,
        positions: Any = (),
        particles: Any = (),
        per_particle: bool = False,
        n_outputs: int = 1,
    ) -> "Signature":
        """A signature from a user's declarations, or an error that names the faulty one."""
        if isinstance(inputs, str) or not isinstance(inputs, Sequence) or not inputs:
            raise InputError(f"inputs must be a list like ['scalar', 'vector']; got {inputs!r}.")
        for kind in (*inputs, output):
            if not isinstance(kind, str) or kind not in RANKS:
                raise InputError(
                    f"{kind!r} is not a kind. The kinds are {', '.join(map(repr, RANKS))}."
                )
        signature = cls(
            tuple(inputs),
            output,
            whole_number(dim, "dim", least=1),
            _indices(positions, len(inputs), "The positions"),
            tuple(_indices(particle, len(inputs), "A particle") for particle in particles),
            bool(per_particle),
            whole_number(n_outputs, "n_outputs", least=1),
        )
        signature._check_positions()
        signature._check_particles()
        return signature

    def width(self, kind: str) -> int:
        """The number of columns that an object of this kind takes."""
        return int(self.dim ** RANKS[kind])

    @property
    def n_columns(self) -> int:
        return sum(map(self.width, self.inputs))

    @property
    def n_targets(self) -> int:
        """The number of columns of all outputs together."""
        copies = len(self.particles) if self.per_particle else 1
        return copies * self.n_outputs * self.width(self.output)

    @property
    def oriented(self) -> bool:
        """Whether any input or output depends on the handedness of the axes."""
        return any(map(is_pseudo, (*self.inputs, self.output)))

    @property
    def columns(self) -> list[range]:
        """The columns of each input."""
        ends = list(accumulate(map(self.width, self.inputs)))
        return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def views(self) -> list[tuple[int, ...]]:
        """For each ordered pair of particles: the shared inputs, then those of the two.

        Relabelling only reorders the views, so an average over them is indifferent to it. Without
        particles there is one view, of everything.
        """
        owned = {i for particle in self.particles for i in particle}
        shared = tuple(i for i in range(len(self.inputs)) if i not in owned)
        return [shared + a + b for a, b in permutations(self.particles, 2)] or [shared]

    def _check_positions(self) -> None:
        for i in self.positions:
            if self.inputs[i] != "vector":
                raise InputError(f"Input {i} is a {self.inputs[i]}, so it cannot be a position.")

    def _check_particles(self) -> None:
        if self.per_particle and not self.particles:
            raise InputError(
                "An output for each particle needs to know the particles. List the inputs of each "
                "in interchangeable, as in [(0, 2), (1, 3)]."
            )
        if self.particles and not 2 <= len(self.particles) <= MAX_PARTICLES:
            raise InputError(
                f"From 2 to {MAX_PARTICLES} particles can be interchangeable; "
                f"got {len(self.particles)}."
            )
        owned = [i for particle in self.particles for i in particle]
        if len(set(owned)) < len(owned):
            raise InputError(f"An input belongs to two particles in {list(self.particles)}.")
        described = [
            ["position" if i in self.positions else self.inputs[i] for i in particle]
            for particle in self.particles
        ]
        for particle, kinds in zip(self.particles, described, strict=True):
            if kinds != described[0] or not kinds:
                raise InputError(
                    "Interchangeable particles need the same kinds in the same order, but inputs "
                    f"{self.particles[0]} are {described[0]} and inputs {particle} are {kinds}."
                )


def is_pseudo(kind: str) -> bool:
    """Whether a mirror gives this kind one more change of sign than its rank does."""
    return kind.startswith("pseudo")


def phase_space(
    n_bodies: int, dim: int, translation_invariant: bool, interchangeable: bool
) -> dict[str, Any]:
    """The network arguments for an energy of all positions and then all momenta."""
    bodies = list(range(n_bodies))
    return {
        "inputs": ["vector"] * (2 * n_bodies),
        "output": "scalar",
        "dim": dim,
        "positions": bodies if translation_invariant else [],
        "particles": [[i, n_bodies + i] for i in bodies] if interchangeable else [],
        "smooth": [n_bodies + i for i in bodies],
    }


def second_law(
    n_bodies: int, dim: int, translation_invariant: bool, interchangeable: bool, velocities: bool
) -> dict[str, Any]:
    """The network arguments for all accelerations, from all positions and then all velocities."""
    bodies, n_inputs = list(range(n_bodies)), n_bodies * (1 + velocities)
    return {
        "inputs": ["vector"] * n_inputs,
        "output": "vector",
        "dim": dim,
        "positions": bodies if translation_invariant else [],
        "particles": [list(range(i, n_inputs, n_bodies)) for i in bodies] * interchangeable,
        "sorts": [i // n_bodies for i in range(n_inputs)],
        "per_particle": interchangeable,
        "n_outputs": 1 if interchangeable else n_bodies,
        "cosines": False,
    }


def common_dimension(units: Sequence[Unit], columns: Sequence[Hashable]) -> Dimension:
    """The dimension that the components of one vector or tensor must share."""
    for unit, column in zip(units, columns, strict=True):
        if unit.dimension != units[0].dimension:
            raise InputError(
                f"The components of one vector or tensor must share a dimension, but column "
                f"{columns[0]!r} is in {units[0]} and column {column!r} in {unit}. Correct the "
                "units, or declare the columns as scalars."
            )
    return units[0].dimension


def _indices(chosen: Any, n_inputs: int, subject: str) -> tuple[int, ...]:
    items = [chosen] if isinstance(chosen, Integral | str) else list(chosen)
    if any(i not in range(n_inputs) for i in items) or len(set(items)) < len(items):
        raise InputError(
            f"{subject} must be given as distinct indices into `inputs`, from 0 to "
            f"{n_inputs - 1}; got {chosen!r}."
        )
    return tuple(map(int, items))
