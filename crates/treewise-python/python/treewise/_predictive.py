"""Predictive distributions."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ._estimator import RandomState, seed_of
from ._rows import Data, Question, Rows
from ._trees import Tree


class Predictive:
    """The distribution of the targets in each of some rows. Nothing is computed until it is asked.

    An estimator's `predict_distribution` makes it. Results have a row for each row, and then an
    axis of targets unless the model was fitted to a flat `y`.
    """

    def __init__(self, tree: Tree, rows: Rows, first: int = 0) -> None:
        # A copy, which a later fit does not change.
        self._tree, self._rows, self._first = copy.copy(tree), rows, first

    def _ask(self, question: Question, y: Data = None) -> Data:
        rows = self._rows
        if y is not None:
            if rows.y is not None:
                raise ValueError("a Markov tree's rows have their targets; give no y")
            rows = replace(rows, y=self._tree._targets(y, has_classes=False))
        elif self._first and question.name in ("cdf", "log_density"):
            raise ValueError("a forecast has no targets; append them, and predict those rows")
        return self._tree._ask(rows, question)[self._first :]

    def _by_target(self, values: Data, each: int) -> Data:
        return values if self._tree._is_flat else values.reshape(values.shape[0], -1, each)

    def mean(self) -> Data:
        """The mean, or the probability of each class."""
        values = self._ask(Question("mean"))
        return values if hasattr(self._tree, "classes_") else self._tree._as_given(values)

    def variance(self) -> Data:
        """The variance."""
        return self._tree._as_given(self._ask(Question("variance")))

    def quantiles(self, levels: Data) -> Data:
        """The quantile at one level, or with a last axis for each of a list of them."""
        each = np.asarray(levels, np.float64)
        if each.ndim > 1 or not each.size:
            raise ValueError("give one level, or a list of them")
        values = self._by_target(self._ask(Question("quantiles", each.ravel().tolist())), each.size)
        return values if each.ndim else values[..., 0]

    def interval(self, coverage: float = 0.9) -> Data:
        """The ends of the central interval, on a last axis.

        They are calibrated if the fit was, and infinite where that cannot vouch for them.
        """
        return self._by_target(self._ask(Question("interval", [coverage])), 2)

    def cdf(self, y: Data = None) -> Data:
        """The probability of a target no larger than `y`, or than a Markov tree's own."""
        return self._tree._as_given(self._ask(Question("cdf"), y))

    def log_density(self, y: Data = None) -> Data:
        """The joint log density, or log probability, of `y`, or of a Markov tree's own targets."""
        return self._ask(Question("log_density"), y)[:, 0]

    def sample(self, n_samples: int | None = None, random_state: RandomState = None) -> Data:
        """A draw for each row on its own, or `n_samples` of them on a last axis."""
        if n_samples is not None and n_samples < 1:
            raise ValueError(f"n_samples must be 1 or more, not {n_samples}")
        seeds = np.random.SeedSequence(seed_of(random_state)).generate_state(n_samples or 1)
        draws = [self._tree._as_given(self._ask(Question("sample", seed=int(s)))) for s in seeds]
        return draws[0] if n_samples is None else np.stack(draws, axis=-1)


def predict_distribution(model: Any, X: Data, **params: Any) -> Predictive:
    """`model.predict_distribution(X)`, where `model` may be a `Pipeline` or a fitted search."""
    while not isinstance(model, Tree):
        if isinstance(model, Pipeline):
            X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            break
    if not hasattr(model, "predict_distribution"):
        raise TypeError(f"{type(model).__name__} has no predictive distribution")
    predictive: Predictive = model.predict_distribution(X, **params)
    return predictive
