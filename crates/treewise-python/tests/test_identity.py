"""Rows stay paired, and columns, categories and classes stay what they were."""

import json
import signal
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import treewise


@pytest.fixture
def line(rng):
    table = pd.DataFrame({"id": rng.permutation(6000), "x": rng.normal(size=6000)})
    return table.assign(y=3 * table.x + 0.1 * rng.normal(size=6000), w=1 + table.id % 2)


@pytest.mark.parametrize("subsample", [None, 500])
@pytest.mark.parametrize(
    "reorder",
    [
        lambda frame: frame.shuffle("id"),
        lambda frame: frame.set_index("id"),
        lambda frame: frame[["id", "x"]].merge(frame[["id", "y", "w"]], on="id"),
    ],
)
def test_dask_rows_keep_their_targets(line, reorder, subsample):
    lazy = reorder(dd.from_pandas(line, npartitions=6))
    model = treewise.HMERegressor(n_experts=1, subsample=subsample)
    assert_allclose(model.fit(lazy[["x"]], lazy.y, lazy.w).estimates()["estimate"][1], 3, atol=0.01)
    assert model.score(lazy[["x"]], lazy.y) > 0.99
    assert model.log_density(lazy[["x"]], lazy.y).mean().compute() > 0.8


def test_dask_rows_that_cannot_be_paired_are_refused_or_warned_of(line):
    model, lazy = treewise.HMERegressor(n_experts=1), dd.from_pandas(line, npartitions=3)
    with pytest.raises(ValueError, match="different orders"):
        model.fit(lazy[["x"]], lazy.y.map_partitions(lambda part: part[::-1]))
    shuffled = lazy.shuffle("id")
    with pytest.warns(treewise.FitWarning, match="one Dask frame"):
        model.fit(
            shuffled[["x"]].to_dask_array(lengths=True), shuffled.y.to_dask_array(lengths=True)
        )


@pytest.mark.filterwarnings("ignore::treewise.FitWarning")
@pytest.mark.parametrize("subsample", [None, 500])
def test_a_dask_frame_gives_what_its_pandas_twin_gives(line, subsample):
    x = pd.DataFrame(
        {
            "x": line.x.astype("Float64").mask(line.id % 50 == 0),
            "code": (line.id % 3).astype("category"),
            "word": np.where(line.id == 77, "rare", np.where(line.id % 2, "NA", "EU")),
        }
    )
    y = line.y + 5 * (line.id % 3 == 1)
    model = treewise.HMERegressor(n_experts=1, subsample=subsample)
    want = sklearn.clone(model).fit(x, y).estimates()
    found = model.fit(dd.from_pandas(x, 4), dd.from_pandas(y, 3)).estimates()
    assert {"code=1", "word=NA", "word=rare"} <= set(want["term"])
    assert found["term"] == want["term"]
    assert_allclose(found["estimate"], want["estimate"], atol=0.05)


@pytest.mark.filterwarnings("ignore::treewise.FitWarning")
def test_masked_dask_values_are_missing(rng):
    x = np.ma.masked_greater(rng.normal(size=(5000, 2)) + 99 * (rng.random((5000, 2)) < 0.1), 9)
    found = treewise.GaussianMixture(1).fit(da.from_array(x, (1000, 1), asarray=False))
    assert_allclose(found.means_, treewise.GaussianMixture(1).fit(x).means_)
    assert abs(found.means_).max() < 0.1


def test_a_continuous_dask_target_is_no_class(line):
    lazy = dd.from_pandas(line, npartitions=3)
    with pytest.raises(ValueError, match="continuous"):
        treewise.HMEClassifier().fit(lazy[["x"]], lazy.y)


@pytest.mark.parametrize("library", [pd, pl])
def test_only_a_frame_s_own_nulls_are_gaps(rng, library):
    regions = rng.choice(["NA", "EU", "1.1", "1.10"], 900)
    y = 3 * (regions == "NA") + 6 * (regions == "1.10") + 0.1 * rng.normal(size=900)
    x = library.DataFrame({"region": regions.tolist()})
    assert treewise.HMERegressor(n_experts=1).fit(x, y).score(x, y) > 0.99


def test_whole_numbers_are_labels_too(mixed):
    x = pd.DataFrame(mixed[1])
    model = treewise.ICA().fit(x)
    assert_array_equal(model.transform(x[[3, 2, 1, 0]]), model.transform(x))
    with pytest.warns(UserWarning, match="by position"):
        treewise.ICA().fit(mixed[1]).transform(x[[3, 2, 1, 0]])


