"""LightGBM as a predictor of distributions: five folds stopped early, and a model of the spread."""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from scipy import stats


def typed(frame: pd.DataFrame) -> pd.DataFrame:
    """LightGBM takes no text, so dates become numbers and the rest categories."""

    def converted(column: pd.Series) -> pd.Series:
        times = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
        is_dated = times.count() > 0.9 * len(column)
        return (times - times.min()) / pd.Timedelta(days=1) if is_dated else column.astype("category")

    words = frame.select_dtypes(exclude="number")
    return frame.assign(**{name: converted(words[name]) for name in words})


class Folded:
    """A model for each fold, and the predictions of the rows that each one held out."""

    def __init__(self, x: pd.DataFrame, y: np.ndarray, **options: Any) -> None:
        order = np.random.default_rng(0).permutation(len(y))
        parts = np.array_split(order, 5)
        self.models = lightgbm.cv(
            {"learning_rate": 0.05, "feature_fraction": 0.8, "verbose": -1, **options},
            lightgbm.Dataset(x, y),
            2000,
            folds=[(np.setdiff1d(order, part), np.sort(part)) for part in parts],
            callbacks=[lightgbm.early_stopping(30, verbose=False)],
            return_cvbooster=True,
        )["cvbooster"].boosters
        guesses = [model.predict(x.iloc[p]) for model, p in zip(self.models, parts, strict=True)]
        self.held_out = np.concatenate(guesses)[np.argsort(order)]

    def predict(self, x: pd.DataFrame) -> np.ndarray:
        return np.mean([model.predict(x) for model in self.models], axis=0)


class Classifier:
    def fit(self, x: pd.DataFrame, y: np.ndarray) -> None:
        self.classes, numbers = np.unique(y, return_inverse=True)
        self.chances = Folded(x, numbers, objective="multiclass", num_class=len(self.classes))

    def scores(self, x: pd.DataFrame, y: np.ndarray) -> tuple[float, float]:
        """The mean log probability. Classes have no RMSE."""
        return np.log(self.chances.predict(x)[y[:, None] == self.classes]).mean(), np.nan


class Regressor:
    """A Student t around a boosted mean, whose scale is a boosted absolute error."""

    def fit(self, x: pd.DataFrame, y: np.ndarray) -> None:
        self.mean = Folded(x, y)
        residuals = y - self.mean.held_out
        sizes = 1e-3 + np.abs(residuals) / np.abs(residuals).mean()
        beside = x.assign(guess=self.mean.held_out)
        self.size = Folded(beside, sizes, objective="gamma", num_leaves=8, min_data_in_leaf=40)
        self.noise = stats.t(*stats.t.fit(residuals / self.size.held_out))

    def scores(self, x: pd.DataFrame, y: np.ndarray) -> tuple[float, float]:
        """The mean log density and the RMSE."""
        means = self.mean.predict(x)
        sizes = self.size.predict(x.assign(guess=means))
        logs = self.noise.logpdf((y - means) / sizes) - np.log(sizes)
        return logs.mean(), np.sqrt(np.mean((y - means) ** 2))
