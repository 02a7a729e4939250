"""What an estimator needs in order to be saved."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive.codec import Arrays, State
from symlift._core.archive.container import write_archive
from symlift._core.files import PathLike


class Storable:
    """Gives an estimator ``save``; ``symlift.load`` is the way back."""

    get_params: Callable[..., dict[str, Any]]

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one ``.npz`` file, atomically and without pickle."""
        kind = next(cls for cls in type(self).__mro__ if Storable in cls.__bases__)
        state, arrays = self._export()
        if units := getattr(self, "units_in_", None):
            state["units_in"] = units
        write_archive(path, kind.__name__, state, arrays)

    def _export(self) -> tuple[State, Arrays]:
        """Everything needed to rebuild the fitted model: JSON values, and numeric arrays."""
        raise NotImplementedError

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        """The inverse of ``_export``."""
        raise NotImplementedError

    def _export_setup(self, **plain: Any) -> State:
        """The options and column names. ``plain`` replaces options that JSON cannot hold."""
        check_is_fitted(self)
        parameters = self.get_params(deep=False) | plain
        if not isinstance(parameters.get("random_state", 0), Integral):
            parameters["random_state"] = None
        return {"parameters": parameters, "feature_names": getattr(self, "feature_names_in_", None)}

    @classmethod
    def _restore_setup(cls, state: State, n_features: int) -> Self:
        """The inverse of ``_export_setup``."""
        model: Any = cls(**state["parameters"])
        if missing := model.get_params(deep=False).keys() - state["parameters"].keys():
            raise KeyError(min(missing))
        model.n_features_in_ = n_features
        if state["feature_names"] is not None:
            model.feature_names_in_ = np.array(state["feature_names"], object).reshape(n_features)
        return model
