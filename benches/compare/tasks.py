"""The data of each comparison, who contends, and how a result is judged."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import joint
import numpy as np
import rooms
from scipy import stats
from scipy.special import digamma, logsumexp

Data = dict[str, np.ndarray]
HERE = Path(__file__).resolve().parent
LINFA = str(HERE.parents[1] / "target/linfa/release/compare-linfa")
RAW_TABLES = ["diamonds", "ames", "flights", "loans", "sacramento", "churn", "hpc", "credit"]
UCI_TABLES = ["concrete", "energy", "kin8nm", "naval", "power", "protein", "wine", "yacht"]


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    data: Callable[[], Data]
    # Several measures are parted by " | ".
    measure: str
    quality: Callable[[np.ndarray, Data], float | tuple[float, ...]]
    contenders: dict[str, list[str]]
    # A contender that has taken so many seconds does not run again.
    patience: float = 10


def python(contender: str, **options: object) -> list[str]:
    return [sys.executable, str(HERE / "contenders.py"), contender, json.dumps(options)]


def sources(rows: int, channels: int = 64) -> Data:
    """Laplace and uniform sources of unit variance, mixed by a Gaussian matrix."""
    rng, half = np.random.default_rng(0), (rows, channels // 2)
    unmixed = np.hstack([rng.laplace(0, 0.5**0.5, half), rng.uniform(-(3**0.5), 3**0.5, half)])
    mixing = rng.normal(size=(channels, channels))
    return {"x": unmixed @ mixing.T, "mixing": mixing}


def amari_error(result: np.ndarray, data: Data) -> float:
    size = len(data["mixing"])
    product = np.abs(result.reshape(size, size) @ data["mixing"])
    product /= np.linalg.norm(product, axis=1, keepdims=True)
    leaks = sum((product.sum(axis) / product.max(axis) - 1).sum() for axis in (0, 1))
    return float(100 * leaks / (2 * size * (size - 1)))


def eeg(path: Path) -> Data:
    import mne

    raw = mne.io.read_raw_edf(path, preload=True, verbose="error")
    is_padding = ~raw.get_data().any(axis=0)
    return {"x": 1e6 * raw.filter(1, None, verbose="error").get_data().T[~is_padding]}


def non_gaussianity(result: np.ndarray, data: Data) -> float:
    """What Picard raises: how far the components' mean ln cosh is from a Gaussian's."""
    components = stats.zscore(data["x"] @ result.reshape(-1, data["x"].shape[1]).T)
    return float(np.abs(np.logaddexp(components, -components).mean(0) - np.log(2) - 0.374567).sum())


def eeg_in_parts(path: Path) -> Data:
    """Every fifth block of 512 samples is held out."""
    x = eeg(path)["x"]
    is_held_out = np.arange(len(x)) // 512 % 5 == 4
    return {"x": x[~is_held_out], "test_x": x[is_held_out]}


def total_entropy(x: np.ndarray) -> float:
    """The sum of the columns' entropies, from the spacings of their sorted values."""
    reach, ranked = round(len(x) ** 0.4), np.sort(x, axis=0)
    logs = np.log(ranked[reach:] - ranked[:-reach]).mean(axis=0)
    return float(np.sum(logs + digamma(len(x) + 1) - digamma(reach)))


def amicas_measures(result: np.ndarray, data: Data) -> tuple[float, float]:
    """The bits of mutual information that W removes (Delorme and others 2012), and any held-out
    log density that follows W in the result."""
    x, size = data["x"], data["x"].shape[1]
    w, held_out = result[: size**2].reshape(size, size), result[size**2 :]
    nats = total_entropy(x) - total_entropy(x @ w.T) + np.linalg.slogdet(w)[1]
    return nats / np.log(2), held_out.mean() if len(held_out) else np.nan


def blobs(rows: int) -> Data:
    rng = np.random.default_rng(0)
    centres = 0.7 * rng.normal(size=(16, 16))
    return {"x": rng.normal(size=(rows, 16)) + centres[rng.integers(16, size=rows)]}


def mixture_likelihood(result: np.ndarray, data: Data) -> float:
    weights, means, covariances = np.split(result, [16, 16 + 16 * 16])
    parts = zip(weights, means.reshape(16, 16), covariances.reshape(16, 16, 16), strict=True)
    logs = [np.log(w) + stats.multivariate_normal(m, c).logpdf(data["x"]) for w, m, c in parts]
    return float(logsumexp(logs, axis=0).mean())


def chain(states: int, columns: int) -> Data:
    """200,000 steps of a chain that jumps in one of ten, with overlapping Gaussian emissions."""
    rng, rows = np.random.default_rng(0), 200_000
    path = rng.integers(states, size=rows)[np.cumsum(rng.random(rows) < 0.1)]
    return {"x": rng.normal(size=(states, columns))[path] + rng.normal(size=(rows, columns))}


def bent(rows: int, columns: int = 8) -> Data:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows + 5000, columns))
    y = np.sin(x[:, 0] + x[:, 1]) * x[:, 2] + np.abs(x[:, 3]) + 0.3 * rng.normal(size=len(x))
    return {"x": x[:rows], "y": y[:rows], "test_x": x[rows:], "test_y": y[rows:]}


