import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import treewise


@pytest.fixture
def fitted(regimes):
    x = regimes[0][:, None]
    return x, treewise.HiddenMarkovTree(n_experts=2).fit(x)


def test_the_filter_is_the_forward_recursion_of_the_attributes(fitted):
    x, model = fitted
    table = model.estimates()
    means, deviations = (
        [
            v
            for v, *labels in zip(table["estimate"], table["kind"], table["term"], strict=True)
            if labels == ["expert", term]
        ]
        for term in ("(intercept)", "(deviation)")
    )
    prior, logs, posteriors = model.start_probabilities_[model.experts_], [], []
    for value in x[:, 0]:
        joint = prior * norm.pdf(value, means, deviations)
        logs.append(np.log(joint.sum()))
        posteriors.append(joint / joint.sum())
        prior = posteriors[-1] @ model.transitions_[0]
    assert_allclose(model.score_samples(x), logs)
    assert_allclose(model.filter(x), posteriors, atol=1e-10)
    assert_allclose(model.score(x), np.mean(logs))

    ahead = model.forecast(x, future=3).mean()[:, 0]
    powers = [np.linalg.matrix_power(model.transitions_[0], k) for k in range(3)]
    assert_allclose(ahead, [prior @ power @ means for power in powers])


def test_the_states_are_found_and_drawn(regimes, fitted):
    x, model = fitted
    assert abs(np.corrcoef(model.decode(x), regimes[1])[0, 1]) > 0.98
    assert (model.smooth(x).argmax(axis=1) == model.decode(x)).mean() > 0.99
    draws, states = model.sample(20_000, random_state=0)
    assert_allclose((np.diff(states) != 0).mean(), 0.02, atol=0.005)
    assert_allclose(abs(draws[states == 0].mean() - draws[states == 1].mean()), 4, atol=0.2)


def test_sequences_do_not_see_each_other(rng, regimes):
    x = rng.normal(size=(1000, 1))
    y = x[:, 0] * (4 * regimes[1] - 2) + 0.3 * rng.normal(size=1000)
    model = treewise.HiddenMarkovTree(n_experts=2, gate_inputs=[]).fit(x, y, lengths=[420, 580])
    assert_allclose(model.predict(x, y, lengths=[420, 580])[420:], model.predict(x[420:], y[420:]))
    assert_allclose(model.forecast(x[:30], y[:30], future=[[1.0]]).mean(), -2, atol=0.2)
    with pytest.raises(ValueError, match="give y"):
        model.predict(x)
    with pytest.raises(ValueError, match="sum to the 1000 rows"):
        model.predict(x, y, lengths=[420])


def test_a_series_may_be_of_classes(rng, regimes):
    x = np.where(rng.random(1000) < 0.9 - 0.8 * regimes[1], "dry", "wet")[:, None]
    model = treewise.HiddenMarkovTree(n_experts=2, family="multinomial").fit(x)
    assert_array_equal(model.predict(x)[[40, 90]], ["dry", "wet"])
    assert set(model.sample(200, random_state=0)[0]) == {"dry", "wet"}
