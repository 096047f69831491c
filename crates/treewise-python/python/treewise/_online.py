"""Learning batch by batch."""

import warnings
from dataclasses import dataclass
from typing import Any

from . import _native, _options
from ._checks import Data, FitWarning
from ._estimator import Estimator
from ._rows import Rows

SEARCH_OPTIONS = (
    *("experts", "depth", "branching", "gaussians", "grow", "cart", "prune", "criterion"),
    *("bootstrap", "early_stopping", "starts", "start_values", "standard_errors", "subsample"),
)
"""The options that find a model, and so have no part in going on from it."""


@dataclass(kw_only=True, eq=False, repr=False)
class Incremental(Estimator):
    """The parameters of the models that EM can fit in parts.

    Parameters
    ----------
    subsample : int, optional
        Choose one tree or mixture, and its start, on so many random rows, and then run EM on all.
        The default is all the rows, or 32,768 of a Dask array.
    memory : float, optional
        Let `partial_fit` forget a row over so many later ones, to follow a drift. The default is a
        tenth of the rows so far.
    """

    subsample: int | None = None
    memory: float | None = None

    def _learn(self, rows: Rows, sample_weight: Data, **settings: Any) -> None:
        rows, weights = self._weighted(rows, sample_weight)
        learner: _native.Learner | None = getattr(self, "_learner", None)
        if learner is None and getattr(self, "n_trees_", 1) > 1 and self.__sklearn_is_fitted__():
            message = "partial_fit begins again: it goes on from one tree, but not from an average"
            warnings.warn(message, FitWarning, stacklevel=3)
        elif learner is None and self.__sklearn_is_fitted__():
            settings |= {**dict.fromkeys(SEARCH_OPTIONS), "start_model": _options.saved_form(self)}
        job = self._job({"weights": weights, **settings})
        if learner is not None and weights != (self.specification_ or {}).get("weights"):
            raise ValueError("give sample_weight with every batch, or with none")
        said = self.warnings_ if learner else []
        learner = learner or _native.Learner(job)
        model, self._learner = learner.learn(job, self._held(rows)), learner
        self._adopt_new(model, said)
