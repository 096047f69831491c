"""Importances, effects, tests of coefficients, and the choice of a family."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import treewise


@pytest.fixture
def shops(rng):
    X = pd.DataFrame({"size": rng.normal(size=2000), "idle": rng.normal(size=2000)})
    X["shop"] = rng.choice(["p", "NA"], len(X))
    return X, 2 * X["size"] + (X.shop == "NA") + rng.normal(size=len(X))


def test_a_linear_model_s_importances_are_each_term_s_variance_over_the_noise_s(shops):
    X, y = shops
    model = treewise.HMERegressor(n_experts=1).fit(X, y)
    found = pd.DataFrame(model.importances(X, y))
    assert list(found.input) == list(model.importances_) == ["size", "shop", "idle"]
    np.testing.assert_allclose(found.importance, [4, 0.25, 0], rtol=0.2, atol=0.01)
    with pytest.raises(ValueError, match="sample_weight"):
        model.importances(X, y, np.ones(len(X)))
    weights = (X.shop == "p").to_numpy(float)
    model.fit(X, y, weights + 1)
    found = pd.DataFrame(model.importances(X, y, weights)).set_index("input").importance
    assert found["shop"] == 0


def test_an_effect_is_the_mean_prediction_with_the_column_set(shops):
    X, y = shops[0][:500], shops[1][:500]
    model = treewise.HMERegressor(n_experts=2).fit(X, y)
    for column, name in ((0, "size"), ("shop", "shop")):
        effect = pd.DataFrame(model.effect(X, column, quantiles=[0.9]))
        assert len(effect) == min(25, X[name].nunique())
        for value, mean, upper in effect.itertuples(index=False):
            rows = X.assign(**{name: value})
            assert mean == pytest.approx(model.predict(rows).mean())
            assert upper == pytest.approx(model.predict(rows, quantiles=0.9).mean())
    with pytest.raises(ValueError, match="no column"):
        model.effect(X, 3)
    classifier = treewise.HMEClassifier(n_experts=1).fit(X, np.where(y > 0, "high", "low"))
    chances = classifier.predict_proba(X.assign(shop="NA")).mean(axis=0)
    assert classifier.effect(X, "shop")["p_high"][0] == pytest.approx(chances[0])


def test_a_lag_is_explained(rng):
    series = np.zeros((1000, 1))
    for t in range(1, len(series)):
        series[t] = 0.8 * series[t - 1] + rng.normal()
    model = treewise.HiddenMarkovTree(n_experts=1, lags=1, markov=False).fit(series)
    (lag,) = model.importances(series)["input"]
    effect = model.effect(series, column=lag)
    assert np.polyfit(effect[lag], effect["prediction"], 1)[0] == pytest.approx(0.8, abs=0.06)


def test_a_slope_s_p_value_and_interval_are_scipy_s(rng):
    x = rng.normal(size=30)
    y = 0.4 * x + rng.normal(size=30)
    model = treewise.HMERegressor(n_experts=1, ridge=0, standard_errors=True).fit(x[:, None], y)
    slope, want = pd.DataFrame(model.estimates()).iloc[1], stats.linregress(x, y)
    assert slope.p_value == pytest.approx(want.pvalue, rel=1e-3)
    assert slope.upper == pytest.approx(want.slope + stats.t(28).ppf(0.975) * want.stderr, rel=1e-4)


def test_the_family_is_chosen_and_the_choice_is_saved(rng, tmp_path):
    X = rng.normal(size=(1500, 1))
    model = treewise.HMERegressor(family="auto", n_experts=1)
    model.fit(X, rng.poisson(np.exp(X[:, 0])))
    assert model.families_ == ["poisson"]
    assert "gaussian" in [score["family"] for score in model.family_comparison_]
    model.save(tmp_path / "model.json")
    assert treewise.load(tmp_path / "model.json").get_params() == model.get_params()
    with pytest.raises(ValueError, match="classifier"):
        model.fit(X, X[:, 0] + rng.normal(size=len(X)) > 0)
