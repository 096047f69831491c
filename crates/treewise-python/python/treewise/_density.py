"""The TCA density and Gaussian mixtures."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from sklearn.base import DensityMixin

from . import _native
from ._checks import Data, RandomState
from ._estimator import Estimator
from ._online import Incremental
from ._report import Report
from ._separation import Components

if TYPE_CHECKING:
    from typing_extensions import Self

LOG_DENSITY = {"only": "log_density"}


def logs_of(answer: Data) -> Data:
    """The log densities in an answer. A row with nothing in it has a probability of 1."""
    return np.where(np.isnan(answer[:, 0]), 0.0, answer[:, 0])


class Likelihood(Estimator):
    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.log_likelihood_: float = facts["log_likelihood"]
        self.n_parameters_: int = facts["parameters"]
        self.aic_: float = facts["aic"]
        self.bic_: float = facts["bic"]


class Density(DensityMixin, Likelihood):
    _task: ClassVar[str] = "density"

    def score_samples(self, X: Data) -> Data:
        """The log density of each row."""
        return logs_of(self._ask(self._table(X), LOG_DENSITY))

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The mean log density of the rows."""
        rows, name = self._weighted(self._table(X), sample_weight)
        answer, weights = self._answer_beside(rows, LOG_DENSITY, [name] if name else [])
        return float(np.average(logs_of(answer), weights=weights[:, 0] if name else None))

    def bic(self, X: Data) -> float:
        """Schwarz's criterion on the rows of `X`. Lower is better."""
        each = np.asarray(self.score_samples(X))
        return float(self.n_parameters_ * np.log(len(each)) - 2 * each.sum())

    def aic(self, X: Data) -> float:
        """Akaike's criterion on the rows of `X`. Lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self.n_parameters_)

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> Data:
        """Draw rows. They come alone, without the labels that scikit-learn's mixture adds."""
        return self._draw(n_samples, random_state, "n_samples")


@dataclass(eq=False, repr=False)
class TCADensity(Density, Components):
    """A density on components that a tree ties, with a mixture of experts on each edge.

    It has `TCA`'s attributes, and `log_likelihood_`, `n_parameters_` and `bic_` of the fitted rows.

    Parameters
    ----------
    model : {"tca", "ica", "chow-liu", "independent", "loudness", "graph"}, default="tca"
        From "tca" to "independent": whether both the unmixing matrix and the tree are fitted, the
        first, the second or neither. Under "loudness" the components grow loud together, as in a
        recording. Under "graph" each has any number of parents.
    """

    model: Literal["tca", "ica", "chow-liu", "independent", "loudness", "graph"] = "tca"

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> "Self":
        """Fit the rows of `X`. A sample weight is a whole number of repeats."""
        self._fit(self._table(X, is_new=True), sample_weight)
        return self


@dataclass(eq=False, repr=False)
class GaussianMixture(Density, Incremental):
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
    start_model : GaussianMixture or path, optional
        Begin EM at this fitted mixture, or at the one in this file.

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
    start_model: Any = None

    _takes_gaps: ClassVar[bool] = True

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.weights_ = np.array(facts["weights"])
        self.means_ = np.array(facts["means"])
        self.covariances_ = np.array(facts["covariances"])
        self.n_components_ = len(self.weights_)

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> "Self":
        """Fit the rows of `X`, each of which counts as `sample_weight` rows."""
        self._fit(self._table(X, is_new=True), sample_weight, model="mixture")
        return self

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> "Self":
        """Learn from one more batch, by on-line EM. The first 4,096 rows should be typical."""
        rows = self._table(X, is_new=not self.__sklearn_is_fitted__())
        self._learn(rows, sample_weight, model="mixture")
        return self

    def predict_proba(self, X: Data) -> Data:
        """The probability of each Gaussian, given each row."""
        return self._ask(self._table(X), {"only": "posteriors"})

    def predict(self, X: Data) -> Data:
        """The likeliest Gaussian of each row."""
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Data, y: Data = None, sample_weight: Data = None) -> Data:
        """Fit the rows, and give the likeliest Gaussian of each."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def impute(self, X: Data) -> Data:
        """`X` with each NaN replaced by its mean, given the rest of its row."""
        return self._ask(self._table(X), {"only": "imputed"})

    def report(self, X: Data = None) -> Report:
        """The report on the rows of `X`, or else on the model alone."""
        return self._report(None if X is None else self._table(X))
