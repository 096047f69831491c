"""Hierarchical mixtures of experts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from . import _frames
from ._checks import Data, RandomState, is_dask
from ._density import LOG_DENSITY, logs_of
from ._online import Incremental
from ._predictive import PREDICTION, Predictive
from ._report import Report
from ._rows import Rows
from ._trees import Families, Tree

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(kw_only=True, eq=False, repr=False)
class Experts(Tree, Incremental):
    """The parameters of every mixture of experts.

    Parameters
    ----------
    effort : float, optional
        Trades time for accuracy in the default fit, from 0.1 to 100. The default is 1.
    gates : {"linear", "bayes"}, default="linear"
        A softmax of linear scores, or Bayes' rule on a Gaussian of the inputs at each expert.
    prune : bool, default=False
        Whether to remove experts from one tree while that shortens its description length.
    early_stopping : float or int, optional
        Stop one tree's EM by this share of the rows, or by so many folds.
    """

    effort: float | None = None
    gates: Literal["linear", "bayes"] = "linear"
    prune: bool = False
    early_stopping: float | int | None = None

    def _training(
        self, X: Data, y: Data, roles: dict[str, Data], *, family: Families | None
    ) -> Rows:
        """The rows of a new fit. Without a `family` they are those of a classifier."""
        self._forget()
        inputs = self._inputs(X, is_new=True)
        has_trials = roles.get("trials") is not None
        self._is_mixed = family is not None and any(
            self._holds_classes(family, has_trials=has_trials)
        )
        if self._is_mixed and y is not None and _frames.width_of(y) == 1:
            raise ValueError(
                f"one target of the family {family!r} holds classes; use HMEClassifier"
            )
        targets = self._new_targets(y, None, has_classes=family is None)
        is_held = not (family is None or self._is_mixed or is_dask(y))
        if is_held and np.isnan(targets.data.reshape(len(targets.data), -1)).all(axis=1).any():
            raise ValueError("Input y contains NaN in a whole row; drop the rows without a target")
        return self._new_rows((inputs, targets), roles)

    def _batch(self, X: Data, y: Data, roles: dict[str, Data], *, family: Families | None) -> Rows:
        if self.__sklearn_is_fitted__():
            return self._with_roles((self._inputs(X), self._known_targets(y)), X, roles)
        return self._training(X, y, roles, family=family)

    def _scored(
        self, X: Data, y: Data, sample_weight: Data, roles: dict[str, Data]
    ) -> tuple[Any, Any, Any]:
        """The prediction, the targets and any weights of each row."""
        rows = self._with_roles((self._inputs(X), self._known_targets(y)), X, roles)
        rows, name = self._weighted(rows, sample_weight)
        names = [*self._targets, *([name] if name else [])]
        prediction, columns = self._answer_beside(rows, PREDICTION, names)
        weights = columns[:, -1].astype(float) if name else None
        return prediction, columns[:, : len(self._targets)], weights

    def log_density(self, X: Data, y: Data, **roles: Data) -> Data:
        """The log density, or log probability, of each row's targets.

        The `roles` are those of `fit`. A subject's row is given that subject's earlier rows.
        """
        return logs_of(self._ask(self._rows(X, y, roles), LOG_DENSITY))

    def priors(self, X: Data, **roles: Data) -> Data:
        """The probability of each of `experts_`, given the inputs."""
        return self._ask(self._rows(X, None, roles), {"only": "priors"})[:, self.experts_]

    def posteriors(self, X: Data, y: Data, **roles: Data) -> Data:
        """The probability of each of `experts_`, given the row, or all the rows of its subject."""
        return self._ask(self._rows(X, y, roles), {"only": "posteriors"})[:, self.experts_]

    def residuals(self, X: Data, y: Data, **roles: Data) -> Data:
        """The quantile residuals, which are standard normal if the model is right."""
        return self._by_target(self._ask(self._rows(X, y, roles), {"only": "residuals"}))

    def importances(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        random_state: RandomState = 0,
        **roles: Data,
    ) -> dict[str, Any]:
        """The columns "input" and "importance" for a data frame, the greatest first.

        An importance is the fall in the rows' mean log density when that column is shuffled among
        them. Rows that the fit did not see tell best.
        """
        return self._importances(self._rows(X, y, roles), sample_weight, random_state)

    def effect(
        self,
        X: Data,
        column: str | int,
        *,
        quantiles: Data = None,
        random_state: RandomState = 0,
        **roles: Data,
    ) -> dict[str, Any]:
        """The mean prediction with one `column` set to each of some of its values in every row.

        The result has named columns for a data frame: the values, "prediction", and the mean of the
        rows' `quantiles`, by default at 0.05 and 0.95. Classes get their probabilities instead.
        """
        return self._effect(self._rows(X, None, roles), column, quantiles, random_state)

    def report(self, X: Data = None, y: Data = None, **roles: Data) -> Report:
        """The report on these rows, or else on the model alone."""
        if X is not None and y is None:
            raise ValueError("a report on rows needs their targets; give y")
        return self._report(None if y is None else self._rows(X, y, roles))


@dataclass(kw_only=True, eq=False, repr=False)
class HMERegressor(RegressorMixin, Experts):
    """A hierarchical mixture of experts (Jordan 1994), which predicts whole distributions.

    NaN stands for an input, or for one of several targets, that is missing at random.

    Parameters
    ----------
    family : str or list of str, default="gaussian"
        The distribution at each expert, for all the targets or for each: "gaussian" or "student"
        for real numbers; "gamma", "lognormal" or "weibull" for positive ones; "poisson" or
        "negative-binomial" for counts; "beta" for shares; and "binomial" for successes in `trials`.
        Some of several targets may have a family of classes. "auto" chooses by the targets' values
        and by held-out rows.
    calibration : float, optional
        Leave this share of the rows out of the fit, and calibrate intervals on them.
    """

    family: Families = "gaussian"
    calibration: float | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        offset: Data = None,
        trials: Data = None,
        censored: Data = None,
        subject: Data = None,
    ) -> "Self":
        """Fit the rows, each of which counts as `sample_weight` rows. `X` may be None.

        Every expert adds any `offset`, such as the log of an exposure, to its linear predictor. A
        binomial target counts the successes in `trials`. `censored` is 1 where the target is only a
        lower bound. All the rows of one `subject` have one expert. The other methods take these
        roles by the same names.
        """
        roles = {"offset": offset, "trials": trials, "censored": censored, "subject": subject}
        self._fit(self._training(X, y, roles, family=self.family), sample_weight, **self._roles())
        return self

    def partial_fit(
        self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None, **roles: Data
    ) -> "Self":
        """Learn from one more batch, by on-line EM of one tree, which may be one that `fit` gave.

        The first batch must have every category, and the first 4,096 rows or so should be typical.
        """
        rows = self._batch(X, y, {"offset": offset, **roles}, family=self.family)
        self._learn(rows, sample_weight, **self._roles())
        return self

    def score(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        offset: Data = None,
        trials: Data = None,
        subject: Data = None,
    ) -> float:
        """The coefficient of determination of the mean."""
        check_is_fitted(self)
        if self._is_mixed or "censored" in self._role_columns:
            raise ValueError("classes and censored rows have no R²; take the mean of log_density")
        roles = {"offset": offset, "trials": trials, "subject": subject}
        means, targets, weights = self._scored(X, y, sample_weight, roles)
        return float(r2_score(targets, means, sample_weight=weights))

    def predict_distribution(self, X: Data, **roles: Data) -> Predictive:
        """The distribution of each row's targets, as for a subject that is new."""
        return Predictive(self, self._rows(X, None, roles))

    def predict(
        self, X: Data, *, quantiles: Data = None, offset: Data = None, trials: Data = None
    ) -> Data:
        """Each row's mean, or else its `quantiles` at these levels."""
        predictive = self.predict_distribution(X, offset=offset, trials=trials)
        return predictive.mean() if quantiles is None else predictive.quantiles(quantiles)


