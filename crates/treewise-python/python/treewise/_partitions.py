"""Fitting and predicting by partition. Dask is imported only for its own arrays."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from . import _native
from ._rows import Data, Question, Rows, is_dask

Passes = Callable[[_native.Model], list[str]]
USUAL_SUBSAMPLE = 32_768


def _cut(rows: Rows, heights: tuple[int, ...]) -> dict[str, Any]:
    """The arrays in partitions of whole rows, of these heights."""
    import dask.array as da

    return {
        name: da.asarray(own).rechunk((heights, *own.shape[1:]))
        for name, own in rows.arrays().items()
    }


def _heights(rows: Rows) -> tuple[int, ...]:
    return tuple(height for height in rows.x.chunks[0] if height > 0)


def _parts(rows: Rows, heights: tuple[int, ...]) -> list[dict[str, Any]]:
    blocks = {name: own.to_delayed().ravel() for name, own in _cut(rows, heights).items()}
    return [{name: own[k] for name, own in blocks.items()} for k in range(len(heights))]


def _answer(
    model: _native.Model, arrays: dict[str, Any], lengths: Data, question: Question, threads: int
) -> Data:
    return question.put(model, Rows(**arrays, lengths=lengths), threads)


def ask(model: _native.Model, rows: Rows, question: Question, threads: int) -> Any:
    """A Dask array of the answers. Partitions are moved so that none cuts a sequence."""
    import dask
    import dask.array as da

    heights, groups = _heights(rows), None
    if rows.lengths is not None:
        places = np.searchsorted(np.cumsum(heights), np.cumsum(rows.lengths))
        groups = np.split(rows.lengths, np.flatnonzero(np.diff(places)) + 1)
        heights = tuple(int(group.sum()) for group in groups)
    # Rows of ones are in every family's range, and show faults in the question at once.
    ones = {name: np.ones((1, *own.shape[1:])) for name, own in rows.arrays().items()}
    width = _answer(model, ones, None, question, threads).shape[1]
    seeds = np.random.SeedSequence(question.seed).generate_state(len(heights))
    shared, answers = dask.delayed(model), []
    for k, part in enumerate(_parts(rows, heights)):
        lengths = None if groups is None else groups[k].tolist()
        own = replace(question, seed=int(seeds[k]))
        answer = dask.delayed(_answer)(shared, part, lengths, own, threads)
        answers.append(da.from_delayed(answer, (heights[k], width), np.float64))
    return da.concatenate(answers)


def _sums(model: _native.Model, arrays: dict[str, Any], threads: int) -> str:
    return model.sums(Rows(**arrays).native(), threads)


def _passes(rows: Rows, threads: int) -> Passes:
    if not is_dask(rows.x):
        whole = rows.native()
        return lambda model: [model.sums(whole, threads)]
    import dask

    parts, sums = _parts(rows, _heights(rows)), dask.delayed(_sums)
    return lambda model: list(dask.compute(*(sums(model, part, threads) for part in parts)))


def _take(rows: Rows, chosen: Data) -> Rows:
    return Rows(**{name: own[chosen] for name, own in rows.arrays().items()}).native()


def _rare_rows(rows: Rows, sample: Rows, classes: int) -> list[int]:
    """The first row of each class that the sample lacks, and to vary a column that it does not."""
    counts = True if rows.weights is None else rows.weights > 0
    counted = slice(None) if sample.weights is None else sample.weights > 0
    masks = []
    for whole, some in [(rows.x, sample.x), (rows.y, sample.y)]:
        for j, values in enumerate([] if some is None else some[counted].T):
            known = values[~np.isnan(values)]
            if len(known) and (known == known[0]).all():
                masks.append(np.abs(whole[:, j] - known[0]) > 0)
    masks += [rows.y[:, 0] == k for k in range(classes) if k not in sample.y[counted]]
    firsts = [np.argmax(mask & counts) for mask in masks]
    return np.asarray(np.stack(firsts)).tolist() if firsts else []


def plan(rows: Rows, options: dict[str, Any], classes: int = 0) -> tuple[Rows, Passes | None]:
    """The rows to fit first, and the passes over them all unless those are all of them."""
    size, seed, threads = options["subsample"], options["random_state"], options["n_jobs"]
    if size is not None and not (isinstance(size, Integral) and int(size) > 1):
        raise ValueError(f"subsample must be a whole number above 1, not {size!r}")
    count = rows.x.shape[0]
    size = size or (USUAL_SUBSAMPLE if is_dask(rows.x) else count)
    if count <= size:
        return rows.native(), None
    chosen = np.sort(np.random.default_rng(seed).choice(count, size, replace=False))
    sample = _take(rows, chosen)
    if rare := _rare_rows(rows, sample, classes):
        sample = _take(rows, np.union1d(chosen, rare))
    return sample, _passes(rows, threads)
