"""The description of exactly known algebras, against direct calculation."""

from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import ortho_group

from symlift._groups.lie import structure
from symlift._groups.lie.names import algebra_name
from symlift._symmetry.continuous.eigenproblem.whitening import homogeneous


def so(p, q=0):
    pairs = combinations(np.eye(p + q), 2)
    return np.diag([1] * p + [-1] * q) @ [np.outer(a, b) - np.outer(b, a) for a, b in pairs]


def gl(n):
    return np.eye(n * n).reshape(-1, n, n)


def sl(n):
    return gl(n) - np.trace(gl(n), axis1=1, axis2=2)[:, None, None] * np.eye(n) / n


def su(n):
    parts = sl(n) - sl(n).mT, sl(n) + sl(n).mT
    return np.concatenate([np.kron(np.eye(2), parts[0]), np.kron(so(2), parts[1])])


def direct_sum(first, second):
    return np.array(
        [block_diag(a, 0 * second[0]) for a in first]
        + [block_diag(0 * first[0], b) for b in second]
    )


KNOWN = {
    "so(2)": so(2),
    "so(1,1)": so(1, 1),
    "so(4)": so(4),
    "so(3,1)": so(3, 1),
    "so(5,2)": so(5, 2),
    "sl(3)": sl(3),
    "sl(2) ⊕ R": gl(2),
    "su(2)": su(2),
    "su(3)": su(3),
    "so(3) ⊕ so(2)": direct_sum(so(3), so(2)),
    "so(3) ⊕ so(3)": direct_sum(so(3), so(3)),
}


@pytest.mark.parametrize("name", KNOWN)
def test_names_survive_a_rotation_and_noise(name, rng):
    unit = structure.orthonormal(KNOWN[name], 1e-9)
    view = ortho_group.rvs(unit.shape[1], random_state=rng)
    seen = structure.orthonormal(view @ unit @ view.T + rng.normal(0, 0.002, unit.shape))
    assert algebra_name(homogeneous(seen, 0), 0.04) == name


def test_rigid_motions_are_named():
    fields = np.concatenate([homogeneous(so(3), 0), homogeneous(np.zeros((3, 3, 3)), np.eye(3))])
    assert algebra_name(structure.orthonormal(fields), 0.04) == "se(3)"


def test_an_unfamiliar_algebra_has_no_name():
    assert algebra_name(homogeneous(gl(3)[[1, 2, 5]], 0), 0.04) is None


@pytest.mark.parametrize("algebra", [so(3, 1), gl(3), gl(3)[[0, 1, 2, 4, 5]]])
def test_killing_form_is_the_trace_of_adjoints(algebra):
    unit = structure.orthonormal(algebra)
    c = structure.structure_constants(unit)
    assert np.allclose(structure.killing_form(unit), np.einsum("aij,bji->ab", c, c))


def test_closure_error_sees_a_missing_generator():
    assert structure.closure_error(structure.orthonormal(so(3))) < 1e-12
    assert structure.closure_error(structure.orthonormal(so(3)[:2])) > 0.5


def test_sparse_basis_undoes_mixing(rng):
    mixed = np.tensordot(rng.standard_normal((6, 6)), so(4), 1)
    assert np.allclose(structure.sparse_basis(mixed, np.ones((4, 4))), so(4))
