"""Rows as the native code takes them."""

import sys
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from . import _native

Floats: TypeAlias = NDArray[np.float64]
Data: TypeAlias = Any
"""Anything like an array: a NumPy or Dask array, a data frame, or nested lists."""
Frame: TypeAlias = list[tuple[str, Floats | list[str]]]


@dataclass(frozen=True)
class Rows:
    """Arrays with a row for each sample. If one is a Dask array, `x` is."""

    x: Data
    y: Data = None
    weights: Data = None
    offset: Data = None
    lengths: list[int] | None = None

    def __post_init__(self) -> None:
        for name, values in self.arrays().items():
            if values.shape[0] != self.x.shape[0]:
                raise ValueError(
                    f"{name} has {values.shape[0]} rows and X has {self.x.shape[0]}; "
                    "give one for each row"
                )

    def arrays(self) -> dict[str, Any]:
        named = {"x": self.x, "y": self.y, "weights": self.weights, "offset": self.offset}
        return {name: values for name, values in named.items() if values is not None}

    def native(self) -> "Rows":
        """The same in memory, as 64-bit floats in C or Fortran order."""
        return replace(self, **{name: packed(own) for name, own in self.arrays().items()})


@dataclass(frozen=True)
class Question:
    name: str
    levels: list[float] = field(default_factory=list)
    components: list[int] = field(default_factory=list)
    seed: int = 0

    def put(self, model: _native.Model, rows: Rows, threads: int) -> Floats:
        return model.ask(rows.native(), self, threads)


def packed(values: Data) -> Data:
    array = np.require(values, np.float64, ["ALIGNED", "ENSUREARRAY"])
    return array if array.flags.forc else np.ascontiguousarray(array)


def is_dask(data: Data) -> bool:
    dask = sys.modules.get("dask")
    return dask is not None and bool(dask.is_dask_collection(data))


def lazy_array(data: Data) -> Any:
    """A Dask collection as an array whose partitions have known sizes."""
    if hasattr(data, "to_dask_array"):
        return data.to_dask_array(lengths=True)
    return data.copy().compute_chunk_sizes() if np.isnan(data.shape).any() else data


def numbers(data: Data, name: str, **checks: Any) -> Data:
    """Checked numbers. A Dask collection stays lazy, and its values are checked where they are."""
    if is_dask(data):
        return lazy_array(data)
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    return check_array(data, dtype=np.float64, input_name=name, **checks)


def vector(data: Data, name: str) -> Data:
    if data is None:
        return None
    values = numbers(data, name, ensure_2d=False)
    if values.ndim != 1:
        raise ValueError(f"{name} has the shape {values.shape}; give one number for each row")
    return values


def weights_of(sample_weight: Data) -> Data:
    weights = vector(sample_weight, "sample_weight")
    if weights is not None and not weights.any():
        raise ValueError("every sample weight is zero; give some rows a weight")
    return weights


def lengths_of(lengths: Data, rows: int) -> list[int] | None:
    if lengths is None:
        return None
    given = vector(lengths, "lengths")
    if (given < 1).any() or (given % 1).any() or given.sum() != rows:
        raise ValueError(f"lengths must be whole numbers above 0 that sum to the {rows} rows")
    return [int(length) for length in given]
