"""The TCA density and Gaussian mixtures."""

import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from sklearn.base import DensityMixin

from . import _frames, _native, _partitions
from ._estimator import Estimator, RandomState, seed_of
from ._report import Report
from ._rows import Data, Floats, Question, Rows, packed, weights_of
from ._separation import Components
from ._signals import signals

if TYPE_CHECKING:
    from typing_extensions import Self


class Likelihood(Estimator):
    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.log_likelihood_: float = facts["log_likelihood"]
        self.n_parameters_: int = facts["parameters"]
        self.bic_: float = facts["bic"]


def no_inputs(count: int, name: str) -> Floats:
    if not 0 < operator.index(count) <= 1 << 31:
        raise ValueError(f"{name} must be from 1 to 2**31, not {count}")
    return np.empty((count, 0))


class Density(DensityMixin, Likelihood):
    def score_samples(self, X: Data) -> Data:
        """The log density of each row."""
        return self._ask(Rows(self._numbers(X)), Question("log_density"))[:, 0]

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The mean log density of the rows."""
        return float(np.average(self.score_samples(X), weights=weights_of(sample_weight)))

    def bic(self, X: Data) -> float:
        """Schwarz's criterion on the rows of `X`. Lower is better."""
        each = np.asarray(self.score_samples(X))
        return float(self.n_parameters_ * np.log(len(each)) - 2 * each.sum())

    def aic(self, X: Data) -> float:
        """Akaike's criterion on the rows of `X`. Lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self.n_parameters_)

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> Data:
        """Draw rows. They come alone, without the labels that scikit-learn's mixture adds."""
        rows = Rows(no_inputs(n_samples, "n_samples"))
        return self._ask(rows, Question("sample", seed=seed_of(random_state)))


@dataclass(eq=False, repr=False)
class TCADensity(Density, Components):
    """A density on components that a tree ties, with a mixture of experts on each edge.

    It has `TCA`'s attributes, and `log_likelihood_`, `n_parameters_` and `bic_` of the fitted rows.

    Parameters
    ----------
    model : {"tca", "ica", "chow-liu", "independent"}, default="tca"
        Whether both the unmixing matrix and the tree are fitted, the first, the second or neither.
    """

    model: Literal["tca", "ica", "chow-liu", "independent"] = "tca"

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> "Self":
        """Fit the rows of `X`. A sample weight is a whole number of repeats."""
        options, x = self._begin(), self._numbers(X, is_new=True)
        rows = signals(x, self._names(), sample_weight, drops_padding=False)
        self._fit(lambda hooks: _native.fit_density(rows, hooks), options)
        return self


@dataclass(eq=False, repr=False)
class GaussianMixture(Density):
    """A mixture of Gaussians, fitted by EM. NaN stands for a value that is missing at random.

    Parameters
    ----------
    n_components : int or range, optional
        The number of Gaussians, or those to compare by BIC. By default it rises while BIC falls.
    covariance_type : {"full", "diag", "tied", "spherical", "principal", "canonical"}
        The last two are probabilistic principal components and canonical correlation.
    n_factors : int, optional
        The factors of a principal or canonical covariance.
    first_set : int, optional
        How many leading columns make the first set of a canonical covariance.
    shrinkage : float, optional
        The rows that the pooled covariance is worth to each Gaussian. The default is 1, and 0 is
        plain maximum likelihood.
    subsample : int, optional
        Choose the size and the start on so many random rows, and then run EM on all. The default is
        all the rows, or 32,768 of a Dask array.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components_,)
        The probability of each Gaussian, in falling order.
    means_ : ndarray of shape (n_components_, n_features_in_)
        Their means.
    covariances_ : ndarray of shape (n_components_, n_features_in_, n_features_in_)
        Their whole matrices, whatever the `covariance_type`.
    log_likelihood_, n_parameters_, bic_ : float
        Those of the fitted rows.
    """

    n_components: int | Sequence[int] | None = None
    _: KW_ONLY
    covariance_type: Literal["full", "diag", "tied", "spherical", "principal", "canonical"] = "full"
    n_factors: int | None = None
    first_set: int | None = None
    shrinkage: float | None = None
    subsample: int | None = None

    _takes_gaps: ClassVar[bool] = True

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.weights_ = np.array(facts["weights"])
        self.means_: Floats = facts["means"]
        self.covariances_ = np.array(facts["covariances"])
        self.n_components_ = len(self.weights_)

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> "Self":
        """Fit the rows of `X`, each of which counts as `sample_weight` rows."""
        options = self._begin()
        whole = Rows(self._numbers(X, is_new=True), weights=weights_of(sample_weight))
        rows, passes = _partitions.plan(whole, options)
        self._fit(lambda hooks: _native.fit_mixture(rows, self._names(), hooks), options, passes)
        return self

    def predict_proba(self, X: Data) -> Data:
        """The probability of each Gaussian, given each row."""
        return self._ask(Rows(self._numbers(X)), Question("posteriors"))

    def predict(self, X: Data) -> Data:
        """The likeliest Gaussian of each row."""
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Data, y: Data = None, sample_weight: Data = None) -> Data:
        """Fit the rows, and give the likeliest Gaussian of each."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def impute(self, X: Data) -> Data:
        """`X` with each NaN replaced by its mean, given the rest of its row."""
        return self._ask(Rows(self._numbers(X)), Question("impute"))

    def report(self, X: Data = None) -> Report:
        """The report on the rows of `X`, or else on the model alone."""
        if X is None:
            return self._report(None)
        return self._report(_frames.frame_of(packed(self._numbers(X)), self._names()))
