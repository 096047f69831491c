"""Batch-by-batch fits, the filter, stability, a given start, and options that are refused."""

import copy
import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import treewise


def batches(rng, count, slope=1):
    for _ in range(count):
        x = rng.normal(size=(1000, 2))
        yield x, np.abs(x[:, 0]) + slope * x[:, 1] + 0.2 * rng.normal(size=1000)


def test_batches_reach_the_noise_and_a_memory_follows_a_drift(rng):
    settled, following = (treewise.HMERegressor(n_experts=2, memory=m) for m in (None, 300))
    for model in (settled, following):
        for x, y in batches(rng, 30):
            model.partial_fit(x, y)
        assert_allclose(np.std(model.predict(x) - y), 0.2, rtol=0.1)
        for x, y in batches(rng, 3, slope=2):
            model.partial_fit(x, y)
    assert np.std(following.predict(x) - y) < 0.22 < np.std(settled.predict(x) - y)
    assert settled.stop_ == "end of data"


def test_a_mixture_and_a_classifier_learn_by_batch(rng):
    mixture, classifier = treewise.GaussianMixture(2), treewise.HMEClassifier(n_experts=1)
    labels = np.where(np.arange(1000) % 4 == 0, "rare", "usual")
    for _ in range(10):
        x = rng.normal(size=(1000, 1)) + 6 * (labels == "rare")[:, None]
        mixture.partial_fit(x)
        classifier.partial_fit(x, labels, classes=["usual", "rare"])
    assert_allclose(mixture.means_[:, 0], [0, 6], atol=0.1)
    assert classifier.score(x, labels) > 0.99
    with pytest.raises(ValueError, match="every class"):
        treewise.HMEClassifier().partial_fit(x, labels, classes=["usual", "rare", "absent"])


def test_a_copy_and_a_pickle_go_on_a_bad_batch_changes_nothing_and_an_average_begins_again(rng):
    *first, last = batches(rng, 6)
    model = treewise.HMERegressor(n_experts=2)
    for batch in first:
        model.partial_fit(*batch)
    copied, pickled = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="1 features"):
        model.partial_fit(last[0][:, :1], last[1])
    assert_array_equal(*(each.partial_fit(*last).predict(last[0]) for each in (model, copied)))
    # Ten rows alone could not give these predictions.
    pickled.partial_fit(last[0][:10], last[1][:10])
    assert_allclose(pickled.predict(last[0]), model.predict(last[0]), atol=0.15)
    with pytest.warns(treewise.FitWarning, match="begins again"):
        treewise.HMERegressor().fit(*last).partial_fit(*last)


def test_the_filter_keeps_drift_out_of_the_fit(rng):
    sources, mixing = rng.laplace(size=(6000, 3)), rng.normal(size=(3, 3))
    drift = 50 * np.sin(np.outer(np.arange(6000), [0.002, 0.003, 0.005]))
    model = treewise.ICA(high_pass=1, rate=100).fit(sources @ mixing + drift)
    gains = np.abs(model.components_ @ mixing.T)
    assert (gains.max(axis=1) / gains.sum(axis=1)).min() > 0.9
    with pytest.raises(ValueError, match=r"sampling rate.*\(rate\)"):
        treewise.ICA(high_pass=1).fit(sources)


@pytest.mark.filterwarnings("ignore::treewise.FitWarning")
def test_stability_tells_real_components_from_noise(rng):
    x = np.column_stack([rng.laplace(size=(4000, 2)), rng.normal(size=(4000, 6))])
    assert (treewise.TCA(stability=6).fit(x).component_stability_ > 0.95).sum() == 2


@pytest.mark.filterwarnings("ignore")
def test_a_given_start_is_where_the_search_begins(rng):
    x = rng.laplace(size=(3000, 4)) @ rng.normal(size=(4, 4))
    best = treewise.TCA(refine=False).fit(x)

    def likeness(**start):
        other = treewise.TCA(refine=False, max_iter=1, **start).fit(x)
        return np.abs(other.components_ @ best.mixing_).max(axis=1).min()

    assert likeness(start="random") < 0.95
    assert likeness(w_init=best.components_) > 0.999


def test_one_student_expert_reaches_scipy_s_maximum(rng):
    y = 3 + 2 * rng.standard_t(4, 4000)
    model = treewise.HMERegressor(family="student", n_experts=1, ridge=0, expert_inputs=[])
    model.fit(rng.normal(size=(4000, 1)), y)
    want = stats.t(*stats.t.fit(y))
    assert_allclose(model.log_likelihood_, want.logpdf(y).sum(), atol=0.01)
    assert_allclose(model.predict([[0]], quantiles=[0.05]), [[want.ppf(0.05)]], rtol=1e-2)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (treewise.HMERegressor(memory=100), "memory applies only to partial_fit"),
        (treewise.HMERegressor(n_experts="grow", depth=2), "depth.*n_experts='grow'"),
        (treewise.HMERegressor(ridge=np.nan), "ridge must be"),
        (treewise.HMERegressor(prune="yes", n_experts=2), "prune must be true or false"),
        (treewise.HMERegressor(family="binomial"), "HMEClassifier"),
        (treewise.ICA(algorithm="sobi", width=0.1), "width applies only to algorithm='pham'"),
        (treewise.TCA(start="jade", w_init=np.eye(2)), "start cannot be used with w_init"),
    ],
)
def test_a_refusal_uses_the_estimator_s_words(bent, model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(*bent)


def test_standard_errors_are_refused_on_partitions_and_given_on_gathered_rows(rng):
    x = da.from_array(rng.normal(size=(40_000, 2)), (10_000, 2))
    model = treewise.HMERegressor(n_experts=1, standard_errors=True)
    with pytest.raises(ValueError, match="standard_errors"):
        model.fit(x[:, :1], x[:, 1])
    errors = model.fit(x[:10_000, :1], x[:10_000, 1]).estimates()["standard_error"]
    assert_allclose(errors[:2], 0.01, rtol=0.05)


def test_the_limit_binds_every_stage(mixed):
    with pytest.warns(match="iteration limit"):
        model = treewise.TCA(max_iter=40).fit(mixed[1])
    assert (model.n_iter_, model.stop_, model.converged_) == (40, "iteration limit", False)
    assert "max_iter=40" in model.summary()
