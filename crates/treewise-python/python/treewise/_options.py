"""An estimator's parameters as the options of a specification, and back."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import _native

RENAMED = {
    "algorithm": "method",
    "calibration": "calibrate",
    "covariance_type": "covariance",
    "max_iter": "max_iterations",
    "n_experts": "experts",
    "n_factors": "factors",
    "n_groups": "groups",
    "n_init": "starts",
    "n_states": "states",
    "random_state": "seed",
    "tol": "tolerance",
    "w_init": "start_unmixing",
}
"""The parameters that follow scikit-learn's names, and not the specification's."""

USUAL = {
    "contrast": "kde",
    "covariance": "full",
    "criterion": "bic",
    "family": "gaussian",
    "gates": "linear",
    "model": "auto",
    "seed": 0,
    "structure": "clusters",
}
"""Defaults that a signature shows. A specification leaves them unset."""

SEARCHES = ("grow", "cart")
"""The values of `n_experts` that are options of their own."""


@dataclass(frozen=True)
class Job:
    """A fit as the native code takes it. `keywords` are the estimator's words for the options."""

    task: str
    settings: dict[str, Any]
    keywords: dict[str, str]
    threads: int
    progress: Callable[[str, int, float], None] | None


def parameters_by_option(parameters: dict[str, Any], task: str) -> dict[str, str]:
    renamed = {**RENAMED, "n_components": "components" if task == "separation" else "gaussians"}
    known = _native.settings()
    options = {option: name for name in parameters if (option := renamed.get(name, name)) in known}
    return {**options, "families": "family"} if "family" in options else options


def saved_form(model: Any) -> Any:
    """The contents of the file of a model, which is a fitted estimator or the path of that file."""
    if isinstance(model, str | os.PathLike):
        return json.loads(_native.Model(Path(model).read_bytes()).to_json())
    if hasattr(model, "get_params") and not hasattr(model, "_model"):
        raise ValueError("start_model is not fitted; to survive `clone`, give the path of its file")
    return json.loads(model._model.to_json()) if hasattr(model, "_model") else model


def _estimates(values: Any) -> Any:
    """The numbers in a table such as `estimates()` gives, or in a plain list."""
    is_table = isinstance(values, dict) or hasattr(values, "columns")
    return None if values is None else np.asarray(values["estimate"] if is_table else values)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value


def settings_of(parameters: dict[str, Any], task: str) -> dict[str, Any]:
    options = parameters_by_option(parameters, task)
    given = {option: parameters[name] for option, name in options.items()}
    given["start_model"] = saved_form(given.get("start_model"))
    given["start_values"] = _estimates(given.get("start_values"))
    given = {option: _plain(value) for option, value in given.items()}
    given["family" if isinstance(given.get("family"), list) else "families"] = None
    if given.get("family") == "auto":
        given["family"], given["auto_family"] = None, True
    if given.get("experts") in SEARCHES:
        given[given.pop("experts")] = True
    if given.get("covariance") == "diag":
        given["covariance"] = "diagonal"
    return {key: value for key, value in given.items() if value not in (None, USUAL.get(key))}


def parameters_of(specification: dict[str, Any], options: dict[str, str]) -> dict[str, Any]:
    """The parameters, among those of `options`, that a saved `specification` sets."""
    given = dict(specification)
    for search in given.keys() & SEARCHES:
        given["experts"] = search
    if given.get("auto_family"):
        given["family"] = "auto"
    lags = ["lags"] if given.get("task") == "prediction" else []
    for key in ("experts", "depth", "gaussians", "states", *lags):
        if isinstance(given.get(key), list) and len(given[key]) == 1:
            given[key] = given[key][0]
    if given.get("model") == "gaussian":
        given["gaussians"] = 1
    if given.get("covariance") == "diagonal":
        given["covariance"] = "diag"
    return {options[key]: value for key, value in given.items() if key in options}
