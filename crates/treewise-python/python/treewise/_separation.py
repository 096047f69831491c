"""TCA and ICA."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from . import _frames, _native
from ._checks import Data, is_mne, numbers
from ._estimator import Estimator, Question
from ._report import Report
from ._rows import Block, Rows

if TYPE_CHECKING:
    from typing_extensions import Self

Method = TypeVar("Method")


def _block(data: Data, name: str, taken: Sequence[str] = ()) -> Block:
    """Columns of numbers that go by position."""
    values = numbers(data, name, ensure_2d=name == "X")
    width = _frames.width_of(values)
    return Block(tuple(_frames.unused(f"{name} {j}", taken) for j in range(width)), values)


def _counted(numbers: Sequence[int], noun: str = "component") -> list[int]:
    chosen = [operator.index(number) for number in numbers]
    if min(chosen, default=0) < 0:
        raise ValueError(f"there is no {noun} {min(chosen)}; they count from 0")
    return chosen


def _only_with_states(method: Method) -> Method:
    return cast(Method, available_if(lambda model: model.n_states is not None)(method))


class Components(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self._sequence: str | None = facts["sequence"]
        if "states" in facts:
            self.n_components_ = self._n_features_out = len(facts["states"][0]["unmixing"])
            return
        if "unmixing" not in facts:
            return
        self.components_ = np.array(facts["unmixing"])
        self.mixing_ = np.array(facts["mixing"])
        self.mean_ = np.array(facts["mean"])
        self.rank_: int = facts["rank"]
        self.variance_shares_ = np.array(facts["variance_shares"])
        self.dependence_ = np.array(facts["dependence"])
        self.edges_ = np.array(facts["edges"], np.intp).reshape(-1, 2)
        self.groups_ = np.array(facts["groups"], np.intp)
        confidence = facts["group_confidence"]
        self.group_confidence_ = None if confidence is None else np.array(confidence)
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
        Cut the components into so many groups by average linkage, instead of by their coupling.
    width : float, optional
        The deviation of the window that smooths spectra, in cycles a sample.
    high_pass : float, optional
        Fit a copy without the drift below this frequency. The model applies to unfiltered data.
    low_pass : float, optional
        Fit a copy without what lies above this frequency.
    notch : float, optional
        Fit a copy without the hum at this frequency, and at its multiples.
    average_reference : bool, default=False
        Fit a copy whose EEG channels are re-referenced to their average.
    reject : bool, default=False
        Leave out the bad channels and stretches, which are otherwise only warned of.
    rate : float, optional
        The samples a second, which filters, bad data and kinds need. MNE's objects bring their own.
    stability : int, optional
        Score each component and edge by how well it comes back in so many refits to half the rows.
    n_states : int or range, optional
        Fit so many separations, with a Markov chain between them. A range is compared on held-out
        rows. `transform` and `remove` then follow each row's state.
    subsample : int, optional
        Search on so many rows, and finish by exact passes over all. The default is all the rows,
        or of a Dask array 4 million values, or 400 rows for each column.

    Attributes
    ----------
    component_stability_, edge_stability_ : ndarray or None
        Those scores, from 0 to 1.
    kinds_, kind_confidence_, kind_reasons_, group_kinds_ : list or None
        With a rate: what each component is, such as "eye", how surely and why; and each group.
    dipoles_ : list or None
        With a rate: each map's best dipole, as its position, orientation and residual_variance.
    bad_channels_, bad_spans_ : list
        With a rate: the names of the bad channels, and the first and last row of each bad stretch.
    states_ : list of estimators
        With `n_states`: each state's separation. These hold the matrices, forests and groups.
    state_shares_, transitions_ : ndarray
        With `n_states`: each state's share of the rows, and the chain's probabilities for one step.
    """

    n_groups: int | None = None
    width: float | None = None
    high_pass: float | None = None
    low_pass: float | None = None
    notch: float | None = None
    average_reference: bool = False
    reject: bool = False
    rate: float | None = None
    stability: int | None = None
    n_states: int | Sequence[int] | None = None
    subsample: int | None = None

    _task: ClassVar[str] = "separation"

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        scores = {key: np.array(values) for key, values in facts.get("stability", {}).items()}
        self.component_stability_, self.edge_stability_ = map(scores.get, ["components", "edges"])
        self.kinds_: list[str] | None = facts.get("kinds")
        self.kind_confidence_: list[float] | None = facts.get("kind_confidence")
        self.kind_reasons_: list[str] | None = facts.get("kind_reasons")
        self.group_kinds_: list[str] | None = facts.get("group_kinds")
        self.dipoles_: list[dict[str, Any] | None] | None = facts.get("dipoles")
        self.bad_channels_: list[str] = facts.get("bad_channels", [])
        self.bad_spans_: list[list[int]] = facts.get("bad_spans", [])
        if "states" in facts:
            self.state_shares_ = np.array([state["share"] for state in facts["states"]])
            self.transitions_ = np.array(facts["transitions"])

    def _forget(self) -> None:
        # A fit with states and one without set different attributes.
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        super()._forget()

    @property
    def states_(self) -> list["Self"]:
        states = []
        for state in range(len(self.state_shares_)):
            one, model = clone(self).set_params(n_states=None), self._model.of_state(state)
            inputs = ("n_features_in_", "feature_names_in_", "_labels")
            vars(one).update({name: vars(self)[name] for name in inputs if name in vars(self)})
            one._adopt(model, model.facts(one._keywords()))
            states.append(one)
        return states

    def _ask(self, rows: Rows, question: Question, *, in_sequences: bool = False) -> Data:
        # A chain of states runs through all the partitions, and so do the bands' windows.
        if hasattr(self, "transitions_") or "band_losses" in question:
            return self._asker(question)(self._held(rows))
        return super()._ask(rows, question, in_sequences=in_sequences)

    def _segments(self, X: Data, lengths: Data) -> Rows:
        rows = self._table(X)
        if lengths is not None and self._sequence is None:
            raise ValueError("the fit had no lengths; give it some too, or each segment on its own")
        return rows if lengths is None else replace(rows, lengths=lengths, sequence=self._sequence)

    def transform(self, X: Data, *, lengths: Data = None) -> Data:
        """The components of each row: `(X - mean_) @ components_.T`, or those of its state."""
        return self._ask(self._segments(X, lengths), {"transform": None})

    def fit_transform(self, X: Data, y: Data = None, **options: Any) -> Data:
        """Fit the rows of `X`, and give their components."""
        return self.fit(X, y, **options).transform(X, lengths=options.get("lengths"))

    @_only_with_states
    def predict(self, X: Data, *, lengths: Data = None) -> Data:
        """The state of each row, on the likeliest path."""
        return self._ask(self._segments(X, lengths), {"only": "path"})[:, 0].astype(np.intp)

    @_only_with_states
    def predict_proba(self, X: Data, *, lengths: Data = None) -> Data:
        """Each state's probability at each row, given the whole segment."""
        return self._ask(self._segments(X, lengths), {"only": "smoothed"})

    @_only_with_states
    def score_samples(self, X: Data, *, lengths: Data = None) -> Data:
        """The log density of each row, given those before it."""
        return self._ask(self._segments(X, lengths), {"only": "log_density"})[:, 0]

    def fit(
        self, X: Data, y: Data = None, sample_weight: Data = None, *, lengths: Data = None
    ) -> "Self":
        """Fit the rows of `X`. They may be segments of these `lengths`, across which no spectrum
        and no filter reaches.

        `X` may be MNE's Raw or Epochs. Its good data channels are then fitted, without the
        stretches that are annotated as bad.

        A sample weight is a whole number of repeats, or in a time series 0 or 1.
        """
        rows = self._table(X, is_new=True)
        sequence = None if lengths is None else _frames.unused("sequence", rows.names)
        self._fit(replace(rows.in_segments(lengths), sequence=sequence), sample_weight)
        return self

    def remove(
        self,
        X: Data,
        components: Sequence[int] | Mapping[int, Sequence[int]] = (),
        *,
        kinds: Sequence[str] = (),
        filtered: bool = False,
        lengths: Data = None,
    ) -> Data:
        """`X` less these components, in the fit's columns. All that lies outside them stays.

        With states, the components go from every state, unless a dict gives each state's own.
        Those that are surely of one of the `kinds`, such as "eye", go too. A `filtered` result is
        under the fit's filters and reference. MNE's Raw or Epochs gives a cleaned copy of itself.
        """
        everywhere, in_states = [], []
        if isinstance(components, Mapping):
            lists = zip(_counted(list(components), "state"), components.values(), strict=True)
            in_states = [(state, u) for state, own in lists for u in _counted(own)]
        else:
            everywhere = _counted(components)
        choice = {"components": everywhere, "groups": [], "in_states": in_states}
        kinds = [kinds] if isinstance(kinds, str) else list(kinds)
        question = {"clean": choice, "drop_kinds": kinds, "filtered": bool(filtered)}
        cleaned = self._ask(self._segments(X, lengths), question)
        if not is_mne(X):
            return cleaned
        from ._mne_data import picks_of, with_samples

        return with_samples(X, picks_of(self, X.info), cleaned)

    def band_losses(self, X: Data, components: Sequence[int]) -> dict[tuple[float, float], Data]:
        """The share of its power that each column would lose to `remove`, by the edges of each
        band in hertz. It needs the `rate`."""
        answer = self._ask(self._table(X), {"band_losses": _counted(components)})
        return {(float(row[0]), float(row[1])): row[2:] for row in answer}

    def likeness(self, X: Data, references: Data) -> Data:
        """How much each component of `X` resembles reference channels, such as EOG, from 0 to 1.

        If `X` is MNE's Raw or Epochs, the `references` may be the names of some of its channels.
        """
        rows = self._table(X)
        if is_mne(X) and np.asarray(references).dtype.kind == "U":
            from ._mne_data import samples_of

            references = samples_of(X, references)
        channels = _block(references, "references", rows.names)
        part = self._held(replace(rows, blocks=(*rows.blocks, channels)))
        return self._asker({"likeness": channels.names})(part)[:, 0]

    def to_mne(self, recording: Any, *, unit: Data = None) -> Any:
        """The model as an `mne.preprocessing.ICA`, whose `apply` does what `remove` does.

        Its `labels_` list the components that are surely of each kind, under ICLabel's names, and
        those of each group of several, as "group/3".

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
        if hasattr(self, "transitions_"):
            raise ValueError("MNE's ICA has no states; convert each of `states_` instead")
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
        Edges only where components depend on each other, or one tree that spans all.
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
        Each component's group: those that are coupled, and do not merely grow loud together.
    group_confidence_ : ndarray of shape (n_groups,) or None
        How sure each group is, from 0 to 1.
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
    algorithm : {"fastica", "picard", "jade", "infomax", "amica", "sobi", "tdsep", "pham"}
        The default is "fastica". Extended Infomax and AMICA's model let the components correlate.
        The last three are for time series, even Gaussian ones.
    reject_unlikely : float, optional
        Let "amica" leave out rows whose log density is so many deviations under the mean.
    lags : list of int, optional
        The lags of SOBI or TDSEP, in samples.
    """

    n_components: int | None = None
    _: KW_ONLY
    algorithm: Literal["fastica", "picard", "jade", "infomax", "amica", "sobi", "tdsep", "pham"] = (
        "fastica"
    )
    reject_unlikely: float | None = None
    lags: Sequence[int] | None = None


def match(first: Separation, *others: Separation) -> dict[str, Any]:
    """Pair each component of the `first` model with one in each of the others, by their maps.

    The result is named columns for a data frame, with a row for each `component` and its `kind`.
    For the others, counted from 1, `match_1` is the partner or -1, `correlation_1` is that of the
    two maps over the columns that they share, and `kind_1` is the partner's kind.
    """
    for model in (first, *others):
        check_is_fitted(model)
    columns = first._model.matched([model._model for model in others])
    for name in ["component", *(f"match_{k + 1}" for k in range(len(others)))]:
        columns[name] = np.array([int(number or -1) for number in columns[name]])
    return columns
