"""Hidden Markov decision trees."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from . import _frames, _native
from ._checks import Data, Floats, RandomState, is_dask, seed_of
from ._density import LOG_DENSITY, logs_of
from ._predictive import Predictive
from ._report import Report
from ._rows import Block, Rows
from ._trees import HAS_CLASSES, Tree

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
    family : str, default="gaussian"
        The distribution at each expert: one of `HMERegressor`'s, or for `classes_` "binomial" or
        "multinomial".

    Attributes
    ----------
    transitions_ : dict of int to ndarray
        For each gate, the probability of each child at the mean input: a row for each last one.
    start_probabilities_ : ndarray of shape (n_nodes,)
        The probability that its gate chooses each node at a first row.
    """

    family: str = "gaussian"

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.transitions_: dict[int, Floats] = {
            node: np.array(table) for node, table in enumerate(facts["transitions"]) if table
        }
        self.start_probabilities_ = np.array(facts["start_probabilities"])

    def fit(self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None) -> "Self":
        """Fit sequences that lie end to end. Rows depend on each other, so take no weights."""
        if X is None:
            raise ValueError("X is None; for a model without inputs, give the series as X")
        self._forget()
        self._has_inputs = y is not None
        has_classes = isinstance(self.family, str) and HAS_CLASSES.get(self.family, False)
        blocks: tuple[Block, ...]
        if self._has_inputs:
            inputs = self._inputs(X, is_new=True)
            blocks = inputs, self._new_targets(y, None, has_classes=has_classes)
        else:
            series = self._series(X, has_classes=has_classes, is_new=True)
            blocks = (self._new_targets(series, self._names(), has_classes=has_classes),)
        rows = self._new_rows(blocks, offset)
        sequence = None if lengths is None else _frames.unused("sequence", rows.names)
        rows = replace(rows, lengths=lengths, sequence=sequence)
        self._fit(rows, None, markov=True, **self._roles())
        return self

    def _series(self, X: Data, *, has_classes: bool, is_new: bool = False) -> Data:
        X = self._matched(X, is_new=is_new)
        if not has_classes:
            return self._numbers(X, is_new=is_new).data
        X = X if is_dask(X) else np.asarray(X).reshape(len(X), -1)
        self._check_width(X, is_new=is_new)
        return X if is_dask(X) else X[:, 0]

    def _sequences(self, X: Data, y: Data, lengths: Data, offset: Data) -> Rows:
        check_is_fitted(self)
        if lengths is None and (names := _frames.column(X, self._sequence)) is not None:
            lengths = _run_lengths(names)
        if not self._has_inputs:
            y = self._series(X, has_classes=hasattr(self, "classes_")) if y is None else y
            rows = self._with_offset((self._known_targets(y),), X, offset)
        elif y is None:
            raise ValueError("each row's prediction rests on the earlier targets; give y")
        else:
            rows = self._rows(X, y, offset)
        return replace(rows, lengths=lengths, sequence=self._sequence)

    def _without_targets(self, X: Data, offset: Data, name: str) -> Rows:
        """Rows whose targets are gaps: so many, or with these inputs."""
        check_is_fitted(self)
        if isinstance(X, Integral) == self._has_inputs:
            wanted = "the inputs of the rows" if self._has_inputs else "a number of rows"
            raise ValueError(f"for this model {name} must be {wanted}")
        if not self._has_inputs and X < 1:
            raise ValueError(f"{name} must be 1 or more, not {X}")
        inputs = (self._inputs(X),) if self._has_inputs else ()
        count = len(inputs[0].data) if inputs else X
        gaps = Block(self._targets, np.broadcast_to(np.nan, (count, len(self._targets))))
        return replace(self._with_offset((*inputs, gaps), X, offset), sequence=self._sequence)

    def _of_sequences(self, output: str, X: Data, y: Data, lengths: Data, offset: Data) -> Data:
        rows = self._sequences(X, y, lengths, offset)
        return self._ask(rows, {"only": output}, in_sequences=True)

    def predict_distribution(
        self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None
    ) -> Predictive:
        """The distribution of each row's targets, given its inputs and the earlier rows."""
        return Predictive(self, self._sequences(X, y, lengths, offset))

    def predict(
        self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None
    ) -> Data:
        """The mean of that distribution, or its likeliest class. `decode` gives the states."""
        return self._as_given(self._of_sequences("prediction", X, y, lengths, offset))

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
        past = self._held(self._sequences(X, y, None, offset))
        ahead = self._held(self._without_targets(future, future_offset, "future"))
        names = [name for key in past.arrays for name in key if name != self._sequence]
        joined = [
            np.concatenate([part.columns([name]) for part in (past, ahead)]) for name in names
        ]
        blocks = tuple(
            Block((name,), values, (0,) * (values.dtype == object))
            for name, values in zip(names, joined, strict=True)
        )
        lengths = np.diff([0, *past.breaks, len(past) + len(ahead)])
        return Predictive(self, Rows(blocks, lengths, self._sequence), first=len(past))

    def score_samples(
        self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None
    ) -> Data:
        """The log density of each row's targets, given its inputs and the earlier rows."""
        return logs_of(self._of_sequences("log_density", X, y, lengths, offset))

    def score(self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None) -> float:
        """The mean of `score_samples`, over the rows that have a target."""
        rows = self._sequences(X, y, lengths, offset)
        return float(np.nanmean(self._answer_beside(rows, LOG_DENSITY, [], in_sequences=True)[0]))

    def filter(self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None) -> Data:
        """The probability of each of `experts_` at each row, given the rows up to it."""
        return self._of_sequences("posteriors", X, y, lengths, offset)[:, self.experts_]

    def smooth(self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None) -> Data:
        """The probability of each of `experts_` at each row, given its whole sequence."""
        return self._of_sequences("smoothed", X, y, lengths, offset)[:, self.experts_]

    def _places(self, nodes: Data) -> Data:
        if is_dask(nodes):
            return nodes.map_blocks(self.experts_.searchsorted, dtype=np.intp)
        return self.experts_.searchsorted(nodes)

    def decode(self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None) -> Data:
        """The expert at each row on the likeliest path, as a place among `experts_`."""
        return self._places(self._of_sequences("path", X, y, lengths, offset)[:, 0])

    def sample(
        self,
        X: Data,
        random_state: RandomState = None,
        *,
        lengths: Data = None,
        offset: Data = None,
    ) -> tuple[Data, Data]:
        """Draw the targets and the experts of sequences: of so many rows, or with these inputs."""
        if isinstance(X, Integral) and not self._has_inputs and lengths is None and offset is None:
            drawn = self._draw(int(X), random_state, "X")
        else:
            rows = replace(self._without_targets(X, offset, "X"), lengths=lengths)
            question = {"sample": {"count": 1, "seed": seed_of(random_state)}}
            drawn = self._asker(question)(self._held(rows))
        return self._as_given(drawn[:, :-1]), self._places(drawn[:, -1])

    def report(
        self, X: Data = None, y: Data = None, *, lengths: Data = None, offset: Data = None
    ) -> Report:
        """The report on these rows, or else on the model alone."""
        return self._report(None if X is None else self._sequences(X, y, lengths, offset))
