"""TCA and ICA."""

import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import _frames, _native
from ._checks import Data, numbers
from ._estimator import Estimator
from ._report import Report
from ._rows import Block, Rows

if TYPE_CHECKING:
    from typing_extensions import Self


def _block(data: Data, name: str, taken: Sequence[str] = ()) -> Block:
    """Columns of numbers that go by position."""
    values = numbers(data, name, ensure_2d=name == "X")
    width = _frames.width_of(values)
    return Block(tuple(_frames.unused(f"{name} {j}", taken) for j in range(width)), values)


class Components(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.components_ = np.array(facts["unmixing"])
        self.mixing_ = np.array(facts["mixing"])
        self.mean_ = np.array(facts["mean"])
        self.rank_: int = facts["rank"]
        self.variance_shares_ = np.array(facts["variance_shares"])
        self.dependence_ = np.array(facts["dependence"])
        self.edges_ = np.array(facts["edges"], np.intp).reshape(-1, 2)
        self.groups_ = np.array(facts["groups"], np.intp)
        self._sequence: str | None = facts["sequence"]
        self.n_components_ = self._n_features_out = len(self.components_)

    def transform(self, X: Data) -> Data:
        """The components of each row: `(X - mean_) @ components_.T`."""
        return self._ask(self._table(X), {"transform": None})

    def inverse_transform(self, X: Data) -> Data:
        """The data that each row of components makes."""
        return self._ask(Rows((_block(X, "X"),)), {"invert": None})

    def report(self, X: Data = None, *, rate: float | None = None) -> Report:
        """The report on the rows of `X`, at `rate` samples a second, or else on the model alone."""
        rows = None if X is None else replace(self._table(X), sequence=self._sequence)
        return self._report(rows, rate)


@dataclass(kw_only=True, eq=False, repr=False)
class Separation(Components):
    """The parameters and the attributes of every separation.

    Parameters
    ----------
    n_groups : int, optional
        Cut the components into so many groups by average linkage, instead of by the forest.
    width : float, optional
        The deviation of the window that smooths spectra, in cycles a sample.
    high_pass : float, optional
        Fit a copy without the drift below this frequency. The model applies to unfiltered data.
    rate : float, optional
        The samples a second, which `high_pass` needs.
    stability : int, optional
        Score each component and edge by how well it comes back in so many refits to half the rows.

    Attributes
    ----------
    component_stability_, edge_stability_ : ndarray or None
        Those scores, from 0 to 1.
    """

    n_groups: int | None = None
    width: float | None = None
    high_pass: float | None = None
    rate: float | None = None
    stability: int | None = None

    _task: ClassVar[str] = "separation"

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        scores = {key: np.array(values) for key, values in facts.get("stability", {}).items()}
        self.component_stability_, self.edge_stability_ = map(scores.get, ["components", "edges"])

    def fit(
        self, X: Data, y: Data = None, sample_weight: Data = None, *, lengths: Data = None
    ) -> "Self":
        """Fit the rows of `X`. They may be segments of these `lengths`, across which no spectrum
        and no filter reaches.

        A sample weight is a whole number of repeats, or in a time series 0 or 1.
        """
        rows = self._table(X, is_new=True)
        sequence = None if lengths is None else _frames.unused("sequence", rows.names)
        self._fit(replace(rows, lengths=lengths, sequence=sequence), sample_weight)
        return self

    def remove(self, X: Data, components: Sequence[int]) -> Data:
        """`X` less these components, in the fit's columns. All that lies outside them stays."""
        rows, chosen = self._table(X), [operator.index(u) for u in components]
        if min(chosen, default=0) < 0:
            raise ValueError(f"there is no component {min(chosen)}; they count from 0")
        return self._ask(rows, {"clean": {"components": chosen, "groups": []}})

    def likeness(self, X: Data, references: Data) -> Data:
        """How much each component of `X` resembles reference channels, such as EOG, from 0 to 1."""
        rows = self._table(X)
        channels = _block(references, "references", rows.names)
        part = self._held(Rows((*rows.blocks, channels)))
        return self._asker({"likeness": channels.names})(part)[:, 0]

    def to_mne(self, recording: Any, *, unit: Data = None) -> Any:
        """The model as an `mne.preprocessing.ICA`, whose `apply` does what `remove` does.

        Parameters
        ----------
        recording : mne.io.Raw, mne.Epochs or mne.Info
            Its channels are matched by name. Without names, the model's columns are all the
            channels, or else the good data channels.
        unit : float or array of shape (n_features_in_,), optional
            The model's unit in MNE's, such as 1e-6 for a model that was fitted to microvolts, or
            one for each column. By default it is each unit that the model file states, or else 1.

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
    start : {"picard", "fastica", "jade", "cumulant", "kde", "sobi", "tdsep", "pham", "random"}
        The method whose result the search begins at. The default suits the contrast.
    w_init : array of shape (n_components, n_features), optional
        An unmixing matrix to begin at instead, such as another fit's `components_`.
    edge_penalty : float, optional
        The cost of an edge in nats. By default it is what independent sources could score.
    bandwidth : float, optional
        The KDE's bandwidth, in standard deviations.
    covariance_constraint : float, optional
        Hold a tree's covariance to one that factorises in it, with this weight, such as 100.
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
    start: str | None = None
    w_init: Data = None
    edge_penalty: float | None = None
    bandwidth: float | None = None
    covariance_constraint: float | None = None
    refine: bool | None = None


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