def answers(rows: int, *, has_covariates: bool) -> Data:
    """Twelve items of four answers from four classes. With covariates, a tenth are missing."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 2))
    scores = has_covariates * x @ rng.normal(size=(2, 4)) + rng.gumbel(size=(rows, 4))
    chances = rng.dirichlet(np.full(4, 3), size=(4, 12))[scores.argmax(axis=1)]
    y = (rng.random((rows, 12, 1)) > chances.cumsum(axis=2)).sum(axis=2)
    return (
        {"x": x, "y": np.where(rng.random(y.shape) < 0.1, np.nan, y)}
        if has_covariates
        else {"y": y}
    )


def table(folder: Path, name: str) -> Data:
    train, test = (
        np.loadtxt(folder / f"{name}-{part}.csv", delimiter=",", skiprows=1)
        for part in ("train", "test")
    )
    return {"x": train[:, :-1], "y": train[:, -1], "test_x": test[:, :-1], "test_y": test[:, -1]}


def returns(path: Path, *, is_wide: bool) -> Data:
    """Log returns of all the stocks on the days that have them all, or of those with all days."""
    changes = np.diff(np.log(np.genfromtxt(path, delimiter=",", skip_header=1)[:, 1:]), axis=0)
    is_known = ~np.isnan(changes)
    x = changes[is_known.all(axis=1)] if is_wide else changes[:, is_known.all(axis=0)]
    fitted, held_out = np.split(x, [len(x) - round(0.2 * len(x))])
    return {"x": fitted, "test_x": held_out, "levels": np.zeros(x.shape[1], int)}


def mean(result: np.ndarray, _: Data) -> float:
    return float(result.mean())


def generated() -> Iterator[Task]:
    mixed = (
        "64 channels of 100,000 samples",
        partial(sources, 100_000),
        "Amari error",
        amari_error,
    )
    contenders = {"treewise": python("ica"), "scikit-learn": python("sklearn_ica")}
    yield Task("fastica", *mixed, {**contenders, "linfa": [LINFA, "ica"]})
    contenders = {"treewise": python("ica", algorithm="picard"), "python-picard": python("picard")}
    yield Task("picard", *mixed, contenders)
    yield Task(
        "mixture",
        "16 full Gaussians on 100,000 rows of 16, until a step gains under 1e-4 nats a row",
        partial(blobs, 100_000),
        "Mean log density",
        mixture_likelihood,
        {
            "treewise": python("mixture"),
            "scikit-learn": python("sklearn_mixture"),
            "linfa": [LINFA, "mixture"],
        },
    )
    for states, columns in [(3, 1), (8, 4)]:
        yield Task(
            f"markov-{states}",
            f"one EM step of {states} states, on 200,000 rows of {columns}",
            partial(chain, states, columns),
            "Mean log density after 22 steps",
            mean,
            {"treewise": python("markov", states=states), "hmmlearn": python("hmm", states=states)},
        )
    for name, title in [("latent", "complete items"), ("latent-gated", "gaps and two covariates")]:
        yield Task(
            name,
            f"5 starts of 4 latent classes, on 20,000 rows of 12 items, with {title}",
            partial(answers, 20_000, has_covariates=name != "latent"),
            "Mean log probability",
            mean,
            {
                "treewise": python("latent_classes", classes=4, starts=5),
                "StepMix": python("stepmix", classes=4, starts=5),
            },
        )


def on_long_tables() -> Iterator[Task]:
    contenders = {
        "treewise": [os.environ["TREEWISE_XTASK"], "boost-trees"],
        "LightGBM": python("lightgbm_trees"),
    }
    for rows in (10**4, 10**6):
        title, data = f"100 trees of 31 leaves, on {rows:,} rows of 50", partial(bent, rows, 50)
        yield Task(f"trees-{rows}", title, data, "Held-out RMSE", mean, contenders)
    contenders = {"treewise": python("experts"), "LightGBM": python("array_boosting")}
    for rows in (10**5, 10**6):
        title, data = f"the default on {rows:,} rows of 50", partial(bent, rows, 50)
        yield Task(f"long-{rows}", title, data, "Held-out log density", mean, contenders)


def on_public_tables(folder: Path) -> Iterator[Task]:
    def figures(result: np.ndarray, _: Data) -> tuple[float, ...]:
        return tuple(result)

    for name in RAW_TABLES:
        path, measures = str(folder / f"messy/{name}.csv.gz"), "Held-out log density | RMSE"
        tools = {"treewise": "raw_table", "LightGBM": "raw_boosting"}
        contenders = {tool: python(job, path=path) for tool, job in tools.items()}
        yield Task(
            f"raw-{name}", "the last quarter is held out", dict, measures, figures, contenders
        )
    for name in UCI_TABLES:
        path, count = str(folder / f"uci/{name}.csv.gz"), 5 if name == "protein" else 20
        ours = {"treewise": python("standard_splits", path=path, count=count)}
        yield Task(
            f"uci-{name}", f"{count} splits", dict, "NLL | RMSE", figures, ours, patience=1e-9
        )


def on_threads() -> Iterator[Task]:
    def contenders(name: str, **options: object) -> dict[str, list[str]]:
        return {f"n_jobs={jobs}": python(name, n_jobs=jobs, **options) for jobs in (2, 1)}

    error, density = ("Amari error", amari_error), "Mean log density"
    data = partial(sources, 10**6)
    yield Task("threads-ica", "1,000,000 rows of 64", data, *error, contenders("ica"))
    data = partial(sources, 200_000, 32)
    yield Task("threads-tca", "200,000 rows of 32", data, *error, contenders("tca"), patience=60)
    data, title = partial(blobs, 10**6), "1,000,000 rows of 16"
    judge = (density, mixture_likelihood)
    yield Task("threads-mixture", title, data, *judge, contenders("mixture"), patience=60)
    data, title, judge = partial(bent, 100_000), "100,000 rows of 8", (density, mean)
    yield Task("threads-experts", title, data, *judge, contenders("experts"), patience=60)
    data, title = partial(chain, 8, 4), "a step of 8 states, on 200,000 rows of 4"
    yield Task("threads-markov", title, data, *judge, contenders("markov", states=8))


def in_rooms(folder: Path) -> Iterator[Task]:
    contenders = {"treewise": python("convolutive")}
    for method, window in product(["ilrma", "auxiva"], [1024, 2048, 4096]):
        contenders[f"{method}, window {window}"] = python("acoustics", method=method, window=window)
    for seconds in (0.15, 0.3):
        yield Task(
            f"rooms-{seconds}",
            f"two speakers in {rooms.ROOMS} rooms that reverberate for {seconds} s",
            partial(rooms.recordings, folder / "signals", seconds),
            "Improvement in dB",
            rooms.improvement,
            contenders,
            patience=3,
        )


def on_mixed_tables(folder: Path) -> Iterator[Task]:
    for name, (job, use) in product(joint.TABLES, joint.USES.items()):
        contenders = {tool: python("on_table", tool=tool, job=job) for tool in use.tools}
        data = partial(use.data, folder / f"messy/{name}.csv.gz")
        yield Task(f"{job}-{name}", use.title, data, use.measure, use.quality, contenders, 0.01)


def public(folder: Path) -> Iterator[Task]:
    yield from in_rooms(folder)
    yield from on_mixed_tables(folder)
    yield from on_public_tables(folder)
    yield Task(
        "eeg",
        "64 channels of 20,000 samples",
        partial(eeg, folder / "signals/S001R03.edf"),
        "Non-Gaussianity",
        non_gaussianity,
        {
            "treewise, Picard": python("ica", algorithm="picard"),
            "treewise, TCA": python("tca"),
            "treewise, TCA unrefined": python("tca", refine=False),
            "python-picard": python("picard"),
        },
    )
    yield Task(
        "amica",
        "64 channels of 16,336 samples, with a fifth more held out",
        partial(eeg_in_parts, folder / "signals/S001R03.edf"),
        "Bits removed | Held-out log density",
        amicas_measures,
        {
            "treewise, amica": python("ica", algorithm="amica"),
            "treewise, infomax": python("ica", algorithm="infomax"),
            "treewise, TCA": python("tca"),
            "treewise, density": python("density_on_components"),
            "python-picard": python("picard", ortho=False, extended=True),
            "jamica": python("jamica"),
        },
    )
    held_out, tables = ("Held-out log density", mean), folder / "tables"
    paths = [str(tables / f"kin8nm-{part}.csv") for part in ("train", "test")]
    for experts, steps in [(4, 200), (16, 80)]:
        yield Task(
            f"flexmix-{experts}",
            f"{experts} experts on kin8nm; flexmix has one start, of up to {steps} steps",
            partial(table, tables, "kin8nm"),
            *held_out,
            {
                "treewise": python("experts", n_experts=experts),
                "treewise, 1 start": python("experts", n_experts=experts, n_init=1),
                "flexmix": ["Rscript", str(HERE / "flexmix.R"), *paths, str(experts), str(steps)],
            },
        )
    for name, is_wide in [("stocks-20", True), ("stocks-10", False)]:
        models = ["tca", "ica", "chow-liu", "independent"]
        contenders = {"treewise": python("on_table", tool="treewise", job="scores")}
        contenders |= {f"treewise, {kind}": python("density", model=kind) for kind in models}
        contenders["treewise, mixture"] = python("density")
        data = partial(returns, folder / "signals/stock_prices.csv", is_wide=is_wide)
        contenders["Student t"] = python("student")
        yield Task(name, "daily log returns", data, *held_out, contenders)


def all_tasks() -> list[Task]:
    folder = os.environ.get("TREEWISE_DATA")
    if not folder:
        print("TREEWISE_DATA is not set, so the tasks on public data are left out", file=sys.stderr)
    made = [*generated(), *on_long_tables(), *on_threads()]
    return [*made, *(public(Path(folder).resolve()) if folder else [])]
