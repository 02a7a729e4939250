"""The peers of the coordinate models. They need: pip install e3nn sgdml mace-torch"""

import time

import numpy as np
import torch

_CARTESIAN = {"scalar": "0e", "pseudoscalar": "0o", "vector": "1o", "pseudovector": "1e"}


def _to_irreps(kinds):
    """The irreducible representations of columns of these kinds, and the change of basis."""
    from e3nn import io, o3

    irreps, blocks = o3.Irreps(), []
    for kind in kinds:
        if kind == "tensor":
            tensor = io.CartesianTensor("ij")
            irreps += o3.Irreps(tensor)
            blocks.append(tensor.reduced_tensor_products().change_of_basis.reshape(9, 9).T)
        else:
            irreps += o3.Irreps(_CARTESIAN[kind])
            blocks.append(torch.eye(irreps[-1].dim))
    return irreps, torch.block_diag(*blocks).float()


class GatedNetwork(torch.nn.Module):
    """An e3nn network: three gated layers, each a tensor product with the inputs, up to l = 2."""

    def __init__(self, inputs, outputs):
        from e3nn import nn, o3, set_optimization_defaults

        super().__init__()
        set_optimization_defaults(jit_script_fx=False)  # compiling would use up its time
        (given, self.into), (wanted, self.out_of) = (
            _to_irreps(["scalar", *inputs]),
            _to_irreps(outputs),
        )
        mixed, before = given.regroup(), given
        silu, gated = torch.nn.functional.silu, "6x1o + 3x1e + 2x2e"
        self.mix, self.layers = o3.Linear(given, mixed), torch.nn.ModuleList()
        for _ in range(3):
            gate = nn.Gate("24x0e", [silu], "11x0e", [torch.sigmoid], gated)
            product = o3.FullyConnectedTensorProduct(before, mixed, gate.irreps_in)
            skip = o3.Linear(before, gate.irreps_in, biases=True)
            self.layers.append(torch.nn.ModuleList([product, skip, gate]))
            before = gate.irreps_out
        self.last = o3.Linear(before, wanted, biases=True)

    def forward(self, x):
        hidden = torch.cat([torch.ones(len(x), 1), x], 1) @ self.into
        mixed = self.mix(hidden)
        for product, skip, gate in self.layers:
            hidden = gate(product(hidden, mixed) + skip(hidden))
        return self.last(hidden) @ self.out_of.T


def train_e3nn(inputs, outputs, X, y, seconds):
    """Train by Adam for this much CPU time, and return a function that predicts."""
    torch.manual_seed(0)
    network, sizes = GatedNetwork(inputs, outputs), (X.std(), y.std())
    X, y = (torch.tensor(part / size).float() for part, size in zip((X, y), sizes, strict=True))
    optimiser, start = torch.optim.Adam(network.parameters()), time.process_time()
    while (used := (time.process_time() - start) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = 0.03 * (1 + np.cos(np.pi * used)) / 2
        rows = torch.randint(len(X), (128,))
        optimiser.zero_grad()
        (network(X[rows]) - y[rows].reshape(128, -1)).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
    network.requires_grad_(False)
    return lambda new: sizes[1] * network(torch.tensor(new / sizes[0]).float()).double().numpy()


def train_sgdml(numbers, positions, energy, forces, width):
    """Train sGDML on every frame, and return a function that gives energies and forces."""
    from sgdml.predict import GDMLPredict
    from sgdml.train import GDMLTrain

    vars(np).setdefault("in1d", np.isin)  # sGDML 1.0.3 calls it, and NumPy 2.4 has dropped it
    data = {
        "z": np.unique(numbers, return_inverse=True)[1] + 1,
        "R": positions,
        "E": energy,
        "F": forces,
    }
    data |= {"name": np.array("frames"), "theory": np.array("unknown")}
    trainer = GDMLTrain(max_processes=1)
    task = trainer.create_task(data, len(energy) - 2, data, 2, sig=width, callback=_silent)
    model = GDMLPredict(trainer.train(task, callback=_silent), max_processes=1)
    return lambda new: model.predict(new.reshape(len(new), -1))


def train_mace(numbers, positions, energy, forces, seconds):
    """Train a small MACE by Adam for ``seconds`` of CPU, not counting its construction."""
    from ase import Atoms
    from mace import data, modules, tools  # before e3nn, whose tables it lets PyTorch load
    from mace.tools.torch_geometric import Batch

    table, cut_off = tools.get_atomic_number_table_from_zs(numbers.tolist()), 5.0
    mean, scale = energy.mean(), forces.std()

    def graph(frame):
        configuration = data.config_from_atoms(Atoms(numbers, frame))
        return data.AtomicData.from_config(configuration, z_table=table, cutoff=cut_off)

    graphs, irreps = list(map(graph, positions)), modules.blocks.o3.Irreps
    torch.manual_seed(0)
    model = modules.MACE(
        r_max=cut_off,
        num_bessel=8,
        num_polynomial_cutoff=5,
        max_ell=2,
        interaction_cls=modules.RealAgnosticResidualInteractionBlock,
        interaction_cls_first=modules.RealAgnosticInteractionBlock,
        num_interactions=2,
        num_elements=len(table),
        hidden_irreps=irreps("32x0e + 32x1o"),
        MLP_irreps=irreps("16x0e"),
        atomic_energies=np.zeros(len(table)),
        avg_num_neighbors=graphs[0].edge_index.shape[1] / len(numbers),
        atomic_numbers=table.zs,
        correlation=3,
        gate=torch.nn.functional.silu,
    )
    optimiser = torch.optim.Adam(model.parameters(), amsgrad=True)
    goals = [torch.tensor(y / scale).float() for y in (energy - mean, forces)]
    rng, start = np.random.default_rng(0), time.process_time()
    while (spent := (time.process_time() - start) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = 0.01 * min(1, 2 * (1 - spent))
        rows = rng.choice(len(graphs), 5, replace=False)
        out = model(Batch.from_data_list([graphs[i] for i in rows]).to_dict(), training=True)
        loss = (out["forces"] - goals[1][rows].flatten(0, 1)).square().mean()
        loss = loss + ((out["energy"] - goals[0][rows]) / len(numbers)).square().mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimiser.step()

    def predict(new):
        batches = (list(map(graph, new[i : i + 25])) for i in range(0, len(new), 25))
        outs = (model(Batch.from_data_list(batch).to_dict()) for batch in batches)
        energies, pulls = zip(
            *((o["energy"].detach(), o["forces"].detach()) for o in outs), strict=True
        )
        return mean + scale * torch.cat(energies).double().numpy(), scale * torch.cat(pulls).numpy()

    return predict


def _silent(*_, **__):
    pass
