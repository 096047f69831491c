"""What all the estimators share."""

import inspect
import os
import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _frames, _native, _partitions
from ._report import Report, write_whole
from ._rows import Data, Frame, Question, Rows, is_dask, numbers

RandomState = int | np.random.RandomState | None


class FitWarning(UserWarning):
    """Something to know before trusting a model."""


@dataclass(frozen=True)
class Hooks:
    options: dict[str, Any]
    progress: Callable[[str, int, float], None] | None
    passes: _partitions.Passes | None


def seed_of(random_state: RandomState) -> int:
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**64:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _with_inherited_sections(cls: type) -> str | None:
    """Its docstring, followed by the parameters and the attributes that its nearest base lists."""
    own = inspect.cleandoc(cls.__doc__ or "")
    bases = [base for base in cls.__mro__[1:] if base.__module__.startswith("treewise.")]
    inherited = inspect.cleandoc(next(base.__doc__ or "" for base in bases))
    heading = re.compile(r"\n\n(\w+\n-+\n)")
    sections = {"Parameters\n----------\n": "", "Attributes\n----------\n": ""}
    for text in (own, inherited):
        parts = heading.split(text)
        for name, body in zip(parts[1::2], parts[2::2], strict=True):
            sections[name] += body.rstrip() + "\n"
    return heading.split(own)[0] + "\n\n" + "\n".join(map("".join, sections.items()))


def _show(stage: str, iteration: int, objective: float) -> None:
    line = f"{stage}: iteration {iteration}, objective {objective:.5f}"
    print(f"\r{line:<72}", end="", file=sys.stderr, flush=True)


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator):
    """The parameters and the attributes of every estimator.

    Parameters
    ----------
    n_init : int, optional
        The starts, of which the best is kept.
    max_iter : int, optional
        The limit on each start's iterations. Reaching it gives a `ConvergenceWarning`.
    tol : float, optional
        The change in an iteration that counts as none.
    random_state : int, RandomState or None, default=0
        The seed of every random choice.
    n_jobs : int, optional
        The threads, by default one a core. They never change the result.
    verbose : bool, default=False
        Whether a fit shows its progress on standard error.

    Attributes
    ----------
    n_iter_, converged_, trace_
        The best start's iterations, whether it ended within `max_iter`, and its objective.
    warnings_ : list of str
        What the fit warned of.
    """

    n_init: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    random_state: RandomState = 0
    n_jobs: int | None = None
    verbose: bool = False

    _takes_gaps: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("treewise."):
            cls.__doc__ = _with_inherited_sections(cls)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _threads(self) -> int:
        return 0 if self.n_jobs is None else int(effective_n_jobs(self.n_jobs))

    def _begin(self) -> dict[str, Any]:
        """Forgets any earlier fit, and gives the options of the next."""
        self.__dict__.pop("_model", None)
        settled = {"random_state": seed_of(self.random_state), "n_jobs": self._threads()}
        return {**self.get_params(), **settled}

    def _fit(
        self,
        fit: Callable[[Hooks], _native.Model],
        options: dict[str, Any],
        passes: _partitions.Passes | None = None,
    ) -> None:
        try:
            model = fit(Hooks(options, _show if self.verbose else None, passes))
        finally:
            if self.verbose:
                print(file=sys.stderr)
        self._adopt(model, model.facts())
        for message in self.warnings_:
            kind = ConvergenceWarning if "its iteration limit" in message else FitWarning
            warnings.warn(message, kind, stacklevel=3)

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        self._model = model
        self.n_iter_: int = facts["iterations"]
        self.converged_: bool = facts["converged"]
        self.trace_ = np.array(facts["trace"])
        self.warnings_: list[str] = facts["warnings"]

    def _matched(self, X: Data, *, is_new: bool) -> Data:
        """`X` with its columns in the model's order. A new fit records their names instead."""
        if not is_new:
            check_is_fitted(self)
            if hasattr(self, "feature_names_in_"):
                X = _frames.selected(X, self._names())
        _frames.refuse_dates(X)
        return X

    def _check_columns(self, X: Data, *, is_new: bool) -> None:
        if is_dask(X):
            # scikit-learn would compute a frame to count its rows.
            if X.ndim != 2:
                raise ValueError(f"X has {X.ndim} dimensions; give it a row for each sample")
            X = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
        validate_data(self, X, reset=is_new, skip_check_array=True)

    def _numbers(self, X: Data, *, is_new: bool = False, least_columns: int = 1) -> Data:
        X = self._matched(X, is_new=is_new)
        x = numbers(
            X,
            "X",
            ensure_all_finite="allow-nan" if self._takes_gaps else True,
            ensure_min_samples=2 if is_new else 1,
            ensure_min_features=least_columns,
            estimator=self,
        )
        self._check_columns(X, is_new=is_new)
        return x

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", _frames.numbered(self.n_features_in_)))

    def _ask(self, rows: Rows, question: Question) -> Data:
        check_is_fitted(self)
        if is_dask(rows.x):
            return _partitions.ask(self._model, rows, question, self._threads())
        return question.put(self._model, rows, self._threads())

    def _report(self, frame: Frame | None, rate: float | None = None) -> Report:
        check_is_fitted(self)
        return Report(self._model.report(frame, rate, type(self).__name__))

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**kwargs)
        if "text/html" in bundle and self.__sklearn_is_fitted__():
            bundle["text/html"] = self._report(None)._repr_html_()
        return bundle

    def estimates(self) -> dict[str, Any]:
        """The parameters as named columns for a data frame, with any standard errors."""
        check_is_fitted(self)
        return self._model.estimates()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `treewise.load`, the command line and Rust all open."""
        check_is_fitted(self)
        write_whole(path, self._model.to_json())
