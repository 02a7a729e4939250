"""One search, from checked rows to a described algebra."""

import numpy as np

from symlift._core.errors import InputError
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
from symlift._symmetry.continuous.distributions.gaussianity import is_gaussian
from symlift._symmetry.continuous.distributions.probe import DistributionProbe
from symlift._symmetry.continuous.estimate import Estimate
from symlift._symmetry.continuous.inputs import Sample
from symlift._symmetry.continuous.maps.fitting import fit_map
from symlift._symmetry.continuous.maps.probe import MapProbe
from symlift._symmetry.continuous.reflections import Reflection, find_reflections
from symlift._symmetry.continuous.result import Result, Verdict, evidence
from symlift._symmetry.continuous.spectrum import GeneratorTest, Spectrum
from symlift._symmetry.continuous.whitening import fit_whitening, robust_whitening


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
            self._probe = DistributionProbe(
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
        axes = self._whitening.colour / self._whitening.spread[:, None]
        fitted = fit_map(self._Z, Y, labels, kind, blocks, axes, max_iter, rng, verbose)
        self._probe = MapProbe(fitted, kind, origin, offset, rng)
        self._notes.append(wording.fit_note(kind, fitted))
        if self._probe.surface:
            self._notes.append(wording.surface_note(len(self._probe.surface.forms)))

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
        first = first or self._probe.doubt_rejection(spectrum)
        if first is None or self._probe.overrules(spectrum):
            return 0, "none", None
        return 0, "inconclusive", first

    def _doubt(self, spectrum: Spectrum, k: int) -> str | None:
        if doubt := self._probe.doubt(spectrum, k):
            return doubt
        algebra = about_origin(self._span(spectrum.vectors[:, :k]), self._affine)
        if structure.closure_error(algebra) > MAX_CLOSURE_ERROR:
            return "the generators that pass the test do not close under the bracket"
        return None

    def _span(self, vectors: np.ndarray) -> np.ndarray:
        """An orthonormal basis of these combinations of the candidates, on whitened rows."""
        found = np.tensordot(vectors.T, self._probe.candidates, 1)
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

    def _describe(self, spectrum: Spectrum, k: int, status: str, doubt: str | None) -> Result:
        sample, estimate = self._sample, self._estimate(spectrum, k)
        found = describe(estimate, self._affine) if k else describe_nothing(estimate)
        gaussian = False
        if sample.y is None and status != "none":
            moved = structure.moved_directions(estimate.span[:, :-1, :-1], found.tolerance)
            gaussian = is_gaussian(
                self._independent @ moved.T if k else self._independent, self._rng
            )
        notes = found.notes if k else self._hints(spectrum, status)
        notes = [wording.gaussian_note(k)] * gaussian + notes + self._notes

        outputs = np.zeros((k, 0, 0))
        if isinstance(self._probe, MapProbe) and sample.kind == "vector":
            whitened = self._whitening.from_data(found.generators)
            outputs = self._outputs.to_data(self._probe.output_generators(whitened))
        noise = spectrum.noise(k or 1)
        values, threshold = spectrum.values / noise, spectrum.threshold(k or 1) / noise
        sentence = wording.sentence(status, k, found.name, sample.kind, self._affine, doubt)
        return Result(
            verdict=Verdict(status, sentence, tuple(notes), evidence(values, threshold, k)),
            name=found.name,
            labels=sample.kind,
            generators=found.generators,
            output_generators=outputs,
            whitened=found.estimate.whitening.from_data(found.generators),
            whitening=self._whitening,
            spectrum=values,
            threshold=threshold,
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
            lambda element: self._probe.mismatch(change @ element @ np.linalg.inv(change)),
            self._probe.orthogonal,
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
        passing = 0 if self._probe.flaw() or status == "none" else passing
        values = spectrum.values[:1] if self._probe.flaw() else spectrum.values
        return wording.hints(values, passing, status, off_centre)
