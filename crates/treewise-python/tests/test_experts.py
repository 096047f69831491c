import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import treewise


def test_one_expert_is_weighted_least_squares_with_normal_noise(rng, bent):
    (x, y), weights = bent, rng.uniform(0.5, 3, 1500)
    model = treewise.HMERegressor(n_experts=1, ridge=0).fit(x, y, weights)
    mean = LinearRegression().fit(x, y, weights).predict(x)
    want = norm(mean, np.sqrt(np.average((y - mean) ** 2, weights=weights)))
    found = model.predict_distribution(x)
    assert_allclose(found.mean(), mean)
    assert_allclose(found.variance(), want.var())
    assert_allclose(found.quantiles(0.3), want.ppf(0.3), atol=1e-6)
    assert_allclose(found.interval(0.8), np.transpose(want.interval(0.8)), atol=1e-6)
    assert_allclose(found.cdf(y), want.cdf(y), atol=1e-7)
    assert_allclose(found.log_density(y), want.logpdf(y))
    draws = found.sample(20, random_state=0)
    assert_allclose(np.std(draws - mean[:, None], axis=1, ddof=1).mean(), want.std()[0], rtol=0.03)


def test_a_pipeline_and_a_search_reach_the_distribution(bent):
    x, y = bent
    pipeline = make_pipeline(StandardScaler(), treewise.HMERegressor())
    search = GridSearchCV(pipeline, {"hmeregressor__n_experts": [1, 2]}, cv=2).fit(x, y)
    band = treewise.predict_distribution(search, x).interval(0.9)
    assert_allclose(np.diff(band).mean(), 2 * 1.645 * 0.2, rtol=0.06)
    assert_allclose(search.best_estimator_.predict(x, quantiles=[0.05, 0.95]), band, atol=1e-7)


def test_several_targets_have_an_axis_and_are_matched_by_name(bent):
    x, y = bent
    targets = pd.DataFrame({"low": y, "high": 100 + x[:, 0] + y[::-1]})
    model = treewise.HMERegressor(n_experts=2).fit(x, targets)
    quantiles = model.predict(x, quantiles=[0.1, 0.5, 0.9])
    assert quantiles.shape == (1500, 2, 3)
    assert_allclose(
        (targets.to_numpy()[:, :, None] < quantiles).mean(0), [[0.1, 0.5, 0.9]] * 2, atol=0.03
    )
    assert_array_equal(
        model.log_density(x, targets[["high", "low"]]), model.log_density(x, targets)
    )


def test_an_offset_is_an_exposure(rng):
    x, exposure = rng.normal(size=(800, 1)), rng.uniform(1, 9, 800)
    y = rng.poisson(exposure * np.exp(0.5 * x[:, 0]))
    model = treewise.HMERegressor(family="poisson", n_experts=1, ridge=0)
    model.fit(x, y, offset=np.log(exposure))
    rates = PoissonRegressor(alpha=0, tol=1e-10).fit(x, y / exposure, exposure).predict(x)
    assert_allclose(model.predict(x, offset=np.log(exposure)), exposure * rates, rtol=1e-6)
    with pytest.raises(ValueError, match="offsets"):
        model.predict(x)


@pytest.mark.parametrize("labels", [["no", "yes"], ["10", "9", "NA"], [2.0, -1.0], [True, False]])
def test_one_expert_is_logistic_regression_for_any_labels(rng, labels):
    x = rng.normal(size=(600, 2))
    y = np.array(labels)[(x[:, 0] + rng.normal(size=600)).argsort().argsort() * len(labels) // 600]
    ours = treewise.HMEClassifier(n_experts=1, ridge=0).fit(x, y)
    theirs = LogisticRegression(C=1e12, tol=1e-10).fit(x, y)
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-5)
    assert_array_equal(ours.predict(x), theirs.predict(x))


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame, lambda cells: pd.DataFrame(cells).astype({"kind": "category"}), pl.DataFrame],
)
def test_text_is_categories_and_may_be_missing(bent, form):
    x, y = bent
    kinds = np.array(["ant", "bee", "cat"])[np.arange(1500) % 3]
    y = y + 5 * (kinds == "bee")
    frame = form({"a": x[:, 0], "kind": kinds.tolist(), "b": x[:, 1]})
    model = treewise.HMERegressor(n_experts=2, gate_inputs=["a"]).fit(frame, y)
    assert model.score(frame, y) > 0.99
    assert "kind=bee" in model.estimates()["term"]
    new = form({"b": [0.0] * 3, "a": [1.0] * 3, "kind": ["cat", "bee", None]})
    assert_allclose(model.predict(new), [1, 6, 1 + 5 / 3], atol=0.4)
    with pytest.raises(ValueError, match='"dog" is not among'):
        model.predict(form({"a": [0.0], "b": [0.0], "kind": ["dog"]}))


def test_numbers_can_be_categories(bent):
    x, y = bent
    codes = np.arange(1500) % 3
    x, y = np.column_stack([x, codes]), y + 5 * (codes == 1)
    model = treewise.HMERegressor(n_experts=2, categorical=[2], gate_inputs=[0]).fit(x, y)
    assert model.score(x, y) > 0.99
    assert_allclose(model.priors(x).sum(axis=1), 1)
    assert_allclose(model.posteriors(x, y).mean(axis=0), model.shares_[model.experts_], atol=1e-9)
