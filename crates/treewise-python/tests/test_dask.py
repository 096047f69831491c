import os
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import treewise


@pytest.fixture
def cluster():
    """Two worker processes that nothing restarts."""
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        workers = [subprocess.Popen([*command, f"--name=worker-{k}"]) for k in range(2)]
        try:
            with Client(local) as client:
                client.wait_for_workers(2, timeout=300)
                yield client, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.fixture
def big(rng):
    x = rng.normal(size=(20_000, 2)) + np.outer(np.arange(20_000) % 3 == 0, [3, 1])
    return x, np.abs(x[:, 0]) + x[:, 1] + 0.5 * rng.normal(size=20_000)


def assert_same_fit(found, want):
    assert found.n_iter_ == want.n_iter_ > 3
    assert_allclose(found.log_likelihood_, want.log_likelihood_, rtol=1e-11)
    for name, values in want.estimates().items():
        if isinstance(values, np.ndarray):
            assert_allclose(found.estimates()[name], values, rtol=1e-8, atol=1e-10)


def test_a_cluster_fits_what_one_machine_does(rng, big, cluster):
    (x, y), weights = big, rng.uniform(0.5, 2, 20_000)
    parted = da.from_array(x, (3001, 1)).persist()
    labels = np.where(y + rng.normal(size=20_000) > 2, "high", "low")
    for model, target in [
        (treewise.GaussianMixture(2, subsample=1000), y),
        (treewise.HMERegressor(n_experts=2, subsample=1000), y),
        (treewise.HMEClassifier(n_experts=2, subsample=1000, tol=1e-6), labels),
    ]:
        want = clone(model).fit(x, target, weights)
        assert_same_fit(model.fit(parted, da.from_array(target, 7000), weights), want)
        assert (model.predict(parted).compute() == model.predict(x)).all()


def dying(blocks):
    """Returns a function of blocks that ends one worker's process once that has seen so many."""

    def count(block):
        worker = get_worker()
        worker.blocks_seen = getattr(worker, "blocks_seen", 0) + 1
        if worker.name == "worker-0" and worker.blocks_seen > blocks:
            os._exit(7)
        return block

    return count


def test_a_fit_outlives_a_worker(big, cluster):
    (x, y), model = big, treewise.HMERegressor(n_experts=2, subsample=1000)
    parted = da.from_array(x, (2500, 2)).persist().map_blocks(dying(15), meta=x[:0])
    assert_same_fit(clone(model).fit(parted, y), model.fit(x, y))
    assert [worker.poll() for worker in cluster[1]] == [7, None]


@pytest.fixture
def recording(rng):
    """Four channels, of which two sources grow loud together, and their mixing matrix."""
    sources, mixing = rng.laplace(size=(40_000, 4)), rng.normal(size=(4, 4))
    sources[:, :2] *= rng.uniform(0.2, 2, (40_000, 1))
    return sources @ mixing.T + 10, mixing


def assert_same_separation(found, want):
    assert_allclose(found.mean_, want.mean_, rtol=1e-12)
    assert_allclose(found.components_ @ want.mixing_, np.eye(4), atol=1e-7)


def test_a_cluster_separates_what_one_machine_does(recording, cluster):
    parted = da.from_array(recording[0], (7001, 4)).persist()
    algorithms = ["fastica", "infomax", "amica"]
    for model in [treewise.TCA(), *(treewise.ICA(algorithm=name) for name in algorithms)]:
        model.set_params(subsample=2000)
        assert_same_separation(clone(model).fit(parted), model.fit(recording[0]))


def test_a_separation_outlives_a_worker(recording, cluster):
    x, model = recording[0], treewise.TCA(subsample=2000)
    parted = da.from_array(x, (5000, 4)).persist().map_blocks(dying(15), meta=x[:0])
    assert_same_separation(clone(model).fit(parted), model.fit(x))
    assert [worker.poll() for worker in cluster[1]] == [7, None]


def test_partitions_reach_the_maximum_of_an_ordinary_fit(big):
    model = treewise.HMERegressor(n_experts=2, ridge=0, tol=1e-10)
    want = clone(model).fit(*big)
    model.set_params(subsample=500).fit(da.from_array(big[0], (6000, 2)), big[1])
    assert_allclose(model.log_likelihood_, want.log_likelihood_, atol=1e-3)


def test_a_rare_class_and_a_rare_indicator_join_the_sample(big):
    x, labels = np.column_stack([big[0], np.zeros(20_000)]), (big[1] > 2).astype(int)
    x[[77, 12_345], 2], labels[5000] = 1, 2
    model = treewise.HMEClassifier(n_experts=1, subsample=100)
    model.fit(da.from_array(x, (6000, 3)), da.from_array(labels, 6000))
    assert_array_equal(model.classes_, [0, 1, 2])
    assert not any("constant" in warning for warning in model.warnings_)


def test_a_bad_partition_raises_its_own_error(big):
    x = big[0].copy()
    x[12_345, 1] = np.inf
    with pytest.raises(ValueError, match="column 1 is inf"):
        treewise.GaussianMixture(2, subsample=100).fit(da.from_array(x, (6000, 2)))


def test_every_model_answers_by_partition(mixed, bent, regimes):
    frame = pd.DataFrame(mixed[1], columns=list("abcd"))
    tca, density = treewise.TCA().fit(frame), treewise.TCADensity().fit(frame)
    parted = dd.from_pandas(frame[list("dcba")], 3)
    assert tca.transform(parted).numblocks == (3, 1)
    assert_allclose(tca.remove(parted, [1]).compute(), tca.remove(frame, [1]))
    assert_allclose(density.score(parted), density.score(frame))

    (x, y), model = bent, treewise.HMERegressor().fit(*bent)
    lazy, eager = (model.predict_distribution(rows) for rows in (da.from_array(x, 400), x))
    assert_allclose(lazy.interval().compute(), eager.interval())
    assert_allclose(lazy.log_density(y).compute(), eager.log_density(y))
    draws = model.predict_distribution(da.zeros((200, 2), chunks=100)).sample(random_state=0)
    assert len(set(draws.compute())) == 200

    x = regimes[0][:, None]
    markov = treewise.HiddenMarkovTree(n_experts=2).fit(x)
    for lengths in (None, [130, 20, 470, 380]):
        for method in (markov.decode, markov.smooth):
            lazy = method(da.from_array(x, 250), lengths=lengths)
            assert_allclose(lazy.compute(), method(x, lengths=lengths))
