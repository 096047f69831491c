"""TCA and ICA."""

import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import _frames, _native
from ._estimator import Estimator
from ._report import Report
from ._rows import Data, Floats, Question, Rows, numbers, packed
from ._signals import signals

if TYPE_CHECKING:
    from typing_extensions import Self


class Components(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.components_: Floats = facts["unmixing"]
        self.mixing_: Floats = facts["mixing"]
        self.mean_ = np.array(facts["mean"])
        self.rank_: int = facts["rank"]
        self.variance_shares_ = np.array(facts["variance_shares"])
        self.dependence_: Floats = facts["dependence"]
        self.edges_ = np.array(facts["edges"], np.intp).reshape(-1, 2)
        self.groups_ = np.array(facts["groups"], np.intp)
        self.n_components_ = self._n_features_out = len(self.components_)

    def transform(self, X: Data) -> Data:
        """The components of each row: `(X - mean_) @ components_.T`."""
        return self._ask(Rows(self._numbers(X)), Question("transform"))

    def inverse_transform(self, X: Data) -> Data:
        """The data that each row of components makes."""
        return self._ask(Rows(numbers(X, "X")), Question("invert"))

    def report(self, X: Data = None, *, rate: float | None = None) -> Report:
        """The report on the rows of `X`, at `rate` samples a second, or else on the model alone."""
        if X is None:
            return self._report(None)
        return self._report(_frames.frame_of(packed(self._numbers(X)), self._names()), rate)


class Separation(Components):
    def remove(self, X: Data, components: Sequence[int]) -> Data:
        """`X` less these components, in the fit's columns. All that lies outside them stays."""
        x, chosen = self._numbers(X), [operator.index(u) for u in components]
        if min(chosen, default=0) < 0:
            raise ValueError(f"there is no component {min(chosen)}; they count from 0")
        return self._ask(Rows(x), Question("remove", components=chosen))

    def likeness(self, X: Data, references: Data) -> Data:
        """How much each component of `X` resembles reference channels, such as EOG, from 0 to 1."""
        x, references = self._numbers(X), numbers(references, "references", ensure_2d=False)
        rows = Rows(x, references.reshape(references.shape[0], -1)).native()
        return self._ask(rows, Question("likeness"))[:, 0]

    def to_mne(self, recording: Any, *, unit: float = 1.0) -> Any:
        """The model as an `mne.preprocessing.ICA`, whose `apply` does what `remove` does.

        Parameters
        ----------
        recording : mne.io.Raw, mne.Epochs or mne.Info
            Its channels are matched by name. Without names, the model's columns are all the
            channels, or else the good data channels.
        unit : float, default=1.0
            The model's unit in MNE's, such as 1e-6 for a model that was fitted to microvolts.

        Notes
        -----
        If the model has fewer components than the data's rank, MNE's object has further ones after
        them that hold the rest. It could not otherwise keep both the maps and the removal exact.
        """
        check_is_fitted(self)
        from ._mne import converted

        return converted(self, recording, unit)


@dataclass(eq=False, repr=False)
class TCA(Separation):
    """Tree-dependent component analysis (Bach and Jordan 2003).

    It unmixes signals whose sources may depend on each other, and finds the forest that ties them.

    Parameters
    ----------
    n_components : int, optional
        Separate only so many leading principal components. The default is the rank.
    structure : {"clusters", "tree"}, default="clusters"
        Uncorrelated components with edges only where they depend, or one tree that spans all.
    contrast : {"kde", "kgv", "cumulant", "spectral"}, default="kde"
        How dependence is measured. The spectral contrast is for time series.
    search : {"moves", "rehang", "descent", "grow", "subtrees", "sweep"}, optional
        How the search leaves local minima.
    n_groups : int, optional
        Cut the components into so many groups by average linkage, instead of by the forest.
    edge_penalty : float, optional
        The cost of an edge in nats. By default it is what independent sources could score.
    bandwidth : float, optional
        The KDE's bandwidth, in standard deviations.
    width : float, optional
        The deviation of the window that smooths spectra, in cycles a sample.
    refine : bool, optional
        Whether to refine by likelihood. By default held-out rows decide.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features_in_)
        The unmixing matrix. Components have unit variance, and falling `variance_shares_`.
    mixing_ : ndarray of shape (n_features_in_, n_components_)
        What each component adds to the data, about `mean_`.
    edges_ : ndarray of shape (n_edges, 2)
        The forest.
    groups_ : ndarray of shape (n_components_,)
        Each component's group.
    dependence_ : ndarray of shape (n_components_, n_components_)
        The mutual information of every two components, in nats.
    rank_ : int
        The rank of the data.
    """

    n_components: int | None = None
    _: KW_ONLY
    structure: Literal["clusters", "tree"] = "clusters"
    contrast: Literal["kde", "kgv", "cumulant", "spectral"] = "kde"
    search: Literal["moves", "rehang", "descent", "grow", "subtrees", "sweep"] | None = None
    n_groups: int | None = None
    edge_penalty: float | None = None
    bandwidth: float | None = None
    width: float | None = None
    refine: bool | None = None

    def fit(
        self, X: Data, y: Data = None, sample_weight: Data = None, *, lengths: Data = None
    ) -> "Self":
        """Fit the rows of `X`, which for the spectral contrast may be segments of these `lengths`.

        A sample weight is a whole number of repeats, or in a time series 0 or 1.
        """
        options, x = self._begin(), self._numbers(X, is_new=True)
        is_series = self.contrast == "spectral"
        rows = signals(x, self._names(), sample_weight, lengths, is_series=is_series)
        self._fit(lambda hooks: _native.fit_tca(rows, hooks), options)
        return self


@dataclass(eq=False, repr=False)
class ICA(Separation):
    """Independent component analysis. Its attributes are `TCA`'s, and show any dependence left.

    Parameters
    ----------
    n_components : int, optional
        Separate only so many leading principal components. The default is the rank.
    algorithm : {"fastica", "picard", "jade", "sobi", "tdsep", "pham"}, default="fastica"
        The last three are for time series, even Gaussian ones.
    lags : list of int, optional
        The lags of SOBI or TDSEP, in samples.
    """

    n_components: int | None = None
    _: KW_ONLY
    algorithm: Literal["fastica", "picard", "jade", "sobi", "tdsep", "pham"] = "fastica"
    lags: Sequence[int] | None = None

    def fit(
        self, X: Data, y: Data = None, sample_weight: Data = None, *, lengths: Data = None
    ) -> "Self":
        """As `TCA.fit`."""
        options, x = self._begin(), self._numbers(X, is_new=True)
        is_series = self.algorithm in ("sobi", "tdsep", "pham")
        rows = signals(x, self._names(), sample_weight, lengths, is_series=is_series)
        self._fit(lambda hooks: _native.fit_ica(rows, hooks), options)
        return self
