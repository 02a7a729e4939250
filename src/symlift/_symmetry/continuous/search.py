"""One search, from checked rows to a described algebra."""

from dataclasses import dataclass, replace

import numpy as np

from symlift._core.errors import InputError
from symlift._core.verdict import Measure, Status, Verdict
from symlift._groups.lie import structure
from symlift._groups.lie.structure import homogeneous
from symlift._symmetry.continuous import wording
from symlift._symmetry.continuous.description import (
    MAX_CLOSURE_ERROR,
    Description,
    about_origin,
    describe,
    describe_nothing,
)
from symlift._symmetry.continuous.distributions.criterion import DistributionCriterion
from symlift._symmetry.continuous.distributions.gaussianity import is_gaussian
from symlift._symmetry.continuous.distributions.thinness import DOUBTFUL, surviving_rotations
from symlift._symmetry.continuous.eigenproblem.spectrum import NEAR, GeneratorTest, Spectrum
from symlift._symmetry.continuous.eigenproblem.whitening import fit_whitening, robust_whitening
from symlift._symmetry.continuous.estimate import Estimate
from symlift._symmetry.continuous.inputs import BlockedRows
from symlift._symmetry.continuous.maps.criterion import MapCriterion
from symlift._symmetry.continuous.maps.fitting import fit_map
from symlift._symmetry.continuous.reflections import Reflection, find_reflections
from symlift._symmetry.continuous.result import FoundAlgebra

MAX_ITER = 400  # L-BFGS steps; a network has nearly always stopped improving by then
NEARLY = "asymmetry of approximate generators"


@dataclass(frozen=True)
class _Decision:
    """``values`` and ``threshold`` are in units of the noise."""

    estimate: Estimate
    status: Status
    doubt: str | None
    values: np.ndarray
    threshold: float
    near: int = 0
    """The size of an algebra that holds approximately, to within ``asymmetry``."""
    asymmetry: float = np.nan
    notes: tuple[str, ...] = ()

    def verdict(self, message: str, n_rows: int) -> Verdict:
        k, values = len(self.estimate.span), self.values
        places = {"worst generator kept": k - 1, "best generator not kept": k}
        places = {name: at for name, at in places.items() if 0 <= at < len(values)}
        evidence = {name: Measure(float(values[at]), np.nan) for name, at in places.items()}
        evidence |= {NEARLY: Measure(self.asymmetry, np.nan)} if self.near else {}
        return Verdict(
            self.status, message, evidence, n_rows, dict.fromkeys(places, self.threshold)
        )


