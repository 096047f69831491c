"""A separation as MNE's `ICA`.

MNE scales each kind of channel, and holds both matrices in an orthonormal basis of the components.
So the rows of W must span what the columns of A do. They can be made to where the components span
the data, and otherwise both are completed.
"""

from typing import TYPE_CHECKING, Any

import mne
import numpy as np

if TYPE_CHECKING:
    from ._separation import Separation

LARGEST_MISMATCH = 100.0


def _picks(model: "Separation", info: Any) -> list[int]:
    if hasattr(model, "feature_names_in_"):
        # EDF pads labels with dots, which users often strip.
        places = {name.rstrip(". "): j for j, name in enumerate(info.ch_names)}
        places.update({name: j for j, name in enumerate(info.ch_names)})
        found = {own: places.get(own, places.get(own.rstrip(". "))) for own in model._names()}
        if missing := [name for name, j in found.items() if j is None]:
            raise ValueError(f"the recording lacks the channels {missing}; rename its own to match")
        return [j for j in found.values() if j is not None]
    kinds = dict.fromkeys(["meg", "eeg", "seeg", "ecog", "dbs", "csd", "fnirs"], True)
    for picks in [range(len(info.ch_names)), mne.pick_types(info, ref_meg=False, **kinds)]:
        if len(picks) == model.n_features_in_:
            return list(picks)
    raise ValueError(
        f"the model has {model.n_features_in_} columns and the recording {len(info.ch_names)} "
        "channels; pick those that were fitted"
    )


def _check_unit(recording: Any, picks: list[int], unmixing: Any) -> None:
    data = recording.get_data(picks=picks)
    size = np.median(np.std(unmixing @ data, axis=-1))
    if not 1 / LARGEST_MISMATCH**2 < size < LARGEST_MISMATCH**2:
        raise ValueError(
            f"the recording's components have a deviation of {size:.1g}, not 1; set `unit`, "
            "which is 1e-6 for a model that was fitted to microvolts"
        )


def converted(model: "Separation", recording: Any, unit: float) -> Any:
    if not 0 < unit < np.inf:
        raise ValueError(f"unit must be a number above 0, not {unit!r}")
    info = getattr(recording, "info", recording)
    picks = _picks(model, info)
    # MNE takes channels in the recording's order.
    order, picks = np.argsort(picks), sorted(picks)
    mixing, unmixing = unit * model.mixing_[order], model.components_[:, order] / unit
    if info is not recording:
        _check_unit(recording, picks, unmixing)
    info = mne.pick_info(info, picks)
    kinds, powers = np.array(info.get_channel_types()), (mixing**2).sum(axis=1)
    scales = np.array([[np.sqrt(powers[kinds == kind].mean()) or 1.0] for kind in kinds])
    mixing, unmixing = mixing / scales, unmixing * scales.T

    if model.n_components_ < model.rank_:
        rest = np.linalg.svd(unmixing)[2][model.n_components_ :].T
        mixing = np.hstack([mixing, rest])
    count, (basis, sizes, _) = mixing.shape[1], np.linalg.svd(mixing)

    ica = mne.preprocessing.ICA(method="imported_eeglab", max_iter=max(model.n_iter_, 1))
    ica.method, ica.current_fit = f"treewise {type(model).__name__}", "raw"
    ica.info, ica.ch_names, ica.reject_ = info, info.ch_names, None
    ica.n_components = ica.n_components_ = count
    ica.n_iter_, ica.n_samples_ = model.n_iter_, getattr(recording, "n_times", None)
    ica.pre_whitener_, ica.pca_mean_ = scales, unit * model.mean_[order] / scales[:, 0]
    ica.pca_components_ = basis.T
    ica.pca_explained_variance_ = np.pad(sizes**2, (0, len(picks) - count))
    ica.mixing_matrix_ = basis[:, :count].T @ mixing
    ica.unmixing_matrix_ = np.linalg.inv(ica.mixing_matrix_)
    ica._update_ica_names()
    return ica
