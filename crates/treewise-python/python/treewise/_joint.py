"""The default density, of a table of any columns."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from sklearn.utils.validation import check_is_fitted

from . import _frames, _native
from ._checks import Data, RandomState, is_dask, is_mne, require_count, seed_of
from ._density import Density
from ._estimator import Columns
from ._rows import Block, Rows
from ._separation import Components

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(eq=False, repr=False)
class JointDensity(Density, Components):
    """The density of a table of numbers, counts, categories, dates and gaps.

    Each column has a mixture of experts or a softmax, given any number of parents. Columns of
    smooth numbers are mixed into components where that fits better, and a recording gets the
    density of shared loudness. `transform` gives the components of the columns of numbers.

    Rows come back as they were given: as a frame of the same library, or as an array.

    Parameters
    ----------
    model : {"auto", "columns"}, default="auto"
        Under "columns" no columns are mixed.
    categorical : list of str or int, optional
        Columns to take as categories. A frame's text and categories are taken so anyway.

    Attributes
    ----------
    column_models_ : dict of str to dict
        Each column's family, step, piles, heaps, parents and experts. A recording has none.
    log_likelihood_, n_parameters_, aic_, bic_ : float
        Those of the fitted rows.
    """

    model: Literal["auto", "columns"] = "auto"
    _: KW_ONLY
    categorical: Columns = None

    _takes_gaps: ClassVar[bool] = True
    _takes_text: ClassVar[bool] = True
    _backend = None
    """The library of the frame that was fitted."""

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        names = facts["columns"]
        self.column_models_: dict[str, dict[str, Any]] = {
            name: {**column, "parents": [names[j] for j in column["parents"]]}
            for name, column in zip(names, facts.get("column_models", []), strict=False)
        }

    def _table(self, X: Data, *, is_new: bool = False) -> Rows:
        if is_mne(X) or not _frames.text_positions(X):
            return super()._table(X, is_new=is_new)
        if is_new:
            self._forget()
        return Rows((self._inputs(X, is_new=is_new),))

    def _rows_like(self, columns: dict[str, Any], backend: str | None) -> Data:
        """The `columns` in the order of the fit. Without a frame, text makes them a dictionary."""
        ordered = {name: columns[name] for name in self._names() if name in columns}
        if backend is None and not any(isinstance(cells, list) for cells in ordered.values()):
            return np.column_stack(list(ordered.values()))
        return _frames.frame_of(ordered, backend)

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> "Self":
        """Fit the rows of `X`. A sample weight is a whole number of repeats."""
        rows = self._table(X, is_new=True)
        self._backend = _frames.backend_of(X)
        self._fit(rows, sample_weight, categorical=self._named("categorical"))
        return self

    def transform(self, X: Data) -> Data:
        """The components of each row's numbers. Gaps are first filled, except in a Dask array."""
        is_whole = is_mne(X) or is_dask(X) or not getattr(self, "column_models_", None)
        return super().transform(X if is_whole else self.impute(X))

    def sample(
        self, n_samples: int = 1, random_state: RandomState = None, *, given: Data = None
    ) -> Data:
        """Draw rows. They are no copies, but they carry no guarantee of privacy.

        Each row of any table that is `given` comes `n_samples` times in turn, and each time its
        gaps are drawn, with any columns that a frame lacks. That is multiple imputation.
        """
        check_is_fitted(self)
        require_count(n_samples, "n_samples")
        seed = seed_of(random_state)
        if given is None:
            drawn = self._model.draw_columns(n_samples, seed, self._keywords(), self._threads())
            return self._rows_like(drawn, self._backend)
        if names := _frames.names_of(given):
            if unknown := [name for name in names if name not in self._names()]:
                raise ValueError(f"the model has no columns {unknown}; leave them out")
            rows = Rows((Block(tuple(names), given, _frames.text_positions(given)),))
        else:
            rows = self._table(given)
        drawn = self._tabulate(rows, {"sample": {"count": n_samples, "seed": seed}})
        return self._rows_like(drawn, _frames.backend_of(given))

    def impute(self, X: Data) -> Data:
        """`X` with each gap filled given the rest of its row: by its mean or likeliest category."""
        filled = self._tabulate(self._table(X), {"only": "imputed"})
        filled = self._rows_like(filled, backend := _frames.backend_of(X))
        if backend == "pandas" and _frames.is_frame(X):
            filled.index = X.index
        return filled

    def outliers(self, X: Data, n_rows: int = 20) -> dict[str, Any]:
        """The least likely rows of `X`, the least likely first, as named columns for a data frame.

        Each has its `row` from 0, and its `surprise` in nats. Then come the `column` that explains
        most of that, its `value`, the value that was `expected`, and the nats that it `explains`.
        """
        require_count(n_rows, "n_rows")
        found = self._tabulate(self._table(X), {"outliers": n_rows})
        return {**found, "row": found["row"].astype(np.intp)}
