"""What mixtures of experts and Markov trees share: from the user's columns to rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from . import _frames, _native
from ._density import Likelihood
from ._report import Report
from ._rows import Data, Frame, Question, Rows, is_dask, lazy_array, numbers, packed, vector

Columns = Sequence[str | int] | None


def _codes(labels: Data, classes: Data) -> Data:
    """The place of each label among `classes`, as a column."""
    places = {label: k for k, label in enumerate(classes.tolist())}
    try:
        return np.array([places[label] for label in labels.tolist()], np.float64).reshape(-1, 1)
    except KeyError as error:
        raise ValueError(f"y has the class {error}, but the model's are {list(places)}") from None


def _unused(name: str, taken: list[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name


@dataclass(kw_only=True, eq=False, repr=False)
class Tree(Likelihood):
    """The parameters and the attributes of every tree.

    Parameters
    ----------
    n_experts : int, list of int, "grow" or "cart", optional
        One gate over so many experts, of which a list is compared by BIC. "grow" and "cart" make a
        binary tree by description length or from CART. With no size, cross-validation chooses and
        averages trees, and a Markov tree counts its experts by BIC.
    depth : int or list of int, optional
        A balanced tree with so many levels of gates, each with `branching` children, by default 2.
    ridge : float, optional
        The precision of the prior on standardised slopes. 0 is plain maximum likelihood.
    gate_inputs, expert_inputs : list of str or int, optional
        The columns that gates and experts see, by name or from 0. The default is all.
    categorical : list of str or int, optional
        Columns to take as categories. A frame's text and categories are taken so anyway.
    gate_units, expert_units : int, optional
        The units of a hidden layer in each gate or expert.
    standard_errors : bool, default=False
        Whether one tree's `estimates` have them. They take two passes for each parameter.

    Attributes
    ----------
    parents_ : ndarray of shape (n_nodes,)
        The gate above each node, or -1 for the root of one of the `n_trees_`.
    shares_ : ndarray of shape (n_nodes,)
        Each node's share of the fitted rows.
    experts_ : ndarray of shape (n_experts,)
        The nodes that are experts. Tables with a column for each expert are in this order.
    log_likelihood_, n_parameters_, bic_ : float
        Those of the fitted rows.
    """

    n_experts: int | Sequence[int] | Literal["grow", "cart"] | None = None
    depth: int | Sequence[int] | None = None
    branching: int | None = None
    ridge: float | None = None
    gate_inputs: Columns = None
    expert_inputs: Columns = None
    categorical: Columns = None
    gate_units: int | None = None
    expert_units: int | None = None
    standard_errors: bool = False

    _takes_gaps: ClassVar[bool] = True

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.parents_ = np.array([-1 if own is None else own for own in facts["parents"]])
        self.shares_ = np.array(facts["shares"])
        self.experts_ = np.array(facts["experts"])
        self.n_trees_: int = facts["trees"]

    def _named(self, columns: Columns, parameter: str) -> list[str]:
        names = self._names()
        known: dict[str | int, str] = {**dict(enumerate(names))}
        known.update({name: name for name in getattr(self, "feature_names_in_", [])})
        if isinstance(columns, str) or not np.iterable(columns):
            raise ValueError(f"{parameter} must be a list of columns, not {columns!r}")
        if unknown := [own for own in columns if isinstance(own, bool) or own not in known]:
            raise ValueError(f"{parameter} has {unknown}, which are no columns of X")
        return [known[own] for own in columns]

    def _inputs(self, X: Data, *, is_new: bool = False) -> tuple[Data, list[int]]:
        """The checked inputs, and which of them are text. If some are, they stay a frame."""
        X = self._matched(X, is_new=is_new)
        if text := _frames.text_positions(X):
            self._check_columns(X, is_new=is_new)
            return X, text
        least = 1 if is_new else min(self.n_features_in_, 1)
        return self._numbers(X, is_new=is_new, least_columns=least), []

    def _encoded(self, design: _native.Design, x: Data, text: list[int]) -> Data:
        if not (text or design.has_categories):
            return x
        if is_dask(x):
            raise ValueError("a Dask array takes no categories; encode them as numbers first")
        return design.encode(_frames.frame_of(x, design.columns, text))

    def _targets(self, y: Data, *, has_classes: bool, is_new: bool = False) -> Data:
        """`y` as columns of numbers. A new fit of classes records them."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if not is_new and not has_classes:
            y = _frames.selected(y, self._model.design.targets) if self._has_named_targets else y
        if not has_classes:
            y = numbers(y, "y", ensure_2d=False, ensure_all_finite="allow-nan")
            if is_new:
                self._is_flat = y.ndim == 1
            return y[:, None] if y.ndim == 1 else y
        labels = lazy_array(y).ravel() if is_dask(y) else column_or_1d(y, warn=True)
        if is_new:
            if not is_dask(labels):
                check_classification_targets(labels)
            self.classes_ = np.asarray(np.unique(labels))
            if len(self.classes_) < 2:
                raise ValueError("y has only one class; give rows of two or more")
        if is_dask(labels):
            return labels.map_blocks(_codes, self.classes_, new_axis=1, dtype=np.float64)
        return _codes(labels, self.classes_)

    def _training(
        self, options: dict[str, Any], X: Data, y: Data, offset: Data
    ) -> tuple[_native.Design, Rows]:
        """The design and the rows of a new fit. It settles the `options` that name columns.

        Without `X` the model has no inputs, and the columns that it has recorded are those of `y`.
        """
        x, text = (None, []) if X is None else self._inputs(X, is_new=True)
        has_classes = options["family"] in ("binomial", "multinomial")
        self.__dict__.pop("classes_", None)
        targets = self._targets(y, has_classes=has_classes, is_new=True)
        x, names = (targets[:, :0], []) if X is None else (x, self._names())
        given, width = self._names() if X is None else _frames.names_of(y), targets.shape[1]
        self._has_named_targets = given is not None
        if given is None:
            name = getattr(y, "name", None) if _frames.is_series(y) else None
            one = name if name and isinstance(name, str) else "y"
            given = [one] if width == 1 else [f"y{j + 1}" for j in range(width)]
        categorical = [names[j] for j in text]
        if self.categorical is not None:
            categorical += self._named(self.categorical, "categorical")
        # Only categories need the values, and one row names the other columns.
        seen = x if categorical and not is_dask(x) else np.zeros((1, len(names)))
        design = _native.Design(
            _frames.frame_of(seen, names, text),
            categorical,
            [_unused(name, names) for name in given],
            _frames.words(getattr(self, "classes_", [])),
            None if offset is None else _unused("offset", names + given),
            _unused("sequence", names + given) if options.get("has_lengths") else None,
        )
        for parameter in ("gate_inputs", "expert_inputs"):
            if options[parameter] is not None:
                options[parameter] = design.inputs_from(self._named(options[parameter], parameter))
        return design, Rows(
            self._encoded(design, x, text), targets, offset=vector(offset, "offset")
        )

    def _rows(self, X: Data, y: Data = None, offset: Data = None) -> Rows:
        x, text = self._inputs(X)
        design = self._model.design
        return Rows(
            self._encoded(design, x, text),
            None if y is None else self._targets(y, has_classes=bool(design.classes)),
            offset=vector(_frames.column(X, design.offset) if offset is None else offset, "offset"),
        )

    def _by_expert(self, rows: Rows, name: str) -> Data:
        return self._ask(rows, Question(name))[:, self.experts_]

    def _labels(self, codes: Data) -> Data:
        if is_dask(codes):
            return codes.map_blocks(self.classes_.take, dtype=self.classes_.dtype)
        return self.classes_[codes]

    def _as_given(self, values: Data) -> Data:
        """A column for each target, in the form that `y` had."""
        if hasattr(self, "classes_"):
            return self._labels(values[:, 0].astype(np.intp))
        return values[:, 0] if self._is_flat else values

    def _report_on(self, X: Data, rows: Rows) -> Report:
        if rows.y is None:
            raise ValueError("a report on rows needs their targets; give y")
        design, rows = self._model.design, rows.native()
        frame: Frame = []
        if design.columns:
            x, text = self._inputs(X)
            frame += _frames.frame_of(x if text else packed(x), design.columns, text)
        if design.classes:
            frame.append((design.targets[0], [design.classes[int(k)] for k in rows.y[:, 0]]))
        else:
            frame += _frames.frame_of(rows.y, design.targets)
        if design.offset and rows.offset is not None:
            frame.append((design.offset, rows.offset))
        if design.sequence and rows.lengths:
            numbered = np.arange(len(rows.lengths), dtype=np.float64)
            frame.append((design.sequence, np.repeat(numbered, rows.lengths)))
        return self._report(frame)
