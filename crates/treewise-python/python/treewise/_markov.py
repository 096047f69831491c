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
from ._trees import Families, Tree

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
    other methods then take that series as `X` too. NaN stands for a missing value. Every method
    takes the `roles` of `HMERegressor.fit`, such as `offset`.

    Parameters
    ----------
    family : str or list of str, default="gaussian"
        The distribution at each expert, for all the targets or for each: one of `HMERegressor`'s,
        or for `classes_` "binomial", "multinomial" or "ordinal".
    lags : int, optional
        Add so many earlier rows' targets to the experts' inputs, as "NAME_lag1" and so on. The
        first rows of each sequence then only serve as lags, and their answers are NaN.
    stationary : bool, default=False
        Whether each chain starts in its stationary distribution. The gates must have no inputs.
    markov : bool, default=True
        Whether the gates remember. With `lags` alone, the model is a mixture of autoregressions.

    Attributes
    ----------
    transitions_ : dict of int to ndarray
        For each gate, the probability of each child at the mean input: a row for each last one.
    start_probabilities_ : ndarray of shape (n_nodes,)
        The probability that its gate chooses each node at a first row.
    """

    family: Families = "gaussian"
    lags: int | None = None
    stationary: bool = False
    markov: bool = True

    def _lag_names(self) -> list[str]:
        count = min(int(self.lags), 1024) if isinstance(self.lags, Integral) else 0
        return [f"{name}_lag{delay + 1}" for delay in range(count) for name in self._targets]

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.transitions_: dict[int, Floats] = {
            node: np.array(table)
            for node, table in enumerate(facts.get("transitions", []))
            if table
        }
        self.start_probabilities_ = np.array(facts.get("start_probabilities", []))

    def fit(
        self,
        X: Data,
        y: Data = None,
        *,
        lengths: Data = None,
        sample_weight: Data = None,
        offset: Data = None,
        **roles: Data,
    ) -> "Self":
        """Fit sequences that lie end to end.

        A sequence counts as many times as the `sample_weight` of its heaviest row. A lighter row's
        density is raised to the power of its share of that weight.
        """
        if not (self.markov or self.lags):
            raise ValueError("without markov or lags the rows are independent; use HMERegressor")
        if X is None:
            raise ValueError("X is None; for a model without inputs, give the series as X")
        self._forget()
        self._has_inputs = y is not None
        has_classes = any(
            self._holds_classes(self.family, has_trials=roles.get("trials") is not None)
        )
        self._is_mixed = has_classes and _frames.width_of(X if y is None else y) > 1
        blocks: tuple[Block, ...]
        if self._has_inputs:
            inputs = self._inputs(X, is_new=True)
            blocks = inputs, self._new_targets(y, None, has_classes=has_classes)
        else:
            series = self._series(X, has_classes=has_classes, is_new=True)
            blocks = (self._new_targets(series, self._names(), has_classes=has_classes),)
        rows = self._new_rows(blocks, {"offset": offset, **roles})
        sequence = None if lengths is None else _frames.unused("sequence", rows.names)
        rows = replace(rows, lengths=lengths, sequence=sequence)
        self._fit(rows, sample_weight, **self._roles())
        return self

    def _series(self, X: Data, *, has_classes: bool, is_new: bool = False) -> Data:
        X = self._matched(X, is_new=is_new)
        if self._is_mixed:
            self._check_width(X, is_new=is_new)
            return X
        if not has_classes:
            return self._numbers(X, is_new=is_new).data
        X = X if is_dask(X) else np.asarray(X).reshape(len(X), -1)
        self._check_width(X, is_new=is_new)
        return X if is_dask(X) else X[:, 0]

    def _sequences(self, X: Data, y: Data, lengths: Data, roles: dict[str, Data]) -> Rows:
        check_is_fitted(self)
        if lengths is None and (names := _frames.column(X, self._sequence)) is not None:
            lengths = _run_lengths(names)
        if not self._has_inputs:
            y = self._series(X, has_classes=hasattr(self, "classes_")) if y is None else y
            rows = self._with_roles((self._known_targets(y),), X, roles)
        elif y is None:
            raise ValueError("each row's prediction rests on the earlier targets; give y")
        else:
            rows = self._rows(X, y, roles)
        return replace(rows, lengths=lengths, sequence=self._sequence)

    def _without_targets(self, X: Data, roles: dict[str, Data], name: str) -> Rows:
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
        return replace(self._with_roles((*inputs, gaps), X, roles), sequence=self._sequence)

    def _of_sequences(
        self, output: str, X: Data, y: Data, lengths: Data, roles: dict[str, Data]
    ) -> Data:
        rows = self._sequences(X, y, lengths, roles)
        return self._ask(rows, {"only": output}, in_sequences=True)

    def predict_distribution(
        self, X: Data, y: Data = None, *, lengths: Data = None, **roles: Data
    ) -> Predictive:
        """The distribution of each row's targets, given its inputs and the earlier rows."""
        return Predictive(self, self._sequences(X, y, lengths, roles))

    def predict(
        self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None, **roles: Data
    ) -> Data:
        """The mean of that distribution, or its likeliest class. `decode` gives the states."""
        roles["offset"] = offset
        return self._as_given(self._of_sequences("prediction", X, y, lengths, roles))

    def forecast(
        self,
        X: Data,
        y: Data = None,
        *,
        future: Data,
        future_offset: Data = None,
        future_trials: Data = None,
        random_state: RandomState = 0,
        **roles: Data,
    ) -> Predictive:
        """The distribution at each row after one sequence: so many, or with the `future` inputs.

        With `lags` it is a mixture over paths, which `random_state` draws.
        """
        past = self._held(self._sequences(X, y, None, roles))
        later = {"offset": future_offset, "trials": future_trials}
        ahead = self._held(self._without_targets(future, later, "future"))
        names = [name for key in past.arrays for name in key if name != self._sequence]
        given = [name for key in ahead.arrays for name in key]
        gaps = np.full((len(ahead), 1), np.nan)
        joined = [
            np.concatenate([past.columns([name]), ahead.columns([name]) if name in given else gaps])
            for name in names
        ]
        blocks = tuple(
            Block((name,), values, (0,) * (values.dtype == object))
            for name, values in zip(names, joined, strict=True)
        )
        lengths = np.diff([0, *past.breaks, len(past) + len(ahead)])
        rows = Rows(blocks, lengths, self._sequence)
        return Predictive(self, rows, len(ahead), seed_of(random_state))

    def score_samples(
        self, X: Data, y: Data = None, *, lengths: Data = None, **roles: Data
    ) -> Data:
        """The log density of each row's targets, given its inputs and the earlier rows."""
        return logs_of(self._of_sequences("log_density", X, y, lengths, roles))

    def score(
        self, X: Data, y: Data = None, *, lengths: Data = None, offset: Data = None, **roles: Data
    ) -> float:
        """The mean of `score_samples`, over the rows that have a target."""
        roles["offset"] = offset
        rows = self._sequences(X, y, lengths, roles)
        return float(np.nanmean(self._answer_beside(rows, LOG_DENSITY, [], in_sequences=True)[0]))

    def filter(self, X: Data, y: Data = None, *, lengths: Data = None, **roles: Data) -> Data:
        """The probability of each of `experts_` at each row, given the rows up to it."""
        return self._of_sequences("posteriors", X, y, lengths, roles)[:, self.experts_]

    def smooth(self, X: Data, y: Data = None, *, lengths: Data = None, **roles: Data) -> Data:
        """The probability of each of `experts_` at each row, given its whole sequence."""
        return self._of_sequences("smoothed", X, y, lengths, roles)[:, self.experts_]

    def residuals(self, X: Data, y: Data = None, *, lengths: Data = None, **roles: Data) -> Data:
        """The quantile residuals, which are standard normal if the model is right."""
        return self._by_target(self._of_sequences("residuals", X, y, lengths, roles))

    def _places(self, nodes: Data) -> Data:
        if is_dask(nodes):
            return nodes.map_blocks(self.experts_.searchsorted, dtype=np.intp)
        return np.where(np.isnan(nodes), -1, self.experts_.searchsorted(nodes))

    def decode(self, X: Data, y: Data = None, *, lengths: Data = None, **roles: Data) -> Data:
        """The expert at each row on the likeliest path, as a place among `experts_`.

        A row that only serves as a lag gets -1.
        """
        return self._places(self._of_sequences("path", X, y, lengths, roles)[:, 0])

    def sample(
        self,
        X: Data,
        random_state: RandomState = None,
        *,
        y: Data = None,
        lengths: Data = None,
        **roles: Data,
    ) -> tuple[Data, Data]:
        """Draw the targets and the experts of sequences: of so many rows, or with these inputs.

        With `lags`, give rows as to `predict`. The first of each sequence begin the draws, which
        stand for the others.
        """
        is_plain = lengths is None and all(values is None for values in roles.values())
        if isinstance(X, Integral) and not self._has_inputs and is_plain:
            drawn = self._draw(int(X), random_state, "X")
        else:
            if self.lags:
                rows = self._sequences(X, y, lengths, roles)
            else:
                rows = replace(self._without_targets(X, roles, "X"), lengths=lengths)
            question = {"sample": {"count": 1, "seed": seed_of(random_state)}}
            drawn = self._asker(question)(self._held(rows))
        experts = self._places(drawn[:, -1]) if self.markov else None
        return self._as_given(drawn[:, : len(self._targets)]), experts

    def importances(
        self,
        X: Data,
        y: Data = None,
        *,
        lengths: Data = None,
        random_state: RandomState = 0,
        **roles: Data,
    ) -> dict[str, Any]:
        """As `HMERegressor.importances`, of the inputs and of any lags."""
        return self._importances(self._sequences(X, y, lengths, roles), None, random_state)

    def effect(
        self,
        X: Data,
        y: Data = None,
        *,
        column: str | int,
        quantiles: Data = None,
        lengths: Data = None,
        random_state: RandomState = 0,
        **roles: Data,
    ) -> dict[str, Any]:
        """As `HMERegressor.effect`, for an input or a lag such as "y_lag1"."""
        return self._effect(self._sequences(X, y, lengths, roles), column, quantiles, random_state)

    def report(
        self, X: Data = None, y: Data = None, *, lengths: Data = None, **roles: Data
    ) -> Report:
        """The report on these rows, or else on the model alone."""
        return self._report(None if X is None else self._sequences(X, y, lengths, roles))
