"""Threads, progress, Ctrl-C and processes."""

import multiprocessing
import signal
import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal

import treewise

ENDLESS = """
import signal, numpy as np, treewise
signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.random.default_rng(0).normal(size=(100_000, 8))
model = treewise.GaussianMixture(30, n_init=10_000, verbose=True)
try:
    model.fit(x)
except KeyboardInterrupt:
    print("stopped", hasattr(model, "means_"))
"""


def test_a_fit_shows_progress_and_stops_on_ctrl_c():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", ENDLESS], **pipes) as child:
        try:
            assert b"EM: iteration" in child.stderr.read(20)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0].strip() == b"stopped False"
        finally:
            child.kill()


def test_the_threads_change_no_bit(bent):
    one, three = (treewise.HMERegressor(n_jobs=k).fit(*bent).predict(bent[0]) for k in (1, 3))
    assert_array_equal(one, three)


def predicted(x, y):
    return treewise.HMERegressor(n_experts=2).fit(x, y).predict(x)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_threads_of_its_own(bent):
    want = predicted(*bent)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(predicted, bent).get(timeout=300), want)


def test_dask_and_mne_are_not_imported():
    code = "import sys, treewise; print({'dask', 'mne'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"