@pytest.mark.parametrize(
    "labels",
    [
        ["1", "2"],
        ["007", "7.0", "+ve"],
        ["1.1", "1.10"],
        ["False", "True"],
        [False, True],
        [1.0, 2.0],
        [9, 10, -3],
        [2**53, 2**53 + 1],
    ],
)
def test_saved_classes_come_back_as_they_were(tmp_path, rng, labels):
    codes = np.arange(300) % len(labels)
    x, y = (codes + 0.3 * rng.normal(size=300))[:, None], np.array(labels)[codes]
    model = treewise.HMEClassifier(n_experts=1).fit(x, y)
    model.save(tmp_path / "model.json")
    loaded = treewise.load(tmp_path / "model.json")
    assert [(c, type(c)) for c in loaded.classes_.tolist()] == [
        (c, type(c)) for c in sorted(labels)
    ]
    assert_array_equal(loaded.predict_proba(x), model.predict_proba(x))
    assert loaded.score(x, y) == (loaded.predict(x) == y).mean() > 0.85


def test_booleans_cross_between_the_command_line_and_pandas(tmp_path, command_line, line):
    table = line.assign(flag=line.id % 2 == 0, y=line.y + 4 * (line.id % 2))[["x", "flag", "y"]]
    table.to_csv(tmp_path / "table.csv", index=False)
    command_line("fit", "table.csv", "--target", "y", "--experts", "1", "-o", "theirs.json")
    assert treewise.load(tmp_path / "theirs.json").score(table, table.y) > 0.99
    treewise.HMERegressor(n_experts=1).fit(table[["x", "flag"]], table.y).save(
        tmp_path / "ours.json"
    )
    scores = json.loads(command_line("score", "ours.json", "table.csv", "--json"))
    assert_allclose(scores["rmse"], 0.1, rtol=0.05)


def test_an_offset_can_be_cross_validated(rng):
    x, offset = rng.normal(size=(900, 1)), rng.normal(2, 1, 900)
    y = rng.poisson(np.exp(x[:, 0] + offset))
    with sklearn.config_context(enable_metadata_routing=True):
        model = treewise.HMERegressor(n_experts=1, family="poisson")
        model.set_fit_request(offset=True).set_score_request(offset=True)
        assert cross_val_score(model, x, y, params={"offset": offset}).min() > 0.9


def test_a_huge_request_is_an_exception(bent):
    with pytest.raises(ValueError, match="memory"):
        treewise.GaussianMixture(1).fit(bent[0]).sample(10**14)
    predictive = treewise.HMERegressor(n_experts=1).fit(*bent).predict_distribution(bent[0])
    with pytest.raises(MemoryError):
        predictive.sample(10**14)


ENDLESS = """
import signal, numpy as np, treewise
signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.random.default_rng(0).normal(size=(3000, 1))
model = treewise.HMERegressor(family="gamma", n_experts=30, max_iter=3, n_jobs=1)
model.fit(x, 1 + x[::-1, 0] ** 2)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.alarm(1)
try:
    model.predict(np.tile(x, (30, 1)), quantiles=np.linspace(0.01, 0.99, 500))
except KeyboardInterrupt:
    print("stopped", model.predict(x).shape)
"""


@pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="needs an alarm")
def test_a_long_prediction_stops_on_ctrl_c():
    printed = subprocess.check_output([sys.executable, "-W", "ignore", "-c", ENDLESS], timeout=300)
    assert printed.strip() == b"stopped (3000,)"


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_code_outside_the_subsample_is_named_and_spoils_no_fit(line, column):
    spoiled = line.copy()
    spoiled.loc[4321, column] = -999999
    for table in (spoiled, dd.from_pandas(spoiled, npartitions=4)):
        model = treewise.HMERegressor(n_experts=1, subsample=200)
        with pytest.warns(treewise.FitWarning) as caught:
            model.fit(table[["x"]], table.y)
        assert any("row 4321" in str(found.message) for found in caught)
        assert_allclose(model.estimates()["estimate"][1], 3, atol=0.1)
        with pytest.warns(treewise.FitWarning):
            mixture = treewise.GaussianMixture(subsample=200).fit(table[["x", "y"]])
        assert_allclose(mixture.covariances_[0], [[1, 3], [3, 9]], rtol=0.1)
