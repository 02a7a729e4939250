"""Whole fits: learning, the fitted model, checkpoints, NaN and two processes."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.fft import dct, idct
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import symlift
from symlift import InputError, NeuralSettings, SymmetryLift, datasets, metrics
from symlift._core.archive import read_archive, write_archive
from symlift._lifting.neural import rehearsal, training
from symlift._lifting.neural.rehearsal import _agree as agree
from symlift._lifting.neural.trainer import Trainer
from symlift._lifting.neural.training import train
from symlift._report.lifts.training import loss_curves, snapshots
from symlift.nn.lifting import FittedLift

HERE = Path(__file__).parent
# Built without a random generator, so that the committed checkpoint always belongs to it.
ROWS = (np.arange(400 * 4).reshape(400, 4) ** 2 % 101).astype(np.float32)
TINY = {"max_iter": 60, "batch_size": 8, "channels": 1}


def fit(data, mixing="orthogonal", **settings):
    neural = NeuralSettings(**settings)
    model = SymmetryLift(data.shape, mixing, solver="neural", neural=neural, random_state=0)
    return model.fit(data.X)


def run(X=ROWS, shape=(4,), *, seed=0, device="cpu", linear=False, verbose=False, **settings):
    return train(
        X,
        shape,
        settings=NeuralSettings(**TINY | settings),
        start=None,
        periodic=None,
        linear=linear,
        device=device,
        seed=seed,
        verbose=verbose,
    )


def at_step(monkeypatch, when, action):
    step = Trainer.step

    def watched(trainer, number):
        if number == when:
            action(trainer)
        return step(trainer, number)

    monkeypatch.setattr(Trainer, "step", watched)


@pytest.fixture(scope="module")
def bumps():
    return datasets.mix(datasets.make_bumps(20_000, 7, random_state=0), "rotation", 0)


@pytest.fixture(scope="module")
def model(bumps):
    return fit(bumps, max_iter=400)


@pytest.fixture(scope="module")
def unbroken():
    return run()


def test_a_cold_start_learns_the_hidden_line(model, bumps):
    assert metrics.generator_score(model.generators_, bumps.mixing, (7,), False) > 0.97
    assert metrics.signal_score(model.transform(bumps.X[:500]), bumps.hidden[:500], False) > 0.98
    assert_allclose(model.components_ @ model.components_.T, np.eye(7), atol=1e-10)
    assert model.verdict_.status in ("found", "approximate")
    assert np.linalg.cond(model.history_["snapshots"][0]) > 30  # it did start from nothing


def test_a_warm_start_with_the_linear_map_keeps_a_distorted_ring():
    data = datasets.mix(datasets.make_ising(10_000, 11, random_state=0), "distortion", 0)
    model = fit(data, "linear", start="warm", max_iter=100)
    assert model.periodic_ == (True,)
    assert metrics.generator_score(model.generators_, data.mixing, (11,), True) > 0.98
    first, *_, last = model.history_["snapshots"]
    assert np.abs(first - last).max() > 1e-3


def test_history_is_saved_and_drawn(model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = symlift.load(tmp_path / "model.npz")
    assert_equal(loaded.history_, model.history_)
    steps, loss = loss_curves(loaded).axes[0].lines[0].get_data()
    assert_array_equal(steps, np.arange(25, 401, 25))
    assert_array_equal(loss, model.history_["loss"])
    final = snapshots(loaded).axes[-1].images[0].get_array()
    assert_array_equal(np.abs(final).argmax(1), np.arange(7))


def test_a_model_without_history_is_not_drawn():
    with pytest.raises(InputError, match="solver='neural'"):
        loss_curves(SymmetryLift())


def test_a_fitted_lift_feeds_a_cnn(model, bumps):
    x = torch.tensor(bumps.X[:5])
    images = FittedLift(model)(x)
    assert_allclose(images, model.transform(bumps.X[:5])[:, None], atol=1e-5)
    for trainable in (False, True):
        network = torch.nn.Sequential(
            FittedLift(model, trainable=trainable), torch.nn.Conv1d(1, 2, 3)
        )
        network(x).sum().backward()
        assert (network[0].weight.grad is not None) == trainable
    with pytest.raises(InputError, match="fitted on 7 features"):
        FittedLift(model)(x[:, :6])
    with pytest.raises(NotFittedError):
        FittedLift(SymmetryLift())


def test_too_short_a_fit_warns(bumps):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        fit(bumps, max_iter=25, batch_size=8, coarse_to_fine=False)


@pytest.mark.parametrize("shape", [(2, 2), (1, 4)])
def test_other_lattices_and_the_papers_recipe_give_an_invertible_lift(shape):
    switches = dict.fromkeys(["coarse_to_fine", "shared_marginals", "damped_critics"], False)
    trained = run(shape=shape, linear=True, max_iter=3, **switches)
    assert np.linalg.cond(trained.components) < 101
    assert np.linalg.norm(trained.components) == pytest.approx(2)
    assert not trained.converged


def test_units_and_offsets_do_not_matter(unbroken):
    assert_allclose(run(ROWS * 2.0**-70).components, unbroken.components, atol=1e-4)
    assert_allclose(run(ROWS + 4096).components, unbroken.components, atol=1e-4)


def test_training_leaves_the_process_alone(capsys):
    state = torch.get_rng_state()
    with torch.no_grad():
        run(max_iter=2)
    assert torch.equal(torch.get_rng_state(), state)
    assert capsys.readouterr() == ("", "")


def test_an_interrupted_run_resumes_exactly(unbroken, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    path = tmp_path / "run.npz"
    at_step(monkeypatch, 37, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=path)
    monkeypatch.undo()
    at_step(monkeypatch, 24, lambda _: pytest.fail("repeated a saved step"))
    resumed = run(checkpoint=path)
    assert_array_equal(resumed.components, unbroken.components)
    assert_equal(resumed.history, unbroken.history)


def test_the_file_that_a_kill_would_leave_resumes_exactly(unbroken, tmp_path, monkeypatch):
    path, left = tmp_path / "run.npz", tmp_path / "left.npz"
    at_step(monkeypatch, 55, lambda _: shutil.copy(path, left))
    run(checkpoint=path, checkpoint_seconds=0)
    monkeypatch.undo()
    assert read_archive(left)[1]["step"] == 50
    assert_array_equal(run(checkpoint=left).components, unbroken.components)


@pytest.fixture
def rehearsals(monkeypatch):
    """Makes rehearsals brief and never good enough, and collects them as they end."""
    ended, settings, finish = [], training.for_rehearsal, rehearsal.Run.finish

    def collect(run, *args):
        finished = finish(run, *args)
        if "Rehearsing" in args:
            ended.append(run)
        return finished

    monkeypatch.setattr(training, "for_rehearsal", lambda *a: replace(settings(*a), max_iter=25))
    monkeypatch.setattr(rehearsal, "_SEAMLESS", -1)
    monkeypatch.setattr(rehearsal, "_agree", lambda *_: False)
    monkeypatch.setattr(rehearsal.Run, "finish", collect)
    return ended


def test_training_starts_from_the_rehearsal_with_the_least_loss(rehearsals):
    trained = run(rehearsals=3, max_iter=2)
    losses = [rehearsal._final_losses(each.trainer)[0] for each in rehearsals]
    assert len(set(losses)) == 3
    left, _, right = np.linalg.svd(rehearsals[np.argmin(losses)].matrix(np.inf))
    assert_allclose(trained.history["snapshots"][0], left @ right, atol=1e-3)


def test_a_coarse_line_of_a_band_pass_signal_keeps_the_order_of_its_waves():
    pulses = datasets.make_pulses(20_000, random_state=0)
    mean, axes, variances = training._principal_axes(pulses)
    waves = dct(np.eye(63), axis=0, norm="ortho")[:21] @ axes[:, :21]
    assert abs(waves[:, 0]).argmax() > 3  # the strongest wave is not the slowest
    data = torch.tensor((pulses - mean) @ axes[:, :21], dtype=torch.float32)
    spectrum, rng = torch.tensor(variances[:21].copy()).float(), torch.Generator().manual_seed(0)
    line, sites = rehearsal.coarse_line(data, spectrum, rng), idct(waves, axis=0, norm="ortho")
    assert max(abs(np.vdot(each, sites)) for each in (line, line[::-1])) > 0.9 * 21


def test_a_seamless_rehearsal_is_the_last(rehearsals, monkeypatch):
    monkeypatch.setattr(rehearsal, "_SEAMLESS", np.inf)
    run(rehearsals=3, max_iter=2)
    assert len(rehearsals) == 1


def test_rehearsals_end_when_the_best_lift_is_found_twice(rehearsals, monkeypatch):
    lift = np.linalg.qr(np.random.default_rng(0).standard_normal((20, 20))).Q
    assert agree(lift, -2 * lift[::-1])
    assert not agree(lift, lift[[1, 0, *range(2, 20)]])
    monkeypatch.setattr(rehearsal, "_agree", lambda *_: True)
    run(rehearsals=3, max_iter=2)
    assert len(rehearsals) == 2


def test_a_resumed_run_repeats_no_finished_rehearsal(rehearsals, tmp_path, monkeypatch):
    def interrupt(_):
        if len(rehearsals) == 2:
            raise KeyboardInterrupt

    options = {"rehearsals": 3, "max_iter": 2, "checkpoint": tmp_path / "run.npz"}
    with monkeypatch.context() as patch:
        at_step(patch, 5, interrupt)
        with pytest.raises(KeyboardInterrupt):
            run(**options)
    resumed, again = run(**options), run(**options)
    assert len(rehearsals) == 3
    assert_array_equal(resumed.components, run(rehearsals=3, max_iter=2).components)
    assert_array_equal(resumed.components, again.components)


def test_a_version_1_checkpoint_resumes(tmp_path):
    trained = run(checkpoint=shutil.copy(HERE / "checkpoint-v1.npz", tmp_path))
    with np.load(HERE / "checkpoint-v1.npz") as saved:
        assert_array_equal(trained.history["loss"][:2], saved["history/loss"])
        assert_allclose(trained.history["snapshots"][-1], saved["history/snapshots"][-1], atol=0.2)
    assert trained.history["step"].tolist() == [25, 50, 60]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"seed": 1}, "random_state"), ({"X": ROWS[::-1]}, "data"), ({"max_iter": 70}, "max_iter")],
)
def test_another_runs_checkpoint_is_refused_and_kept(change, cause, tmp_path):
    path = Path(shutil.copy(HERE / "checkpoint-v1.npz", tmp_path))
    with pytest.raises(InputError, match=rf"different {cause}\."):
        run(checkpoint=path, **change)
    assert path.read_bytes() == (HERE / "checkpoint-v1.npz").read_bytes()


def test_other_files_are_not_taken_for_checkpoints(tmp_path):
    write_archive(tmp_path / "model.npz", "SymmetryLift", {}, {})
    (tmp_path / "notes.txt").write_text("keep me")
    for name, cause in [
        ("model.npz", "holds a SymmetryLift"),
        ("notes.txt", "not a"),
        ("", "folder"),
    ]:
        with pytest.raises(InputError, match=cause):
            run(checkpoint=tmp_path / name)
    assert (tmp_path / "notes.txt").read_text() == "keep me"


def test_a_nan_loss_keeps_the_last_good_state(unbroken, tmp_path, monkeypatch):
    at_step(monkeypatch, 30, lambda trainer: trainer.data.fill_(torch.nan))
    stopped = run(checkpoint=tmp_path / "run.npz")
    assert not stopped.converged
    assert "no longer finite after step 25" in stopped.message
    assert_array_equal(stopped.history["loss"], unbroken.history["loss"][:1])
    assert_allclose(stopped.components @ stopped.components.T, np.eye(4), atol=1e-10)
    monkeypatch.undo()
    assert_array_equal(run(checkpoint=tmp_path / "run.npz").components, unbroken.components)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "gpu"}, "device must be"),
        ({"device": "cuda:99"}, "needs CUDA device 99"),
        ({"shape": (5,)}, "one feature for each site"),
        ({"X": np.ones((9, 4))}, "some feature varies"),
        ({"X": np.ones((2, 1025)), "shape": (1025,)}, "up to 1024 features"),
        ({"batch_size": 10**9}, "Lower batch_size"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        run(**options)


def test_two_processes_under_torchrun_learn_one_model(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*torchrun, *local, HERE / "two_processes.py"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=500)
    first, second = (dict(np.load(tmp_path / f"rank{rank}.npz")) for rank in (0, 1))
    assert_equal(first, second)
    assert first["score"] > 0.95
    assert "different jobs" in first["refusal"].item()
    assert read_archive(tmp_path / "run.npz")[1]["run"]["number of processes"] == 2
