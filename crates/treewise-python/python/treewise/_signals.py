"""The rows that a separation is fitted to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._rows import Data, Rows, lengths_of, packed, weights_of

MOST_CELLS = 1 << 31


@dataclass(frozen=True)
class Signals:
    rows: Rows
    names: list[str]
    notes: list[str]
    origins: NDArray[np.int64] | None


def _counts(rows: Rows, is_series: bool) -> Data:
    if rows.weights is None:
        return np.ones(len(rows.x), np.int64)
    most = 1 if is_series else np.inf
    if (rows.weights % 1).any() or (rows.weights < 0).any() or (rows.weights > most).any():
        raise ValueError(
            "a time series takes sample weights of 0 and 1 only"
            if is_series
            else "these sample weights are numbers of repeats; give whole numbers, zero or more"
        )
    if rows.weights.sum() * rows.x.shape[1] > max(MOST_CELLS, rows.x.size):
        raise ValueError("so many repeats would not fit in memory; scale the sample weights down")
    return rows.weights.astype(np.int64)


def signals(
    x: Data,
    names: list[str],
    sample_weight: Data,
    lengths: Data = None,
    *,
    is_series: bool = False,
    drops_padding: bool = True,
) -> Signals:
    """Each row as often as its weight, less any padding. Each gap ends a segment."""
    if lengths is not None and not is_series:
        raise ValueError("lengths apply only to the spectral contrast, SOBI, TDSEP and Pham")
    x = packed(x)
    rows = Rows(x, weights=weights_of(sample_weight), lengths=lengths_of(lengths, len(x))).native()
    counts, notes = _counts(rows, is_series), []
    spans = _native.padding(x) if drops_padding else []
    # A table of nothing but flat stretches is steps, not padding.
    if 0 < (padded := sum(end - first for first, end in spans)) < len(x):
        notes.append(f"took {padded} rows that are flat on every channel as padding")
        for first, end in spans:
            counts[first:end] = 0
    if (counts == 1).all():
        return Signals(Rows(x, lengths=rows.lengths), names, notes, None)
    origins, runs = np.repeat(np.arange(len(x), dtype=np.int64), counts), None
    if is_series:
        segments = np.searchsorted(np.cumsum(rows.lengths or len(x)), origins, side="right")
        starts = np.flatnonzero((np.diff(origins) > 1) | (np.diff(segments) > 0)) + 1
        runs = np.diff(starts, prepend=0, append=len(origins)).tolist()
    return Signals(Rows(x[origins], lengths=runs), names, notes, origins)
