"""Every entry point converts units or refuses them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from pint import Quantity

import symlift
from symlift import CovariantScaler, DimensionlessGroups, InputError, UnitsRegressor
from symlift._cli import main
from symlift._core.archive import read_archive, write_archive
from symlift._dimensions.headers import error_bars
from symlift._dimensions.quantities import in_units
from symlift.encodings import Encoding

RNG = np.random.default_rng(0)
A, B, C = RNG.uniform(1, 5, (3, 20))
STORED = Path(__file__).parents[1] / "stored" / "format2"
MODELS = [path for path in sorted(STORED.glob("*.npz")) if path.stem != "answers"]


def fitted(columns, y, unit, **options):
    return UnitsRegressor(None, unit, find_formula=False, **options).fit(columns, y)


def applied(model, text, tmp_path):
    model.save(tmp_path / "m.npz")
    (tmp_path / "new.csv").write_text(text, "utf-8")
    paths = [str(tmp_path / name) for name in ("m.npz", "new.csv", "p.csv")]
    result = CliRunner().invoke(main, ["apply", *paths[:2], "--out", paths[2]])
    return pd.read_csv(paths[2]).to_numpy() if result.exit_code == 0 else result.output


@pytest.mark.parametrize(
    ("value", "own", "wanted", "expected"),
    [
        (600, "rpm", "Hz", 10),
        (1, "kHz", "rev/min", 60_000),
        (360, "deg/s", "Hz", 1),
        (1, "Hz", "rad/s", 2 * np.pi),
        (60, "rpm", "rad/s", 2 * np.pi),
        (1, "Hz/s", "rpm/s", 60),
        (1, "V/Hz", "V/rpm", 1 / 60),
        (60, "1/min", "Hz", 1),
        (180, "deg", "-", np.pi),
        (1, "N*m/rad", "N*m", 1),
        (9, "delta_degF", "K", 5),
        (212, "degF", "degC", 100),
        (1, "J/kg/degF", "J/(kg*delta_degC)", 1.8),
    ],
)
def test_conversions(value, own, wanted, expected):
    assert_allclose(in_units(np.array([value]), [own], [wanted]), expected)


@pytest.mark.parametrize(
    ("one", "other", "cause"),
    [
        ("rpm", "1/min", "turns or radians"),
        ("rad/s", "1/s", "turns or radians"),
        ("rad/m", "1/cm", "turns or radians"),
        ("mm/rev", "mm", "turns or radians"),
        ("turn", "-", "turns or radians"),
        ("degC", "delta_degC", "difference"),
        ("°F", "Δ°C", "difference"),
    ],
)
def test_doubtful_conversions_are_refused_both_ways(one, other, cause):
    for own, wanted in ((one, other), (other, one)):
        with pytest.raises(InputError, match=cause):
            in_units(np.ones(1), [own], [wanted])


def test_a_law_in_hertz_takes_revolutions(tmp_path):
    model = fitted({"n [Hz]": A, "r [m]": B}, 2 * np.pi * A * B, "m/s")
    assert_allclose(model.predict({"n": Quantity([600], "rpm"), "r": [0.5]}), 10 * np.pi, 1e-6)
    assert_allclose(applied(model, "n [rpm],r [m]\n600,0.5\n", tmp_path)[0, 0], 10 * np.pi, 1e-6)


def test_a_target_is_converted_by_the_same_rule():
    model = fitted({"t [s]": A}, Quantity(60 / A, "rpm"), "Hz")
    assert_allclose(model.predict({"t": [2]}), 0.5, 1e-6)
    with pytest.raises(InputError, match="target_units"):
        fitted({"t [s]": A}, pd.Series(1 / A, name="f [kHz]"), "Hz")


@pytest.mark.parametrize(("unit", "degrees"), [("degC", 1), ("degF", 1.8)])
def test_degrees_that_are_a_difference_take_no_offset(unit, degrees):
    noise = 1 + 0.01 * RNG.standard_normal(20)
    model = fitted({"c [J/K]": A, f"warming [{unit}]": 8 * B * degrees}, A * 8 * B * noise, "J")
    assert_allclose(model.predict({"c": [2], "warming": [100 * degrees]}), 200, 0.02)
    assert_allclose(model.predict({"c": [2], "warming [delta_degC]": [100]}), 200, 0.02)
    with pytest.raises(InputError, match="two ways"):
        model.predict({"c": [2], "warming [K]": [100]})
    model = fitted({"Q [J]": 8 * A, "c [J/K]": B}, 8 * A / B * degrees, unit)
    assert_allclose(model.predict({"Q": [300], "c": [1]}), 300 * degrees, 1e-6)


def test_degrees_that_are_a_temperature_keep_their_offset():
    model = fitted({"k [J/K]": A, "T [degC]": 20 * B}, A * (20 * B + 273.15), "J")
    assert_allclose(model.predict({"k": [1], "T [K]": [400]}), 400, 1e-6)


def test_a_difference_in_kelvins_is_not_shifted():
    columns = {"c [J/K]": A, "warming [K]": 8 * B, "Q [J]": C}
    for use in (
        fitted(columns, 8 * A * B, "J").predict,
        DimensionlessGroups().fit(columns).transform,
    ):
        with pytest.raises(InputError, match="shift of the zero"):
            use({"c": [2], "warming [degC]": [20], "Q": [2]})


def test_a_column_may_repeat_a_constant_but_not_contradict_it(tmp_path):
    constants = {"g": "32.185 ft/s^2"}
    model = fitted({"L [m]": A}, np.sqrt(A / 9.81), "s", constants=constants)
    assert_allclose(model.predict({"L": [9.81], "g [cm/s^2]": [981]}), 1, 1e-6)
    assert_allclose(applied(model, "L [m],g\n9.81,32.185\n", tmp_path)[0, 0], 1, 1e-6)
    assert "constant g" in applied(model, "L [m],g [m/s^2]\n1,1.62\n", tmp_path)
    groups = DimensionlessGroups(constants=constants).fit({"L [m]": A, "t [s]": B})
    for use in (model.predict, groups.transform):
        with pytest.raises(InputError, match="constant g"):
            use({"L": [1], "t": [1], "g [m/s^2]": [1.62]})


@pytest.mark.parametrize("name", ["h_err", "herr", "sigma_h", "u(h)", "h SD", "±h", "error"])
def test_error_bars_are_known_by_name_and_dimension(name):
    assert error_bars({"t": "s", name: "mm", "h": "m"}, "h") == {name: "h"}
    assert error_bars({"t": "s", name: "m/s", "h": "m"}, "h") == {}


def test_an_error_bar_is_never_an_input(tmp_path):
    table = pd.DataFrame({"v [m/s]": A, "t [s]": B, "t_err [s]": C, "h_err [m]": A * B / 100})
    for y in (pd.Series(A * B, name="h [m]"), A * B):
        assert list(fitted(table, y, "m").units_) == ["v", "t"]
    table.assign(**{"h [m]": A * B}).to_csv(tmp_path / "a.csv", index=False)
    command = ["regress", str(tmp_path / "a.csv"), "--target", "h", "--no-formula", "--json"]
    assert "_err" not in json.dumps(json.loads(CliRunner().invoke(main, command).stdout)["groups"])


def test_the_scaler_converts_a_row_of_units(tmp_path):
    scaler = CovariantScaler(units="m").fit(pd.DataFrame({"x": A, "y": B}))
    expected = scaler.transform(pd.DataFrame({"x": [1.0], "y": [2.0]}))
    assert_allclose(applied(scaler, "x,y\ncm,mm\n100,2000\n", tmp_path), expected)
    assert_allclose(scaler.transform({"x": Quantity([100], "cm"), "y": [2]}), expected)
    unnamed = CovariantScaler(units="m").fit(np.c_[A, B])
    assert_allclose(unnamed.transform([Quantity([100, 200], "cm")]), expected)
    assert_allclose(unnamed.transform([[Quantity(100, "cm"), Quantity(2, "m")]]), expected)
    with pytest.raises(InputError, match="plain numbers"):
        CovariantScaler().fit(np.c_[A, B]).transform(Quantity([[100, 200]], "cm"))


def test_encodings_follow_the_rules():
    with pytest.raises(InputError, match="2π"):
        Encoding({0: "Hz"}).convert({0: "rpm"})
    shift = Encoding({0: "m"}, positions=[(0,)]).shift_origin(Quantity([50], "cm"))
    assert_allclose(shift.apply([[1.0]]), 0.5)


def test_an_equivariant_regressor_remembers_its_units(tmp_path):
    pytest.importorskip("torch")
    v = RNG.standard_normal((40, 2))
    X = {"vx": Quantity(v[:, 0], "m/s"), "vy": Quantity(100 * v[:, 1], "cm/s")}
    model = symlift.EquivariantRegressor(["vector"], "vector", 2, max_iter=0, random_state=0)
    model.fit(X, Quantity(-3 * v, "N")).save(tmp_path / "a.npz")
    new = {name: column.to("km/h") for name, column in X.items()}
    for each in (model, symlift.load(tmp_path / "a.npz")):
        assert_allclose(each.predict(new), -3 * v, atol=1e-8)
        assert each.score(new, Quantity(-3000 * v, "mN")) == pytest.approx(1)
    assert_allclose(applied(model, "vx,vy\nkm/h,km/h\n3.6,7.2\n", tmp_path), [[-3, -6]])
    with pytest.raises(InputError, match="plain numbers"):
        model.fit(v, -3 * v).predict(Quantity(v, "km/h"))


def test_dynamics_converts_velocities_and_known_vectors():
    pytest.importorskip("torch")
    t = np.linspace(0, 2, 40)[:, None]
    q = np.array([(t * v + t**2 * [0, -5])[:, None] for v in RNG.standard_normal((4, 2))])
    model = symlift.EquivariantDynamics(
        known_vectors=Quantity([[0, -10]], "m/s^2"), max_iter=0, random_state=0
    ).fit(Quantity(q, "m"), times=Quantity(t[:, 0], "s"))
    start, gravity = Quantity([[[0, 0]]], "cm"), Quantity([[-1000, 0]], "cm/s^2")
    path = model.rollout(start, Quantity([[[0, 3.6]]], "km/h"), 1, dt=1, known_vectors=gravity)
    assert_allclose(path[0].ravel(), [-5, 1], atol=1e-3)


def test_a_lift_and_an_algebra_convert_quantities(tmp_path):
    X = symlift.datasets.make_bumps(1000, 8, random_state=0)
    lift = symlift.SymmetryLift(random_state=0).fit(Quantity(X, "V"))
    assert_allclose(lift.transform(Quantity(1000 * X, "mV")), lift.transform(X), atol=1e-4)
    text = pd.DataFrame(1000 * X[:3], columns=[f"E{j} [mV]" for j in range(8)]).to_csv(index=False)
    assert_allclose(applied(lift, text, tmp_path), lift.transform(X[:3]), atol=1e-4)
    angle = RNG.uniform(0, 2 * np.pi, 1000)
    ring = np.c_[np.cos(angle), np.sin(angle)] * RNG.uniform(1, 2, (1000, 1))
    finder = symlift.LieAlgebraFinder(random_state=0).fit(Quantity(ring, "m"))
    moved = finder.augment(Quantity(100 * ring, "cm"), random_state=0)
    assert_allclose(moved, finder.augment(ring, random_state=0))


def test_a_network_takes_all_its_tensors_to_another_device():
    torch = pytest.importorskip("torch")
    from symlift.nn.equivariant import EquivariantNetwork

    network = EquivariantNetwork(["vector", "vector"], "vector")
    network.set_terms([(0, ((0, 1),))])
    for module in network.to("meta").modules():
        assert not any(map(torch.is_tensor, vars(module).values()))
    assert network(torch.ones(2, 6, device="meta")).shape == (2, 3)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_file_that_lacks_a_field_is_damaged(path, tmp_path):
    kind, state, arrays = read_archive(path)
    for field in state:
        rest = {name: value for name, value in state.items() if name != field}
        write_archive(tmp_path / "cut.npz", kind, rest, arrays)
        with pytest.raises(InputError, match="damaged"):
            symlift.load(tmp_path / "cut.npz")
