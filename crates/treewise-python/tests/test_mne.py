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
    model.fit(x).to_mne(raw).save(tmp_path / "our-ica.fif")
    for ica in (model.to_mne(raw.info), mne.preprocessing.read_ica(tmp_path / "our-ica.fif")):
        assert_same(
            ica.apply(raw.copy(), exclude=[0, 2]).get_data("eeg").T, model.remove(x, [0, 2])
        )
        assert_same(ica.get_sources(raw).get_data()[: model.n_components_].T, model.transform(x))
        maps = ica.get_components()[:, : model.n_components_]
        assert_same(maps * ica.pre_whitener_[0], model.mixing_)


def test_channels_are_matched_by_name_and_another_unit_is_noticed(raw):
    frame = pd.DataFrame(1e6 * raw.get_data("eeg").T, columns=[f"{name}." for name in NAMES])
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


def test_a_thousandfold_unit_is_noticed_and_each_channel_may_have_its_own(raw):
    raw.set_channel_types({"O1": "mag", "O2": "mag"}, on_unit_change="ignore")
    data, units = raw.get_data(NAMES).T, np.array([1e-6] * 5 + [1e-3] * 2)
    model = treewise.ICA().fit(data / units)
    with pytest.raises(ValueError, match=r"mag channels.*set `unit`"):
        model.to_mne(raw, unit=1e-6)
    cleaned = model.to_mne(raw, unit=units).apply(raw.copy(), exclude=[1])
    assert_same(cleaned.get_data(NAMES).T, units * model.remove(data / units, [1]))


def test_a_projector_that_the_fit_never_saw_is_not_applied(raw):
    x = raw.get_data("eeg").T
    model = treewise.ICA().fit(x)
    projected = raw.copy().set_eeg_reference(projection=True).apply_proj()
    cleaned = model.to_mne(projected.info).apply(raw.copy(), exclude=[0])
    assert_same(cleaned.get_data("eeg").T, model.remove(x, [0]))


def test_a_model_file_states_its_units(tmp_path, root, command_line):
    path = root / "examples/eeg.edf"
    command_line("separate", path, "--method", "picard", "-o", "model.json")
    command_line("clean", "model.json", path, "--drop", "0", "-o", "cleaned.csv")
    raw = mne.io.read_raw_edf(path, preload=True)
    cleaned = treewise.load(tmp_path / "model.json").to_mne(raw).apply(raw, exclude=[0])
    assert_same(1e6 * cleaned.get_data().T, pd.read_csv(tmp_path / "cleaned.csv").to_numpy())
