import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import treewise


@pytest.fixture
def blobs(rng):
    return rng.normal(size=(1500, 2)) + np.outer(np.arange(1500) % 3 == 0, [4, 2])


@pytest.mark.parametrize("form", ["full", "diag", "tied", "spherical"])
def test_a_mixture_finds_the_maximum_that_scikit_learn_does(blobs, form):
    ours = treewise.GaussianMixture(2, covariance_type=form, shrinkage=0).fit(blobs)
    theirs = GaussianMixture(2, covariance_type=form, tol=1e-9, random_state=0).fit(blobs)
    assert_allclose(ours.bic(blobs), theirs.bic(blobs), atol=0.01)
    assert_allclose(ours.bic_, theirs.bic(blobs), atol=0.01)
    assert_allclose(ours.aic(blobs), theirs.aic(blobs), atol=0.01)


def test_the_attributes_give_the_density(blobs):
    model = treewise.GaussianMixture().fit(blobs)
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    each = np.column_stack([w * multivariate_normal(m, c).pdf(blobs) for w, m, c in parts])
    assert model.n_components_ == 2
    assert_allclose(model.score_samples(blobs), np.log(each.sum(axis=1)))
    assert_allclose(model.predict_proba(blobs), each / each.sum(axis=1, keepdims=True), atol=1e-12)
    assert_allclose(model.impute([[6, np.nan]]), [[6, 2]], atol=0.3)


@pytest.mark.parametrize("density", [treewise.TCADensity(), treewise.GaussianMixture()])
def test_a_pipeline_gives_a_density_that_sums_to_one_and_its_samples(blobs, density):
    pipeline = make_pipeline(StandardScaler(), density).fit(blobs)
    grid = np.mgrid[-8:12:0.1, -8:12:0.1].reshape(2, -1).T
    mass = np.exp(pipeline.score_samples(grid)).sum() * 0.01 / pipeline[0].scale_.prod()
    assert_allclose(mass, 1, atol=1e-3)
    draws = pipeline[:-1].inverse_transform(pipeline[-1].sample(20_000, random_state=0))
    assert_allclose(np.cov(draws.T), np.cov(blobs.T), atol=0.2)
