"""One search, from checked rows to a described algebra."""

from math import comb

import numpy as np

from symlift._algebra import wording
from symlift._algebra.distributions.gaussianity import is_gaussian
from symlift._algebra.distributions.probe import DistributionProbe
from symlift._algebra.distributions.sphericity import is_spherical
from symlift._algebra.inputs import Sample
from symlift._algebra.lie import structure
from symlift._algebra.lie.group import find_reflections, is_compact
from symlift._algebra.lie.names import algebra_name, ignored_directions
from symlift._algebra.maps.probe import MapProbe
from symlift._algebra.result import Result, Verdict
from symlift._algebra.spectrum import GeneratorTest, Spectrum
from symlift._algebra.whitening import centred, fit_whitening, homogeneous, robust_whitening
from symlift._core.errors import InputError

_MAX_CLOSURE_ERROR = 0.1


class Search:
    def __init__(
        self, sample: Sample, affine: bool, max_iter: int, rng: np.random.Generator, verbose: bool
    ) -> None:
        self._sample, self._affine, self._rng = sample, affine, rng
        self._whitening, kept = robust_whitening(sample.X)
        self._Z, blocks = self._whitening.transform(sample.X[kept]), sample.blocks[kept]
        self._independent = self._Z[sample.independent[kept]]
        self._notes = wording.input_notes(sample, self._whitening.rank, int((~kept).sum()))
        offset = None if affine else self._whitening.offset
        self._probe: DistributionProbe | MapProbe
        if sample.y is None:
            if self._whitening.rank < 2:
                raise InputError("X varies in one direction only, and a rotation needs two.")
            n = len(self._independent)
            self._probe = DistributionProbe(self._Z, blocks, n, offset, rng, verbose)
            return
        kind, Y, origin = str(sample.kind), sample.y[kept], None
        if not np.ptp(Y, axis=0).any():
            raise InputError("y is constant, so every transformation keeps it. Check the labels.")
        if kind != "class":
            self._outputs = fit_whitening(Y)
            Y, origin = self._outputs.transform(Y), None if affine else -self._outputs.offset
        self._probe = MapProbe(self._Z, Y, kind, origin, blocks, offset, max_iter, rng, verbose)
        self._notes.append(wording.fit_note(kind, self._probe.explained))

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
        return self._probe.test(whitened / np.linalg.norm(whitened))

    def run(self, n_generators: int | None) -> Result:
        spectrum = self._probe.spectrum()
        if n_generators is None:
            k, status, doubt = self._count(spectrum)
        elif (k := n_generators) > len(spectrum.values):
            raise InputError(
                f"These data have room for {len(spectrum.values)} generators, not {k}."
            )
        elif spectrum.values[k - 1] > spectrum.threshold(k):
            status, doubt = "approximate", None
        else:
            doubt = self._doubt(spectrum, k)
            status = "inconclusive" if doubt else "found"
        return self._describe(spectrum, k, status, doubt)

    def _count(self, spectrum: Spectrum) -> tuple[int, str, str | None]:
        """Passing the test is not enough: it must have had the power to reject."""
        first = None
        for k in spectrum.accepted():
            if (doubt := self._doubt(spectrum, k)) is None:
                return k, "found", None
            first = first or doubt
        first = first or self._probe.flaw()
        return 0, "inconclusive" if first else "none", first

    def _doubt(self, spectrum: Spectrum, k: int) -> str | None:
        if doubt := self._probe.doubt(spectrum, k):
            return doubt
        algebra = self._algebra(self._span(spectrum, k))
        if structure.closure_error(algebra) > _MAX_CLOSURE_ERROR:
            return "the generators that pass the test do not close under the bracket"
        if self._sample.y is None and not self._is_round(algebra):
            return "some rotations pass the test, but the directions of the rows are not uniform"
        return None

    def _is_round(self, algebra: np.ndarray) -> bool:
        """False if these are all the rotations of a subspace, and a sharper test rejects them."""
        moved = structure.moved_directions(structure.orthonormal(algebra[:, :-1, :-1], -1), 0.3)
        whole = len(algebra) == comb(len(moved), 2)
        return not whole or is_spherical(self._independent @ moved.T, self._rng)

    def _span(self, spectrum: Spectrum, k: int) -> np.ndarray:
        """An orthonormal basis of the first k generators, on whitened rows."""
        found = np.tensordot(spectrum.vectors[:, :k].T, self._probe.candidates, 1)
        offset = np.append(self._whitening.offset, 0)
        if self._sample.y is None and not self._affine and offset @ offset > 0.25:
            # Far from the origin, a slight tilt of the axis would carry the data off their mean.
            across = np.eye(len(offset)) - np.outer(offset, offset) / (offset @ offset)
            found = across @ found @ across
        return structure.orthonormal(found, -1)

    def _algebra(self, span: np.ndarray) -> np.ndarray:
        """The same algebra without the translations that only centring brought in."""
        return (
            span if self._affine else structure.orthonormal(homogeneous(span[:, :-1, :-1], 0), -1)
        )

    def _describe(self, spectrum: Spectrum, k: int, status: str, doubt: str | None) -> Result:
        whitening, sample, notes = self._whitening, self._sample, []
        span = self._span(spectrum, k)
        algebra = self._algebra(span)
        whitening_error = np.sqrt(whitening.rank / 2 / len(self._independent)) * (sample.y is None)
        error = float(np.hypot(spectrum.error(k), whitening_error)) if k else 0.0
        tolerance = float(np.clip(3 * error, 0.04, 0.15))
        linear = structure.orthonormal(algebra[:, :-1, :-1], tolerance)
        forms, fixed = np.zeros((0, whitening.rank, whitening.rank)), np.zeros((0, whitening.rank))
        name, gaussian, reflections = None, False, []
        if k:
            name, n_ignored = self._name(algebra, tolerance)
            forms = structure.invariant_forms(linear, tolerance)
            fixed = structure.fixed_directions(linear, tolerance)
            if sample.y is None:
                moved = self._independent @ structure.moved_directions(linear, tolerance).T
                gaussian = is_gaussian(moved, self._rng)
            notes = wording.finding_notes(gaussian, n_ignored, whitening.rank + self._affine)
            reflections = find_reflections(
                self._probe, span, algebra, whitening, self._affine, tolerance, self._rng
            )
        else:
            off_centre = len(self._Z) * (whitening.offset**2).sum() > 10 * (whitening.rank + 3)
            if sample.y is None and status == "inconclusive":
                gaussian = is_gaussian(self._independent, self._rng)
            jumps = np.append(spectrum.values[1:] / spectrum.values[:-1], np.inf)
            passing = max((k for k in spectrum.accepted() if jumps[k - 1] > 1.5), default=0)
            passing = 0 if self._probe.flaw() else passing
            notes = wording.hints(
                spectrum.values, passing, status, gaussian, off_centre and not self._affine
            )

        generators = self._generators(span)
        whitened = whitening.from_data(generators)
        outputs = np.zeros((k, 0, 0))
        if isinstance(self._probe, MapProbe) and sample.kind == "vector":
            outputs = self._outputs.to_data(self._probe.output_generators(whitened))
        forms = whitening.whiten.T @ forms @ whitening.whiten
        fixed = structure.sparse_basis(fixed @ whitening.colour.T, whitening.spread)
        noise = spectrum.noise(k or 1)
        sentence = wording.sentence(status, k, name, sample.kind, self._affine, doubt)
        return Result(
            verdict=Verdict(status, sentence, (*notes, *self._notes)),
            name=name,
            labels=sample.kind,
            generators=generators,
            output_generators=outputs,
            whitened=whitened,
            mean=whitening.mean,
            spread=whitening.spread,
            spectrum=spectrum.values / noise,
            threshold=spectrum.threshold(k or 1) / noise,
            basis_error=error,
            closure_error=structure.closure_error(algebra),
            killing_signature=structure.killing_signature(algebra, tolerance),
            invariant_forms=structure.sparse_basis(
                forms, 1 / np.outer(whitening.spread, whitening.spread)
            ),
            fixed_directions=fixed / np.linalg.norm(fixed, axis=1, keepdims=True),
            compact=k > 0 and is_compact(algebra, tolerance),
            gaussian=gaussian,
            reflections=tuple(reflections),
        )

    def _generators(self, span: np.ndarray) -> np.ndarray:
        """A sparse basis on the user's coordinates. A rotation leads with its linear part."""
        found, scale = self._whitening.to_data(span), np.append(self._whitening.spread, 0.3)
        found[:, :, -1] *= self._affine
        guide = centred(found, self._whitening.mean) if self._affine else None
        return structure.sparse_basis(found, scale[:, None] / scale, guide)

    def _name(self, algebra: np.ndarray, tolerance: float) -> tuple[str | None, int]:
        """The name once the directions that y ignores are set aside, and their number."""
        ignored = ignored_directions(algebra, self._whitening.rank + self._affine, tolerance)
        if len(ignored):
            rest = homogeneous(np.linalg.svd(ignored)[2][len(ignored) :], 0, 1)
            algebra = structure.orthonormal(rest @ algebra @ rest.T, 0.5)
        closed = len(algebra) and structure.closure_error(algebra) <= _MAX_CLOSURE_ERROR
        return algebra_name(algebra, tolerance) if closed else None, len(ignored)
