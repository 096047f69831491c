"""What mixtures of experts and Markov trees share: from the user's columns to rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from . import _frames, _native
from ._checks import Data, is_dask, numbers, vector
from ._density import Likelihood
from ._rows import Block, Rows

Columns = Sequence[str | int] | None
HAS_CLASSES = dict(_native.families())
"""Whether the targets of each family are classes."""


def saved_classes(names: list[str], class_type: str | None) -> Any:
    """The classes of a model file, as the simplest type that keeps each one's spelling."""
    if class_type is None and [name.lower() for name in names] == ["false", "true"]:
        return np.array([False, True])
    kinds: dict[str | None, list[type]] = {None: [int, float], "float": [float]}
    for kind in kinds.get(class_type, []):
        try:
            values = [kind(name) for name in names]
        except ValueError:
            continue
        spellings = zip(names, values, strict=True)
        if class_type or all(name in (str(v), str(v).removesuffix(".0")) for name, v in spellings):
            return np.array(values)
    return np.array(names, object)


def _distinct(labels: Data) -> Any:
    if hasattr(labels, "drop_duplicates"):
        labels = column_or_1d(labels.drop_duplicates().compute())
    elif is_dask(labels):
        labels = np.asarray(np.unique(labels))
    check_classification_targets(labels)
    return np.unique(labels)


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

    _task: ClassVar[str] = "prediction"
    _takes_gaps: ClassVar[bool] = True
    _has_inputs = True

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.parents_ = np.array([-1 if gate is None else gate for gate in facts["parents"]])
        self.shares_ = np.array(facts["shares"])
        self.experts_ = np.setdiff1d(np.arange(len(self.parents_)), self.parents_)
        self.n_trees_: int = facts["trees"]
        self._targets: tuple[str, ...] = tuple(facts["targets"])
        self._offset: str | None = facts["offset"]
        self._sequence: str | None = facts["sequence"]
        if hasattr(self, "classes_"):
            self._adopt_classes(facts["classes"])

    def _adopt_classes(self, names: list[str]) -> None:
        """Matches `classes_`, in NumPy's order, with the model's classes of these `names`."""
        labels = self.classes_.tolist()
        self._class_numbers = self._model.class_numbers([str(label) for label in labels])
        if sorted(self._class_numbers) != list(range(len(names))):
            raise ValueError(f"the classes {labels} are not all distinct; spell each in one way")
        class_type = {str: "text", float: "float"}.get(type(labels[0]))
        if class_type and not isinstance(saved_classes(names, None).tolist()[0], type(labels[0])):
            self._model = self._model.with_class_type(class_type)

    def _named(self, parameter: str) -> list[str] | None:
        """The names of the columns that a parameter lists."""
        columns, names = getattr(self, parameter), self._names()
        if columns is None:
            return None
        known: dict[str | int, str] = {**dict(enumerate(names)), **{name: name for name in names}}
        if isinstance(columns, str) or not np.iterable(columns):
            raise ValueError(f"{parameter} must be a list of columns, not {columns!r}")
        if unknown := [key for key in columns if isinstance(key, bool) or key not in known]:
            raise ValueError(f"{parameter} has {unknown}, which are no columns of X")
        return [known[key] for key in columns]

    def _inputs(self, X: Data, *, is_new: bool = False) -> Block:
        X = self._matched(X, is_new=is_new)
        if text := _frames.text_positions(X):
            self._check_width(X, is_new=is_new)
            return Block(tuple(self._names()), X, text)
        least = 1 if is_new else min(self.n_features_in_, 1)
        return self._numbers(X, is_new=is_new, least_columns=least)

    def _target_values(self, y: Data, *, has_classes: bool) -> Data:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if has_classes:
            return y if is_dask(y) else column_or_1d(y, warn=True)
        return numbers(y, "y", ensure_2d=False, ensure_all_finite="allow-nan")

    def _target_block(self, values: Data) -> Block:
        if hasattr(self, "classes_"):
            # A float holds whole numbers only up to 2**53.
            is_exact = self.classes_.dtype.kind in "iuf" and abs(self.classes_).max() < 2**53
            return Block(self._targets, values, () if is_exact else (0,))
        width = _frames.width_of(values)
        if width != len(self._targets):
            raise ValueError(
                f"y has {width} columns, but the model has {len(self._targets)} targets"
            )
        return Block(self._targets, values)

    def _known_targets(self, y: Data) -> Block:
        """The targets of a fitted model."""
        has_classes = hasattr(self, "classes_")
        if self._has_named_targets and not has_classes and _frames.names_of(y):
            y = _frames.selected(y, self._targets)
        return self._target_block(self._target_values(y, has_classes=has_classes))

    def _new_targets(self, y: Data, names: list[str] | None, *, has_classes: bool) -> Block:
        """The targets of a new fit. They go by `names`, or by their own, or else are called y."""
        values, names = (
            self._target_values(y, has_classes=has_classes),
            names or _frames.names_of(y),
        )
        self._is_flat, self._has_named_targets = values.ndim == 1, names is not None
        if names is None:
            width = _frames.width_of(values)
            name = getattr(y, "name", None) if hasattr(y, "to_frame") else None
            one = name if name and isinstance(name, str) else "y"
            names = [one] if width == 1 else [f"y{j + 1}" for j in range(width)]
        inputs = self._names() if self._has_inputs else []
        self._targets = tuple(_frames.unused(name, inputs) for name in names)
        if has_classes:
            self.classes_ = _distinct(values)
            if len(self.classes_) < 2:
                raise ValueError("y has only one class; give rows of two or more")
        return self._target_block(values)

    def _new_rows(self, blocks: tuple[Block, ...], offset: Data) -> Rows:
        rows = Rows(blocks)
        self._offset = None if offset is None else _frames.unused("offset", rows.names)
        return rows.beside(self._offset, vector(offset, "offset"))

    def _roles(self) -> dict[str, Any]:
        """The settings of a new fit that name its columns."""
        lists = {key: self._named(key) for key in ("categorical", "gate_inputs", "expert_inputs")}
        return {"target": self._targets, "offset": self._offset, **lists}

    def _with_offset(self, blocks: tuple[Block, ...], X: Data, offset: Data) -> Rows:
        offset = _frames.column(X, self._offset) if offset is None else offset
        if (offset is None) != (self._offset is None):
            raise ValueError("give offsets to a model that was fitted with them, and to no other")
        return Rows(blocks).beside(self._offset, vector(offset, "offset"))

    def _rows(self, X: Data, y: Data = None, offset: Data = None) -> Rows:
        """Rows to put to the fitted model."""
        inputs = self._inputs(X)
        if y is None and not inputs.names:
            # A table needs a column to have rows.
            inputs = Block((_frames.unused("row", self._targets),), np.zeros(len(inputs.data)))
        return self._with_offset(
            (inputs,) if y is None else (inputs, self._known_targets(y)), X, offset
        )

    def _by_class(self, prediction: Data) -> Data:
        """The probability of each of `classes_` in a prediction."""
        return prediction[:, 1:][:, self._class_numbers]

    def _classes_of(self, numbers: Data) -> Data:
        """The classes that the model's `numbers` stand for."""
        classes = self.classes_[np.argsort(self._class_numbers)]
        if is_dask(numbers):
            return numbers.astype(np.intp).map_blocks(classes.take, dtype=classes.dtype)
        return classes[numbers.astype(np.intp)]

    def _as_given(self, values: Data) -> Data:
        """A column for each target, in the form that `y` had."""
        if hasattr(self, "classes_"):
            return self._classes_of(values[:, 0])
        return values[:, 0] if self._is_flat else values
