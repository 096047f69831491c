"""MNE's Raw and Epochs as rows, and back."""

from typing import Any

import mne
import numpy as np

from ._checks import Floats
from ._rows import Block, Recording, Rows

VOLTAGES = ("eeg", "seeg", "ecog", "dbs", "eog", "ecg", "emg")


def _data_channels(info: Any) -> list[int]:
    kinds = dict.fromkeys(["meg", "eeg", "seeg", "ecog", "dbs", "csd", "fnirs"], True)
    return [int(j) for j in mne.pick_types(info, ref_meg=False, exclude="bads", **kinds)]


def good_data_channels(info: Any) -> list[int]:
    """The channels that MNE's own ICA would fit."""
    if picks := _data_channels(info):
        return picks
    raise ValueError(
        "the recording has no good data channel; give its channels' types, such as eeg"
    )


def picks_of(model: Any, info: Any) -> list[int]:
    """The channel for each of the model's columns."""
    if hasattr(model, "feature_names_in_"):
        # EDF pads labels with dots, which users often strip.
        places = {name.rstrip(". "): j for j, name in enumerate(info.ch_names)}
        places.update({name: j for j, name in enumerate(info.ch_names)})
        found = {name: places.get(name, places.get(name.rstrip(". "))) for name in model._names()}
        if missing := [name for name, j in found.items() if j is None]:
            raise ValueError(f"the recording lacks the channels {missing}; rename its own to match")
        return [j for j in found.values() if j is not None]
    for picks in [range(len(info.ch_names)), _data_channels(info)]:
        if len(picks) == model.n_features_in_:
            return list(picks)
    raise ValueError(
        f"the model has {model.n_features_in_} columns and the recording {len(info.ch_names)} "
        "channels; pick those that were fitted"
    )


def samples_of(recording: Any, picks: Any) -> Floats:
    """A row for each sample, with any epochs end to end."""
    values = np.moveaxis(recording.get_data(picks=picks), -2, -1)
    return np.asarray(values.reshape(-1, values.shape[-1]), np.float64)


def rows_of(recording: Any, picks: list[int], names: list[str]) -> Rows:
    """Epochs are segments, and so are the parts of a concatenated Raw."""
    values, info, events = samples_of(recording, picks), recording.info, []
    if isinstance(recording, mne.BaseEpochs):
        starts = set(range(0, len(values), len(recording.times)))
    else:
        marks = recording.annotations
        onsets = marks.onset - recording.first_time
        events = list(
            zip(onsets.tolist(), marks.duration.tolist(), map(str, marks.description), strict=True)
        )
        starts = {
            round(at * info["sfreq"]) for at, _, text in events if text.upper().startswith("EDGE")
        }
    edges = [0, *sorted(row for row in starts if 0 < row < len(values)), len(values)]
    types = recording.get_channel_types(picks)
    units = [
        {"mag": "T", "grad": "T/m"}.get(kind, "V" if kind in VOLTAGES else "") for kind in types
    ]
    positions = [info["chs"][j]["loc"][:3].tolist() for j in picks]
    facts = Recording(float(info["sfreq"]), units, types, positions, events)
    return Rows((Block(tuple(names), values),), np.diff(edges), recording=facts)


def with_samples(recording: Any, picks: list[int], values: Floats) -> Any:
    """A copy of the recording in which the channels `picks` hold these rows."""
    copy = recording.copy().load_data()
    if isinstance(copy, mne.BaseEpochs):
        values = values.reshape(len(copy), len(copy.times), len(picks))

    def replaced(channels: Floats) -> Floats:
        channels[..., picks, :] = np.moveaxis(values, -1, -2)
        return channels

    # The Epochs of MNE 1.7 hand over every channel, whatever is picked.
    return copy.apply_function(replaced, picks="all", channel_wise=False)
