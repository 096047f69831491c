"""The names and the categories of data frames."""

from collections.abc import Collection, Sequence

import narwhals.stable.v2 as nw
import numpy as np

from ._rows import Data, Frame, is_dask


def is_frame(data: Data) -> bool:
    return bool(nw.dependencies.is_into_dataframe(data))


def is_series(data: Data) -> bool:
    return bool(nw.dependencies.is_into_series(data))


def names_of(data: Data) -> list[str] | None:
    """A frame's column names, unless some are no strings."""
    if is_frame(data):
        names = nw.from_native(data).columns
    else:
        names = list(getattr(data, "columns", [None])) if is_dask(data) else [None]
    return names if all(isinstance(name, str) for name in names) else None


def numbered(count: int) -> list[str]:
    """The command line's names for columns that have none."""
    return [str(j + 1) for j in range(count)]


def selected(data: Data, names: Sequence[str]) -> Data:
    """The columns of these names, in this order, if `data` has names."""
    known = names_of(data)
    if known is None or known == list(names):
        return data
    if missing := [name for name in names if name not in known]:
        raise ValueError(f"X lacks the columns {missing}, which the model was fitted to; add them")
    if not names:
        return np.empty((len(data), 0))
    return data[list(names)] if is_dask(data) else nw.from_native(data)[:, list(names)].to_native()


def column(data: Data, name: str | None) -> Data:
    """The column of that name, if `data` has one."""
    if name is None or name not in (names_of(data) or []):
        return None
    return data[name] if is_dask(data) else nw.from_native(data)[name].to_numpy()


def text_positions(data: Data) -> list[int]:
    """The columns of a frame that hold words or categories."""
    if not is_frame(data):
        return []
    kinds = (nw.String, nw.Categorical, nw.Enum)
    return [j for j, kind in enumerate(nw.from_native(data).schema.values()) if kind in kinds]


def refuse_dates(data: Data) -> None:
    """NumPy would take them for counts of some unit of time."""
    if is_frame(data):
        schema = nw.from_native(data).schema
        if dates := [name for name, kind in schema.items() if kind.is_temporal()]:
            raise ValueError(f"the columns {dates} hold times; leave them out, or give numbers")


def words(values: Data) -> list[str]:
    return [str(value) for value in values]


def frame_of(data: Data, names: Sequence[str], text: Collection[int] = ()) -> Frame:
    """The columns of a frame or an array under `names`. Those in `text` are taken as words."""
    if not is_frame(data):
        return [(name, np.asarray(data[:, j], np.float64)) for j, name in enumerate(names)]
    frame: Frame = []
    for j, (name, own) in enumerate(zip(names, nw.from_native(data).iter_columns(), strict=True)):
        if j in text:
            cells = zip(own.to_list(), own.is_null().to_list(), strict=True)
            frame.append((name, ["" if is_absent else str(cell) for cell, is_absent in cells]))
        else:
            frame.append((name, np.asarray(own.cast(nw.Float64).to_numpy(), np.float64)))
    return frame
