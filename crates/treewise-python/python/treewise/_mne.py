"""A separation as MNE's `ICA`.

MNE scales each kind of channel, and holds both matrices in an orthonormal basis of the components.
So the rows of W must span what the columns of A do. They can be made to where the components span
the data, and otherwise both are completed.
"""

from typing import Any

import mne
import numpy as np

from ._mne_data import picks_of

LARGEST_MISMATCH = 100.0
"""The factor by which a kind of channel may be louder or quieter than it was in the fit."""


LABELS = {"eye": "eog", "heart": "ecg", "line": "line_noise", "channel": "ch_noise"}
"""The kinds that MNE and ICLabel have other names for."""


def _labels(model: Any) -> dict[str, list[int]]:
    """The components that are surely of each kind, and those of each group of several."""
    labels: dict[str, list[int]] = {}
    for kind in sorted(set(model.kinds_ or ())):
        if sure := model._model.sure_of(kind):
            labels[LABELS.get(kind, kind)] = sure
    for group in np.flatnonzero(np.bincount(model.groups_) > 1):
        labels[f"group/{group}"] = np.flatnonzero(model.groups_ == group).tolist()
    return labels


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
    picks = picks_of(model, info)
    # MNE takes channels in the recording's order. A rejected one would be a hole in every map.
    rejected = model.bad_channels_ if (model.specification_ or {}).get("reject") else []
    order = [j for j in np.argsort(picks) if model._names()[j] not in rejected]
    picks = [picks[j] for j in order]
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
    ica.labels_ = _labels(model)
    ica._update_ica_names()
    return ica
