"""The default predictor on frames with dates, text and gaps."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import treewise

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def sales(rng):
    rows = 1500
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(200, size=rows), "D")
    shops = rng.zipf(1.5, rows)
    size = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows))
    X = pd.DataFrame({"day": days, "shop": [f"s{shop}" for shop in shops], "size": size})
    mean = 2.0 * (days.weekday == 6) + (shops == 1) + np.nan_to_num(size, nan=2)
    return X, mean + 0.3 * rng.normal(size=rows)


def test_cross_validation_comes_near_the_best_possible_score(sales):
    X, y = sales
    best = 1 - 0.3**2 / y.var()
    assert cross_val_score(treewise.HMERegressor(), X, y, cv=3).mean() > best - 0.02
    assert cross_val_score(treewise.HMEClassifier(), X, y > 1, cv=3).mean() > 0.9


def test_typed_dates_predict_as_their_text_does(sales):
    X, y = sales
    model = treewise.HMERegressor(effort=0.5).fit(X, y)
    as_text = X.assign(day=X.day.dt.strftime("%Y-%m-%d"))
    np.testing.assert_array_equal(model.predict(as_text), model.predict(X))
