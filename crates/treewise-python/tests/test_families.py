"""Families, censoring, subjects, latent classes and forecasts, beside SciPy and closed forms."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

import treewise
from treewise import HiddenMarkovTree, HMEClassifier, HMERegressor, LatentClasses

pytestmark = pytest.mark.filterwarnings("ignore:took the gaps")


@pytest.fixture
def survey(root):
    table = pd.read_csv(root / "examples/survey.csv")
    return table[["age"]], table.drop(columns="age")


@pytest.fixture
def visits(root):
    table = pd.read_csv(root / "examples/visits.csv")
    return table[["week", "dose"]], table["score"], table["patient"]


def reloaded(model, tmp_path):
    model.save(tmp_path / "model.json")
    return treewise.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("family", "peer"), [("weibull", stats.weibull_min), ("lognormal", stats.lognorm)]
)
def test_censored_lifetimes_reach_scipy_s_maximum(rng, tmp_path, family, peer):
    life, watched = 5 * rng.weibull(1.5, 1000), rng.uniform(0, 10, 1000)
    y, censored, x = np.minimum(life, watched), life > watched, np.empty((1000, 0))
    want = peer(*peer.fit(stats.CensoredData.right_censored(y, censored), floc=0))
    model = HMERegressor(family=family, n_experts=1, ridge=0).fit(None, y, censored=censored)
    logs = np.where(censored, want.logsf(y), want.logpdf(y))
    assert_allclose(model.log_likelihood_, logs.sum(), atol=1e-3)
    model = reloaded(model, tmp_path)
    assert_allclose(model.log_density(x, y, censored=censored), logs, atol=1e-3)
    assert_allclose(model.predict_distribution(x).survival(y), want.sf(y), atol=1e-4)
    with pytest.raises(ValueError, match="flag is 2"):
        model.fit(None, y, censored=2 * censored)


def test_trials_give_the_pooled_share(rng):
    trials, x = rng.integers(1, 30, 500), np.empty((500, 0))
    y = rng.binomial(trials, 0.3)
    model = HMERegressor(family="binomial", n_experts=1, ridge=0).fit(None, y, trials=trials)
    share = y.sum() / trials.sum()
    assert_allclose(model.predict(x, trials=trials), share * trials)
    assert_allclose(model.log_density(x, y, trials=trials), stats.binom.logpmf(y, trials, share))
    with pytest.raises(ValueError, match="give trials"):
        model.predict(x)


def test_ordinal_classes_keep_their_values(rng, tmp_path):
    x = rng.normal(size=(4000, 1))
    y = np.array([2, 5, 10])[np.digitize(2 * x[:, 0] + rng.logistic(size=4000), [-1, 1.5])]
    model = reloaded(HMEClassifier(ordinal=True, n_experts=1).fit(x, y), tmp_path)
    assert_allclose(model.estimates()["estimate"], [-1, 1.5, 2], atol=0.15)
    new = [[-3], [0], [3]]
    assert_array_equal(model.predict(new), [2, 5, 10])
    assert_array_equal(model.predict_distribution(new).quantiles([0.5]), [[2], [5], [10]])


def test_latent_classes_are_the_product_of_their_estimates(survey, tmp_path):
    _, items = survey
    model = LatentClasses(n_experts=2).fit(items)
    table = pd.DataFrame(model.estimates())
    joint = np.tile([1, np.exp(table["estimate"][0])], (len(items), 1))
    joint /= joint.sum(axis=1, keepdims=True)
    for row in table[table["term"] == "(probability)"].itertuples():
        item, answer = row.output.split(" = ")
        joint[(items[item] == answer).to_numpy(bool, na_value=False), int(row.node) - 1] *= (
            row.estimate
        )
    assert_allclose(model.score_samples(items), np.log(joint.sum(axis=1)))
    assert_allclose(model.predict_proba(items), joint / joint.sum(axis=1, keepdims=True))
    assert_array_equal(reloaded(model, tmp_path).predict(items), joint.argmax(axis=1))


def test_latent_classes_with_covariates_fit_on_partitions_and_by_batch(survey):
    model = LatentClasses(n_experts=2, tol=1e-9).fit(*survey)
    frame = dd.from_pandas(pd.concat(survey, axis=1), npartitions=3)
    lazy = frame[["age"]], frame[list(survey[1])]
    parted = clone(model).set_params(subsample=300).fit(*lazy)
    assert_allclose(parted.log_likelihood_, model.log_likelihood_, atol=0.05)
    assert_allclose(parted.predict_proba(*lazy).compute(), model.predict_proba(*survey), atol=0.01)
    assert_allclose(clone(model).partial_fit(*survey).score(*survey), model.score(*survey), 1e-3)


def test_partitions_carry_trials_and_censoring(rng):
    x, trials = rng.normal(size=(6000, 1)), rng.integers(1, 9, 6000)
    for family, y, roles in [
        ("binomial", rng.binomial(trials, stats.norm.cdf(x[:, 0])), {"trials": trials}),
        ("weibull", np.exp(x[:, 0]) * rng.weibull(2, 6000), {"censored": trials > 6}),
    ]:
        model = HMERegressor(family=family, n_experts=1, ridge=0)
        want = clone(model).fit(x, y, **roles).log_likelihood_
        lazy = {role: da.from_array(values, 2000) for role, values in roles.items()}
        model.set_params(subsample=500).fit(da.from_array(x, 2000), da.from_array(y, 2000), **lazy)
        assert_allclose(model.log_likelihood_, want, atol=0.01)


def test_subjects_share_a_slope_and_go_on_from_their_estimates(visits):
    x, y, subject = visits
    model = HMERegressor(n_experts=2, gate_inputs=[], shared=["dose"], ridge=0)
    table = pd.DataFrame(model.fit(x, y, subject=subject).estimates())
    assert table[table["term"] == "dose"]["estimate"].nunique() == 1
    assert_allclose(sorted(table[table["term"] == "week"]["estimate"]), [-1.5, 0], atol=0.2)
    posteriors = pd.Series(model.posteriors(x, y, subject=subject)[:, 0])
    assert (posteriors.groupby(subject).nunique() == 1).all()
    assert_allclose(model.log_density(x, y, subject=subject).sum(), model.log_likelihood_)
    for start in ({"start_values": table}, {"start_model": model}):
        again = clone(model).set_params(**start).fit(x, y, subject=subject)
        assert_allclose(again.log_likelihood_, model.log_likelihood_, atol=1e-4)
        assert again.n_iter_ < model.n_iter_
    frame = dd.from_pandas(pd.concat(visits, axis=1), npartitions=7)
    gathered = clone(model).fit(frame[list(x)], frame["score"], subject=frame["patient"])
    assert_allclose(gathered.log_likelihood_, model.log_likelihood_)


def test_sizes_are_compared_and_tested(visits):
    x, y, subject = visits
    model = HMERegressor(n_experts=[1, 2], gate_inputs=[], criterion="icl", bootstrap=9, n_init=2)
    model.fit(x, y, subject=subject)
    assert model.icl_ == min(size["icl"] for size in model.sizes_) > model.bic_
    assert [test["p_value"] for test in model.size_tests_] == [0.1]
    assert stats.kstest(model.residuals(x, y, subject=subject), "norm").pvalue > 0.05


@pytest.mark.parametrize("markov", [True, False])
def test_an_autoregression_forecasts_its_closed_form(rng, tmp_path, markov):
    y = np.zeros((5000, 1))
    for t in range(1, len(y)):
        y[t] = 0.8 * y[t - 1] + rng.normal()
    y[-1], steps = 4, np.arange(1, 6)
    model = reloaded(HiddenMarkovTree(n_experts=1, lags=1, markov=markov).fit(y), tmp_path)
    ahead = model.forecast(y, future=5)
    want = stats.norm(4 * 0.8**steps, np.sqrt((1 - 0.64**steps) / 0.36))
    assert_allclose(ahead.mean().ravel(), want.mean(), atol=0.15)
    assert_allclose(ahead.quantiles([0.9]).ravel(), want.ppf(0.9), atol=0.2)
    assert np.isnan(model.predict(y)[0]).all()


def test_a_chain_of_two_families_takes_weights(rng, regimes):
    level, states = regimes
    x = pd.DataFrame({"level": level, "wet": rng.random(1000) < 0.1 + 0.8 * states})
    model = HiddenMarkovTree(n_experts=2, family=["gaussian", "binomial"], stationary=True, ridge=0)
    once = clone(model).fit(x)
    assert abs(np.corrcoef(once.decode(x), states)[0, 1]) > 0.98
    twice = model.fit(x, sample_weight=np.full(1000, 2))
    assert_allclose(twice.log_likelihood_, 2 * once.log_likelihood_)
