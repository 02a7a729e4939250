"""The ``ChannelMap`` estimator."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from symlift._arrays import validation
from symlift._arrays.fitted_map import Map
from symlift._arrays.inputs.joining import as_sites, require_distinct, shared_sites
from symlift._arrays.inputs.recording import as_recording, check_size
from symlift._arrays.mapping import FEW_CHANNELS, map_channels
from symlift._arrays.moments.blocks import Samples
from symlift._arrays.moments.channels import explained
from symlift._arrays.moments.screening import Screening
from symlift._core.archive import Arrays, State, Storable, decode, encode
from symlift._core.data.streaming import apply_rows, stream_rows
from symlift._core.errors import InputError, NoSymmetryWarning
from symlift._core.random import Seed, generator
from symlift._core.threads import idle_cores, one_thread

MOST_CHANNELS = 8192  # the matrices of all pairs then take several gigabytes


class ChannelMap(Storable, TransformerMixin, BaseEstimator):
    """Find where each channel of a sensor array is, from the recording alone.

    Channels that are near each other record similar signals. ``ChannelMap`` uses that to give each
    channel a free position, or to assign it to one of the sites that you list. The recording needs
    no cleaning, and may hold NaN. A quarter of the rows is held out of the fit and decides
    ``verdict_``: read that and ``doubtful_`` first. The order of the columns has no effect.

    Parameters
    ----------
    positions : array of shape (n_sites, k), optional
        The known sites, in any order, with one to three coordinates each. There may be more sites
        than channels. Without them, the positions are free. A data frame, an MNE ``Info``,
        montage or montage's name, and a ProbeInterface probe serve too.
    geometry : {"auto", "line", "ring", "plane", "sphere", "volume"}
        The space of a free map. ``"auto"`` takes the simplest one that fits.
    channels_per_site : int
        How many channels share each site, such as 3 for the colours of a pixel.
    known : mapping, optional
        The positions of a few channels, by name or by column number. The data cannot tell a map
        from its mirror image; in a plane, three known channels that are not in line settle it.
    verbose : bool
        Show progress on standard error.
    random_state : int, Generator or None
        The seed.

    Attributes
    ----------
    verdict_ : Verdict
        Whether held-out rows confirm the map, and what the map leaves free.
    positions_ : ndarray of shape (n_features, k)
        Each channel's place, or NaN for a dead, copied or unrelated channel. With ``positions`` it
        is one of their rows. On a free ring or sphere it is a unit vector. In other free maps,
        neighbours are about 1 apart, unless ``known`` sets the scale.
    geometry_ : str
        ``"line"``, ``"ring"``, ``"plane"``, ``"sphere"`` or ``"volume"``.
    groups_ : ndarray of shape (n_features,)
        Separate arrays have different labels, and their places relative to each other mean
        nothing. A channel with no place has −1.
    sites_ : ndarray of shape (n_features,)
        The number of each channel's site, which with ``positions`` is its row there; or −1.
    doubtful_ : ndarray of shape (n_features,)
        True for each channel whose place is not to be trusted.
    doubts_ : dict
        The reason for each doubtful channel, by name or else by column number.
    alternatives_ : dict
        With ``positions``, each turned or mirrored image of the map that fits as well, as its
        ``sites_`` under a name such as ``"mirrored along x"``. ``known`` channels rule them out.
    margins_ : ndarray of shape (n_features,)
        The log odds of each channel's place against the best distant one, on held-out rows.
    polarity_ : ndarray of shape (n_features,)
        −1 for a channel that is upside down relative to its neighbours, and otherwise 1.
    similarity_ : ndarray of shape (n_features, n_features)
        The similarities that the map was fitted to. Typical neighbours have 1.
    shape_ : tuple
        The shape of one transformed sample. If sites have several channels, or there are several
        rings or spheres, its first axis counts those layers.

    See Also
    --------
    check_map : Test a map that you already have.
    SymmetryLift : For regular lattices, and for signals behind a linear mixing.

    References
    ----------
    S. Gold and A. Rangarajan, "A graduated assignment algorithm for graph matching", 1996.

    G. Hinton and S. Roweis, "Stochastic Neighbor Embedding", 2002.

    Examples
    --------
    >>> import numpy as np
    >>> from symlift import ChannelMap, datasets
    >>> signal = datasets.make_gaussian_field(2000, (4, 6), smoothness=1, random_state=0)
    >>> X = datasets.mix(signal, "shuffle", random_state=0).X
    >>> model = ChannelMap(random_state=0).fit(X)
    >>> model.geometry_, model.verdict_.positive, int(model.doubtful_.sum())
    ('plane', True, 0)
    >>> model.transform(X).reshape(-1, *model.shape_).shape
    (2000, 4, 6)
    """

    def __init__(
        self,
        positions: Any = None,
        geometry: str = "auto",
        channels_per_site: int = 1,
        *,
        known: Mapping[Any, Any] | None = None,
        verbose: bool = False,
        random_state: Seed = 0,
    ) -> None:
        self.positions = positions
        self.geometry = geometry
        self.channels_per_site = channels_per_site
        self.known = known
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: None = None) -> Self:
        """Fit to ``(n_samples, n_features)``. Memory maps, HDF5 and Dask arrays are streamed."""
        validation.forget(self)
        domain = validation.check_map_options(self.geometry, self.channels_per_site)
        recording = as_recording(X).without_bad_rows()
        X = validation.check_samples(self, recording.samples, reset=True)
        sites = self._sites()
        check_size(X.shape, MOST_CHANNELS)
        known = validation.check_known(self.known, self._names, X.shape[1], sites, domain)
        samples = Samples(
            X,
            self._names,
            self.verbose,
            raw=True,
            canonical=True,
            bad=recording.bad,
            rate=recording.rate,
        )
        rng = generator(self.random_state)
        with one_thread() if X.shape[1] <= FEW_CHANNELS else idle_cores():
            result = map_channels(
                Screening(samples), sites, domain, self.channels_per_site, known, rng
            )
        return self._adopt(result)

    def transform(self, X: Any, *, out: Any = None) -> Any:
        """The signal on the domain, with one flat row a sample. Reshape a row to ``shape_``.

        With ``positions``, the columns are put in the order of the sites, and an empty site is 0.
        Otherwise the channels are turned the right way up and interpolated onto a regular grid,
        which is 0 off the array. A ring's grid runs once round it, and a sphere's has rows of
        latitude and columns of longitude.

        Parameters
        ----------
        X : array or data frame of shape (n_samples, n_features)
        out : array, optional
            A memory map or HDF5 data set to write the rows to.
        """
        X = self._to_map(X)
        width = math.prod(self.shape_)
        return apply_rows(self._map.forward, X, width, out, self._names, self.verbose, True)

    def act(self, X: Any, t: float | Sequence[float]) -> Any:
        """Rotate the signal on a ring or sphere, by the matrix exp(Σ t_a G_a).

        Detail that is finer than the channels can resolve everywhere stays where it is.

        Parameters
        ----------
        X : array or data frame of shape (n_samples, n_features)
        t : float, or three floats
            On a ring, the angle in radians, anticlockwise. On a sphere, the axis times the angle.
        """
        self._require_closed()
        X = validation.check_samples(self, X, reset=False)
        turn = self._map.turn(validation.check_steps(t, 3 if self.geometry_ == "sphere" else 1))
        return apply_rows(partial(_times, turn), X, X.shape[1], None, self._names, self.verbose)

    @property
    def generators_(self) -> np.ndarray:
        """The generators G_a of the rotations: ``(1, d, d)`` on a ring, ``(3, d, d)`` on a sphere.

        On a sphere they obey the relations of so(3), such as G₀G₁ − G₁G₀ = G₂.
        """
        self._require_closed()
        return self._map.generators()

    @property
    def similarity_(self) -> np.ndarray:
        """The similarities that the map was fitted to."""
        check_is_fitted(self)
        return self._map.similarity.astype(np.float32)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """``site_0_0``, ``site_0_1`` and so on."""
        check_is_fitted(self)
        validation.check_input_features(input_features, self._names, self.n_features_in_)
        return np.array(["_".join(["site", *map(str, i)]) for i in np.ndindex(self.shape_)], object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_map")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _names(self) -> list[str] | None:
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _sites(self) -> np.ndarray | None:
        if self.positions is None:
            return None
        sites = shared_sites(as_sites(self.positions, self._names), self.channels_per_site)
        require_distinct(sites)
        return sites.positions

    def _require_closed(self) -> None:
        check_is_fitted(self)
        if not self._map.domain.closed:
            raise _NoRotationsError(
                f"Rotations act on a ring or sphere, and this map is a {self.geometry_}."
            )

    def _to_map(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validation.check_samples(self, as_recording(X).samples, reset=False)
        if not self.verdict_.positive:
            message = f"The mapped values may mean nothing. {self.verdict_}"
            warnings.warn(message, NoSymmetryWarning, stacklevel=4)
        return X

    def _transform_in_pieces(self, X: Any) -> Iterator[np.ndarray]:
        return stream_rows(self._map.forward, self._to_map(X), self._names, self.verbose, True)

    def _adopt(self, result: Map) -> Self:
        self._map, self.verdict_, self.geometry_ = result, result.verdict, result.domain.name
        self.positions_, self.groups_, self.sites_ = result.positions, result.groups, result.sites
        self.margins_, self.polarity_, self.shape_ = result.margins, result.polarity, result.shape
        self.doubtful_ = np.isin(np.arange(self.n_features_in_), list(result.doubts))
        self.alternatives_ = result.alternatives
        self.doubts_ = explained(result.doubts, self._names)
        return self

    def _export(self) -> tuple[State, Arrays]:
        known = self.known and [(key, np.asarray(at, float)) for key, at in self.known.items()]
        setup = self._export_setup(positions=None, known=known)
        state, arrays = encode(self._map)
        return {"geometry": state.pop("domain")} | state | setup, arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        result = decode(Map, state | {"domain": state["geometry"]}, arrays)
        result.check()
        model = cls._restore_setup(state, len(result.sites))
        model.known = dict(model.known) if model.known else None
        model.positions = result.known_sites if len(result.known_sites) else None
        return model._adopt(result)


class _NoRotationsError(InputError, AttributeError):
    """Also an ``AttributeError``, so that ``hasattr(model, "generators_")`` answers."""


def _times(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows @ matrix.T.astype(np.result_type(rows, np.float32))
