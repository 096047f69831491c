"""What mixtures of experts and Markov trees share: from the user's columns to rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from . import _frames, _native
from ._checks import Data, RandomState, is_dask, numbers, seed_of, vector, weights_of
from ._density import Likelihood
from ._estimator import Columns
from ._rows import Block, Rows

Families = str | Sequence[str]
ROLES = ("offset", "trials", "censored", "subject")
"""The columns that come beside X and y. Every prediction needs the first two of a model's."""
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
        binary tree by description length or from CART. With no size, trees give the distribution
        around a stack of boosted trees, a linear model and a network, and a Markov tree counts its
        experts by BIC.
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
    shared : list of str or int, optional
        The columns in which every expert has the same slopes.
    shared_variance : bool, default=False
        Whether every expert has the same variance, or the same scale, shape, size or precision.
    zero_inflated : bool, default=False
        Whether to add an expert that always gives zero, for counts or positive amounts.
    criterion : {"bic", "aic", "icl"}, default="bic"
        What chooses among several sizes.
    bootstrap : int, optional
        Test each of several sizes against the next, on so many samples from the smaller.
    start_model : estimator or path, optional
        Begin EM at this fitted tree, or at the one in this file.
    start_values : table or list of float, optional
        Begin EM at these values: a table as `estimates` gives, or its column "estimate".
    standard_errors : bool, default=False
        Whether one tree's `estimates` have them, with 95% intervals and p-values. They take two
        passes for each parameter.

    Attributes
    ----------
    parents_ : ndarray of shape (n_nodes,)
        The gate above each node, or -1 for the root of one of the `n_trees_`.
    shares_ : ndarray of shape (n_nodes,)
        Each node's share of the fitted rows.
    experts_ : ndarray of shape (n_experts,)
        The nodes that are experts. Tables with a column for each expert are in this order.
    log_likelihood_, n_parameters_, aic_, bic_, icl_ : float
        Those of the fitted rows. An average, an on-line fit and a fit to partitions have no `icl_`.
    sizes_, size_tests_ : list of dict
        The criteria of each size that was tried, and the tests of any `bootstrap`.
    families_ : list of str
        The family of each target.
    family_comparison_ : list of dict
        The families that "auto" compared, with each target's chosen one first.
    importances_ : dict of str to float
        The fit's own estimate of `importances`. An on-line fit and a fit to partitions have none.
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
    shared: Columns = None
    shared_variance: bool = False
    zero_inflated: bool = False
    criterion: Literal["bic", "aic", "icl"] = "bic"
    bootstrap: int | None = None
    start_model: Any = None
    start_values: Any = None
    standard_errors: bool = False

    _task: ClassVar[str] = "prediction"
    _takes_gaps: ClassVar[bool] = True
    _takes_text: ClassVar[bool] = True
    _has_inputs = True
    _is_mixed = False
    """Whether it has several targets, of which some are classes."""

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        if facts["classes"] and "family_comparison" in facts and not hasattr(self, "classes_"):
            raise ValueError("y has only two values, which are classes; fit it as a classifier")
        super()._adopt(model, facts)
        self.families_: list[str] = facts["families"]
        self.family_comparison_: list[dict[str, Any]] = facts.get("family_comparison", [])
        self.importances_ = {each["input"]: each["importance"] for each in facts["importances"]}
        self.parents_ = np.array([-1 if gate is None else gate for gate in facts["parents"]])
        self.shares_ = np.array(facts["shares"])
        self.experts_ = np.setdiff1d(np.arange(len(self.parents_)), self.parents_)
        self.n_trees_: int = facts["trees"]
        self._targets: tuple[str, ...] = tuple(facts["targets"])
        self.icl_: float | None = facts["icl"]
        self.sizes_: list[dict[str, Any]] = facts["sizes"]
        self.size_tests_: list[dict[str, Any]] = facts["tests"]
        self._role_columns: dict[str, str] = {role: facts[role] for role in ROLES if facts[role]}
        self._target_classes = [saved_classes(names, None) for names in facts["target_classes"]]
        self._is_mixed = len(self._targets) > 1 and any(facts["target_classes"])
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

    def _needs_all_rows(self, rows: Rows) -> bool:
        return bool(self._lag_names()) or self._role_columns.get("subject") in rows.names

    def _holds_classes(self, family: Families, *, has_trials: bool) -> list[bool]:
        """Whether the targets of each family are classes."""
        names = [family] if isinstance(family, str) or not np.iterable(family) else family
        counted = ["binomial"] if has_trials else []
        return [HAS_CLASSES.get(str(name), False) and name not in counted for name in names]

    def _target_values(self, y: Data, *, has_classes: bool) -> Data:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if self._is_mixed:
            return y if is_dask(y) or _frames.is_frame(y) else np.asarray(y)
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
        if self._is_mixed and _frames.labels_of(values):
            return Block(self._targets, values, _frames.text_positions(values))
        if self._is_mixed and values.dtype.kind in "OSU":
            cells = np.asarray(values, object).T
            words = [any(isinstance(cell, str) for cell in column) for column in cells]
            return Block(self._targets, values, tuple(np.flatnonzero(words).tolist()))
        return Block(self._targets, values)

    def _known_targets(self, y: Data) -> Block:
        """The targets of a fitted model."""
        has_classes = hasattr(self, "classes_")
        if self._has_named_targets and not has_classes and _frames.names_of(y):
            y = _frames.selected(y, self._targets)
        return self._target_block(self._target_values(y, has_classes=has_classes))

    def _new_targets(self, y: Data, names: list[str] | None, *, has_classes: bool) -> Block:
        """The targets of a new fit. They go by `names`, or by their own, or else are called y."""
        has_classes = has_classes and not self._is_mixed
        values, names = (
            self._target_values(y, has_classes=has_classes),
            names or _frames.names_of(y),
        )
        self._is_flat, self._has_named_targets = len(values.shape) == 1, names is not None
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

    def _beside(self, blocks: Sequence[Block], roles: dict[str, Data]) -> Rows:
        """The `blocks` with the column of each of the model's roles that has values."""
        if unknown := [role for role in roles if role not in ROLES]:
            raise TypeError(f"unexpected keyword arguments {unknown}; the columns are {ROLES}")

        def block(role: str, name: str) -> Block:
            if role == "subject":
                return Block((name,), roles[role], (0,))
            return Block((name,), vector(roles[role], role))

        given = [(r, name) for r, name in self._role_columns.items() if roles.get(r) is not None]
        held = [each for each in blocks if each.data is not None]
        return Rows((*held, *(block(role, name) for role, name in given)))

    def _new_rows(self, blocks: Sequence[Block], roles: dict[str, Data]) -> Rows:
        taken = [name for block in blocks for name in block.names]
        given = [role for role, values in roles.items() if values is not None]
        self._role_columns = {role: _frames.unused(role, taken) for role in given}
        return self._beside(blocks, roles)

    def _roles(self) -> dict[str, Any]:
        """The settings of a new fit that name its columns."""
        keys = ("categorical", "gate_inputs", "expert_inputs", "shared")
        lists = {key: self._named(key) for key in keys}
        return {"target": self._targets, **self._role_columns, **lists}

    def _with_roles(self, blocks: Sequence[Block], X: Data, roles: dict[str, Data]) -> Rows:
        """Rows for the fitted model. A role that is not given may be a column of the frame `X`."""
        roles = dict(roles)
        for role, words in zip(ROLES, ("offsets", "trials", "censored", "subject"), strict=True):
            name = self._role_columns.get(role)
            if roles.get(role) is None:
                roles[role] = _frames.column(X, name)
            is_lacking = name is not None and roles[role] is None and role in ROLES[:2]
            if is_lacking or (name is None and roles[role] is not None):
                raise ValueError(
                    f"give {words} to a model that was fitted with them, and to no other"
                )
        return self._beside(blocks, roles)

    def _rows(self, X: Data, y: Data, roles: dict[str, Data]) -> Rows:
        """Rows to put to the fitted model."""
        check_is_fitted(self)
        if X is None and y is None:
            raise ValueError("X is None; give a row for each prediction, even without columns")
        inputs = self._inputs(X)
        if y is None and not inputs.names:
            # A table needs a column to have rows.
            inputs = Block((_frames.unused("row", self._targets),), np.zeros(len(inputs.data)))
        return self._with_roles(
            (inputs,) if y is None else (inputs, self._known_targets(y)), X, roles
        )

    def _importances(
        self, rows: Rows, sample_weight: Data, random_state: RandomState
    ) -> dict[str, Any]:
        name = (self.specification_ or {}).get("weights")
        if sample_weight is not None and name is None:
            raise ValueError("give sample_weight only to a model that was fitted with it")
        rows = rows.beside(name, weights_of(sample_weight))
        return self._tabulate(rows, {"importances": {"seed": seed_of(random_state)}})

    def _effect(
        self, rows: Rows, column: str | int, quantiles: Data, random_state: RandomState
    ) -> dict[str, Any]:
        name = column if isinstance(column, str) else dict(enumerate(self._names())).get(column)
        if name is None:
            raise ValueError(f"{column!r} is no column of X; give a name, or a place from 0")
        levels = None if quantiles is None else np.asarray(quantiles, np.float64).ravel().tolist()
        asked = {"input": name, "levels": levels, "seed": seed_of(random_state)}
        return self._tabulate(rows, {"effect": asked})

    def _by_class(self, prediction: Data) -> Data:
        """The probability of each of `classes_` in a prediction."""
        return prediction[:, 1:][:, self._class_numbers]

    def _classes_of(self, numbers: Data) -> Data:
        """The classes that the model's `numbers` stand for."""
        classes = self.classes_[np.argsort(self._class_numbers)]
        if not is_dask(numbers) and (gaps := np.isnan(numbers)).any():
            # The rows that only serve as lags have no class.
            return np.where(gaps, np.array(None), self._classes_of(np.nan_to_num(numbers)))
        if is_dask(numbers):
            return numbers.astype(np.intp).map_blocks(classes.take, dtype=classes.dtype)
        return classes[numbers.astype(np.intp)]

    def _labelled(self, values: Any) -> Any:
        """Columns for each of several targets in turn, with classes in place of their numbers."""
        each = values.shape[1] // len(self._targets)
        has_words = any(
            classes.dtype == object and len(classes) for classes in self._target_classes
        )
        kind = object if has_words else float
        if is_dask(values):
            return values.map_blocks(self._labelled, meta=np.empty((0, 0), kind))
        labelled = values.astype(kind)
        for j, column in enumerate(values.T):
            if len(classes := self._target_classes[j // each]):
                known = np.isfinite(column)
                labelled[known, j] = classes[column[known].astype(np.intp)]
        return labelled

    def _by_target(self, values: Data) -> Data:
        """A column of numbers for each target, in the shape that `y` had."""
        return values[:, 0] if self._is_flat or hasattr(self, "classes_") else values

    def _as_given(self, values: Data) -> Data:
        """A column for each target, in the form that `y` had."""
        if hasattr(self, "classes_"):
            return self._classes_of(values[:, 0])
        if self._is_mixed:
            return self._labelled(values[:, : len(self._targets)])
        return self._by_target(values)