class AlgebraSearch:
    def __init__(
        self,
        sample: BlockedRows,
        affine: bool,
        max_iter: int,
        rng: np.random.Generator,
        verbose: bool,
    ) -> None:
        self._sample, self._affine, self._rng = sample, affine, rng
        self._whitening, kept = robust_whitening(sample.X)
        self._Z, blocks = self._whitening.transform(sample.X[kept]), sample.blocks[kept]
        self._independent = self._Z[sample.independent[kept]]
        self._notes = wording.input_notes(sample, self._whitening.rank, int((~kept).sum()))
        offset = None if affine else self._whitening.offset
        self._criterion: DistributionCriterion | MapCriterion
        if sample.y is None:
            if self._whitening.rank < 2:
                raise InputError("X varies in one direction only, and a rotation needs two.")
            self._criterion = DistributionCriterion(
                self._Z, blocks, self._independent, offset, rng, verbose
            )
            return
        kind, Y, origin = str(sample.kind), sample.y[kept], None
        if not np.ptp(Y, axis=0).any():
            raise InputError("y is constant, so every transformation keeps it. Check the labels.")
        labels = Y
        if kind != "class":
            self._outputs = fit_whitening(Y)
            Y, origin = self._outputs.transform(Y), None if affine else -self._outputs.offset
        fitted = fit_map(self._Z, Y, labels, kind, blocks, self._whitening, max_iter, rng, verbose)
        self._criterion = MapCriterion(fitted, kind, origin, offset, rng)
        self._notes.append(wording.fit_note(kind, fitted))
        if self._criterion.surface:
            self._notes.append(wording.surface_note(len(self._criterion.surface.forms)))

    def test(self, generator: np.ndarray) -> GeneratorTest:
        """Test a homogeneous generator on the user's coordinates."""
        whitening, X = self._whitening, self._sample.X[:: 1 + len(self._sample.X) // 1000]
        whitened, rows = whitening.from_data(generator), np.c_[X, np.ones(len(X))]
        velocity, within = (
            rows @ field[:-1].T / whitening.spread
            for field in (generator, whitening.to_data(whitened))
        )
        if not velocity.any():
            raise InputError("The generator does not move the data, so there is nothing to test.")
        if np.linalg.norm(velocity - within) > 0.1 * np.linalg.norm(velocity):
            status = "violated" if self._sample.y is None else "inconclusive"
            return GeneratorTest(status, np.inf, 1.0)  # it leads out of the span of the data
        return self._criterion.test(whitened / np.linalg.norm(whitened))

    def run(self, n_generators: int | None) -> FoundAlgebra:
        spectrum = self._criterion.spectrum()
        k, status, doubt = self._choose(spectrum, n_generators)
        noise = spectrum.noise(k or 1)
        values, threshold = spectrum.values / noise, spectrum.threshold(k or 1) / noise
        decision = _Decision(self._estimate(spectrum, k), status, doubt, values, threshold)
        if near := k if status == "approximate" else k and self._nearly(spectrum, k):
            decision = replace(decision, near=near, asymmetry=_asymmetry(spectrum, near))
        if isinstance(self._criterion, MapCriterion):
            if status == "found" and self._criterion.blurs(spectrum, k):
                note = wording.linear_note(spectrum.threshold(k) ** 0.5)
                decision = replace(decision, status="approximate", notes=(note,))
        elif n_generators is None and status in ("found", "inconclusive"):
            decision = self._sharpened(spectrum, decision)
        if not len(decision.estimate.span):
            decision = replace(decision, notes=tuple(self._hints(spectrum, status)))
        return self._describe(decision)

    def _choose(self, spectrum: Spectrum, k: int | None) -> tuple[int, Status, str | None]:
        """How many generators to keep, their status, and any reason to doubt them."""
        if k is None:
            k, status, doubt = self._count(spectrum)
            near = 0 if k else self._nearly(spectrum, 0)
            return (near, "approximate", None) if near else (k, status, doubt)
        if k > len(spectrum.values):
            raise InputError(
                f"These data have room for {len(spectrum.values)} generators, not {k}."
            )
        if spectrum.values[k - 1] > spectrum.threshold(k):
            return k, "approximate", None
        doubt = self._doubt(spectrum, k)
        return k, "inconclusive" if doubt else "found", doubt

    def _sharpened(self, spectrum: Spectrum, decision: _Decision) -> _Decision:
        """Drop the rotations that only a thin distribution's own test can reject."""
        estimate, values = decision.estimate, spectrum.values
        if decision.status == "inconclusive":  # they may be what the doubt was about
            clear = (
                k
                for k in spectrum.accepted()
                if (values[k:] > wording.NEAR_GAP * values[k - 1]).all()
            )
            estimate = self._estimate(spectrum, next(clear, 0))
        k = len(estimate.span)
        if not k or not (thin := surviving_rotations(self._independent, estimate.span, self._rng)):
            return decision
        span, values, asymmetry = thin[0], np.r_[thin[1], decision.values[k:]], thin[2]
        sharper = _Decision(estimate, "approximate", None, values, DOUBTFUL, k, asymmetry)
        if (
            len(span)
            and structure.closure_error(about_origin(span, self._affine)) <= MAX_CLOSURE_ERROR
        ):
            return replace(sharper, estimate=estimate.part(span), status="found")
        return sharper if decision.status == "found" else decision

    def _nearly(self, spectrum: Spectrum, exact: int) -> int:
        """The size of the largest algebra beyond the exact one that nearly holds, or 0."""
        values = spectrum.values
        for k in range(0 if self._criterion.flaw() else len(values) - 1, exact, -1):
            apart = values[k] > wording.NEAR_GAP * values[k - 1]
            # Only what the test rejects is approximate: the rest may be exact, or untested.
            rejected = values[k - 1] > spectrum.threshold(k)
            if apart and rejected and _asymmetry(spectrum, k) <= NEAR and self._closes(spectrum, k):
                return k
        return 0

    def _closes(self, spectrum: Spectrum, k: int) -> bool:
        algebra = about_origin(self._span(spectrum.vectors[:, :k]), self._affine)
        return structure.closure_error(algebra) <= MAX_CLOSURE_ERROR

    def _count(self, spectrum: Spectrum) -> tuple[int, Status, str | None]:
        """Passing the test is not enough: it must have had the power to reject."""
        first = None
        for k in spectrum.accepted():
            if (doubt := self._doubt(spectrum, k)) is None:
                return k, "found", None
            first = first or doubt
        first = first or self._criterion.doubt_rejection(spectrum)
        if first is None or self._criterion.overrules(spectrum):
            return 0, "none", None
        return 0, "inconclusive", first

    def _doubt(self, spectrum: Spectrum, k: int) -> str | None:
        if doubt := self._criterion.doubt(spectrum, k):
            return doubt
        if not self._closes(spectrum, k):
            return "the generators that pass the test do not close under the bracket"
        return None

    def _span(self, vectors: np.ndarray) -> np.ndarray:
        """An orthonormal basis of these combinations of the candidates, on whitened rows."""
        found = np.tensordot(vectors.T, self._criterion.candidates, 1)
        offset = np.append(self._whitening.offset, 0)
        if self._sample.y is None and not self._affine and offset @ offset > 0.25:
            # Far from the origin, a slight tilt of the axis would carry the data off their mean.
            across = np.eye(len(offset)) - np.outer(offset, offset) / (offset @ offset)
            found = across @ found @ across
        return structure.orthonormal(found, -1)

    def _estimate(self, spectrum: Spectrum, k: int) -> Estimate:
        rank, draws = self._whitening.rank, []
        for _ in range(int(np.clip(2000 // (k * rank), 3, 40)) if k else 0):
            draw = self._span(spectrum.draw(k, self._rng))
            if self._sample.y is None:  # these rotations are no better than the covariance
                noise = self._rng.normal(0, (8 * len(self._independent)) ** -0.5, (rank, rank))
                stretch = homogeneous(np.eye(rank) + noise + noise.T, 0, 1)
                draw = structure.orthonormal(stretch @ draw @ np.linalg.inv(stretch), -1)
            draws.append(draw)
        return Estimate(self._span(spectrum.vectors[:, :k]), draws, self._whitening)

    def _describe(self, decision: _Decision) -> FoundAlgebra:
        sample, estimate, status = self._sample, decision.estimate, decision.status
        k = len(estimate.span)
        found = describe(estimate, self._affine) if k else describe_nothing(estimate)
        gaussian = False
        if sample.y is None and status != "none":
            moved = structure.moved_directions(estimate.span[:, :-1, :-1], found.tolerance)
            gaussian = is_gaussian(
                self._independent @ moved.T if k else self._independent, self._rng
            )
        notes = [wording.gaussian_note(k)] * gaussian
        notes += [wording.near_note(decision.near - k, decision.asymmetry)] if decision.near else []
        notes += [*decision.notes, *found.notes, *self._notes]

        outputs = np.zeros((k, 0, 0))
        if isinstance(self._criterion, MapCriterion) and sample.kind == "vector":
            whitened = self._whitening.from_data(found.generators)
            outputs = self._outputs.to_data(self._criterion.output_generators(whitened))
        sentence = wording.sentence(
            status, k, found.name, sample.kind, self._affine, decision.doubt
        )
        return FoundAlgebra(
            verdict=decision.verdict(" ".join([sentence, *notes]), len(self._Z)),
            name=found.name,
            labels=sample.kind,
            generators=found.generators,
            output_generators=outputs,
            whitened=found.estimate.whitening.from_data(found.generators),
            whitening=self._whitening,
            spectrum=decision.values,
            threshold=decision.threshold,
            whitened_error=found.error,
            basis_error=found.basis_error,
            direction_error=found.direction_error,
            closure_error=found.closure_error,
            killing_signature=found.killing_signature,
            invariant_forms=found.invariant_forms,
            fixed_directions=found.fixed_directions,
            compact=found.compact,
            gaussian=gaussian,
            reflections=tuple(self._reflections(found)) if k else (),
        )

    def _reflections(self, found: Description) -> list[Reflection]:
        span, whitening = found.estimate.span, found.estimate.whitening
        change = homogeneous(self._whitening.whiten @ whitening.colour, 0, 1)
        return find_reflections(
            lambda element: self._criterion.mismatch(change @ element @ np.linalg.inv(change)),
            self._criterion.orthogonal,
            span,
            about_origin(span, self._affine),
            whitening,
            self._affine,
            found.tolerance,
            self._rng,
        )

    def _hints(self, spectrum: Spectrum, status: str) -> list[str]:
        offset = self._whitening.offset
        off_centre = not self._affine and len(self._Z) * offset @ offset > 10 * (len(offset) + 3)
        jumps = np.append(spectrum.values[1:] / spectrum.values[:-1], np.inf)
        passing = max((k for k in spectrum.accepted() if jumps[k - 1] > 1.5), default=0)
        passing = 0 if self._criterion.flaw() or status == "none" else passing
        values = spectrum.values[:1] if self._criterion.flaw() else spectrum.values
        return wording.hints(values, passing, status, off_centre)


def _asymmetry(spectrum: Spectrum, k: int) -> float:
    """The root mean square violation of the k-th generator, over that of a typical later one."""
    later = spectrum.values[min(k, len(spectrum.values) - 1) :]
    return float(np.sqrt(spectrum.values[k - 1] / np.median(later)))
