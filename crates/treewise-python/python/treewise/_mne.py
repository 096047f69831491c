"""A separation as MNE's `ICA`.

MNE scales each kind of channel, and holds both matrices in an orthonormal basis of the components.
So the rows of W must span what the columns of A do. They can be made to where the components span
the data, and otherwise both are completed.
"""

from typing import Any

import mne
import numpy as np

LARGEST_MISMATCH = 100.0
"""The factor by which a kind of channel may be louder or quieter than it was in the fit."""


def _picks(model: Any, info: Any) -> list[int]:
    if hasattr(model, "feature_names_in_"):
        # EDF pads labels with dots, which users often strip.
        places = {name.rstrip(". "): j for j, name in enumerate(info.ch_names)}
        places.update({name: j for j, name in enumerate(info.ch_names)})
        found = {name: places.get(name, places.get(name.rstrip(". "))) for name in model._names()}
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


def _units(model: Any, unit: Any) -> Any:
    """The unit of each of the model's columns, in MNE's."""

    def stated(name: str) -> float:
        factors = (model._model.unit_factor(name, base) for base in ("V", "T", "T/m"))
        return next(filter(None, factors), 1.0)

    units = np.asarray([stated(name) for name in model._names()] if unit is None else unit, float)
    if units.shape not in [(), (model.n_features_in_,)] or not np.all(
        (units > 0) & (units < np.inf)
    ):
        raise ValueError(f"unit must be a number above 0, or one for each column, not {unit!r}")
    return np.broadcast_to(units, model.n_features_in_)


def _check_units(recording: Any, picks: list[int], kinds: Any, powers: Any) -> None:
    """Compares each kind of channel with the `powers` that the model gives them."""
    variances = (
        np.var(recording.get_data(picks=picks), axis=-1).reshape(-1, len(picks)).mean(axis=0)
    )
    for kind in np.unique(kinds[powers > 0]):
        chosen = (kinds == kind) & (powers > 0)
        ratio = np.sqrt(np.median(variances[chosen] / powers[chosen]))
        if not 1 / LARGEST_MISMATCH < ratio < LARGEST_MISMATCH:
            raise ValueError(
                f"the recording's {kind} channels vary {ratio:.1g} times as much as the model's; "
                "set `unit`, which is 1e-6 for a model that was fitted to microvolts"
            )


def converted(model: Any, recording: Any, unit: Any) -> Any:
    info = getattr(recording, "info", recording)
    picks = _picks(model, info)
    # MNE takes channels in the recording's order.
    order, picks = np.argsort(picks), sorted(picks)
    units = _units(model, unit)[order]
    mixing, unmixing = units[:, None] * model.mixing_[order], model.components_[:, order] / units
    has_data, info = info is not recording, mne.pick_info(info, picks)
    kinds, powers = np.array(info.get_channel_types()), (mixing**2).sum(axis=1)
    if has_data:
        _check_units(recording, picks, kinds, powers)
    # MNE would apply the projectors before the unmixing, which the model was not fitted behind.
    with info._unlock():
        info["projs"] = []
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
    ica.pre_whitener_, ica.pca_mean_ = scales, units * model.mean_[order] / scales[:, 0]
    ica.pca_components_ = basis.T
    ica.pca_explained_variance_ = np.pad(sizes**2, (0, len(picks) - count))
    ica.mixing_matrix_ = basis[:, :count].T @ mixing
    ica.unmixing_matrix_ = np.linalg.inv(ica.mixing_matrix_)
    ica._update_ica_names()
    return ica
