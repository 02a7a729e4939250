"""Every estimator of tables reads its rows through the one way in."""

import numpy as np
import pandas as pd
import pint
import polars
import pyarrow
import pytest
import scipy.sparse
import xarray
from numpy.testing import assert_allclose

import symlift
from symlift import InputError

pytestmark = pytest.mark.filterwarnings("ignore")

Quantity = pint.get_application_registry().Quantity
FIELD = symlift.datasets.make_gaussian_field(400, (4,), random_state=0).reshape(400, -1)
X = pd.DataFrame(10 + FIELD.astype(float), columns=list("abcd"))
METRES = dict.fromkeys(X, "m")
CASES = {
    "SymmetryLift": ({"mixing": "permutation"}, None),
    "UnitsRegressor": ({"units": METRES, "target_units": "m", "hidden_constants": 0}, X.a**2 / X.b),
    "CovariantScaler": ({"units": METRES}, None),
    "EquivariantRegressor": (
        {"inputs": ["vector"] * 2, "output": "scalar", "dim": 2, "max_iter": 0}
        | {"units": ["m", "m"], "target_units": "m^2"},
        X.a * X.c + X.b * X.d,
    ),
}


@pytest.fixture(scope="module", params=CASES)
def fitted(request):
    settings, y = CASES[request.param]
    n = len(X) if y is None else 40
    model = getattr(symlift, request.param)(**settings)
    model.fit(polars.from_pandas(X[:n]), None if y is None else pyarrow.array(y[:n]))
    return model, model.transform if y is None else model.predict


def test_containers_give_the_result_of_a_plain_array(fitted):
    rows, evaluate = X[:5], fitted[1]
    turned = rows[list("dcab")]
    labelled = xarray.DataArray(turned.to_numpy(), dims=("t", "ch"), coords={"ch": list(turned)})
    sparse = scipy.sparse.csr_array(rows.to_numpy())
    for given in (pyarrow.table(turned), polars.from_pandas(turned), labelled, sparse):
        assert_allclose(evaluate(given), evaluate(rows.to_numpy()))


def test_a_masked_cell_is_never_used(fitted):
    rows = X[:5].to_numpy(copy=True)
    rows[2, 1] = 9999
    try:
        result = fitted[1](np.ma.masked_equal(rows, 9999))
    except InputError:
        return
    assert np.isnan(result[2]).any()


def test_quantities_are_converted_by_a_model_with_units(fitted):
    model, evaluate = fitted
    given = Quantity(100 * X[:5].to_numpy(), "cm")
    if hasattr(model, "units"):
        assert_allclose(evaluate(given), evaluate(X[:5]))
    else:
        with pytest.raises(InputError, match="fitted on plain numbers"):
            evaluate(given)
