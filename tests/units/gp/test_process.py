from dataclasses import replace

import numpy as np
import pytest

from symlift._units.design.scaling import Design
from symlift._units.gp.process import LogEvidence, radial, start
from symlift._units.gp.surface import condition


@pytest.fixture
def design():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(25, 3))
    target = np.exp(np.sin(features).sum(axis=1) + 0.1 * rng.normal(size=25))
    return Design(
        features, 2, features[:, :2], rng.normal(size=25), target, rng.uniform(0.3, 2, 25)
    )


@pytest.mark.parametrize("logarithmic", [True, False])
@pytest.mark.parametrize("metric", [[0.5, 1, 0.3], [[0.5, 0.2, -0.3], [0.1, 0.9, 0.4]]])
@pytest.mark.parametrize("floored", [True, False])
def test_the_gradient_matches_finite_differences(design, logarithmic, metric, floored):
    process = start(design, logarithmic=logarithmic, warp=0.3, floored=floored)
    process = replace(process, metric=np.array(metric))
    objective = LogEvidence(process, design, box_cox=True, plane=True)
    at = objective.pack(process)
    steps = 1e-6 * np.eye(len(at))
    numeric = [(objective(at + step)[0] - objective(at - step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(objective(at)[1], numeric, atol=1e-6)


@pytest.mark.parametrize("floored", [True, False])
def test_left_out_errors_match_the_textbook_formula(design, floored):
    process = start(design, logarithmic=True, floored=floored)
    noise = process.noise * design.noise**2 + process.floor * np.exp(-2 * process.log_size(design))
    surface = condition(process, design)
    points = process.project(process.box_cox(design.features)[0])
    rest = surface.basis(design)[:, len(surface.centres) :]
    inverse = np.linalg.inv(radial(points, points) + rest @ rest.T + np.diag(noise))
    expected = inverse @ (process.link(design) - surface.level) / inverse.diagonal()
    np.testing.assert_allclose(surface.held_out(design).errors, expected, atol=1e-4)
