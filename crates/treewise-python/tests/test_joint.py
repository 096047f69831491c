"""The default density, on frames and arrays."""

import numpy as np
import pandas as pd
import pytest

import treewise

pytestmark = pytest.mark.filterwarnings("ignore::treewise.FitWarning")


@pytest.fixture(scope="module")
def pets():
    rng = np.random.default_rng(0)
    is_dog = rng.random(800) < 0.4
    weight = np.where(is_dog, 20, 4) * rng.lognormal(0, 0.1, 800)
    frame = pd.DataFrame(
        {
            "kind": np.where(is_dog, "dog", "cat"),
            "weight": weight.round(1),
            "food": (15 * weight + rng.normal(0, 3, 800)).round(),
        },
        index=np.arange(800) * 2,
    )
    frame.loc[::18, "weight"] = np.nan
    return frame


@pytest.fixture(scope="module")
def density(pets):
    return treewise.JointDensity(n_init=2).fit(pets)


def test_draws_are_a_frame_like_the_one_that_was_fitted(pets, density):
    drawn = density.sample(2000, random_state=0)
    assert list(drawn) == list(pets)
    assert (drawn.kind == "dog").mean() == pytest.approx(0.4, abs=0.05)
    dogs = density.sample(300, random_state=0, given=pd.DataFrame({"kind": ["dog"]}))
    assert dogs.weight.mean() == pytest.approx(20, abs=0.6)
    with pytest.raises(ValueError, match="colour"):
        density.sample(given=pd.DataFrame({"colour": ["red"]}))


def test_filling_keeps_the_index_and_the_known_cells(pets, density):
    filled = density.impute(pets)
    pd.testing.assert_frame_equal(filled.where(pets.notna()), pets, check_dtype=False)
    np.testing.assert_allclose(filled.weight[::9], pets.food[::9] / 15, atol=0.8)


def test_outliers_name_the_row_and_the_column(pets, density):
    rows = pets.copy()
    rows.loc[2, ["kind", "weight", "food"]] = ["cat", 21.0, 315.0]
    worst = pd.DataFrame(density.outliers(rows, 3)).iloc[0]
    assert (worst.row, worst.column, worst.value, worst.expected) == (1, "kind", "cat", "dog")


def test_a_saved_density_gives_the_same_scores(pets, density, tmp_path):
    density.save(tmp_path / "pets.json")
    loaded = treewise.load(tmp_path / "pets.json")
    np.testing.assert_array_equal(loaded.score_samples(pets), density.score_samples(pets))
    assert loaded.column_models_["weight"]["step"] == pytest.approx(0.1)
    assert list(pd.DataFrame(loaded.sample(3))) == list(pets)


def test_an_array_gives_arrays(pets):
    x = np.column_stack([pets.kind == "dog", pets.weight, pets.food])
    density = treewise.JointDensity(categorical=[0], n_init=1).fit(x)
    assert set(density.sample(50, random_state=0)[:, 0]) == {0, 1}
    assert not np.isnan(density.impute(x)).any()


def test_weights_count_as_repeats(rng):
    x, weights = rng.gamma(2, size=(150, 2)).cumsum(axis=1), rng.integers(0, 3, 150)
    weighted = treewise.JointDensity(n_init=1).fit(x, sample_weight=weights)
    repeated = treewise.JointDensity(n_init=1).fit(x.repeat(weights, axis=0))
    assert (weighted.score_samples(x) == repeated.score_samples(x)).all()


def test_a_row_with_a_gap_has_the_components_of_its_filled_row(rng):
    x = rng.normal(size=(300, 2)).cumsum(axis=1)
    model, row = treewise.JointDensity(n_init=1).fit(x), np.array([[1.0, np.nan]])
    want = (model.impute(row) - model.mean_) @ model.components_.T
    assert np.allclose(model.transform(row), want)
