"""Separation of sounds in rooms."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from scipy.io import wavfile

import treewise

ROWS = 40_000


def heard(seed):
    """Bursts of noise in a room that never changes: sources by rows by microphones."""
    rng, room = np.random.default_rng(seed), np.random.default_rng(9)
    loudness = np.repeat(rng.exponential(size=(2, ROWS // 1000)) ** 2, 1000, axis=1).clip(max=3)
    sounds = np.array([[1.0], [0.5]]) * loudness * rng.normal(size=(2, ROWS))
    filters = 0.05 * room.normal(size=(2, 60, 2)) * np.exp(-np.arange(60) / 20)[:, None]
    filters[[0, 0, 1, 1], [0, 4, 3, 0], [0, 1, 0, 1]] = 1
    return signal.fftconvolve(sounds[:, :, None], filters, axes=1)[:, :ROWS]


def decibels(found, truth):
    return 10 * np.log10((truth**2).sum(axis=0) / ((found - truth) ** 2).sum(axis=0))


@pytest.fixture(scope="module")
def model():
    return treewise.ConvolutiveICA(rate=16_000).fit(heard(0).sum(axis=0))


def test_a_later_recording_is_separated_and_cleaned(model):
    images = heard(1)
    x = images.sum(axis=0)
    assert decibels(model.transform(x), images[:, :, 0].T).min() > 15
    assert decibels(model.remove(x, [0]), images[1]).min() > 15
    assert_array_equal(model.remove(x, []), x)
    assert_allclose(model.delays_, [[0, 4], [0, -3]], atol=0.3)


def test_the_matrices_give_the_same_sources_under_scipy_s_transform(model):
    x, frames = heard(1).sum(axis=0), {"nperseg": model.window_, "noverlap": model.window_ * 3 // 4}
    spectra = signal.stft((x - model.mean_).T, **frames)[2]
    sources = signal.istft(np.einsum("fkj,jft->kft", model.components_, spectra), **frames)[1]
    inside = slice(model.window_, ROWS - model.window_)
    assert_allclose(model.transform(x)[inside], sources.T[inside], atol=1e-9)


def test_a_filter_reaches_across_partitions_but_not_across_takes(model):
    x = heard(1).sum(axis=0)
    assert_array_equal(model.transform(da.from_array(x, (7000, 2))), model.transform(x))
    takes = model.transform(x, lengths=[999, ROWS - 999])
    assert_array_equal(takes[999:], model.transform(x[999:]))


def test_it_survives_a_file_and_a_pickle_and_has_a_report(tmp_path, model):
    x = heard(1).sum(axis=0)
    model.save(tmp_path / "room.json")
    for other in (treewise.load(tmp_path / "room.json"), pickle.loads(pickle.dumps(model))):
        assert other.get_params() == model.get_params()
        assert_array_equal(other.transform(x), model.transform(x))
    assert ">Spectrograms</h2>" in model.report(x).html
    with pytest.raises(ValueError, match="8000 samples a second"):
        model.report(x, rate=8000)


def test_the_manual_s_example_runs(root, monkeypatch):
    monkeypatch.chdir(root)
    names = {}
    code = (root / "docs/rooms.md").read_text().split("```python")[1].split("```")[0]
    exec(code, names)  # noqa: S102
    first = names["sources"][:, 0] + names["model"].mean_[0]
    assert_allclose(names["without_second"][:, 0], first, atol=1e-5)


def test_a_plain_fit_names_the_estimator_and_errors_name_its_parameters(root):
    rate, x = wavfile.read(root / "examples/room.wav")
    with pytest.warns(treewise.FitWarning, match="ConvolutiveICA"):
        treewise.ICA(algorithm="picard", rate=rate).fit(x)
    with pytest.raises(ValueError, match=r"3 sources with 2 microphones.*\(n_components\)"):
        treewise.ConvolutiveICA(3).fit(x)
    with pytest.raises(ValueError, match="window must be a multiple of 4"):
        treewise.ConvolutiveICA(window=1001).fit(x)
