"""What all the estimators share."""

import inspect
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from . import _frames, _native, _options
from ._checks import (
    Data,
    FitWarning,
    Floats,
    RandomState,
    is_dask,
    is_mne,
    numbers,
    require_count,
    seed_of,
    weights_of,
)
from ._partitions import SUMMED_ROWS, Partitions
from ._report import Report, write_whole
from ._rows import Block, Part, Rows

Question = dict[str, Any]
"""A question as the native code takes it, such as `{"only": "log_density"}`."""
Columns = Sequence[str | int] | None
Values = TypeVar("Values")


def _with_inherited_sections(cls: type) -> str | None:
    """Its docstring, followed by the parameters and the attributes that its nearest base lists."""
    docstring = inspect.cleandoc(cls.__doc__ or "")
    bases = [base for base in cls.__mro__[1:] if base.__module__.startswith("treewise.")]
    inherited = inspect.cleandoc(next(base.__doc__ or "" for base in bases))
    heading = re.compile(r"\n\n(\w+\n-+\n)")
    sections = {"Parameters\n----------\n": "", "Attributes\n----------\n": ""}
    for text in (docstring, inherited):
        parts = heading.split(text)
        for name, body in zip(parts[1::2], parts[2::2], strict=True):
            sections[name] += body.rstrip() + "\n"
    return heading.split(docstring)[0] + "\n\n" + "\n".join(map("".join, sections.items()))


def _show(stage: str, iteration: int, objective: float) -> None:
    line = f"{stage}: iteration {iteration}, objective {objective:.5f}"
    print(f"\r{line:<72}", end="", file=sys.stderr, flush=True)


def _warned(answer: tuple[Values, list[str]]) -> Values:
    values, messages = answer
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=4)
    return values


def _answer(
    model: _native.Model, question: Question, keywords: dict[str, str], threads: int, part: Part
) -> Floats:
    return _warned(model.ask(question, part, keywords, threads))


