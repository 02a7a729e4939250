"""Models that a release saved still open whole, and give what they gave then.

``format2/NAME.npz`` was saved by commit f98bbc7, and ``format2/answers.npz`` holds what ``answers``
returned for it there. These files are never rewritten.
"""

import warnings
from pathlib import Path

import numpy as np
import pytest

import symlift

FOLDER = Path(__file__).with_name("format2")
NAMES = sorted({path.stem for path in FOLDER.glob("*.npz")} - {"answers"})


def rows(*shape):
    """Numbers between 0.5 and 2 that no change to NumPy's generators can alter."""
    return 1.25 + 0.75 * np.sin(np.arange(np.prod(shape)) ** 2 + 1.0).reshape(shape)


def answers(model):
    kind = type(model).__name__
    if kind == "UnitsRegressor":
        X = rows(6, model.n_features_in_) * np.array([1, 1, 1, 1, 1, 10])[:, None]
        given = {"predict": model.predict(X), "interval": model.predict_interval(X)}
        for k, formula in enumerate(model.formulas_):
            given[f"formula{k}"] = formula.evaluate(dict(zip(model.units_, X.T, strict=True)))
        return given | {"in_range": model.in_range(X), "n_constants": len(model.hidden_constants_)}
    if kind == "EquivariantPotential":
        positions = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]]) + 0.1 * rows(4, 3, 3)
        return {"energy": model.predict(positions), "forces": model.forces(positions)}
    if kind == "EquivariantDynamics":
        q, p = model.rollout(rows(2, 1, 3), rows(2, 1, 3)[::-1] - 1, 3, dt=0.1)
        return {"q": q, "p": p, "hidden": model.hidden_vectors_}
    if kind == "EquivariantRegressor":
        return {"predict": model.predict(rows(5, model.n_features_in_))}
    if kind == "CovariantScaler":
        return {"transform": model.transform(rows(5, model.n_features_in_))}
    verdict = {"status": model.verdict_.status, "message": model.verdict_.message}
    if kind == "LieAlgebraFinder":
        return verdict | {"basis": model.basis_, "name": model.name_}
    given = verdict | {"transform": model.transform(rows(5, model.n_features_in_))}
    if kind == "ChannelMap":
        return given | {"positions": model.positions_, "doubtful": model.doubtful_}
    return given | {"generators": model.generators_, "shape": model.shape_}


def test_every_kind_of_model_in_the_release_has_a_file():
    assert len({type(symlift.load(FOLDER / f"{name}.npz")) for name in NAMES}) == 8


@pytest.mark.parametrize("saved_again", [False, True], ids=["as released", "saved again"])
@pytest.mark.parametrize("name", NAMES)
def test_a_format_2_model_gives_what_it_gave(name, saved_again, tmp_path):
    model = symlift.load(FOLDER / f"{name}.npz")
    if saved_again:
        model.save(tmp_path / "again.npz")
        model = symlift.load(tmp_path / "again.npz")
    with warnings.catch_warnings(action="ignore"):  # some of the rows are beyond the training data
        given = answers(model)
    with np.load(FOLDER / "answers.npz") as stored:
        expected = {key.split("/")[1]: stored[key] for key in stored if key.startswith(f"{name}/")}
    assert given.keys() == expected.keys()
    for key, value in expected.items():
        if value.dtype.kind == "f":
            np.testing.assert_allclose(given[key], value, rtol=1e-6, atol=1e-8, err_msg=key)
        else:
            np.testing.assert_array_equal(given[key], value, err_msg=key)
