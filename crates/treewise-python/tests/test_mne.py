import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import treewise

NAMES = ["Fp1", "Fp2", "C3", "C4", "Cz", "O1", "O2"]
pytestmark = pytest.mark.filterwarnings("ignore::treewise.FitWarning")


@pytest.fixture
def raw(rng):
    data = (
        1e-5
        * (rng.normal(size=(7, 7)) * rng.uniform(1, 5, (7, 1)))
        @ rng.laplace(1, size=(7, 3000))
    )
    info = mne.create_info([*NAMES, "STI"], 100.0, ["eeg"] * 7 + ["stim"])
    return mne.io.RawArray(np.vstack([data, np.zeros(3000)]), info).set_montage("biosemi64")


def assert_same(found, want):
    assert_allclose(found, want, atol=1e-9 * np.abs(want).max())


@pytest.mark.parametrize("is_referenced", [False, True])
@pytest.mark.parametrize("model", [treewise.TCA(), treewise.TCA(structure="tree"), treewise.ICA(4)])
def test_apply_the_sources_and_the_maps_are_ours(tmp_path, raw, model, is_referenced):
    raw = raw.set_eeg_reference() if is_referenced else raw
    x = raw.get_data("eeg").T
    model.fit(x).to_mne(raw).save(tmp_path / "own-ica.fif")
    for ica in (model.to_mne(raw.info), mne.preprocessing.read_ica(tmp_path / "own-ica.fif")):
        assert_same(
            ica.apply(raw.copy(), exclude=[0, 2]).get_data("eeg").T, model.remove(x, [0, 2])
        )
        assert_same(ica.get_sources(raw).get_data()[: model.n_components_].T, model.transform(x))
        maps = ica.get_components()[:, : model.n_components_]
        assert_same(maps * ica.pre_whitener_[0], model.mixing_)


def test_channels_are_matched_by_name_and_another_unit_is_noticed(raw):
    frame = pd.DataFrame(1e6 * raw.get_data("eeg").T, columns=[f"{own}." for own in NAMES])
    model = treewise.ICA().fit(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match="set `unit`"):
        model.to_mne(raw)
    cleaned = model.to_mne(raw, unit=1e-6).apply(raw.copy(), exclude=[1])
    assert_same(1e6 * cleaned.get_data("eeg").T, model.remove(frame, [1])[:, ::-1])
    with pytest.raises(ValueError, match="lacks the channels"):
        model.to_mne(raw.drop_channels("Cz"))


def test_mne_draws_a_map_of_each_component(raw, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    ica = treewise.ICA().fit(raw.get_data("eeg").T).to_mne(raw)
    assert [len(axes.images) for axes in ica.plot_components(show=False).axes] == [1] * 7
