"""Learning batch by batch."""

import warnings
from dataclasses import dataclass
from typing import Any

from . import _native
from ._checks import Data, FitWarning
from ._estimator import Estimator
from ._rows import Rows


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
        job = self._job({"weights": weights, **settings})
        learner: _native.Learner | None = getattr(self, "_learner", None)
        if learner is None and self.__sklearn_is_fitted__():
            message = "partial_fit begins again: it cannot go on from `fit`, a file or a pickle"
            warnings.warn(message, FitWarning, stacklevel=3)
        if learner is not None and weights != (self.specification_ or {}).get("weights"):
            raise ValueError("give sample_weight with every batch, or with none")
        said = self.warnings_ if learner else []
        learner = learner or _native.Learner(job)
        model, self._learner = learner.learn(job, self._held(rows)), learner
        self._adopt_new(model, said)
