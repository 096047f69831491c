"""MNE's Raw and Epochs, and the files that MNE and treewise hand to each other."""

import mne
import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

import treewise

pytestmark = pytest.mark.filterwarnings("ignore::treewise.FitWarning")


@pytest.fixture
def raw(root):
    """The example's EEG, with a bad channel, an EOG and a trigger."""
    raw = mne.io.read_raw_edf(root / "examples/eeg.edf", preload=True).set_montage("biosemi64")
    more = np.vstack([raw.get_data("Fp1"), np.arange(raw.n_times) // 50 % 2])
    info = mne.create_info(["VEOG", "codes"], raw.info["sfreq"], ["eog", "stim"])
    raw.add_channels([mne.io.RawArray(more, info)], force_update_info=True)
    raw.info["bads"] = ["T7"]
    return raw.crop(1).set_annotations(mne.Annotations([2, 10], [0, 2], ["go", "BAD_cough"]))


def ica(**options):
    return treewise.ICA(algorithm="picard", high_pass=1, **options)


def test_a_raw_fits_as_its_own_fif_file_does(tmp_path, raw, command_line):
    raw.save(tmp_path / "a_raw.fif", fmt="double")
    command_line("separate", "a_raw.fif", "--method", "picard", "--high-pass", "1", "-o", "m.json")
    model, saved = ica().fit(raw), treewise.load(tmp_path / "m.json")
    theirs = mne.preprocessing.ICA(method="infomax", max_iter=1).fit(raw.copy().filter(1, None))
    assert list(model.feature_names_in_) == list(saved.feature_names_in_) == theirs.ch_names
    assert "201 rows" in " ".join(model.warnings_)
    assert_allclose(model.transform(raw), saved.transform(raw), atol=1e-3)
    assert model.kinds_ == saved.kinds_


def test_removing_by_kind_gives_a_raw_that_mne_s_own_removal_gives(raw):
    model = ica().fit(raw)
    blink, converted = model.likeness(raw, ["VEOG"]).argmax(), model.to_mne(raw)
    assert model.kinds_[blink] == "eye"
    assert converted.labels_["eog"] == [blink]
    cleaned, want = model.remove(raw, kinds=["eye"]), converted.apply(raw.copy(), exclude=[blink])
    assert_allclose(cleaned.get_data(), want.get_data(), atol=1e-12)
    assert_array_equal(cleaned.get_data(["T7", "VEOG"]), raw.get_data(["T7", "VEOG"]))
    assert cleaned.get_data("Fp1").std() < 0.5 * raw.get_data("Fp1").std()
    assert "model.remove(X, [" in model.report(raw).html


def test_epochs_are_segments(raw):
    epochs = mne.make_fixed_length_epochs(raw, 2)
    model = ica().fit(epochs)
    x = np.hstack(epochs.get_data(list(model.feature_names_in_))).T
    by_hand = ica(rate=100).fit(x, lengths=[200] * len(epochs))
    assert_allclose(model.components_, by_hand.components_)
    cleaned = model.remove(epochs, [0]).get_data(list(model.feature_names_in_))
    assert_allclose(np.hstack(cleaned).T, by_hand.remove(x, [0]), atol=1e-15)


def test_the_scale_of_a_channel_type_does_not_matter(raw):
    mixed = raw.copy().set_channel_types({"O1": "mag", "O2": "mag"}, on_unit_change="ignore")
    mixed.apply_function(lambda values: 1e-8 * values, picks="mag")
    same, scaled = (ica(n_components=8).fit_transform(one) for one in (raw, mixed))
    assert_allclose(scaled, same, atol=1e-2)


def test_a_rejected_channel_is_no_part_of_mne_s_object(raw):
    raw.apply_function(lambda values: np.where(raw.times > 20, 0, values), picks="Pz")
    model = ica(reject=True, average_reference=True).fit(raw)
    assert model.bad_channels_ == ["Pz"]
    assert model.kinds_[model.likeness(raw, ["VEOG"]).argmax()] == "eye"
    converted = model.to_mne(raw)
    assert "Pz" not in converted.ch_names
    assert_allclose(converted.get_sources(raw).get_data().T, model.transform(raw), atol=1e-8)


@pytest.mark.parametrize("name", ["cleaned.set", "cleaned.vhdr"])
def test_mne_reads_what_clean_writes(tmp_path, raw, command_line, name):
    raw.save(tmp_path / "a_raw.fif")
    command_line("separate", "a_raw.fif", "--method", "picard", "-o", "m.json")
    command_line("clean", "m.json", "a_raw.fif", "--drop", "0", "-o", name)
    model, found = treewise.load(tmp_path / "m.json"), mne.io.read_raw(tmp_path / name)
    assert_allclose(found.get_data()[:19], model.remove(raw, [0]).get_data()[:19], atol=1e-9)
    # MNE 1.7 makes an annotation of the marker that begins every BrainVision recording.
    events = found.annotations[found.annotations.description != "New Segment/"]
    assert_allclose(events.onset, raw.annotations.onset - raw.first_time)
    if name.endswith("set"):
        maps = mne.preprocessing.read_ica_eeglab(tmp_path / name).get_components()
        assert_allclose(maps, 1e6 * model.mixing_[:, 1:], atol=1e-3)


def test_match_is_the_command_line_s(tmp_path, raw, command_line):
    models = [ica().fit(raw.copy().crop(start, start + 29)) for start in (0, 29)]
    for k, model in enumerate(models):
        model.save(tmp_path / f"{k}.json")
    command_line("match", "0.json", "1.json", "-o", "pairs.csv")
    pairs = treewise.match(*models)
    pd.testing.assert_frame_equal(pd.DataFrame(pairs), pd.read_csv(tmp_path / "pairs.csv"))
    assert (pairs["kind"][0], pairs["kind_1"][0]) == ("eye", "eye")
    assert pairs["correlation_1"][0] > 0.99


def test_dipoles_are_where_mne_s_own_spherical_head_put_them(rng):
    montage = mne.channels.make_standard_montage("biosemi64", head_size=0.09)
    places = mne.channels.make_dig_montage(montage.get_positions()["ch_pos"], coord_frame="head")
    info = mne.create_info(montage.ch_names, 100.0, "eeg").set_montage(places)
    shells = {"relative_radii": (0.87, 0.92, 1), "sigmas": (1, 0.04, 1)}
    head = mne.make_sphere_model((0, 0, 0), 0.09, **shells)
    positions = np.array([[0.3, -0.5, 0.3], [-0.6, 0.1, 0.3], [0.05, 0.2, 0.1]])
    dipoles = mne.Dipole(np.arange(3.0), 0.09 * positions, np.ones(3), np.eye(3), np.ones(3))
    maps = mne.make_forward_dipole(dipoles, head, info)[0]["sol"]["data"]
    model = treewise.ICA(3).fit(mne.io.RawArray(maps @ rng.laplace(size=(3, 20000)), info))
    found = np.array([dipole["position"] for dipole in model.dipoles_])
    assert_allclose(found[np.argsort(found[:, 0])], positions[[1, 2, 0]], atol=0.04)


def test_epochs_in_a_set_of_loose_variables_stay_epochs(tmp_path, rng, command_line):
    data = rng.laplace(size=(3, 50, 4)).astype(np.float32)
    sizes = {"nbchan": 3.0, "pnts": 50.0, "trials": 4.0, "srate": 100.0, "xmin": 0.0, "xmax": 0.49}
    scipy.io.savemat(tmp_path / "a.set", {**sizes, "data": data, "chanlocs": np.empty(0)})
    command_line("separate", "a.set", "--method", "picard", "-o", "m.json")
    command_line("clean", "m.json", "a.set", "-o", "b.set")
    found = scipy.io.loadmat(tmp_path / "b.set", simplify_cells=True)["EEG"]
    assert_array_equal(found["data"], data)
    assert "EEG" not in found
