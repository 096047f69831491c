"""The names and the types of the columns of data frames."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ._checks import Data, is_dask


def is_frame(data: Data) -> bool:
    """Whether it is a frame in memory."""
    return bool(nw.dependencies.is_into_dataframe(data))


def _layout(data: Data) -> Any:
    """A frame that has the columns of `data`, if that is any kind of frame."""
    data = data._meta if is_dask(data) else data
    return nw.from_native(data) if is_frame(data) else None


def labels_of(data: Data) -> list[Any] | None:
    """A frame's column labels, of any type."""
    return None if (layout := _layout(data)) is None else list(layout.columns)


def names_of(data: Data) -> list[str] | None:
    """A frame's column labels, unless some are no strings."""
    labels = labels_of(data)
    return labels if labels and all(isinstance(label, str) for label in labels) else None


def width_of(data: Data) -> int:
    """The columns of a frame or an array. A vector is one column."""
    if labels := labels_of(data):
        return len(labels)
    shape = data.shape if hasattr(data, "shape") else np.shape(data)
    return 1 if len(shape) == 1 else int(shape[1])


def numbered(count: int) -> list[str]:
    """The command line's names for columns that have none."""
    return [str(j + 1) for j in range(count)]


def unused(name: str, taken: Sequence[str]) -> str:
    return unused(name + "_", taken) if name in taken else name


def selected(data: Data, wanted: Sequence[Any]) -> Data:
    """The columns of a frame that have these labels, in this order."""
    labels = labels_of(data) or []
    if labels == list(wanted):
        return data
    places = {label: j for j, label in enumerate(labels)}
    if missing := [label for label in wanted if label not in places]:
        raise ValueError(f"X lacks the columns {missing}, which the model was fitted to; add them")
    if not wanted:
        return np.empty((len(data), 0))
    if hasattr(data, "iloc"):
        return data[list(wanted)]
    return nw.from_native(data)[:, [places[label] for label in wanted]].to_native()


def column(data: Data, name: str | None) -> Data:
    """The column of that name, if `data` has one."""
    if name is None or name not in (names_of(data) or []):
        return None
    return data[name] if is_dask(data) else nw.from_native(data)[name].to_numpy()


def text_positions(data: Data) -> tuple[int, ...]:
    """The columns of a frame that hold words, categories or dates, which all go over as text."""
    kinds = [] if (layout := _layout(data)) is None else layout.schema.values()
    worded = (nw.String, nw.Categorical, nw.Enum, nw.Date, nw.Datetime)
    return tuple(j for j, kind in enumerate(kinds) if kind in worded)


def refuse_dates(data: Data, text: Sequence[int]) -> None:
    """NumPy would take those that are not in `text` for counts of some unit of time."""
    schema = {} if (layout := _layout(data)) is None else layout.schema
    others = [column for j, column in enumerate(schema.items()) if j not in text]
    if dates := [name for name, kind in others if kind.is_temporal()]:
        raise ValueError(f"the columns {dates} hold times; leave them out, or give numbers")


def columns_of(frame: Data, text: Sequence[int]) -> list[Any]:
    """Each column of a frame in memory: as floats, or for those in `text` as words and `None`."""
    columns: list[Any] = []
    for j, series in enumerate(nw.from_native(frame).iter_columns()):
        if j in text:
            cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
            columns.append(np.array([None if gap else str(cell) for cell, gap in cells], object))
        else:
            columns.append(np.asarray(series.cast(nw.Float64).to_numpy(), np.float64))
    return columns


def backend_of(data: Data) -> str | None:
    """The name of the library of a frame. That of a Dask frame's partitions is pandas."""
    return None if (layout := _layout(data)) is None else str(layout.implementation.value)


def frame_of(columns: dict[str, Any], backend: Any) -> Data:
    """A frame of that library. An empty word is a gap."""

    def cells(values: Any) -> Any:
        return [word or None for word in values] if isinstance(values, list) else values

    named = {name: cells(values) for name, values in columns.items()}
    return named if backend is None else nw.from_dict(named, backend=backend).to_native()
