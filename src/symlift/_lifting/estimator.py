"""The ``SymmetryLift`` estimator."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from symlift._arrays.inputs.recording import as_recording
from symlift._arrays.moments.blocks import Samples
from symlift._arrays.moments.channels import explained
from symlift._arrays.validation import check_input_features, check_samples, check_steps, forget
from symlift._core.archive import Arrays, State, Storable, decode, encode
from symlift._core.data.streaming import apply_rows, stream_rows
from symlift._core.errors import NoSymmetryWarning
from symlift._core.random import Seed, generator
from symlift._core.threads import idle_cores
from symlift._domains import translations
from symlift._groups.group import Group, trivial_group
from symlift._lifting import validation
from symlift._lifting.group_domain import GroupLift, lift_onto_group
from symlift._lifting.lifts import Lift, LinearLift, PermutationLift
from symlift._lifting.neural.settings import NeuralSettings
from symlift._lifting.selection import search
from symlift._lifting.trained import train_neural


class RunnerUp(NamedTuple):
    """The best lattice that a :class:`SymmetryLift` did not choose.

    Attributes
    ----------
    shape, periodic : tuple
        Its axes, and which of them close.
    misfit_ratio : float
        How many times worse it fits than the chosen one.
    """

    shape: tuple[int, ...]
    periodic: tuple[bool, ...]
    misfit_ratio: float


class SymmetryLift(Storable, TransformerMixin, BaseEstimator):
    """Find the hidden line, ring or grid of unlabelled vectors, and lift them onto it.

    Use it on pixels that were shuffled, or on sensors that each see a mixture of many places. The
    model is x = M f, where M is an unknown matrix and f is a signal on a *lattice*: a line, ring or
    grid of sites. The signal must be local (near sites are related more than far ones) and shift
    invariant (its statistics are the same everywhere). To *lift* x is to recover f.

    A quarter of the rows is held out of the fit and decides ``verdict_``: read that first. The data
    cannot determine an axis's direction, the order of axes, a ring's origin or an overall sign.

    Parameters
    ----------
    shape : "auto", int or tuple of 1 to 3 ints
        The lattice. For a permutation it may have up to a quarter of its sites empty. For a dense
        mixing it may have fewer sites than there are features; the rest is taken as sensor noise.
    mixing : "auto", "permutation", "orthogonal" or "linear"
        What M is: a shuffle, a rotation or any matrix. The last two are the *dense* mixings.
        ``"auto"`` takes the simplest that held-out samples confirm.
    solver : "moments" or "neural"
        ``"neural"`` is the training procedure of the paper below. It needs PyTorch, and is slower.
    domain : "lattice" or "group"
        With ``"group"``, the sites are the elements of any finite group, commutative or not, and
        there may be up to 512. Site j shows what site 0 would after ``group_.elements()[j]``. The
        data cannot determine which site is the identity.
    max_iter : int
        The most refinement steps for a dense mixing.
    neural : NeuralSettings, preset name or None
        How the neural solver trains.
    device : str
        Where the neural solver trains, such as ``"cpu"`` or ``"cuda"``.
    verbose : bool
        Show progress on standard error.
    random_state : int, Generator or None
        The seed. With None, every fit differs.

    Attributes
    ----------
    verdict_ : Verdict
        ``status``, ``message`` and the held-out ``evidence``.
    shape_, periodic_ : tuple
        The lattice, and which of its axes close.
    mixing_ : str
        The kind of mixing that was undone.
    runner_up_ : RunnerUp or None
        With ``shape="auto"``, the next best lattice.
    sites_ : ndarray of shape (n_features, P), or None unless a permutation
        Each feature's coordinates; −1 for one that was set aside.
    stability_ : ndarray of shape (n_features,), or None unless a permutation
        The share of resamples of the held-out rows in which a feature keeps its site.
    gains_ : ndarray of shape (n_features,), or None unless a permutation
        Each feature's standard deviation over the median one, negative if its polarity is flipped.
    set_aside_ : dict
        The reason why each unused feature was left out, by name or else by position.
    correlation_profile_ : ndarray of shape (P, longest axis − 1)
        The held-out correlation between sites 1, 2, ... steps apart along each axis.
    convergence_message_ : str
        Why the fit did not converge; empty if it did.
    history_ : dict of ndarray
        The neural solver's loss curves and snapshots; empty for the default solver.
    n_iter_ : int
        The number of steps that the solver took.

    See Also
    --------
    ChannelMap : Maps sensor arrays that need not be a lattice.

    References
    ----------
    "Unsupervised discovery of symmetries and symmetry-based domains from raw data".

    Examples
    --------
    Hide a line of 12 sites under a random rotation, and recover it.

    >>> from symlift import SymmetryLift, datasets, metrics
    >>> hidden = datasets.make_bumps(20_000, 12, random_state=0)
    >>> X = datasets.mix(hidden, "rotation", random_state=0).X
    >>> model = SymmetryLift(random_state=0).fit(X)
    >>> model.verdict_.status, model.shape_, model.mixing_
    ('found', (12,), 'orthogonal')
    >>> round(metrics.signal_score(model.transform(X), hidden), 2)
    1.0
    """

    def __init__(
        self,
        shape: str | int | Sequence[int] = "auto",
        mixing: str = "auto",
        solver: str = "moments",
        *,
        domain: str = "lattice",
        max_iter: int = 30,
        neural: NeuralSettings | str | None = None,
        device: str = "cpu",
        verbose: bool = False,
        random_state: Seed = 0,
    ) -> None:
        self.shape = shape
        self.mixing = mixing
        self.solver = solver
        self.domain = domain
        self.max_iter = max_iter
        self.neural = neural
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    @idle_cores()
    def fit(self, X: Any, y: None = None) -> Self:
        """Fit to ``(n_samples, n_features)``. Memory maps, HDF5 and Dask arrays are streamed."""
        shape = validation.check_options(self.shape, self.mixing, self.solver, self.max_iter)
        validation.check_domain(self.domain, shape, self.mixing, self.solver)
        forget(self)
        recording = as_recording(X)
        X = check_samples(self, recording.samples, reset=True)
        validation.check_shape(X.shape, shape)
        rng = generator(self.random_state)
        if self.domain == "group":
            return self._adopt(lift_onto_group(X, self._names, self.mixing, rng, self.verbose))
        samples = Samples(X, self._names, self.verbose, bad=recording.bad, rate=recording.rate)
        if self.solver == "neural":
            settings = validation.neural_settings(self.neural)
            lift = train_neural(
                samples, shape, self.mixing, self.max_iter, settings, self.device, rng
            )
        else:
            lift = search(samples, shape, self.mixing, self.max_iter, rng)
        if lift.trouble:
            warnings.warn(lift.trouble, ConvergenceWarning, stacklevel=3)
        return self._adopt(lift)

    def transform(self, X: Any, *, out: Any = None) -> Any:
        """Lift to ``(n_samples, n_sites)``, row-major. Empty sites are 0.

        Rows are written to ``out``, such as a memory map or an HDF5 data set, if it is given. A
        Dask array otherwise gives a Dask array.
        """
        X = self._to_lift(X)
        return self._apply(self._lift.forward, X, self._lift.lattice.n_sites, out)

    def inverse_transform(self, Y: Any) -> Any:
        """From the lattice back to the features. A feature that was set aside comes back as 0."""
        check_is_fitted(self)
        Y = validation.check_lifted(Y, self._lift.lattice.n_sites)
        return apply_rows(self._lift.backward, Y, self.n_features_in_, None, None, self.verbose)

    def act(self, X: Any, t: float | Sequence[float]) -> Any:
        """Apply exp(Σ t_a L_a): move the hidden signal ``t[a]`` sites along each axis.

        This is a group, so what leaves one edge of an open axis enters at the other. A fractional
        step interpolates with Fourier modes. With ``domain="group"``, ``t`` numbers one of
        ``group_.elements()``.
        """
        check_is_fitted(self)
        X = check_samples(self, X, reset=False)
        steps = check_steps(t, self._lift.lattice.ndim)
        return self._apply(partial(self._lift.translate, steps=steps), X, X.shape[1], None)

    @property
    def group_(self) -> Group:
        """The shifts of the domain, as they act on the features; trivial if none was found.

        They wrap around, as in :meth:`act`. Each empty site is one more column, after the features.
        """
        check_is_fitted(self)
        if not self.verdict_.positive:
            return trivial_group(self.n_features_in_, self._names)
        group = Group._of(self._lift.action())
        return (
            group.on(self._names) if self._names and group.n_features == len(self._names) else group
        )

    @property
    def components_(self) -> np.ndarray:
        """The lifting matrix, ``(n_sites, n_features)``: ``transform(X) = X @ components_.T``."""
        check_is_fitted(self)
        return self._lift.components()

    @property
    def generators_(self) -> np.ndarray:
        """``(P, d, d)``: one step along each axis. On an open axis, what leaves is dropped."""
        check_is_fitted(self)
        return self._lift.generators()

    @property
    def lie_algebra_(self) -> np.ndarray:
        """The commuting L_a, ``(P, D, D)``, antisymmetric unless the mixing is linear.

        They act on x followed by D − d zeros. D exceeds d if an axis has even length, or a site is
        empty. Site t of the lifted signal is ``filter_ @ expm(−Σ t_a L_a) @ x``.
        """
        check_is_fitted(self)
        if isinstance(self._lift, GroupLift):
            return self.group_.algebra
        validation.check_algebra_size(self._lift.lattice.n_sites)
        return translations.lie_algebra(self.components_, self._lift.lattice)

    @property
    def filter_(self) -> np.ndarray:
        """The resolution filter φ, ``(D,)``, which reads the signal at site 0."""
        check_is_fitted(self)
        return self._lift.resolution_filter()

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """``site_0_0``, ``site_0_1`` and so on."""
        check_is_fitted(self)
        check_input_features(input_features, self._names, self.n_features_in_)
        sites = self._lift.lattice.coordinates
        return np.array(["_".join(["site", *map(str, site)]) for site in sites], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_lift")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _names(self) -> list[str] | None:
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _to_lift(self, X: Any) -> Any:
        check_is_fitted(self)
        X = check_samples(self, X, reset=False)
        if not self.verdict_.positive:
            message = f"The lifted values may mean nothing. {self.verdict_}"
            warnings.warn(message, NoSymmetryWarning, stacklevel=4)
        return X

    def _transform_in_pieces(self, X: Any) -> Iterator[np.ndarray]:
        return stream_rows(self._lift.forward, self._to_lift(X), self._names, self.verbose)

    def _apply(self, work: Callable[[np.ndarray], np.ndarray], X: Any, width: int, out: Any) -> Any:
        return apply_rows(work, X, width, out, self._names, self.verbose)

    def _adopt(self, lift: Lift) -> Self:
        self._lift = lift
        self.shape_, self.periodic_ = lift.lattice.shape, lift.lattice.periodic
        self.mixing_, self.verdict_, self.n_iter_ = lift.mixing, lift.verdict, lift.n_iter
        self.correlation_profile_, self.history_ = lift.profile, lift.history
        self.convergence_message_ = lift.trouble
        self.sites_, self.gains_, self.stability_ = lift.per_feature()
        self.runner_up_ = None
        if lift.runner_up is not None and isinstance(self.shape, str):
            other, ratio = lift.runner_up
            self.runner_up_ = RunnerUp(other.shape, other.periodic, ratio)
        self.set_aside_ = explained(lift.aside, self._names)
        return self

    def _export(self) -> tuple[State, Arrays]:
        settings = isinstance(self.neural, NeuralSettings)
        setup = self._export_setup(neural=vars(self.neural) if settings else self.neural)
        state, arrays = encode(self._lift)
        return {"axes": state.pop("lattice")} | state | setup, arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        kind: type[Lift] = PermutationLift if state["mixing"] == "permutation" else LinearLift
        kind = GroupLift if "shifts" in state else kind
        lift: Lift = decode(kind, state | {"lattice": state["axes"]}, arrays)
        lift.check()
        model = cls._restore_setup(state, lift.n_features)
        if isinstance(model.shape, list):
            model.shape = tuple(model.shape)
        if isinstance(model.neural, dict):
            model.neural = NeuralSettings(**model.neural)
        return model._adopt(lift)
