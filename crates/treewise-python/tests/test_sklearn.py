"""scikit-learn's contract. docs/python.md justifies each exemption."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import treewise

pytestmark = pytest.mark.filterwarnings("ignore::treewise.FitWarning")


class SeriesModel(treewise.HiddenMarkovTree):
    """The checks give every fit a y, and then predict without one."""

    def fit(self, X, y=None):
        return super().fit(X)

    def score(self, X, y=None):
        return super().score(X)


def exemptions(estimator):
    check = "check_sample_weight_equivalence_on_dense_data"
    if isinstance(
        estimator, treewise.TCA | treewise.ICA | treewise.TCADensity | treewise.JointDensity
    ):
        return {check: "its table has fewer rows than columns"}
    if isinstance(estimator, treewise.HMERegressor) and estimator.n_experts is None:
        return {check: "cross-validation parts repeated rows, but not a weighted one"}
    return {}


@parametrize_with_checks(
    [
        treewise.TCA(),
        treewise.TCA(contrast="cumulant", structure="tree"),
        treewise.ICA(),
        treewise.TCADensity(),
        treewise.JointDensity(n_init=1),
        treewise.GaussianMixture(),
        treewise.HMERegressor(),
        treewise.HMERegressor(n_experts=1),
        treewise.HMEClassifier(),
        SeriesModel(),
    ],
    expected_failed_checks=exemptions,
)
def test_estimator(estimator, check):
    check(estimator)
