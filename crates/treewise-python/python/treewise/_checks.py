"""Arrays as scikit-learn checks them, and the classes of warning."""

import sys
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, check_random_state

Floats: TypeAlias = NDArray[np.float64]
Data: TypeAlias = Any
"""Anything like an array: a NumPy or Dask array, a data frame, or nested lists."""
RandomState: TypeAlias = int | np.random.RandomState | None


class FitWarning(UserWarning):
    """Something to know before trusting a model."""


def seed_of(random_state: RandomState) -> int:
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**64:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def is_dask(data: Data) -> bool:
    dask = sys.modules.get("dask")
    return dask is not None and bool(dask.is_dask_collection(data))


def is_mne(data: Data) -> bool:
    """Whether it is MNE's Raw or Epochs."""
    mne = sys.modules.get("mne")
    return mne is not None and isinstance(data, (mne.io.BaseRaw, mne.BaseEpochs))


def unmasked(data: Data) -> Data:
    return np.ma.filled(data.astype(np.float64), np.nan) if np.ma.isMaskedArray(data) else data


def numbers(data: Data, name: str, **checks: Any) -> Data:
    """Checked numbers. A Dask collection stays lazy, and its values are checked where they are."""
    if is_dask(data):
        return data
    return check_array(unmasked(data), dtype=np.float64, input_name=name, **checks)


def vector(data: Data, name: str) -> Data:
    if data is None:
        return None
    values = numbers(data, name, ensure_2d=False)
    if values.ndim != 1:
        raise ValueError(f"{name} has the shape {values.shape}; give one number for each row")
    return values


def weights_of(sample_weight: Data) -> Data:
    weights = vector(sample_weight, "sample_weight")
    if weights is not None and not is_dask(weights) and not weights.any():
        raise ValueError("every sample weight is zero; give some rows a weight")
    return weights


def require_count(count: int, name: str) -> None:
    if not 0 < count < 2**63:
        raise ValueError(f"{name} must be 1 or more, and fit in memory, not {count}")
