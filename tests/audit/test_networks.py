"""The audit of PyTorch modules: precision, and the submodule that is blamed."""

import threading
import warnings

import numpy as np
import pytest

from symlift import audit

torch = pytest.importorskip("torch")
nn = torch.nn

X = np.random.default_rng(0).normal(size=(64, 5, 3))
OPTIONS = {"positions": [(0, 1, 2)], "output": {"energy": "scalar", "forces": "vector"}}


class Block(nn.Module):
    """Scalars ``(n, particles, 8)`` and vectors ``(n, particles, 3, 8)`` update each other."""

    def __init__(self):
        super().__init__()
        self.mix, self.norm = nn.Linear(8, 8, bias=False), nn.Identity()
        self.gate = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 8), nn.SiLU())

    def forward(self, s, v):
        v = self.norm(self.mix(v))
        s = s + self.gate(s + (v**2).sum(2))
        return s, v * s[:, :, None]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.radial = nn.Sequential(nn.Linear(1, 8), nn.Tanh())
        self.blocks = nn.ModuleList(Block() for _ in range(3))
        self.energy, self.force = nn.Linear(8, 1), nn.Linear(8, 1, bias=False)

    def forward(self, x):
        r = x[:, :, None] - x[:, None]
        weights = self.radial(0.2 * (r**2).sum(-1, keepdim=True))
        s, v = weights.mean(2), (r[..., None] * weights[:, :, :, None]).mean(2)
        for block in self.blocks:
            s, v = block(s, v)
        return {"energy": self.energy(s).sum((1, 2)), "forces": self.force(v)[..., 0]}


def blamed(net, **options):
    return {(v.symmetry, v.step) for v in audit(net, X, **(options or OPTIONS)).violations}


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_rounding_is_no_violation_and_hides_no_fault(dtype):
    net = Net().to(getattr(torch, dtype))
    report = audit(net, X, **OPTIONS)
    assert report.passed
    assert ("dtype cannot resolve" in str(report)) == dtype.endswith("16")
    net.blocks[1].mix = nn.Linear(8, 8, dtype=getattr(torch, dtype))
    assert blamed(net) == {(s, "blocks.1.mix (Linear)") for s in ("rotation", "reflection")}


def test_the_first_of_two_faults_is_named():
    net = Net()
    net.blocks[1].norm, net.blocks[2].norm = nn.LayerNorm([3, 8]), nn.ReLU()
    (violation, _) = audit(net, X, **OPTIONS, symmetries="rotation").violations
    assert violation.step == "blocks.1.norm (LayerNorm)"
    assert "lengths" in violation.remedy


def test_a_fault_between_submodules_falls_on_their_parent():
    class Clipped(Block):
        def forward(self, s, v):
            return super().forward(s, v.clamp(-0.1, 0.1))

    net = Net()
    net.blocks[1] = Clipped()
    assert blamed(net) == {("rotation", "blocks.1 (Clipped)")}


def test_damage_that_is_repaired_is_not_blamed():
    there, back = nn.Linear(3, 3, bias=False), nn.Linear(3, 3, bias=False)
    back.weight.data = there.weight.data.inverse()
    net = nn.Sequential(there, back, nn.Tanh())
    assert blamed(net, output="vector") == {("rotation", "2 (Tanh)")}


@pytest.mark.parametrize("n_particles", [3, 5])
def test_a_bias_is_found_on_vectors_that_sum_to_zero(n_particles):
    net = nn.Sequential(nn.Unflatten(2, (3, 1)), nn.Linear(1, 1), nn.Tanh())
    centred = X[:, :n_particles] - X[:, :n_particles].mean(1, keepdims=True)
    (violation,) = audit(net, centred, output="vector", symmetries="rotation").violations
    assert violation.step == "1 (Linear)"


def test_a_layer_that_tells_particles_apart_is_named():
    net = nn.Sequential(nn.Identity(), nn.Conv1d(5, 5, 1, bias=False), nn.Identity())
    assert blamed(net, output="vector") == {("relabelling", "1 (Conv1d)")}


def test_derived_weights_can_be_copied():
    net = Net()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        nn.utils.weight_norm(net.blocks[0].mix)
    nn.utils.parametrizations.weight_norm(net.blocks[1].mix)
    assert blamed(net) == set()


def test_a_module_that_cannot_be_copied_is_left_as_it_was():
    net = Net()
    net.lock, net.blocks[1].mix = threading.Lock(), nn.Linear(8, 8)
    net.radial.eval()
    modes = [part.training for part in net.modules()]
    assert ("rotation", "blocks.1.mix (Linear)") in blamed(net)
    assert [part.training for part in net.modules()] == modes
    assert not any(part._forward_hooks or part._forward_pre_hooks for part in net.modules())


def test_a_constant_output_passes_with_a_caveat():
    net = Net()
    nn.init.zeros_(net.force.weight)
    (note,) = audit(net, X, **OPTIONS).notes
    assert "'forces' is the same for every sample" in note


def test_a_faint_violation_in_single_precision_may_be_rounding():
    def tilted(x):
        return x + 1e-3 * abs(x)

    for dtype, doubtful in [(np.float32, True), (np.float64, False)]:
        report = audit(tilted, X.astype(dtype), output="vector", symmetries="rotation")
        assert not report.passed
        assert ("may be rounding" in str(report)) == doubtful


def test_unlike_particles_are_suggested_only_if_no_species_were_given():
    net = nn.Conv1d(5, 5, 1, bias=False)
    assert "give their species" in str(audit(net, X, output="vector"))
    assert "give their species" not in str(audit(net, X, output="vector", species=list("aabbb")))


def test_forces_by_differentiation_in_any_grad_mode():
    class Potential(Net):
        def forward(self, x):
            return -torch.autograd.grad(super().forward(x)["energy"].sum(), x)[0]

    net = Potential()
    with torch.inference_mode():
        assert blamed(net, positions=[(0, 1, 2)], output="vector") == set()


def test_a_function_of_tensors_gets_tensors_of_their_dtype():
    def squares(x):
        return x.square().sum(dim=(1, 2)).float()

    assert audit(squares, torch.tensor(X, dtype=torch.bfloat16)).passed
