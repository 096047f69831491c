import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewise


@pytest.fixture
def switching(rng):
    """Each row's state, and the rows."""
    states = np.arange(6000) % 1500 // 1000
    sources, mixing = rng.laplace(size=(6000, 3)), rng.normal(size=(2, 3, 3))
    return states, np.einsum("ij,ijk->ik", sources, mixing[states])


def test_transform_and_remove_use_the_separation_of_each_rows_state(switching):
    truth, x = switching
    model = treewise.ICA(algorithm="amica", n_states=2).fit(x, lengths=[2000, 4000])
    path = model.predict(x)
    assert np.mean(path == truth) > 0.99
    assert np.mean(model.predict_proba(x, lengths=[2000, 4000]).argmax(axis=1) == truth) > 0.99
    assert_allclose(model.state_shares_, [2 / 3, 1 / 3], atol=0.01)
    for state, own in enumerate(model.states_):
        rows = path == state
        assert_allclose(model.transform(x)[rows], own.transform(x[rows]))
        assert_allclose(model.remove(x, {0: [1], 1: [2]})[rows], own.remove(x[rows], [1 + state]))


def test_a_model_with_states_saves_and_has_no_single_matrix(switching, tmp_path):
    _, x = switching
    model = treewise.TCA().fit(x)
    assert not hasattr(model, "predict")
    model.set_params(n_states=range(1, 4)).fit(x).save(tmp_path / "model.json")
    assert not hasattr(model, "components_")
    for again in [treewise.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))]:
        assert (len(again.states_), list(again.n_states)) == (2, [1, 2, 3])
        assert_array_equal(again.score_samples(x), model.score_samples(x))
    with pytest.raises(ValueError, match="which state"):
        model.inverse_transform(x)
