"""Outputs for each particle, several outputs, parity, and the containers that X may come in."""

import numpy as np
import pandas as pd
import pytest
from pint import Quantity
from sklearn.linear_model import LinearRegression

from symlift import InputError, audit

X = np.random.default_rng(0).normal(size=(40, 4, 3))
ATOMS = np.arange(12).reshape(4, 3).tolist()
XYZ = [(0, 1, 2)]


def broken(*args, **options):
    return {violation.symmetry for violation in audit(*args, **options).violations}


def forces(x):
    r = x[:, :, None] - x[:, None]
    return (r * np.exp(-(r**2).sum(-1, keepdims=True))).sum(2)


def torque(x):
    return np.cross(x[:, 0], x[:, 1])


@pytest.mark.parametrize("shape", [(40, 12), (40, 4, 3), (160, 3)])
def test_forces_on_each_atom_follow_their_atoms(shape):
    def flat(x):
        return forces(x.reshape(-1, 4, 3)).reshape(shape)

    options = {"positions": ATOMS, "particles": ATOMS, "output": "vector"}
    assert broken(flat, X.reshape(40, 12), **options) == set()
    assert broken(flat, X.reshape(40, 12), **options, per_particle=False) == {"relabelling"}


def test_an_axis_of_particles_is_followed_strictly():
    def by_size(x):
        order = np.argsort((forces(x) ** 2).sum(2))
        return np.take_along_axis(forces(x), order[..., None], 1)

    report = audit(forces, X, positions=XYZ, output="vector", units="m", symmetries=["origin"])
    assert report.passed
    assert broken(by_size, X, output="vector") == {"relabelling"}
    assert broken(lambda x: x, X, positions=XYZ, output="vector") == {"origin"}
    assert "origin was not checked" in str(audit(lambda x: x, X, output="vector"))


def test_only_particles_of_one_species_are_exchanged():
    def weighted(x):
        return (x**2).sum(2) @ [1, 12, 1, 12]

    assert broken(weighted, X) == {"relabelling"}
    assert broken(weighted, X, species=list("HCHC")) == set()
    assert broken(weighted, X, species=list("HCCH")) == {"relabelling"}


def test_a_refitted_regressor_may_have_a_target_for_each_particle():
    options = {"vectors": ATOMS, "particles": ATOMS, "output": "vector", "per_particle": True}
    assert audit(LinearRegression(), X.reshape(40, 12), forces(X).reshape(40, 12), **options).passed


def test_parity_is_declared_or_suggested():
    mirror = {"symmetries": ["rotation", "reflection"]}
    (violation,) = audit(torque, X, output="vector", **mirror).violations
    assert "output='pseudovector'" in violation.remedy
    assert audit(torque, X, output="pseudovector", **mirror).passed
    assert audit(lambda x: np.linalg.det(x[:, :3]), X, output="pseudoscalar", **mirror).passed
    assert broken(forces, X, output="pseudovector") == {"reflection"}


def test_inputs_have_a_parity_too():
    def lorentz(x):
        return np.cross(x[:, :3], x[:, 3:6]) + x[:, 6:] * x[:, 3:6]

    table, options = X.reshape(40, 12)[:, :7], {"output": "vector", "vectors": XYZ}
    assert broken(lorentz, table, pseudovectors=[(3, 4, 5)], **options) == {"reflection"}
    assert broken(lorentz, table, pseudovectors=[(3, 4, 5)], pseudoscalars=[6], **options) == set()


def test_each_output_of_a_mapping_or_tuple_has_its_own_finding():
    def model(x):
        return {"energy": (forces(x) ** 2).sum((1, 2)), "forces": np.tanh(forces(x)), "log": "ok"}

    report = audit(model, X, output={"energy": "scalar", "forces": "vector"})
    assert [(v.symmetry, v.output) for v in report.violations] == [("rotation", "forces")]
    report = audit(lambda x: tuple(model(x).values()), X, output=["scalar", "vector"])
    assert [v.output for v in report.violations] == [1]
    with pytest.raises(InputError, match="Say what each one is"):
        audit(model, X)
    with pytest.raises(InputError, match="no entry 'force'"):
        audit(model, X, output={"force": "vector"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"particles": ATOMS}, "give species"),
        ({"species": [1, 1]}, "lists 2 particles"),
        ({"per_particle": True}, "cannot be shared among 4"),
        ({"target_units": {"energy": "J"}}, "output has none"),
        ({"vectors": [(3, 4, 5)]}, "no column 3"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        audit(lambda x: x.sum((1, 2)), X, **options)


def test_a_function_gets_the_container_that_was_given():
    polars = pytest.importorskip("polars")
    frame = pd.DataFrame(X[:, 0], columns=["z", "x", "y"])
    columns = {name: frame[name].to_numpy() for name in frame}
    for table in (columns, polars.DataFrame(columns)):

        def radius(t, kind=type(table)):  # noqa: B008
            assert isinstance(t, kind)
            return t["x"] ** 2 + t["y"] ** 2

        assert broken(radius, table, vectors=[("x", "y")]) == set()
        assert broken(radius, table, vectors=[(0, 1)]) == {"rotation"}
    assert broken(lambda t: t[:, 1] ** 2 + t[:, 2] ** 2, columns, vectors=[("x", "y")]) == set()


def test_quantities_bring_their_units():
    table = {"a": Quantity(X[:, 0, 0], "m"), "b": Quantity(X[:, 0, 1], "cm")}

    def total(t):
        return t["a"] + t["b"]

    assert broken(total, table, target_units="m") == {"units"}
    assert broken(total, table, target_units="m", units={"b": "m"}) == set()
    with pytest.raises(InputError, match="needs 's'"):
        audit(total, table, units={"b": "s"})
