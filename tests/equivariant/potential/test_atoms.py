"""A potential takes ASE's frames and files, and runs in ASE's dynamics and optimisers."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ase import Atoms, io, units
from ase.build import molecule
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from ase.md.verlet import VelocityVerlet
from ase.optimize import BFGS
from click.testing import CliRunner
from numpy.testing import assert_allclose

import symlift
from symlift import EquivariantPotential, InputError
from symlift._cli import main
from symlift._io.molecules import read_molecules


def computed(atoms):
    calculator = EMT()
    results = {"energy": calculator.get_potential_energy(atoms), "forces": calculator.get_forces()}
    atoms.calc = SinglePointCalculator(atoms, **results)
    return atoms


@pytest.fixture(scope="module")
def frames():
    """Ammonia about its minimum, with its atoms in another order in every frame."""
    rest, rng = molecule("NH3"), np.random.default_rng(0)
    rest.calc = EMT()
    BFGS(rest, logfile=None).run(0.01)
    shaken = [Atoms("NH3", rng.normal(rest.positions, 0.06)) for _ in range(60)]
    return [computed(atoms[rng.permutation(4)]) for atoms in shaken]


@pytest.fixture(scope="module")
def model(frames):
    return EquivariantPotential().fit(frames[:50])


def quickly(frames, *names):
    return EquivariantPotential(n_centres=40, max_iter=0).fit(frames, *names)


def test_atoms_bring_their_species_and_come_back_in_their_own_order(model, frames):
    assert sorted(model.species_) == ["H", "H", "H", "N"]
    assert_allclose(model.forces(frames[50:]), [a.get_forces() for a in frames[50:]], atol=0.03)
    assert_allclose(model.predict(frames[55]), frames[55].get_potential_energy(), atol=0.003)


def test_a_simulation_keeps_its_energy_and_an_optimiser_finds_the_minimum(model, frames):
    atoms = frames[0].copy()
    atoms.calc, energies = model.calculator(), []
    simulation = VelocityVerlet(atoms, 0.2 * units.fs)
    simulation.attach(lambda: energies.append(atoms.get_total_energy()))
    simulation.run(60)
    assert np.ptp(energies) < 0.02 * atoms.get_kinetic_energy() + 1e-3
    BFGS(atoms, logfile=None).run(0.005)
    assert abs(computed(atoms.copy()).get_forces()).max() < 0.03


def test_a_simulated_frame_can_be_written(model, frames, tmp_path):
    atoms = frames[0].copy()
    atoms.calc = model.calculator()
    forces = atoms.get_forces()
    for name in ("run.xyz", "run.traj"):
        io.write(tmp_path / name, atoms)
        assert_allclose(io.read(tmp_path / name).get_forces(), forces, atol=1e-7)


def test_the_calculator_says_once_when_the_atoms_leave_the_training(model, frames):
    atoms = frames[0].copy()
    atoms.calc = model.calculator()
    atoms.get_forces()
    assert atoms.calc.results["in_range"]
    with pytest.warns(UserWarning, match="left what the training frames cover") as caught:  # noqa: PT031
        for _ in range(2):
            atoms.positions[0] += 1
            atoms.get_forces()
    assert (len(caught), atoms.calc.n_out_of_range) == (1, 2)


@pytest.mark.filterwarnings("ignore:The energy does not fit")
def test_a_model_in_other_units_is_converted_or_refused(frames):
    ordered = [computed(a[np.argsort(a.numbers)]) for a in frames]
    positions = np.array([a.positions for a in ordered]) / units.Bohr
    forces = np.array([a.get_forces() for a in ordered]) * units.Bohr / (units.kJ / units.mol)
    model = EquivariantPotential([1, 1, 1, 7], n_centres=100).fit(positions, forces=forces)
    with pytest.raises(InputError, match="Name its units"):
        model.calculator()
    calculator = model.calculator(length_unit="Bohr", energy_unit="kJ/mol")
    assert_allclose(calculator.get_forces(frames[3]), frames[3].get_forces(), atol=0.02)
    with pytest.warns(UserWarning, match="lengths are taken as ångström"):
        model.predict(frames[3])
    with pytest.raises(InputError, match="this model's lengths are not"):
        model.set_params(n_centres=0).fit(100 * positions, forces=forces).predict(frames[3])
    again = pickle.loads(pickle.dumps(calculator))
    assert_allclose(again.get_forces(frames[4]), frames[4].get_forces(), atol=0.02)


def test_names_and_units_of_the_file_are_followed(frames):
    renamed = [atoms.copy() for atoms in frames]
    for new, old in zip(renamed, frames, strict=True):
        new.info |= {"REF_energy": old.get_potential_energy() / units.Ha, "energy_unit": "Hartree"}
        new.arrays["REF_forces"] = old.get_forces() / units.Ha
    lone = Atoms("H", info={"config_type": "IsolatedAtom", "REF_energy": -0.5})
    expected = quickly(frames).predict(frames[:3])
    assert_allclose(quickly(iter([lone, *renamed])).predict(iter(frames[:3])), expected, atol=1e-4)
    renamed[0].info["other_energy"] = 0.0
    with pytest.raises(InputError, match="Name the energy"):
        quickly(renamed)
    assert_allclose(quickly(renamed, "REF_energy").predict(frames[:3]), expected, atol=1e-4)


def test_a_periodic_cell_is_refused_unless_it_is_a_box_of_vacuum(model, frames):
    atoms = frames[0].copy()
    atoms.cell, atoms.pbc = [20, 20, 20], True
    assert model.predict(atoms) == model.predict(frames[0])
    cut = atoms.copy()
    cut.translate(-cut.get_center_of_mass())
    cut.wrap()
    atoms.cell = [20, 20, 5]
    for periodic in (atoms, cut):
        with pytest.raises(InputError, match="periodic"):
            model.calculator().get_forces(periodic)


def test_mistakes_are_named(model, frames):
    with pytest.raises(InputError, match="Frame 1 holds H2O"):
        model.predict([frames[0], molecule("H2O")])
    with pytest.raises(InputError, match="no energies and no forces"):
        quickly([atoms.copy() for atoms in frames])
    with pytest.raises(InputError, match="Frame 60 has no 'energy'"):
        quickly([*frames, frames[0].copy()])


@pytest.mark.parametrize("name", ["md.xyz", "md.traj"])
def test_from_a_file_to_predictions_that_say_where_they_stop(frames, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    io.write(name, frames)
    done = CliRunner().invoke(main, f"potential {name} --n-centres 60 --out out --json --quiet")
    assert json.loads(done.stdout)["verdict"]["status"] == "approximate"
    assert "eV/angstrom" in Path("out/report.html").read_text("utf-8")
    io.write("new.xyz", [frames[1], Atoms("NH3", 2 * frames[1].positions)])
    done = CliRunner().invoke(main, "apply out new.xyz --out new.csv")
    assert "1 of 2 frames lie outside" in done.stderr
    table = pd.read_csv("new.csv")
    assert list(table.in_range) == [1] * 4 + [0] * 4
    expected = symlift.load("out/model.npz").forces(frames[1])[0]
    assert_allclose(table.filter(like="force")[:4], expected, atol=1e-5)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read_and_a_gap_loses_no_frames(frames, encoding, tmp_path):
    io.write(path := tmp_path / "md.xyz", frames[:2])
    text = path.read_text()
    path.write_text(text + "\n", encoding, newline="\r\n")
    assert_allclose(read_molecules(path)[1].get_forces(), frames[1].get_forces(), atol=1e-7)
    path.write_text(text + "\n" + text)
    with pytest.raises(InputError, match="blank or stray line"):
        read_molecules(path)
