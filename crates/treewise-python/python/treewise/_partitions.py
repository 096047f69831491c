"""Rows on Dask, in partitions that keep each row together. Dask is imported only for those."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._checks import FitWarning, is_dask
from ._rows import Arrays, Block, Part, Rows, require_rows

SUMMED_ROWS = 512
"""A separation sums blocks of so many rows in single precision. Parts that cut no block round as
one machine does."""


@dataclass(frozen=True)
class _Pieces:
    """Some columns in pieces of these `heights`. Each is a task that gives `Arrays`."""

    names: tuple[str, ...]
    heights: Sequence[int]
    pieces: Sequence[Any]

    def between(self, first: int, end: int) -> list[tuple[Any, int, int]]:
        """Each piece that holds some of these rows, with their start and their end in it."""
        starts = np.cumsum([0, *self.heights]).tolist()
        spans = zip(self.pieces, starts, starts[1:], strict=False)
        return [(p, max(first - a, 0), end - a) for p, a, b in spans if max(a, first) < min(b, end)]


def _converted(blocks: Sequence[Block], *pieces: Any) -> Arrays:
    indices = [piece.index for piece in pieces if hasattr(piece, "iloc")]
    for index in indices[1:]:
        if not index.equals(indices[0]) and index.sort_values().equals(indices[0].sort_values()):
            raise ValueError(
                "X and y hold the same rows in different orders; take both from one frame"
            )
    held = [replace(block, data=piece) for block, piece in zip(blocks, pieces, strict=True)]
    return {names: values for block in held for names, values in block.arrays().items()}


def _of_frames(blocks: Sequence[Block], heights: Sequence[int]) -> _Pieces:
    # Frames that are optimised apart each repeat a shuffle, and get its rows in different orders.
    first, *others = (block.data for block in blocks)
    convert = partial(_converted, [replace(block, data=None) for block in blocks])
    options = {"meta": first._meta, "enforce_metadata": False, "align_dataframes": False}
    pieces = first.map_partitions(convert, *others, **options).to_delayed()
    return _Pieces(blocks[0].names, heights, pieces)


def _of_array(block: Block) -> _Pieces:
    import dask

    array = (
        block.data.copy().compute_chunk_sizes() if np.isnan(block.data.shape).any() else block.data
    )
    array = array.rechunk({1: -1}) if array.ndim > 1 else array
    convert = dask.delayed(partial(_converted, [replace(block, data=None)]))
    pieces = [convert(piece) for piece in array.to_delayed(optimize_graph=False).ravel()]
    return _Pieces(block.names, array.chunks[0], pieces)


def _lazy_pieces(blocks: Sequence[Block]) -> list[_Pieces]:
    alike: dict[tuple[int, ...], list[Block]] = {}
    for block in blocks:
        if hasattr(block.data, "map_partitions"):
            alike.setdefault(tuple(block.data.map_partitions(len).compute()), []).append(block)
    frames = [_of_frames(group, heights) for heights, group in alike.items()]
    return frames + [_of_array(block) for block in blocks if hasattr(block.data, "rechunk")]


def _shuffles(columns: _Pieces) -> frozenset[Any]:
    return frozenset(key for key in columns.pieces[0].dask if "shuffle" in str(key))


def _stitched(spans: list[tuple[Arrays, int, int]], first: int, breaks: list[int]) -> Part:
    slices: dict[tuple[str, ...], list[Any]] = {}
    for arrays, start, end in spans:
        for names, values in arrays.items():
            slices.setdefault(names, []).append(values[start:end])
    joined = {names: s[0] if len(s) == 1 else np.concatenate(s) for names, s in slices.items()}
    return Part(joined, breaks, first)


def _taken(part: Part, rows: Any) -> Arrays:
    inside = slice(None) if rows is None else rows - part.first
    return {names: values[inside] for names, values in part.arrays.items()}


def _sliced(arrays: Arrays, start: int, end: int) -> Arrays:
    return {names: values[start:end].copy() for names, values in arrays.items()}


class Partitions:
    """The `parts` of some rows, of these `heights`.

    `in_sequences`, no part cuts a sequence. Otherwise each begins at a multiple of `stride` rows.
    """

    def __init__(
        self,
        rows: Rows,
        keywords: dict[str, str],
        threads: int,
        *,
        in_sequences: bool = False,
        stride: int = 1,
    ) -> None:
        import dask

        lazy = _lazy_pieces([block for block in rows.blocks if is_dask(block.data)])
        held = [block.arrays() for block in rows.blocks if not is_dask(block.data)]
        shuffles = {_shuffles(columns) for columns in lazy} if len(lazy) + len(held) > 1 else set()
        if any(shuffles) and (held or len(shuffles) > 1):
            message = "a shuffle may part X from the other data; pass columns of one Dask frame"
            warnings.warn(message, FitWarning, stacklevel=2)
        self.count, self._keywords, self._threads = int(sum(lazy[0].heights)), keywords, threads
        for columns in lazy:
            require_rows(columns.names, sum(columns.heights), self.count)
        lengths, numbers = rows.numbering(self.count)
        in_memory = {
            names: values for arrays in [*held, numbers] for names, values in arrays.items()
        }
        for names, values in in_memory.items():
            require_rows(names or ["X"], len(values), self.count)

        ends, sequence_ends = np.unique(np.cumsum([0, *lazy[0].heights])), np.cumsum([0, *lengths])
        if in_sequences:
            ends = np.unique(sequence_ends[np.searchsorted(sequence_ends, ends)])
        else:
            ends = np.unique([*(ends[:-1] // stride * stride), self.count])
        self._breaks, self._ends = sequence_ends[1:-1], ends
        self.heights: list[int] = np.diff(ends).tolist()
        self.parts = []
        for first, end in zip(ends.tolist(), ends[1:].tolist(), strict=False):
            spans = [span for columns in lazy for span in columns.between(first, end)]
            # A few rows of a neighbour are cut off where they lie, so that the rest stay there.
            spans = [
                (dask.delayed(_sliced)(piece, start, stop), 0, stop - start)
                if start > 0 and stride > 1
                else (piece, start, stop)
                for piece, start, stop in spans
            ]
            sliced = {names: values[first:end] for names, values in in_memory.items()}
            spans.append((dask.delayed(sliced, traverse=False), 0, end - first))
            breaks = self._breaks[(first < self._breaks) & (self._breaks < end)] - first
            self.parts.append(dask.delayed(_stitched)(spans, first, breaks.tolist()))

    def map(self, job: Callable[..., Any], *more: Sequence[Any]) -> list[Any]:
        """The result of `job` on each part, and on that part's item of each of `more`."""
        import dask

        tasks = [dask.delayed(job)(*items) for items in zip(self.parts, *more, strict=True)]
        return list(dask.compute(*tasks))

    def take(self, rows: list[int] | None) -> Part:
        """These rows, or else all, in memory."""
        places = np.searchsorted(rows or [], self._ends[1:-1])
        each = [None] * len(self.parts) if rows is None else np.split(np.array(rows), places)
        spans = [(arrays, 0, self.count) for arrays in self.map(_taken, each)]
        return _stitched(spans, 0, self._breaks.tolist() if rows is None else [])

    def replies(self, request: bytes) -> list[bytes]:
        return self.map(partial(_reply, request, self._keywords, self._threads))

    def stacked(self, jobs: Sequence[Callable[[Part], Any]], width: int) -> Any:
        """The lazy array of what each part's job gives: rows of floats of this `width`."""
        import dask
        import dask.array as da

        tasks = [dask.delayed(job)(part) for job, part in zip(jobs, self.parts, strict=True)]
        shapes = zip(tasks, self.heights, strict=True)
        return da.concatenate(
            [da.from_delayed(task, (rows, width), float) for task, rows in shapes]
        )


def _reply(request: bytes, keywords: dict[str, str], threads: int, part: Part) -> bytes:
    return _native.reply(request, part, keywords, threads)
