"""Opening model files."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from . import _frames, _native, _options
from ._checks import FitWarning
from ._density import GaussianMixture, TCADensity
from ._estimator import Estimator
from ._experts import HMEClassifier, HMERegressor
from ._joint import JointDensity
from ._latent import LatentClasses
from ._markov import HiddenMarkovTree
from ._rooms import ConvolutiveICA
from ._separation import ICA, TCA
from ._trees import Tree, saved_classes


def _tree(facts: dict[str, Any]) -> Tree:
    tree: Tree
    family = facts["family"] if len(set(facts["families"])) == 1 else facts["families"]
    if facts["kind"] == "markov" or facts["lags"]:
        tree = HiddenMarkovTree(family=family, markov=facts["kind"] == "markov")
        tree._has_inputs = bool(facts["columns"])
    elif facts["classes"]:
        tree = HMEClassifier(ordinal=family == "ordinal")
    elif all(facts["target_classes"]):
        tree = LatentClasses(family=family, expert_inputs=None)
    else:
        tree = HMERegressor(family=family)
    tree._is_flat, tree._has_named_targets = len(facts["targets"]) == 1 and tree._has_inputs, True
    if facts["classes"]:
        tree.classes_ = np.sort(saved_classes(facts["classes"], facts["class_type"]))
    return tree


def _estimator(facts: dict[str, Any], specification: dict[str, Any]) -> Estimator:
    if facts["kind"] in ("separation", "states"):
        return TCA() if specification.get("method", "tca") == "tca" else ICA()
    if facts["kind"] == "room":
        return ConvolutiveICA()
    if facts["kind"] == "density" or specification.get("model") == "graph":
        return TCADensity("loudness" if facts["shares_loudness"] else "tca")
    if facts["kind"] == "table":
        return JointDensity()
    return GaussianMixture() if facts["kind"] == "mixture" else _tree(facts)


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a model file from `save`, the command line or Rust.

    Its parameters are those of the file's specification, as far as it has them. A file of version 1
    has none, so that any separation in one opens as a `TCA`.
    """
    model = _native.Model(Path(path).read_bytes())
    facts = model.facts({})
    specification = facts.get("specification", {})
    estimator = _estimator(facts, specification)
    if specification.get("task") == estimator._task:
        options = _options.parameters_by_option(estimator.get_params(), estimator._task)
        given = {"standard_errors": facts.get("why_no_errors") is None, **specification}
        estimator.set_params(**_options.parameters_of(given, options))
    is_series = isinstance(estimator, HiddenMarkovTree) and not facts["columns"]
    names = facts["targets"] if is_series else facts["columns"]
    estimator._adopt(model, model.facts(estimator._keywords()))
    estimator.n_features_in_ = len(names)
    if not names or names != _frames.numbered(len(names)):
        estimator.feature_names_in_ = np.array(names, object)
    if "difference" in facts:
        message = f"the model was fitted to {facts['difference']} differences; give it those"
        warnings.warn(message, FitWarning, stacklevel=2)
    return estimator
