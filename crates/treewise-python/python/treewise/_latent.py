"""Latent class analysis."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ._checks import Data
from ._density import LOG_DENSITY
from ._estimator import Columns
from ._experts import Experts
from ._report import Report
from ._trees import Families

if TYPE_CHECKING:
    from typing_extensions import Self


def _pair(X: Data, y: Data) -> tuple[Data, Data]:
    """The covariates and the items."""
    return (None, X) if y is None else (X, y)


@dataclass(kw_only=True, eq=False, repr=False)
class LatentClasses(Experts):
    """Several items that are independent given a hidden class, which is one of the `experts_`.

    `fit(X)` models the items `X`. `fit(X, y)` models the items `y`, with covariates `X` in the
    gate, and the other methods then take both. An item may be missing. `estimates` gives each
    class's probability of each answer.

    Parameters
    ----------
    family : str or list of str, default="multinomial"
        The distribution of all the items, or of each.
    """

    family: Families = "multinomial"
    expert_inputs: Columns = ()

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None, **roles: Data) -> "Self":
        """Fit the rows, each of which counts as `sample_weight` rows.

        The `roles` are those of `HMERegressor.fit`.
        """
        rows = self._training(*_pair(X, y), roles, family=self.family)
        self._fit(rows, sample_weight, **self._roles())
        return self

    def partial_fit(
        self, X: Data, y: Data = None, sample_weight: Data = None, **roles: Data
    ) -> "Self":
        """As `HMERegressor.partial_fit`. The first batch must have every answer."""
        rows = self._batch(*_pair(X, y), roles, family=self.family)
        self._learn(rows, sample_weight, **self._roles())
        return self

    def predict_proba(self, X: Data, y: Data = None, **roles: Data) -> Data:
        """The probability of each latent class, given the row."""
        return self.posteriors(*_pair(X, y), **roles)

    def predict(self, X: Data, y: Data = None, **roles: Data) -> Data:
        """The likeliest latent class of each row, as a place among `experts_`."""
        return self.predict_proba(X, y, **roles).argmax(axis=1)

    def score_samples(self, X: Data, y: Data = None, **roles: Data) -> Data:
        """The log probability of each row's items."""
        return self.log_density(*_pair(X, y), **roles)

    def score(self, X: Data, y: Data = None, **roles: Data) -> float:
        """The mean of `score_samples`, over the rows that have an item."""
        logs = self._answer_beside(self._rows(*_pair(X, y), roles), LOG_DENSITY, [])[0]
        return float(np.nanmean(logs))

    def report(self, X: Data = None, y: Data = None, **roles: Any) -> Report:
        """The report on these rows, or else on the model alone."""
        return super().report(*_pair(X, y), **roles)
