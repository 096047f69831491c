"""An estimator's parameters as the options of a specification, and back."""

from collections.abc import Callable
from dataclasses import dataclass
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
    return {option: name for name in parameters if (option := renamed.get(name, name)) in known}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value


def settings_of(parameters: dict[str, Any], task: str) -> dict[str, Any]:
    options = parameters_by_option(parameters, task)
    given = {option: _plain(parameters[name]) for option, name in options.items()}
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
    for key in ("experts", "depth", "gaussians", "states"):
        if isinstance(given.get(key), list) and len(given[key]) == 1:
            given[key] = given[key][0]
    if given.get("model") == "gaussian":
        given["gaussians"] = 1
    if given.get("covariance") == "diagonal":
        given["covariance"] = "diag"
    return {options[key]: value for key, value in given.items() if key in options}
