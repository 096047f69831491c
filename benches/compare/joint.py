"""What users do with the density of a mixed table: fill gaps, find odd rows and draw new ones.

A table is an array, in which a category is its number. `levels` counts each column's categories.
Each tool's function takes the rows to fit, some other rows and the levels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Data = dict[str, np.ndarray]
TABLES = ["credit", "diamonds", "churn", "hpc"]


def halves(path: Path) -> Data:
    import pandas as pd

    table = pd.read_csv(path).dropna()
    levels = np.zeros(table.shape[1], int)
    for j, name in enumerate(table):
        if not pd.api.types.is_numeric_dtype(table[name]):
            table[name], names = pd.factorize(table[name])
            levels[j] = len(names)
    values = table.to_numpy(float)
    return {"x": values[::2], "test_x": values[1::2], "levels": levels}


def with_gaps(path: Path) -> Data:
    """One half, with a tenth of its cells removed. The other half goes unused."""
    data = halves(path)
    is_gap = np.random.default_rng(0).random(data["x"].shape) < 0.1
    return {**data, "x": np.where(is_gap, np.nan, data["x"]), "truth": data["x"]}


def with_odd_rows(path: Path) -> Data:
    """One row in 20 of the second half gets two cells from other rows, so no value is odd alone."""
    data, rng = halves(path), np.random.default_rng(0)
    rows, is_odd = data["test_x"].copy(), np.arange(len(data["test_x"])) % 20 == 0
    for i in np.flatnonzero(is_odd):
        for j in rng.choice(rows.shape[1], 2, replace=False):
            rows[i, j] = rng.choice(data["x"][data["x"][:, j] != rows[i, j], j])
    return {**data, "test_x": rows, "is_odd": is_odd}


def filling_errors(result: np.ndarray, data: Data) -> tuple[float, float]:
    truth, is_gap, is_number = data["truth"], np.isnan(data["x"]), data["levels"] == 0
    errors = (result.reshape(truth.shape) - truth) / truth.std(axis=0)
    root_mean_square = np.sqrt(np.mean(errors[is_gap & is_number] ** 2))
    return float(root_mean_square), float(np.mean(errors[is_gap & ~is_number] != 0))


def odd_rows_found(result: np.ndarray, data: Data) -> float:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(data["is_odd"], result))


def likeness(result: np.ndarray, data: Data) -> tuple[float, float]:
    """How well boosted trees tell drawn rows from held-out ones, and the share that are copies."""
    from lightgbm import LGBMClassifier
    from sklearn.model_selection import cross_val_score

    real, drawn = data["test_x"], result.reshape(data["test_x"].shape)
    both, judge = np.vstack([real, drawn]), LGBMClassifier(n_estimators=60, verbose=-1)
    area = cross_val_score(judge, both, np.arange(len(both)) >= len(real), scoring="roc_auc")
    seen = set(map(tuple, data["x"]))
    return float(area.mean()), float(np.mean([tuple(row) in seen for row in drawn]))


def _density(x: np.ndarray, levels: np.ndarray) -> Any:
    from treewise import JointDensity

    return JointDensity(categorical=np.flatnonzero(levels).tolist() or None).fit(x)


def treewise_scores(x: np.ndarray, rows: np.ndarray, levels: np.ndarray) -> Any:
    return _density(x, levels).score_samples(rows)


def treewise_gaps(x: np.ndarray, _: np.ndarray, levels: np.ndarray) -> Any:
    return _density(x, levels).impute(x)


def treewise_odd(x: np.ndarray, rows: np.ndarray, levels: np.ndarray) -> Any:
    return -treewise_scores(x, rows, levels)


def treewise_draws(x: np.ndarray, rows: np.ndarray, levels: np.ndarray) -> Any:
    return _density(x, levels).sample(len(rows), random_state=0)


def missforest_gaps(x: np.ndarray, _: np.ndarray, levels: np.ndarray) -> Any:
    """Four rounds of a forest of 100 trees for each column (Stekhoven and Bühlmann 2012)."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    is_gap = np.isnan(x)
    filled = np.where(is_gap, np.nanquantile(x, 0.5, axis=0, method="lower"), x)
    for j in 4 * list(range(x.shape[1])):
        forest = RandomForestClassifier if levels[j] else RandomForestRegressor
        model = forest(max_features="sqrt", n_jobs=-1, random_state=0)
        others, gaps = np.delete(filled, j, axis=1), is_gap[:, j]
        filled[gaps, j] = model.fit(others[~gaps], x[~gaps, j]).predict(others[gaps])
    return filled


def _standardised(x: np.ndarray, rows: np.ndarray, levels: np.ndarray) -> tuple[Any, Any]:
    """Both tables with standard numbers, and an indicator for each category."""

    def columns(table: np.ndarray, j: int) -> Any:
        if levels[j]:
            return table[:, [j]] == np.arange(levels[j])
        return (table[:, [j]] - x[:, j].mean()) / x[:, j].std()

    fitted, other = (np.hstack([columns(t, j) for j in range(len(levels))]) for t in (x, rows))
    return fitted, other


def isolation_odd(x: np.ndarray, rows: np.ndarray, levels: np.ndarray) -> Any:
    from sklearn.ensemble import IsolationForest

    fitted, other = _standardised(x, rows, levels)
    return -IsolationForest(n_estimators=300, random_state=0).fit(fitted).score_samples(other)


def lof_odd(x: np.ndarray, rows: np.ndarray, levels: np.ndarray) -> Any:
    from sklearn.neighbors import LocalOutlierFactor

    fitted, other = _standardised(x, rows, levels)
    return -LocalOutlierFactor(novelty=True).fit(fitted).score_samples(other)


def cart_draws(x: np.ndarray, rows: np.ndarray, levels: np.ndarray) -> Any:
    """Each column from a real row in its leaf of a tree on those before it (Reiter 2005)."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    rng, drawn = np.random.default_rng(0), np.empty(rows.shape)
    drawn[:, 0] = rng.choice(x[:, 0], len(rows))
    for j in range(1, x.shape[1]):
        kind = DecisionTreeClassifier if levels[j] else DecisionTreeRegressor
        tree = kind(min_samples_leaf=5, random_state=0).fit(x[:, :j], x[:, j])
        real, new = tree.apply(x[:, :j]), tree.apply(drawn[:, :j])
        for leaf in np.unique(new):
            drawn[new == leaf, j] = rng.choice(x[real == leaf, j], np.sum(new == leaf))
    return drawn


@dataclass(frozen=True)
class Use:
    title: str
    data: Callable[[Path], Data]
    measure: str
    quality: Callable[[np.ndarray, Data], float | tuple[float, ...]]
    tools: list[str]


USES = {
    "gaps": Use(
        "a tenth of the cells missing",
        with_gaps,
        "RMSE in deviations | Wrong categories",
        filling_errors,
        ["treewise", "missforest"],
    ),
    "odd": Use(
        "rows with two cells from other rows",
        with_odd_rows,
        "Area under the curve",
        odd_rows_found,
        ["treewise", "isolation", "lof"],
    ),
    "draws": Use(
        "drawn rows against held-out ones",
        halves,
        "Area under the curve | Copies",
        likeness,
        ["treewise", "cart"],
    ),
}
