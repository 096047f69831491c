"""Hierarchical mixtures of experts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from ._checks import Data, is_dask
from ._density import LOG_DENSITY, logs_of
from ._online import Incremental
from ._predictive import PREDICTION, Predictive
from ._report import Report
from ._rows import Rows
from ._trees import HAS_CLASSES, Tree

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(kw_only=True, eq=False, repr=False)
class Experts(Tree, Incremental):
    """The parameters of every mixture of experts.

    Parameters
    ----------
    gates : {"linear", "bayes"}, default="linear"
        A softmax of linear scores, or Bayes' rule on a Gaussian of the inputs at each expert.
    prune : bool, default=False
        Whether to remove experts from one tree while that shortens its description length.
    early_stopping : float or int, optional
        Stop one tree's EM by this share of the rows, or by so many folds.
    """

    gates: Literal["linear", "bayes"] = "linear"
    prune: bool = False
    early_stopping: float | int | None = None

    def _training(self, X: Data, y: Data, offset: Data, *, has_classes: bool) -> Rows:
        self._forget()
        inputs = self._inputs(X, is_new=True)
        targets = self._new_targets(y, None, has_classes=has_classes)
        is_held = not (has_classes or is_dask(y))
        if is_held and np.isnan(targets.data.reshape(len(targets.data), -1)).all(axis=1).any():
            raise ValueError("Input y contains NaN in a whole row; drop the rows without a target")
        return self._new_rows((inputs, targets), offset)

    def _batch(self, X: Data, y: Data, offset: Data, *, has_classes: bool) -> Rows:
        if self.__sklearn_is_fitted__():
            return self._with_offset((self._inputs(X), self._known_targets(y)), X, offset)
        return self._training(X, y, offset, has_classes=has_classes)

    def _scored(self, X: Data, y: Data, sample_weight: Data, offset: Data) -> tuple[Any, Any, Any]:
        """The prediction, the targets and any weights of each row."""
        rows = self._with_offset((self._inputs(X), self._known_targets(y)), X, offset)
        rows, name = self._weighted(rows, sample_weight)
        names = [*self._targets, *([name] if name else [])]
        prediction, columns = self._answer_beside(rows, PREDICTION, names)
        weights = columns[:, -1].astype(float) if name else None
        return prediction, columns[:, : len(self._targets)], weights

    def log_density(self, X: Data, y: Data, *, offset: Data = None) -> Data:
        """The log density, or log probability, of each row's targets."""
        return logs_of(self._ask(self._rows(X, y, offset), LOG_DENSITY))

    def priors(self, X: Data, *, offset: Data = None) -> Data:
        """The probability of each of `experts_`, given the inputs."""
        return self._ask(self._rows(X, None, offset), {"only": "priors"})[:, self.experts_]

    def posteriors(self, X: Data, y: Data, *, offset: Data = None) -> Data:
        """The probability of each of `experts_`, given the inputs and the targets."""
        return self._ask(self._rows(X, y, offset), {"only": "posteriors"})[:, self.experts_]

    def report(self, X: Data = None, y: Data = None, *, offset: Data = None) -> Report:
        """The report on these rows, or else on the model alone."""
        if X is not None and y is None:
            raise ValueError("a report on rows needs their targets; give y")
        return self._report(None if X is None else self._rows(X, y, offset))


@dataclass(kw_only=True, eq=False, repr=False)
class HMERegressor(RegressorMixin, Experts):
    """A hierarchical mixture of experts (Jordan 1994), which predicts whole distributions.

    NaN stands for an input, or for one of several targets, that is missing at random.

    Parameters
    ----------
    family : str, default="gaussian"
        The distribution at each expert. Only "gaussian" takes several targets. "student" suits
        outliers, "poisson" counts and "gamma" positive numbers.
    calibration : float, optional
        Leave this share of the rows out of the fit, and calibrate intervals on them.
    """

    family: str = "gaussian"
    calibration: float | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _roles(self) -> dict[str, Any]:
        if isinstance(self.family, str) and HAS_CLASSES.get(self.family):
            raise ValueError(
                f"family must be one of numbers, not {self.family!r}; use HMEClassifier"
            )
        return super()._roles()

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> "Self":
        """Fit the rows, each of which counts as `sample_weight` rows.

        Every expert adds any `offset`, such as the log of an exposure, to its linear predictor.
        """
        self._fit(self._training(X, y, offset, has_classes=False), sample_weight, **self._roles())
        return self

    def partial_fit(
        self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None
    ) -> "Self":
        """Learn from one more batch, by on-line EM of one tree.

        The first batch must have every category, and the first 4,096 rows or so should be typical.
        """
        self._learn(self._batch(X, y, offset, has_classes=False), sample_weight, **self._roles())
        return self

    def score(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> float:
        """The coefficient of determination of the mean."""
        means, targets, weights = self._scored(X, y, sample_weight, offset)
        return float(r2_score(targets, means, sample_weight=weights))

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

    def _roles(self) -> dict[str, Any]:
        family = "binomial" if len(self.classes_) == 2 else "multinomial"
        return {**super()._roles(), "family": family}

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> "Self":
        """Fit the rows, each of which counts as `sample_weight` rows.

        With two classes, every expert adds any `offset` to its log odds.
        """
        self._fit(self._training(X, y, offset, has_classes=True), sample_weight, **self._roles())
        return self

    def partial_fit(
        self,
        X: Data,
        y: Data,
        classes: Data = None,
        sample_weight: Data = None,
        *,
        offset: Data = None,
    ) -> "Self":
        """As `HMERegressor.partial_fit`. The first batch must have all the `classes` too."""
        rows = self._batch(X, y, offset, has_classes=True)
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(
                f"the first batch has the classes {self.classes_}; give it every class"
            )
        self._learn(rows, sample_weight, **self._roles())
        return self

    def predict_proba(self, X: Data, *, offset: Data = None) -> Data:
        """The probability of each of `classes_`."""
        return self._by_class(self._ask(self._rows(X, None, offset), PREDICTION))

    def predict(self, X: Data, *, offset: Data = None) -> Data:
        """The likeliest class of each row."""
        return self._as_given(self._ask(self._rows(X, None, offset), PREDICTION))

    def score(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> float:
        """The share of the rows whose likeliest class is right."""
        prediction, targets, weights = self._scored(X, y, sample_weight, offset)
        predicted = self._target_block(self._as_given(prediction)).arrays()[self._targets]
        return float(np.average((predicted == targets)[:, 0], weights=weights))
