"""Hierarchical mixtures of experts."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from . import _native, _partitions
from ._estimator import Hooks
from ._predictive import Predictive
from ._report import Report
from ._rows import Data, Question, is_dask, weights_of
from ._trees import Tree

if TYPE_CHECKING:
    from collections.abc import Callable

    from typing_extensions import Self


@dataclass(kw_only=True, eq=False, repr=False)
class Experts(Tree):
    """The parameters of every mixture of experts.

    Parameters
    ----------
    gates : {"linear", "bayes"}, default="linear"
        A softmax of linear scores, or Bayes' rule on a Gaussian of the inputs at each expert.
    prune : bool, default=False
        Whether to remove experts from one tree while that shortens its description length.
    early_stopping : float or int, optional
        Stop one tree's EM by this share of the rows, or by so many folds.
    subsample : int, optional
        Choose one tree and its start on so many random rows, and then run EM on all. The default is
        all the rows, or 32,768 of a Dask array.
    """

    gates: Literal["linear", "bayes"] = "linear"
    prune: bool = False
    early_stopping: float | int | None = None
    subsample: int | None = None

    def _job(
        self, options: dict[str, Any], X: Data, y: Data, sample_weight: Data, offset: Data
    ) -> "tuple[Callable[[Hooks], _native.Model], dict[str, Any], _partitions.Passes | None]":
        design, whole = self._training(options, X, y, offset)
        if len(design.classes) == 2:
            options["family"] = "binomial"
        if not is_dask(whole.y) and np.isnan(whole.y).all(axis=1).any():
            raise ValueError("Input y contains NaN in a whole row; drop the rows without a target")
        whole = replace(whole, weights=weights_of(sample_weight))
        rows, passes = _partitions.plan(whole, options, len(design.classes))
        counted = rows.y if rows.weights is None else rows.y[rows.weights != 0]
        if design.classes and (counted == counted[:1]).all():
            raise ValueError("only one class has weight; give weight to rows of two or more")
        return lambda hooks: _native.fit_experts(rows, design, False, hooks), options, passes

    def log_density(self, X: Data, y: Data, *, offset: Data = None) -> Data:
        """The log density, or log probability, of each row's targets."""
        return self._ask(self._rows(X, y, offset), Question("log_density"))[:, 0]

    def priors(self, X: Data, *, offset: Data = None) -> Data:
        """The probability of each of `experts_`, given the inputs."""
        return self._by_expert(self._rows(X, None, offset), "priors")

    def posteriors(self, X: Data, y: Data, *, offset: Data = None) -> Data:
        """The probability of each of `experts_`, given the inputs and the targets."""
        return self._by_expert(self._rows(X, y, offset), "posteriors")

    def report(self, X: Data = None, y: Data = None, *, offset: Data = None) -> Report:
        """The report on these rows, or else on the model alone."""
        return self._report(None) if X is None else self._report_on(X, self._rows(X, y, offset))


@dataclass(kw_only=True, eq=False, repr=False)
class HMERegressor(RegressorMixin, Experts):
    """A hierarchical mixture of experts (Jordan 1994), which predicts whole distributions.

    NaN stands for an input, or for one of several targets, that is missing at random.

    Parameters
    ----------
    family : {"gaussian", "poisson", "gamma"}, default="gaussian"
        Real targets, of which there may be several; counts; or positive numbers.
    calibration : float, optional
        Leave this share of the rows out of the fit, and calibrate intervals on them.
    """

    family: Literal["gaussian", "poisson", "gamma"] = "gaussian"
    calibration: float | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> "Self":
        """Fit the rows, each of which counts as `sample_weight` rows.

        Every expert adds any `offset`, such as the log of an exposure, to its linear predictor.
        """
        if self.family not in ("gaussian", "poisson", "gamma"):
            raise ValueError(
                f"family must be 'gaussian', 'poisson' or 'gamma', not {self.family!r}"
            )
        self._fit(*self._job(self._begin(), X, y, sample_weight, offset))
        return self

    def predict_distribution(self, X: Data, *, offset: Data = None) -> Predictive:
        """The distribution of each row's targets."""
        return Predictive(self, self._rows(X, None, offset))

    def predict(self, X: Data, *, quantiles: Data = None, offset: Data = None) -> Data:
        """Each row's mean, or else its `quantiles` at these levels."""
        predictive = self.predict_distribution(X, offset=offset)
        return predictive.mean() if quantiles is None else predictive.quantiles(quantiles)


@dataclass(kw_only=True, eq=False, repr=False)
class HMEClassifier(ClassifierMixin, Experts):
    """A hierarchical mixture of logistic experts (Jordan 1994), for two `classes_` or more.

    NaN stands for an input that is missing at random.
    """

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> "Self":
        """Fit the rows, each of which counts as `sample_weight` rows.

        With two classes, every expert adds any `offset` to its log odds.
        """
        options = {**self._begin(), "family": "multinomial"}
        self._fit(*self._job(options, X, y, sample_weight, offset))
        return self

    def predict_proba(self, X: Data, *, offset: Data = None) -> Data:
        """The probability of each of `classes_`."""
        return self._ask(self._rows(X, None, offset), Question("mean"))

    def predict(self, X: Data, *, offset: Data = None) -> Data:
        """The likeliest class of each row."""
        return self._labels(self.predict_proba(X, offset=offset).argmax(axis=1))
