"""Opening model files."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from . import _frames, _native
from ._density import GaussianMixture, TCADensity
from ._estimator import FitWarning
from ._experts import HMEClassifier, HMERegressor
from ._markov import HiddenMarkovTree
from ._separation import TCA
from ._trees import Tree


def _classes(labels: list[str]) -> Any:
    """The labels as the simplest type that holds them all."""
    if labels == ["False", "True"]:
        return np.array([False, True])
    for kind in (int, float):
        try:
            return np.array([kind(label) for label in labels])
        except ValueError:
            continue
    return np.array(labels, object)


def _tree(design: _native.Design, facts: dict[str, Any]) -> Tree:
    tree: Tree
    if facts["kind"] == "markov":
        tree = HiddenMarkovTree(family=facts["family"])
    else:
        tree = HMEClassifier() if design.classes else HMERegressor(family=facts["family"])
    tree._is_flat = len(design.targets) == 1 and (facts["kind"] != "markov" or bool(design.columns))
    tree._has_named_targets = True
    if design.classes:
        tree.classes_ = _classes(design.classes)
    return tree


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a model file from `save`, the command line or Rust.

    Any separation opens as a `TCA`. A file holds no settings, so a refit would use the defaults.
    """
    model = _native.Model(Path(path).read_bytes())
    facts = model.facts()
    is_series = facts["kind"] == "markov" and not model.columns
    names = model.design.targets if is_series else model.columns
    kind = {"separation": TCA, "density": TCADensity, "mixture": GaussianMixture}.get(facts["kind"])
    estimator = kind() if kind else _tree(model.design, facts)
    estimator._adopt(model, facts)
    estimator.n_features_in_ = len(names)
    if not names or names != _frames.numbered(len(names)):
        estimator.feature_names_in_ = np.array(names, object)
    if facts["difference"]:
        message = f"the model was fitted to {facts['difference']} differences; give it those"
        warnings.warn(message, FitWarning, stacklevel=2)
    return estimator
