"""Named columns in memory, as the native code takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from . import _frames
from ._checks import Data, is_dask, unmasked, vector

Arrays: TypeAlias = dict[tuple[str, ...], Any]
"""Arrays with a row for each sample, by the names of their columns. Each holds floats, or is one
column of words and `None`."""


def _word(cell: Any) -> str | None:
    return None if cell is None or (isinstance(cell, float) and np.isnan(cell)) else str(cell)


@dataclass(frozen=True)
class Block:
    """Some columns as the user gave them, in memory or on Dask. Those in `text` hold words."""

    names: tuple[str, ...]
    data: Data
    text: tuple[int, ...] = ()

    def arrays(self) -> Arrays:
        """Its columns, if they are in memory."""
        data = self.data.to_frame() if hasattr(self.data, "to_frame") else self.data
        if _frames.is_frame(data):
            columns = zip(self.names, _frames.columns_of(data, self.text), strict=True)
            return {(name,): values[:, None] for name, values in columns}
        if self.text and len(self.names) > 1:
            cells = enumerate(zip(self.names, np.asarray(data, object).T, strict=True))
            each = [Block((name,), column, (0,) * (j in self.text)) for j, (name, column) in cells]
            return {key: values for block in each for key, values in block.arrays().items()}
        if self.text:
            words = np.array([_word(cell) for cell in np.ravel(data).tolist()], object)
            return {self.names: words[:, None]}
        values = np.asarray(unmasked(data), np.float64)
        return {self.names: values.reshape(len(values), len(self.names))}


@dataclass(frozen=True)
class Recording:
    """What an MNE object says of its first columns, and its events' onsets, durations and texts."""

    rate: float
    units: list[str]
    types: list[str]
    positions: list[list[float]]
    events: list[tuple[float, float, str]]


@dataclass(frozen=True)
class Part:
    """Rows of a table, from its row `first` on. A new sequence begins at each of the `breaks`."""

    arrays: Arrays
    breaks: list[int] = field(default_factory=list)
    first: int = 0
    recording: Recording | None = None

    @property
    def cells(self) -> list[tuple[list[str], Any]]:
        def native(values: Any) -> Any:
            if values.dtype == object:
                return values[:, 0].tolist()
            values = np.require(values, np.float64, ["ALIGNED", "ENSUREARRAY"])
            return values if values.flags.forc else np.ascontiguousarray(values)

        return [(list(names), native(values)) for names, values in self.arrays.items() if names]

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def columns(self, names: Sequence[str]) -> Any:
        places = {
            name: values[:, j] for key, values in self.arrays.items() for j, name in enumerate(key)
        }
        return np.column_stack([places[name] for name in names])


def require_rows(names: Sequence[str], found: int, wanted: int) -> None:
    if found != wanted:
        raise ValueError(f"{names[0]} has {found} rows and X has {wanted}; give one for each row")


def lengths_of(lengths: Data, rows: int) -> list[int]:
    given = vector(lengths, "lengths")
    if (given < 1).any() or (given % 1).any() or given.sum() != rows:
        raise ValueError(f"lengths must be whole numbers above 0 that sum to the {rows} rows")
    return [int(length) for length in given]


@dataclass(frozen=True)
class Rows:
    """Blocks with the same rows, which may be sequences of these `lengths`. The column `sequence`,
    if it is named, numbers those sequences."""

    blocks: tuple[Block, ...]
    lengths: Data = None
    sequence: str | None = None
    recording: Recording | None = None

    @property
    def names(self) -> list[str]:
        return [name for block in self.blocks for name in block.names]

    @property
    def is_lazy(self) -> bool:
        return any(is_dask(block.data) for block in self.blocks)

    def in_segments(self, lengths: Data) -> "Rows":
        """The same as segments of these `lengths`, if any are given."""
        return self if lengths is None else replace(self, lengths=lengths)

    def beside(self, name: str | None, values: Data) -> "Rows":
        """The same with one more column, if that has a name and values."""
        if name is None or values is None:
            return self
        return replace(self, blocks=(*self.blocks, Block((name,), values)))

    def numbering(self, count: int) -> tuple[list[int], Arrays]:
        """The lengths of the sequences of so many rows, and the column that numbers them."""
        lengths = [count] if self.lengths is None else lengths_of(self.lengths, count)
        if self.sequence is None:
            return lengths, {}
        return lengths, {(self.sequence,): np.repeat(np.arange(len(lengths)), lengths)[:, None]}

    def held(self) -> Part:
        """All the rows, if they are in memory."""
        arrays = {key: values for block in self.blocks for key, values in block.arrays().items()}
        count = len(Part(arrays))
        for names, values in arrays.items():
            require_rows(names, len(values), count)
        lengths, numbers = self.numbering(count)
        return Part(
            {**arrays, **numbers}, np.cumsum(lengths)[:-1].tolist(), recording=self.recording
        )
