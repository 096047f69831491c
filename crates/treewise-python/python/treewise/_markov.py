"""Hidden Markov decision trees."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.utils.validation import check_is_fitted, column_or_1d

from . import _frames, _native
from ._density import no_inputs
from ._estimator import RandomState, seed_of
from ._predictive import Predictive
from ._report import Report
from ._rows import Data, Floats, Question, Rows, is_dask, lengths_of, vector
from ._trees import Tree

if TYPE_CHECKING:
    from typing_extensions import Self


def _run_lengths(names: Data) -> Data:
    names = np.asarray(names)
    return np.diff(np.flatnonzero(names[1:] != names[:-1]) + 1, prepend=0, append=len(names))


@dataclass(kw_only=True, eq=False, repr=False)
class HiddenMarkovTree(Tree):
    """A mixture of experts whose gates remember their last decision (Jordan 1994, section 7).

    Rows are in the order of time, and may be several sequences of given `lengths`. `fit(X, y)`
    models `y` given the inputs `X`. `fit(X)` models `X` itself, as a hidden Markov model, and the
    other methods then take that series as `X` too. NaN stands for a missing value of the series.

    Parameters
    ----------
    family : {"gaussian", "poisson", "gamma", "binomial", "multinomial"}, default="gaussian"
        The distribution at each expert. The last two are for `classes_`.

    Attributes
    ----------
    transitions_ : dict of int to ndarray
        For each gate, the probability of each child at the mean input: a row for each last one.
    start_probabilities_ : ndarray of shape (n_nodes,)
        The probability that its gate chooses each node at a first row.
    """

    family: Literal["gaussian", "poisson", "gamma", "binomial", "multinomial"] = "gaussian"

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.transitions_: dict[int, Floats] = {
            node: own for node, own in enumerate(facts["transitions"]) if own.size
        }
        self.start_probabilities_ = np.array(facts["start_probabilities"])

    def fit(self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None) -> "Self":
        """Fit sequences that lie end to end. Rows depend on each other, so take no weights."""
        options = {**self._begin(), "has_lengths": lengths is not None}
        if y is None:
            X, y = None, self._series(X, self.family in ("binomial", "multinomial"), is_new=True)
        elif X is None:
            raise ValueError("X is None; for a model without inputs, give the series as X")
        design, rows = self._training(options, X, y, offset)
        rows = replace(rows, lengths=lengths_of(lengths, rows.x.shape[0])).native()
        self._fit(lambda hooks: _native.fit_experts(rows, design, True, hooks), options)
        return self

    def _series(self, X: Data, has_classes: bool, *, is_new: bool = False) -> Data:
        if not has_classes:
            return self._numbers(X, is_new=is_new)
        X = self._matched(X, is_new=is_new)
        self._check_columns(X, is_new=is_new)
        return column_or_1d(X)

    def _sequences(self, X: Data, y: Data, lengths: Data, offset: Data) -> Rows:
        check_is_fitted(self)
        design = self._model.design
        if lengths is None and (names := _frames.column(X, design.sequence)) is not None:
            lengths = _run_lengths(names)
        if design.columns:
            if y is None:
                raise ValueError("each row's prediction rests on the earlier targets; give y")
            rows = self._rows(X, y, offset)
        else:
            has_classes = bool(design.classes)
            y = self._series(X, has_classes) if y is None else y
            series = self._targets(y, has_classes=has_classes)
            offset = _frames.column(X, design.offset) if offset is None else offset
            rows = Rows(series[:, :0], series, offset=vector(offset, "offset"))
        count = rows.x.shape[0]
        return replace(rows, lengths=lengths_of(lengths, count) or [count])

    def _blank(self, X: Data, offset: Data, name: str) -> Rows:
        """Rows without targets: so many, or with these inputs."""
        check_is_fitted(self)
        design = self._model.design
        if isinstance(X, Integral) == bool(design.columns):
            wanted = "the inputs of the rows" if design.columns else "a number of rows"
            raise ValueError(f"for this model {name} must be {wanted}")
        if design.columns:
            rows = self._rows(X, None, offset)
        else:
            rows = Rows(no_inputs(X, name), offset=vector(offset, "offset"))
        return replace(rows, y=np.full((rows.x.shape[0], len(design.targets)), np.nan)).native()

    def predict_distribution(
        self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None
    ) -> Predictive:
        """The distribution of each row's targets, given its inputs and the earlier rows."""
        return Predictive(self, self._sequences(X, y, lengths, offset))

    def predict(
        self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None
    ) -> Data:
        """The mean of that distribution, or its likeliest class. `decode` gives the states."""
        mean = self.predict_distribution(X, y, lengths=lengths, offset=offset).mean()
        return self._labels(mean.argmax(axis=1)) if self._model.design.classes else mean

    def forecast(
        self,
        X: Data,
        y: Data = None,
        *,
        future: Data,
        offset: Data = None,
        future_offset: Data = None,
    ) -> Predictive:
        """The distribution at each row after one sequence: so many, or with the `future` inputs."""
        past = self._sequences(X, y, None, offset).native()
        ahead = self._blank(future, future_offset, "future")
        if past.arrays().keys() != ahead.arrays().keys():
            raise ValueError("give both offset and future_offset, or neither")
        joined = {
            key: np.concatenate([own, ahead.arrays()[key]]) for key, own in past.arrays().items()
        }
        *earlier, last = past.lengths or [0]
        rows = Rows(**joined, lengths=[*earlier, last + len(ahead.x)])
        return Predictive(self, rows, first=len(past.x))

    def score_samples(
        self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None
    ) -> Data:
        """The log density of each row's targets, given its inputs and the earlier rows."""
        return self._ask(self._sequences(X, y, lengths, offset), Question("log_density"))[:, 0]

    def score(self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None) -> float:
        """The mean of `score_samples`, over the rows that have a target."""
        rows = self._sequences(X, y, lengths, offset)
        known = (~np.isnan(rows.y)).any(axis=1).sum()
        return float(self._ask(rows, Question("log_density")).sum() / known)

    def filter(self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None) -> Data:
        """The probability of each of `experts_` at each row, given the rows up to it."""
        return self._by_expert(self._sequences(X, y, lengths, offset), "posteriors")

    def smooth(self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None) -> Data:
        """The probability of each of `experts_` at each row, given its whole sequence."""
        return self._by_expert(self._sequences(X, y, lengths, offset), "smooth")

    def _places(self, nodes: Data) -> Data:
        if is_dask(nodes):
            return nodes.map_blocks(self.experts_.searchsorted, dtype=np.intp)
        return self.experts_.searchsorted(nodes)

    def decode(self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None) -> Data:
        """The expert at each row on the likeliest path, as a place among `experts_`."""
        path = self._ask(self._sequences(X, y, lengths, offset), Question("path"))
        return self._places(path[:, 0])

    def sample(
        self,
        X: Data,
        random_state: RandomState = None,
        *,
        lengths: Data = None,
        offset: Data = None,
    ) -> tuple[Data, Data]:
        """Draw the targets and the experts of sequences: of so many rows, or with these inputs."""
        rows = self._blank(X, offset, "X")
        rows = replace(rows, lengths=lengths_of(lengths, len(rows.x)))
        drawn = self._ask(rows, Question("simulate", seed=seed_of(random_state)))
        return self._as_given(drawn[:, :-1]), self._places(drawn[:, -1])

    def report(
        self, X: Data = None, y: Data = None, *, lengths: Data = None, offset: Data = None
    ) -> Report:
        """The report on these rows, or else on the model alone."""
        if X is None:
            return self._report(None)
        rows = self._sequences(X, y, lengths, offset)
        if len(rows.lengths or []) > 1 and self._model.design.sequence is None:
            raise ValueError("the model was fitted to one sequence; report on one at a time")
        return self._report_on(X, rows)