@dataclass(kw_only=True, eq=False, repr=False)
class HMEClassifier(ClassifierMixin, Experts):
    """A hierarchical mixture of logistic experts (Jordan 1994), for two `classes_` or more.

    NaN stands for an input that is missing at random.

    Parameters
    ----------
    ordinal : bool, default=False
        Whether the classes are numbers in an order, with proportional odds.
    """

    ordinal: bool = False

    def _roles(self) -> dict[str, Any]:
        family = "binomial" if len(self.classes_) == 2 else "multinomial"
        return {**super()._roles(), "family": "ordinal" if self.ordinal else family}

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        offset: Data = None,
        subject: Data = None,
    ) -> "Self":
        """Fit the rows, each of which counts as `sample_weight` rows.

        With two classes or ordinal ones, every expert adds any `offset` to its log odds. All the
        rows of one `subject` have one expert.
        """
        rows = self._training(X, y, {"offset": offset, "subject": subject}, family=None)
        self._fit(rows, sample_weight, **self._roles())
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
        rows = self._batch(X, y, {"offset": offset}, family=None)
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(
                f"the first batch has the classes {self.classes_}; give it every class"
            )
        self._learn(rows, sample_weight, **self._roles())
        return self

    def predict_proba(self, X: Data, *, offset: Data = None) -> Data:
        """The probability of each of `classes_`."""
        return self._by_class(self._ask(self._rows(X, None, {"offset": offset}), PREDICTION))

    def predict(self, X: Data, *, offset: Data = None) -> Data:
        """The likeliest class of each row."""
        return self._as_given(self._ask(self._rows(X, None, {"offset": offset}), PREDICTION))

    @available_if(lambda self: self.ordinal)  # type: ignore[untyped-decorator]
    def predict_distribution(self, X: Data, *, offset: Data = None) -> Predictive:
        """The distribution of each row's ordinal class, with its quantiles."""
        return Predictive(self, self._rows(X, None, {"offset": offset}))

    def score(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> float:
        """The share of the rows whose likeliest class is right."""
        prediction, targets, weights = self._scored(X, y, sample_weight, {"offset": offset})
        predicted = self._target_block(self._as_given(prediction)).arrays()[self._targets]
        return float(np.average((predicted == targets)[:, 0], weights=weights))