def _reseeded(question: Question, part: int) -> Question:
    """The same question with a seed for that part, if it asks for draws."""
    only = question.get("only")
    if not (isinstance(only, dict) and "draw" in only):
        return question
    return {
        "only": {"draw": int(np.random.SeedSequence([only["draw"], part]).generate_state(1)[0])}
    }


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
    n_iter_, trace_
        The best start's iterations, over all its stages, and its objective.
    stop_ : str
        Why the fit stopped, such as "converged", "iteration limit" or "plateau".
    converged_ : bool
        False if a limit, a plateau or a failed step ended the fit.
    specification_ : dict or None
        The options that the model file keeps.
    warnings_ : list of str
        What the fit warned of.
    """

    n_init: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    random_state: RandomState = 0
    n_jobs: int | None = None
    verbose: bool = False

    _task: ClassVar[str]
    _takes_gaps: ClassVar[bool] = False
    _takes_text: ClassVar[bool] = False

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

    def _keywords(self) -> dict[str, str]:
        """The estimator's word for each option that it has."""
        keywords = _options.parameters_by_option(self.get_params(), self._task)
        if "experts" in keywords:
            keywords |= {search: f"n_experts={search!r}" for search in _options.SEARCHES}
        if "family" in keywords:
            keywords["auto_family"] = "family='auto'"
        methods = {"online": "partial_fit", "markov": "a Markov tree", "weights": "sample_weight"}
        return {**keywords, **methods, "convolutive": "ConvolutiveICA"}

    def _job(self, settings: dict[str, Any]) -> _options.Job:
        """The fit that the parameters ask for, with more `settings` that come from the data."""
        parameters = {**self.get_params(), "random_state": seed_of(self.random_state)}
        given = {**_options.settings_of(parameters, self._task), **settings}
        given = {option: value for option, value in given.items() if value is not None}
        progress = _show if self.verbose else None
        return _options.Job(self._task, given, self._keywords(), self._threads(), progress)

    def _forget(self) -> None:
        for name in ("_model", "_learner", "_labels", "feature_names_in_", "classes_"):
            self.__dict__.pop(name, None)

    def _weighted(self, rows: Rows, sample_weight: Data) -> tuple[Rows, str | None]:
        """The rows with any weights, and the name of their column."""
        name = None if sample_weight is None else _frames.unused("sample_weight", rows.names)
        return rows.beside(name, weights_of(sample_weight)), name

    def _partitions(self, rows: Rows, *, in_sequences: bool = False, stride: int = 1) -> Partitions:
        keywords, threads = self._keywords(), self._threads()
        return Partitions(rows, keywords, threads, in_sequences=in_sequences, stride=stride)

    def _held(self, rows: Rows) -> Part:
        return self._partitions(rows).take(None) if rows.is_lazy else rows.held()

    def _fit(self, rows: Rows, sample_weight: Data, **settings: Any) -> None:
        rows, weights = self._weighted(rows, sample_weight)
        job = self._job({"weights": weights, "sequence": rows.sequence, **settings})
        try:
            if rows.is_lazy:
                stride = SUMMED_ROWS if self._task == "separation" else 1
                partitions = self._partitions(rows, stride=stride)
                model = _native.fit(job, (partitions, partitions.count))
            else:
                model = _native.fit(job, rows.held())
        finally:
            if self.verbose:
                print(file=sys.stderr)
        self._adopt_new(model)

    def _adopt_new(self, model: _native.Model, said: Sequence[str] = ()) -> None:
        """Takes a model that was just fitted, and gives those of its warnings not yet `said`."""
        self._adopt(model, model.facts(self._keywords()))
        for message, is_limit in zip(self.warnings_, model.convergence_warnings(), strict=True):
            if message not in said:
                warnings.warn(message, ConvergenceWarning if is_limit else FitWarning, stacklevel=4)

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        self._model = model
        self.n_iter_: int = facts["iterations"]
        self.stop_: str = facts["stop"]
        self.converged_: bool = facts["converged"]
        self.trace_ = np.array(facts["trace"], float)
        self.warnings_: list[str] = facts["warnings"]
        self.specification_: dict[str, Any] | None = facts.get("specification")

    def _matched(self, X: Data, *, is_new: bool) -> Data:
        """`X` with its columns in the model's order. A new fit records their labels instead."""
        labels, names = _frames.labels_of(X), _frames.names_of(X)
        if is_new and names:
            self.feature_names_in_ = np.array(names, object)
        elif is_new and labels:
            self._labels = labels
        elif not is_new:
            check_is_fitted(self)
            is_labelled = bool(labels and labels != list(range(len(labels))))
            if hasattr(self, "feature_names_in_") and names:
                X = _frames.selected(X, self._names())
            elif labels and set(labels) >= set(getattr(self, "_labels", [None])):
                X = _frames.selected(X, self._labels)
            elif self.n_features_in_ and (hasattr(self, "feature_names_in_") or is_labelled):
                message = (
                    "X does not have the feature names of the fit, so its columns go by position"
                )
                warnings.warn(message, UserWarning, stacklevel=4)
        _frames.refuse_dates(X, _frames.text_positions(X) if self._takes_text else ())
        return X

    def _check_width(self, X: Data, *, is_new: bool) -> None:
        if is_dask(X) and X.ndim != 2:
            raise ValueError(f"X has {X.ndim} dimensions; give it a row for each sample")
        width = _frames.width_of(X)
        if is_new:
            self.n_features_in_ = width
        elif width != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def _numbers(self, X: Data, *, is_new: bool = False, least_columns: int = 1) -> Block:
        """The checked numbers of `X`, whose columns are already matched."""
        x = numbers(
            X,
            "X",
            ensure_all_finite="allow-nan" if self._takes_gaps else True,
            ensure_min_samples=2 if is_new else 1,
            ensure_min_features=least_columns,
            estimator=self,
        )
        self._check_width(x, is_new=is_new)
        return Block(tuple(self._names()), x)

    def _table(self, X: Data, *, is_new: bool = False) -> Rows:
        """The rows of a table of numbers alone, or of MNE's Raw or Epochs."""
        if is_new:
            self._forget()
        if is_mne(X):
            from ._mne_data import good_data_channels, picks_of, rows_of

            if is_new:
                names = [X.ch_names[j] for j in good_data_channels(X.info)]
                self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
            else:
                check_is_fitted(self)
            return rows_of(X, picks_of(self, X.info), self._names())
        return Rows((self._numbers(self._matched(X, is_new=is_new), is_new=is_new),))

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", _frames.numbered(self.n_features_in_)))

    def _lag_names(self) -> list[str]:
        return []

    def _named(self, parameter: str) -> list[str] | None:
        """The names of the columns that a parameter lists."""
        columns, names = getattr(self, parameter), self._names()
        if columns is None:
            return None
        known: dict[str | int, str] = {**dict(enumerate(names)), **{name: name for name in names}}
        known |= {name: name for name in self._lag_names()}
        if isinstance(columns, str) or not np.iterable(columns):
            raise ValueError(f"{parameter} must be a list of columns, not {columns!r}")
        if unknown := [key for key in columns if isinstance(key, bool) or key not in known]:
            raise ValueError(f"{parameter} has {unknown}, which are no columns of X")
        return [known[key] for key in columns]

    def _inputs(self, X: Data, *, is_new: bool = False) -> Block:
        if X is None:
            # A block without columns adds nothing to the rows.
            X = np.empty((0, 0))
            self._check_width(X, is_new=is_new)
            return Block((), None)
        X = self._matched(X, is_new=is_new)
        if text := _frames.text_positions(X):
            self._check_width(X, is_new=is_new)
            return Block(tuple(self._names()), X, text)
        least = 1 if is_new else min(self.n_features_in_, 1)
        return self._numbers(X, is_new=is_new, least_columns=least)

    def _asker(self, question: Question) -> Callable[[Part], Floats]:
        check_is_fitted(self)
        return partial(_answer, self._model, question, self._keywords(), self._threads())

    def _needs_all_rows(self, rows: Rows) -> bool:
        """Whether partitions would part rows that must be answered together."""
        return False

    def _ask(self, rows: Rows, question: Question, *, in_sequences: bool = False) -> Data:
        """The answer for each row, which is lazy if the rows are."""
        if not rows.is_lazy or self._needs_all_rows(rows):
            return self._asker(question)(self._held(rows))
        partitions = self._partitions(rows, in_sequences=in_sequences)
        # The first row shows the answer's width, and any fault in the question.
        width = self._asker(question)(partitions.take([0])).shape[1]
        jobs = [self._asker(_reseeded(question, k)) for k in range(len(partitions.parts))]
        return partitions.stacked(jobs, width)

    def _tabulate(self, rows: Rows, question: Question) -> dict[str, Any]:
        """An answer about all the rows together, as named columns."""
        part = self._held(rows)
        return _warned(self._model.tabulate(question, part, self._keywords(), self._threads()))

    def _answer_beside(
        self, rows: Rows, question: Question, names: Sequence[str], *, in_sequences: bool = False
    ) -> tuple[Floats, Any]:
        """The answer, and the columns `names` of the same rows. Dask gives both in one pass, since
        a shuffle need not repeat its order."""
        ask = self._asker(question)

        def both(part: Part) -> tuple[Floats, Any]:
            return ask(part), part.columns(names) if names else np.ones((len(part), 0))

        if not rows.is_lazy or self._needs_all_rows(rows):
            return both(self._held(rows))
        answers, columns = zip(
            *self._partitions(rows, in_sequences=in_sequences).map(both), strict=True
        )
        return np.concatenate(answers), np.concatenate(columns)

    def _draw(self, count: int, random_state: RandomState, name: str) -> Floats:
        check_is_fitted(self)
        require_count(count, name)
        seed = seed_of(random_state)
        return _warned(self._model.draw(count, seed, self._keywords(), self._threads()))

    def _report(self, rows: Rows | None, rate: float | None = None) -> Report:
        check_is_fitted(self)
        part = None if rows is None else self._held(rows)
        return Report(self._model.report(part, rate, type(self).__name__))

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**kwargs)
        if "text/html" in bundle and self.__sklearn_is_fitted__():
            bundle["text/html"] = self._report(None)._repr_html_()
        return bundle

    def summary(self) -> str:
        """How the fit went and what it found, as the command line prints it."""
        check_is_fitted(self)
        return self._model.summary(self._keywords())

    def estimates(self) -> dict[str, Any]:
        """The parameters as named columns for a data frame, with any errors and p-values."""
        check_is_fitted(self)
        return self._model.estimates()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `treewise.load`, the command line and Rust all open."""
        check_is_fitted(self)
        write_whole(path, self._model.to_json())
