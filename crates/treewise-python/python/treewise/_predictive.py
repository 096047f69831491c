"""Predictive distributions."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ._checks import Data, RandomState, seed_of
from ._density import logs_of
from ._rows import Rows
from ._trees import Tree

PREDICTION = {"only": "prediction"}
OBSERVED = ("cdf", "survival", "log_density")
"""The outputs that need the targets."""


class Predictive:
    """The distribution of the targets in each of some rows. Nothing is computed until it is asked.

    An estimator's `predict_distribution` makes it. Results have a row for each row, and then an
    axis of targets unless the model was fitted to a flat `y`.
    """

    def __init__(self, tree: Tree, rows: Rows, steps: int = 0, seed: int = 0) -> None:
        # A copy, which a later fit does not change.
        self._tree, self._rows = copy.copy(tree), rows
        # A forecast is of so many last rows.
        self._steps, self._seed = steps, seed

    def _ask(self, output: Any, y: Data = None) -> Data:
        rows, tree = self._rows, self._tree
        is_markov = tree._targets[0] in rows.names
        if y is not None:
            if is_markov:
                raise ValueError("a Markov tree's rows have their targets; give no y")
            rows = replace(rows, blocks=(*rows.blocks, tree._known_targets(y)))
        elif output in OBSERVED and not is_markov:
            raise ValueError("this needs the targets; give y")
        elif output in OBSERVED and self._steps:
            raise ValueError("a forecast has no targets; append them, and predict those rows")
        if self._steps:
            ahead = {"steps": self._steps, "outputs": [output], "seed": self._seed}
            return tree._ask(rows, {"forecast": {**ahead, "are_given": True}})
        return tree._ask(rows, {"only": output}, in_sequences=is_markov)

    def _by_target(self, values: Data, each: int) -> Data:
        """Values of the targets, of which each has so many."""
        if hasattr(self._tree, "classes_"):
            return self._tree._classes_of(values)
        values = self._tree._labelled(values) if self._tree._is_mixed else values
        return values if self._tree._is_flat else values.reshape(values.shape[0], -1, each)

    def mean(self) -> Data:
        """The mean, or each class's probability. One of several targets gives its likeliest."""
        tree, values = self._tree, self._ask("prediction")
        return tree._by_class(values) if hasattr(tree, "classes_") else tree._as_given(values)

    def variance(self) -> Data:
        """The variance."""
        return self._tree._by_target(self._ask("variance"))

    def quantiles(self, levels: Data) -> Data:
        """The quantile at one level, or with a last axis for each of a list of them."""
        each = np.asarray(levels, np.float64)
        if each.ndim > 1 or not each.size:
            raise ValueError("give one level, or a list of them")
        values = self._by_target(self._ask({"quantiles": each.ravel().tolist()}), each.size)
        return values if each.ndim else values[..., 0]

    def interval(self, coverage: float = 0.9) -> Data:
        """The ends of the central interval, on a last axis.

        They are calibrated if the fit was, and infinite where that cannot vouch for them.
        """
        return self._by_target(self._ask({"interval": float(coverage)}), 2)

    def cdf(self, y: Data = None) -> Data:
        """The probability of a target no larger than `y`, or than a Markov tree's own."""
        return self._tree._by_target(self._ask("cdf", y))

    def survival(self, y: Data = None) -> Data:
        """The probability of a target larger than `y`, or than a Markov tree's own."""
        return self._tree._by_target(self._ask("survival", y))

    def log_density(self, y: Data = None) -> Data:
        """The joint log density, or log probability, of `y`, or of a Markov tree's own targets."""
        return logs_of(self._ask("log_density", y))

    def sample(self, n_samples: int | None = None, random_state: RandomState = None) -> Data:
        """A draw for each row on its own, or `n_samples` of them on a last axis."""
        if n_samples is not None and n_samples < 1:
            raise ValueError(f"n_samples must be 1 or more, not {n_samples}")
        seeds = np.random.SeedSequence(seed_of(random_state))

        def draw(seed: Any) -> Data:
            return self._tree._as_given(self._ask({"draw": int(seed)}))

        first = draw(seeds.generate_state(1)[0])
        if n_samples is None:
            return first
        if not isinstance(first, np.ndarray):
            return np.stack([draw(seed) for seed in seeds.generate_state(n_samples)], axis=-1)
        # One allocation, so that too many draws are a MemoryError at once.
        draws = np.repeat(first[..., None], n_samples, axis=-1)
        for k, seed in enumerate(seeds.generate_state(n_samples)[1:], 1):
            draws[..., k] = draw(seed)
        return draws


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
